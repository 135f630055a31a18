"""Markdown as highlighting. A reply is as likely to hold a crontab, a glob or a diff, so its marks stay.

Only a table's rules, a block's fences, and the marks around plainly bold words are taken away.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich import box
from rich.console import Console, ConsoleOptions, RenderResult
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from outgrow.text import visible

_BLOCKS = MarkdownIt("zero").enable(["fence", "table"])
_MARKED = re.compile(
    r"""(?x) (?<![^\s(\[*_/])(?P<ticks>`++) (?P<code>.+?) (?<!`)(?P=ticks)(?!`)
      | (?<![^\s("']) \*\* (?P<bold>(?![\s*/.])(?:[^*]|\*(?!\*))+?) (?<![\s/]) \*\* (?![\w*/]|\.\w)"""
)
_LEAD = re.compile(r" *(?:(?:[-*+>]|\d+[.)]) +)?")
_HEADING = re.compile(r"#{1,6} ")
_CELL_EDGE = re.compile(r"(?<!\\)\|")


def highlighted(code: str, syntax: str) -> Text:
    text = Syntax(code, syntax, theme="ansi_dark", tab_size=0).highlight(code)
    text.rstrip()
    return text


class Rendered:
    """One or more blocks, with no blank lines around them."""

    def __init__(self, text: str) -> None:
        self._text = visible(text).replace("\r\n", "\n").strip("\n").rstrip()

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        lines, done = self._text.split("\n"), 0
        for (start, end), block in self._blocks(lines):
            if isinstance(block, Table) and _is_too_wide(block, console, options):
                continue
            for line in lines[done:start]:
                yield from _wrapped(line, console, options.max_width, _styled)
            # Code is left for the terminal to fold, so that a copy of it has its own lines and tabs.
            yield from block.render(console, end="\n") if isinstance(block, Text) else [block]
            done = end
        for line in lines[done:]:
            yield from _wrapped(line, console, options.max_width, _styled)

    def _blocks(self, lines: list[str]) -> Iterator[tuple[list[int], Text | Table]]:
        tokens = _BLOCKS.parse(self._text)
        for place, token in enumerate(tokens):
            if token.type == "fence" and token.map and _is_plain(token):
                yield token.map, highlighted(token.content, token.info.strip() or "text")
            elif token.type == "table_open" and token.map and _is_regular(lines[slice(*token.map)]):
                yield token.map, _table(tokens[place:])


class Wrapped:
    """Plain text, broken between words."""

    def __init__(self, text: str, style: str) -> None:
        self._lines = visible(text).replace("\r\n", "\n").split("\n")
        self._styled = partial(Text, style=style)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for line in self._lines:
            yield from _wrapped(line, console, options.max_width, self._styled)


def _wrapped(line: str, console: Console, width: int, styled: Callable[[str], Text]) -> Iterator[Text]:
    """The later lines of a list's item stand under its first word."""
    lead = found[0] if (found := _LEAD.match(line)) and found.end() < width // 2 else ""
    text = styled(line[len(lead) :])
    for number, part in enumerate(text.wrap(console, width - len(lead), overflow="fold")):
        yield Text.assemble(" " * len(lead) if number else (lead, text.style), part)


def _styled(line: str, style: str = "") -> Text:
    text, done = Text(style="bold" if _HEADING.match(line) else style), 0
    for found in _MARKED.finditer(line):
        text.append(line[done : found.start()])
        text.append(Text(found[0], "bold cyan") if found["code"] else _styled(found["bold"], "bold"))
        done = found.end()
    return text.append(line[done:])


def _is_plain(fence: Token) -> bool:
    """Its label names only a language, and no block inside it could own its end."""
    return bool(re.fullmatch(r" *[\w+#-]* *", fence.info)) and fence.markup not in fence.content


def _is_regular(rows: list[str]) -> bool:
    """A parser drops the cells that a row has too many of."""
    return len({len(_CELL_EDGE.split(row.strip().removeprefix("|").removesuffix("|"))) for row in rows}) == 1


def _is_too_wide(table: Table, console: Console, options: ConsoleOptions) -> bool:
    """Its rows as they were written are easier to read than words and figures in pieces."""
    return console.measure(table, options=options.update_width(10_000)).minimum > options.max_width


def _table(tokens: list[Token]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    row: list[Text] = []
    for token, following in pairwise(tokens):
        if token.type == "th_open":
            is_right = token.attrs.get("style") == "text-align:right"
            # An ellipsis would take digits away.
            table.add_column(
                _styled(following.content), justify="right" if is_right else "left", overflow="fold"
            )
        elif token.type == "td_open":
            row.append(_styled(following.content))
        elif token.type == "tr_close" and row:
            table.add_row(*row)
            row = []
        elif token.type == "table_close":
            break
    return table
