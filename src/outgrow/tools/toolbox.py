"""The one `call`, for every tool: built-in, learned or from an MCP server, and building one too."""

import ast
import inspect
import itertools
import time
from collections.abc import Callable, Sequence
from functools import cached_property

from msgspec.structs import replace

from outgrow import limits
from outgrow.errors import Halt, OutgrowError
from outgrow.events import CREATE, CallFinished, CallStarted
from outgrow.keys import Keys
from outgrow.library import validation
from outgrow.library.registry import ToolRegistry
from outgrow.library.tool import BadArguments, Call, Tool
from outgrow.literals import as_json, spelled_call
from outgrow.paths import Home
from outgrow.sandbox import Sandbox
from outgrow.text import encodable, one_line, truncate_middle
from outgrow.tools.access import FileAccess
from outgrow.tools.builtins.confined import Confined
from outgrow.tools.builtins.general import General
from outgrow.tools.builtins.reading import ReadingTools
from outgrow.tools.builtins.writing import WritingTools
from outgrow.tools.confinement import Confinement
from outgrow.tools.mcp_client import McpServers
from outgrow.tools.result import ToolFailure, ToolResult
from outgrow.tools.run import Run

Review = Callable[[Run, Call, ToolResult], ToolResult]
_READ_ONLY = ("datetime_now", "list_files", "read_file", "search_files")


class Toolbox:
    def __init__(self, home: Home, keys: Keys, registry: ToolRegistry, sandbox: Sandbox) -> None:
        self.registry = registry
        self.confinement = Confinement(home, keys, registry, sandbox)
        self.access = FileAccess(sandbox.policy)
        self.reading = ReadingTools(self.access, self.confinement)
        self.servers = McpServers(home, keys, registry.index)
        self._keys = keys
        self._methods: dict[str, Callable[..., str | ToolResult]] = {}
        self.add(
            self.reading, WritingTools(self.access, keys), Confined(self.confinement), General(registry.index)
        )

    def add(self, *owners: object) -> None:
        """Take those of their methods that have the names of built-in tools."""
        for name, owner in itertools.product((*validation.BUILT_IN, CREATE), owners):
            if method := getattr(owner, name.lower(), None):
                self._methods[name] = method

    def call(self, run: Run, call: Call, review: Review | None = None) -> ToolResult:
        """Re-entrant: a tool may call others. `review` has the last word on the result, within the call."""
        tool, began = self.get(call.name), time.monotonic()
        inner = replace(run, call_id=next(run.call_ids))
        arguments = tool.named(call.args, call.kwargs) if tool else call.kwargs
        run.emit(CallStarted(call.name, as_json(arguments), inner.call_id))

        def finish(ok: bool, text: str, failure: str) -> None:
            run.emit(CallFinished(call.name, ok, text, time.monotonic() - began, failure, inner.call_id))

        try:
            result = (
                self._perform(inner, tool, call) if tool else ToolResult(self.not_found(call.name), "unknown")
            )
            result = review(inner, call, result) if review else result
        except (Halt, OutgrowError) as stop:
            finish(False, str(stop), "halted")
            raise
        finish(
            result.ok,
            result.text if review else truncate_middle(result.text, limits.INLINE_CHARS),
            result.failure,
        )
        return result

    def _perform(self, run: Run, tool: Tool, call: Call) -> ToolResult:
        try:
            args, kwargs = tool.bind(call.args, call.kwargs)
            result = self._dispatch(run, tool, Call(tool.name, args, kwargs))
        except BadArguments as error:
            return ToolResult(f"{error}. The signature is {tool.signature}", "arguments")
        except ToolFailure as failure:
            result = ToolResult(str(failure), failure.kind)
        if (masked := encodable(self._keys.mask(result.text))) != result.text:
            result = replace(result, text=masked, value=None)
        self.registry.index.count_call(tool.name, result.ok)
        if result.is_fault:
            spelled = truncate_middle(spelled_call("tool_func", call.args, call.kwargs), limits.SAMPLE_CHARS)
            self.registry.index.note_fault(tool.name, f"{spelled} failed with: {one_line(result.text, 300)}")
        return result

    def _dispatch(self, run: Run, tool: Tool, call: Call) -> ToolResult:
        if tool.server:
            return self.servers.call(run, tool, tool.named(call.args, call.kwargs))
        if tool.name not in self._methods:
            return self.confinement.run_learned(run, tool, call)
        try:
            result = self._methods[tool.name](run, *call.args, **call.kwargs)
        except OSError as error:
            raise ToolFailure(f"{error.filename}: {error.strerror}.", "missing") from None
        return ToolResult(result) if isinstance(result, str) else result

    @cached_property
    def _described(self) -> dict[str, Tool]:
        return {name: _description(name, method) for name, method in self._methods.items()}

    @property
    def built_in(self) -> dict[str, Tool]:
        """Less the making of a tool, which has a tag of its own."""
        return {name: tool for name, tool in self._described.items() if name != CREATE}

    def get(self, name: str) -> Tool | None:
        return self._described[name] if name in self._methods else self.registry.get(name)

    def names(self) -> list[str]:
        """The newest first, and the built-in ones last."""
        self.registry.refresh()
        return [*self.registry.index.origins(), *(name for name in self._methods if name != CREATE)]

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

    def may_route(self, run: Run, call: Call) -> bool:
        """Whether this is a well-formed call of a tool that neither has nor wants a grant."""
        tool = self.get(call.name)
        if not tool or tool.needs or run.grants.stored(call.name):
            return False
        try:
            tool.bind(call.args, call.kwargs)
        except BadArguments:
            return False
        return call.name in _READ_ONLY or call.name not in self._methods

    def not_found(self, name: str) -> str:
        """What to say of a name that no tool has."""
        import difflib

        similar = [tool.name for tool in self.registry.index.search(name, 3)]
        spelled = difflib.get_close_matches(name[:100], self.names())
        lines = [tool.line for tool in map(self.get, dict.fromkeys(spelled + similar)) if tool]
        nearest = " The nearest are:\n" + "\n".join(lines) if lines else ""
        return f"There is no tool {name}.{nearest}"


def _description(name: str, method: Callable[..., object]) -> Tool:
    _, *parameters = inspect.signature(method).parameters.values()
    function = ast.parse(f"def {name}{inspect.Signature(parameters)}: ...").body[0]
    assert isinstance(function, ast.FunctionDef)
    return validation.describe(name, method.__doc__ or "", function)
