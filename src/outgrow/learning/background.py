"""Keeps reflection out of the user's way."""

import threading
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct, field

from outgrow import limits
from outgrow.budget import Budget
from outgrow.errors import Halt, OutgrowError
from outgrow.events import Allowance


class Report(Struct):
    """What a reflection did, a line for each edit."""

    changed: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)


class Background:
    """One reflection at a time. What it changed waits here until the foreground collects it."""

    def __init__(self) -> None:
        self._report = Report()
        self._thread: threading.Thread | None = None
        self._budget = Budget(Allowance())

    @property
    def busy(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def start(self, reflect: Callable[[Budget, Report], None], budget: Budget) -> None:
        def work() -> None:
            with suppress(OutgrowError, Halt):  # nothing more is changed, and five turns on it tries again
                reflect(budget, self._report)

        if not self.busy:
            self._report.refused.clear()
            self._budget, self._thread = budget, threading.Thread(target=work, name="reflection", daemon=True)
            self._thread.start()

    def defers(self, line: str) -> bool:
        """On the reflection's own thread, keep the line for the foreground to show."""
        if mine := threading.current_thread() is self._thread:
            self._report.changed.append(line)
        return mine

    def news(self) -> list[str]:
        return [self._report.changed.pop(0) for _ in range(len(self._report.changed))]

    def finish(self, timeout: float | None = None) -> None:
        """Wait for one that is under way, then make it give up at its next model call."""
        try:
            if self._thread:
                self._thread.join(limits.REFLECTION_EXIT_TIME if timeout is None else timeout)
        finally:
            self._budget.allowance = Allowance(seconds=0)
