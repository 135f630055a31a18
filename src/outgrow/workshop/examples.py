"""Turns the examples in the user's own words into tests, with no model in between.

An example has one of four forms: `f(2) == 4`, `f(2) should be 4`, `"a b" -> "a-b"`, or a doctest.
"""

import ast
import builtins
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct

from outgrow import limits
from outgrow.library import validation
from outgrow.library.source import parse_python
from outgrow.library.tool import BadArguments, Tool
from outgrow.literals import NotLiteral, Reader, parse, spelled_call

PREFIX = "test_the_users_example"
# These end the name of a test that may be a misreading.
BY_ARROW = "_by_arrow"  # which can also state a rule
IN_PASSING = "_in_passing"  # as in `f(2) == 5, which is wrong` and `where F(0) = 0`
_START = re.compile(r"""(?<![\w.'")\]])(?:(?P<name>[^\W\d]\w*)\(|(?=["'\[\d-]))""")
_SHOULD = r"should be"
_ARROW = r"==>|->|=>|\u2192|\u279e"
# What follows must not carry the expression on, as `* 2` or `hours` would.
_ENDS = re.compile(r"""`?[ \t]*(?:$|[;)#]|[.,!](?!\d)|\w+ +`?(?:\w+\(|["'\[]))""", re.MULTILINE)
# Nor may it be the end of one, as in `2024-11-15`, `1,250`, `$5` or `2 + f(3)`. A list's bullet is none.
_CARRIED_ON = re.compile(
    r"""(?:[\d'")\]](?:[,:]|[ \t]*[-+*/^%\xd7\xf7][ \t]*)|\w[-/]|[$\xa3\xa5\u20ac#])\Z"""
)
_GOES_ON = re.compile(r"`?, +[^\W\d]++(?!\()(?! +`?\w+\()")  # with words, and not with another example
_AFTER_A_NUMBER = re.compile(r"\d[ \t]\Z")
_AFTER_A_COMPARISON = re.compile(r"(?:(?<![-=])>=?|<=?|!=|[\u2260\u2264\u2265])[ \t]*\Z")
_TYPESET = re.compile(
    r"""(?<!\w)(?:"[^"\n]*"|'[^'\n]*'  # what a string holds is left as it is
    |\u201c(?P<double>[^\u201d\n]*)\u201d
    |\u2018(?P<single>[^\u2019\n]*)\u2019
    |\*\*(?P<bold>\S.*?)\*\*(?!\w))""",
    re.VERBOSE,
)
_DOCSTRING_QUOTES = re.compile(r"\"\"\"|'''")
_READS_ELSEWHERE = frozenset(
    {"open", "read_text", "read_bytes", "read_file", "read_csv", "read_excel", "load_workbook", "connect"}
    | {"glob", "rglob", "iterdir", "listdir", "scandir", "walk", "list_files"}
)
_CHECK = """
def _as_the_user_said(result, expected):
    if not _agrees(result, expected):
        raise AssertionError(f"got {result!r}, expected {expected!r}")
    return True


def _agrees(result, expected):
    if isinstance(expected, float) and isinstance(result, (int, float)):
        decimals = repr(expected).partition(".")[2]  # people round what they write
        return abs(result - expected) <= (0.5 * 10 ** -len(decimals) if decimals.strip("0") else 1e-9)
    if isinstance(expected, (list, tuple)) and isinstance(result, (list, tuple)):
        return len(result) == len(expected) and all(map(_agrees, result, expected))
    return result == expected or str(result) == str(expected)
"""


class _Example(Struct):
    name: str  # of the function, where the user wrote a call
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    expected: Any
    doubt: str = ""
    is_limit: bool = False  # of a range, as in `>= 80 -> 'B'`


def tests_for(request: str, source: str, *, complaint: bool = False) -> str:
    """In a complaint "f(2) == 5" may be what went wrong, so only "should be" counts."""
    tool = validation.read_tool(source)
    examples = list(_examples(request, complaint))
    names = {example.name for example in examples} - {"", *set(dir(builtins)) - {tool.name}}
    # The coder chose the tool's name, so the user's one name for a function stands for it too.
    meant = {"", tool.name} if tool.name in names or len(names) > 1 else {"", *names}
    by_call: dict[str, list[_Example]] = {}
    for example in examples:
        with suppress(BadArguments):
            args, kwargs = tool.bind(example.args, example.kwargs)
            possible = example.name or _could_map(tool, source, example.expected)
            if example.name in meant and possible and _is_literal((args, kwargs)):
                by_call.setdefault(spelled_call("tool_func", args, kwargs), []).append(example)
    # An input with two outputs is where two ranges meet, as in `up to 5 -> 4.90, over 5 -> 9.90`.
    plain = [
        (call, said[0])
        for call, said in by_call.items()
        if all(each.expected == said[0].expected and not each.is_limit for each in said)
    ]
    tests = [
        f"def {PREFIX}_{n}{example.doubt}():\n    assert _as_the_user_said({call}, {example.expected!r})\n"
        for n, (call, example) in enumerate(plain[: limits.USER_EXAMPLES], start=1)
    ]
    return "\n\n".join([_CHECK.lstrip(), *tests]) if tests else ""


def _could_map(tool: Tool, source: str, expected: Any) -> bool:
    """A bare "a -> b" is about the data, not the call, if the tool reads files or cannot return b."""
    calls = (node.func for node in ast.walk(parse_python(source)) if isinstance(node, ast.Call))
    called = {ast.unparse(function).rpartition(".")[2] for function in calls}
    fits = not isinstance(expected, str) or tool.returns in ("", "str")
    return fits and not tool.needs and called.isdisjoint(_READS_ELSEWHERE)


def _examples(text: str, complaint: bool) -> Iterator[_Example]:
    text = _DOCSTRING_QUOTES.sub("\n", text.replace("\r\n", "\n"))
    yield from () if complaint else _doctests(text)
    text = _TYPESET.sub(_plain, text)
    # Beside a question, "f(5) = 100" may be the very claim that is in doubt.
    after_call = [_SHOULD] if complaint else [_SHOULD, _ARROW, "==" if "?" in text else "==?"]
    links = {True: _link(after_call), False: _link([] if complaint else [_ARROW])}
    position = 0
    while start := _START.search(text, position):
        reader, position = Reader(text, start.end(), wary=True), start.end() + 1
        name = start["name"] or ""
        with suppress(NotLiteral):
            args, kwargs = reader.arguments(")") if name else ((reader.value(),), {})
            if link := reader.match(links[bool(name)]):
                expected = reader.value()
                before = text[max(0, start.start() - 10) : start.start()]
                is_part = _CARRIED_ON.search(before) or (start[0] == "" and _AFTER_A_NUMBER.search(before))
                if _ENDS.match(text, reader.position) and not is_part:
                    is_limit = not name and bool(_AFTER_A_COMPARISON.search(before))
                    is_aside = link[0].strip("` ") == "=" or _GOES_ON.match(text, reader.position)
                    doubt = IN_PASSING * bool(is_aside and not complaint) if name else BY_ARROW
                    yield _Example(name, args, kwargs, expected, doubt, is_limit)
            # A quote that spans lines is an apostrophe, and what it seems to hold may be examples.
            if name or "\n" not in text[start.end() : reader.position].strip():
                position = reader.position


def _plain(typeset: re.Match[str]) -> str:
    """With straight quotes for curly ones, and without Markdown's bold."""
    if typeset["bold"]:
        return _TYPESET.sub(_plain, typeset["bold"])
    quote = {"double": '"', "single": "'"}.get(typeset.lastgroup or "")
    return f"{quote}{typeset[0][1:-1]}{quote}" if quote else typeset[0]


def _doctests(text: str) -> Iterator[_Example]:
    """People indent them anyhow, and may begin one in the middle of a line."""
    for block in text.split(">>> ")[1:]:
        from doctest import DocTestParser

        with suppress(ValueError):
            found, *_ = DocTestParser().get_examples(">>> " + "\n".join(map(str.strip, block.split("\n"))))
            call = Reader(found.source)
            is_printed = call.take("print(")
            if (start := call.match(_START)) and start["name"]:
                args, kwargs = call.arguments(")")
                if found.source[call.position :].strip() == ")" * is_printed:
                    yield _Example(start["name"], args, kwargs, _wanted(found.want, is_printed))


def _wanted(text: str, is_printed: bool) -> Any:
    """Raises ValueError. Only one printed line counts: a second may be prose, or have lost its indent."""
    if is_printed:
        (line,) = text.partition("```")[0].splitlines()
        return line
    value = (reader := Reader(text)).value()
    if not _ENDS.match(text, reader.position):
        raise reader.unexpected("the end")
    return value


def _link(forms: list[str]) -> re.Pattern[str]:
    return re.compile(rf"`?\s*(?:#\s*)?(?:{'|'.join(forms) or '(?!)'})\s*`?")


def _is_literal(value: Any) -> bool:
    try:
        return bool(parse(repr(value)) == value)
    except NotLiteral:
        return False
