"""No Ctrl-C is slept through.

Python acts on a signal between two of its own steps. One that lands just as it enters a blocking call, or on
another thread, would wait for the call to end, which for a quota or a silent model takes minutes.
"""

import os
import signal
import threading
import time
from functools import cache

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_NUDGE = signal.SIGURG  # unused, and harmless to any process


def handled_endings() -> list[signal.Signals]:
    """Those that have a handler. One that is ignored, as under nohup, must stay so."""
    return [number for number in _ENDING if callable(signal.getsignal(number))]


def wake_on_signals() -> None:
    """Call it from the main thread, and again after an event loop, which undoes it."""
    signal.set_wakeup_fd(_watched_pipe(), warn_on_full_buffer=False)


@cache
def _watched_pipe() -> int:
    arrived, report = os.pipe()
    os.set_blocking(report, False)
    signal.signal(_NUDGE, lambda *_: None)

    def nudge() -> None:
        while numbers := os.read(arrived, 64):
            if any(number in _ENDING for number in numbers):
                time.sleep(0.1)  # for the main thread to be well inside its call
                signal.pthread_kill(threading.main_thread().ident or 0, _NUDGE)

    threading.Thread(target=nudge, name="signals", daemon=True).start()
    return report
