import io
import socket
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from outgrow import limits
from outgrow.network import hosts, messages
from outgrow.network.proxy import Proxy

quickly = settings(derandomize=True, max_examples=200, deadline=None, database=None)

LOCAL = ["127.0.0.1", "10.0.0.1", "172.16.0.1", "192.168.1.1", "169.254.169.254", "100.64.0.1", "0.0.0.0"]
LOCAL += [
    "224.0.0.1",
    "::1",
    "::",
    "fe80::1",
    "fd00::1",
    "fec0::1",
    "ff02::1",
    "64:ff9b::a00:1",
    "2002:a00:1::",
]


@pytest.mark.parametrize("address", LOCAL)
def test_a_local_address_has_to_be_granted_as_itself(address):
    assert not hosts.may_connect("example.com", address)
    assert not hosts.may_connect("10.9.9.9", address)
    assert hosts.may_connect(address, address)


@pytest.mark.parametrize(
    ("granted", "address", "allowed"),
    [
        ("example.com", "93.184.216.34", True),
        ("example.com", "2606:2800:220:1::1", True),
        ("example.com", "64:ff9b::5db8:d822", True),
        ("example.com", "::ffff:127.0.0.1", False),
        ("example.com", "fe80::1%eth0", False),
        ("localhost", "::1", True),
        ("localhost", "10.0.0.1", False),
        ("app.localhost", "127.0.0.1", False),
    ],
)
def test_what_a_name_may_lead_to(granted, address, allowed):
    assert hosts.may_connect(granted, address) is allowed


@pytest.mark.parametrize(
    ("host", "normal"),
    [
        ("WTTR.in.", "wttr.in"),
        ("bücher.de", "xn--bcher-kva.de"),
        ("[0::1]", "::1"),
        ("::ffff:a00:1", "10.0.0.1"),
    ],
)
def test_a_host_has_one_spelling(host, normal):
    assert hosts.normalise(host) == normal


@pytest.mark.parametrize(
    "host", ["", "2130706433", "0x7f.1", "127.1", "010.0.0.1", "a b", "a/b", "a\n", "a." * 200]
)
def test_a_disguised_or_malformed_host_is_refused(host):
    with pytest.raises(ValueError, match=r"host name|label"):
        hosts.normalise(host)


PIECES = [
    "GET ",
    "CONNECT ",
    "http://",
    "a.test",
    "[::1]",
    ":80",
    ":99999",
    "@",
    "/",
    "?",
    " HTTP/1.1",
    "\r\n",
]
PIECES += ["\n", "\r", " ", "\0", "é", "Host: b.test", "Content-Length: 1", "Transfer-Encoding: chunked"]
noise = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
nearly_requests = st.builds(
    "{}{}a.test{} HTTP/1.1\r\nHost: b.test\r\nX: y{}\r\n\r\n".format,
    st.sampled_from(["GET http://", "CONNECT "]),
    *[st.just("") | noise] * 3,
).map(str.encode)


@quickly
@given(nearly_requests | st.binary())
def test_a_request_is_refused_or_passed_on_with_the_same_meaning(raw):
    try:
        request = messages.read_request(io.BytesIO(raw))
    except ValueError:
        return
    head = request.head(to_proxy=True)
    assert head.count(b"\n") == head.count(b"\r") == head.count(b"\r\n")
    assert head.index(b"\r\n\r\n") == len(head) - 4
    again = messages.read_request(io.BytesIO(head))
    assert again[:4] == request[:4]
    (named,) = (value for name, value in again.headers if name.lower() == "host")
    assert request.host in named
    assert hosts.normalise(request.host) == request.host


@quickly
@given(st.lists(st.binary(min_size=1)), st.binary())
def test_a_chunked_body_is_passed_on_and_nothing_after_it(chunks, after):
    body = b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks) + b"0\r\n\r\n"
    head = b"PUT http://a.test/ HTTP/1.1\r\nHost: a.test\r\nTransfer-Encoding: chunked\r\n\r\n"
    assert b"".join(messages.read_request(io.BytesIO(head + body + after)).body) == body
    with pytest.raises(ValueError, match="closed"):
        list(messages.read_request(io.BytesIO(head + body[:-4])).body)


@pytest.fixture
def send():
    """Send bytes to a proxy that grants all hosts but refused.test, and read until it hangs up."""
    proxies = []

    def send(raw):
        raw = raw if "Host:" in raw else raw.replace("\r\n", "\r\nHost: a.test\r\n", 1)
        listener = socket.create_server(("127.0.0.1", 0))
        proxies.append(Proxy(lambda host: host != "refused.test"))
        proxies[-1].serve(listener)
        with socket.create_connection(listener.getsockname(), timeout=10) as client:
            client.sendall(raw.encode())
            return client.makefile("rb").read().decode()

    yield send
    for proxy in proxies:
        proxy.close()


def test_a_second_request_on_a_connection_goes_nowhere(send, web, monkeypatch):
    monkeypatch.setenv("http_proxy", web.url)
    web.page("/", "hello")
    reply = send(
        "POST http://a.test/ HTTP/1.1\r\nContent-Length: 2\r\n\r\nhiGET http://refused.test/ HTTP/1.1\r\n\r\n"
    )
    assert reply.endswith("Connection: close\r\n\r\nhello")
    assert [(seen.target, seen.body) for seen in web.requests] == [("http://a.test/", b"hi")]


def test_the_host_header_is_that_of_the_host_that_was_checked(send, web):
    head = "Host: refused.test\r\nTransfer-Encoding: chunked\r\nExpect: 100-continue"
    reply = send(f"PUT {web.page('/', 'stored')} HTTP/1.1\r\n{head}\r\n\r\n2\r\nhi\r\n0\r\n\r\n")
    assert reply.startswith("HTTP/1.1 100")
    assert reply.endswith("stored")
    assert (web.requests[0].headers["Host"], web.requests[0].body) == (f"127.0.0.1:{web.port}", b"hi")


def test_letters_that_are_not_ascii_are_passed_on_encoded(send, web):
    assert send(f"GET {web.page('/', 'found')}?q=München HTTP/1.1\r\n\r\n").endswith("found")
    assert web.requests[0].target == "/?q=M%C3%BCnchen"


def test_a_tunnel_carries_bytes_sent_before_its_reply(send, web):
    web.page("/", "x" * 3_000_000)
    reply = send(f"CONNECT localhost:{web.port} HTTP/1.1\r\n\r\nGET / HTTP/1.0\r\n\r\n")
    assert reply.endswith("\r\n\r\n" + "x" * 3_000_000)


@pytest.mark.parametrize(
    ("raw", "status"),
    [
        ("CONNECT refused.test:443 HTTP/1.1\r\n", 403),
        ("GET http://inward.test/ HTTP/1.1\r\n", 403),
        ("GET http://unknown.test/ HTTP/1.1\r\n", 502),
        ("GET / HTTP/1.1\r\n", 400),
        ("GET http://a.test@refused.test/ HTTP/1.1\r\n", 400),
        ("POST http://a.test/ HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n", 400),
        pytest.param(f"GET http://a.test/ HTTP/1.1\r\nX: {'x' * limits.PROXY_HEAD_SIZE}\r\n", 400, id="long"),
    ],
)
def test_what_is_not_carried_gets_a_status(send, raw, status):
    assert send(raw + "\r\n").startswith(f"HTTP/1.1 {status} ")


def test_a_name_is_resolved_once(send, web, monkeypatch):
    looked_up, resolve = [], socket.getaddrinfo
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, *a, **k: looked_up.append(host) or resolve(host, *a, **k)
    )
    assert " 404 " in send(f"GET http://localhost:{web.port}/ HTTP/1.1\r\n\r\n")
    assert looked_up.count("localhost") == 1


def test_the_users_proxy_gets_its_password_and_no_proxy_is_honoured(send, web, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://me:p%40ss@127.0.0.1:{web.port}")
    monkeypatch.setenv("no_proxy", ".direct.test")
    assert " 502 " in send("GET http://a.direct.test/ HTTP/1.1\r\n\r\n")
    assert " 403 " in send("GET http://inward.test/ HTTP/1.1\r\n\r\n")
    send("GET http://a.test/ HTTP/1.1\r\n\r\n")
    assert [seen.headers["Proxy-Authorization"] for seen in web.requests] == ["Basic bWU6cEBzcw=="]


@pytest.mark.parametrize("upstream", ["socks5://me:pa55@127.0.0.1:1", "http://me:pa55/word@127.0.0.1:1"])
def test_an_upstream_that_cannot_be_used_is_explained_without_its_password(send, monkeypatch, upstream):
    monkeypatch.setenv("all_proxy", upstream)
    reply = send("GET http://a.test/ HTTP/1.1\r\n\r\n")
    assert "upstream proxy" in reply
    assert "pa55" not in reply


def test_closing_ends_open_tunnels(web):
    proxy, listener = Proxy(lambda host: True), socket.create_server(("127.0.0.1", 0))
    proxy.serve(listener)
    with socket.create_connection(listener.getsockname(), timeout=10) as client:
        client.sendall(f"CONNECT 127.0.0.1:{web.port} HTTP/1.0\r\n\r\n".encode())
        assert b" 200 " in client.recv(100)
        proxy.close()
        with suppress(ConnectionResetError):
            assert client.recv(100) == b""
