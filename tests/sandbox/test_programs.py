import gzip
import re

import pytest

from outgrow import limits
from outgrow.sandbox import Task
from outgrow.sandbox.programs import fetch_url, program
from tests.reading import samples


@pytest.fixture
def call(sandbox):
    return lambda name, *args: sandbox.run(Task(source=program(name), args=args), lambda host: True)


def test_the_programs_keep_to_the_stated_limits():
    assert (limits.PAGE_SIZE, limits.DOCUMENT_SIZE) == (fetch_url.PAGE_SIZE, fetch_url.DOCUMENT_SIZE)


def test_a_failing_command_is_a_normal_result(call):
    outcome = call("run_bash", "echo out; echo err >&2; printf '\\xff'; exit 3")
    assert (outcome.failure, outcome.value, outcome.printed) == ("", 3, "out\nerr\n\ufffd")


def test_long_output_is_kept_whole(bash):
    assert bash("seq 100000").split("\n")[1:] == [str(n) for n in range(1, 100_001)]


def test_a_command_returns_although_a_server_keeps_the_pipe_open(bash):
    assert bash("sleep 60 & echo started") == "exit code 0\nstarted"


def test_a_timeout_keeps_the_output_so_far(bash, spend):
    said = bash("echo begun; sleep 60", 0.5, watch=lambda printed: printed.endswith(b"\n") and spend(0.6))
    assert said == "The tool was stopped at the limit of 0.5 s of time.\nbegun"


def test_endless_output_is_stopped(bash):
    assert bash("yes").startswith("The tool was stopped at the limit of 16 MiB of output.\ny\n")


def test_a_page_becomes_readable_text(call, web):
    page = """<meta charset="latin-1"><title>Café</title><style>p {}</style><script>alert("<p>")</script>
        <h1>Menu</h1><p>Tea &amp;
        <b>cake</b></p><ul><li><a href="/more">More</a><li>Less</ul><pre>  a\n    b</pre>"""
    headers = {"Content-Type": "text/html", "Content-Encoding": "gzip"}
    web.page("/caf%C3%A9%20menu", gzip.compress(page.encode("latin-1")), headers=headers)
    text = call("fetch_url", f"{web.url}/café menu").text
    expected = ["Café", "# Menu", "**cake**", f"- [More]({web.url}/more)\n- Less", "  a\n    b"]
    assert all(part in text for part in expected), text
    assert "alert" not in text and "{}" not in text


@pytest.mark.parametrize(
    "html",
    [
        "<del>12</del><ins>99</ins>",
        "12<sup>99</sup>",
        "12<sub>99</sub>",
        "<table><tr><td>12<td>99</table>",
        '<span class="whole">12</span><span class="fraction">99</span>',
        "12<small>99</small>",
        "<b>12</b><b>99</b>",
        "<p>1<wbr>2<span>99</span>",
    ],
)
def test_numbers_on_a_page_stay_apart(call, web, html):
    text = call("fetch_url", web.page("/price", html, headers={"Content-Type": "text/html"})).text
    assert re.findall(r"\d+", text) == ["12", "99"]


@pytest.mark.parametrize(("label", "encoding"), [("iso-8859-1", "cp1252"), ("utf8mb4", "utf-8")])
def test_a_mislabelled_page_is_read_as_a_browser_would(call, web, label, encoding):
    headers = {"Content-Type": f"text/html; charset={label}"}
    url = web.page("/price", "Müller “5 €”".encode(encoding), headers=headers)
    assert call("fetch_url", url).text == "Müller “5 €”"


@pytest.mark.parametrize("content", [samples.pdf("Müller"), samples.letter()], ids=["pdf", "docx"])
def test_a_document_at_a_url_is_read(call, web, content):
    assert "Müller" in call("fetch_url", web.page("/download", content)).text


def test_other_content_is_passed_on_named_or_cut(call, web):
    assert call("fetch_url", web.page("/data", {"a": "<b>"})).text == '{"a": "<b>"}'
    assert (
        "image/png"
        in call("fetch_url", web.page("/image", b"\0", headers={"Content-Type": "image/png"})).text
    )
    assert call("fetch_url", web.page("/big", "x" * 6 * limits.MIB)).text.endswith(
        "x\n[cut at the limit of 5 MiB]"
    )
    assert call("fetch_url", f"{web.url}/absent").failure == "network"


@pytest.mark.parametrize("url", ["file:///etc/passwd", "ftp://files.test/", "data:,x", ""])
def test_only_the_web_is_fetched(call, url):
    assert "Only http and https" in call("fetch_url", url).text


def test_ping_says_what_it_timed(call, web):
    for arguments in (("127.0.0.1", web.port), (web.url,)):
        assert re.search(r"TCP connection in [\d.]+ ms \(through the proxy", call("ping", *arguments).text)
    assert call("ping", "unknown.test").failure == "network"
