"""Hard links, pipes and hidden files come out of a stage as they would out of a plain shell."""

import os
import subprocess

import pytest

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


def test_an_object_that_git_shares_with_a_clone_is_touched_unasked(world, git, bash, tmp_path):
    git("clone", "-q", ".", tmp_path / "clone")
    assert bash("touch .git/objects/??/*; cp src/a.txt b; git add b").ok
