"""What the model is shown of a result, and how the whole of one reaches the user."""

import re
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from outgrow import limits
from outgrow.sandbox.inside.reading import shapes
from outgrow.text import counted, encodable, one_line
from outgrow.tools.attachments import Attachments
from outgrow.tools.result import ToolResult

SHOW = re.compile(r"(?<!`)\[SHOW(?::? ?(?:[^\]\s]*/)?(result-\d+\.\w+))?\](?!`)")
_END_CHARS = 600
_ODD_LINES = 5
_LINES_COMPARED = 50_000


def observed(result: ToolResult, attachments: Attachments) -> ToolResult:
    """Nothing is lost: what is too long is kept in a file, and described."""
    stored = [attachments.keep_image(image) for image in result.images]

    def fitted(text: str, value: object = None) -> str:
        if len(text) <= limits.RESULT_CHARS:
            return text
        stored.append(path := attachments.keep_result(text, "txt" if value is None else "json"))
        size = counted(text.count("\n") + 1, "line") if value is None else shapes.outline(value)
        part = _excerpt(text) if value is None else shapes.shortened(value, limits.SAMPLE_CHARS)
        return (
            f"[Too long to show: {size}, {len(text):,} characters. All of it is in the file {path}, "
            f"for tools to open. [SHOW {path.name}] in your answer gives it to the user. A part:]\n"
            f"{part[: limits.INLINE_CHARS - 500]}"
        )

    parts = [
        result.heading,
        result.text if result.whole else fitted(result.text, result.value),
        result.evidence.traceback,
        result.printed and f"[It printed:]\n{fitted(result.printed)}",
        result.note,
    ]
    text = encodable("\n".join(filter(None, parts)))
    return replace(result, text=text or "[no output]", stored=tuple(stored))


def expanded(answer: str, last: str, folder: Path, wrap: Callable[[str], str] = str) -> str:
    """The answer, with each [SHOW] replaced by the result that it stands for."""

    def whole(found: re.Match[str]) -> str:
        try:
            text = (folder / found[1]).read_bytes().decode() if found[1] else last
        except OSError:
            return f"({found[1]} is no longer kept)"
        except UnicodeDecodeError:
            return str(folder / found[1])
        starts_line = answer[: found.start()][-1:] in ("", "\n")
        return ("" if starts_line else "\n") + wrap(text) if "\n" in text.strip() or starts_line else text

    return SHOW.sub(whole, answer)


def _excerpt(text: str) -> str:
    """Both ends, and between them the lines that are unlike the rest."""
    head, middle, tail = text[:_END_CHARS], text[_END_CHARS:-_END_CHARS], text[-_END_CHARS:]
    lines = middle.split("\n")[1:-1][:_LINES_COMPARED]
    first = head.count("\n") + 1
    odd = [
        f"line {first + number:,}: {one_line(line, 200)}"
        for number, line in shapes.unusual(lines, _ODD_LINES)
    ]
    between = "\n".join(["[… unlike the rest:", *odd, "…]"]) if odd else "[…]"
    return f"{head}\n{between}\n{tail}"
