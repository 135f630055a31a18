"""What a file holds, in few enough words to go with every request that names it."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, islice

from . import documents, folders, texts
from .columns import PITFALLS
from .pictures import decoded, frames, sendable
from .shapes import counted, cut
from .sources import Source
from .tables import Findings

_AS_TEXT = "read_file gives its text, also in a script: `from tools import read_file`"
_PAGES = 8  # looked at in a longer PDF
_MEMBERS = 10_000
_TRICKY = 3  # fields of a table that are shown whatever the room
_LEAST_ROOM = 150


def preview(
    source: Source, name: str, contents: bool, *, chars: int, side: int, pictures: int
) -> tuple[str, list[bytes]]:
    """Without `contents` it gives names, counts and shapes, but no value and no picture."""
    drawn: list[bytes] = []
    match kind := documents.format_of(source):
        case "text":
            parts = [texts.findings(source, contents, chars)]
        case "sqlite":
            from . import databases

            parts = list(databases.findings(source, contents))
        case "workbook":
            from . import sheets

            parts = [Findings([kind]), *sheets.findings(source, contents)]
        case "image":
            picture = decoded(content := source.stream().read())
            facts = [f"{picture.format} image", "{}×{} pixels".format(*picture.size)]
            shown: Iterable[object] = [content]
            if picture.format == "TIFF" and (length := picture.n_frames) > 1:
                facts.append(counted(length, "page"))
                facts += [f"only the first {pictures} are shown"] * (contents and length > pictures)
                shown = islice(frames(picture), pictures)
            parts = [Findings(facts)]
            drawn = list(filter(None, (sendable(each, side) for each in shown))) if contents else []
        case "pdf":
            from .pdfs import SCANNED, Pdf

            pdf = Pdf(source)
            numbers = sorted({1 + (pdf.length - 1) * nth // (_PAGES - 1) for nth in range(_PAGES)})
            text = pdf.text(numbers)
            facts = ["PDF", counted(pdf.length, "page"), *[f"{_PAGES} sampled"] * (pdf.length > _PAGES)]
            scans = len(SCANNED.findall(text))
            facts += [f"{scans} scanned, which the read_file tool shows as pictures"] * bool(scans)
            parts = [_document(facts + [_AS_TEXT] * bool(SCANNED.sub("", text).strip()), text, contents)]
            drawn = pdf.pictures(text, side, pictures * contents)
        case "zip" | "tar":
            members = list(islice(documents.members(source), _MEMBERS))
            facts = [
                f"{kind} archive",
                *[f"of which the first {_MEMBERS:,} files"] * (len(members) == _MEMBERS),
            ]
            listed = [f"{member} ({size:,} bytes)" for member, size in members[:40]]
            parts = [Findings(facts, folders.by_kind([member for member, _ in members]), listed * contents)]
        case "binary":
            parts = [Findings(["binary", f"starting {source.head[:4].hex(' ')}"])]
        case _:
            text = documents.text(source)
            tables = text.count("\n| ---")
            facts = [kind, counted(len(text), "character"), *[counted(tables, "table")] * bool(tables)]
            parts = [_document([*facts, _AS_TEXT], text, contents)]
    parts[0].facts[:1] = [f"{name}: {parts[0].facts[0]}", source.size]
    return cut(_written(parts, chars), 2 * chars), drawn


def _document(facts: list[str], text: str, contents: bool) -> Findings:
    return Findings(facts, contents=["Its text:", text] * contents)


def _written(parts: list[Findings], chars: int) -> str:
    """The room is shared out so that a long block leaves the others theirs."""
    blocks = [
        (lines, shorten)
        for part in parts
        for lines, shorten in (
            (["; ".join(part.facts)], _start),
            (part.fields, _names),
            (part.contents, _start),
        )
        if lines
    ]
    written = ["\n".join(lines) for lines, _ in blocks]
    for done, place in enumerate(sorted(range(len(written)), key=lambda place: len(written[place]))):
        room = max(_LEAST_ROOM, chars // (len(written) - done))
        if len(written[place]) > room:
            lines, shorten = blocks[place]
            written[place] = shorten(lines, room - 30)
        chars -= len(written[place]) + 1
    return "\n".join(written)


def _start(lines: Sequence[str], room: int) -> str:
    return cut("\n".join(lines), room)


def _names(fields: Sequence[str], room: int) -> str:
    """The name of a later field is worth more than the details of an earlier one, unless it has a pitfall."""
    names = [field.partition(": ")[0] for field in fields]
    spare = max(room - len(", ".join(names)) - 20, room // 4)
    costs = accumulate(len(field) - len(name) for field, name in zip(fields, names, strict=True))
    whole = sum(cost <= spare for cost in costs)
    shown = _start([*fields[:whole], f"{len(names) - whole:,} more: {', '.join(names[whole:])}"], room)
    tricky = dict.fromkeys(cut(field, 100) for mark in PITFALLS for field in fields[whole:] if mark in field)
    return "\n".join([shown, *islice(tricky, _TRICKY)])
