"""Tools from `mcpServers`. A server's list is kept in the index, so it starts only when it is called."""

import hashlib
import re
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import msgspec

from outgrow import limits
from outgrow.config import McpServer
from outgrow.events import Emit, Notice
from outgrow.keys import MODEL_KEYS, Keys
from outgrow.library.index import Index
from outgrow.library.tool import Parameter, Tool
from outgrow.literals import as_json
from outgrow.paths import Home
from outgrow.questions import Question
from outgrow.text import encodable
from outgrow.tools.result import ToolFailure, ToolResult, declined
from outgrow.tools.run import Run

if TYPE_CHECKING:
    from outgrow.tools.mcp_connection import Connection

_PYTHON_TYPES = {
    "string": "str",
    "integer": "int",
    "number": "float",
    "boolean": "bool",
    "array": "list",
    "object": "dict",
}


class McpServers:
    def __init__(self, home: Home, keys: Keys, index: Index) -> None:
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
                    self._connection(name)
                except ToolFailure as failure:
                    self._index.put(origin, failed_lately, [])
                    emit(Notice(str(failure)))

    def call(self, run: Run, tool: Tool, arguments: dict[str, Any]) -> ToolResult:
        arguments = as_json(arguments)
        shown = msgspec.json.format(msgspec.json.encode(arguments)).decode()
        if not run.obtain(tool.name, [f"mcp:{tool.server}"], Question("", shown, "text")):
            raise declined()
        connection = self._connection(tool.server)
        timeout = run.budget.clamp(limits.MCP_TIME)
        try:
            return connection.call(tool.remote_name, arguments, timeout)
        except ToolFailure:
            self._running.pop(tool.server).close()  # the next call starts it afresh
            raise

    def close(self) -> None:
        while self._running:
            self._running.popitem()[1].close()

    def _connection(self, name: str) -> "Connection":
        if name not in self._running:
            from outgrow.tools.mcp_connection import Connection

            server = (self._configured or {}).get(name, McpServer())
            filled = msgspec.structs.replace(
                server, env=self._filled(server.env), headers=self._filled(server.headers)
            )
            connection = Connection(name, filled, self._home.state / "mcp" / f"{_identifier(name)}.log")
            self._running[name] = connection
            tools = [_tool(name, *listed) for listed in connection.tools]
            self._index.put(f"mcp:{name}/", _stamp(server), tools)
        return self._running[name]

    def _filled(self, values: dict[str, str]) -> dict[str, str]:
        """`${NAME}` stands for a secret, so that config.json need hold none."""

        def secret(found: re.Match[str]) -> str:
            if found[1] in MODEL_KEYS or not (value := self._keys.secret(found[1])):
                raise ToolFailure(
                    f"mcpServers names {found[0]}, which is not set or is a model's key.", "missing"
                )
            return value

        return {key: re.sub(r"\$\{(\w+)\}", secret, value) for key, value in values.items()}


def _stamp(server: McpServer) -> str:
    return hashlib.sha256(msgspec.json.encode(server)).hexdigest()


def _identifier(text: str) -> str:
    return re.sub(r"\W", "_", text, flags=re.ASCII)


def _tool(server: str, remote_name: str, description: str, schema: dict[str, Any]) -> Tool:
    name = _identifier(f"{server}__{remote_name}")[: limits.TOOL_NAME_CHARS]
    parameters = tuple(
        Parameter(
            key,
            annotation=_PYTHON_TYPES.get(str(each.get("type")), ""),
            schema=each,
            default="" if key in schema.get("required", ()) else repr(each.get("default")),
        )
        for key, each in schema.get("properties", {}).items()
        if isinstance(each, dict)
    )
    spelled = (
        p.name + (p.annotation and f": {p.annotation}") + (p.default and f"={p.default}") for p in parameters
    )
    return Tool(
        name,
        encodable(description.strip()) or remote_name,
        f"{name}({', '.join(spelled)})",
        parameters,
        needs=(f"mcp:{server}",),
        server=server,
        remote_name=remote_name,
    )
