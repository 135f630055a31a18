import subprocess
import sys

import pytest

from outgrow import Halt, limits
from outgrow.events import CallStarted
from tests.reading.samples import picture
from tests.support.world import FACTORIAL, Person, echo, first_call, script, suite, tool_source

CHOOSE = "from tools import factorial\n" + tool_source(
    "choose", "n: int, k: int", "return factorial(n) // factorial(k) // factorial(n=n - k)"
)


@pytest.fixture
def library(world):
    world.build()
    world.build(
        CHOOSE + first_call(n=4, k=2), suite("tool_func(5, 2) == 10", "tool_func(7, 1) == 7"), "factorial"
    )
    world.events.clear()
    return world


def test_every_nested_call_is_in_the_trace_under_its_caller(library):
    result = library.run(script("from tools import choose\nchoose('5', 2) + 1"), echo)
    assert result.answer == "Got: [RESULT run_python] 11"
    calls = [(call.action, call.parent) for call in library.seen(CallStarted)]
    assert calls == [("run_python", 0), ("choose", 1), *[("factorial", 2)] * 3]
    assert "│  │  ├─" in library.cli("trace").stdout
    assert "Return n!." in library.asked("coder")[1].last


def test_a_failure_reaches_the_caller_as_the_exception_that_it_was(world):
    world.tool("parse", "text: str", "return int(text)")
    code = "from tools import parse\ntry:\n    parse('x')\nexcept ValueError as error:\n    print(error)"
    assert "parse failed: ValueError" in world.agent().call("run_python", code).text
    world.tool("load", "", "open('absent')")
    world.tool("outer", "", "from tools import load\nload()")
    assert world.agent().call("outer").failure == "missing"


def test_importing_a_tool_declares_its_needs_and_borrows_none_of_its_grants(world):
    world.tool("save", "", "return open('out', 'w').write('x')", permissions={"write": True})
    world.tool("outer", "", "import tools\nreturn tools.save()")
    world.cli("tools", "grant", "save")
    with pytest.raises(Halt, match="outer: Creates 1 file"):
        world.agent().call("outer")
    assert world.agent(user=Person("once")).call("outer").value == 1


def test_a_tool_gets_nothing_of_its_callers_that_it_did_not_declare(world, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "0123456789")
    world.tool("inner", "", "import os\nreturn ['API_TOKEN' in os.environ, os.access('.', os.W_OK)]")
    world.tool(
        "outer",
        "",
        "from tools import inner\nreturn inner()",
        permissions={"secrets": ["API_TOKEN"], "write": True},
    )
    assert world.agent(allow="write,secret:API_TOKEN").call("outer").value == [False, False]


def test_a_host_that_only_the_inner_tool_may_reach_stays_closed(world):
    world.tool("inner", "", f"import urllib.request\nurllib.request.urlopen({world.web.page('/', '')!r})")
    world.tool("outer", "", "from tools import inner\ninner()")
    world.cli("tools", "grant", "inner", "network:127.0.0.1")
    with pytest.raises(Halt, match="network:127"):
        world.agent().call("outer")
    assert not world.web.requests


@pytest.mark.parametrize("name", ["run_bash", "write_file", "absent"])
def test_only_learned_tools_and_those_that_read_files_can_be_imported(world, name):
    result = world.agent(allow="shell,write").call("run_python", f"from tools import {name}")
    assert "neither a learned tool" in result.text


def test_a_circle_and_too_long_a_chain_are_named(world):
    for n in range(limits.TOOL_DEPTH + 2):
        world.tool(f"t{n}", "", f"from tools import t{n - 1}\nreturn t{n - 1}() + 1" if n else "return 0")
    world.tool("a", "", "from tools import b")
    world.tool("b", "", "from tools import a")
    agent = world.agent()
    assert agent.call(f"t{limits.TOOL_DEPTH}").value == limits.TOOL_DEPTH
    assert f"at most {limits.TOOL_DEPTH} deep" in agent.call(f"t{limits.TOOL_DEPTH + 1}").text
    assert "circle: a -> b -> a" in agent.call("a").text


def test_the_number_of_nested_calls_is_bounded(library, monkeypatch):
    monkeypatch.setattr(limits, "NESTED_CALLS", 3)
    result = library.agent().call("run_python", "from tools import factorial\nwhile True: factorial(1)")
    assert result.failure == "limit"


def test_a_repair_that_breaks_a_tool_which_uses_it_is_refused(library):
    library.otherwise |= {
        "coder": FACTORIAL.replace("return product", "return product if n < 7 else 0"),
        "tester": suite("tool_func(9) == 0"),
    }
    built = library.agent().repair("factorial", "large numbers should give 0")
    assert not built.tool and "choose, test_1" in built.text
    assert library.agent().call("choose", 7, 1).value == 7


def test_a_repair_cannot_close_a_circle(library):
    library.otherwise |= {
        "coder": "from tools import choose\n" + FACTORIAL,
        "tester": suite("tool_func(9) == 0"),
    }
    assert "circle" in library.agent().repair("factorial", "wrong").text


def test_neither_removing_nor_going_back_may_break_one(world):
    world.build(FACTORIAL.replace("return product", "return min(product, 500)"))
    world.script(coder=[FACTORIAL], tester=[suite("tool_func(6) == 720")])
    assert world.agent().repair("factorial", "6 is wrong").tool
    world.build(CHOOSE, suite("tool_func(7, 1) == 7"))
    for command in ("undo", "remove"):
        refused = world.cli("tools", command, "factorial")
        assert refused.returncode == 1 and "choose" in refused.stderr
    assert world.agent().call("choose", 7, 1).value == 7


def test_an_export_takes_along_what_it_uses(library, tmp_path):
    library.cli("tools", "export", "choose")
    skill = library.workspace / "choose"
    assert subprocess.check_output([sys.executable, "-S", skill / "scripts/run.py", "n=5", "k=2"]) == b"10\n"
    assert b"2 passed" in subprocess.check_output([sys.executable, "-m", "pytest"], cwd=skill)
    other = {"OUTGROW_HOME": str(tmp_path / "other")}
    imported = library.cli("tools", "import", skill, env=other).stdout
    assert imported == "Imported factorial: it passes 3 tests.\nImported choose: it passes 2 tests.\n"

    (skill / "scripts/uses/factorial.py").write_text(FACTORIAL + "# another")
    assert "another tool of that name" in library.cli("tools", "import", skill).stdout


def test_an_export_that_reads_documents_takes_the_reader_along(world):
    world.tool("text", "path: str", "from tools import read_file\nreturn read_file(path)")
    world.file("a.txt", "Müller".encode("utf-16"))
    world.cli("tools", "export", "text")
    runner = world.workspace / "text/scripts/run.py"
    assert "firecrawl-anydoc" in runner.read_text()
    assert (
        subprocess.check_output([sys.executable, runner, "path=a.txt"], cwd=world.workspace, text=True)
        == "Müller\n"
    )


def test_a_stored_tool_keeps_a_name_that_is_now_a_built_in_one(world):
    world.tool("run_python", "code: str", "return 'mine'")
    assert world.run('[TOOL: run_python("1")]', echo).answer.endswith("mine")


def test_a_file_name_that_is_not_utf_8_reaches_another_tool_and_the_trace(world):
    world.file("caf\udce9.txt", "four")
    world.tool("size", "path: str", "return len(open(path).read())")
    result = world.run(script("import os\nfrom tools import size\nsize(*os.listdir())"), "[SHOW]")
    assert (result.answer, result.calls[-1].arguments) == ("4", {"path": "caf\\udce9.txt"})


def test_an_argument_that_cannot_be_passed_on_is_refused_at_once(world):
    world.tool("same", "x", "return x")
    assert (
        "too many digits" in world.agent().call("run_python", "from tools import same\nsame(10**5000)").text
    )


def test_an_imported_tool_works_in_its_callers_folder(world):
    world.tool("peek", "path: str", "return open(path).read()")
    world.file("a", "top"), world.file("sub/a", "inner")
    code = "import os\nfrom tools import peek\nos.chdir('sub')\npeek('a')"
    assert world.agent().call("run_python", code).text == "inner"


def test_processes_may_share_an_imported_tool(world):
    world.tool("square", "n: int", "return n * n")
    code = "from tools import square\nimport multiprocessing\ndef f(n): return square(n)\n"
    result = world.agent().call("run_python", f"{code}multiprocessing.Pool(3).map(f, range(12))")
    assert result.value == [n * n for n in range(12)]


def test_nothing_of_an_imported_tools_result_is_lost_or_changed_in_silence(world):
    world.tool("chart", "", f"print('skipped 3 rows')\nreturn {{'n': 5, 'png': {picture()!r}}}")
    world.tool("mean", "", "return {'mean': float('nan')}")
    call = world.agent().call
    result = call("run_python", "from tools import chart\nchart()['n']")
    assert (result.value, result.printed, len(result.images)) == (5, "chart: skipped 3 rows", 1)
    assert "cannot pass as JSON" in call("run_python", "from tools import mean\nmean()").text


def test_arguments_are_converted_in_tests_and_exports_as_in_real_calls(world):
    year = "import datetime\n" + tool_source("year_of", "day: datetime.date", "return day.year")
    (world.home / "tools/year_of.py").write_text(year)
    body = "from tools import year_of\nreturn sorted(year_of(f'{n}-01-02') for n in years)"
    world.build(tool_source("years", "years: set[int]", body), suite("tool_func({2020}) == [2020]"))
    world.cli("tools", "export", "years")
    command = [sys.executable, world.workspace / "years/scripts/run.py", 'years=[2021, "2021"]']
    assert subprocess.check_output(command) == b"[2021]\n"


def test_a_failure_brings_the_reply_that_an_imported_tool_got_and_names_the_one_that_raised(world):
    world.web.page("/orders", {"items": []})
    fetch = "import json, urllib.request as r\nreturn json.load(r.urlopen('http://shop.test/orders'))[key]"
    world.tool("get", "key: str", fetch, permissions={"network": ["shop.test"]})
    world.tool("first", "key: str", "from tools import get\nreturn get(key)[0]")
    failed = world.agent(allow="network:shop.test").call("first", "items")
    assert '"items"' in failed.evidence.replies[0].body
    assert "--repair get" in world.run("[TOOL: first('data')]", echo, allow="network:shop.test").answer


def test_an_export_leaves_out_a_case_that_was_retired(world):
    world.build()
    marks = "@pytest.mark.retired('test_a[3]')\n@pytest.mark.parametrize('n', [1, 3])\n"
    tests = f"import pytest\nfrom tool import tool_func\n{marks}def test_a(n): assert tool_func(n) == n\n"
    (world.home / "tools/tests/test_factorial.py").write_text(tests)
    world.cli("tools", "export", "factorial")
    said = subprocess.check_output([sys.executable, "-m", "pytest"], cwd=world.workspace / "factorial")
    assert b"1 passed in" in said


def test_a_tool_that_was_imported_under_another_name_is_known_again(world):
    world.build()
    other = world.file("factorial.py", f"{FACTORIAL}# theirs\n")
    assert "as factorial_2" in world.cli("tools", "import", other).stdout
    assert "factorial_2 is in the library already" in world.cli("tools", "import", other).stdout


def test_a_folder_that_only_the_caller_has_does_not_stop_an_imported_tool(library):
    code = "import os, tempfile\nfrom tools import factorial\nos.chdir(tempfile.mkdtemp())\nfactorial(3)"
    assert library.agent().call("run_python", code).value == 6


def test_a_failure_that_the_caller_caught_is_not_blamed_for_its_own(world):
    world.tool("parse", "", "return float('n/a')")
    world.tool("mean", "", "from tools import parse\ntry: parse()\nexcept ValueError: pass\nreturn 1 / 0")
    assert "--repair mean" in world.run("[TOOL: mean()]", echo).answer
