"""Asking a model, whoever serves it. No SDK is imported until one is needed."""

from outgrow.models.catalog import LOCAL_MODEL
from outgrow.models.client import Models

__all__ = ["LOCAL_MODEL", "Models"]
