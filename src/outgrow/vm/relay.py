"""Carries the guest's model requests to the Gemini API, adding the key on the way.

The guest may list models, and have them write. Not files, caches or tuning, which are the user's own;
and nothing that has Google fetch an address, which would be a way round the list of allowed hosts.
"""

import re
import socketserver
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, Literal

import httpx2
import msgspec
from msgspec import UNSET, UnsetType

from outgrow import limits
from outgrow.models.providers import spell_out_socks

GEMINI = "https://generativelanguage.googleapis.com"
# Sent with status 400: on a 401 the guest's outgrow would ask for a key of its own.
_BAD_KEY = "The host's GEMINI_API_KEY is missing or was refused. Set it there, not in the guest."
_MODELS = r"/v1(beta|alpha)?/models"
_NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}"
_PAGING = r"page(Size|Token)=[A-Za-z0-9%=_-]{1,999}"
_TARGETS = {
    "GET": re.compile(rf"{_MODELS}(/{_NAME}|\?{_PAGING}(&{_PAGING})?)?"),
    "POST": re.compile(rf"{_MODELS}/{_NAME}:(generateContent|streamGenerateContent|countTokens)(\?alt=sse)?"),
}


@contextmanager
def serving(address: Path, key: str, upstream: str) -> Iterator[None]:
    spell_out_socks()
    with (
        httpx2.Client(timeout=limits.RELAY_STALL_TIME) as client,
        _Relay(address, key, upstream.rstrip("/") or GEMINI, client) as server,
    ):
        threading.Thread(target=server.serve_forever, args=[0.02], name="relay", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


class _Relay(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = limits.RELAY_CONNECTIONS

    def __init__(self, address: Path, key: str, upstream: str, client: httpx2.Client) -> None:
        super().__init__(str(address), _Handler)
        self.key, self.upstream, self.client = key, upstream, client
        self._slots = threading.Semaphore(limits.RELAY_CONNECTIONS)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._slots.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            super().finish_request(request, client_address)
        finally:
            self._slots.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """The connection ends, which the guest sees. It gets no way to write on the host's terminal."""


class _Handler(BaseHTTPRequestHandler):
    server: _Relay
    protocol_version = "HTTP/1.1"
    timeout = limits.RELAY_STALL_TIME

    def do_POST(self) -> None:
        relay = self.server
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or int(length) > limits.RELAY_BODY_SIZE:
            return self._decline(413, f"The host relays at most {limits.RELAY_BODY_SIZE:,} bytes.")
        try:
            body = vetted(self.command, self.path, self.rfile.read(int(length)))
        except Refused as reason:
            return self._decline(400, f"The host refused to relay this: {reason}.")
        if not relay.key:
            return self._decline(400, _BAD_KEY)
        # None of the guest's headers go on, and no redirect is followed: the key goes to one place.
        headers = {"x-goog-api-key": relay.key, "Content-Type": "application/json"}
        try:
            request = relay.client.build_request(
                self.command, relay.upstream + self.path, content=body, headers=headers
            )
            response = relay.client.send(request, stream=True)
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            return self._decline(502, f"The host cannot reach the Gemini API ({type(error).__name__}).")
        try:
            if response.status_code == 401 or (response.is_error and b"API_KEY_INVALID" in response.read()):
                return self._decline(400, _BAD_KEY)
            kind = response.headers.get("Content-Type", "application/json")
            self._reply(response.status_code, kind, _masked(response.iter_bytes(), relay.key.encode()))
        finally:
            response.close()

    do_GET = do_POST

    def _decline(self, code: int, message: str) -> None:
        self.close_connection = True
        with suppress(OSError):
            error = {"error": {"code": code, "message": message}}
            self._reply(code, "application/json", [msgspec.json.encode(error)])

    def _reply(self, code: int, kind: str, chunks: Iterable[bytes]) -> None:
        """In chunks, so that a stream which breaks does not look like one that ended."""
        self.send_response_only(code)
        self.send_header("Content-Type", kind)
        self.send_header("Transfer-Encoding", "chunked")
        if self.close_connection:
            self.send_header("Connection", "close")
        self.end_headers()
        for chunk in filter(None, chunks):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _masked(chunks: Iterable[bytes], key: bytes) -> Iterator[bytes]:
    """An error may quote the key. Whole lines go on at once, as a key never spans two."""
    rest = b""
    for chunk in chunks:
        lines, newline, rest = (rest + chunk).rpartition(b"\n")
        yield (lines + newline).replace(key, b"[GEMINI_API_KEY]")
    yield rest.replace(key, b"[GEMINI_API_KEY]")


class Refused(ValueError):
    """Its text says why."""


class _Closed(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    pass


class _FunctionResponse(_Closed):
    id: Any = UNSET
    name: Any = UNSET
    response: Any = UNSET


class _InlineImage(_Closed):
    mime_type: Literal["image/png", "image/jpeg", "image/webp"]
    data: bytes  # base64 on the wire


class _Part(_Closed):
    text: Any = UNSET
    thought: Any = UNSET
    thought_signature: Any = UNSET
    inline_data: _InlineImage | UnsetType = UNSET
    function_call: Any = UNSET
    function_response: _FunctionResponse | UnsetType = UNSET


class _Content(_Closed):
    role: Any = UNSET
    parts: list[_Part] | UnsetType = UNSET


class _Tool(_Closed):
    function_declarations: Any = UNSET


class _Request(_Closed):
    contents: list[_Content]
    system_instruction: _Content | UnsetType = UNSET
    tools: list[_Tool] | UnsetType = UNSET
    tool_config: Any = UNSET
    generation_config: Any = UNSET
    safety_settings: Any = UNSET


def vetted(method: str, target: str, body: bytes) -> bytes:
    """The body to send on. It is written afresh, so Google cannot read in it what was not checked here."""
    if method not in _TARGETS or not _TARGETS[method].fullmatch(target):
        raise Refused("it is not a request for a model's reply or for the list of models")
    if method == "GET":
        return b""
    try:
        return msgspec.json.encode(msgspec.json.decode(body, type=_Request))
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Refused(f"only text, inline images and function calls are relayed ({error})") from None
