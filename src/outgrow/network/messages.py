"""Just enough HTTP/1.1 for a proxy. Whatever two parsers could read differently raises ValueError."""

import re
from collections.abc import Iterator
from io import BufferedIOBase
from typing import NamedTuple

from outgrow import limits
from outgrow.network import hosts

Headers = tuple[tuple[str, str], ...]

_TOKEN = r"[!#$%&'*+.^_`|~0-9A-Za-z-]+"
_REQUEST_LINE = re.compile(rf"({_TOKEN}) ([!-~\x80-\xff]+) (HTTP/1\.[01])")
_HEADER = re.compile(rf"({_TOKEN}):([\t -~\x80-\xff]*)")
_AUTHORITY = r"(?P<host>\[[0-9A-Fa-f:.]+\]|[0-9A-Za-z_.-]+)(?::(?P<port>[0-9]{1,5}))?"
_TUNNEL = re.compile(_AUTHORITY)
_URL = re.compile(rf"(?i:http)://{_AUTHORITY}(?P<path>[/?].*)?")
_CHUNK_SIZE = re.compile(rb"([0-9A-Fa-f]{1,15})(;[ -~]*)?\r\n")
_HOP_BY_HOP = ("connection", "keep-alive", "proxy-connection", "proxy-authorization", "upgrade")
_BLOCK = 64 * limits.KIB


class HttpRequest(NamedTuple):
    method: str
    host: str  # normalised
    port: int
    path: str
    version: str
    headers: Headers
    length: int | None  # of the body; None where it comes in chunks

    @property
    def is_tunnel(self) -> bool:
        return self.method == "CONNECT"

    def head(self, *, to_proxy: bool = False, extra: Headers = ()) -> bytes:
        """The request written afresh, so that it names only the host that was checked."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        authority = host if self.port == 80 and not self.is_tunnel else f"{host}:{self.port}"
        if self.is_tunnel:
            return _head(f"CONNECT {authority} HTTP/1.1", (("Host", authority), *extra))
        target = f"http://{authority}{self.path}" if to_proxy else self.path
        kept = (header for header in self.headers if header[0].lower() not in (*_HOP_BY_HOP, "host"))
        headers = (("Host", authority), *kept, *extra, ("Connection", "close"))
        return _head(f"{self.method} {target} {self.version}", headers)


def read_head(stream: BufferedIOBase) -> list[str]:
    """The lines before the first empty one."""
    lines: list[str] = []
    room = limits.PROXY_HEAD_SIZE
    while (line := stream.readline(room)) not in (b"\r\n", b"\n"):
        if not line.endswith(b"\n"):
            raise ValueError(f"the head is unfinished, or longer than {limits.PROXY_HEAD_SIZE:,} bytes")
        room -= len(line)
        lines.append(line[:-1].removesuffix(b"\r").decode("latin-1"))
    return lines


def read_request(stream: BufferedIOBase) -> HttpRequest:
    first, *rest = read_head(stream) or [""]
    method, target, version = _matched(_REQUEST_LINE, first, "request line").groups()
    place = _matched(_TUNNEL if method == "CONNECT" else _URL, target, "target").groupdict()
    port = int(place["port"] or (443 if method == "CONNECT" else 80))
    if not 0 < port < 65536:
        raise ValueError(f"there is no port {port}")
    fields = (_matched(_HEADER, line, "header") for line in rest)
    headers = tuple((field[1], field[2].strip(" \t")) for field in fields)
    path = "/" + (place.get("path") or "").removeprefix("/")
    return HttpRequest(method, hosts.normalise(place["host"]), port, path, version, headers, _length(headers))


def read_body(stream: BufferedIOBase, length: int | None) -> Iterator[bytes]:
    """One body and not a byte more: what follows would be a request that nobody checked."""
    if length is not None:
        yield from _exactly(stream, length)
        return
    while found := _CHUNK_SIZE.fullmatch(stream.readline(_BLOCK)):
        size = int(found[1], 16)
        if not size:
            yield b"0\r\n\r\n"
            return
        yield b"%x\r\n" % size
        yield from _exactly(stream, size)
        if stream.read(2) != b"\r\n":
            break
        yield b"\r\n"
    raise ValueError("a chunk is malformed")


def read_reply_heads(stream: BufferedIOBase) -> Iterator[bytes]:
    """Any interim heads, then the last, which tells the client not to use this connection again."""
    while True:
        first, *rest = read_head(stream) or [""]
        kept = [line for line in rest if line.partition(":")[0].lower() not in _HOP_BY_HOP]
        last = status(first) >= 200
        yield "\r\n".join([first, *kept, *["Connection: close"] * last, "", ""]).encode("latin-1")
        if last:
            return


def status(line: str) -> int:
    return int(_matched(re.compile(r"HTTP/1\.[01] ([0-9]{3})( .*)?"), line, "status line")[1])


def error_reply(code: int, reason: str) -> bytes:
    """The reason goes in the status line too: of a failed tunnel, clients show nothing else."""
    reason = reason.encode("unicode_escape").decode()
    headers = (("Content-Type", "text/plain"), ("Content-Length", str(len(reason))), ("Connection", "close"))
    return _head(f"HTTP/1.1 {code} {reason}", headers) + reason.encode()


def _head(first: str, headers: Headers) -> bytes:
    return "\r\n".join([first, *(f"{name}: {value}" for name, value in headers), "", ""]).encode("latin-1")


def _matched(pattern: re.Pattern[str], text: str, what: str) -> re.Match[str]:
    if found := pattern.fullmatch(text):
        return found
    raise ValueError(f"the {what} is malformed")


def _length(headers: Headers) -> int | None:
    framing = ("content-length", "transfer-encoding")
    match [(name.lower(), value.lower()) for name, value in headers if name.lower() in framing]:
        case []:
            return 0
        case [("transfer-encoding", "chunked")]:
            return None
        case [("content-length", digits)] if re.fullmatch("[0-9]{1,18}", digits):
            return int(digits)
    raise ValueError("the length of the body is ambiguous")


def _exactly(stream: BufferedIOBase, size: int) -> Iterator[bytes]:
    while size:
        block = stream.read1(min(size, _BLOCK))
        if not block:
            raise ValueError("the body is unfinished")
        size -= len(block)
        yield block
