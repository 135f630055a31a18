import base64
import json
import socket
import stat
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest

from outgrow import limits
from outgrow.vm import relay, tunnel
from tests.support.model_script import picture
from tests.support.model_server import KEY, ModelServer, dropped, stall
from tests.vm.support import web_server

STREAM = "/v1beta/models/gemma-4-31b-it:streamGenerateContent?alt=sse"
HELLO = {"contents": [{"role": "user", "parts": [{"text": "Hello"}]}]}

pytestmark = pytest.mark.usefixtures("home")


def relay_socket(way):
    return Path(way.options[-1].split(":", 2)[2])


@contextmanager
def relayed(upstream, key=KEY):
    """A client that stands where the guest does."""
    with tunnel.opened(lambda host: False, tunnel.Gemini(key, upstream)) as way:
        transport = httpx2.HTTPTransport(uds=str(relay_socket(way)))
        headers = {"x-goog-api-key": way.environment["GEMINI_API_KEY"]}
        with httpx2.Client(transport=transport, base_url="http://relay.invalid", headers=headers) as client:
            yield client


@pytest.fixture
def models():
    with ModelServer() as server:
        yield server


def test_the_host_adds_the_key_and_drops_the_guests_headers(models):
    models.script("Hi")
    with relayed(models.url) as guest:
        assert guest.post(STREAM, json=HELLO, headers={"x-goog-user-project": "other"}).status_code == 200
        assert guest.get("/v1beta/models?pageSize=1").json()["models"]
    (request,) = models.requests
    assert request.headers["x-goog-api-key"] == KEY
    assert "x-goog-user-project" not in request.headers
    assert request.body == HELLO


def test_the_key_is_not_offered_to_the_guest_nor_the_relay_to_other_users(models):
    with tunnel.opened(lambda host: False, tunnel.Gemini(KEY, models.url)) as way:
        assert KEY not in way.exporting("true") + " ".join(way.options)
        assert stat.S_IMODE(relay_socket(way).parent.stat().st_mode) == 0o700
    assert not relay_socket(way).parent.exists()


def test_a_reply_arrives_before_it_has_ended(models):
    models.script(stall("Hi"))
    with relayed(models.url) as guest, guest.stream("POST", STREAM, json=HELLO) as response:
        assert next(response.iter_lines()).startswith("data: ")


def test_a_reply_that_breaks_off_does_not_look_whole(models):
    models.script(dropped("Hi"))
    with relayed(models.url) as guest, pytest.raises(httpx2.RemoteProtocolError):
        guest.post(STREAM, json=HELLO)


def test_an_error_that_quotes_the_key_is_masked():
    def quoting(url, headers):
        return 403, {}, f"api_key:{headers['x-goog-api-key']} is suspended".encode()

    with web_server(quoting) as upstream, relayed(upstream) as guest:
        response = guest.post(STREAM, json=HELLO)
    assert (response.status_code, response.text) == (403, "api_key:[GEMINI_API_KEY] is suspended")


def test_a_redirect_is_not_followed(models):
    def moving(url, headers):
        return 307, {"Location": models.url + STREAM}, b""

    with web_server(moving) as upstream, relayed(upstream) as guest:
        assert guest.post(STREAM, json=HELLO).status_code == 307
    assert not models.requests


def test_a_refused_request_goes_nowhere_and_the_guest_is_told_why(models):
    with relayed(models.url) as guest:
        assert "refused to relay" in guest.post(STREAM, json=HELLO | {"cachedContent": "x"}).text
    assert not models.requests


@pytest.mark.parametrize("key", ["", "a-wrong-key"])
def test_a_bad_key_is_to_be_mended_on_the_host(models, key):
    with relayed(models.url, key) as guest:
        assert "not in the guest" in guest.post(STREAM, json=HELLO).text


@pytest.mark.parametrize("kind", ["png", "jpeg", "webp"])
def test_as_much_of_an_image_as_a_prompt_may_hold_is_relayed(models, kind):
    content = picture().content.ljust(limits.PROMPT_IMAGES_SIZE, b"\xff")
    image = {"mimeType": f"image/{kind}", "data": base64.b64encode(content).decode()}
    models.script("Red")
    with relayed(models.url) as guest:
        assert guest.post(STREAM, json={"contents": [{"parts": [{"inlineData": image}]}]}).status_code == 200
    assert models.requests[0].images == [content]


@pytest.mark.parametrize(
    "image",
    [
        {"mimeType": "text/html", "data": "AAAA"},
        {"mimeType": "image/svg+xml", "data": "AAAA"},
        {"mimeType": "image/png", "data": "https://elsewhere.invalid/a.png"},
        {"mimeType": "image/png", "data": "AAAA", "fileUri": "files/private"},
        {"data": "AAAA"},
    ],
)
def test_inline_data_that_is_not_a_plain_image_is_refused(image):
    with pytest.raises(relay.Refused):
        relay.vetted("POST", STREAM, json.dumps({"contents": [{"parts": [{"inlineData": image}]}]}).encode())


def test_a_body_past_the_limit_is_refused_unread(models):
    with (
        tunnel.opened(lambda host: False, tunnel.Gemini(KEY, models.url)) as way,
        socket.socket(socket.AF_UNIX) as guest,
    ):
        guest.connect(str(relay_socket(way)))
        guest.sendall(
            f"POST {STREAM} HTTP/1.1\r\nContent-Length: {limits.RELAY_BODY_SIZE + 1}\r\n\r\n".encode()
        )
        assert guest.recv(100).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize(
    ("method", "target"),
    [
        ("GET", "/v1beta/files"),
        ("POST", "/upload/v1beta/files"),
        ("POST", "/v1beta/cachedContents"),
        ("DELETE", "/v1beta/models/x"),
        ("GET", "/v1beta/models/../files"),
        ("GET", "/v1beta/models/..%2Ffiles"),
        ("GET", "/v1beta/models?$httpMethod=DELETE"),
        ("POST", "/v1beta/models/x:predictLongRunning"),
        ("POST", STREAM + "&key=other"),
        ("POST", "http://elsewhere.invalid" + STREAM),
        ("POST", "@elsewhere.invalid" + STREAM),
    ],
)
def test_only_models_are_within_reach(method, target):
    with pytest.raises(relay.Refused):
        relay.vetted(method, target, json.dumps(HELLO).encode())


@pytest.mark.parametrize(
    "change",
    [
        {"tools": [{"urlContext": {}}]},
        {"tools": [{"google_search": {}}]},
        {"tools": {"urlContext": {}}},
        {"contents": [{"parts": [{"fileData": {"fileUri": "files/private"}}]}]},
        {"system_instruction": {"parts": [{"file_data": {}}]}},
        {"contents": [{"parts": [{"functionResponse": {"parts": [{"fileData": {}}]}}]}]},
    ],
)
def test_the_guest_cannot_have_google_fetch_things(change):
    with pytest.raises(relay.Refused):
        relay.vetted("POST", STREAM, json.dumps(HELLO | change).encode())


@pytest.mark.parametrize("body", [b"", b"\xff", b'{"contents":[],"toolConfig":' + b"[" * 100_000], ids=len)
def test_a_body_that_is_not_json_is_refused(body):
    with pytest.raises(relay.Refused):
        relay.vetted("POST", STREAM, body)


def test_native_function_calls_pass_unchanged():
    body = {
        "systemInstruction": {"parts": [{"text": "Be brief"}]},
        "contents": [
            {
                "role": "model",
                "parts": [{"functionCall": {"name": "f", "args": {}}, "thoughtSignature": "s"}],
            },
            {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": {"output": None}}}]},
        ],
        "tools": [{"functionDeclarations": [{"name": "f"}]}],
        "generationConfig": {"maxOutputTokens": 5},
    }
    assert json.loads(relay.vetted("POST", STREAM, json.dumps(body).encode())) == body
