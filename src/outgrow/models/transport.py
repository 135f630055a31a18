"""The HTTP client under the Gemini and OpenAI SDKs."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar

import httpx2
import truststore

from outgrow import limits

_IDLE_TIME = 120  # long enough for a connection to last from one turn of a chat to the next
_deadline: ContextVar[float] = ContextVar("deadline")


def http_client(tls: truststore.SSLContext) -> httpx2.Client:
    """Follows no redirect, which would carry the key to another host."""
    return httpx2.Client(
        verify=tls,
        limits=httpx2.Limits(keepalive_expiry=_IDLE_TIME),
        event_hooks={"response": [_bound]},
    )


def allow(seconds: float, silence: float = math.inf) -> float:
    """Give this thread's next response that long in all. Returns how long any one silence may last."""
    _deadline.set(time.monotonic() + seconds)
    return max(0.01, min(seconds, silence, limits.MODEL_STALL_TIME))


def _bound(response: httpx2.Response) -> None:
    assert isinstance(response.stream, httpx2.SyncByteStream)
    response.stream = _Bounded(response.stream)


class _Bounded(httpx2.SyncByteStream):
    """The SDKs swallow keep-alive lines and unfinished events, so only here can an endless run be seen."""

    def __init__(self, stream: httpx2.SyncByteStream) -> None:
        self._stream = stream

    def __iter__(self) -> Iterator[bytes]:
        size, chunks = 0, iter(self._stream)
        try:
            for data in chunks:
                size += len(data)
                if size > limits.RESPONSE_SIZE or time.monotonic() > _deadline.get():
                    raise httpx2.ReadError("it does not end")
                if data.endswith(b"data: [DONE]\n\n"):
                    # openai stops reading here, and only a response read to its end frees its connection.
                    with suppress(httpx2.TransportError):
                        next(chunks, None)
                yield data
        finally:
            self.close()  # google-genai never closes a response that is given up half-way

    def close(self) -> None:
        self._stream.close()
