"""A PDF, page by page. A scanned page has no text, and is drawn instead."""

import re
from collections.abc import Iterable

from .. import libraries
from .pictures import sendable
from .sources import Source

SCANNED = re.compile(r"^\[page (\d+): scanned\]$", re.MULTILINE)
_STAMP = 40  # characters that a scanner or a page number may add to a picture


class Pdf:
    def __init__(self, source: Source) -> None:
        with libraries.borrowed():
            import pypdfium2

        self._pages = pypdfium2.PdfDocument(source.stream().read() if source.packer else source.stream())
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
        text = page.get_textpage().get_text_bounded().replace("\r\n", "\n").replace("\x02", "-\n").strip()
        # With no text at all, any drawing may be letters; beside a little, only an image (type 3).
        scanned = len(text) < _STAMP and any(not text or part.type == 3 for part in page.get_objects())
        return f"[page {number}{': scanned' * scanned}]\n{text}".strip()
