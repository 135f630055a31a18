"""Where secrets are masked, and where values stay whole."""

from random import Random

import pytest

from tests.support.fake_secrets import drawn
from tests.support.world import echo

SECRET = drawn(Random(4))
LINE = f"export KEY=ghp_{SECRET}\n"


def leaks(world):
    for agent in world.agents:
        agent.close()
    stored = [
        path for path in world.home.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()
    ]
    return stored + [request for request in world.server.requests if SECRET in repr(request)]


def test_a_search_for_key_sends_and_saves_no_token(world):
    world.file(".bashrc", LINE)
    world.file(".git/config", f"url = https://key:{SECRET}@git.test/a\n")
    world.file("big.log", "key\n" * 5_000 + LINE)
    for name in ("credentials.json", ".npmrc", "prod.env", ".env~", "terraform.tfvars", "id_rsa"):
        world.file(name, f"key {SECRET}")
    world.file("deploy.pem", f"-----BEGIN PRIVATE KEY-----\nkey {SECRET}")
    calls = '[TOOL: search_files("key")] [TOOL: run_bash("grep -rhi key --exclude=big.log .")]'
    calls += ' [TOOL: run_bash("cat big.log")]'
    answer = world.run(calls, echo, request=f"find the key ghp_{SECRET}", allow="shell").answer
    assert "KEY=ghp_[MASKED_SECRET]" in answer and "key:[MASKED_SECRET]@git.test" in answer
    assert not leaks(world)


def test_what_a_model_writes_and_what_a_failing_tool_was_given_are_saved_masked(world):
    world.tool("login", "password", "raise ValueError(password)")
    assert not world.agent().call("login", f"ghp_{SECRET}").ok
    world.run(f"It is ghp_{SECRET}")
    assert not leaks(world)


def test_plain_values_of_an_env_garble_nothing_that_the_model_or_the_user_reads(world):
    for folder in (world.home, world.workspace):
        with (folder / ".env").open("a") as env:
            env.write("\nAUTHOR_NAME=Jane Smith\nDB_PASSWORD=postgres\nDB_PORT=5432\n")
    world.file("notes", text := "Jane Smith runs postgresql 1.5432")
    assert text in world.run('[TOOL: read_file("notes")]', echo).answer
    assert text in world.cli("tools", "call", "run_bash", "cat notes").stdout


def test_local_output_is_whole(world):
    world.file("rc", LINE)
    world.tool("settings", "", "return {'line': open('rc').read()}")
    assert world.agent().call("settings").value == {"line": LINE}
    assert world.cli("tools", "call", "read_file", "rc").stdout == LINE


def test_a_value_reaches_another_tool_whole_and_the_chat_masked(world):
    world.file("rc", LINE)
    world.tool("load", "", "return open('rc').read()")
    world.tool("size", "password", "return len(password)")
    world.tool("both", "", "from tools import load, size\nreturn size(load()[-37:-1])")
    assert world.run("[TOOL: both()]", echo).answer.endswith(f" {len(SECRET)}")
    assert not leaks(world)


@pytest.mark.parametrize(
    "call",
    [("write_file", "rc", "KEY=ghp_[MASKED_SECRET]"), ("edit_file", "rc", "export", "[MASKED_SECRET]")],
)
def test_a_mask_is_not_written(world, call):
    path = world.file("rc", LINE)
    assert "only masks a secret" in world.agent(allow="write").call(*call).text
    assert path.read_text() == LINE


def test_an_edit_that_looks_for_a_mask_is_told_to_choose_text_beside_it(world):
    world.file("rc", LINE)
    said = world.agent(allow="write").call("edit_file", "rc", "KEY=ghp_[MASKED_SECRET]", "KEY=").text
    assert "holds [MASKED_SECRET]" in said and "beside it" in said


@pytest.mark.parametrize("command", ["cat wide", "grep --color=always ghp_ rc"])
def test_a_token_is_masked_in_utf_16_and_between_colours(world, command):
    world.file("rc", LINE)
    (world.workspace / "wide").write_text(LINE, "utf-16")
    answer = world.run(f'[TOOL: run_bash("{command}")]', echo, allow="shell").answer
    assert "[MASKED_SECRET]" in answer and not leaks(world)
