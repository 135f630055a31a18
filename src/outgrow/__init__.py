"""A terminal agent that writes the tools it lacks, proves them, and confines them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from outgrow.agent import Agent
    from outgrow.errors import Halt, OutgrowError
    from outgrow.events import Result
    from outgrow.questions import Refusal

__all__ = ["Agent", "Halt", "OutgrowError", "Refusal", "Result"]
_HOMES = {
    "Agent": "agent",
    "Halt": "errors",
    "OutgrowError": "errors",
    "Refusal": "questions",
    "Result": "events",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `outgrow --help` does not pay for the whole program.
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"outgrow.{_HOMES[name]}"), name)
