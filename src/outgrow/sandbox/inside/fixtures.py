"""What pytest needs for a tool's tests: `http` in place of the network, `document`, and retired cases."""

import http.client
import importlib.util
import io
import json
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pytest

from . import documents
from .traffic import Wire


class Web:
    """`http(url_prefix, body, status=200, headers={})` sets a reply; `http.requests` lists the URLs."""

    def __init__(self, monkeypatch: pytest.MonkeyPatch) -> None:
        self.requests: list[str] = []
        self._replies: dict[str, tuple[int, dict[str, str], bytes]] = {}
        monkeypatch.setattr(urllib.request.AbstractHTTPHandler, "do_open", self._urllib)
        if importlib.util.find_spec("requests"):
            monkeypatch.setattr("requests.adapters.HTTPAdapter.send", self._requests)
        if importlib.util.find_spec("httpx"):
            monkeypatch.setattr("httpx.HTTPTransport.handle_request", self._httpx)
            monkeypatch.setattr("httpx.AsyncHTTPTransport.handle_async_request", self._async_httpx)

    def __call__(
        self, url_prefix: str, body: object, status: int = 200, headers: Mapping[str, str] = {}
    ) -> None:
        if isinstance(body, bytes):
            kind, content = "application/octet-stream", body
        elif isinstance(body, str):
            subtype = "html" if body.lstrip().lower().startswith(("<!doctype html", "<html")) else "plain"
            kind, content = f"text/{subtype}; charset=utf-8", body.encode()
        else:
            kind, content = "application/json", json.dumps(body).encode()
        sent = {"Content-Type": kind} | {name.title(): str(value) for name, value in headers.items()}
        self._replies[urllib.parse.unquote(url_prefix)] = status, sent, content

    def _reply(self, url: str, error: type[Exception]) -> tuple[int, dict[str, str], bytes]:
        self.requests.append(url)
        prefixes = [prefix for prefix in self._replies if urllib.parse.unquote(url).startswith(prefix)]
        if not prefixes:
            raise error(f"Tests have no network, and no reply is set for {url}")
        return self._replies[max(prefixes, key=len)]

    def _urllib(self, connect: Any, request: urllib.request.Request, **_: object) -> Any:
        connect("localhost").putrequest("GET", request.selector)  # refuses what the real thing would
        status, headers, content = self._reply(request.full_url, urllib.error.URLError)
        head = f"HTTP/1.1 {status} {http.client.responses.get(status, '')}\r\n"
        head += "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        wire: Any = Wire(f"{head}Content-Length: {len(content)}\r\n\r\n".encode() + content)
        response: Any = http.client.HTTPResponse(wire, method=request.get_method())
        response.begin()
        response.url, response.msg = request.full_url, response.reason
        return response

    def _requests(self, request: Any, **_: object) -> Any:
        requests, urllib3 = importlib.import_module("requests"), importlib.import_module("urllib3")
        status, headers, content = self._reply(request.url, requests.ConnectionError)
        raw = urllib3.HTTPResponse(io.BytesIO(content), headers, status, preload_content=False)
        return requests.adapters.HTTPAdapter().build_response(request, raw)

    def _httpx(self, request: Any) -> Any:
        httpx = importlib.import_module("httpx")
        status, headers, content = self._reply(str(request.url), httpx.ConnectError)
        return httpx.Response(status, headers=headers, content=content)

    async def _async_httpx(self, request: Any) -> Any:
        return self._httpx(request)


@pytest.fixture(name="http")
def http_replies(monkeypatch: pytest.MonkeyPatch) -> Web:
    return Web(monkeypatch)


@pytest.fixture
def document(tmp_path: Path) -> Callable[[str, Any], str]:
    """`document(name, content)` makes a file that a test could not simply write, and gives its path."""

    def make(name: str, content: Any) -> str:
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(documents.WRITERS[path.suffix.lower()](content))
        return str(path)

    return make


def name_of(item: pytest.Item) -> str:
    return item.nodeid.partition("::")[2]


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """A class or a table of cases names, in a mark, those that the user has retired."""
    items[:] = [i for i in items if not any(name_of(i) in mark.args for mark in i.iter_markers("retired"))]
