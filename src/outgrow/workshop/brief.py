"""What the coder and the tester are both told, and how their code is picked out of a reply."""

import re
import textwrap
from collections.abc import Callable, Iterator
from contextlib import suppress

from msgspec import Struct, field

from outgrow import limits
from outgrow.events import Role
from outgrow.library.source import InvalidCode, parse_python
from outgrow.models.messages import Message, Prompt, Reply
from outgrow.prompts import prompt
from outgrow.text import truncate_middle

Ask = Callable[[Role, Prompt], Reply]

_FENCE = re.compile(r"^[ \t]*+(?:`{3,}+|~{3,}+)[\w+-]*+[ \t]*+$|(?<=[^`\s])```\s*+\Z", re.MULTILINE)
_CODE_START = re.compile(r"^(import |from \S+ import |tool_\w+\b|def |@)", re.MULTILINE)
_TRAILING_PROSE = re.compile(r"\n\n(?=[A-Z*][^\n=]*(\n|\Z))")


class Brief(Struct, frozen=True):
    request: str  # the user's own words
    task: str
    files: dict[str, bytes] = field(default_factory=dict)
    pages: dict[str, str] = field(default_factory=dict)  # by URL
    origins: dict[str, str] = field(default_factory=dict)  # of each sample that goes by another name

    def prompt(self, role: Role, *more: str) -> Prompt:
        request = truncate_middle(self.request, limits.INLINE_CHARS) if self.request != self.task else ""
        parts = [
            request and f"The user's request:\n{request}",
            f"The task:\n{truncate_middle(self.task, limits.INLINE_CHARS)}",
            *(_sample(name, content, self.origins.get(name, "")) for name, content in self.files.items()),
            *(f"The start of the reply from {url}:\n{fenced(text)}" for url, text in self.pages.items()),
            *more,
        ]
        return Prompt(prompt(role), [Message("user", "\n\n".join(filter(None, parts)))])


def _sample(name: str, content: bytes, origin: str) -> str:
    # What cannot be seen is spelled out: a BOM or a stray byte is just what breaks a tool.
    text = content.decode(errors="backslashreplace").replace("\ufeff", "\\ufeff").replace("\0", "\\0")
    line_ends = " (its lines end in CRLF)" if "\r\n" in text else ""
    place = f"{origin}, which tests must open as {name}" if origin else name
    return f"A sample of the file {place}{line_ends}:\n{fenced(text.replace(chr(13), ''))}"


def fenced(text: str) -> str:
    return f"````\n{text.rstrip()}\n````"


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
