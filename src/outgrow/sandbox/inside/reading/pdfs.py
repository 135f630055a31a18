"""A PDF, page by page. A scanned page has no text, and is drawn instead."""

import ctypes
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .. import libraries
from .office import LOWERED, RAISED
from .pictures import sendable
from .sources import Source

SCANNED = re.compile(r"^\[page (\d+): scanned\]$", re.MULTILINE)
_NUMBER = re.compile(r"[0-9][0-9\u2212-]*[0-9]")
_SMALL = 0.85  # of the size of the digits beside it
_CAPTION = 40  # characters beside a picture
_STAMP = 100  # and across one that fills the page
_MARGIN = 0.1  # of a page, where a scanner, a signature or a court adds its stamp


class Pdf:
    def __init__(self, source: Source) -> None:
        with libraries.borrowed():
            import pypdfium2

        self._pages = pypdfium2.PdfDocument(source.stream().read() if source.packer else source.stream())
        self._pages.init_forms()
        self.length = len(self._pages)

    def text(self, numbers: Iterable[int] = ()) -> str:
        return "\n".join(map(self._page, numbers or range(1, self.length + 1)))

    def start(self, lines: int, more: int) -> str:
        """No more pages than it takes to hold so many lines, and after those so many characters."""
        pages = []
        for number in range(1, self.length + 1):
            pages.append(page := self._page(number) + "\n")
            more -= len(page.split("\n", lines)[-1])
            lines = max(0, lines - page.count("\n"))
            if more <= 0:
                break
        return "".join(pages)

    def pictures(self, text: str, side: int, most: int) -> list[bytes]:
        """Of the scanned pages that this text marks."""
        numbers = [number for number in map(int, SCANNED.findall(text)) if 0 < number <= self.length]
        pages = (self._pages[number - 1] for number in numbers[:most])
        with libraries.borrowed():  # Pillow is imported on the way
            drawn = [page.render(side / max(page.get_size())).to_pil() for page in pages]
        return [content for picture in drawn if (content := sendable(picture, side))]

    def _page(self, number: int) -> str:
        page = self._pages[number - 1]
        text = _text_of(letters := page.get_textpage()).replace("\r\n", "\n").replace("\x02", "-\n").strip()
        scanned = ": scanned" * _is_scanned(page, letters, len(text))
        return "\n".join(filter(None, [f"[page {number}{scanned}]", text, *self._added_to(page)]))

    def _added_to(self, page: Any) -> Iterator[str]:
        """What was filled in or noted, which is no part of the page's text."""
        from pypdfium2 import raw

        for place in range(raw.FPDFPage_GetAnnotCount(page)):
            note, form = raw.FPDFPage_GetAnnot(page, place), self._pages.formenv
            if form and (value := _string(raw.FPDFAnnot_GetFormFieldValue, form, note)):
                yield f"[field {_string(raw.FPDFAnnot_GetFormFieldName, form, note)}] {value}"
            elif raw.FPDFAnnot_GetSubtype(note) not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP) and (
                said := _string(raw.FPDFAnnot_GetStringValue, note, b"Contents")
            ):
                yield f"[note] {said}"
            raw.FPDFPage_CloseAnnot(note)


def _string(get: Callable[..., int], *arguments: object) -> str:
    size = get(*arguments, None, 0)
    get(*arguments, buffer := (ctypes.c_ushort * size)(), size)
    return " ".join(bytes(buffer).decode("utf-16-le", "replace").rstrip("\0").split())


def _is_scanned(page: Any, letters: Any, characters: int) -> bool:
    """With no text at all, any drawing may be letters; beside a little, only an image (type 3)."""
    width, height = page.get_size()
    if characters < _CAPTION:
        return any(not characters or part.type == 3 for part in page.get_objects())
    if len(letters.get_text_bounded(bottom=_MARGIN * height, top=(1 - _MARGIN) * height)) > _STAMP:
        return False
    bounds = (part.get_bounds() for part in page.get_objects() if part.type == 3)
    return any((right - left) * (top - bottom) > width * height / 2 for left, bottom, right, top in bounds)


def _text_of(letters: Any) -> str:
    """Only the text of the whole sheet tells where each letter is, but it has what is cropped off too."""
    spellings = defaultdict(list)
    for number in _NUMBER.finditer(letters.get_text_range()):
        spellings[number[0]].append(_as_printed(letters, number))
    return _NUMBER.sub(
        lambda number: (spellings[number[0]] or [number[0]]).pop(0), letters.get_text_bounded()
    )


def _as_printed(letters: Any, number: re.Match[str]) -> str:
    """Digits in smaller type are a superscript or a subscript, and no part of the number beside them."""
    from pypdfium2 import raw  # a page exists, so its package is loaded

    def size(place: int) -> float:
        raw.FPDFText_GetMatrix(letters.raw, place, matrix := raw.FS_MATRIX())
        return float(raw.FPDFText_GetFontSize(letters.raw, place)) * math.hypot(matrix.c, matrix.d)

    start = raw.FPDFText_GetCharIndexFromTextIndex(letters.raw, number.start())
    places = range(start, start + len(number[0]))
    if size(places[0]) == size(places[-1]):
        return number[0]
    largest = max(places, key=size)
    floor = letters.get_charbox(largest)[1]
    return "".join(
        digit.translate(RAISED if letters.get_charbox(place)[1] > floor else LOWERED)
        if size(place) < _SMALL * size(largest)
        else digit
        for digit, place in zip(number[0], places, strict=True)
    )
