"""Picks the code out of a model's reply."""

import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress

from outgrow.library.source import InvalidCode, parse_python

_FENCE = re.compile(
    r"""^[ \t]*+(?:`{3,}+[^`\n]*+|~{3,}+[^~\n]*+)$
    |(?<!`)```\w++[ \t]*+$  # one that opens after prose
    |(?<=[^`\s])```\s*+\Z  # and one that closes after code""",
    re.MULTILINE | re.VERBOSE,
)
_CODE_START = re.compile(r"^(import |from \S+ import |tool_\w+\b|def |@)", re.MULTILINE)
_TRAILING_PROSE = re.compile(r"\n\n(?=[A-Z*][^\n=]*(\n|\Z))")


def code_in(reply: str, marker: str) -> str:
    """The first part of a reply that parses and holds the marker; failing that, the likeliest part."""
    reply = reply.replace("\r\n", "\n")
    likely = [textwrap.dedent(part).strip("\n") + "\n" for part in _parts(reply) if marker in part]
    for part in likely:
        with suppress(InvalidCode):
            parse_python(part)
            return part
    return likely[min(1, len(likely) - 1)] if likely else reply


def _parts(reply: str) -> Iterator[str]:
    yield reply
    fences = list(_FENCE.finditer(reply))[:20]
    blocks = _FENCE.split(reply, maxsplit=20)[1::2][::-1]
    # A later block corrects an earlier one, unless it is only a snippet.
    yield from sorted(blocks, key=lambda block: 2 * len(block) < max(map(len, blocks)))
    if len(fences) > 2:  # the code may hold fences of its own
        yield reply[fences[0].end() : fences[-1].start()]
    if not fences and (start := _CODE_START.search(reply)):
        code = reply[start.start() :]
        yield code
        yield from (code[: prose.start()] for prose in list(_TRAILING_PROSE.finditer(code))[:-6:-1])
