"""orchestration.py: optional `route` and `shape` hooks. They run in the sandbox with no grants."""

import ast
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from outgrow import limits
from outgrow.events import Emit, Notice
from outgrow.library.manifest import stamp
from outgrow.library.source import InvalidCode, parse_python, read_source
from outgrow.library.tool import Call, Tool
from outgrow.sandbox import Sandbox
from outgrow.sandbox.tasks import Task

_ARITY = {"route": 1, "shape": 2}
# Appended to the source, so that one call can try a hook on many inputs.
_EACH = """

def _each(hook, inputs):
    def call(request):
        found = route(request)
        finishes = isinstance(found, tuple | list) and len(found) == 3 and callable(found[2])
        return found[:2] if finishes else found

    def answer(request, result):
        finish = route(request)[2:]
        return [finish[0](result)] if finish else []

    function = {"route": call, "answer": answer}.get(hook) or globals()[hook]
    return [function(*given) for given in inputs]
"""


def hooks_in(source: str) -> set[str]:
    functions = {node.name: node for node in parse_python(source).body if isinstance(node, ast.FunctionDef)}
    found = _ARITY.keys() & functions.keys()
    if not found or any(len(functions[name].args.args) < _ARITY[name] for name in found):
        raise InvalidCode("it must define route(request), shape(tool, result) or both")
    return found


def routes(sandbox: Sandbox, source: str, requests: list[str]) -> list[Call | None]:
    values = _apply(sandbox, source, "route", [(request,) for request in requests])
    try:
        found = msgspec.convert(values, list[tuple[str, dict[str, Any]] | None])
    except msgspec.ValidationError:
        form = '("tool_name", {"argument": value}, function)'
        raise InvalidCode(f"route must return None or {form}, where the function is optional") from None
    return [route and Call(route[0], kwargs=route[1]) for route in found]


def answers(sandbox: Sandbox, source: str, routed: list[tuple[str, object]], plain: str = "") -> list[str]:
    """What each request's route makes of its result. One with no function gives `plain`, or the result."""
    values = _apply(sandbox, source, "answer", routed)
    texts = [
        value[0] if value else plain or str(result) for value, (_, result) in zip(values, routed, strict=True)
    ]
    if not all(isinstance(text, str) for text in texts):
        raise InvalidCode("a route's function must return text")
    return texts


def as_data(tool: Tool | None, result: str) -> object:
    """From its text, which is all that the record has, so that a route meets what it was checked on."""
    with suppress(ValueError, RecursionError):
        return result if tool and tool.returns == "str" else json.loads(result)
    return result


def shapes(sandbox: Sandbox, source: str, results: list[tuple[str, str]]) -> list[str]:
    values = _apply(sandbox, source, "shape", results)
    if not all(value is None or isinstance(value, str) for value in values):
        raise InvalidCode("shape must return text or None")
    return [value or result for value, (_, result) in zip(values, results, strict=True)]


def _apply(sandbox: Sandbox, source: str, hook: str, inputs: list[Any]) -> list[Any]:
    timeout = limits.HOOK_TIME + len(inputs) / 1000
    outcome = sandbox.run(Task(source=source + _EACH, function="_each", args=(hook, inputs), timeout=timeout))
    if outcome.failure or not isinstance(outcome.value, list) or len(outcome.value) != len(inputs):
        raise InvalidCode(f"{hook} failed: {outcome.text[:200]}")
    return outcome.value


class Hooks:
    """A hook that fails is reported, and left alone until its file changes: the ordinary loop takes over."""

    def __init__(self, path: Path, sandbox: Sandbox, emit: Emit) -> None:
        self._path = path
        self._sandbox = sandbox
        self._emit = emit
        self._stamp = ""
        self._source = ""
        self._defined: set[str] = set()

    def route(self, request: str) -> Call | None:
        try:
            return routes(self._sandbox, self._source, [request])[0] if self._has("route") else None
        except InvalidCode as error:
            self._give_up("route", error)
            return None

    def answer(self, request: str, tool: Tool | None, result: str) -> str | None:
        try:
            return answers(self._sandbox, self._source, [(request, as_data(tool, result))], result)[0]
        except InvalidCode as error:  # it may be only this result that the route cannot put into words
            self._emit(Notice(f"{self._path.name} is passed over: {error}"))
            return None

    def shape(self, tool: str, result: str) -> str:
        try:
            return shapes(self._sandbox, self._source, [(tool, result)])[0] if self._has("shape") else result
        except InvalidCode as error:
            self._give_up("shape", error)
            return result

    def _has(self, hook: str) -> bool:
        if (now := stamp(self._path)) != self._stamp:
            self._stamp, self._defined = now, set()
            if now:
                self._source = read_source(self._path)
                self._defined = hooks_in(self._source)
        return hook in self._defined

    def _give_up(self, hook: str, error: InvalidCode) -> None:
        self._defined.discard(hook)
        self._emit(Notice(f"{self._path.name} is passed over: {error}"))
