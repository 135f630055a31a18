"""What came of a call."""

from typing import Any

from msgspec import Struct


class ToolResult(Struct, frozen=True):
    """`failure` is empty, one of the sandbox's kinds, or "unknown", "arguments", "declined" or "failed"."""

    text: str
    failure: str = ""
    value: Any = None  # the result as data, where it is not a string
    repeatable: bool = False  # it can have changed nothing, here or elsewhere

    @property
    def ok(self) -> bool:
        return not self.failure

    @property
    def is_fault(self) -> bool:
        """The tool's own doing: not a refusal, a missing file, the network or a limit."""
        return self.failure in ("raised", "crashed")


class ToolFailure(Exception):
    """Raised inside a built-in tool; its text goes to the model."""

    def __init__(self, text: str, kind: str = "failed") -> None:
        super().__init__(text)
        self.kind = kind


def declined() -> ToolFailure:
    return ToolFailure("The user said no. Do not try another way to do the same.", "declined")
