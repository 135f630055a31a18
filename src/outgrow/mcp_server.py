"""Serves the learned tools, and building one, to any MCP client: same sandbox, same stored grants."""

from typing import Any

import anyio
import anyio.to_thread
from mcp import types
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from outgrow.agent import Agent
from outgrow.errors import Halt, OutgrowError
from outgrow.orchestrator.context import NATIVE_CREATE

_BUILD = types.Tool(
    name=NATIVE_CREATE.name,
    description="Have a reusable tool written, tested blind and kept. Say what it takes and returns.",
    input_schema=NATIVE_CREATE.parameters,
)


class _Library:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._one_at_a_time = anyio.CapacityLimiter(1)

    async def list_tools(self, context: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        learned = [
            types.Tool(
                name=tool.name,
                description=f"{tool.description}\n\n{tool.doc}".strip(),
                input_schema=tool.json_schema,
            )
            for tool in self._agent.registry.learned()
        ]
        return types.ListToolsResult(tools=[_BUILD, *learned])

    async def call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        arguments = params.arguments or {}
        text, ok = await anyio.to_thread.run_sync(
            self._call, params.name, arguments, limiter=self._one_at_a_time
        )
        if ok and params.name == _BUILD.name:
            await context.session.send_tool_list_changed()
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=not ok)

    def _call(self, name: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        try:
            if name == _BUILD.name:
                built = self._agent.build(str(arguments.get("description", "")))
                return (
                    f"{built.text}\n{built.tool.line if built.tool else ''}".strip(),
                    built.tool is not None,
                )
            if not self._agent.registry.is_learned(name):
                return f"There is no tool {name}.", False
            seen = self._agent.toolbox.masked(self._agent.call(name, **arguments))  # it goes to a model
        except (Halt, OutgrowError) as error:
            return str(error), False
        return seen.text, seen.ok


def serve(agent: Agent) -> None:
    async def main() -> None:
        library = _Library(agent)
        server: Server[Any] = Server(
            "outgrow", on_list_tools=library.list_tools, on_call_tool=library.call_tool
        )
        async with stdio_server() as (incoming, outgoing):
            await server.run(
                incoming,
                outgoing,
                server.create_initialization_options(NotificationOptions(tools_changed=True)),
            )

    anyio.run(main)
