"""Surroundings that are missing or go away."""

import os
import signal
import subprocess
import sys

import pytest

from tests.support.model_server import stall
from tests.support.processes import until

OUTGROW = f"{sys.executable} -m outgrow"


def shell(world, line, env=None):
    return subprocess.run(
        ["bash", "-c", line],
        cwd=world.workspace,
        env=env or world.env,
        input="hi\n",
        capture_output=True,
        text=True,
        timeout=60,
    )


@pytest.mark.parametrize("command", ["run hi", "", "--help", "tools list"])
def test_closed_output_is_discarded_and_a_full_disk_is_one_line(world, command):
    world.otherwise["orchestrator"] = "Hello."
    ended = shell(world, f"{OUTGROW} {command} >&-")
    assert (ended.returncode, "rror" in ended.stderr) == (0, False)
    ended = shell(world, f"{OUTGROW} {command} >/dev/full")
    assert ended.returncode == 1 and ended.stderr.startswith("error: ") and ended.stderr.count("\n") == 1
    assert not list(world.home.glob("state/attachments/*/input*"))


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full", "<&-"])
def test_an_answer_needs_neither_stderr_nor_stdin(world, redirection):
    world.script("[TOOL: run_bash('echo a')]", "Hello.")
    ended = shell(world, f"{OUTGROW} run hi {redirection}")
    assert (ended.returncode, ended.stdout) == (0, "Hello.\n")


def test_a_chat_without_stdin_just_ends(world):
    ended = shell(world, f"{OUTGROW} <&-")
    assert (ended.returncode, ended.stderr) == (0, "")


@pytest.mark.parametrize("has_account", [True, False])
def test_it_works_without_home(world, has_account):
    world.script("[TOOL: run_bash('echo a')]", "Hello.")
    world.file(
        "start.py",
        "import pwd\n" + "pwd.getpwuid = {}.__getitem__\n" * (not has_account) + "import outgrow.__main__",
    )
    env = {name: value for name, value in world.env.items() if name != "HOME" and not name.startswith("XDG_")}
    ended = shell(world, f"{sys.executable} start.py run hi", env)
    assert (ended.returncode, ended.stdout) == (0, "Hello.\n"), ended.stderr


def test_a_hang_up_clears_piped_input_away(world):
    world.script(lambda request: os.kill(process.pid, signal.SIGHUP) or stall(""))
    process = subprocess.Popen(
        [*OUTGROW.split(), "run", "hi"],
        cwd=world.workspace,
        env=world.env,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    assert process.communicate(b"private", 60)[1] == b"" and process.returncode == 129
    assert not list(world.home.glob("state/attachments/*/input*"))


@pytest.mark.parametrize("moment", ["You:", "busy", "[y] once"])
def test_a_terminal_that_closes_ends_the_chat(world, open_chat, moment):
    command = "touch a" if moment == "[y] once" else "echo bu''sy; sleep 99"
    world.script(f"[TOOL: run_bash({command!r})]")
    chat = open_chat()
    chat.ready() if moment == "You:" else chat.say("go")
    chat.see(moment)
    chat.process.ptyproc.fileobj.close()
    until(lambda: not chat.process.isalive())
    assert chat.process.exitstatus is not None  # it left by itself, and was not killed by the signal
    assert not any(world.workspace.iterdir()) and not list(world.home.glob("state/staging/*"))


@pytest.mark.parametrize("moment", ["You:", "[y] once"])
def test_sigterm_at_a_prompt_ends_the_chat(world, open_chat, moment):
    world.script("[TOOL: run_bash('touch a')]")
    chat = open_chat()
    chat.ready() if moment == "You:" else chat.say("go")
    chat.see(moment)
    chat.process.kill(signal.SIGTERM)
    assert chat.end() == 143 and not any(world.workspace.iterdir())
