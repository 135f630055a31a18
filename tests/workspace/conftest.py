import subprocess

import pytest


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A stand-in for the user's home folder."""
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "user"


@pytest.fixture
def bash(world):
    """One command, whose changes are allowed unless the options say otherwise."""
    return lambda command, **options: world.agent(**{"allow": "shell,write", **options}).call(
        "run_bash", command
    )


@pytest.fixture
def git(world, user):
    (user / ".gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.org\n")

    def git(*words):
        return subprocess.check_output(["git", *map(str, words)], cwd=world.workspace, text=True)

    git("init", "-qb", "main")
    world.file("src/a.txt", "one\n")
    git("add", ".")
    git("commit", "-qm", "first")
    return git
