import textwrap
from pathlib import Path

import pytest

from outgrow.paths import Home
from outgrow.sandbox import Sandbox, Task
from outgrow.sandbox.programs import program
from tests.support.web import Web, stay_on_this_machine

IMPORTS = "import os, signal, socket, subprocess, sys, time, urllib.request\nfrom pathlib import Path\n"


@pytest.fixture(autouse=True)
def no_way_off_this_machine(monkeypatch):
    stay_on_this_machine(monkeypatch)


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "home")


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "workspace").mkdir()
    return tmp_path / "workspace"


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A stand-in for the user's home folder."""
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return tmp_path / "user"


@pytest.fixture
def sandbox(home, workspace):
    sandbox = Sandbox(home, workspace, home.state / "attachments")
    yield sandbox
    sandbox.close()


@pytest.fixture
def run(sandbox):
    """Run the body of a function."""

    def run(body, may_reach=lambda host: False, **task):
        source = f"{IMPORTS}def tool_func():\n{textwrap.indent(textwrap.dedent(body), '    ')}"
        return sandbox.run(Task(source=source, **task), may_reach)

    return run


@pytest.fixture
def bash(sandbox):
    def bash(command, timeout=30, may_reach=lambda host: False, **task):
        ran = sandbox.run(
            Task(source=program("run_bash"), args=(command,), timeout=timeout, **task), may_reach
        )
        return f"{ran.text if ran.failure else f'exit code {ran.value}'}\n{ran.printed}".rstrip("\n")

    return bash


@pytest.fixture
def web():
    with Web() as web:
        yield web


@pytest.fixture
def put():
    def put(path, text="s3cret"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    return put


@pytest.fixture
def running(tmp_path):
    """The command lines of the processes that mention this test's folder."""

    def running():
        lines = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                lines.append((process / "cmdline").read_bytes())
            except OSError:
                continue
        return [line for line in lines if bytes(tmp_path) in line]

    return running
