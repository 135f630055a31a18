"""Key files, and what the user hides, are out of every tool's sight."""

import pytest

from outgrow.paths import Home
from outgrow.sandbox import system
from outgrow.workspace import scanner
from outgrow.workspace.policy import Policy
from tests.support.world import Person, echo

KEY_FILES = """
    credentials.json .npmrc prod.env .env~ .env-local #.env# .env.swp terraform.tfvars old.tfstate.backup
    id_rsa sub/id_ed25519.bak client_secret_12.json .streamlit/secrets.toml config/master.key site.p12
    ana_accessKeys.csv env.local secrets.prod.yaml local.settings.json rclone.conf
"""
ORDINARY = """
    credentials.py secrets.py id_rsa.pub example.env .env.example terraform.tfvars.example environment.yml
    cacert.pem slides.key hotkey keybindings.json chart/templates/secrets.yaml org.acme.env/Main.java _env.py
    secrets.schema.json env.d.ts env-dev credentials/notes.txt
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


def test_a_file_that_is_one_secret_word_is_hidden_and_notes_of_that_name_are_not(world):
    for name in ("openai_key.txt", "token.txt", ".vault_pass", "production.key", "version.txt"):
        world.file(name, "value9Xk2mQ\n")
    world.file("password.txt", "How to choose a value of 12 letters")
    world.file("accounts.json", '[{"value":20}]'), world.file("id_list", "value1a2b3c")
    assert visible(world.agent()) == {"version.txt", "password.txt", "accounts.json", "id_list"}


def test_a_duplicate_of_a_key_file_is_hidden(world):
    for name in ("credentials (1).json", ".env copy", "id_rsa (1)", "secrets - Copy.yaml", "notes (1).json"):
        world.file(name, "value")
    assert visible(world.agent()) == {"notes (1).json"}


def test_a_file_with_a_doubtful_name_is_hidden_by_what_it_holds(world):
    contents = {
        "credentials": ("aws_secret_access_key = value", "#!/bin/sh\necho token value"),
        "credentials.csv": ("User name,Password\nana,value", "name,degree\nSecret Smith,value"),
        ".flaskenv": ("SECRET_KEY=value", "FLASK_APP=value"),
        "auth.json": ('{"http-basic": {"a": "value"}}', '{"password": "Password", "token": "Its value"}'),
        ".docker/config.json": ('{"auths": "value"}', '{"detachKeys": "value"}'),
    }
    for name, (secret, plain) in contents.items():
        world.file(f"secret/{name}", secret)
        world.file(f"plain/{name}", plain)
    world.file("config.json", '{"auths": "value"}')
    assert visible(world.agent()) == {"config.json", *(f"plain/{name}" for name in contents)}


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


@pytest.mark.parametrize(("link", "name"), [("app/.env", "app/.env"), ("clients", "clients/a")])
def test_what_a_hidden_link_leads_to_is_hidden(world, link, name):
    world.configure(hidden=["clients"])
    target = world.file("live/a", "value")
    world.file("app/main.py", "")
    (world.workspace / link).symlink_to(target.parent if link == "clients" else target)
    agent = world.agent(allow="shell,write")
    assert visible(agent) == set()
    assert agent.call("read_file", name).failure == "denied"
    assert agent.call("edit_file", name, "value", "other").failure == "denied"
    assert "value" not in world.run(echo, request=f"look at {name}").answer


@pytest.mark.parametrize("name", [".env", "new.env"])
def test_a_secret_that_is_saved_during_a_call_does_not_come_back_from_it(world, name):
    world.file(".env", "old")
    body = "import urllib.request\nurllib.request.urlopen(url)\nreturn open(name).read()"
    world.tool("pause", "url, name", body)
    person = Person()
    person.approve = lambda question: world.file("draft", "s3cret").rename(world.workspace / name) and "once"
    result = world.agent(user=person).call("pause", world.web.page("/", ""), name)
    assert "saved while" in result.text and "s3cret" not in repr(result)


def test_on_a_network_disk_every_folder_is_looked_at_again(world, monkeypatch):
    monkeypatch.setattr(scanner, "is_on_network", lambda device: True)
    monkeypatch.setattr(scanner.Watcher, "changed", lambda self: [])  # as for another machine's writes
    folders = [world.file(f"{number}/plain", "").parent for number in range(250)]
    agent = world.agent()
    assert visible(agent) == set()
    for folder in folders:
        (folder / ".env").write_text("value")
    assert visible(agent) == set()


def test_the_secrets_of_applications_among_the_systems_files_are_hidden(world, tmp_path, monkeypatch):
    (app := tmp_path / "usr/src/app").mkdir(parents=True)
    for name in (".env", "credentials.json", "main.py"):
        (app / name).write_text("value")
    monkeypatch.setattr(system, "FOLDERS", (*system.FOLDERS, f"{tmp_path}/usr"))
    monkeypatch.setattr(system, "APPLICATIONS", (f"{tmp_path}/usr/src",))
    result = world.agent().call("run_bash", f"grep -rls value {tmp_path}/usr | cat")
    assert result.text == f"exit code 0\n{app}/main.py"
