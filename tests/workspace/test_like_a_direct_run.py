"""Hard links, pipes and hidden files come out of a stage as they would out of a plain shell."""

import os
import socket
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

from outgrow import Halt
from outgrow.sandbox import worker
from tests.workspace.trees import tree

# All share one time of access, as files do that were unpacked together.
LINKED = "echo old > a; ln a b; mkdir new; echo newer > new/a; touch -d 2020-01-01 a new/a"


def shell(command, folder):
    folder.mkdir(exist_ok=True)
    subprocess.run(["bash", "-ec", command], cwd=folder, check=True)


@pytest.mark.parametrize(
    "command",
    [
        "cp -p new/a a",
        "cp -a new/. . && touch other",
        "cp -p new/a a && cp -p new/a b",
        "cp -p new/a a && cp -a a copy",
        "chmod 444 new/a && cp -p new/a a",
        "echo more >> a && touch a",
        "touch a && echo more >> a",
        "touch -d 2021-01-01 a && touch -d 2022-01-01 b",
        "echo OLD > a && touch -d 2020-01-01 a",
        "python3 -c \"import shutil; shutil.copy2('new/a', 'a')\"",
        "mv new/a a",
        "mv new/a a && touch a",
        "rm a && cp -p new/a a",
        "tar c -C new a | tar x",
        "touch -a new/a && rm a && echo again > a && touch a",
    ],
)
def test_a_file_whose_times_are_set_changes_under_the_same_names(world, bash, tmp_path, command):
    shell(f"{LINKED}; {command}", direct := tmp_path / "direct")
    shell(LINKED, here := world.workspace)
    before, journal = tree(here), world.agent().begin().changes
    assert (result := bash(command)).ok, result.text
    assert tree(here, times=False) == tree(direct, times=False)
    assert (here / "a").samefile(here / "b") == (direct / "a").samefile(direct / "b")
    assert not any(os.listxattr(path) for path in here.iterdir())
    after = tree(here)
    assert journal.undo() and tree(here) == before and (here / "a").samefile(here / "b")
    assert journal.redo() and tree(here) == after


@pytest.mark.parametrize(
    "command",
    [
        "mv new/a d/a",
        "rm d/a; mv new/a d",
        "echo more >> new/a; mv new/a d/a",
        "cp -p d/a copy; echo more >> copy; mv copy d/a",
        "python3 -c \"import os; os.rename('new/a', 'd/a')\"",
        "rm -r d; mv new d",
        "cp -a d copy; echo more >> copy/a; rm -r d; mv copy d",
        "mv d/a aside; echo more >> aside; mv aside d/a",
        "ln -sf ../b d/a; echo more >> b",
    ],
)
def test_a_file_that_takes_the_name_of_a_hard_link_is_not_taken_for_it(world, bash, tmp_path, command):
    twins = "mkdir d new; echo old > d/a; ln d/a b; ln b c; echo new > new/a; touch -d 2020-01-01 b new/a"
    shell(f"{twins}; {command}", direct := tmp_path / "direct")
    shell(twins, world.workspace)
    assert (result := bash(command)).ok, result.text
    assert tree(world.workspace, times=False) == tree(direct, times=False)


def test_snapshots_that_rotate_still_share_their_files(world, bash):
    shell("mkdir 1; echo old > 1/a; cp -al 1 2; cp -al 1 3", world.workspace)
    assert bash("rm -r 3; mv 2 3; mv 1 2; cp -al 2 1").ok
    assert (world.workspace / "1/a").stat().st_nlink == 3


def test_an_object_that_git_shares_with_a_clone_is_touched_unasked(world, git, bash, tmp_path):
    git("clone", "-q", ".", tmp_path / "clone")
    assert bash("touch .git/objects/??/*; cp src/a.txt b; git add b").ok


def with_channels(folder):
    shell("mkdir d; echo 1 > d/a; mkfifo d/pipe", folder)
    os.mknod(folder / "d/socket", stat.S_IFSOCK | 0o750)


@pytest.mark.parametrize("disks", [1, 2])
@pytest.mark.parametrize(
    "command",
    [
        "rm -r d",
        "mv d e",
        "mv d/pipe p",
        "rm d/pipe; echo 1 > d/pipe",
        "mv d e; mv e d; touch b",
        "mv d/pipe d/a",
    ],
)
def test_pipes_and_sockets_are_deleted_and_moved_like_files(world, bash, tmp_path, command, disks):
    with_channels(direct := tmp_path / "direct")
    shell(command, direct)
    with_channels(here := world.workspace)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as elsewhere:
        world.home = Path(elsewhere) if disks == 2 else world.home
        before = tree(here)
        assert (result := bash(command)).ok, result.text
        assert tree(here, times=False) == tree(direct, times=False)
        assert world.agent().begin().changes.undo() and tree(here) == before


def test_a_pipe_that_stays_is_no_change(world, bash):
    with_channels(world.workspace)
    assert (result := bash("ls d; chmod u+rw d/pipe; touch d/socket")).ok and not result.changes
    assert not result.note


@pytest.mark.parametrize("landlock", [True, False])
def test_what_stands_in_for_a_pipe_or_a_socket_leads_nowhere(world, monkeypatch, landlock):
    monkeypatch.setattr(worker, "USE_LANDLOCK", landlock)
    monkeypatch.chdir(world.workspace)
    os.mkfifo("pipe")
    code = """
import os, socket
os.rename('pipe', 'moved')
os.chmod('moved', 0o600), os.chmod('server', 0o600)
os.write(os.open('moved', os.O_RDWR), b'hello')
try:
    socket.socket(socket.AF_UNIX).connect('server')
except OSError:
    print('refused')
"""
    with (
        socket.socket(socket.AF_UNIX) as server,
        os.fdopen(os.open("pipe", os.O_RDWR | os.O_NONBLOCK), "rb") as pipe,
    ):
        server.bind("server")
        server.listen()
        assert world.agent(allow="shell,write").call("run_python", code).text == "refused\n"
        assert pipe.read() is None


def test_a_pipe_is_not_moved_to_where_it_would_be_unmasked_nor_a_secret_one_deleted_unasked(world, git, bash):
    shell("mkfifo pipe .env", world.workspace)
    assert bash("mv pipe .git/objects/").failure == bash("mv .env plain").failure == "denied"
    with pytest.raises(Halt, match="deletes what is hidden"):
        bash("rm .env")


def test_a_hidden_file_shows_who_else_may_read_it_and_its_real_mode_is_told(world, bash):
    world.file(".env", "s3cret").chmod(0o644)
    world.file(".npmrc", "s3cret").chmod(0o600)
    result = bash("find . -type f -perm -o+r; cat .env >&- 2>&-")
    assert result.text == "exit code 1\n./.env" and ".env (real mode 644)" in result.note


def test_a_hidden_file_does_not_seem_to_have_been_made_private(world, bash):
    world.file(".env", "s3cret").chmod(0o644)
    assert ".env is hidden" in bash("chmod go-r .env").text
    assert bash("chmod -R u+w,go-w .").ok


@pytest.mark.parametrize(
    "command",
    [
        "ls d/* > /tmp/list; xargs rm < /tmp/list",
        "cd d; ls > /tmp/list; xargs rm < /tmp/list",
        "find $PWD -print0 > /tmp/list; grep -z d/ /tmp/list | xargs -0 rm",
        "ls > /tmp/list; xargs rm -r < /tmp/list",
        "rm d/* 2> /tmp/errors",
    ],
)
def test_a_scratch_list_of_what_to_delete_is_not_asked_about(world, bash, command):
    world.file("d/a", "one"), world.file("d/b", "two")
    assert bash(command).ok and not any(world.workspace.glob("d/*"))


@pytest.mark.parametrize(
    "command",
    [
        "cat a playlist > /tmp/all; rm a playlist",
        "sort playlist > /tmp/sorted; rm playlist",
        "(ls; cat a) > /tmp/list; rm a",
        "ls > /tmp/list; rev a > /tmp/kept; rm a",
        "pwd > /tmp/list; rm a",
        "ls > ~/list; rm a",
    ],
)
def test_a_scratch_file_that_holds_more_than_their_names_still_saves_them(world, user, bash, command):
    world.file("a", "one\n"), world.file("playlist", "a\n")
    with pytest.raises(Halt, match="--allow write:"):
        bash(command)


def test_a_tracked_hidden_file_that_is_moved_past_git_is_told_with_a_remedy_that_works(world, git, bash):
    world.file("dir/.env", "s3cret"), world.file("dir/plain", "text")
    git("add", ".")
    git("commit", "-qm", "second")
    assert "`git mv`. If this was moved, move it back: dir/.env]" in bash("mv dir other && git add -A").text
    assert bash("mv other dir").ok
    assert bash("git mv dir other && git commit -qm moved").text == "exit code 0"
    assert git("ls-files", "dir", "other") == "other/.env\nother/plain\n"
