"""Picks the code out of a model's reply."""

import re
import textwrap
from collections.abc import Iterator

from outgrow.library.source import InvalidCode, parse_python

_FENCE = re.compile(
    r"""^[ \t]*+(?:`{3,}+[^`\n]*+|~{3,}+[^~\n]*+)$
    |(?<!`)```\w++[ \t]*+$  # one that opens after prose
    |(?<=[^`\s])```\s*+\Z  # and one that closes after code""",
    re.MULTILINE | re.VERBOSE,
)
_CODE_START = re.compile(r"^(import |from \S+ import |tool_\w+\b|def |@)", re.MULTILINE)
_SETTING = re.compile(r"^(tool_\w+) ?=", re.MULTILINE)
_TEST = re.compile(r"\bdef (test\w*)")
_TRAILING_PROSE = re.compile(r"\n\n(?=[A-Z*][^\n=]*(\n|\Z))")


def module_in(reply: str) -> str:
    """With any setting, such as its first call, that has a block of its own."""
    code = code_in(reply, "def tool_func" if "def tool_func" in reply else "def ")
    return "\n".join([code, *(block for block in _others(reply, code, _SETTING) if "def " not in block)])


def suite_in(reply: str) -> str:
    """Of every block, unless it only repeats tests of the likeliest one."""
    code = code_in(reply, "def test")
    return "\n".join([*_others(reply, code, _TEST), code])


def code_in(reply: str, marker: str) -> str:
    """The first part of a reply that parses and holds the marker; failing that, the likeliest part."""
    likely = [_tidy(part) for part in _parts(reply.replace("\r\n", "\n")) if marker in part]
    return next(filter(_parses, likely), None) or (likely[min(1, len(likely) - 1)] if likely else reply)


def _others(reply: str, code: str, naming: re.Pattern[str]) -> Iterator[str]:
    """The blocks that add to the code. One that defines a name again is another version of it."""
    known = set(naming.findall(code))
    for block in map(_tidy, _blocks(reply.replace("\r\n", "\n"))):
        if (names := naming.findall(block)) and known.isdisjoint(names) and _parses(block):
            known.update(names)
            yield block


def _tidy(part: str) -> str:
    return textwrap.dedent(part).strip("\n") + "\n"


def _parses(code: str) -> bool:
    try:
        parse_python(code)
    except InvalidCode:
        return False
    return True


def _blocks(reply: str) -> list[str]:
    return _FENCE.split(reply, maxsplit=20)[1::2]


def _parts(reply: str) -> Iterator[str]:
    yield reply
    fences = list(_FENCE.finditer(reply))[:20]
    blocks = _blocks(reply)[::-1]
    # A later block corrects an earlier one, unless it is only a snippet.
    yield from sorted(blocks, key=lambda block: 2 * len(block) < max(map(len, blocks)))
    if len(fences) > 2:  # the code may hold fences of its own
        yield reply[fences[0].end() : fences[-1].start()]
    if not fences and (start := _CODE_START.search(reply)):
        code = reply[start.start() :]
        yield code
        yield from (code[: prose.start()] for prose in list(_TRAILING_PROSE.finditer(code))[:-6:-1])
