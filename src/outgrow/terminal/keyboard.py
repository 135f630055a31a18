"""What is typed: at the prompt, or ahead of it while the agent works."""

import math
import select
import sys
import termios
import time
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING

from outgrow.terminal.editing import Line, edited

if TYPE_CHECKING:
    from prompt_toolkit.input import Input

_MARK_PASTES, _UNMARK_PASTES = "\x1b[?2004h", "\x1b[?2004l"
_PAUSE = 2  # seconds without a key, after which nobody is in the middle of a word
_ESCAPE_TIME = 0.5  # seconds, after which an Escape was a key of its own and not the start of another


class Keyboard:
    """Keeps lines until they are taken. One thread at a time may use it."""

    def __init__(self) -> None:
        self.draft = Line()
        self.sent: list[Line] = []
        self.is_request: Callable[[Line], bool] = lambda line: True  # or else a command: the chat knows
        self.completion: Callable[[str], str] = lambda before: ""  # what Tab adds to that text
        self._held: list[Line] = []  # commands that were taken back
        self._edited_at = self._read_at = -math.inf
        self._is_alt = False

    @property
    def is_busy(self) -> bool:
        return time.monotonic() - self._edited_at < _PAUSE

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Keys arrive one by one and unechoed, while Ctrl-C and Ctrl-Z stay signals."""
        before = termios.tcgetattr(sys.stdin)
        try:
            tty.setcbreak(sys.stdin, termios.TCSANOW)
            print(_MARK_PASTES, end="", flush=True)
            yield
        finally:
            with suppress(termios.error, OSError):  # the terminal has gone
                termios.tcsetattr(sys.stdin, termios.TCSANOW, before)
                print(_UNMARK_PASTES, end="", flush=True)

    def read(self) -> list[Line]:
        """Take in the keys that wait. Gives the lines that they finish, and EOFError if none can come."""
        known = len(self.sent)
        while select.select([sys.stdin], [], [], 0)[0]:
            if time.monotonic() - self._read_at > _ESCAPE_TIME:
                self._input.flush_keys()
                self._is_alt = False
            for press in self._input.read_keys():
                self._press(press.key, press.data)
            self._read_at = time.monotonic()
            if self._input.closed:
                raise EOFError
        return self.sent[known:]

    def finish(self, ending: str = "") -> None:
        line = self._take_draft().with_typed(ending)
        if text := line.text.strip():
            self.sent.append(Line(text, line.pastes))

    def take_requests(self) -> list[Line]:
        taken = list(filter(self.is_request, self.sent))
        self.sent = [line for line in self.sent if line not in taken]
        return taken

    def take_back(self) -> None:
        """What was not acted on needs another Enter: the requests as one draft, and each command alone."""
        lines = [*self.take_requests(), self.draft]
        self._held, self.sent = [*self.sent, *self._held], []
        pastes = tuple(part for line in lines for part in line.pastes)
        self.draft = Line("\n".join(line.text for line in lines if line.text), pastes, self.draft.after)

    def next_draft(self) -> Line:
        """What the prompt starts with."""
        if waiting := self.sent or self._held:
            return waiting.pop(0)
        return self._take_draft()

    @cached_property
    def _input(self) -> "Input":
        from prompt_toolkit.input import create_input

        return create_input()

    def _take_draft(self) -> Line:
        draft, self.draft, self._edited_at = self.draft, Line(), -math.inf
        return draft

    def _press(self, key: str, data: str) -> None:
        line, is_alt, self._is_alt = self.draft, self._is_alt, key == "escape"
        match key:
            case "c-m" | "c-j" if line.before.endswith("\\"):
                self.draft = edited(line, "c-h").with_typed("\n")
            case "c-m" | "c-j" if is_alt:
                self.draft = line.with_typed("\n")
            case "c-m" | "c-j":
                self.finish()
                return
            case "c-i":
                self.draft = line.with_typed(self.completion(line.before))
            case "<bracketed-paste>":
                self.draft = line.with_pasted(data)
            case _:
                self.draft = edited(line, "alt-" * is_alt + key)
        if line.text or self.draft.text:  # one who has just cleared the line is about to type it anew
            self._edited_at = time.monotonic()
