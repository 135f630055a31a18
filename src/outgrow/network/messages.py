"""HTTP as a proxy needs it. h11 reads each message, and what is passed on is written afresh."""

import re
from collections.abc import Callable, Iterable, Iterator
from io import BufferedIOBase
from typing import Any, NamedTuple
from urllib.parse import quote

import h11

from outgrow import limits
from outgrow.network import hosts

Headers = tuple[tuple[str, str], ...]

_AUTHORITY = r"(?P<host>\[[0-9A-Fa-f:.]+\]|[0-9A-Za-z_.-]+)(?::(?P<port>[0-9]{1,5}))?"
_TUNNEL = re.compile(_AUTHORITY)
_URL = re.compile(rf"(?i:http)://{_AUTHORITY}(?P<path>[/?].*)?")
_HOP_BY_HOP = ("connection", "keep-alive", "proxy-connection", "proxy-authorization", "upgrade")
_CLOSE = ("Connection", "close")
_BLOCK = 64 * limits.KIB


class HttpRequest(NamedTuple):
    method: str
    host: str  # normalised
    port: int
    path: str
    version: str
    headers: Headers
    body: Iterator[bytes]  # and not a byte more: what follows would be a request that nobody checked

    @property
    def is_tunnel(self) -> bool:
        return self.method == "CONNECT"

    def head(self, *, to_proxy: bool = False, extra: Headers = ()) -> bytes:
        """It names only the host that was checked."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        authority = host if self.port == 80 and not self.is_tunnel else f"{host}:{self.port}"
        if self.is_tunnel:
            return _head(f"CONNECT {authority} HTTP/1.1", (("Host", authority), *extra))
        target = f"http://{authority}{self.path}" if to_proxy else self.path
        kept = (header for header in self.headers if header[0].lower() != "host")
        headers = (("Host", authority), *kept, *extra, _CLOSE)
        return _head(f"{self.method} {target} HTTP/{self.version}", headers)


def read_request(stream: BufferedIOBase) -> HttpRequest:
    """Raises ValueError for whatever two parsers could read differently."""
    reader = h11.Connection(h11.SERVER, limits.PROXY_HEAD_SIZE)
    # curl sends a query's letters as they were typed.
    first = quote(stream.readline(limits.PROXY_HEAD_SIZE), safe=bytes(range(128)))
    reader.receive_data(first.encode())
    request = _next_event(reader, stream.readline)
    method = request.method.decode()
    if not (place := (_TUNNEL if method == "CONNECT" else _URL).fullmatch(request.target.decode())):
        raise ValueError("the target is malformed")
    port = int(place["port"] or (443 if method == "CONNECT" else 80))
    if not 0 < port < 65536:
        raise ValueError(f"there is no port {port}")
    named = dict(request.headers)
    if (is_chunked := b"transfer-encoding" in named) and b"content-length" in named:
        raise ValueError("the length of the body is ambiguous")
    path = "/" + (place.groupdict().get("path") or "").removeprefix("/")
    version, body = request.http_version.decode(), _body(reader, stream, is_chunked)
    return HttpRequest(method, hosts.normalise(place["host"]), port, path, version, _passed_on(request), body)


def read_reply_heads(stream: BufferedIOBase) -> Iterator[tuple[int, bytes]]:
    """Each with its status: any interim ones, then the last, which ends the use of this connection."""
    reader = h11.Connection(h11.CLIENT, limits.PROXY_HEAD_SIZE)
    reader.send(h11.Request(method="GET", target="/", headers=[("Host", "any")]))
    while reader.their_state is h11.SEND_RESPONSE:
        reply = _next_event(reader, stream.readline)
        line = b"HTTP/%s %d %s" % (reply.http_version, reply.status_code, reply.reason)
        closing = [_CLOSE] if isinstance(reply, h11.Response) else []
        yield reply.status_code, _head(line.decode("latin-1"), [*_passed_on(reply), *closing])


def error_reply(code: int, reason: str) -> bytes:
    """The reason goes in the status line too: of a failed tunnel, clients show nothing else."""
    reason = reason.encode("unicode_escape").decode()
    headers = (("Content-Type", "text/plain"), ("Content-Length", str(len(reason))), _CLOSE)
    return _head(f"HTTP/1.1 {code} {reason}", headers) + reason.encode()


def _next_event(reader: h11.Connection, read: Callable[[int], bytes]) -> Any:
    """Fed by lines, h11 takes nothing from the stream that follows a head."""
    try:
        while (event := reader.next_event()) is h11.NEED_DATA:
            reader.receive_data(read(_BLOCK))
    except h11.RemoteProtocolError as error:
        raise ValueError(str(error)[:200]) from None
    if isinstance(event, h11.ConnectionClosed):
        raise ValueError("nothing was sent")
    return event


def _body(reader: h11.Connection, stream: BufferedIOBase, is_chunked: bool) -> Iterator[bytes]:
    while isinstance(event := _next_event(reader, stream.read1), h11.Data):
        yield b"%x\r\n%s\r\n" % (len(event.data), event.data) if is_chunked else event.data
    if is_chunked:
        yield b"0\r\n\r\n"


def _passed_on(message: h11.Request | h11.Response) -> Headers:
    headers = ((name.decode(), value.decode("latin-1")) for name, value in message.headers.raw_items())
    return tuple(header for header in headers if header[0].lower() not in _HOP_BY_HOP)


def _head(first: str, headers: Iterable[tuple[str, str]]) -> bytes:
    return "\r\n".join([first, *(f"{name}: {value}" for name, value in headers), "", ""]).encode("latin-1")
