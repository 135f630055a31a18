"""Notices when a request is going nowhere."""

import re

from outgrow import limits
from outgrow.errors import Halt
from outgrow.events import CREATE
from outgrow.library.tool import Call
from outgrow.text import one_line
from outgrow.turns import Turn

_TIME = re.compile(r"(?<![\d.])\d[\d.]*+ ?(?:[nµm]?s|sec(?:ond)?s?)\b|\d\d:\d\d:\d\d[\d.,]*")
_DRAWN = re.compile(r"0x[0-9a-f]+|/tmp/\S+")


class Guards:
    def __init__(self) -> None:
        self._malformed = 0
        self._seen: set[int] = set()
        self._stale: list[int] = []  # the calls since the last that brought anything new

    def after_reply(self, problem: str) -> None:
        self._malformed = self._malformed + 1 if problem else 0
        if self._malformed == limits.REPEATS:
            raise Halt(
                "guardrail_tripped", f"The model wrote {limits.REPEATS} malformed calls in a row: {problem}"
            )

    def after_call(self, call: Call, result: str, ok: bool) -> None:
        """Trips once a round of calls, however long, has come by three times with the same results."""
        if call.name == "wait":
            self._seen.clear()
            return
        # A failure is the same failure, whatever its times, addresses and temporary names.
        outcome = hash((call.tag, result if ok else _DRAWN.sub("", _TIME.sub("", result))))
        self._stale = [*self._stale, outcome] if outcome in self._seen else []
        self._seen.add(outcome)
        if self._stale and len(self._stale) >= (limits.REPEATS - 1) * len(set(self._stale)):
            reason = f"The calls go round: {one_line(call.tag, 200)} keeps giving the same result."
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
