"""The only way out of a sandbox or a guest: an HTTP proxy that connects to granted hosts alone."""

import base64
import socket
import threading
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import BufferedIOBase

from outgrow import limits
from outgrow.network import hosts, messages
from outgrow.network.messages import HttpRequest

_LOOKUP_TIMEOUT = 2  # behind an upstream proxy, where names often do not resolve


class _Refused(Exception):
    pass


class Proxy:
    """Carries one request or one tunnel on each connection, so every request is checked.

    `may_reach` gets the normalised host, on a thread of the proxy's. `own_server` may give a connection
    to a loopback port on the client's side of the wall, which needs no grant.
    """

    def __init__(
        self,
        may_reach: Callable[[str], bool],
        own_server: Callable[[str, int], socket.socket | None] = lambda host, port: None,
    ) -> None:
        self.refused: dict[str, str] = {}  # why, by host
        self.unreachable: dict[str, str] = {}
        self._may_reach = may_reach
        self._own_server = own_server
        self._upstreams = urllib.request.getproxies_environment()
        self._slots = threading.Semaphore(limits.PROXY_CONNECTIONS)
        self._lock = threading.Lock()
        self._sockets: set[socket.socket] = set()
        self._closed = False

    def serve(self, listener: socket.socket) -> None:
        """Accept connections in the background until `close`, which closes the listener too."""
        _spawn(self._accept, listener)

    def handle(self, client: socket.socket) -> None:
        """Take over one connection and return at once."""
        if self._slots.acquire(blocking=False):
            _spawn(self._attend, client)
            return
        with client, suppress(OSError):
            client.send(
                messages.error_reply(503, f"More than {limits.PROXY_CONNECTIONS} connections at once")
            )

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for connection in self._sockets:
                _shut(connection, socket.SHUT_RDWR)

    @contextmanager
    def _holding(self, connection: socket.socket) -> Iterator[socket.socket]:
        """Own a socket, so that `close` can wake the thread that waits on it."""
        try:
            with self._lock:
                if self._closed:
                    raise ConnectionAbortedError("the proxy is closed")
                self._sockets.add(connection)
            yield connection
        finally:
            with self._lock:
                self._sockets.discard(connection)
            connection.close()

    def _accept(self, listener: socket.socket) -> None:
        with suppress(OSError), self._holding(listener):
            listener.setblocking(True)
            while self._slots.acquire():  # a client over the limit waits its turn
                _spawn(self._attend, listener.accept()[0])

    def _attend(self, client: socket.socket) -> None:
        with suppress(OSError, ValueError), ExitStack() as held:
            held.callback(self._slots.release)
            held.enter_context(self._holding(client)).settimeout(limits.PROXY_WAIT_TIME)
            from_client = held.enter_context(client.makefile("rb"))
            try:
                request = messages.read_request(from_client)
            except ValueError as error:
                _decline(client, 400, f"Bad request: {error}")
                return
            try:
                server, from_server = self._open(request, held)
            except _Refused as refusal:
                self.refused[request.host] = str(refusal)
                _decline(client, 403, str(refusal))
            except (OSError, ValueError) as error:
                self.unreachable[request.host] = f"Cannot reach {request.host}: {error}"
                _decline(client, 502, self.unreachable[request.host])
            else:
                _relay(request, client, from_client, server, from_server)

    def _open(self, request: HttpRequest, held: ExitStack) -> tuple[socket.socket, BufferedIOBase]:
        """A connection that is ready for the request's body, or for the tunnel's bytes."""
        server, credentials = self._connect(request)
        held.enter_context(self._holding(server)).settimeout(limits.PROXY_WAIT_TIME)
        from_server = held.enter_context(server.makefile("rb"))
        if credentials is not None or not request.is_tunnel:
            server.sendall(request.head(to_proxy=credentials is not None, extra=credentials or ()))
        if credentials is not None and request.is_tunnel:
            *_, (code, _head) = messages.read_reply_heads(from_server)
            if code != 200:
                raise ConnectionError(f"the upstream proxy answered {code}")
        return server, from_server

    def _connect(self, request: HttpRequest) -> tuple[socket.socket, messages.Headers | None]:
        """The socket and, where it leads to the user's own proxy, the headers which that needs."""
        host, port = request.host, request.port
        if hosts.is_loopback(host) and (own := self._own_server(host, port)):
            return own, None
        if not self._may_reach(host):
            raise _Refused(f"No grant to reach {host}")
        upstream = self._upstream(request)
        addresses = _resolve_if_possible(host) if upstream else _resolve(host)
        allowed = [address for address in addresses if hosts.may_connect(host, address)]
        if addresses and not allowed:
            raise _Refused(
                f"{host} leads to the local address {addresses[0]}, which only its own grant opens"
            )
        if upstream:
            return _connect_upstream(upstream)
        for address in allowed[:-1]:
            with suppress(OSError):
                return socket.create_connection((address, port), limits.PROXY_WAIT_TIME / len(allowed)), None
        return socket.create_connection((allowed[-1], port), limits.PROXY_WAIT_TIME), None

    def _upstream(self, request: HttpRequest) -> str | None:
        exempt = urllib.request.proxy_bypass_environment  # type: ignore[attr-defined]
        if hosts.is_loopback(request.host) or exempt(f"{request.host}:{request.port}", self._upstreams):
            return None
        return self._upstreams.get("https" if request.is_tunnel else "http") or self._upstreams.get("all")


def _connect_upstream(url: str) -> tuple[socket.socket, messages.Headers]:
    parts = urllib.parse.urlsplit(url if "://" in url else f"http://{url}")
    if parts.scheme != "http" or not parts.hostname:
        raise ConnectionError("the upstream proxy in the environment must be an http:// one")
    try:
        server = socket.create_connection((parts.hostname, parts.port or 80), limits.PROXY_WAIT_TIME)
    except ValueError:  # its text could quote the password
        raise ConnectionError("the upstream proxy in the environment is malformed") from None
    if parts.username is None:
        return server, ()
    pair = urllib.parse.unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
    return server, (("Proxy-Authorization", f"Basic {base64.b64encode(pair).decode()}"),)


def _resolve(host: str) -> list[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


def _resolve_if_possible(host: str) -> list[str]:
    addresses: list[str] = []

    def look_up() -> None:
        with suppress(OSError):
            addresses.extend(_resolve(host))

    _spawn(look_up).join(_LOOKUP_TIMEOUT)
    return addresses[:]


def _relay(
    request: HttpRequest,
    client: socket.socket,
    from_client: BufferedIOBase,
    server: socket.socket,
    from_server: BufferedIOBase,
) -> None:
    def send() -> None:
        try:
            if request.is_tunnel:
                _copy(_blocks(from_client), server)
                _shut(server, socket.SHUT_WR)
                return
            _copy(request.body, server)
            _discard(from_client)
        except BrokenPipeError:  # the server may have answered early
            return
        except (OSError, ValueError):
            pass
        _shut(server, socket.SHUT_RDWR)  # the client has gone

    for end in (client, server):
        end.settimeout(None)
        if end.family != socket.AF_UNIX:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if request.is_tunnel:
        client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
    sender = _spawn(send)
    try:
        if not request.is_tunnel:
            _copy((head for _, head in messages.read_reply_heads(from_server)), client)
        _copy(_blocks(from_server), client)
    finally:
        _shut(client, socket.SHUT_WR)
        sender.join(limits.PROXY_WAIT_TIME)
        _shut(client, socket.SHUT_RDWR)
        _shut(server, socket.SHUT_RDWR)


def _decline(client: socket.socket, code: int, reason: str) -> None:
    client.sendall(messages.error_reply(code, reason))
    _shut(client, socket.SHUT_WR)
    with client.makefile("rb") as rest:
        _discard(rest)  # closing with bytes unread would reset the connection and lose the reply


def _blocks(stream: BufferedIOBase) -> Iterator[bytes]:
    return iter(lambda: stream.read1(64 * limits.KIB), b"")


def _copy(blocks: Iterable[bytes], target: socket.socket) -> None:
    for block in blocks:
        target.sendall(block)


def _discard(stream: BufferedIOBase) -> None:
    for _ in _blocks(stream):
        pass


def _shut(connection: socket.socket, how: int) -> None:
    with suppress(OSError):
        connection.shutdown(how)


def _spawn(work: Callable[..., object], *args: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=args, name="proxy", daemon=True)
    thread.start()
    return thread
