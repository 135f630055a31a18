"""One live MCP server. The SDK is asynchronous, so it gets a thread and the core stays synchronous."""

import os
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
import httpx2
import mcp
import msgspec
from anyio.from_thread import start_blocking_portal
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import TextContent

from outgrow import files, limits
from outgrow.config import McpServer
from outgrow.text import one_line
from outgrow.tools.result import ToolFailure, ToolResult


class Connection:
    def __init__(self, name: str, server: McpServer, log: Path) -> None:
        self.tools: list[tuple[str, str, dict[str, Any]]] = []  # name, description, input schema
        self._name = name
        self._stack = ExitStack()
        try:
            self._portal = self._stack.enter_context(start_blocking_portal())
            self._client = self._stack.enter_context(
                self._portal.wrap_async_context_manager(self._opened(server, log))
            )
        except BaseException as error:
            self._stack.__exit__(type(error), error, None)  # with an error, the portal cancels what it runs
            if not isinstance(error, Exception):
                raise
            hint = "Check its entry in config.json" + (f", and {log}." if server.command else ".")
            raise ToolFailure(
                f"The MCP server {name} did not start: {_cause(error)}. {hint}", "network"
            ) from None

    def call(self, tool: str, arguments: dict[str, Any], timeout: float) -> ToolResult:
        pending: Future[Any] = self._portal.start_task_soon(self._client.call_tool, tool, arguments, timeout)
        try:
            result = pending.result()
        except Exception as error:
            raise ToolFailure(f"The MCP server {self._name} failed: {_cause(error)}.", "network") from None
        finally:
            pending.cancel()
        parts = [
            part.text if isinstance(part, TextContent) else f"[{part.type} content]"
            for part in result.content
        ]
        text = "\n".join(parts) or msgspec.json.encode(result.structured_content).decode()
        return ToolResult(text[: limits.TOOL_OUTPUT], "failed" if result.is_error else "")

    def close(self) -> None:
        with suppress(Exception):  # a server that has died makes its transport raise again here
            self._stack.close()

    @asynccontextmanager
    async def _opened(self, server: McpServer, log: Path) -> AsyncIterator[mcp.Client]:
        with anyio.fail_after(limits.MCP_START_TIME) as starting:
            async with AsyncExitStack() as stack:
                if server.url:
                    http = await stack.enter_async_context(
                        httpx2.AsyncClient(headers=server.headers, timeout=limits.MCP_TIME)
                    )
                    transport = streamable_http_client(server.url, http_client=http)
                elif server.command:
                    with files.writing(log):
                        descriptor = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, files.PRIVATE)
                    launch = mcp.StdioServerParameters(
                        command=server.command, args=list(server.args), env=server.env
                    )
                    transport = stdio_client(launch, stack.enter_context(os.fdopen(descriptor, "w")))
                else:
                    raise ValueError("it has neither a command nor a url")
                client = await stack.enter_async_context(mcp.Client(transport))
                cursor = None
                while len(self.tools) < limits.MCP_TOOLS:
                    page = await client.list_tools(cursor=cursor)
                    self.tools += [
                        (tool.name, tool.description or "", tool.input_schema) for tool in page.tools
                    ]
                    if not (cursor := page.next_cursor):
                        break
                starting.deadline = float("inf")
                yield client


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return one_line(
        str(error) or ("no answer in time" if isinstance(error, TimeoutError) else repr(error)), 200
    )
