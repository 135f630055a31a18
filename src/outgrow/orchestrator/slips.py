"""Calls that a model wrote in another agent's syntax. Left alone, one would pass for an answer."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct

from outgrow.events import CREATE
from outgrow.library.tool import Call
from outgrow.literals import NotLiteral, Reader, parse

# These can be nothing but an attempt at a call, whether or not the rest can be read.
_MARKED = re.compile(
    r"^[ \t]*(?:TOOL: ?(?=\w+\()|CREATE_TOOL:|call:(?=\w+\{)|```tool_(?:code|call)|<tool_call>)", re.M
)
_UNMARKED = re.compile(r"^[ \t]*(?:```(?:json)?\s*)?(?=\{|\[\s*\{)|\A\[?(?=\w+\()", re.MULTILINE)
_FENCE = re.compile(r"^[ \t]*```", re.MULTILINE)
_PYTHON = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
_FUNCTION = re.compile(r"(print\()?(?:default_api\.)?(\w+)([({])")
_CLOSING = re.compile(r"\s*(?:\]|```|</tool_call>|<tool_call\|>)?\s*")
_NAME_KEYS = ("name", "tool", "tool_name", "function", "action")
_ARGUMENT_KEYS = ("arguments", "args", "parameters", "input", "action_input")
_MOST_TRIED = 20


class Slip(Struct, frozen=True):
    start: int
    call: Call | None  # none where it has no one meaning


def slip_in(text: str, is_tool: Callable[[str], bool]) -> Slip | None:
    """One that is not marked as a call counts only if it names a tool and ends the reply."""
    for pattern in (_MARKED, _UNMARKED):
        for found, _ in zip(pattern.finditer(text), range(_MOST_TRIED), strict=False):
            if len(_FENCE.findall(text, 0, found.start())) % 2 == 0:  # otherwise it is being shown
                call = _call_at(text, found.end())
                if pattern is _MARKED or (call and is_tool(call.name)):
                    return Slip(found.start(), call)
    return None


def script_in(text: str) -> Slip | None:
    blocks = list(_PYTHON.finditer(text))
    return (
        Slip(blocks[0].start(), Call("run_python", kwargs={"code": blocks[0][1]}))
        if len(blocks) == 1
        else None
    )


def call_schema(names: Sequence[str]) -> dict[str, Any]:
    """Of the JSON that is read here as a call."""
    properties = {"name": {"enum": list(names)}, "arguments": {"type": "object"}}
    return {"type": "object", "properties": properties, "required": list(properties)}


def _call_at(text: str, position: int) -> Call | None:
    reader = Reader(text, position, wary=True)
    with suppress(NotLiteral):
        if function := reader.match(_FUNCTION):
            call: Call | None = Call(function[2], *reader.arguments(")" if function[3] == "(" else "}"))
            if function[1]:
                reader.expect(")")
        else:
            call = _from_json(reader.value())
        if call and _CLOSING.fullmatch(text, reader.position):
            return Call(CREATE, call.args, call.kwargs) if call.name.upper() == CREATE else call
    return None


def _from_json(value: Any) -> Call | None:
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if not isinstance(value, dict):
        return None
    name, arguments = (
        next((value[k] for k in keys if k in value), None) for keys in (_NAME_KEYS, _ARGUMENT_KEYS)
    )
    if isinstance(name, dict):  # OpenAI nests them
        return _from_json(name)
    arguments = parse(arguments) if isinstance(arguments, str) else arguments
    is_named = isinstance(arguments, dict) and all(isinstance(key, str) for key in arguments)
    return Call(name, kwargs=arguments) if isinstance(name, str) and is_named else None  # type: ignore[arg-type]
