"""The text of whatever is not plain text."""

import json
import re
from collections.abc import Iterator

from .. import libraries
from .sources import Source, Unreadable


def format_of(source: Source) -> str:
    """Office documents are told apart only by looking inside them."""
    if source.kind != "office":
        return source.kind
    with libraries.borrowed():
        import anydoc

    named = anydoc.format_from_extension(source.suffix)
    found = anydoc.format_from_bytes(source.head) if source.is_whole else None
    is_zip = source.head.startswith(b"PK")
    if not is_zip and "EncryptedPackage".encode("utf-16-le") in source.head:
        raise anydoc.EncryptedError
    kind = found or (named if named != "csv" else None) or ("zip" if is_zip else "binary")
    return "workbook" if kind in ("xlsx", "ods") else kind  # anydoc's xlsx stands for xls and xlsb too


def text(source: Source) -> str:
    match format_of(source):
        case "text":
            return source.text().read()
        case "notebook":
            return "\n\n".join(_cells(source)) + "\n"
        case "pdf":
            from .pdfs import Pdf

            return Pdf(source).text() + "\n"
        case "sqlite":
            from .databases import schema

            return schema(source)
        case "zip" | "tar":
            return "".join(f"{name}\t{size:,} bytes\n" for name, size in members(source))
        case "image" | "binary" as kind:
            what = "an image" if kind == "image" else f"binary, starting {source.head[:8].hex(' ')},"
            raise Unreadable(f"{source.path.rpartition('/')[2]} is {what} and has no text ({source.size}).")
        case "workbook":
            from . import sheets

            return sheets.text(source)
        case kind:
            return _markdown(source.stream().read(), kind)


def _markdown(content: bytes, kind: str) -> str:
    from . import office

    with libraries.borrowed():
        import anydoc

    content, notes = office.prepared(content, kind)
    body = anydoc.to_markdown_bytes(content, kind, ocr="reject")  # type: ignore[arg-type]
    return body + "".join(f"\n{note}\n" for note in notes)


def members(source: Source) -> Iterator[tuple[str, int]]:
    """The files in an archive, with their sizes."""
    import tarfile
    import zipfile

    if source.kind == "tar":
        with tarfile.open(fileobj=source.stream(), mode="r:") as tar:
            yield from ((each.name, each.size) for each in tar if not each.isdir())
    else:
        for each in zipfile.ZipFile(source.stream()).infolist():
            if not each.is_dir():
                yield each.filename + " (encrypted)" * (each.flag_bits & 1), each.file_size


def _cells(source: Source) -> Iterator[str]:
    """A notebook's cells and what they printed, without the pictures that make up most of its bytes."""
    for number, cell in enumerate(json.load(source.text())["cells"], 1):
        yield f"[cell {number}: {cell['cell_type']}]\n{''.join(cell['source'])}"
        for output in cell.get("outputs", ()):
            said = output.get("text") or output.get("data", {}).get("text/plain") or ""
            failure = f"{output['ename']}: {output.get('evalue')}" if "ename" in output else ""
            yield "[output]\n" + re.sub(r"\x1b\[[\d;]*m", "", "".join(said) + failure).rstrip()
