"""Markdown that never changes what a reply says: 2*3*4, __init__.py and List<int> stay as they are."""

from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Markdown, TableElement
from rich.segment import Segment
from rich.table import Table

from outgrow.text import visible

_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["entity", "escape", "reference"])


class _FoldedTable(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"  # an ellipsis would take digits away
            yield table


class _Markdown(Markdown):
    elements = Markdown.elements | {"table_open": _FoldedTable}


class Rendered:
    """One or more blocks, with no blank lines around them."""

    def __init__(self, text: str) -> None:
        self._markdown = _Markdown(
            "", code_theme="ansi_dark", inline_code_theme="ansi_dark", hyperlinks=False
        )
        self._markdown.parsed = _PARSER.parse(visible(text))
        for block in self._markdown.parsed:
            _take_literally(block.children or [])

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        lines = console.render_lines(self._markdown, options.reset_height(), pad=False, new_lines=True)
        filled = [n for n, line in enumerate(lines) if any(segment.text.strip() for segment in line)]
        for line in lines[filled[0] : filled[-1] + 1] if filled else ():
            yield from line


def _take_literally(tokens: list[Token]) -> None:
    opened: list[int] = []
    for place, token in enumerate(tokens):
        if token.type == "softbreak":  # models mean their line breaks
            token.type = "hardbreak"
        elif token.type in ("em_open", "strong_open"):
            opened.append(place)
        elif token.type in ("em_close", "strong_close"):
            start = opened.pop()
            before = tokens[start - 1].content[-1:] if start else ""
            after = "".join(following.content[:1] for following in tokens[place + 1 : place + 2])
            if "_" in token.markup or before.strip(" (\"'") or after.isalnum():
                for mark in (tokens[start], token):
                    mark.type, mark.tag, mark.nesting, mark.content = "text", "", 0, mark.markup
