"""Workbooks, by what their cells hold and not by how they are displayed."""

import re
import zipfile
from collections.abc import Iterator
from typing import Any

from .. import libraries
from .shapes import counted
from .sources import Source
from .tables import Findings, Row, Table, as_csv


def text(source: Source) -> str:
    parts = ([f"## {title}", *map(as_csv, rows)] for title, rows, _ in _sheets(source))
    return "\n\n".join("\n".join(lines) for lines in parts) + "\n"


def findings(source: Source, contents: bool) -> Iterator[Findings]:
    if gaps := lacks(source):
        yield Findings(gaps)
    for title, rows, merged in _sheets(source):
        found = _table(rows).findings(contents)
        found.facts = [f"Sheet {title}", *found.facts, *[counted(merged, "merged range")] * bool(merged)]
        yield found


def lacks(source: Source) -> list[str]:
    formulas = _unsaved_formulas(source)
    return [f"{counted(formulas, 'formula')} without a saved result, seen here as empty"] * bool(formulas)


def _table(rows: list[Row]) -> Table:
    return Table(rows, "row", lambda place: place + 1, lambda place: as_csv(rows[place]), typed=True)


def _sheets(source: Source) -> Iterator[tuple[str, list[Row], int]]:
    with libraries.borrowed():
        from python_calamine import CalamineWorkbook, MergedCellsNotSupported, SheetTypeEnum, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(source.stream())
    for about in book.sheets_metadata:
        if about.typ == SheetTypeEnum.WorkSheet:
            try:
                sheet = book.get_sheet_by_name(about.name, load_merged_cells=True)
                merged = len(sheet.merged_cell_ranges or ())
            except MergedCellsNotSupported:  # in OpenDocument
                sheet, merged = book.get_sheet_by_name(about.name, load_merged_cells=False), 0
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
            title = repr(about.name) + " (hidden)" * (about.visible != SheetVisibleEnum.Visible)
            yield title, [list(map(_cell, row)) for row in rows], merged


def _cell(value: Any) -> Any:
    """As pandas and openpyxl give it: a workbook itself has only floats, and marks its errors."""
    if type(value) is float and value.is_integer():
        return int(value)
    return value.value if type(value).__name__ == "CellError" else value


def _unsaved_formulas(source: Source) -> int:
    """A program that writes formulas does not work them out; only a spreadsheet application does."""
    if not source.head.startswith(b"PK"):
        return 0
    with zipfile.ZipFile(source.stream()) as archive:
        sheets = (name for name in archive.namelist() if name.startswith("xl/worksheets/sheet"))
        starts = (archive.open(name).read(source.scan) for name in sheets)
        return sum(len(re.findall(rb"</f>(?:<v ?/>|<v></v>|</c>)", start)) for start in starts)
