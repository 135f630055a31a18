"""Serves the learned tools, and building one, to any MCP client: same sandbox, same stored grants."""

import asyncio
import base64
import os
from typing import Any

import anyio
import anyio.from_thread
import anyio.to_thread
from mcp import types
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from outgrow import limits
from outgrow.agent import Agent
from outgrow.errors import Halt, OutgrowError
from outgrow.library.tool import Call
from outgrow.orchestrator.context import NATIVE_CREATE
from outgrow.terminal.signals import handled_endings
from outgrow.tools.result import ToolResult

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
        result = await anyio.to_thread.run_sync(
            self._call, params.name, arguments, limiter=self._one_at_a_time
        )
        if result.ok and params.name == _BUILD.name:
            await context.session.send_tool_list_changed()
        return types.CallToolResult(content=_content(result), is_error=not result.ok)

    def _call(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        try:
            if name == _BUILD.name:
                built = self._agent.build(str(arguments.get("description", "")))
                text = f"{built.text}\n{built.tool.line if built.tool else ''}".strip()
                return ToolResult(text, "" if built.tool else "failed")
            if not self._agent.registry.is_learned(name):
                return ToolResult(f"There is no tool {name}.", "unknown")
            run = self._agent.begin(seconds=limits.TOOL_TIME_MAX)
            run.budget.is_cancelled = _is_cancelled
            return self._agent.toolbox.call(run, Call(name, (), arguments))
        except (Halt, OutgrowError) as error:
            return ToolResult(str(error), "failed")


def _is_cancelled() -> bool:
    try:
        anyio.from_thread.check_cancelled()
    except asyncio.CancelledError:
        return True
    return False


def _content(result: ToolResult) -> list[types.ContentBlock]:
    content: list[types.ContentBlock] = [types.TextContent(text=result.text)]
    if result.printed:
        content.append(types.TextContent(text=f"[It printed:]\n{result.printed}"))
    for image in result.images:
        content.append(
            types.ImageContent(data=base64.b64encode(image.content).decode(), mime_type=image.mime_type)
        )
    return content


async def _exit_on_signal(agent: Agent) -> None:
    """At once, since nothing can stop the SDK's thread from waiting for stdin."""
    with anyio.open_signal_receiver(*handled_endings()) as signals:
        async for number in signals:
            try:
                agent.close(0)
            finally:
                os._exit(128 + number)


def serve(agent: Agent) -> None:
    async def main() -> None:
        library = _Library(agent)
        server: Server[Any] = Server(
            "outgrow", on_list_tools=library.list_tools, on_call_tool=library.call_tool
        )
        options = server.create_initialization_options(NotificationOptions(tools_changed=True))
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_exit_on_signal, agent)
            async with stdio_server() as (incoming, outgoing):
                await server.run(incoming, outgoing, options)
            tasks.cancel_scope.cancel()

    try:
        anyio.run(main)
    except* BrokenPipeError:
        pass  # the client has gone
