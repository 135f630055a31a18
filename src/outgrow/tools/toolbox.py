"""The one `call`, for every tool: built-in, learned or from an MCP server, and building one too."""

import ast
import inspect
import itertools
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from outgrow import limits
from outgrow.errors import Halt, OutgrowError
from outgrow.events import CREATE, CallFinished, CallStarted, Change
from outgrow.keys import Keys
from outgrow.library import validation
from outgrow.library.index import Fault
from outgrow.library.registry import ToolRegistry
from outgrow.library.tool import BadArguments, Call, Tool
from outgrow.literals import as_json
from outgrow.paths import Home
from outgrow.sandbox import Sandbox
from outgrow.sandbox.tasks import Evidence, HttpReply
from outgrow.text import encodable, one_line, truncate_middle
from outgrow.tools.access import FileAccess
from outgrow.tools.builtins.general import General
from outgrow.tools.builtins.machine import MachineTool
from outgrow.tools.builtins.reading import ReadingTools
from outgrow.tools.builtins.running import RunningTools
from outgrow.tools.builtins.web import WebTools
from outgrow.tools.builtins.writing import WritingTools
from outgrow.tools.confinement import Confinement
from outgrow.tools.mcp_client import McpServers
from outgrow.tools.output import Output
from outgrow.tools.result import ToolFailure, ToolResult
from outgrow.tools.run import Run
from outgrow.tools.skills import Skills

Review = Callable[[Run, Call, ToolResult], ToolResult]
_BEYOND_STAGING = (CREATE, "repair_tool", "remove_tool", "remember", "schedule", "run_on_machine")
# All that a short list explains. The others are only named, and a wrong call gives their signature.
_EVERYDAY = ("run_python", "run_bash", "read_file", "write_file", "edit_file")
_INTERRUPTED = (
    "The user stopped this call before it ended. Its staged changes to files were dropped; all else stands."
)
_READ_ONLY = ("datetime_now", "list_files", "read_file", "search_files")


class Listed(NamedTuple):
    tool: Tool
    line: str


class Toolbox:
    def __init__(self, home: Home, keys: Keys, registry: ToolRegistry, sandbox: Sandbox) -> None:
        self.registry = registry
        self.confinement = Confinement(home, keys, registry, sandbox, self.call)
        self.access = FileAccess(sandbox.policy)
        self._reading = ReadingTools(self.access, self.confinement)
        self.servers = McpServers(home, keys, registry.index, self.access.workspace)
        self.skills = Skills(sandbox.policy, registry)
        self._keys = keys
        self._methods: dict[str, Callable[..., str | ToolResult]] = {}
        self.add(
            self._reading,
            WritingTools(self.access, keys, self.confinement),
            MachineTool(self.access.workspace, keys),
            RunningTools(self.confinement),
            WebTools(self.confinement),
            General(self.search),
        )

    def add(self, *owners: object) -> None:
        """Take those of their methods that have the names of built-in tools."""
        for name, owner in itertools.product((*validation.BUILT_IN, CREATE), owners):
            if method := getattr(owner, name.lower(), None):
                self._methods[name] = method

    def call(self, run: Run, call: Call, review: Review | None = None, *, whole: bool = False) -> ToolResult:
        """Re-entrant: a tool may call others. `review` has the last word on the result, within the call.

        Secrets are masked in the result, unless it goes to another tool or is wanted `whole`.
        """
        tool, began = run.draft.tool if run.draft else self.get(call.name), time.monotonic()
        inner = replace(run, call_id=next(run.call_ids))
        output = Output(inner.emit, self._keys.mask)
        inner = replace(inner, watch=output.watch)
        arguments = tool.named(call.args, call.kwargs) if tool else call.kwargs
        run.emit(CallStarted(call.name, self._keys.masked(as_json(arguments)), inner.call_id))

        def finish(
            text: str, failure: str, stored: Sequence[Path] = (), changes: Sequence[Change] = ()
        ) -> None:
            latency, files = time.monotonic() - began, tuple(map(str, stored))
            lost = tuple(map(self._shown, changes)) if run.dry_run else ()
            run.emit(CallFinished(call.name, not failure, text, latency, failure, inner.call_id, files, lost))

        try:
            raw = (
                self._perform(inner, tool, call) if tool else ToolResult(self.not_found(call.name), "unknown")
            )
            result = self.masked(raw)
            if tool and not run.draft and result.failure != "arguments":
                self._note(tool, call, result)
            result = review(inner, call, result) if review else result
        except (Halt, OutgrowError) as stop:
            finish(str(stop), "halted")
            raise
        except KeyboardInterrupt:
            result = self.masked(ToolResult(_INTERRUPTED, "failed", printed=output.text))
            result = review(inner, call, result) if review else result
            finish(result.text, "interrupted", result.stored)
            raise
        recorded = result.text if review else truncate_middle(result.text, limits.INLINE_CHARS)
        finish(recorded, result.failure, result.stored, raw.changes)
        if whole or run.caller:
            return replace(raw, text=encodable(raw.text), printed=encodable(raw.printed))
        return result

    def preview(self, run: Run, path: Path, rows: bool) -> ToolResult:
        return self.masked(self._reading.preview(run, path, rows))

    def first_page(self, run: Run, path: Path) -> ToolResult:
        """Of a file that comes with a request. No model asked for it, so it is not a call."""
        try:
            return self.masked(self._reading.read_file(run, self.access.shown(path)))
        except (ToolFailure, OutgrowError, OSError) as error:
            return ToolResult(encodable(str(error)), "failed")

    def masked(self, result: ToolResult) -> ToolResult:
        mask = self._keys.masker()

        def clean(text: str) -> str:
            return encodable(mask(text))

        text, found = clean(result.text), result.evidence
        replies = tuple(
            HttpReply(clean(r.url), r.status, clean(r.body), clean(r.headers)) for r in found.replies
        )
        return replace(
            result,
            text=text,
            value=result.value if text == result.text else None,
            printed=clean(result.printed),
            evidence=Evidence(found.exception, clean(found.traceback), clean(found.values), replies),
        )

    def _shown(self, change: Change) -> Change:
        path, source = (encodable(self._keys.mask(name)) for name in (change.path, change.source))
        return replace(change, path=path, source=source)

    def _perform(self, run: Run, tool: Tool, call: Call) -> ToolResult:
        try:
            args, kwargs = tool.bind(call.args, call.kwargs)
            result = self._dispatch(run, tool, Call(tool.name, args, kwargs))
        except BadArguments as error:
            advice = (
                f". Put {text} in a fenced block after the tag" if (text := tool.text_lacking(call)) else ""
            )
            text = f"{error}. The signature is {tool.signature}{tool.notes}{advice}"
            return ToolResult(text, "arguments", repeatable=True)
        except ToolFailure as failure:
            never_began = failure.kind == "declined" or run.draft is not None
            result = ToolResult(str(failure), failure.kind, repeatable=never_began)
        if result.failure == "declined" and not run.reasons:
            return replace(
                result,
                text=f"{result.text} Do not try another way to do the same, unless the user names one.",
            )
        while run.reasons and not run.caller:
            result = replace(result, text=f"{result.text}\nThe user's reason: {run.reasons.pop(0)}")
        return result

    def _note(self, tool: Tool, call: Call, result: ToolResult) -> None:
        self.registry.index.count_call(tool.name, result.ok)
        if result.is_fault and not self.is_built_in(tool.name):
            made = Call(tool.name, tuple(as_json(call.args)), as_json(call.kwargs))
            kept = made if self._keys.masked(made) == made else None  # a repair makes the call again
            said = truncate_middle(result.text, limits.SAMPLE_CHARS)
            self.registry.index.note_fault(tool.name, Fault(kept, said, result.evidence))

    def _dispatch(self, run: Run, tool: Tool, call: Call) -> ToolResult:
        if tool.server or (tool.name in _BEYOND_STAGING and self.is_built_in(tool.name)):
            run.check_real("build a tool: use run_python" if tool.name == CREATE else f"call {tool.name}")
        if tool.server:
            return self.servers.call(run, tool, tool.named(call.args, call.kwargs))
        if not run.draft and (skill := self.skills.get(tool.name)):
            return self.skills.open(run, skill)
        if run.draft or not self.is_built_in(tool.name):
            return self.confinement.run_learned(run, tool, call)
        try:
            result = self._methods[tool.name](self.skills.for_call(run, call), *call.args, **call.kwargs)
        except OSError as error:
            raise ToolFailure(f"{error.filename}: {error.strerror}.", "missing") from None
        return ToolResult(result) if isinstance(result, str) else result

    @cached_property
    def _described(self) -> dict[str, Tool]:
        return {name: _description(name, method) for name, method in self._methods.items()}

    @property
    def built_in(self) -> dict[str, Tool]:
        """Less the making of a tool, which has a tag of its own."""
        return {
            name: tool for name, tool in self._described.items() if name != CREATE and self.is_built_in(name)
        }

    def text_lacking(self, call: Call) -> str:
        tool = self.get(call.name)
        return tool.text_lacking(call) if tool else ""

    def is_built_in(self, name: str) -> bool:
        return name in self._methods and (name in validation.RESERVED or not self.registry.get(name))

    def get(self, name: str) -> Tool | None:
        if skill := self.skills.get(name):
            return skill.tool
        return self._described[name] if self.is_built_in(name) else self.registry.get(name)

    def search(self, text: str, count: int) -> list[Tool]:
        return self.registry.index.search(text, count, self.skills.offered())

    def names(self) -> list[str]:
        """The newest first, and the built-in ones last."""
        self.registry.refresh()
        return [
            *self.registry.index.origins(),
            *(name for name in validation.BUILT_IN if self.is_built_in(name)),
        ]

    def for_request(self, request: str, in_use: Sequence[str] = (), *, short: bool = False) -> list[Listed]:
        """What the prompt has room for: tools that are in use, then the best matches, then the newest."""
        self.registry.refresh()
        index, count = self.registry.index, limits.TOOLS_IN_FULL if short else limits.TOOLS_IN_PROMPT
        used = filter(None, map(self.registry.get, in_use))
        skills = self.skills.offered()
        found = (*used, *index.search(request, count, skills), *index.newest(count), *skills.values())
        ranked = {tool.name: tool for tool in found}
        chosen, room = [], limits.TOOL_LIST_SIZE
        for rank, tool in enumerate(list(ranked.values())[:count]):
            line = (
                tool.line
                if rank < limits.TOOLS_IN_FULL or len(ranked) <= limits.TOOLS_FOUND
                else tool.short_line
            )
            if (room := room - len(ascii(line))) < 0:
                break
            chosen.append(Listed(tool, line))
        lines = {name: f"{name}(…)" for name in self.built_in if short and name not in _EVERYDAY}
        return [*(Listed(tool, lines.get(name, tool.line)) for name, tool in self.built_in.items()), *chosen]

    def why_not_routed(self, run: Run, call: Call) -> str:
        """Empty for a well-formed call of a tool that neither has nor wants a grant."""
        if not (tool := self.get(call.name)):
            return f"there is no tool {one_line(call.name, 64)}"
        if self.skills.get(tool.name) or (self.is_built_in(tool.name) and tool.name not in _READ_ONLY):
            return f"only the model may call {tool.name}"
        if run.grants.stored(tool.name):
            return f"{tool.name} has a grant, which `outgrow tools revoke {tool.name}` takes back"
        try:
            tool.bind(call.args, call.kwargs)
            wanted = self.confinement.needs_of(tool.name, tool.uses, tool.needs)
        except (BadArguments, ToolFailure) as error:
            return str(error).rstrip(".")
        return f"{tool.name} needs a grant" if wanted else ""

    def not_found(self, name: str) -> str:
        """What to say of a name that no tool has."""
        import difflib

        similar = [tool.name for tool in self.search(name, 3)]
        spelled = difflib.get_close_matches(name[:100], self.names())
        lines = [tool.line for tool in map(self.get, dict.fromkeys(spelled + similar)) if tool]
        nearest = " The nearest are:\n" + "\n".join(lines) if lines else ""
        return f"There is no tool {name}.{nearest}"


def _description(name: str, method: Callable[..., object]) -> Tool:
    _, *parameters = inspect.signature(method).parameters.values()
    function = ast.parse(f"def {name}{inspect.Signature(parameters)}: ...").body[0]
    assert isinstance(function, ast.FunctionDef)
    return validation.describe(name, " ".join((method.__doc__ or "").split()), function)
