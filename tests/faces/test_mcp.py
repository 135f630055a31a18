import socket
import subprocess
import sys
import time

import anyio
import mcp
import pytest

from outgrow.events import Notice
from tests.support.world import FACTORIAL, FACTORIAL_TESTS, Person, echo

SERVER = '''
import os, sys
from mcp.server import MCPServer

print("started", file=open(os.environ["STARTS"], "a"), flush=True)
server = MCPServer("shop")

@server.tool()
def stock(item: str, boxes: int = 1) -> str:
    """How many of an item are in the warehouse"""
    if item == "crash":
        os._exit(1)
    return f"{12 * boxes} {item} {os.environ.get('TOKEN', '')}{os.environ.get('GEMINI_API_KEY', '')}".strip()

server.run("streamable-http", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
'''


@pytest.fixture
def shop(world, tmp_path):
    (tmp_path / "shop.py").write_text(SERVER)
    return {
        "command": sys.executable,
        "args": [str(tmp_path / "shop.py")],
        "env": {"STARTS": str(tmp_path / "starts")},
    }


def test_the_sdks_client_builds_and_calls_tools_under_the_same_grants(world):
    world.tool("saver", "", "return open('out', 'w').write('x')", permissions={"write": True})
    world.script(coder=[FACTORIAL], tester=[FACTORIAL_TESTS])
    launch = mcp.StdioServerParameters(
        command=sys.executable, args=["-m", "outgrow", "mcp"], env=world.env, cwd=world.workspace
    )

    async def session():
        async with mcp.Client(launch) as client:
            assert not (await client.call_tool("create_tool", {"description": "factorial"})).is_error
            listed = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert listed["factorial"].input_schema["properties"] == {"n": {"type": "integer"}}
            assert (await client.call_tool("factorial", {"n": 10})).content[0].text == "3628800"
            refused = await client.call_tool("saver", {})
            assert refused.is_error and "--allow write" in refused.content[0].text
            world.cli("tools", "grant", "saver")
            assert not (await client.call_tool("saver", {})).is_error
            assert (await client.call_tool("run_bash", {"command": "true"})).is_error

    anyio.run(session)


def test_a_servers_tools_are_found_asked_about_and_started_only_for_a_call(world, shop, tmp_path):
    (world.home / ".env").write_text("SHOP_TOKEN=tok-123")
    shop["env"]["TOKEN"] = "${SHOP_TOKEN}"
    world.configure(mcpServers={"shop": shop})
    assert "shop__stock(item: str, boxes: int=1)" in world.cli("tools", "search", "warehouse").stdout

    unattended = world.run('[TOOL: shop__stock("pens")]', request="what is in the warehouse?")
    assert "--allow mcp:shop" in unattended.reason and "shop__stock(" in world.asked()[0].system
    assert (tmp_path / "starts").read_text().count("started") == 1

    person = Person("once")
    result = world.run('[TOOL: shop__stock("pens", boxes="2")]', echo, user=person)
    assert result.answer.endswith("24 pens [SHOP_TOKEN]")
    assert '"boxes": 2' in person.questions[0].shown

    world.configure()
    assert "shop__stock" not in world.cli("tools", "list").stdout


def test_a_server_that_dies_or_never_starts_does_not_stop_the_agent(world, shop):
    world.configure(mcpServers={"shop": shop, "ghost": {"command": "no-such-program"}})
    agent = world.agent(allow="mcp:shop")
    assert not agent.call("shop__stock", "crash").ok
    assert agent.call("shop__stock", "ink").text == "12 ink"
    assert "ghost did not start" in world.seen(Notice)[-1].text


def test_a_server_over_http(world, shop):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen(
        [sys.executable, *shop["args"], str(port)], env=shop["env"], stderr=subprocess.DEVNULL
    ) as server:
        try:
            while server.poll() is None and (probe := socket.socket()).connect_ex(("127.0.0.1", port)):
                probe.close()
                time.sleep(0.05)
            probe.close()
            world.configure(mcpServers={"shop": {"url": f"http://127.0.0.1:{port}/mcp"}})
            assert (
                world.cli("tools", "call", "--allow", "mcp:shop", "shop__stock", "item=ink").stdout
                == "12 ink\n"
            )
        finally:
            server.kill()


@pytest.mark.published
def test_a_published_server(world):
    from uv import find_uv_bin

    environment = world.workspace / "time"
    subprocess.run(
        [find_uv_bin(), "venv", "-q", "-p", sys.executable, environment], check=True, env=world.outer_env
    )
    install = [find_uv_bin(), "pip", "install", "-q", "-p", environment, "mcp-server-time"]
    subprocess.run(install, check=True, env=world.outer_env)
    world.configure(mcpServers={"time": {"command": str(environment / "bin/mcp-server-time")}})
    seen = world.agent(allow="mcp:time").call(
        "time__convert_time", source_timezone="UTC", time="12:00", target_timezone="Asia/Tokyo"
    )
    assert "T21:00:00+09:00" in seen.text
