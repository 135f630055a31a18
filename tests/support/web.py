"""A web server on loopback. It also answers as an upstream proxy would, and so can stand in for any name."""

import json
import select
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit


def stay_on_this_machine(monkeypatch):
    """No upstream proxy, and only loopback resolves: a faulty guard fails its test and reaches nothing."""
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    resolve = socket.getaddrinfo
    names = {"127.0.0.1": "127.0.0.1", "localhost": "127.0.0.1", "inward.test": "127.0.0.1"}

    def getaddrinfo(host, *args, **kwargs):
        if host not in names:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return resolve(names[host], *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)


class Seen(NamedTuple):
    method: str
    target: str  # a whole URL where it came as to a proxy
    headers: dict
    body: bytes


class Web:
    """`with Web() as web: web.page("/London", "+11°C")`; `web.requests` lists what arrived.

    With `tls`, an SSLContext, it serves https. `tunnels` maps the "host:port" of a CONNECT to a local port.
    """

    def __init__(self, tls=None):
        self.requests = []
        self.tunnels = {}
        self.pages = {}
        self.required = {}  # headers without which every page is a 401
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self._server.socket.close()
        self._server.socket = socket.create_server(("127.0.0.1", 0))
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self._server.web = self
        self._server.handle_error = lambda *_: None  # a client that hangs up is part of many tests
        self.port = self._server.socket.getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def page(self, path, body, status=200, headers=None):
        """Answer `path`, whatever the query. A body that is neither text nor bytes is sent as JSON."""
        kind = "text/plain; charset=utf-8" if isinstance(body, str | bytes) else "application/json"
        body = body if isinstance(body, str | bytes) else json.dumps(body)
        content = body.encode() if isinstance(body, str) else body
        self.pages[path] = status, {"Content-Type": kind} | (headers or {}), content
        return self.url + path

    def as_upstream(self):
        """The environment in which every host's plain HTTP arrives here."""
        names = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
        return dict.fromkeys(names, self.url) | {"no_proxy": "127.0.0.1", "NO_PROXY": "127.0.0.1"}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        web = self.server.web
        web.requests.append(Seen(self.command, self.path, dict(self.headers), self._body()))
        status, headers, content = web.pages.get(urlsplit(self.path).path, (404, {}, b"Not found"))
        if any(self.headers[name] != value for name, value in web.required.items()):
            status, content = 401, b"Sign in"
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_HEAD = do_POST = do_PUT = do_GET

    def do_CONNECT(self):
        web = self.server.web
        web.requests.append(Seen(self.command, self.path, dict(self.headers), b""))
        self.close_connection = True
        if self.path not in web.tunnels:
            self.send_error(502)
            return
        with socket.create_connection(("127.0.0.1", web.tunnels[self.path])) as far:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {far: self.connection, self.connection: far}
            while block := (source := select.select(list(other), [], [])[0][0]).recv(65536):
                other[source].sendall(block)

    def _body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def log_message(self, *_):
        pass
