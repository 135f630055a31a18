"""Staging against the kernel's own behaviour, and against being killed."""

import errno
import itertools
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from outgrow import OutgrowError
from outgrow.paths import Home
from outgrow.workspace import placing
from outgrow.workspace.undo import UndoJournal
from tests.workspace.trees import OPERATE, fill, operate, operations, tree

STEPS = [(os, name) for name in ("rename", "unlink", "mkdir", "rmdir", "chmod", "utime", "symlink", "fsync")]
STEPS.append((placing, "_rename"))


def empty(folder):
    for path in folder.iterdir():
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


@pytest.fixture(params=["one disk", "two disks"])
def workspace(request, world):
    """On another file system than the home, nothing can be renamed from one to the other."""
    if request.param == "one disk":
        yield world.workspace
        return
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        world.home = Path(folder)
        yield world.workspace


@pytest.mark.parametrize("count", [25, pytest.param(1000, marks=pytest.mark.soak)])
def test_random_operations_come_out_as_if_run_directly_and_are_undone_exactly(world, tmp_path, count):
    agent, direct, changed = world.agent(allow="shell,write"), tmp_path / "direct", 0
    direct.mkdir()
    for seed in range(count):
        for folder in (world.workspace, direct):
            empty(folder)
            fill(folder, seed)
        before, listed = tree(world.workspace), operations(seed, 15)
        result = agent.call("run_python", f"{OPERATE}\noperate({listed!a})")
        assert result.value == operate(direct, listed), (seed, result.text)
        assert tree(world.workspace, times=False) == tree(direct, times=False), seed
        if result.changes:
            after, changed = tree(world.workspace), changed + 1
            agent.begin().changes.undo()
            assert tree(world.workspace) == before, seed
            agent.begin().changes.redo()
            assert tree(world.workspace) == after, seed
    assert changed > 0.9 * count


def interrupted(step, work, interruption):
    """Do the work in a child that meets the interruption at that step. False if it had fewer steps."""
    if pid := os.fork():
        return os.waitpid(pid, 0)[1] != 0
    steps = itertools.count()

    def counted(function):
        def call(*args, **kwargs):
            if next(steps) == step:
                interruption()
            return function(*args, **kwargs)

        return call

    try:
        for module, name in STEPS:
            setattr(module, name, counted(getattr(module, name)))
        work()
    finally:
        os._exit(next(steps) > step)


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def fill_the_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("interruption", [kill, fill_the_disk])
@pytest.mark.parametrize(("count", "stride"), [(12, 7), pytest.param(200, 1, marks=pytest.mark.soak)])
def test_an_interruption_leaves_all_or_nothing(world, workspace, monkeypatch, interruption, count, stride):
    """At each step of an apply, then at each of its undo, until there have been enough."""
    agent, apply = world.agent(allow="shell,write"), UndoJournal.apply
    journal, hit = UndoJournal(Home(world.home), workspace), {"apply": 0, "undo": 0}

    def applied_in_a_child(*arguments):
        hit["apply"] += interrupted(step, lambda: apply(*arguments), interruption)

    for number in itertools.takewhile(lambda _: min(hit.values()) < count / 2, itertools.count()):
        seed, step = divmod(number * stride, 60)
        empty(workspace)
        fill(workspace, seed)
        before, code = tree(workspace), f"{OPERATE}\noperate({operations(seed, 25)!a})"
        with monkeypatch.context() as patch:
            patch.setattr(UndoJournal, "apply", applied_in_a_child)
            agent.call("run_python", code)
        world.agent().close()
        if (first := tree(workspace)) != before:
            journal.undo()
        assert tree(workspace) == before, number
        assert agent.call("run_python", code).changes
        after = tree(workspace)
        assert first == before or [entry[:2] for entry in first.values()] == [after[p][:2] for p in first]
        assert first == before or first.keys() == after.keys(), number

        hit["undo"] += interrupted(step, journal.undo, interruption)
        world.agent().close()
        if tree(workspace) == after:
            journal.undo()
        assert tree(workspace) == before, number


def test_a_request_of_several_calls_is_undone_whole_or_not_at_all(world, workspace):
    world.file("a", "one")
    before = tree(workspace)
    commands = ("echo new > first; mv a b", "echo two >> b", "mkdir d; mv b d/c")
    world.run(*(f'[TOOL: run_bash("{command}")]' for command in commands), "ok", allow="shell,write")
    mine, journal = world.file("first", "mine"), world.agent().begin().changes
    after = tree(workspace)
    with pytest.raises(OutgrowError, match="first has changed since"):
        journal.undo()
    assert tree(workspace) == after
    mine.unlink()
    journal.undo()
    assert tree(workspace) == before
