"""A clock on which the model layer's waits pass at once."""

import time


class Clock:
    """Real time, plus every sleep so far."""

    def __init__(self):
        self.slept = 0.0

    def time(self):
        return time.time() + self.slept

    def monotonic(self):
        return time.monotonic() + self.slept

    def sleep(self, seconds):
        self.slept += seconds


def skip_waits(monkeypatch, server):
    """For code in this process: retries and quota minutes take no real time, on the server's side too."""
    clock = Clock()
    for module in ("budget", "models.retry", "models.pacing", "models.streaming", "models.gemini"):
        monkeypatch.setattr(f"outgrow.{module}.time", clock)
    server.clock = clock.time
    return clock
