import io
from pathlib import Path

import openpyxl
import pytest
import requests

from outgrow import sandbox as sandboxes
from outgrow.paths import Home
from outgrow.sandbox import Sandbox
from outgrow.sandbox.inside import documents

DOUBLE = "def tool_func(n): return 2 * n"
OPENING = "import os, pytest, time, unittest\nfrom tool import tool_func\n"


@pytest.fixture(scope="module")
def prove(tmp_path_factory):
    folder = tmp_path_factory.mktemp("proving")
    (folder / "private").touch()
    sandbox = Sandbox(Home(folder / "home"), folder, folder / "home/state/attachments")
    sandbox.warm_tests()

    def prove(source, tests, **options):
        return sandbox.test(
            sandboxes.TestRun(
                source=source, tests=OPENING + tests.replace("WORKSPACE", str(folder)), **options
            )
        )

    yield prove
    sandbox.close()


def problems(report):
    assert not report.error
    assert all(verdict.passed != bool(verdict.message) for verdict in report.verdicts)
    return {verdict.name: verdict.message for verdict in report.verdicts}


def test_each_case_gets_a_verdict_and_a_short_reason(prove):
    tests = """
@pytest.mark.parametrize("n, doubled", [(1, 2), (3, 4)])
def test_sum(n, doubled): assert tool_func(n) == doubled
def test_none(): tool_func(None)
class TestOld(unittest.TestCase):
    def test_wrong(self): self.assertEqual(tool_func(1), 3)
    def test_right(self): self.assertEqual(tool_func(1), 2)
"""
    assert problems(prove(DOUBLE, tests)) == {
        "test_sum[1-2]": "",
        "test_sum[3-4]": "got 6, expected 4\nassert 6 == 4\n +  where 6 = tool_func(3)",
        "test_none": "TypeError: unsupported operand type(s) for *: 'int' and 'NoneType'",
        "TestOld::test_wrong": "2 != 3",
        "TestOld::test_right": "",
    }


@pytest.mark.parametrize(
    "test",
    [
        "def test(): pytest.skip()",
        "def test(): pytest.xfail()",
        "def test(): pytest.exit('done', 0)",
        "@pytest.mark.skip\ndef test(): pass",
        "@pytest.mark.xfail\ndef test(): pass",
        "def test(absent): pass",
        "async def test(): assert False",
        "@pytest.fixture\ndef late():\n    yield\n    assert False\ndef test(late): pass",
        "def test(subtests):\n    with subtests.test(): assert False",
        "class Test(unittest.TestCase):\n    def test(self):\n        with self.subTest(): self.fail()",
        "class Test(unittest.TestCase):\n    @unittest.expectedFailure\n    def test(self): self.fail()",
    ],
)
def test_only_a_test_that_ran_and_held_has_passed(prove, test):
    assert [verdict.passed for verdict in prove(DOUBLE, test).verdicts] == [False]


@pytest.mark.parametrize("leave", ["os._exit(0)", "sys.exit(0)", "raise KeyboardInterrupt"])
def test_a_tool_that_exits_never_passes(prove, leave):
    tests = "def test_one(): tool_func()\ndef test_two():\n    with pytest.raises(Exception): tool_func()"
    called = prove(f"import os, sys\ndef tool_func(): {leave}", tests)
    assert [verdict.passed for verdict in called.verdicts] == [False, False]
    imported = prove(f"import os, sys\n{leave}", tests)
    assert imported.error
    assert not imported.verdicts


@pytest.mark.parametrize(
    ("source", "tests", "words"),
    [
        (DOUBLE, "def test(:", "SyntaxError"),
        (DOUBLE, "", "No tests"),
        ("1 / 0", "def test(): pass", "ZeroDivisionError"),
        ("import msgspec", "def test(): pass", "No module named 'msgspec'"),
        ("import packaging", "def test(): pass", "No module named 'packaging'"),
    ],
)
def test_what_cannot_be_collected_is_explained(prove, source, tests, words):
    report = prove(source, tests)
    assert words in report.error
    assert not report.verdicts


def test_a_hanging_test_fails_and_ends_the_run(prove):
    source = "import time\ndef tool_func(n):\n    try: time.sleep(n)\n    except BaseException: pass"
    report = prove(source, "def test_slow(): tool_func(60)\ndef test_next(): tool_func(60)", timeout=3)
    assert [verdict.message for verdict in report.verdicts] == [
        "Still running after 3 s.",
        "The run was cut short.",
    ]


def test_every_run_starts_from_its_own_files_alone(prove):
    tests = """
def test(tmp_path, capsys):
    assert os.listdir() == ["data"] and open("data/sales.csv").read() == "a;b"
    assert not os.listdir(os.environ["TOOL_STATE"]) and not os.path.exists("WORKSPACE/private")
    for folder in (".", os.environ["TOOL_STATE"], tmp_path):
        open(f"{folder}/made", "x")
"""
    for _ in range(2):
        assert problems(prove(DOUBLE, tests, samples={"data/sales.csv": b"a;b"})) == {"test": ""}
    assert "inside the workspace" in prove(DOUBLE, tests, samples={"../proof/tool.py": b""}).error


def test_tests_have_no_network(prove, web):
    source = f"import urllib.request\ndef tool_func(): urllib.request.urlopen('{web.page('/', '')}')"
    assert "No grant" in problems(prove(source, "def test(): tool_func()"))["test"]
    assert not web.requests


@pytest.mark.parametrize(
    "source",
    [
        "import json\nfrom urllib.request import urlopen\ndef tool_func(url): return json.load(urlopen(url))",
        "import requests\ndef tool_func(url): r = requests.get(url); r.raise_for_status(); return r.json()",
        "import httpx\ndef tool_func(url): return httpx.get(url).raise_for_status().json()",
        "import asyncio, httpx\n"
        "def tool_func(url): return asyncio.run(httpx.AsyncClient().get(url)).raise_for_status().json()",
    ],
    ids=["urllib", "requests", "httpx", "async httpx"],
)
def test_the_http_fixture_stands_in_for_replies(prove, source):
    tests = """
def test(http):
    http("https://weather.test/", {"city": "any"})
    http("https://weather.test/São Paulo", '{"city": "São Paulo"}')
    http("http://weather.test/", b"gone", status=404)
    assert tool_func("https://weather.test/Oslo") == {"city": "any"}
    assert tool_func("https://weather.test/S%C3%A3o%20Paulo?format=j1") == {"city": "São Paulo"}
    with pytest.raises(Exception, match="404"): tool_func("http://weather.test/x")
    with pytest.raises(Exception, match="no reply is set"): tool_func("https://other.test/")
    assert len(http.requests) == 4 and http.requests[0] == "https://weather.test/Oslo"
"""
    packages = () if "urllib" in source else (Path(requests.__file__).parent.parent,)
    assert problems(prove(source, tests, packages=packages)) == {"test": ""}


def test_a_workbook_for_a_test_may_hold_numbers_that_are_not_finite():
    content = documents.xlsx([[1, float("nan"), float("-inf"), 2.5]])
    assert list(openpyxl.load_workbook(io.BytesIO(content)).active.values) == [(1, None, "-inf", 2.5)]


def test_a_test_has_the_tools_time_for_each_of_its_calls(prove):
    source = "import signal\ndef tool_func():\n    return signal.getitimer(signal.ITIMER_REAL)[0]"
    assert (
        prove(source, "def test_a(): assert min(tool_func(), tool_func()) > 20", timeout=20)
        .verdicts[0]
        .passed
    )
