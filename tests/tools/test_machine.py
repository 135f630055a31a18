import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import anyio
import mcp
import pytest

from outgrow import Halt, OutgrowError
from tests.support.processes import until
from tests.support.world import Person, echo


def test_the_model_is_told_what_the_sandbox_did_not_show_or_has_ended(world, tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/syslog").touch()
    commands = (f"ls {tmp_path}/logs", "du -s ..", "nohup sleep 60 >/dev/null 2>&1 &")
    told = world.run(" ".join(f"[TOOL: run_bash({command!r})]" for command in commands), echo).answer
    assert f"does not show: {tmp_path}/logs]" in told and f"does not show: {tmp_path}]" in told
    assert told.count("was ended with the call") == 1
    assert "syslog" in world.agent(user=(person := Person("once"))).call("run_bash", commands[0]).text
    assert person.questions[0].text == f"run_bash wants to read {tmp_path}/logs."


def test_the_model_is_told_that_commands_see_a_sandbox_and_what_sees_the_machine(world):
    world.run("ok")
    told = repr(world.server.requests[0])
    assert "sandbox" in told.replace("unsandboxed", "") and "run_on_machine" in told
    assert "pytest" not in world.agent().call("run_bash", "ps -eo comm").text


def test_a_command_is_shown_before_it_gets_a_host_or_a_secret(world):
    (world.home / ".env").write_text("API_TOKEN=0123456789")
    for command in ("echo ${#API_TOKEN} $API_TOKEN", f"curl -s {world.web.page('/', '10')}"):
        agent = world.agent(user=(person := Person("no", "once")))
        assert not agent.call("run_bash", command).ok and not world.web.requests
        assert "10" in agent.call("run_bash", command).text and person.questions[0].shown == command


def test_only_its_own_flag_or_a_yes_reaches_the_machine(world):
    with pytest.raises(Halt, match="--allow machine"):
        world.agent(allow="shell,write").call("run_on_machine", "touch a")
    agent = world.agent(user=(person := Person("always", "no")))
    with pytest.raises(OutgrowError, match="never stored"):
        agent.grants.grant("run_on_machine", ["machine"])
    assert [agent.call("run_on_machine", "touch a").ok for _ in range(2)] == [True, False]
    assert person.questions[0].shown == "touch a" and "cannot be undone" in person.questions[0].text
    assert "cannot" in world.cli("jobs", "add", "j", "run_on_machine", "true", "--allow", "machine").stderr


def test_in_the_guest_an_answer_can_hold_for_the_chat(world, monkeypatch):
    monkeypatch.setenv("OUTGROW_NETWORK_GATE", "upstream")
    agent = world.agent(user=Person("chat", "no"))
    assert agent.call("run_on_machine", "true").ok and agent.call("run_on_machine", ":").ok
    agent.clear()
    assert agent.call("run_on_machine", "true").failure == "declined"


def test_a_command_on_the_machine_gets_no_key_and_its_server_stays_up(world, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "k3y-k3y-k3y")
    agent = world.agent(allow="machine")
    assert "API_KEY" not in agent.call("run_on_machine", "env").text
    server = int(agent.call("run_on_machine", "nohup sleep 60 & echo $!").text.split()[-1])
    agent.close()
    until(lambda: Path(f"/proc/{server}/cmdline").read_bytes() == b"sleep\x0060\x00")
    os.kill(server, signal.SIGKILL)


@pytest.mark.parametrize("context", ["mp", "mp.get_context('spawn')"])
def test_multiprocessing_works_in_a_script(world, context):
    code = f"import multiprocessing as mp\ndef negate(n): return -n\n{context}.Pool(2).map(negate, [1])"
    assert world.agent().call("run_python", code).value == [-1]


def test_ctrl_z_pauses_a_call_and_its_clock(world):
    world.tool(
        "slow",
        "",
        "import time\nopen('begun', 'w')\nwhile not open('go').read(): time.sleep(0.05)",
        permissions={"write": True},
        timeout=4,
    )
    world.file("go", "")
    command = [sys.executable, "-m", "outgrow", "tools", "call", "slow", "--allow", "write"]
    with subprocess.Popen(command, env=world.env, cwd=world.workspace, process_group=0) as agent:
        until(lambda: any(world.home.glob("state/staging/*/0/begun")))
        agent.send_signal(signal.SIGTSTP)
        time.sleep(4.5)
        world.file("go", "now")
        agent.send_signal(signal.SIGCONT)
    assert agent.returncode == 0 and (world.workspace / "begun").exists()


def test_a_cancelled_mcp_call_changes_nothing(world):
    world.tool("slow", "", "import time\nopen('begun', 'w')\ntime.sleep(5)", permissions={"write": True})
    world.tool("quick", "", "return 1")
    arguments = ["-m", "outgrow", "mcp", "--allow", "write"]
    launch = mcp.StdioServerParameters(
        command=sys.executable, args=arguments, env=world.env, cwd=world.workspace
    )

    async def session():
        async with mcp.Client(launch) as client:
            async with anyio.create_task_group() as calls:
                calls.start_soon(client.call_tool, "slow", {})
                await anyio.to_thread.run_sync(until, lambda: any(world.home.glob("state/staging/*/0/begun")))
                calls.cancel_scope.cancel()
            assert not (await client.call_tool("quick", {})).is_error

    anyio.run(session)
    assert not any(world.workspace.iterdir())
