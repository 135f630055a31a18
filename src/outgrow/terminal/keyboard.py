"""What is typed: at the prompt, or ahead of it while the agent works."""

import re
import select
import sys
import termios
import time
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from prompt_toolkit.input import Input

_MARK_PASTES, _UNMARK_PASTES = "\x1b[?2004h", "\x1b[?2004l"
_PAUSE = 2  # seconds without a key, after which nobody is in the middle of a word


class Line(NamedTuple):
    text: str = ""
    pastes: tuple[str, ...] = ()  # the parts of it that were not typed

    @property
    def is_for_shell(self) -> bool:
        return self.text.startswith("!") and not any(part.lstrip().startswith("!") for part in self.pastes)


def pasted_text(data: str) -> str:
    return data.replace("\r\n", "\n").replace("\r", "\n")


class Keyboard:
    """Keeps lines until they are taken. One thread at a time may use it."""

    def __init__(self) -> None:
        self.draft = Line()
        self.sent: list[Line] = []
        self.is_request: Callable[[Line], bool] = lambda line: True  # or else a command: the chat knows
        self._held: list[Line] = []  # commands that were taken back
        self._pressed_at = 0.0
        self._last_key = ""

    @property
    def is_busy(self) -> bool:
        return bool(self.draft.text) and time.monotonic() - self._pressed_at < _PAUSE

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
            for press in self._input.read_keys():
                self._press(press.key, press.data)
            if self._input.closed:
                raise EOFError
        return self.sent[known:]

    def finish(self, ending: str = "") -> None:
        line, self.draft = self.draft, Line()
        if text := (line.text + ending).strip():
            self.sent.append(line._replace(text=text))

    def take_requests(self) -> list[Line]:
        taken = list(filter(self.is_request, self.sent))
        self.sent = [line for line in self.sent if line not in taken]
        return taken

    def take_back(self) -> None:
        """What was not acted on needs another Enter: the requests as one draft, and each command alone."""
        lines = [*self.take_requests(), self.draft]
        self._held, self.sent = [*self.sent, *self._held], []
        pastes = tuple(part for line in lines for part in line.pastes)
        self.draft = Line("\n".join(line.text for line in lines if line.text), pastes)

    def next_draft(self) -> Line:
        """What the prompt starts with."""
        if waiting := self.sent or self._held:
            return waiting.pop(0)
        draft, self.draft = self.draft, Line()
        return draft

    @cached_property
    def _input(self) -> "Input":
        from prompt_toolkit.input import create_input

        return create_input()

    def _press(self, key: str, data: str) -> None:
        text, pastes = self.draft
        before, self._last_key, self._pressed_at = self._last_key, key, time.monotonic()
        match key:
            case "c-m" | "c-j" if before != "escape" and not text.endswith("\\"):
                self.finish()
                return
            case "c-m" | "c-j":
                text = text.removesuffix("\\") + "\n"
            case "c-h":
                text = text[:-1]
            case "c-w":
                text = re.sub(r"(?<!\S)\S+\s*\Z", "", text)
            case "c-u":
                text, pastes = "", ()
            case "<bracketed-paste>":
                text, pastes = text + pasted_text(data), (*pastes, data)
            case _ if len(key) == 1:
                text += key
        self.draft = Line(text, pastes)
