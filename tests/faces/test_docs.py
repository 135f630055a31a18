"""The docs are checked against the program, so that neither drifts from the other."""

import re
import subprocess
import sys

import click
import pytest

from outgrow import paths
from outgrow.cli.main import outgrow
from outgrow.config import Config
from outgrow.library.validation import BUILT_IN
from tests.support.world import FACTORIAL

ROOT = paths.checkout()


def page(name):
    return (ROOT / "docs" / name).read_text()


def python_in(name):
    return re.findall(r"```python\n(.*?)```", page(name), re.DOTALL)


def commands(command, words=()):
    yield words, command
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            yield from commands(command.get_command(None, name), (*words, name))


def test_every_command_option_and_setting_is_documented():
    for words, command in commands(outgrow):
        text, named = (page("vm.md"), words[1:]) if words[:1] == ("vm",) else (page("commands.md"), words)
        assert not named or f"`{' '.join(named)}" in text
        options = [parameter.opts[0] for parameter in command.params if parameter.opts[0].startswith("--")]
        assert [option for option in options if option not in text and option != "--version"] == []
    assert all(f"`{key}`" in page("configuration.md") for key in Config.__struct_encode_fields__)


@pytest.mark.parametrize(
    "path", [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))], ids=lambda path: path.name
)
def test_every_link_leads_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text()):
        linked = path.parent / target if target else path
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if linked.is_file() else []
        assert linked.exists()
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
        ]


def test_the_python_examples_run(world):
    (world.home / "tools/factorial.py").write_text(FACTORIAL)
    (world.home / "tools/tests").mkdir()
    names = ("count_words.py", "longest_text.py", "tests/test_count_words.py")
    for name, source in zip(names, python_in("tools.md"), strict=False):
        (world.home / "tools" / name).write_text(source)
    (world.home / "orchestration.py").write_text(python_in("learning.md")[0])
    world.file("notes.txt", "three short words")
    assert world.cli("tools", "call", "count_words", "path=notes.txt").stdout == "3\n"
    assert world.cli("tools", "call", "longest_text", "folder=.").stdout == "notes.txt\n"
    assert world.cli("tools", "test", "count_words").stdout == "count_words passes 1 test.\n"
    assert world.cli("run", "factorial of 4").stdout == "24\n"

    world.script("[TOOL: factorial(10)]", "It is 3628800.")
    command = [sys.executable, "-c", python_in("integrations.md")[0]]
    printed = subprocess.check_output(command, env=world.env, cwd=world.workspace, text=True)
    assert f"```text\n{printed}```" in page("integrations.md")


def test_every_built_in_tool_is_documented():
    assert [name for name in BUILT_IN if f"`{name}(" not in page("tools.md")] == []
