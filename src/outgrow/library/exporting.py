"""Writes a tool, with its tests, as an Agent Skill folder that runs without outgrow."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from outgrow import files, paths
from outgrow.errors import OutgrowError
from outgrow.library import validation
from outgrow.library.history import Version
from outgrow.library.registry import ToolRegistry
from outgrow.library.source import InvalidCode
from outgrow.library.tool import Tool
from outgrow.sandbox import packages
from outgrow.sandbox.inside.imports import FILE_TOOLS
from outgrow.sandbox.inside.reading.functions import REQUIRES
from outgrow.text import one_line, python_bytes, visible

SOURCE, TESTS, SAMPLES, USES = "scripts/tool.py", "tests/test_tool.py", "tests/samples", "scripts/uses"
_INSIDE = paths.PACKAGE / "sandbox/inside"
_SUPPORT = ("__init__", "imports", "results", "schemas", "fixtures", "documents", "traffic", "libraries")
_PYTEST_INI = b"[pytest]\npythonpath = scripts\nnorecursedirs = samples scripts\nmarkers = retired\n"
_CONFTEST = """\
import pathlib
import shutil

import pytest
import run
from inside.fixtures import document, http_replies, pytest_collection_modifyitems

run.provide_tools()


@pytest.fixture(autouse=True)
def scratch_workspace(tmp_path_factory, monkeypatch):
    samples, workspace = pathlib.Path(__file__).parent / "samples", tmp_path_factory.mktemp("workspace")
    if samples.is_dir():
        shutil.copytree(samples, workspace, dirs_exist_ok=True)
    monkeypatch.chdir(workspace)
    monkeypatch.setenv("TOOL_STATE", str(tmp_path_factory.mktemp("state")))
"""


def skill_name(tool_name: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", tool_name.lower()))


def export(registry: ToolRegistry, name: str, folder: Path) -> None:
    """The tools that it uses go along, as a library of their own."""
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise OutgrowError(f"{folder} exists already.", "Remove it, or export to another folder.")
    version = registry.current(name)
    tool = validation.read_tool(version.source)
    try:
        tools = [tool, *registry.used_by(name, tool.uses)]
    except InvalidCode as error:
        raise OutgrowError(f"{name} is not exported: {error}.") from None
    versions = {each.name: registry.current(each.name) for each in tools}
    support = [_INSIDE / f"{module}.py" for module in _SUPPORT]
    requires = packages.merged(
        [], (pin for each in tools for pin in versions[each.name].pins or each.requires)
    )
    if any(used in FILE_TOOLS for each in tools for used in each.uses):
        support += (_INSIDE / "reading").glob("*.py")
        requires = packages.merged(REQUIRES, requires)
    header = f"# /// script\n# dependencies = {json.dumps(requires)}\n# ///\n"
    runner = (paths.PACKAGE / "library/standalone.py").read_bytes().replace(b"outgrow.sandbox.", b"")
    contents = {SOURCE: python_bytes(version.source), "scripts/run.py": header.encode() + runner}
    contents |= {f"scripts/inside/{path.relative_to(_INSIDE)}": path.read_bytes() for path in support}
    for used in tools[1:]:
        contents[f"{USES}/{used.name}.py"] = python_bytes(versions[used.name].source)
        if (tests := versions[used.name].tests) and not versions[used.name].samples:
            contents[f"{USES}/tests/test_{used.name}.py"] = python_bytes(tests)
    if version.tests:
        contents |= {
            TESTS: python_bytes(version.tests),
            "tests/conftest.py": _CONFTEST.encode(),
            "pytest.ini": _PYTEST_INI,
            **{f"{SAMPLES}/{name}": content for name, content in version.samples.items()},
        }
    card = _card(tool, version, bool(requires), dict.fromkeys(need for each in tools for need in each.needs))
    for path, content in (contents | {"SKILL.md": card.encode()}).items():
        files.write_atomically(folder / path, content)


def _card(tool: Tool, version: Version, has_packages: bool, needs: Iterable[str]) -> str:
    runner = "uv run" if has_packages else "python3"
    arguments = "".join(f" {parameter.name}=VALUE" for parameter in tool.parameters if parameter.required)
    # A JSON string is also a YAML one, whatever it holds.
    description = json.dumps(visible(one_line(tool.description, 1024)), ensure_ascii=False)
    parts = [
        f"---\nname: {json.dumps(skill_name(tool.name))}\ndescription: {description}\n---",
        f"# {tool.name}",
        f"    {tool.signature}",
        tool.doc or tool.description,
        "Run it from the folder that holds your data:",
        f"    {runner} SKILL_FOLDER/scripts/run.py{arguments}",
        "Each value is JSON, or else text. The result goes to stdout; a failure gives an exit code above 0.",
        f"Outside outgrow nothing confines it. Permissions it declares: {', '.join(needs) or 'none'}.",
        "`pytest` in this folder runs its tests." if version.tests else "It has no tests.",
    ]
    return "\n\n".join(parts) + "\n"
