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
    """Runs of paragraphs, each under its heading. A long table is cut between rows, and keeps its head."""
    heading = passage = ""
    for block in _BLOCK.findall(_LINK.sub(r"\1", page.read_text("utf-8"))):
        is_heading, lines = block.startswith("#"), block.split("\n")
        head, pieces = (f"\n{lines[0]}", lines[2:]) if block.startswith("|") else ("", [block])
        for piece in pieces:
            is_full = len(passage + piece) > _PASSAGE_CHARS and not passage.endswith(":")
            if passage and (is_heading or is_full):
                yield f"[{page.name}: {heading}]{passage}"
                passage = ""
            if is_heading:
                heading = piece.lstrip("# ")
            else:
                passage += head * (head not in passage) + f"\n{piece}"
    if passage:
        yield f"[{page.name}: {heading}]{passage}"
