"""One page of any file, in memory that does not grow with a text file."""

from collections.abc import Iterable

from .shapes import counted
from .sources import Source


def page(
    source: Source, name: str, line: int, column: int, lines: int, *, chars: int, side: int, pictures: int
) -> tuple[str, list[bytes]]:
    """Up to `chars` characters and any number of `lines`, with notes on how to go on; and its pictures."""
    line, column = max(line, 1), max(column, 1)

    def noted(text: str, chars: int, heading: str) -> str:
        if lines > 0:
            chars = min(chars, len("\n".join(text.split("\n")[:lines])) + 1)
        return _noted(text, chars, name, line, column, heading, source.size)

    if source.kind == "text":
        about = [source.size, f"read as {source.encoding}"]
        is_usual = source.is_plain and source.encoding.startswith("utf-8")
        text = _from(source.chunks(), line, column, chars)
        return noted(text, chars, "" if is_usual else ", ".join(about)), []
    from . import documents, pdfs, previews, sheets

    if source.kind == "image":
        return previews.preview(source, name, True, chars=chars, side=side, pictures=pictures)
    if source.kind == "pdf":
        pdf = pdfs.Pdf(source)
        text = _from([pdf.start(line - 1, column + chars)], line, column, chars)
        if len(scans := list(pdfs.SCANNED.finditer(text))) > pictures:
            chars = min(chars, scans[pictures].start())
        shown = noted(text, chars, f"pdf as text, {counted(pdf.length, 'page')}")
        return shown, pdf.pictures(shown, side, pictures)
    whole = documents.text(source)
    text = _from([whole], line, column, chars)
    length = f"{counted(len(whole), 'character')} in {counted(whole.count(chr(10)), 'line')}"
    kind = documents.format_of(source)
    gaps = sheets.lacks(source) if kind == "workbook" else []
    return noted(text, chars, "; ".join([f"{kind} as text, {length}", *gaps])), []


def _noted(text: str, chars: int, name: str, line: int, column: int, heading: str, total: str) -> str:
    top = f"[{heading}]\n" * bool(heading)
    if len(text) <= chars:
        return top + (
            text or ("[the file is empty]" if line == column == 1 else "[past the end of the file]")
        )
    more = "more" + f" of its {total}" * (not heading)
    if whole_lines := text[: text.rfind("\n", 0, chars) + 1]:
        following = line + whole_lines.count("\n")
        return f"{top}{whole_lines}[{more}: read_file({name!r}, line={following})]"
    return f"{top}{text[:chars]}\n[{more}: read_file({name!r}, line={line}, column={column + chars})]"


def _from(chunks: Iterable[str], line: int, column: int, chars: int) -> str:
    """What follows a place: more than `chars` characters, if there are that many."""
    lines, characters, text = line - 1, column - 1, ""
    for chunk in chunks:
        if lines > (count := chunk.count("\n")):
            lines -= count
            continue
        rest, lines = chunk.split("\n", lines)[-1], 0
        text += rest[characters:]
        characters = max(0, characters - len(rest))
        if len(text) > chars:
            break
    return text[: chars + 1]
