"""Key files, and what the user hides, are out of every tool's sight."""

import pytest

from outgrow.paths import Home
from outgrow.workspace.policy import Policy

KEY_FILES = """
    credentials.json .npmrc prod.env .env~ .env-local #.env# .env.swp terraform.tfvars old.tfstate.backup
    id_rsa sub/id_ed25519.bak client_secret_12.json .streamlit/secrets.toml config/master.key site.p12
"""
ORDINARY = """
    credentials.py secrets.py id_rsa.pub example.env .env.example terraform.tfvars.example environment.yml
    cacert.pem slides.key hotkey keybindings.json chart/templates/secrets.yaml org.acme.env/Main.java _env.py
"""


def block(kind):
    return f"-----BEGIN {kind}-----\nvalue\n-----END {kind}-----\n"


def visible(agent):
    result = agent.call("run_bash", "grep -rls value . || true")
    assert result.ok, result
    return {line[2:] for line in result.text.splitlines() if line.startswith("./")}


def test_key_files_are_hidden_and_files_with_like_names_are_not(world):
    for name in (KEY_FILES + ORDINARY).split():
        world.file(name, block("CERTIFICATE"))
    for name in ("deploy.pem", "tls.key", "deploy_key", "service-account.json"):
        world.file(name, block("CERTIFICATE") + block("RSA PRIVATE KEY"))
    with world.agent(allow="shell") as agent:
        assert visible(agent) == set(ORDINARY.split())
        assert not agent.call("read_file", "deploy.pem").ok
        assert not agent.call("read_file", "prod.env").ok
        assert agent.call("read_file", "cacert.pem").ok


def test_a_file_is_hidden_from_when_a_private_key_is_written_into_it(world):
    world.file("site.pem", block("CERTIFICATE"))
    with world.agent(allow="shell") as agent:
        assert visible(agent) == {"site.pem"}
        world.file("site.pem", block("PRIVATE KEY") * 2)
        assert visible(agent) == set()


@pytest.mark.parametrize(
    ("glob", "hidden", "shown"),
    [
        ("*.db", "a/b.db", "a/b.dbx"),
        ("private", "a/private/b", "a/privateer"),
        ("private/", "private/b", "b"),
        ("data/*.csv", "data/a.csv", "data/deep/a.csv"),
        ("./data/**", "data/deep/a", "a/data/b"),
        ("/notes", "notes/a", "a/notes"),
        ("**/raw/*.txt", "a/b/raw/c.txt", "raw.txt"),
        ("~/taxes", "../../taxes/2020", "taxes"),
    ],
)
def test_globs_read_as_in_a_gitignore(tmp_path, monkeypatch, glob, hidden, shown):
    monkeypatch.setenv("HOME", str(tmp_path))
    workspace = tmp_path / "private" / "project"
    policy = Policy(Home(tmp_path / "home"), workspace)
    policy.hide([glob])
    assert policy.hidden((workspace / hidden).resolve())
    assert not policy.hidden(workspace / shown)
    assert not policy.hidden(workspace)


def test_what_config_hides_is_hidden_from_the_next_call_on(world):
    for name in ("notes.txt", "clients/ada.txt", "deep/pay.csv"):
        world.file(name, "value")
    with world.agent(allow="shell") as agent:
        assert len(visible(agent)) == 3
        world.configure(hidden=["clients/", "*.csv"])
        assert visible(agent) == {"notes.txt"}
        assert not agent.call("read_file", "clients/ada.txt").ok
        assert "pay" not in agent.call("search_files", "value").text
        world.configure()
        assert len(visible(agent)) == 3
