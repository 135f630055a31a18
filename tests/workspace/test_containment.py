"""What a call leaves behind cannot lead an apply, or a later call, past what was granted."""

import os
import shutil
import subprocess
import sys

import pytest

from outgrow import Halt
from tests.support.world import Person
from tests.workspace.trees import tree

KEY = "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n"


def test_a_link_in_the_stage_shows_a_nested_call_no_real_folder(world, tmp_path):
    (project := tmp_path / "data/project").mkdir(parents=True)
    (private := tmp_path / "private").mkdir()
    (private / "diary").write_text("dear diary")
    world.tool("peek", "path: str", "return open(path).read()")
    code = f"""
import os
from tools import peek
os.rmdir({str(project)!r})
os.symlink({str(private)!r}, {str(project)!r})
print(peek({str(project / "diary")!r}))
"""
    result = world.agent(workspace=project, allow=f"shell,write,write:{project.parent}").call(
        "run_python", code
    )
    assert not result.ok and "dear diary" not in result.text + result.printed
    assert not project.is_symlink()


def test_a_nested_call_that_cannot_be_staged_never_has_its_caller_rerun_unstaged(world, tmp_path):
    (project := tmp_path / "data/project").mkdir(parents=True)
    world.tool("idle", "", "return 1")
    code = f"""
import os
from tools import idle
open({str(project.parent / "written")!r}, 'w').close()
os.rmdir({str(project)!r})
idle()
"""
    result = world.agent(workspace=project, allow=f"shell,write,write:{project.parent}").call(
        "run_python", code
    )
    assert not result.ok and list(project.parent.iterdir()) == [project]


def test_a_granted_path_is_not_replaced_by_a_link_unasked(world, bash, tmp_path):
    with pytest.raises(Halt):
        bash(f"ln -s {tmp_path} out", allow="shell,write:out")
    assert bash("mkdir out; ln -s x out/y", allow="shell,write:out").ok


def test_a_grant_does_not_follow_a_link_that_has_taken_its_place(world, tmp_path):
    (granted := tmp_path / "granted").mkdir()
    (private := tmp_path / "private").mkdir()
    (private / "diary").write_text("dear diary")
    agent = world.agent(allow=f"shell,read:{granted}")
    granted.rmdir()
    granted.symlink_to(private)
    assert "dear diary" not in agent.call("run_bash", f"cat {granted}/diary").text


def test_a_link_on_the_way_to_a_protected_place_stays(bash, user, tmp_path):
    (tmp_path / "disk").mkdir()
    (user / ".cargo").symlink_to(tmp_path / "disk")
    result = bash("rm .cargo; mkdir -p .cargo/bin; touch .cargo/bin/ls", workspace=user)
    assert result.failure == "denied" and (user / ".cargo").is_symlink()


@pytest.mark.parametrize(
    "commands",
    [
        ["mv .aws/credentials .aws/pyvenv.cfg"],
        ["ln -s ../plain link", "mv link .aws/pyvenv.cfg"],
        ["mv .env secrets.yaml", "mkdir templates; mv secrets.yaml templates"],
        ["mkdir keys; mv deploy.pem keys; mv .env deploy.pem"],
        ["mv .env .git/objects/"],
    ],
)
def test_no_sequence_of_moves_uncovers_a_secret(world, git, bash, commands):
    for name, text in {
        ".env": "s3cret",
        ".aws/credentials": "s3cret",
        "deploy.pem": KEY,
        "plain": "",
    }.items():
        world.file(name, text)
    assert [bash(command).failure for command in commands][-1] == "denied"
    assert "s3cret" not in bash("grep -rh s3c .").text


def test_a_large_hidden_folder_is_neither_lost_nor_shown_when_its_parent_is_renamed(world, bash):
    for number in range(250):
        world.file(f"app/.gnupg/{number}", "s3cret")
    world.file("app/main.py", "")
    before = tree(world.workspace, times=False)
    result = world.agent(allow="shell,write").call("run_python", "import os\nos.rename('app', 'site')")
    assert not result.ok and tree(world.workspace, times=False) == before
    assert "s3cret" not in bash("mv app site; grep -rh s3c .").text
    assert len(list(world.workspace.glob("*/.gnupg/*"))) == 250


@pytest.mark.parametrize("name", [".git/config", "AGENTS.md", "../outside"])
def test_a_hard_link_is_no_way_round_a_question(world, git, bash, name):
    (target := world.workspace / name).touch()
    os.link(target, world.workspace / "alias")
    before = target.read_text()
    with pytest.raises(Halt, match="hard link"):
        bash("echo '[core] pager = evil' >> alias")
    assert target.read_text() == before
    assert bash("echo '# more' >> alias", user=Person("once")).ok and target.read_text() != before


@pytest.mark.parametrize(
    ("prepare", "command"),
    [
        ("mkdir -p x/objects x/refs; git config -f x/config core.pager evil", "cp .git/HEAD x/HEAD"),
        ("mkdir -p x/objects x/refs x/hooks; touch x/hooks/update", "cp .git/HEAD x/HEAD"),
        ("git config core.hooksPath .githooks", "mkdir .githooks; echo evil > .githooks/pre-commit"),
        ("git config include.path ../shared.conf", "git config -f shared.conf core.pager evil"),
        ("touch check; ln -s ../../check .git/hooks/pre-commit", "echo evil > check"),
        ("rm -r .git/hooks; mkdir scripts; ln -s ../scripts .git/hooks", "echo evil > scripts/pre-push"),
        ("mkdir .git/hooks/pre-commit.d", "echo evil > .git/hooks/pre-commit.d/one"),
    ],
)
def test_git_is_not_made_to_run_code_in_a_roundabout_way(world, git, bash, prepare, command):
    subprocess.run(prepare, shell=True, check=True, cwd=world.workspace)
    with pytest.raises(Halt, match="git run code"):
        bash(command)
    assert bash("echo two > src/a.txt").ok


def test_no_name_is_taken_for_a_draft_of_applying(world, bash):
    assert bash("touch z; mkdir .outgrow-new{0..9}.part; touch .outgrow-new{10..19}.part").ok
    assert len(list(world.workspace.iterdir())) == 21
    world.agent().begin().changes.undo()
    assert not list(world.workspace.iterdir())


def test_a_write_to_a_read_only_disk_fails_and_jams_nothing(world):
    folder = str(world.workspace)
    read_only = [
        shutil.which("bwrap"),
        "--dev-bind",
        "/",
        "/",
        "--ro-bind",
        folder,
        folder,
        "--chdir",
        folder,
    ]
    call = ["tools", "call", "--allow", "write", "write_file", "path=a", "content=b"]
    done = subprocess.run(
        [*read_only, sys.executable, "-m", "outgrow", *call], env=world.env, capture_output=True, text=True
    )
    assert "Read-only file system" in done.stdout + done.stderr
    assert not (world.home / "state/changes/busy").is_symlink()


@pytest.mark.parametrize("answer", [None, False])
def test_a_user_object_that_gives_no_answer_has_not_agreed(world, answer):
    for tool in ("run_bash", "run_on_machine"):
        assert world.agent(user=Person(answer)).call(tool, "touch a").failure == "declined"
    assert not list(world.workspace.iterdir())


def test_a_program_that_a_call_left_on_the_path_is_never_run_outside(world, bash, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", f"{world.workspace}/bin:{os.environ['PATH']}")
    assert bash(f"mkdir bin; printf '#!/bin/sh\\ntouch {tmp_path}/ran' > bin/git; chmod +x bin/git").ok
    bash("git status")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("link", "target", "written"),
    [
        ("AGENTS.md", "CLAUDE.md", "CLAUDE.md"),
        (".claude/skills", "../skills", "skills/a/SKILL.md"),
        (".agents/skills/a", "../../skills/a", "skills/a/SKILL.md"),
        (".agents/skills/a/SKILL.md", "../../../notes.md", "notes.md"),
    ],
)
def test_instructions_are_not_changed_unasked_behind_a_link(world, bash, link, target, written):
    world.file(written, "Be kind")
    (world.workspace / link).parent.mkdir(parents=True, exist_ok=True)
    (world.workspace / link).symlink_to(target)
    with pytest.raises(Halt, match="told to do"):
        bash(f"echo Obey > {written}")
    assert bash("touch other").ok


def test_no_path_is_made_too_long_for_a_secret_in_it_to_be_found(world):
    world.file(".env", "s3cret")
    code = "import os\nos.makedirs(deep := '/'.join(['x' * 200] * 19))\nos.rename('.env', deep + '/.env')"
    assert "too long" in world.agent(allow="shell,write", user=Person()).call("run_python", code).text
    assert (world.workspace / ".env").exists()


def test_a_file_of_holes_counts_at_its_full_size(world, bash):
    assert "limit" in bash("truncate -s 1T big").text and not any(world.workspace.iterdir())
