"""The two ways in which work is cut short."""

from typing import Literal

Status = Literal["success", "error", "budget_exhausted", "guardrail_tripped", "human_handoff"]


class OutgrowError(Exception):
    """Something that the user must fix: the message names the cause, the hint the remedy."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(f"{message} {hint}".strip())
        self.message = message
        self.hint = hint


class Halt(Exception):
    """Ends a request from any depth. The loop turns it into the request's result."""

    def __init__(self, status: Status, reason: str, answer: str = "") -> None:
        super().__init__(reason)
        self.answer = answer  # as far as it got
        self.status: Status = status
        self.reason = reason
