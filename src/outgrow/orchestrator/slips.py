"""Calls that a model wrote in another agent's syntax. Left alone, one would pass for an answer."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from msgspec import Struct

from outgrow.events import CREATE
from outgrow.library.tool import Call
from outgrow.literals import NotLiteral, Reader, parse

CODE = re.compile(
    r"^[ \t]*(?P<fence>`{3,}+(?=[^`\n]*$)|~{3,}+)(?s:.*?)(?:^[ \t]*(?P=fence)[`~]*[ \t\r]*$|\Z)"
    r"|(?<!`)(?P<ticks>`++)[^\n]*?(?<!`)(?P=ticks)(?!`)",
    re.MULTILINE,
)
# These can be nothing but an attempt at a call, whether or not the rest can be read.
_MARKED = re.compile(
    r"^[ \t]*(?:TOOL: ?(?=\w+\()|CREATE_TOOL:|call:(?=\w+\{)|```tool_(?:code|call)|<tool_call>)", re.M
)
_UNMARKED = re.compile(
    r"^[ \t]*(?:```(?:json)?\s*)?(?=\{|\[\s*\{)|\A\[?(?=\w+\()|<tool_call>|\bcall:(?=\w+\{)", re.MULTILINE
)
_FENCE = re.compile(r"^[ \t]*```", re.MULTILINE)
_PYTHON = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
_FUNCTION = re.compile(r"(print\()?(?:default_api\.)?(\w+)([({])")
_CLOSING = re.compile(r"\s*(?:\]|```|</tool_call>|<tool_call\|>)?\s*")
_NAME_KEYS = ("name", "tool", "tool_name", "function", "action")
_ARGUMENT_KEYS = ("arguments", "args", "parameters", "params", "input", "tool_input", "action_input")
_MOST_TRIED = 20

# The places in which a tool's name is being called: after some agent's markup, in JSON, and on its own line.
_AFTER_MARKUP = re.compile(
    r"(?:<[\w|:]{0,20}(?:tool|function|invoke|python_tag)\w{0,20}|(?:TOOL|CALLS?)(?=[:\]])|\bcall(?=:\w+\{)"
    r"|\bdefault_api|^Action(?=:.*\s+Action Input:))"
    r"""(?:\W{1,20}(?:name|print))?\W{1,20}(\w+)(?:[({\["'>]|\s*\n(?:<|Action Input:))""",
    re.MULTILINE,
)
_NOTHING_ELSE = re.compile(r'\A(?:```\w*\s+(\w+)\(.*\)\s*```|\{\s*"name":\s*"(\w+)"\s*\})\Z')
_OTHER_OPENER = re.compile(
    r"(?m)^(?:<(\w+)>|\[(\w+): .*\]$|\[(CREATE_TOOL)\]|Action: *(\w+)\()"
    r"|\bto=functions\.(\w+)|\u2581sep\uff5c>(\w+)"
)
_JSON = re.compile(r"^[ \t]*[\[{]", re.MULTILINE)
_NAME_THEN_KEY = re.compile(rf'"(?:{"|".join(_NAME_KEYS)})":\s*"(\w+)",\s*"(\w+)":')
_OWN_LINE = re.compile(r"(?:\A|[.!]\s*\n)\[?(\w+)\(")  # not after a colon, which brings in an example
_LINE_END = re.compile(r"\]?[ \t\r]*$|, \w+\(.*\)\]", re.MULTILINE)
_FENCED_CALL = re.compile(r"\s*```(?:json)?\s+(?:\[\s*)?\{|\s*```\w*\s+(?:print\()?default_api\.")


class Slip(Struct, frozen=True):
    start: int
    call: Call | None  # none where it has no one meaning


def slip_in(text: str, is_tool: Callable[[str], bool], takes: Callable[[str, str], bool]) -> Slip | None:
    """One that is not marked as a call counts only if it names a tool, and runs only if it ends the reply."""

    def is_attempt(part: str) -> bool:
        return any(map(is_tool, islice(_names_called(part, takes), _MOST_TRIED)))

    for pattern in (_MARKED, _UNMARKED):
        for found in islice(pattern.finditer(text), _MOST_TRIED):
            if len(_FENCE.findall(text, 0, found.start())) % 2 == 0:  # otherwise it is being shown
                call = _call_at(text, found.end())
                if pattern is _MARKED or (call and is_tool(call.name)):
                    # The last of several calls must not run without the others.
                    return Slip(found.start(), None if is_attempt(text[: found.start()]) else call)
    return Slip(0, None) if is_attempt(text) else None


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


def _names_called(text: str, takes: Callable[[str, str], bool]) -> Iterator[str]:
    """Whether or not the call can be read. Code is only being shown, but for a call that ends the reply."""
    prose = CODE.sub(lambda c: c[0] if c.end() == len(text) and _FENCED_CALL.match(c[0]) else "…code…", text)
    yield from _AFTER_MARKUP.findall(prose)
    yield from map("".join, _NOTHING_ELSE.findall(text) + _OTHER_OPENER.findall(prose))
    if data := _JSON.search(prose):
        pairs = _NAME_THEN_KEY.findall(prose, data.start())[:_MOST_TRIED]
        yield from (name for name, key in pairs if key in _ARGUMENT_KEYS or takes(name, key))
    for found in islice(_OWN_LINE.finditer(prose), _MOST_TRIED):
        reader = Reader(prose, found.end())
        with suppress(NotLiteral):  # a signature, say
            reader.arguments(")")
            if _LINE_END.match(prose, reader.position):
                yield found[1]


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
