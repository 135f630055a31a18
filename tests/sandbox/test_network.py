import shutil
import ssl
import subprocess
import threading
from pathlib import Path

import pytest
import requests

from outgrow.sandbox import Task
from tests.support.web import Web


def allow(host):
    return True


def fetch(url):
    return f"return urllib.request.urlopen('{url}').read().decode()"


def test_a_host_that_was_not_granted_is_refused_and_named(run, web):
    outcome = run(fetch(web.page("/", "hello")))
    assert (outcome.failure, outcome.needs) == ("denied", ("network:127.0.0.1",))
    assert "grant network:127.0.0.1" in outcome.text
    assert not web.requests


def test_a_swallowed_refusal_is_still_a_denial(run):
    outcome = run(f"try: {fetch('https://Weather.TEST./')}\nexcept OSError: return 'sunny'")
    assert (outcome.failure, outcome.needs) == ("denied", ("network:weather.test",))


def test_a_redirect_is_checked_too(run, web):
    url = web.page("/", "", 302, {"Location": f"http://localhost:{web.port}/other"})
    assert run(fetch(url), lambda host: host == "127.0.0.1").needs == ("network:localhost",)
    assert len(web.requests) == 1


def test_a_granted_name_that_leads_to_loopback_is_refused(run, web):
    outcome = run(fetch(f"http://inward.test:{web.port}/"), allow)
    assert (outcome.failure, outcome.needs) == ("denied", ())
    assert "local address 127.0.0.1" in outcome.text
    assert not web.requests


def test_there_is_no_network_but_the_proxy(run, web):
    assert "Connection refused" in run(f"socket.create_connection(('127.0.0.1', {web.port}))", allow).text
    assert run("return 'eth0' in dict(map(reversed, socket.if_nameindex()))").value is False
    assert run("return open('/proc/net/route').readlines()[1:]").value == []


def test_the_question_is_put_once_on_the_calling_thread_with_the_clock_stopped(run, web, spend):
    run("pass")
    asked = []

    def ask(host):
        asked.append((host, threading.current_thread()))
        spend(1.1)
        return True

    body = f"""
        from concurrent.futures import ThreadPoolExecutor
        replies = ThreadPoolExecutor(4).map(urllib.request.urlopen, ['{web.page("/", "")}'] * 8)
        return [reply.status for reply in replies]
    """
    assert run(body, ask, timeout=1).value == [200] * 8
    assert asked == [("127.0.0.1", threading.current_thread())]


def test_a_commands_own_clock_stops_too(bash, web, spend):
    url = web.page("/", "hello")
    assert bash(f"curl -s {url}", 1, may_reach=lambda host: not spend(1.1)) == "exit code 0\nhello"


def test_a_question_that_raises_ends_the_call_only(run, web, running):
    with pytest.raises(ZeroDivisionError):
        run(fetch(web.page("/", "hello")), lambda host: 1 / 0)
    assert not running()
    assert run(fetch(web.url), allow).text == "hello"


def test_a_request_left_behind_is_not_served_under_the_next_calls_grant(run, web):
    run(f"""
        port = int(os.environ['http_proxy'].rpartition(':')[2])
        for _ in range(20):
            socket.create_connection(('127.0.0.1', port)).sendall(b'GET {web.url}/left HTTP/1.1\\r\\n\\r\\n')
    """)
    assert run(fetch(web.page("/next", "hello")), allow).text == "hello"
    assert [seen.target for seen in web.requests] == ["/next"]


def test_a_server_that_the_call_started_needs_no_grant(run):
    body = """
        import http.server, threading
        server = http.server.HTTPServer(('127.0.0.1', 0), http.server.SimpleHTTPRequestHandler)
        threading.Thread(target=server.serve_forever).start()
        return urllib.request.urlopen(f'http://localhost:{server.server_port}/').status
    """
    assert run(body).value == 200


def test_trouble_at_the_far_end_is_not_the_tools_fault_but_a_bad_url_is(run, web):
    assert run(fetch(web.page("/", "", 503)), allow).failure == "network"
    unknown = run(fetch("https://unknown.test/"), allow)
    assert unknown.failure == "network"
    assert "Cannot reach unknown.test" in unknown.text
    assert run(fetch(f"{web.url}/New York"), allow).failure == "raised"


@pytest.fixture
def secure(workspace, web, monkeypatch):
    """https://weather.test, by way of an upstream proxy. Its certificate is cert.pem in the workspace."""
    key, certificate = workspace.parent / "key.pem", workspace / "cert.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=weather.test"
    names = ["-addext", "subjectAltName=DNS:weather.test", "-keyout", key, "-out", certificate]
    subprocess.run([*make.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"):
        monkeypatch.setenv(name, str(certificate))
    for name, value in web.as_upstream().items():
        monkeypatch.setenv(name, value)
    with Web(context) as secure:
        web.tunnels["weather.test:443"] = secure.port
        secure.pages = web.pages
        yield secure


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_usual_clients_work_unchanged(sandbox, run, bash, secure, scheme):
    url, libraries = f"{scheme}://weather.test", Path(requests.__file__).parent.parent
    secure.page("/London", "rain")
    secure.page("/repository/info/refs", f"{'a' * 40}\trefs/heads/main\n")
    secure.page(
        "/simple/tiny/", '<a href="tiny-1.2-py3-none-any.whl">x</a>', headers={"Content-Type": "text/html"}
    )
    assert run(fetch(f"{url}/London"), allow).text == "rain"
    session = f"import requests; s = requests.Session(); return [s.get('{url}/London').text for _ in 'ab']"
    assert run(session, allow, packages=(libraries,)).value == ["rain", "rain"]
    assert bash(f"curl -s {url}/London", may_reach=allow) == "exit code 0\nrain"
    assert "refs/heads/main" in bash(f"git ls-remote {url}/repository", may_reach=allow)
    if (libraries / "pip").is_dir():
        arguments = (
            f"index versions tiny -i {url}/simple --trusted-host weather.test --disable-pip-version-check"
        )
        task = Task(
            source="from pip._internal.cli.main import main",
            function="main",
            args=(arguments.split(),),
            packages=(libraries,),
            timeout=60,
        )
        assert "tiny (1.2)" in sandbox.run(task, allow).printed


WITH_HTTPX = {
    "sync": "import httpx\nreturn httpx.request({!r}, {!r}).text",
    "async": "import asyncio, httpx\nreturn asyncio.run(httpx.AsyncClient().request({!r}, {!r})).text",
}


@pytest.mark.parametrize("body", WITH_HTTPX.values(), ids=WITH_HTTPX)
def test_httpx_is_watched_like_the_other_clients(run, web, body):
    url, packages = web.page("/orders", {"total": 182}), (Path(requests.__file__).parent.parent,)
    read = run(body.format("GET", url), allow, packages=packages, only_reading=True, timeout=60)
    assert [(reply.url, reply.body) for reply in read.evidence.replies] == [(url, '{"total": 182}')]
    assert not read.sent and not read.failure
    assert run(body.format("POST", url), allow, packages=packages, only_reading=True).failure == "unsent"
    assert run(body.format("POST", url), allow, packages=packages, timeout=60).sent
    assert [seen.method for seen in web.requests] == ["GET", "POST"]
