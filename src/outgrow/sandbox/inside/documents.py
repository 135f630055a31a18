"""The least that counts as a PDF, a workbook or a Word file: for tests, which may have no package for it."""

import datetime
import io
import math
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from html import escape
from itertools import groupby
from typing import Any

_OOXML = "http://schemas.openxmlformats.org"
_RELATIONS = f"{_OOXML}/officeDocument/2006/relationships"
_SHEET = f'xmlns="{_OOXML}/spreadsheetml/2006/main"'
_TYPE = "application/vnd.openxmlformats-officedocument"
_LINES_A_PAGE = 38
_EPOCH = datetime.datetime(1899, 12, 30)
_DATE_STYLE = (
    f"<styleSheet {_SHEET}><fonts><font/></fonts><fills><fill><patternFill/></fill></fills>"
    "<borders><border/></borders><cellStyleXfs><xf/></cellStyleXfs>"
    '<cellXfs><xf/><xf numFmtId="14"/></cellXfs>'
    '<cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>'
)

Lines = Sequence[str | Sequence[Any]] | str  # a line that is a list is a row of a table


def pdf(content: Lines) -> bytes:
    lines = _lines(content)
    pages = [lines[start : start + _LINES_A_PAGE] for start in range(0, len(lines) or 1, _LINES_A_PAGE)]
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
    ]
    for page in pages:
        stream = "\n".join(part for row, line in enumerate(page) for part in _drawn(line, 800 - 20 * row))
        objects += [
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Resources << /Font << /F 3 0 R >> >> "
            f"/Contents {len(objects) + 2} 0 R >>",
            f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream",
        ]
    body, places = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        places += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{each}\nendobj\n"
    size = len(objects) + 1
    trailer = f"trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    return f"{body}xref\n0 {size}\n{places}{trailer}".encode()


def xlsx(content: Mapping[str, Sequence[Sequence[Any]]] | Sequence[Sequence[Any]]) -> bytes:
    sheets = content if isinstance(content, Mapping) else {"Sheet1": content}
    parts = {
        f"worksheets/sheet{number}.xml": ("worksheet", f"<worksheet {_SHEET}>{_cells(rows)}</worksheet>")
        for number, rows in enumerate(sheets.values(), 1)
    } | {"styles.xml": ("styles", _DATE_STYLE)}
    names = "".join(
        f'<sheet name="{escape(name)}" sheetId="{number}" r:id="rId{number}"/>'
        for number, name in enumerate(sheets, 1)
    )
    workbook = f'<workbook {_SHEET} xmlns:r="{_RELATIONS}"><sheets>{names}</sheets></workbook>'
    return _package(
        {"xl/workbook.xml": ("spreadsheetml.sheet.main", workbook)}
        | {f"xl/{path}": (f"spreadsheetml.{kind}", xml) for path, (kind, xml) in parts.items()},
        {"xl/_rels/workbook.xml.rels": _relations({path: kind for path, (kind, _) in parts.items()})},
    )


def docx(content: Lines) -> bytes:
    def paragraph(text: object) -> str:
        return f'<w:p><w:r><w:t xml:space="preserve">{escape(str(text))}</w:t></w:r></w:p>'

    def table(rows: list[Any]) -> str:
        width = max(map(len, rows))
        cells = ([*map(_text, row), *[""] * (width - len(row))] for row in rows)
        body = "".join(
            f"<w:tr>{''.join(f'<w:tc>{paragraph(cell)}</w:tc>' for cell in row)}</w:tr>" for row in cells
        )
        return f"<w:tbl><w:tblPr/><w:tblGrid>{'<w:gridCol/>' * width}</w:tblGrid>{body}</w:tbl>"

    runs = groupby(_lines(content), key=lambda line: isinstance(line, str))
    body = "".join("".join(map(paragraph, run)) if is_text else table(list(run)) for is_text, run in runs)
    body += "<w:sectPr/>"
    xml = f'<w:document xmlns:w="{_OOXML}/wordprocessingml/2006/main"><w:body>{body}</w:body></w:document>'
    return _package({"word/document.xml": ("wordprocessingml.document.main", xml)}, {})


WRITERS: dict[str, Callable[[Any], bytes]] = {".pdf": pdf, ".xlsx": xlsx, ".docx": docx}


def _text(cell: object) -> str:
    return "" if cell is None else str(cell)


def _drawn(line: str | Sequence[Any], y: int) -> Iterator[str]:
    """A row's cells are ruled, which is how pdfplumber finds a table, and long text is narrowed to fit."""
    cells = [line] if isinstance(line, str) else line
    for column, cell in enumerate(cells):
        width, text = 520 // len(cells), _text(cell).encode("cp1252", "replace")
        x, scale = 40 + column * width, min(100, 100 * (width - 8) // (6 * len(text) or 1))
        yield f"BT /F 9 Tf {scale} Tz {x} {y} Td <{text.hex()}> Tj ET"
        if not isinstance(line, str):
            yield f"{x - 2} {y - 6} {width} 20 re S"


def _lines(content: Lines) -> Sequence[str | Sequence[Any]]:
    return content.splitlines() if isinstance(content, str) else content


def _cells(rows: Sequence[Sequence[Any]]) -> str:
    def cell(column: int, row: int, value: Any) -> str:
        place = f'r="{chr(64 + column // 26).strip("@")}{chr(65 + column % 26)}{row}"'
        if isinstance(value, datetime.date):
            days = (datetime.datetime.fromisoformat(value.isoformat()) - _EPOCH) / datetime.timedelta(1)
            return f'<c {place} s="1"><v>{days}</v></c>'
        if isinstance(value, bool):
            return f'<c {place} t="b"><v>{value:d}</v></c>'
        if isinstance(value, float) and not math.isfinite(value):  # as pandas writes them
            return "" if math.isnan(value) else cell(column, row, str(value))
        if isinstance(value, int | float):
            return f"<c {place}><v>{value}</v></c>"
        return f'<c {place} t="inlineStr"><is><t xml:space="preserve">{escape(str(value))}</t></is></c>'

    filled = (
        f'<row r="{row}">{"".join(cell(n, row, v) for n, v in enumerate(values) if v is not None)}</row>'
        for row, values in enumerate(rows, 1)
    )
    last = cell(max([1, *map(len, rows)]) - 1, len(rows) or 1, 0).split('"')[1]
    return f'<dimension ref="A1:{last}"/><sheetData>{"".join(filled)}</sheetData>'


def _relations(kinds: Mapping[str, str]) -> str:
    listed = "".join(
        f'<Relationship Id="rId{number}" Type="{_RELATIONS}/{kind}" Target="{path}"/>'
        for number, (path, kind) in enumerate(kinds.items(), 1)
    )
    return f'<Relationships xmlns="{_OOXML}/package/2006/relationships">{listed}</Relationships>'


def _package(parts: Mapping[str, tuple[str, str]], others: Mapping[str, str]) -> bytes:
    """The first part is the document itself."""
    types = "".join(
        f'<Override PartName="/{path}" ContentType="{_TYPE}.{kind}+xml"/>'
        for path, (kind, _) in parts.items()
    )
    rels = (
        '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
    )
    files = {
        "[Content_Types].xml": f'<Types xmlns="{_OOXML}/package/2006/content-types">{rels}{types}</Types>',
        "_rels/.rels": _relations({next(iter(parts)): "officeDocument"}),
        **{path: xml for path, (_, xml) in parts.items()},
        **others,
    }
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for path, xml in files.items():
            archive.writestr(path, xml)
    return content.getvalue()
