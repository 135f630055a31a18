"""What one request has spent. Every role draws on the same budget, and a step is one model call."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from outgrow.errors import Halt
from outgrow.events import Allowance


class Budget:
    def __init__(self, allowance: Allowance) -> None:
        self.allowance = allowance
        self.steps = 0
        self.tokens = 0
        self.dollars = 0.0
        self.is_cancelled: Callable[[], bool] = lambda: False  # the call then stops, and changes nothing
        self._started = time.monotonic()

    @property
    def remaining(self) -> Allowance:
        return Allowance(
            steps=self.allowance.steps - self.steps,
            seconds=round(self.allowance.seconds - (time.monotonic() - self._started), 3),
            tokens=self.allowance.tokens - self.tokens,
            dollars=self.allowance.dollars - self.dollars,
        )

    def check(self, *kinds: str) -> None:
        """Halt if any of these budgets, or with none named any at all, is spent."""
        left = self.remaining
        for kind in kinds or Allowance.__struct_fields__:
            # Zero dollars means free models only, so that budget is spent only once it is overdrawn.
            if getattr(left, kind) < 0 or (getattr(left, kind) == 0 and kind != "dollars"):
                raise Halt(
                    "budget_exhausted",
                    f"The budget for {kind} ({getattr(self.allowance, kind):g}) is spent. "
                    f"Raise it with --max-{kind}, or budget.{kind} in config.json.",
                )

    def clamp(self, seconds: float) -> float:
        """A timeout that does not outlast the request."""
        return min(seconds, max(0.1, self.remaining.seconds))

    def charge(self, tokens: int, dollars: float) -> None:
        self.steps += 1
        self.tokens += tokens
        self.dollars += dollars

    def excuse(self, seconds: float) -> None:
        self._started += seconds

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Waiting for quota or for the user is not budget time."""
        began = time.monotonic()
        try:
            yield
        finally:
            self.excuse(time.monotonic() - began)
