"""The user's keys, and the masking of secrets by their known values and by their form."""

from outgrow.keys.store import MODEL_KEYS, Keys

__all__ = ["MODEL_KEYS", "Keys"]
