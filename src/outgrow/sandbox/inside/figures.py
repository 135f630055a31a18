"""A sandbox has no screen, so what a script shows with matplotlib becomes its picture."""

import importlib
from contextlib import suppress
from typing import Any, cast

from .reading.pictures import decoded, sendable

_MOST = 4  # the last ones, one below the other


class Shown:
    def __init__(self, side: int) -> None:
        self._side = side
        self._pictures: list[bytes] = []
        with suppress(ImportError):  # the script's own import will say so
            pyplot = cast("Any", importlib.import_module("matplotlib.pyplot"))
            pyplot.show = lambda *_, **__: self._show_all(pyplot)
            pyplot.Figure.show = lambda figure, *_, **__: self._keep(figure)

    def picture(self) -> Any:
        if len(self._pictures) < 2:
            return next(iter(self._pictures), None)
        parts = [decoded(picture) for picture in self._pictures[-_MOST:]]
        from PIL import Image

        size = max(part.width for part in parts), sum(part.height for part in parts)
        sheet, top = Image.new("RGB", size, "white"), 0
        for part in parts:
            sheet.paste(part, (0, top))
            top += part.height
        return sheet

    def _show_all(self, pyplot: Any) -> None:
        for number in pyplot.get_fignums():
            self._keep(pyplot.figure(number))
        pyplot.close("all")

    def _keep(self, figure: Any) -> None:
        self._pictures += filter(None, [sendable(figure, self._side)])
