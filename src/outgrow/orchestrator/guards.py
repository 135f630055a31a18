"""Notices when a request is going nowhere."""

from collections import deque

from outgrow import limits
from outgrow.errors import Halt
from outgrow.events import CREATE
from outgrow.library.tool import Call
from outgrow.text import one_line
from outgrow.turns import Turn


class Guards:
    def __init__(self) -> None:
        self._malformed = 0
        self._seen: deque[tuple[str, int]] = deque(maxlen=limits.REPEATS * limits.CALLS_PER_REPLY)

    def after_reply(self, problem: str) -> None:
        self._malformed = self._malformed + 1 if problem else 0
        if self._malformed == limits.REPEATS:
            raise Halt(
                "guardrail_tripped", f"The model wrote {limits.REPEATS} malformed calls in a row: {problem}"
            )

    def after_call(self, call: Call, result: str, calls_in_reply: int) -> None:
        if call.name == "wait":
            self._seen.clear()
            return
        self._seen.append((call.tag, hash(result)))
        for period in {1, calls_in_reply}:
            last = list(self._seen)[-period * limits.REPEATS :]
            if last == last[:period] * limits.REPEATS:
                reason = f"{one_line(call.tag, 200)} gave the same result {limits.REPEATS} times running."
                raise Halt("guardrail_tripped", reason)


def unrecovered(turn: Turn) -> str:
    """A failure that no later call made good, if there is one."""
    failures: dict[str, str] = {}
    for act in turn.acts:
        name = act.call.action
        if act.ok:
            failures.pop(name, None)
            failures.pop("", None)
        elif act.outcome:
            # Any tool that works makes up for one that does not exist or could not be built.
            missing = name == CREATE or act.outcome.failure == "unknown"
            failures["" if missing else name] = f"{name} failed: {one_line(act.outcome.observation, 200)}"
    return next(iter(failures.values()), "")
