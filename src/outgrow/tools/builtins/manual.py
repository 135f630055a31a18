"""The agent's own manual, which costs the prompt nothing until it is searched."""

import re
from collections.abc import Iterator
from pathlib import Path

from outgrow import limits, paths
from outgrow.library.ranking import fitting, ranked
from outgrow.tools.run import Run

_FOR_DEVELOPERS = ("architecture.md", "benchmarks.md")
_BLOCK = re.compile(r"^```.*?^```$|^\S.*?(?=\n\n|\n```|\Z)", re.MULTILINE | re.DOTALL)
_LINK = re.compile(r"\[([^\]\n]+)\]\([^)\s]+\)")
_PASSAGE_CHARS = 700


class Manual:
    def search_manual(self, run: Run, query: str) -> str:
        """how you work: commands, undo, jobs, grants, settings"""
        pages = (page for page in paths.manual_pages() if page.name not in _FOR_DEVELOPERS)
        passages = [passage for page in pages for passage in _passages(page)]
        best = fitting(ranked(query, passages)[:8], lambda n: len(passages[n]) + 2, limits.INLINE_CHARS)
        found = "\n\n".join(passages[place] for place in best)
        return found or "[nothing found: the manual is in English, and `outgrow --help` lists the commands]"


def _passages(page: Path) -> Iterator[str]:
    """Runs of paragraphs, each under its heading. A long table is cut between rows."""
    heading = passage = ""
    for block in _BLOCK.findall(_LINK.sub(r"\1", page.read_text("utf-8"))):
        is_heading = block.startswith("#")
        for piece in _tables(block) if block.startswith("|") else [block]:
            if passage and (is_heading or len(passage + piece) > _PASSAGE_CHARS):
                yield f"[{page.name}: {heading}]{passage}"
                passage = ""
            if is_heading:
                heading = piece.lstrip("# ")
            else:
                passage += f"\n{piece}"
    if passage:
        yield f"[{page.name}: {heading}]{passage}"


def _tables(table: str) -> list[str]:
    head, *rows = table.split("\n")
    return ["\n".join([head, *rows[start : start + 4]]) for start in range(1, len(rows), 4)]
