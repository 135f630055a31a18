"""Writes a tool, with its tests, as an Agent Skill folder that runs without outgrow."""

import json
import re
from pathlib import Path

from outgrow import files, paths
from outgrow.errors import OutgrowError
from outgrow.library import validation
from outgrow.library.history import Version
from outgrow.library.tool import Tool
from outgrow.text import one_line, python_bytes, visible

SOURCE, TESTS, SAMPLES = "scripts/tool.py", "tests/test_tool.py", "tests/samples"
_FIXTURES = """

@pytest.fixture(name="http")
def http_replies(monkeypatch):
    return Web(monkeypatch)


@pytest.fixture(autouse=True)
def scratch_workspace(tmp_path_factory, monkeypatch):
    import pathlib
    import shutil

    samples, workspace = pathlib.Path(__file__).parent / "samples", tmp_path_factory.mktemp("workspace")
    if samples.is_dir():
        shutil.copytree(samples, workspace, dirs_exist_ok=True)
    monkeypatch.chdir(workspace)
    monkeypatch.setenv("TOOL_STATE", str(tmp_path_factory.mktemp("state")))
"""


def skill_name(tool_name: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", tool_name.lower()))


def export(version: Version, folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise OutgrowError(f"{folder} exists already.", "Remove it, or export to another folder.")
    tool = validation.read_tool(version.source)
    header = f"# /// script\n# dependencies = {json.dumps(list(version.pins or tool.requires))}\n# ///\n"
    runner = (paths.PACKAGE / "library/standalone.py").read_bytes().replace(b"outgrow.sandbox.inside.", b"")
    contents = {
        SOURCE: python_bytes(version.source),
        "scripts/run.py": header.encode() + runner,
        "scripts/results.py": (paths.PACKAGE / "sandbox/inside/results.py").read_bytes(),
    }
    if version.tests:
        contents |= {
            TESTS: python_bytes(version.tests),
            "tests/conftest.py": (paths.PACKAGE / "sandbox/inside/web.py").read_bytes() + _FIXTURES.encode(),
            "pytest.ini": b"[pytest]\npythonpath = scripts\nnorecursedirs = samples\n",
            **{f"{SAMPLES}/{name}": content for name, content in version.samples.items()},
        }
    for name, content in (contents | {"SKILL.md": _card(tool, version).encode()}).items():
        files.write_atomically(folder / name, content)


def _card(tool: Tool, version: Version) -> str:
    runner = "uv run" if tool.requires else "python3"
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
        f"Outside outgrow nothing confines it. Permissions it declares: {', '.join(tool.needs) or 'none'}.",
        "`pytest` in this folder runs its tests." if version.tests else "It has no tests.",
    ]
    return "\n\n".join(parts) + "\n"
