import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from outgrow.errors import OutgrowError
from outgrow.sandbox import Sandbox, Task, worker
from outgrow.sandbox.programs import program


def test_the_environment_holds_no_key(run, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "k3y")
    monkeypatch.setenv("https_proxy", "http://me:k3y@127.0.0.1:1")
    seen = run("return repr(os.environ) + open('/proc/self/environ').read() + open('/proc/1/cmdline').read()")
    assert "PATH" in seen.text
    assert "k3y" not in seen.text


@pytest.mark.parametrize(
    "name", [".env", ".env.local", "a/b/c/.env.production", "deploy/.ssh/id", ".env/prod"]
)
@pytest.mark.parametrize("write", [False, True])
def test_secret_files_are_hidden_at_any_depth(sandbox, run, workspace, put, name, write):
    assert sandbox.policy.hidden(put(workspace / name))
    outcome = run(f"return open('{name}').read()", write=write)
    assert (outcome.failure, outcome.needs) == ("denied", ())
    assert "no grant" in outcome.text


@pytest.mark.parametrize(
    "name", [".env.example", ".env.local.template", ".environment", "env", ".env/pyvenv.cfg"]
)
def test_examples_and_look_alikes_are_not_hidden(sandbox, run, workspace, put, name):
    assert not sandbox.policy.hidden(put(workspace / name, "plain"))
    assert run(f"return open('{name}').read()").text == "plain"


@pytest.mark.parametrize("folders", [3, 300])
def test_secrets_made_moved_or_replaced_later_are_hidden_from_the_next_call(bash, workspace, put, folders):
    for number in range(folders):
        put(workspace / f"{number}/deep/file", "plain")
    deep = workspace / "1/deep"
    changes = [
        lambda: put(deep / ".env"),
        lambda: put(deep / "draft").replace(deep / ".env"),
        lambda: [(deep / ".env").rename(workspace.parent / "backup"), put(deep / ".env")],
        lambda: put(deep / "new/newer/.env.test"),
        lambda: deep.rename(workspace / "2/deep/moved"),
        lambda: [shutil.rmtree(workspace / "2"), put(workspace / "2/deep/moved/.env")],
    ]
    assert "plain" in bash("grep -rh -e plain -e s3cret .")
    for change in changes:
        change()
        seen = bash("grep -rh -e plain -e s3cret . | sort -u")
        assert "plain" in seen
        assert "s3cret" not in seen


def test_writing_needs_the_grant(run, workspace):
    body = "os.mkdir('out'); Path('draft').write_text('x'); os.rename('draft', 'out/file')"
    refused = run(body)
    assert (refused.failure, refused.needs) == ("denied", ("write",))
    assert "grant write" in refused.text
    assert run("subprocess.run(['touch', 'file'], check=True)").needs == ("write",)
    assert not any(workspace.iterdir())
    assert run(body, write=True).failure == ""
    assert (workspace / "out/file").read_text() == "x"


@pytest.mark.parametrize("path", ["../made", "../outside/made", "link/made", "/made"])
def test_nothing_outside_can_be_written(run, workspace, tmp_path, path):
    (tmp_path / "outside").mkdir()
    (workspace / "link").symlink_to(tmp_path / "outside")
    outcome = run(f"open('{path}', 'w')", write=True)
    assert (outcome.failure, outcome.needs) == ("denied", (f"write:{(workspace / path).resolve().parent}",))
    assert "outside the workspace" in outcome.text
    assert not (workspace / path).exists()


@pytest.mark.parametrize("path", ["../outside/notes", "link/notes"])
def test_reading_outside_needs_the_grant_that_is_named(run, workspace, tmp_path, put, path):
    notes = put(tmp_path / "outside/notes", "hello")
    (workspace / "link").symlink_to(notes.parent)
    assert run(f"open('{path}')").needs == (f"read:{notes}",)
    assert run(f"return open('{path}').read()", read=(notes,)).text == "hello"
    assert run(f"open('{path}', 'w')", read=(notes,), write=True).failure == "denied"


def test_a_granted_path_works_by_its_link_and_by_tilde(run, user, tmp_path, put):
    put(user / "notes/today", "hello")
    (user / "short").symlink_to(user / "notes")
    body = "return open(os.path.expanduser('~/short/today')).read()"
    assert run(body).needs == (f"read:{user}/short/today",)
    assert run(body, read=(Path("~/short"),)).text == "hello"


def test_a_grant_is_not_followed_through_a_link_that_a_tool_could_change(run, workspace, tmp_path, put):
    (workspace / "data").symlink_to(put(tmp_path / "outside/notes"))
    assert run("open('data')", read=(workspace / "data",)).failure == "denied"


def test_a_grant_to_read_uncovers_nothing_hidden(bash, user, home, tmp_path, put):
    secrets = [put(path) for path in (user / ".ssh/id", user / "app/.env", home.env, home.chats / "one")]
    secrets.append(put(user / ".local/share/outgrow/state/vm/key"))
    put(user / "plain", "hello")
    seen = bash(f"grep -r . {tmp_path}", read=(tmp_path, *secrets))
    assert "hello" in seen
    assert "s3cret" not in seen


def test_attachments_can_be_read_but_not_the_state_around_them(run, home, put):
    run("pass")
    attachment, other = put(home.state / "attachments/input", "piped"), put(home.state / "other")
    assert run(f"return open('{attachment}').read()").text == "piped"
    assert run(f"open('{attachment}', 'w')", write=True).failure == "denied"
    assert run(f"open('{other}')").failure == "denied"


def shell_in(folder, home, command):
    sandbox = Sandbox(home, folder, home.state / "attachments")
    try:
        return sandbox.run(Task(source=program("run_bash"), args=(command,), write=True))
    finally:
        sandbox.close()


def test_a_hidden_folder_cannot_be_the_workspace(user, home, put):
    with pytest.raises(OutgrowError, match="another folder"):
        shell_in(put(user / ".ssh/id").parent, home, "true")


def test_git_can_commit(bash, workspace, put):
    subprocess.run(["git", "init", "-q", workspace], check=True)
    put(workspace / "file")
    command = (
        "git add file && git -c user.name=A -c user.email=a@example.com commit -qm one && git log --format=%s"
    )
    assert bash(command, write=True) == "exit code 0\none"


@pytest.mark.parametrize("landlock", [True, False])
@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
def test_a_unix_socket_in_the_workspace_is_no_way_out(run, workspace, monkeypatch, landlock, kind):
    monkeypatch.setattr(worker, "USE_LANDLOCK", landlock)
    monkeypatch.chdir(workspace)
    make = "socket.socket(socket.AF_UNIX)" if kind == socket.SOCK_STREAM else "socket.socketpair(type=2)[0]"
    with socket.socket(socket.AF_UNIX, kind) as server:

        def listen(host):  # only once the call is under way, so that no mask is over it
            server.bind("server")
            if kind == socket.SOCK_STREAM:
                server.listen()
            return True

        body = (
            f"try: urllib.request.urlopen('http://cue.test')\nexcept OSError: pass\n{make}.connect('server')"
        )
        outcome = run(body, listen)
    assert "PermissionError" in outcome.text or "Address family not supported" in outcome.text


def test_a_pipe_in_the_workspace_is_no_way_out(run, workspace):
    os.mkfifo(workspace / "pipe")
    assert run("os.open('pipe', os.O_RDWR)").failure == "denied"


def test_a_projects_environment_and_the_users_own_programs_work(bash, user, workspace, put, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", workspace / ".venv"], check=True)
    put(user / ".nvm/versions/v1/lib/greeting", "hello")
    put(user / ".nvm/versions/v1/bin/greet", "#!/bin/sh\ncat $(dirname $0)/../lib/greeting").chmod(0o755)
    monkeypatch.setenv("PATH", f"{user}/.nvm/versions/v1/bin:{user}:{os.environ['PATH']}")
    private = put(user / "diary")
    command = f"greet; .venv/bin/python -c 'import sys; print(sys.prefix)'; test ! -e {private}"
    assert bash(command) == f"exit code 0\nhello{workspace}/.venv"


def test_an_environments_base_is_shown_only_if_it_is_a_python(bash, workspace, tmp_path, put):
    for name in ("real", "forged"):
        (workspace / name / "bin").mkdir(parents=True)
        (workspace / name / "bin/python").symlink_to(put(tmp_path / name / "bin/python", name))
        put(workspace / name / "pyvenv.cfg")
    put(tmp_path / "real/lib/python3.12/os.py")
    assert bash("cat */bin/python 2>&-") == "exit code 1\nreal"
