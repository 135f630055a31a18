"""The line editor: multi-line input, history with search, completion and the status line."""

import re
import signal
import sys
import termios
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import (
    CompleteEvent,
    Completer,
    Completion,
    PathCompleter,
    get_common_complete_suffix,
)
from prompt_toolkit.document import Document
from prompt_toolkit.filters import has_focus
from prompt_toolkit.history import FileHistory, ThreadedHistory
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.styles import Style

from outgrow import files
from outgrow.terminal.editing import Line, pasted_text
from outgrow.terminal.signals import handled_endings, wake_on_signals
from outgrow.text import visible

Suggest = Callable[[str], Iterable[str]]  # from the text before the cursor, whole words that could end it
_WORD_BREAK = re.compile(r"(?<!\\)[\s=]")


class LineEditor:
    def __init__(self, history: Path, mask: Callable[[str], str], suggest: Suggest) -> None:
        self._pastes: list[str] = []  # in the line that is being read
        self._earlier: dict[str, Line] = {}  # so that a paste brought back from history is known again
        self._session: PromptSession[str] = PromptSession(
            [("bold", "You: ")],
            multiline=True,
            prompt_continuation="     ",
            history=ThreadedHistory(_History(history, mask)),
            completer=_Completer(suggest),
            complete_while_typing=False,
            key_bindings=_bindings(self._paste),
            reserve_space_for_menu=4,
            style=Style.from_dict({"bottom-toolbar": "noreverse ansibrightblack"}),
        )

    def read(self, status: Callable[[], str], once_drawn: Callable[[], None], draft: Line) -> Line:
        """Raises EOFError on Ctrl-D and KeyboardInterrupt on Ctrl-C."""

        def soon() -> None:
            assert self._session.app.loop
            self._session.app.loop.call_later(0.05, once_drawn)

        self._pastes = list(draft.pastes)
        text = _prompt(
            self._session,
            soon,
            default=Document(draft.text, draft.cursor),
            bottom_toolbar=lambda: visible(status()),
            refresh_interval=5,
        )
        if self._pastes and text:
            self._earlier[text] = Line(text, tuple(self._pastes))
        return self._earlier.get(text, Line(text))

    def _paste(self, event: KeyPressEvent) -> None:
        self._pastes.append(event.data)
        event.current_buffer.insert_text(pasted_text(event.data))


def read_answer(prompt: str) -> str:
    """To a question. Ctrl-D is an empty one. No key from before it counts, and none is left over."""
    bindings = KeyBindings()

    @bindings.add("enter")
    def send(event: KeyPressEvent) -> None:
        if any(press.key != Keys.CPRResponse for press in event.key_processor.input_queue):
            event.current_buffer.newline(copy_margin=False)  # a paste that the terminal did not mark
        else:
            event.current_buffer.validate_and_handle()

    session: PromptSession[str] = PromptSession(prompt, multiline=True, key_bindings=bindings)
    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    clear_typeahead(session.input)
    try:
        return _prompt(session)
    except EOFError:
        return ""
    finally:
        clear_typeahead(session.input)


def _prompt(session: PromptSession[str], before: Callable[[], None] = lambda: None, **options: Any) -> str:
    """A signal to end waits for the event loop to close: an exit from within it can leave it stuck."""
    app, arrived = session.app, list[int]()

    def leave_if_told() -> None:
        if arrived and app.future and not app.future.done():
            app.exit(result="")

    def note(number: int, frame: object) -> None:
        arrived.append(number)
        if app.loop and not app.loop.is_closed():
            app.loop.call_soon_threadsafe(leave_if_told)

    def start() -> None:
        before()
        leave_if_told()

    ending = set(handled_endings()) - {signal.SIGINT}  # that one only clears the line
    handlers = {number: signal.signal(number, note) for number in ending}
    try:
        return session.prompt(pre_run=start, **options).strip()
    finally:
        wake_on_signals()
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if arrived:
            signal.raise_signal(arrived[0])


class _History(FileHistory):
    def __init__(self, path: Path, mask: Callable[[str], str]) -> None:
        super().__init__(path)
        self._path = path
        self._mask = mask

    def store_string(self, string: str) -> None:
        with suppress(OSError):  # the request itself reports a home that cannot be written
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.touch(files.PRIVATE)
            super().store_string(self._mask(string))


class _Completer(Completer):
    def __init__(self, suggest: Suggest) -> None:
        self._suggest = suggest

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        line, word = document.text_before_cursor, document.get_word_before_cursor(WORD=True)
        names = [Completion(each, -len(word)) for each in self._suggest(line)]
        # At the start of a line, a file whose name begins with ! would become a command.
        if line.strip() and not (names and line.startswith("/")):
            yield from _files(line)
        yield from names


def rest_of_file_name(line: str) -> str:
    """As much as all the files that could end the line have in common."""
    rest = get_common_complete_suffix(Document(line), list(_files(line))) if line.strip() else ""
    return rest.removesuffix("\\")  # half an escape would make Enter start a line


def _files(line: str) -> Iterator[Completion]:
    """Spaces are escaped, as in a file that is dropped on a terminal. For a shell, so are other marks."""
    typed = re.sub(r"\\(.)", r"\1", _WORD_BREAK.split(line)[-1].removeprefix("@"))
    special = r"[^\w./-]" if line.startswith("!") else " "
    for found in PathCompleter(expanduser=True).get_completions(Document(typed), CompleteEvent()):
        if not (name := found.display_text).startswith(".env"):
            rest = re.sub(special, r"\\\g<0>", found.text) + "/" * name.endswith("/")
            yield Completion(rest, display=visible(name))


def _bindings(paste: Callable[[KeyPressEvent], None]) -> KeyBindings:
    bindings = KeyBindings()
    bindings.add(Keys.BracketedPaste)(paste)

    @bindings.add("enter", filter=has_focus("DEFAULT_BUFFER"))
    def send(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.document.text_before_cursor.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.newline(copy_margin=False)
        else:
            buffer.validate_and_handle()

    @bindings.add("escape", "enter")
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.newline(copy_margin=False)

    return bindings
