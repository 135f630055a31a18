"""Draws docs/demo.svg from a real run of the demo in a pty: python -m scripts.picture"""

import itertools
import os
from pathlib import Path
from xml.sax.saxutils import escape

from tests.support.terminal import Terminal

COLUMNS, WIDTH, HEIGHT, MARGIN = 112, 7.8, 17, 14
COLOURS = {"red": "#f47067", "green": "#6bc46d", "brown": "#daaa3f", "magenta": "#dcbdfb", "cyan": "#56d4dd"}


def spans(cells):
    for (colour, bold), run in itertools.groupby(
        cells, lambda cell: (cell.fg.removeprefix("bright"), cell.bold)
    ):
        weight = ' font-weight="bold"' * bold
        text = escape("".join(cell.data for cell in run))
        yield f'<tspan fill="{COLOURS.get(colour, "#cdd9e5")}"{weight}>{text}</tspan>'


def main():
    terminal = Terminal(["demo"], Path.cwd(), os.environ | {"TERM": "xterm-256color"}, COLUMNS, rows=100)
    assert terminal.end() == 0, terminal.text
    lines = terminal.text.split("\n")
    rows = (
        f'<text x="{MARGIN}" y="{MARGIN + HEIGHT * (y + 1)}" xml:space="preserve">'
        f"{''.join(spans(terminal.screen.buffer[y][x] for x in range(len(line))))}</text>\n"
        for y, line in enumerate(lines)
    )
    size = f"{COLUMNS * WIDTH + 2 * MARGIN:.0f} {HEIGHT * len(lines) + 2 * MARGIN + 6}"
    Path("docs/demo.svg").write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {size}" '
        'font-family="monospace" font-size="13">\n'
        f'<rect width="100%" height="100%" rx="8" fill="#1c2128"/>\n{"".join(rows)}</svg>\n'
    )


if __name__ == "__main__":
    main()
