"""A clock on which the model layer's waits pass at once."""

import time

import httpx2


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
    send = httpx2.HTTPTransport.handle_request

    def send_and_wait(transport, request):
        """A `Late` reply comes at once. Its delay passes here, or as much of it as the client allows."""
        response = send(transport, request)
        delay = float(response.headers.get("Simulated-Delay", 0))
        allowed = request.extensions["timeout"]["read"] or delay
        clock.slept += min(delay, allowed)
        if delay > allowed:
            response.close()
            raise httpx2.ReadTimeout("timed out", request=request)
        return response

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", send_and_wait)
    return clock
