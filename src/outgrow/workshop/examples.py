"""Turns the examples in the user's own words into tests, with no model in between."""

import builtins
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct

from outgrow import limits
from outgrow.library.tool import BadArguments, Tool
from outgrow.literals import NotLiteral, Reader, parse, spelled_call

PREFIX = "test_the_users_example"
_START = re.compile(r"""(?<![\w.'")\]])(?:(?P<name>[^\W\d]\w*)\(|(?=["'\[\d-]))""")
_YIELDS = re.compile(
    r"`?\s*(?:#\s*)?(?:==>|->|=>|\u2192|\u279e"
    r"|(?:should|must) (?:be|give|return|equal|become)|gives|returns|becomes)\s*`?"
)
_EQUALS = re.compile(r"`?\s*(?:#\s*)?(?:==?|is\b|equals\b)\s*`?")
_IS_EQUAL = re.compile(r"`?\s*==\s*`?")
_ENDS = re.compile(r"`?[ \t]*(?:$|[;)#]|[.,!](?!\d)|(?:and|for example)\b)", re.MULTILINE)
_NEW_CLAUSE = re.compile(
    r"(?:^|[:;,(.`]|\b(?:and|so|that|example|like|but))\s*\Z", re.IGNORECASE | re.MULTILINE
)
_COMPLAINT = re.compile(
    r"`?[ ,.]*(?:but|not|instead|(?:which|that) is|wrong|(?:and |when )?(?:it )?should)\b", re.I
)
_CHECK = """
def _as_the_user_said(result, expected):
    if isinstance(expected, float) and isinstance(result, (int, float)):
        decimals = repr(expected).partition(".")[2]  # people round what they write
        return abs(result - expected) <= (0.5 * 10 ** -len(decimals) if decimals.strip("0") else 1e-9)
    if isinstance(expected, (list, tuple)) and isinstance(result, (list, tuple)):
        return len(result) == len(expected) and all(map(_as_the_user_said, result, expected))
    return result == expected or str(result) == str(expected)
"""


class _Example(Struct):
    name: str  # of the function, where the user wrote a call
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    expected: Any


def tests_for(request: str, tool: Tool, *, complaint: bool = False) -> str:
    """Where the request is a complaint, "f(2) gives 5" is what went wrong, so only "should" counts."""
    examples = list(_examples(request, complaint))
    names = {example.name for example in examples} - {"", *set(dir(builtins)) - {tool.name}}
    # The coder chose the tool's name, so the user's one name for a function stands for it too.
    meant = {"", tool.name} if tool.name in names or len(names) > 1 else {"", *names}
    assertions = {}
    for example in examples:
        with suppress(BadArguments):
            args, kwargs = tool.bind(example.args, example.kwargs)
            # A bare "a -> b" may be about something else, and is if this tool cannot return b.
            possible = example.name or not isinstance(example.expected, str) or tool.returns in ("", "str")
            if example.name in meant and possible and _is_literal((args, kwargs)):
                call = spelled_call("tool_func", args, kwargs)
                assertions[call] = f"    assert _as_the_user_said({call}, {example.expected!r})\n"
    tests = [
        f"def {PREFIX}_{n}():\n{body}"
        for n, body in enumerate(list(assertions.values())[: limits.USER_EXAMPLES], start=1)
    ]
    return "\n\n".join([_CHECK.lstrip(), *tests]) if tests else ""


def _examples(text: str, complaint: bool) -> Iterator[_Example]:
    # Beside a question, "f(5) = 100" may be the very claim that is in doubt.
    position, equals = 0, _IS_EQUAL if "?" in text else _EQUALS
    while start := _START.search(text, position):
        reader, position = Reader(text, start.end()), start.end() + 1
        with suppress(NotLiteral):
            args, kwargs = reader.arguments(")") if start["name"] else ((reader.value(),), {})
            position, before = reader.position, text[max(0, start.start() - 12) : start.start()]
            link = reader.match(_YIELDS) or (reader.match(equals) if start["name"] else None)
            doctest = before.endswith(">>> ") and text[position:].lstrip(" ").startswith("\n")
            # A bare value must open its clause: in "2 and 3 gives 5", 3 alone does not give 5.
            alone = start["name"] or (
                _NEW_CLAUSE.search(before) and not re.search(r"[\d\"'\]],? (and )?\Z", before)
            )
            if (link or doctest) and alone:
                expected = reader.value()
                wished = link and re.search("should|must", link[0])
                disowned = not wished and (complaint or _COMPLAINT.match(text, reader.position))
                if _ENDS.match(text, reader.position) and not disowned:
                    yield _Example(start["name"] or "", args, kwargs, expected)
                    text = text[: reader.position] + ";" + text[reader.position + 1 :]
                position = reader.position


def _is_literal(value: Any) -> bool:
    try:
        return bool(parse(repr(value)) == value)
    except NotLiteral:
        return False
