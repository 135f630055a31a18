import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from outgrow.events import Notice
from outgrow.library.source import InvalidCode
from outgrow.library.validation import read_tool
from tests.support.world import FACTORIAL, suite, tool_source


def warnings(world):
    return "\n".join(notice.text for notice in world.seen(Notice))


def test_a_file_dropped_in_is_callable_at_once_and_marked_untested(world):
    agent = world.agent()
    assert agent.call("double", 2).failure == "unknown"
    world.tool("double", "n", "return 2 * n")
    assert agent.call("double", 2).text == "4"
    assert not world.manifest["double"].get("tested")


def test_tools_are_read_and_not_run_at_start_up(world):
    path = world.tool("bomb", "", "return 1")
    path.write_text(
        f"open({str(world.workspace / 'x')!r}, 'w')\nprint('noise')\nwhile True: pass\n{path.read_text()}"
    )
    started = world.cli(input="quit\n")
    assert "tools: bomb," in started.stdout and "noise" not in started.stdout
    assert world.agent().call("bomb").failure == "denied"
    assert not any(world.workspace.iterdir())


@pytest.mark.parametrize("name", ["json", "calendar"])
def test_a_tool_named_like_a_module_shadows_nothing(world, name):
    world.tool(name, "", "import calendar, json\nreturn json.dumps(calendar.isleap(2024))")
    assert world.agent().call(name).text == "true"


def test_a_broken_file_is_named_and_the_rest_loads(world):
    world.tool("good", "", "return 1")
    (world.home / "tools/bad.py").write_text("def oops(:\n")
    assert world.agent().call("good").ok
    assert "bad.py is not loaded: line 1" in warnings(world)


def test_an_edited_tool_runs_as_edited_and_is_marked_untested(world):
    world.build()
    agent = world.agent()
    assert agent.call("factorial", 3).text == "6"
    (world.home / "tools/factorial.py").write_text(FACTORIAL.replace("product = 1", "product = 10"))
    assert agent.call("factorial", 3).text == "60"
    assert "factorial.py was edited" in warnings(world)
    assert not world.manifest["factorial"].get("tested")


def test_a_typing_slip_does_not_cost_a_tool_its_grants(world):
    path = world.tool("saver", "", "return 1")
    world.cli("tools", "grant", "saver", "network:example.org")
    source = path.read_text()
    for content in (source + "(", source):
        path.write_text(content)
        world.agent().registry.refresh()
    assert world.manifest["saver"]["grants"] == ["network:example.org"]


def test_an_entry_with_no_file_is_named_and_removed(world):
    world.build()
    (world.home / "tools/factorial.py").unlink()
    world.agent().registry.refresh()
    assert "factorial is in the manifest" in warnings(world)
    assert world.manifest == {}


@pytest.mark.parametrize("content", [None, b"", b"{oops", b"[]", b"\xff\xfe"])
def test_a_lost_or_damaged_manifest_is_rebuilt(world, content):
    world.build()
    path = world.home / "tools/manifest.json"
    path.unlink() if content is None else path.write_bytes(content)
    assert world.agent().call("factorial", 4).text == "24"
    assert "manifest.json" in warnings(world)
    assert world.manifest["factorial"]["tested"]
    assert content is None or path.with_suffix(".damaged").read_bytes() == content


def test_a_damaged_index_is_made_again(world):
    world.build()
    world.agents[0].close()
    (world.home / "state/index.sqlite").write_bytes(b"rubbish" * 1000)
    assert world.agent().call("factorial", 4).text == "24"


def test_a_folder_left_by_the_simple_version_opens_as_it_is(world):
    world.configure(
        system_prompt="Old. {tool_list}", verbosity="concise", auto_extend=True, interaction_count=7
    )
    (world.home / "tools/add_numbers.py").write_text(tool_source("add", "a, b", "return a + b"))
    entry = {"description": "add", "filename": "add_numbers.py", "created": "2025-01-01", "mine": [1]}
    (world.home / "tools/manifest.json").write_bytes(b"\xef\xbb\xbf" + json.dumps({"add": entry}).encode())
    assert world.run("[TOOL: add(1, 2)]", lambda request: request.last).answer.endswith("3")
    assert entry.items() <= world.manifest["add"].items()
    assert world.config["interaction_count"] == 8
    assert not warnings(world)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: f"# coding: latin-1\n{text}".encode("latin-1"),
    ],
)
def test_a_tool_file_works_however_it_was_saved(world, save):
    path = world.home / "tools/greet.py"
    path.write_bytes(content := save(tool_source("greet", "", "return 'café'")))
    world.script(tester=[suite("tool_func() == 'café'")])
    agent = world.agent()
    assert agent.workshop.test(agent.begin(), "greet").tool
    assert path.read_bytes() == content
    agent.registry.remove("greet")
    agent.registry.undo("greet")
    assert agent.call("greet").text == "café"


@pytest.mark.parametrize(
    ("parameters", "args", "kwargs", "got"),
    [
        ("a, /, b=2, *c: int, d, **e: float", (1, 2, "3"), {"d": 4, "x": "1.5"}, (1, 2, (3,), 4, {"x": 1.5})),
        ("a: tuple[int, ...], b: set[str]", (["1"], ["x"]), {}, ((1,), {"x"})),
        ("a: 'int | None', b: str = None", (None, None), {}, (None, None)),
        ("a: dict[int, bool], b: str", ({"1": "true"}, 12345), {}, ({1: True}, "12345")),
        ("a: int | str, b: float", ("1", 10**30), {}, ("1", 10**30)),
    ],
)
def test_any_signature_gets_what_it_asks_for(world, parameters, args, kwargs, got):
    world.tool("f", parameters, "return repr(tuple(map(locals().get, sorted(locals()))))")
    assert world.agent().call("f", *args, **kwargs).text == repr(got)


def test_paths_dates_and_decimals_arrive_as_such(world):
    path = world.tool("f", "p: Path, d: date, m: Decimal", "return [p.suffix, d.year, str(m * 3)]")
    imports = "from datetime import date\nfrom decimal import Decimal\nfrom pathlib import Path\n"
    path.write_text(imports + path.read_text())
    assert world.agent().call("f", "a.csv", "2024-02-29", 0.1).value == [".csv", 2024, "0.3"]


def test_a_tool_has_a_private_folder_that_lasts(world):
    body = "import os\nf = open(os.environ['TOOL_STATE'] + '/n', 'ab', 0)\nf.write(b'x')\nreturn f.tell()"
    world.tool("one", "", body)
    world.tool("other", "", body)
    assert [world.agent().call(name).text for name in ("one", "one", "other")] == ["1", "2", "1"]


def test_every_problem_is_listed_at_once():
    with pytest.raises(InvalidCode) as refused:
        read_tool(
            "tool_name = '../x'\ntool_timeout = 9999\ntool_requires = ['-e .']\ntool_permissions = {'net': 1}"
        )
    for subject in (
        "tool_name",
        "tool_description",
        "tool_timeout",
        "tool_requires",
        "tool_permissions",
        "tool_func",
    ):
        assert subject in str(refused.value)


PIECES = [
    "(" * 300,
    "\0",
    "-" * 5000,
    "tool_name = ",
    "tool_permissions = ",
    "tool_timeout = ",
    "# coding: hex\n",
]
PIECES += [
    "{[1]: 2}",
    "1e999",
    "'\\ud800'",
    "\n",
    "*a",
    ": 'int[', ",
    "lambda: 0",
    "9" * 5000,
    "Literal[b'x', ...]",
]


@given(
    st.lists(
        st.tuples(st.integers(0, len(FACTORIAL)), st.sampled_from(PIECES) | st.text(max_size=4)), max_size=4
    )
)
def test_any_source_is_either_a_tool_or_refused_with_a_reason(damage):
    source = FACTORIAL
    for place, piece in damage:
        source = source[:place] + piece + source[place:]
    with suppress(InvalidCode):
        tool = read_tool(source)
        assert tool.name.isascii() and "/" not in tool.name
        assert json.dumps(tool.json_schema)


def test_one_odd_entry_or_annotation_stops_no_tool(world):
    world.tool("a", "x: 'Literal[1j, ...]' = 1", "return 1")
    (world.home / "tools/manifest.json").write_text('{"a": {"filename": "a.py", "version": "1.0"}}')
    assert world.agent().call("a").ok


def test_a_result_with_dates_sets_and_arrays_is_data(world):
    body = "import array, datetime\nreturn [datetime.date(2024, 2, 29), {1}, array.array('i', range(3))]"
    world.tool("rich_result", "", body)
    assert world.agent().call("rich_result").value == ["2024-02-29", [1], [0, 1, 2]]


def test_reading_a_great_many_tools_shows_progress_once(world, monkeypatch):
    monkeypatch.setattr("outgrow.library.scanning._PROGRESS_STEP", 2)
    for number in range(5):
        world.tool(f"tool{number}", "", "return 1")
    for _ in range(2):
        assert len(world.agent().registry.learned()) == 5
    assert [event.text for event in world.events] == [
        f"Indexing new and changed tools: {done} of 5." for done in (0, 2)
    ]
