import json
import subprocess
import sys

import pytest

from outgrow.library.history import Version
from tests.support.world import FACTORIAL, OFF_BY_ONE, WEATHER, WEATHER_TESTS, suite, tool_source


@pytest.fixture
def elsewhere(world, tmp_path):
    """Commands in another home, with no key."""
    return lambda *arguments: world.cli(
        *arguments, env={"OUTGROW_HOME": str(tmp_path / "other"), "GEMINI_API_KEY": ""}
    )


def python(*arguments, cwd):
    return subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)


def test_an_exported_skill_runs_and_tests_itself_without_outgrow(world):
    description = 'Counts: "lines"\n---\n# of a file'
    world.file("in.txt", "a\nb\n")
    source = tool_source("count_lines", "path: str", "return len(open(path).readlines())", description)
    # As format 1 stored a tool: with a sample for its tests.
    tests = suite("tool_func('in.txt') == 2")
    world.agent().registry.add(Version(source=source, tests=tests, samples={"in.txt": b"a\nb\n"}))
    exported = world.cli("tools", "export", "count_lines", "skills")
    assert exported.stdout == "skills/count-lines\n" and "samples of your files: in.txt" in exported.stderr
    skill = world.workspace / "skills/count-lines"
    front = dict(
        line.split(": ", 1) for line in (skill / "SKILL.md").read_text().split("\n---\n")[0].splitlines()[1:]
    )
    assert {key: json.loads(value) for key, value in front.items()} == {
        "name": "count-lines",
        "description": " ".join(description.split()),
    }
    assert python("-S", skill / "scripts/run.py", "path=in.txt", cwd=world.workspace).stdout == "2\n"
    assert "1 passed" in python("-m", "pytest", cwd=skill).stdout
    assert world.cli("tools", "export", "count_lines", "skills").returncode == 1


@pytest.mark.parametrize("what", ["get-weather", "../home", "../home/tools", "../home/tools/get_weather.py"])
def test_an_import_reruns_the_tests_and_carries_no_grant(world, elsewhere, what):
    world.build(WEATHER, WEATHER_TESTS)
    world.cli("tools", "grant", "get_weather")
    world.cli("tools", "export", "get_weather")
    assert elsewhere("tools", "import", what).stdout == "Imported get_weather: it passes 1 test.\n"
    assert "version 1, tested, no grants" in elsewhere("tools", "list").stdout
    assert "already" in elsewhere("tools", "import", what).stdout


def test_a_tool_that_fails_its_tests_is_not_imported(world, elsewhere):
    world.build()
    world.cli("tools", "export", "factorial")
    world.file("factorial/scripts/tool.py", OFF_BY_ONE)
    done = elsewhere("tools", "import", "factorial")
    assert done.returncode == 1 and "test_five" in done.stdout
    assert "factorial" not in elsewhere("tools", "list").stdout


def test_a_bare_file_comes_in_untested_beside_its_namesake(world):
    world.build()
    world.file("theirs.py", OFF_BY_ONE)
    assert "as factorial_2: it has no tests" in world.cli("tools", "import", "theirs.py").stdout
    assert (world.home / "tools/factorial.py").read_text() == FACTORIAL
