"""A line, and what each key does to it while there is no prompt.

prompt_toolkit's own key bindings need a running application, so the keys are tied to its `Document` here.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from prompt_toolkit.document import Document

# How far each goes from the cursor.
_Motion = Callable[["Document"], int | None]
_MOVES: dict[str, _Motion] = {
    "left": lambda at: -1,
    "right": lambda at: 1,
    "up": lambda at: at.get_cursor_up_position(),
    "down": lambda at: at.get_cursor_down_position(),
    "home": lambda at: at.get_start_of_line_position(),
    "end": lambda at: at.get_end_of_line_position(),
    "c-left": lambda at: at.find_previous_word_beginning(),
    "c-right": lambda at: at.find_next_word_ending(include_current_position=True),
}
_CUTS: dict[str, _Motion] = {
    "c-h": _MOVES["left"],
    "delete": _MOVES["right"],
    "alt-c-h": _MOVES["c-left"],
    "c-delete": _MOVES["c-right"],
    "c-w": lambda at: at.find_start_of_previous_word(WORD=True),
    "c-k": _MOVES["end"],
    "c-u": lambda at: -at.cursor_position,  # over all lines, since Ctrl-C would stop the request too
}
_SAME_AS = {
    "c-a": "home",
    "c-e": "end",
    "c-b": "left",
    "c-f": "right",
    "c-d": "delete",
    "alt-b": "c-left",
    "alt-f": "c-right",
    "alt-left": "c-left",
    "alt-right": "c-right",
    "alt-d": "c-delete",
}


class Line(NamedTuple):
    text: str = ""
    pastes: tuple[str, ...] = ()  # the parts of it that were not typed
    after: int = 0  # characters to the right of the cursor

    @property
    def is_for_shell(self) -> bool:
        return self.text.startswith("!") and not any(part.lstrip().startswith("!") for part in self.pastes)

    @property
    def cursor(self) -> int:
        return len(self.text) - self.after

    @property
    def before(self) -> str:
        return self.text[: self.cursor]

    def with_typed(self, text: str) -> "Line":
        return self._replace(text=self.before + text + self.text[self.cursor :])

    def with_pasted(self, data: str) -> "Line":
        return self.with_typed(pasted_text(data))._replace(pastes=(*self.pastes, data))


def pasted_text(data: str) -> str:
    return data.replace("\r\n", "\n").replace("\r", "\n")


def edited(line: Line, key: str) -> Line:
    """`key` is a character or prompt_toolkit's name for a key, after `alt-` if Alt was held."""
    key = _SAME_AS.get(key, key)
    if key in _MOVES:
        return line._replace(after=len(line.text) - _reached(line, _MOVES[key]))
    if key in _CUTS:
        start, end = sorted((line.cursor, _reached(line, _CUTS[key])))
        text = line.text[:start] + line.text[end:]
        return Line(text, line.pastes if text else (), len(line.text) - end)
    if key.startswith("alt-"):
        return edited(line, key.removeprefix("alt-"))
    return line.with_typed(key) if len(key) == 1 else line


def _reached(line: Line, motion: _Motion) -> int:
    from prompt_toolkit.document import Document

    return max(0, min(line.cursor + (motion(Document(line.text, line.cursor)) or 0), len(line.text)))
