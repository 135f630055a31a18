"""What one SSH connection offers the guest, for as long as it lasts: the proxy, and the relay."""

import random
import shlex
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from outgrow.network.proxy import Proxy

STAND_IN_KEY = "relayed-by-the-host"
_GUEST_PORTS = range(20000, 32000)  # drawn anew, so that several sessions can be open at once


class Gemini(NamedTuple):
    key: str
    url: str  # "" for Google's own


class Tunnel:
    def __init__(self, sockets: Path) -> None:
        self.options: list[str] = []  # for ssh
        self.environment: dict[str, str] = {}  # for the guest
        self._sockets = sockets
        self._ports = random.sample(_GUEST_PORTS, 2)

    def forward(self, name: str) -> tuple[Path, str]:
        """Where to listen here, and the URL that leads to it from the guest."""
        path, inside = self._sockets / name, f"127.0.0.1:{self._ports.pop()}"
        self.options += ["-R", f"{inside}:{path}"]
        return path, f"http://{inside}"

    def exporting(self, script: str) -> str:
        settings = (f"{name}={value}" for name, value in self.environment.items())
        return f"export {shlex.join(settings)}; {script}"


@contextmanager
def opened(may_reach: Callable[[str], bool], gemini: Gemini | None = None) -> Iterator[Tunnel]:
    with ExitStack() as held:
        # Sockets in a private folder, not ports: the host's other users do not get to spend the key.
        # Not under $TMPDIR, which may be longer than a socket's path can be.
        tunnel = Tunnel(Path(held.enter_context(tempfile.TemporaryDirectory(prefix="outgrow-", dir="/tmp"))))

        path, url = tunnel.forward("proxy")
        listener = held.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(path))
        listener.listen()
        proxy = Proxy(may_reach)
        proxy.serve(listener)
        held.callback(proxy.close)
        tunnel.environment |= {"http_proxy": url, "https_proxy": url, "no_proxy": "localhost,127.0.0.1"}

        if gemini:
            from outgrow.vm import relay

            path, url = tunnel.forward("relay")
            held.enter_context(relay.serving(path, gemini.key, gemini.url))
            tunnel.environment |= {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": STAND_IN_KEY}
        yield tunnel
