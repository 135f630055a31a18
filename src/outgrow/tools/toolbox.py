"""Every tool behind one door: built-in, learned or from an MCP server."""

import ast
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from outgrow import limits
from outgrow.events import Emit
from outgrow.keys import Keys
from outgrow.library import validation
from outgrow.library.registry import ToolRegistry
from outgrow.library.tool import BadArguments, Tool
from outgrow.literals import spelled_call
from outgrow.paths import Home
from outgrow.sandbox import Sandbox
from outgrow.text import encodable, one_line, truncate_middle
from outgrow.tools.access import FileAccess
from outgrow.tools.attachments import Attachments
from outgrow.tools.builtins.confined import Confined
from outgrow.tools.builtins.general import General
from outgrow.tools.builtins.reading import ReadingTools
from outgrow.tools.builtins.writing import WritingTools
from outgrow.tools.confinement import Confinement
from outgrow.tools.mcp_client import McpServers
from outgrow.tools.permissions import Permissions
from outgrow.tools.result import ToolFailure, ToolResult
from outgrow.workspace.undo import UndoJournal

_READ_ONLY = ("datetime_now", "list_files", "read_file", "search_files")


class Toolbox:
    def __init__(
        self,
        home: Home,
        keys: Keys,
        registry: ToolRegistry,
        permissions: Permissions,
        sandbox: Sandbox,
        attachments: Attachments,
        emit: Emit,
    ) -> None:
        workspace = sandbox.policy.workspace
        self.registry = registry
        self.permissions = permissions
        self.attachments = attachments
        self.confinement = Confinement(home, keys, registry, permissions, sandbox)
        self.access = FileAccess(workspace, attachments.folder, sandbox.policy, permissions)
        self.journal = UndoJournal(home, workspace)
        self.servers = McpServers(home, keys, registry.index, permissions, emit)
        self._keys = keys
        owners = (
            ReadingTools(self.access),
            WritingTools(self.access, permissions, self.journal, keys),
            Confined(workspace, permissions, self.confinement),
            General(registry.index, permissions, emit),
        )
        self._methods: dict[str, Callable[..., str | ToolResult]] = {
            name: getattr(owner, name)
            for name in validation.BUILT_IN
            for owner in owners
            if hasattr(owner, name)
        }

    @cached_property
    def built_in(self) -> dict[str, Tool]:
        return {name: _described(name, method) for name, method in self._methods.items()}

    def get(self, name: str) -> Tool | None:
        return self.built_in[name] if name in self._methods else self.registry.get(name)

    def names(self) -> list[str]:
        """The newest first, and the built-in ones last."""
        self.registry.refresh()
        return [*self.registry.index.origins(), *self._methods]

    def for_request(self, request: str, in_use: Sequence[str] = ()) -> list[Tool]:
        """What the prompt has room for: tools that are in use, then the best matches, then the newest."""
        self.registry.refresh()
        index, count = self.registry.index, limits.TOOLS_IN_PROMPT
        used = filter(None, map(self.registry.get, in_use))
        ranked = {tool.name: tool for tool in (*used, *index.search(request, count), *index.newest(count))}
        chosen, room = [], limits.TOOL_LIST_SIZE
        for rank, tool in enumerate(list(ranked.values())[:count]):
            if rank >= limits.TOOLS_FOUND:
                tool = replace(tool, description=one_line(tool.description, limits.DESCRIPTION_CHARS // 3))
            if (room := room - len(ascii(tool.line))) < 0:
                break
            chosen.append(tool)
        return [*self.built_in.values(), *chosen]

    def masked(self, content: bytes) -> bytes:
        return self._keys.mask(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def listed_in(self, text: str) -> list[Tool]:
        """The tools whose lines a result holds."""
        return list(filter(None, map(self.get, re.findall(r"^([\w-]+)\(", text, re.MULTILINE))))

    def may_route(self, name: str, kwargs: Mapping[str, Any]) -> bool:
        """Whether this is a well-formed call of a tool that neither has nor wants a grant."""
        tool = self.get(name)
        if not tool or tool.needs or self.permissions.stored(name):
            return False
        try:
            tool.bind((), kwargs)
        except BadArguments:
            return False
        return name in _READ_ONLY or name not in self._methods

    def call(self, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> ToolResult:
        tool = self.get(name)
        if not tool:
            return ToolResult(self.not_found(name), "unknown")
        try:
            seen = self._dispatch(tool, *tool.bind(args, kwargs))
        except BadArguments as error:
            return ToolResult(f"{error}. The signature is {tool.signature}", "arguments")
        except ToolFailure as failure:
            seen = ToolResult(str(failure), failure.kind)
        if (masked := encodable(self._keys.mask(seen.text))) != seen.text:
            seen = replace(seen, text=masked, value=None)
        self.registry.index.count_call(name, seen.ok)
        if seen.is_fault:
            call = truncate_middle(spelled_call("tool_func", args, kwargs), limits.SAMPLE_CHARS)
            self.registry.index.note_fault(name, f"{call} failed with: {one_line(seen.text, 300)}")
        return seen

    def _dispatch(self, tool: Tool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> ToolResult:
        if tool.server:
            return self.servers.call(tool, tool.named(args, kwargs))
        if tool.name not in self._methods:
            return self.confinement.run_learned(tool, args, kwargs)
        try:
            result = self._methods[tool.name](*args, **kwargs)
        except OSError as error:
            raise ToolFailure(f"{error.filename}: {error.strerror}.", "missing") from None
        return ToolResult(result) if isinstance(result, str) else result

    def not_found(self, name: str) -> str:
        """What to say of a name that no tool has."""
        import difflib

        similar = [tool.name for tool in self.registry.index.search(name, 3)]
        spelled = difflib.get_close_matches(name[:100], self.names())
        lines = [tool.line for tool in map(self.get, dict.fromkeys(spelled + similar)) if tool]
        nearest = " The nearest are:\n" + "\n".join(lines) if lines else ""
        return f"There is no tool {name}.{nearest}"


def _described(name: str, method: Callable[..., object]) -> Tool:
    signature = inspect.signature(method).replace(return_annotation=inspect.Signature.empty)
    function = ast.parse(f"def {name}{signature}: ...").body[0]
    assert isinstance(function, ast.FunctionDef)
    return validation.describe(name, method.__doc__ or "", function)
