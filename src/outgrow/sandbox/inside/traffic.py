"""Watches a call's HTTP: whether it only reads, and what the service answers.

It sees urllib, requests and httpx. It guards against mistakes, not malice: the proxy is the wall.
"""

import io
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

_REQUEST = re.compile(rb"([A-Z]+) (\S+) HTTP/1\.[01]\r\n")
_OTHER_WAYS_OUT = ("socket.connect", "subprocess.Popen", "os.system", "os.exec", "os.posix_spawn")
_PLAIN = re.compile(r"\d{0,9}|[A-Za-z]{1,5}")
_KEPT = 5 << 20  # bytes of a reply

Reply = dict[str, Any] | None


class Unsent(BaseException):
    """Not an Exception, so that a tool's retries do not catch it."""


class Wire(io.BytesIO):
    """Bytes in place of a socket, for http.client to read a reply from."""

    def makefile(self, mode: str) -> "Wire":
        return self


class _Tee(io.RawIOBase):
    def __init__(self, source: io.BufferedReader, copy: bytearray) -> None:
        self._source = source
        self._copy = copy

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._source.readinto1(buffer)
        if len(self._copy) < _KEPT:
            self._copy += buffer[:size]
        return size

    def fileno(self) -> int:
        return self._source.fileno()

    def close(self) -> None:
        self._source.close()
        super().close()


class Traffic:
    """With `only_reading`, a request that could change something is stopped before it is sent."""

    def __init__(self, only_reading: bool) -> None:
        self._only_reading = only_reading
        self._reads = 0
        self._sent = self._stopped = False
        self._replies: list[Callable[[], Reply]] = []  # each is read only if it is wanted
        self._in_httpx: list[object] = []  # its requests that are under way

    def audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "http.client.send" and isinstance(args[1], bytes):
            if (request := _REQUEST.match(args[1])) and request[1] != b"CONNECT":
                self._note(request[1].decode())
                self._copy_reply(args[0], request[2].decode("latin-1"))
        elif self._only_reading and event in _OTHER_WAYS_OUT and not (self._in_httpx or _in_http_client()):
            self._stop()

    def watch_httpx(self) -> None:
        """It raises no audit event, so its transports are wrapped."""
        try:
            import httpx
        except ImportError:
            return
        send, send_async = httpx.HTTPTransport.handle_request, httpx.AsyncHTTPTransport.handle_async_request

        def handle(transport: Any, request: Any) -> Any:
            with self._under_way(request):
                return self._kept(send(transport, request))

        async def handle_async(transport: Any, request: Any) -> Any:
            with self._under_way(request):
                return self._kept(await send_async(transport, request))

        httpx.HTTPTransport.handle_request = handle  # type: ignore[method-assign, assignment]
        httpx.AsyncHTTPTransport.handle_async_request = handle_async  # type: ignore[method-assign, assignment]

    def record(self, with_replies: bool) -> dict[str, Any]:
        replies = [read() for read in self._replies if with_replies]
        final = [reply for reply in replies if reply and not 300 <= reply["status"] < 400]
        return {
            "kind": "traffic",
            "reads": self._reads,
            "sent": self._sent,
            "stopped": self._stopped,
            "replies": final[:1] + final[1:][-1:],
        }

    def _note(self, method: str) -> None:
        if method in ("GET", "HEAD"):
            self._reads += 1
        elif self._only_reading:
            self._stop()
        else:
            self._sent = True

    @contextmanager
    def _under_way(self, request: Any) -> Iterator[None]:
        self._note(request.method)
        self._in_httpx.append(request)
        try:
            yield
        finally:
            self._in_httpx.remove(request)

    def _kept(self, response: Any) -> Any:
        self._replies[2:] = [partial(_read_httpx, response)]
        return response

    def _copy_reply(self, connection: Any, target: str) -> None:
        url = target if "://" in target[:8] else f"https://{connection._tunnel_host}{target}"
        self._replies[2:] = [partial(_read, url, copy := bytearray())]

        def respond(*args: Any, **kwargs: Any) -> Any:
            del connection.response_class
            response = connection.response_class(*args, **kwargs)
            response.fp = io.BufferedReader(_Tee(response.fp, copy))
            return response

        connection.response_class = respond

    def _stop(self) -> None:
        self._stopped = True
        raise Unsent("It would have sent something, or started a program that could.")


def _in_http_client() -> bool:
    frame: Any = sys._getframe()
    while frame and frame.f_globals.get("__name__") not in ("http.client", "urllib3.connection"):
        frame = frame.f_back
    return bool(frame)


def _read_httpx(response: Any) -> Reply:
    try:
        url, body = str(response.url), response.text[:_KEPT]
    except RuntimeError:  # it was streamed, and is gone
        return None
    return {
        "url": url,
        "status": response.status_code,
        "headers": _listed(response.headers.items()),
        "body": body,
    }


def _read(url: str, raw: bytearray) -> Reply:
    import http.client
    import zlib

    wire: Any = Wire(raw)
    response = http.client.HTTPResponse(wire)
    try:
        response.begin()
        try:
            body = response.read()
        except http.client.IncompleteRead as cut:
            body = cut.partial
        if response.getheader("Content-Encoding") == "gzip":
            body = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(body, _KEPT)
        text = body.decode(response.headers.get_content_charset("utf-8"), "replace")
    except (http.client.HTTPException, OSError, zlib.error, LookupError):
        return None
    return {"url": url, "status": response.status, "headers": _listed(response.getheaders()), "body": text}


def _listed(headers: Iterable[tuple[str, str]]) -> str:
    """A value could be a cookie or a token, so only links and the likes of a page number are kept."""
    return "; ".join(
        f"{name}: {value[:400] if name.lower() == 'link' or _PLAIN.fullmatch(value) else '…'}"
        for name, value in headers
    )
