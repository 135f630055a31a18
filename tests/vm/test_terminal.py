"""What happens on a real terminal. Each test runs the command in a process of its own."""

import sys
import termios
from pathlib import Path

import pexpect
import pytest

from outgrow.vm import gate, record
from tests.vm.support import program, tool, web_server

COMMAND = """
import sys, libvirt
from outgrow.cli.vm import vm
from outgrow.errors import OutgrowError
from outgrow.terminal.signals import wake_on_signals
from outgrow.vm import recipe
from tests.vm import support
recipe.SESSION = support.TEST_DRIVER
guest = support.ready_guest(libvirt.open(support.TEST_DRIVER))
wake_on_signals()
try:
    vm()
except OutgrowError as error:
    sys.exit(str(error))
"""
VISIT = """#!{python} -S
import os, socket
with socket.socket(socket.AF_UNIX) as proxy:
    proxy.connect(os.environ["PROXY"])
    proxy.sendall(b"GET http://wttr.example/ HTTP/1.1\\r\\nHost: wttr.example\\r\\n\\r\\n")
    print("got", proxy.recv(12).split()[1].decode())
"""
QUESTION = r"may the guest connect to wttr\.example\?.*\[n\]o"


@pytest.fixture
def terminal(libvirt, inside, monkeypatch):
    program(inside / ".bin/visit", VISIT.format(python=sys.executable))
    children = []

    def spawn(*arguments, through=()):
        first, *rest = *through, sys.executable, "-c", COMMAND, *arguments
        children.append(pexpect.spawn(first, rest, cwd=Path(__file__).parents[2], encoding="utf-8"))
        children[-1].delaybeforesend = None
        return children[-1]

    with web_server(lambda url, headers: (200, {}, b"Rain")) as upstream:
        monkeypatch.setenv("http_proxy", upstream)
        yield spawn
    for child in children:
        child.close(force=True)


def exit_code(child):
    child.expect(pexpect.EOF)
    return child.wait()


def test_the_host_asks_once_and_the_guest_hears_neither_question_nor_answer(terminal):
    child = terminal("shell", "sh", "-c", 'visit; visit; read line; echo "heard $line"; exit 7')
    child.expect(QUESTION)
    child.sendline("maybe")
    child.expect(r"\[n\]o")
    child.sendline("a")
    child.expect(r"got 200\s+got 200")
    child.sendline("hello")
    child.expect("heard hello")
    assert exit_code(child) == 7
    assert gate.always_allowed() == ["wttr.example"]
    assert termios.tcgetattr(child.child_fd)[3] & termios.ICANON


def test_what_the_guest_prints_is_no_answer_and_enter_alone_refuses(terminal):
    child = terminal("shell", "sh", "-c", "echo always; visit")
    child.expect(QUESTION)
    child.sendline()
    child.expect("got 403")
    assert exit_code(child) == 0


def test_ctrl_c_at_the_question_ends_the_session(terminal):
    child = terminal("shell", "visit")
    child.expect(QUESTION)
    child.sendintr()
    assert exit_code(child)
    assert "got 200" not in child.before


def test_the_guest_has_the_terminals_size(terminal):
    child = terminal("shell", "sh", "-c", "stty size; read line; stty size")
    child.expect("24 80")
    child.setwinsize(30, 100)
    child.sendline()
    child.expect("30 100")


def test_unattended_a_host_is_refused_unless_allowed(terminal):
    unattended = ["sh", "-c", '"$@" </dev/null', "sh"]
    child = terminal("shell", "visit", through=unattended)
    child.expect(r"--allow network:wttr\.example\s+got 403")
    terminal("shell", "--allow", "network:wttr.example", "visit", through=unattended).expect("got 200")


def test_chat_passes_its_arguments_on_as_they_are(terminal, inside, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "the-real-key-0123")
    (inside / "work/a b").mkdir(parents=True)
    program(inside / ".bin/outgrow", '#!/bin/sh\nprintf "<%s>" "$@" "${PWD##*/}" "$GEMINI_API_KEY"\n')
    child = terminal("chat", "--resume", "$(id)", "--allow", "write", "--in", "work/a b")
    child.expect_exact("<--allow><write><--resume><$(id)><a b><relayed-by-the-host>")


@pytest.mark.parametrize(("sure", "code"), [("y", 0), ("", 1)])
def test_destroy_names_the_learned_tools_and_offers_to_pull_them(terminal, inside, home, sure, code):
    (inside / "tools/factorial.py").write_text(tool("factorial"))
    child = terminal("destroy")
    child.expect(r"factorial\s+Pull them.*: ")
    child.sendline()
    child.expect("Destroy self-extending-agent.*: ")
    child.sendline(sure)
    assert exit_code(child) == code
    assert (home.tools / "factorial.py").exists()
    assert record.folder().exists() == bool(code)
