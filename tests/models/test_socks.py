import select
import socket
import socketserver
import threading
from contextlib import suppress

import pytest


@pytest.fixture
def proxy(server):
    """A SOCKS 5 proxy that leads to the model server, whatever it is asked for. It lists those hosts."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            client = self.request
            client.recv(3)
            client.sendall(b"\5\0")
            listener.hosts.append(client.recv(300)[5:-2].decode())
            client.sendall(b"\5\0\0\1" + bytes(6))
            port = int(server.url.rpartition(":")[2])
            with socket.create_connection(("127.0.0.1", port)) as upstream, suppress(OSError):
                while data := (ready := select.select([client, upstream], [], [])[0][0]).recv(65536):
                    (upstream if ready is client else client).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as listener:
        listener.daemon_threads, listener.hosts = True, []
        threading.Thread(target=listener.serve_forever, args=[0.01], daemon=True).start()
        yield listener
        listener.shutdown()


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks"])
def test_models_are_reached_through_a_socks_proxy(server, proxy, asker, model, scheme, monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://127.0.0.1:{proxy.server_address[1]}/")
    for name, value in server.env.items():
        monkeypatch.setenv(name, value.replace("127.0.0.1", "localhost"))
    server.script("Hi")
    assert asker(model).ask().text == "Hi"
    assert proxy.hosts == ["localhost"]
