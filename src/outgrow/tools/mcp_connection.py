"""One live MCP server. The SDK is asynchronous, so it gets a thread and the core stays synchronous."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import anyio
import httpx2
import mcp
import msgspec
from anyio.from_thread import start_blocking_portal
from mcp import types
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from outgrow import files, limits
from outgrow.config import McpServer
from outgrow.text import one_line, truncate_middle
from outgrow.tools.mcp_content import Keep, known_block, result_of
from outgrow.tools.mcp_listing import Offered
from outgrow.tools.result import Failure, ToolFailure, ToolResult

# Any other error is the answer of a server that is well. An HTTP session that has ended gives the last.
_BROKEN = (types.CONNECTION_CLOSED, types.REQUEST_TIMEOUT, types.INVALID_REQUEST)
_Transport = Literal["stdio", "http", "sse"]
_IDLE_TIME = 24 * 3600  # of an event stream between calls


class Connection:
    def __init__(self, name: str, server: McpServer, log: Path) -> None:
        self.tools: dict[str, Offered] = {}
        self.timeout = server.timeout / 1000 or limits.MCP_TIME
        self._name = name
        self._stack = ExitStack()
        causes = []
        for transport in _transports(name, server):
            try:
                self._portal = self._stack.enter_context(start_blocking_portal())
                self._client = self._stack.enter_context(
                    self._portal.wrap_async_context_manager(self._opened(server, transport, log))
                )
                return
            except BaseException as error:
                self._stack.__exit__(type(error), error, None)  # so the portal cancels what it runs
                if not isinstance(error, Exception):
                    raise
                causes.append(_cause(error))
                if isinstance(error, TimeoutError):
                    break
        hint = "Check its entry in config.json" + (f", and {log}." if transport == "stdio" else ".")
        cause = "; ".join(dict.fromkeys(causes))
        raise ToolFailure(f"The MCP server {name} did not start: {cause}. {hint}", "network")

    def call(self, tool: str, arguments: dict[str, Any], timeout: float, keep: Keep) -> ToolResult:
        """A failure of the kind "network" means that the connection is of no more use."""
        pending: Future[Any] = self._portal.start_task_soon(self._client.call_tool, tool, arguments, timeout)
        try:
            result = pending.result()
        except mcp.MCPError as error:
            raise self._failure(error, timeout) from None
        except Exception as error:
            raise ToolFailure(f"The MCP server {self._name} failed: {_cause(error)}.", "network") from None
        finally:
            pending.cancel()
        return result_of(result, keep)

    def close(self) -> None:
        with suppress(Exception):  # a server that has died makes its transport raise again here
            self._stack.close()

    def _failure(self, error: mcp.MCPError, timeout: float) -> ToolFailure:
        said = error.message.rstrip(".") + (
            f" {msgspec.json.encode(error.data).decode()}" if error.data else ""
        )
        if error.code == types.INVALID_PARAMS:
            return ToolFailure(truncate_middle(said, limits.INLINE_CHARS // 2), "arguments")
        if error.code == types.REQUEST_TIMEOUT:
            said = f"no answer in {timeout:g} s. Its `timeout` in config.json is in milliseconds"
        kind: Failure = "network" if error.code in _BROKEN else "failed"
        return ToolFailure(f"The MCP server {self._name} failed: {said}.", kind)

    @asynccontextmanager
    async def _opened(self, server: McpServer, kind: _Transport, log: Path) -> AsyncIterator[mcp.Client]:
        with anyio.fail_after(limits.MCP_START_TIME) as starting:
            async with AsyncExitStack() as stack:
                url, wait = server.http_url or server.url, max(self.timeout, limits.MCP_TIME)
                if kind == "http":
                    http = await stack.enter_async_context(
                        httpx2.AsyncClient(headers=server.headers, timeout=wait)
                    )
                    transport = streamable_http_client(url, http_client=http)
                elif kind == "sse":
                    transport = sse_client(url, server.headers, wait, _IDLE_TIME)
                else:
                    with files.writing(log):
                        descriptor = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, files.PRIVATE)
                    env = {key: str(value) for key, value in (server.env or {}).items()}
                    launch = mcp.StdioServerParameters(
                        command=server.command, args=list(map(str, server.args)), env=env, cwd=server.cwd
                    )
                    transport = stdio_client(launch, stack.enter_context(os.fdopen(descriptor, "w")))
                # A result that breaks its server's own schema is still what came of the call.
                client = await stack.enter_async_context(
                    mcp.Client(transport, validate_tool_results=False, middleware=[_lenient])
                )
                cursor = None
                while len(self.tools) < limits.MCP_TOOLS:
                    page = await client.list_tools(cursor=cursor)
                    for tool in page.tools:
                        self.tools[tool.name] = Offered(tool.name, tool.description or "", tool.input_schema)
                    if not (cursor := page.next_cursor):
                        break
                starting.deadline = float("inf")
                yield client


async def _lenient(message: Any, send: Callable[[Any], Awaitable[dict[str, Any]]]) -> dict[str, Any]:
    """The SDK would refuse a whole list for one odd tool, and a whole result for one odd block."""
    answer = await send(message)
    if message.method == "tools/list":
        for tool in answer.get("tools", ()):
            tool["inputSchema"] = (tool.get("inputSchema") or {}) | {"type": "object"}
            tool.pop("outputSchema", None)  # nothing here reads it
    elif message.method == "tools/call" and isinstance(answer.get("content"), list):
        answer["content"] = list(map(known_block, answer["content"]))
    return answer


def _transports(name: str, server: McpServer) -> tuple[_Transport, ...]:
    """Those to try. To some programs a plain `url` means SSE, and to others streamable HTTP."""
    stated = server.type.lower().replace("streamable", "").strip("-_")
    if stated not in ("", "stdio", "http", "sse"):
        problem = f"has the type {server.type!r}, but only stdio, http and sse work"
    elif server.http_url or (server.url and stated == "http"):
        return ("http",)
    elif server.url and stated == "sse":
        return ("sse",)
    elif server.url:
        return ("sse", "http") if "/sse" in server.url else ("http", "sse")
    elif not server.command:
        problem = "has neither a command nor a url"
    elif not Path(server.cwd).is_dir():
        problem = f"has the cwd {server.cwd}, which is not a folder"
    else:
        return ("stdio",)
    raise ToolFailure(f"The MCP server {name} {problem}. Check its entry in config.json.", "missing")


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return one_line(
        str(error) or ("no answer in time" if isinstance(error, TimeoutError) else repr(error)), 200
    )
