"""What a call prints, followed while it runs."""

import re
import time
from collections.abc import Callable

from outgrow import limits
from outgrow.events import Emit, Printing

_INTERVAL = 0.15  # seconds between reports, so a quick call makes none
# A secret is known by what stands around it, so far more is masked than is shown.
_MASKED, _SHOWN = 32 * limits.KIB, 4 * limits.KIB


class Output:
    def __init__(self, emit: Emit, mask: Callable[[str], str]) -> None:
        self._emit = emit
        self._mask = mask
        self._printed = bytearray()
        self._reported = 0
        self._reported_at = time.monotonic()

    @property
    def text(self) -> str:
        """Not masked."""
        return self._printed.decode(errors="replace").strip("\n")

    def watch(self, printed: bytearray) -> None:
        self._printed, now = printed, time.monotonic()
        if len(printed) != self._reported and now - self._reported_at >= _INTERVAL:
            self._reported, self._reported_at = len(printed), now
            end = self._mask(printed[-_MASKED:].decode(errors="replace"))[-_SHOWN:]
            self._emit(Printing(tuple(re.findall(r"[^\r\n]+", end)[-limits.LIVE_LINES :])))
