"""Tools from `mcpServers`. A server's list is kept in the index, so it starts only when it is called."""

import hashlib
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from outgrow import limits
from outgrow.config import McpServer
from outgrow.events import Emit, Notice
from outgrow.keys import Keys
from outgrow.library.index import Index
from outgrow.library.tool import BadArguments, Tool
from outgrow.literals import as_json
from outgrow.paths import Home
from outgrow.questions import Question
from outgrow.tools import mcp_listing
from outgrow.tools.mcp_entry import filled
from outgrow.tools.result import ToolFailure, ToolResult, declined
from outgrow.tools.run import Run

if TYPE_CHECKING:
    from outgrow.tools.mcp_connection import Connection


class McpServers:
    def __init__(self, home: Home, keys: Keys, index: Index, workspace: Path) -> None:
        self._workspace = workspace
        self._home = home
        self._keys = keys
        self._index = index
        self._configured: Mapping[str, McpServer] | None = None
        self._running: dict[str, Connection] = {}

    def configure(self, servers: Mapping[str, McpServer], emit: Emit) -> None:
        """List the tools of servers that are new or changed, and forget those of servers that are gone."""
        if servers == self._configured:
            return
        self.close()
        self._configured = servers
        known = self._index.stamps("mcp:")
        wanted = {f"mcp:{name}/": name for name, server in servers.items() if not server.disabled}
        for origin in known.keys() - wanted.keys():
            self._index.drop(origin)
        for origin, name in wanted.items():
            stamp = _stamp(servers[name])
            # One that hangs would otherwise hold up every start.
            failed_lately = f"{stamp} failed in period {time.time() // limits.MCP_RETRY_TIME}"
            if known.get(origin) not in (stamp, failed_lately):
                emit(Notice(f"Starting the MCP server {name}, to list its tools."))
                try:
                    offered = self._connection(name).tools
                except ToolFailure as failure:
                    self._index.put(origin, "" if failure.kind == "missing" else failed_lately, [])
                    emit(Notice(self._keys.mask(str(failure))))
                    continue
                named = (*(servers[name].include_tools or ()), *servers[name].exclude_tools)
                if lacking := ", ".join(tool for tool in named if tool not in offered):
                    emit(Notice(f"config.json names tools that the MCP server {name} lacks: {lacking}."))

    def call(self, run: Run, tool: Tool, arguments: dict[str, Any]) -> ToolResult:
        arguments = as_json(arguments)
        shown = msgspec.json.format(msgspec.json.encode(arguments)).decode()
        if not run.obtain(tool.name, [f"mcp:{tool.server}"], Question("", shown, "text")):
            raise declined()
        connection = self._connection(tool.server)
        if offered := connection.tools.get(tool.remote_name):
            arguments = mcp_listing.arguments_for(offered, arguments)
        try:
            timeout = run.budget.clamp(connection.timeout)
            return connection.call(tool.remote_name, arguments, timeout, run.attachments.keep_result)
        except ToolFailure as failure:
            if failure.kind == "arguments":
                raise BadArguments(str(failure)) from None
            if failure.kind == "network":
                self._running.pop(tool.server).close()  # the next call starts it afresh
            raise

    def close(self) -> None:
        while self._running:
            self._running.popitem()[1].close()

    def _connection(self, name: str) -> "Connection":
        if name not in self._running:
            server, origin = (self._configured or {}).get(name, McpServer()), f"mcp:{name}/"
            ready = filled(name, server, self._keys)
            ready = replace(ready, cwd=str(self._workspace / ready.cwd))
            from outgrow.tools.mcp_connection import Connection

            log = self._home.state / "mcp" / f"{mcp_listing.identifier(name)}.log"
            self._running[name] = connection = Connection(name, ready, log)
            taken = {tool for tool, holder in self._index.origins().items() if holder != origin}
            tools = mcp_listing.tools_of(name, list(connection.tools.values()), taken)
            self._index.put(origin, _stamp(server), [tool for tool in tools if _is_wanted(tool, server)])
        return self._running[name]


def _is_wanted(tool: Tool, server: McpServer) -> bool:
    is_included = server.include_tools is None or tool.remote_name in server.include_tools
    return is_included and tool.remote_name not in server.exclude_tools


def _stamp(server: McpServer) -> str:
    return hashlib.sha256(msgspec.json.encode(server)).hexdigest()
