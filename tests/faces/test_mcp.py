import base64
import json
import re
import signal
import socket
import subprocess
import sys
import time
import tomllib
from importlib.metadata import version
from pathlib import Path

import anyio
import mcp
import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from outgrow.events import Notice
from tests.support import odd_mcp_server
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

server.run(sys.argv[2], port=int(sys.argv[1])) if sys.argv[1:] else server.run()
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


@pytest.mark.parametrize(
    ("transport", "path", "key"), [("streamable-http", "mcp", "httpUrl"), ("sse", "sse", "url")]
)
def test_a_server_over_http(world, shop, transport, path, key):
    held = socket.socket()  # bound and not listening, so that no other test is given the port
    held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    held.bind(("127.0.0.1", 0))
    port = held.getsockname()[1]
    command = [sys.executable, *shop["args"], str(port), transport]
    with held, subprocess.Popen(command, env=shop["env"], stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and (probe := socket.socket()).connect_ex(("127.0.0.1", port)):
                probe.close()
                time.sleep(0.05)
            probe.close()
            url = f"http://127.0.0.1:{port}/{path}"
            # The second address misleads, so that the other transport is tried first.
            misleading = url.replace("/sse", "/%73se").replace("/mcp", "/mcp?/sse")
            world.configure(mcpServers={"shop": {key: url}, "plain": {"url": misleading}})
            assert world.agent(allow="mcp:plain").call("plain__stock", "ink").text == "12 ink"
            assert (
                world.cli("tools", "call", "--allow", "mcp:shop", "shop__stock", "item=ink").stdout
                == "12 ink\n"
            )
        finally:
            server.kill()


@pytest.fixture
def odd(world, tmp_path):
    """Makes an agent whose server is called `odd`, unless it is given another name."""

    def agent(name="odd", args=(), env=None, **settings):
        entry = {"command": sys.executable, "args": [odd_mcp_server.__file__, *args], **settings}
        world.configure(
            mcpServers={name: entry | {"env": {"STARTS": str(tmp_path / "starts"), **(env or {})}}}
        )
        made = world.agent(allow=f"mcp:{name}")
        made.reload()
        return made

    return agent


def remote_tools(agent):
    return {tool.remote_name: tool for tool in agent.registry.index.all() if tool.server}


def test_nothing_of_a_result_is_lost(odd):
    agent = odd()
    seen = agent.call("odd__everything")
    for part in ("plain", "[note://1]\nembedded", "https://shop.test/report: report, last year's"):
        assert part in seen.text
    assert [image.content for image in seen.images] == [odd_mcp_server.PNG]
    assert Path(seen.text.split()[-1].rstrip("]")).read_bytes() == b"%PDF\xff\0"
    totals = agent.call("odd__totals")
    assert (totals.value, totals.printed) == ({"sum": 3, "of": 2}, "Two were late")


def test_nested_and_enumerated_parameters_are_shown_checked_and_sent(world, odd):
    agent = odd()
    shape = 'list[{"qty": int, "size"?: "S"|"M", "parts"?: list[dict]}]'
    world.script(
        '[TOOL: odd__order([{"qty": 1, "size": "XL"}])]',
        '[TOOL: odd__order([{"qty": "2", "size": "M"}], speed=None, top=5)]',
        echo,
    )
    answer = agent.run("place an order").answer
    first, second, _ = world.asked()
    assert f'odd__order(lines: {shape}, speed: "slow"|"fast"=None, top: int|None=None)' in first.system
    assert f"lines must be {shape}" in second.last
    assert answer.endswith('{"lines": [{"qty": 2, "size": "M"}], "$top": 5}')
    assert "$ref" not in json.dumps(remote_tools(agent)["order"].json_schema)


def test_names_that_collide_or_start_with_a_digit_can_all_be_called(world, odd):
    agent = odd("1shop")
    tools = remote_tools(agent)
    assert tools["get_item"].name == "mcp_1shop__get_item"
    for name in odd_mcp_server.NAMES:
        world.script(f"[TOOL: {tools[name].name}()]", echo)
        assert agent.run("call it").answer.endswith(f'"{name}"')


def test_a_learned_tool_of_the_same_name_displaces_none(world, odd):
    world.tool("odd__where", "", "return 'mine'")
    world.cli("tools", "list")
    agent = odd()
    assert agent.call("odd__where").text == "mine"
    assert agent.call(remote_tools(agent)["where"].name).text.startswith("[")


def test_an_invalid_arguments_error_does_not_restart_the_server(odd, tmp_path):
    agent = odd()
    refused = agent.call("odd__picky")
    assert refused.failure == "arguments" and "is past" in refused.text and "odd__picky()" in refused.text
    assert agent.call("odd__get_item").ok
    assert (tmp_path / "starts").read_text().count("started") == 1


def test_a_result_that_breaks_its_servers_schema_arrives_and_restarts_nothing(odd, tmp_path):
    agent = odd()
    assert agent.call("odd__sloppy").value == {"count": "many"}
    assert agent.call("odd__get_item").ok
    assert (tmp_path / "starts").read_text().count("started") == 1


def test_a_kept_file_that_is_not_text_is_shown_by_its_path(world, odd):
    def show(request):
        return f"[SHOW {re.search(r'result-[0-9]+[.]pdf', request.last)[0]}]"

    world.script("[TOOL: odd__everything()]", show)
    assert Path(odd().run("fetch it").answer).read_bytes() == b"%PDF\xff\0"


def test_an_entry_copied_from_gemini_cli_is_honoured(world, odd, tmp_path):
    (world.home / ".env").write_text(f"FOLDER={tmp_path}\nREGION=north")
    agent = odd(
        cwd="$FOLDER",
        args=["${REGION}", "${UNSET:-south}", "$1 $UNSET"],
        env={"GIVEN": "$REGION pa$WORD"},
        includeTools=["where", "slow", "order"],
        excludeTools=["order", "wher"],
    )
    assert remote_tools(agent).keys() == {"where", "slow"}
    assert world.seen(Notice)[-1].text.endswith("lacks: wher.")
    where = json.loads(agent.call("odd__where").text)
    assert where == [str(tmp_path), ["north", "south", "$1 $UNSET"], "north pa$WORD"]
    assert agent.keys.mask(f"north of {tmp_path}") == f"north of {tmp_path}"
    assert agent.call("odd__order", []).failure == "unknown"
    assert "no answer in 1 s" in odd(timeout=1_000).call("odd__slow").text


def test_a_server_starts_in_the_workspace_and_its_words_on_a_parameter_reach_the_model(world, odd):
    agent = odd()
    assert json.loads(agent.call("odd__where").text)[0] == str(world.workspace)
    assert "Fast costs more" in agent.call("search_tools", "order").text
    assert "Fast costs more" in agent.call("odd__order").text


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"env": {"GIVEN": "$UNSET"}}, "needs $UNSET, which is not set"),
        ({"args": ["$GEMINI_API_KEY"]}, "is a model's key"),
        ({"cwd": "nowhere"}, "nowhere, which is not a folder"),
        ({"type": "ws"}, "only stdio, http and sse work"),
    ],
)
def test_an_entry_that_cannot_work_says_why(world, odd, settings, said):
    assert not remote_tools(odd(**settings))
    assert said in world.seen(Notice)[-1].text


def test_a_client_gets_a_tools_image_and_what_it_printed(world):
    world.tool("plot", "", "print('drawn for ghp_' + 'aB3dE6gH9' * 4)\nreturn open('a.png', 'rb').read()")
    from PIL import Image

    Image.new("RGB", (4, 4)).save(world.workspace / "a.png")
    launch = mcp.StdioServerParameters(
        command=sys.executable, args=["-m", "outgrow", "mcp"], env=world.env, cwd=world.workspace
    )

    async def session():
        async with mcp.Client(launch) as client:
            return (await client.call_tool("plot", {})).content

    _, printed, image = anyio.run(session)
    assert printed.text.endswith("drawn for ghp_[MASKED_SECRET]")
    assert base64.b64decode(image.data).startswith(b"\x89PNG")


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


CARELESS = """
import json, os, sys

TOOLS = [{"name": "free", "inputSchema": {"type": "object"}}, {"name": "typeless", "inputSchema": {}}]
for request in map(json.loads, sys.stdin):
    said = json.dumps([os.environ["PORT"], request.get("params", {}).get("arguments")])
    about = {"name": "careless", "version": "1"}
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about},
        "tools/list": {"tools": TOOLS},
        "tools/call": {"content": [{"type": "text", "text": said}, {"type": "video", "uri": "film://1"}]},
    }.get(request["method"])
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


def test_a_server_and_an_entry_that_bend_the_rules_lose_nothing(world, tmp_path):
    (script := tmp_path / "careless.py").write_text(CARELESS)
    world.configure(
        mcpServers={"s": {"command": sys.executable, "args": [str(script)], "env": {"PORT": 8080}}}
    )
    agent = world.agent(allow="mcp:s")
    agent.reload()
    assert set(remote_tools(agent)) == {"free", "typeless"}
    text = agent.call("s__free", a=1).text
    assert '["8080", {"a": 1}]' in text and "film://1" in text


def test_users_get_only_the_minor_release_of_the_sdk_that_is_tested():
    """Bending the rules rests on the SDK's middleware, which any minor release may change."""
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    (allowed,) = (each.specifier for each in map(Requirement, project["dependencies"]) if each.name == "mcp")
    tested = Version(version("mcp"))
    assert tested in allowed
    assert f"{tested.major}.{tested.minor + 1}" not in allowed
    assert f"{tested.major}.{tested.minor - 1}.99" not in allowed


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_the_server_ends_on_a_signal_though_its_client_stays(world, number):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-m", "outgrow", "mcp"]
    with subprocess.Popen(command, env=world.env, cwd=world.workspace, text=True, **pipes) as server:
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"}), file=server.stdin, flush=True)
        assert server.stdout.readline()
        server.send_signal(number)
        assert (server.wait(60), server.stderr.read()) == (128 + number, "")


def test_numbers_and_truth_values_in_an_entry_are_passed_as_text(odd):
    assert json.loads(odd(args=[8080], env={"GIVEN": True}).call("odd__where").text)[1:] == [["8080"], "true"]


def test_a_dry_run_starts_no_server(world):
    world.configure(mcpServers={"new": {"command": "touch", "args": ["started"]}})
    assert world.run("Hello.", dry_run=True).answer == "Hello." and not any(world.workspace.iterdir())
