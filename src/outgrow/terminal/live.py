"""The screen on a terminal: a reply as it streams, output as it is printed, and keys as they are typed."""

import os
import re
import select
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import accumulate
from pathlib import Path

from rich.cells import chop_cells
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.live import Live
from rich.spinner import Spinner
from rich.style import Style
from rich.text import Text

from outgrow.events import (
    CallFinished,
    CallStarted,
    Decided,
    Event,
    ModelAsked,
    ModelReplied,
    Printing,
    RequestEnded,
    RequestStarted,
    Result,
    TextRetracted,
    TextStreamed,
    Waiting,
)
from outgrow.terminal import wording
from outgrow.terminal.editing import Line
from outgrow.terminal.keyboard import Keyboard
from outgrow.terminal.markdown import Rendered, Wrapped, highlighted
from outgrow.terminal.screen import Screen, shortened
from outgrow.text import counted, one_line, visible

_BLOCK_END = re.compile(r"\n\n(?=\S)")
_FENCE = re.compile(r"^[ \t]*+(```|~~~)", re.MULTILINE)
_DOING = {"orchestrator": "thinking", "coder": "coding", "tester": "writing tests", "reflector": "reflecting"}
_COMMAND = re.compile(r"`outgrow (?=undo|rules|tools|jobs|chats|build)")  # in a chat, a slash away
_SCRIPTS = ("run_python", "run_bash", "run_on_machine")
_LOOKING = ("read_file", "list_files")  # the first line of what they give says nothing of the rest
_ENDING = 4  # lines that stay of what those printed
_DRAFT_ROWS = 3
_DRAFT_CHARS = 1_000  # on each side of the cursor: enough to fill those, however long a paste
_SILENCE = Printing((), parent=-1)
_FRAME = 1 / 12  # seconds


class LiveScreen(Screen):
    """In a chat it draws on stdout and shows replies; for a command it draws only progress, on stderr.

    While something is under way, a thread redraws the last lines and, given a `keyboard`, reads it.
    """

    def __init__(self, *, chat: bool, keyboard: Keyboard | None = None) -> None:
        super().__init__()
        self._chat = chat
        self._keyboard = keyboard
        self._console = Console(stderr=not chat, markup=False, highlight=False, emoji=False)
        self._spinner = Spinner("dots" if self._console.encoding.startswith("utf") else "line", style="cyan")
        self._drawing = threading.RLock()
        self._live: Live | None = None
        self._while_live = ExitStack()
        self._terminal = ExitStack()  # its modes, its cursor and the lines that are redrawn
        self._doing = ""
        self._since = self._until = 0.0
        self._answered = False  # whether the request's answer has been streamed
        self._streaming = ""  # the block that is still being written
        self._replied: list[ModelReplied] = []  # until that block has ended
        self._printing = _SILENCE

    def line(self, text: str, style: str = "", *, fit: bool = False) -> None:
        text = self._with_slashes(text)
        self._print(Group(_fitted(text, style)) if fit else Wrapped(text, style))

    def code(self, text: str, syntax: str) -> None:
        """Never cropped: what is approved has to be seen whole. Code is left for the terminal to fold."""
        shown = highlighted(visible(text).rstrip(), syntax)
        if syntax == "diff":  # changes are there to be read, not copied
            self._print(shown.wrap(self._console, self._console.width, overflow="fold", no_wrap=False))
        else:
            self._print(shown, soft_wrap=True)

    def notice(self, text: str) -> None:
        """It may hold a line to copy, so the terminal folds it."""
        self._print(Text(visible(self._with_slashes(text)), "yellow"), soft_wrap=True)

    def markdown(self, text: str) -> None:
        self._print(Rendered(text))

    def links(self, lead: str, files: dict[str, Path], ending: str) -> None:
        names = (
            Text(visible(name), Style(underline=True, link=path.as_uri())) for name, path in files.items()
        )
        self._print(Text.assemble(lead, Text(", ").join(names), ending, overflow="fold"))

    def handle(self, event: Event) -> None:
        match event:
            case RequestStarted():
                self._answered, self._printing = False, _SILENCE
                self._show("starting")
            case ModelAsked():
                self._show(f"{_DOING[event.role]} with {event.model}")
            case CallStarted() if not self._is_within_a_script():
                self._answered = False
                self._show(wording.call_in_brief(event))
            case Printing() if self.level != "quiet":
                self._printing = event
                self._animate()
            case CallFinished() if event.id == self._printing.parent:
                self._printing = _SILENCE
            case TextStreamed() if self._chat:
                self._stream(event.text)
            case TextRetracted() if self._chat:
                self._streaming = ""
                self.line("(that reply broke off, and is asked for again)", "yellow")
            case ModelReplied() if self._streaming:
                self._replied.append(event)
                return
            case Decided():
                self._answered = True
                self._settle(len(self._streaming))
                while self._replied:
                    super().handle(self._replied.pop(0))
            case RequestEnded():
                self._settle(len(self._streaming))
                self.rest()
        super().handle(event)

    def wait(self, event: Waiting) -> None:
        self._show(event.reason, event.seconds)

    def rest(self) -> None:
        self._while_live.close()
        self._live = None

    def answer(self, result: Result) -> None:
        if not self._chat or not self._answered:
            super().answer(result)

    def suspend(self) -> None:
        """The shell gets its terminal as it left it, and what it prints is not drawn over."""
        with self._drawing:
            self._terminal.close()
            super().suspend()
            if self._live:
                self._take_terminal()

    def typed_ahead(self) -> list[Line]:
        with self._drawing:
            self._read_keys()
            return self._keyboard.take_requests() if self._keyboard else []

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """The rest of a line that is being typed must not land in the answer."""
        was_live = self._live
        while was_live and self._keyboard and self._keyboard.is_busy:
            time.sleep(_FRAME)
        self.rest()
        yield
        if was_live:
            self._show(self._doing)

    def _ask_prose(self, prompt: str) -> str:
        if not self._keyboard:
            return super()._ask_prose(prompt)
        from outgrow.terminal.prompt import read_answer

        return read_answer(prompt)

    def _not_an_answer(self, typed: str) -> None:
        """It is the rest of the line that the question broke into, if there is one."""
        if not self._keyboard:
            return
        draft = self._keyboard.draft
        line = Line(draft.with_typed(typed).text.strip(), draft.pastes)
        if not self._keyboard.is_request(line):
            fate = "That command waits until the request has ended."
        elif " " in line.text:
            fate = "That is not one of the choices, so it goes to the model at its next step."
        else:
            return
        self._keyboard.finish(typed)
        if draft.text:  # it was out of sight
            self._print(_said(line.text))
        self.line(fate, "dim")

    def _call_line(self, indent: str, call: CallStarted, event: CallFinished) -> None:
        """One line, if the call and its result fit. A command's end says more than its beginning."""
        head, style = f"{indent}> {wording.call_in_brief(call)}", "cyan" if event.ok else "yellow"
        first, *rest = lines = re.findall(r"[^\r\n]*\S", event.observation) or [""]
        shows_end = event.failure == "interrupted" or (
            call.action in _SCRIPTS and event.failure not in ("declined", "halted")
        )
        if rest and event.ok and not shows_end:
            length = counted(len(event.observation.splitlines()), "line")
            first = length if call.action in _LOOKING else f"{length}: {first}"
        outcome = wording.outcome(event, one_line(first, 300))
        if event.ok and rest and call.action == "run_python":  # it has no exit code, only what it printed
            self.line(head, style, fit=True)
            rest = lines
        elif len(head) + len(outcome) < self._console.width:
            self.line(f"{head} {outcome}", style)
        else:
            self.line(head, style, fit=True)
            self.line(f"{indent}  {outcome}", style, fit=event.ok)
        if shows_end and self.level != "verbose":
            self._print(_output(_ending(rest)) if event.ok else _cause(_ending(rest)))
        if whole := {path.name: path for path in map(Path, event.stored) if path.match("result-*")}:
            self.links(f"{indent}  All of it: ", whole, "")

    def _with_slashes(self, text: str) -> str:
        return _COMMAND.sub("`/", text) if self._keyboard else text

    def _print(self, shown: RenderableType, *, soft_wrap: bool = False) -> None:
        with self._drawing:
            self._refresh()
            self._console.print(shown, soft_wrap=soft_wrap, crop=False)

    def _show(self, doing: str, seconds: float = 0) -> None:
        self._doing, self._since = doing, time.monotonic()
        self._until = self._since + seconds
        self._animate()

    def _animate(self) -> None:
        if self._live:
            return
        stack, (stopped, stop) = self._while_live, os.pipe()
        for descriptor in (stopped, stop):
            stack.callback(os.close, descriptor)
        stack.callback(self._terminal.close)
        self._take_terminal()
        thread = threading.Thread(target=self._redraw, args=(stopped,), daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(os.write, stop, b".")

    def _take_terminal(self) -> None:
        if self._keyboard:
            self._terminal.enter_context(self._keyboard.listening())
        self._live = Live(
            console=self._console,
            get_renderable=self._view,
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
        )
        self._terminal.enter_context(self._live)

    def _redraw(self, stopped: int) -> None:
        sources, ready = [stopped, *[sys.stdin.fileno()] * bool(self._keyboard)], list[int]()
        with suppress(OSError, EOFError):  # the terminal has gone
            while stopped not in ready:
                ready = select.select(sources, [], [], _FRAME)[0]
                with self._drawing:
                    self._read_keys()
                    self._refresh()

    def _refresh(self) -> None:
        if self._live:
            self._live.refresh()

    def _read_keys(self) -> None:
        for line in self._keyboard.read() if self._keyboard and self._live else ():
            self._print(_said(line.text))

    def _view(self) -> RenderableType:
        now = time.monotonic()
        clock = f" ({self._until - now:.0f} s left)" if self._until > now else f" ({now - self._since:.0f} s)"
        doing = _fitted(self._doing, "dim")
        doing.truncate(max(1, self._console.width - len(clock) - 2), overflow="ellipsis")
        self._spinner.update(text=doing.append(clock))
        room = max(3, self._console.height - 8)
        parts: list[RenderableType] = []
        if text := self._streaming:
            lines = text.split("\n")
            is_short = len(lines) <= room and len(text) <= room * self._console.width
            end = "\n".join(lines[-room:])[-room * self._console.width :]
            parts.append(_Last(room, Rendered(text) if is_short else Text(visible(end), overflow="fold")))
        parts += [self._spinner, _output(self._printing.lines[-room:])]
        if self._keyboard and self._keyboard.draft.text:
            parts += draft_rows(self._keyboard.draft, self._console.width)
        return Group(*parts)

    def _stream(self, text: str) -> None:
        """Finished blocks are printed for good, so a long reply is not rendered again and again."""
        start = max(0, len(self._streaming) - 2)
        self._streaming += text
        for end in reversed(list(_BLOCK_END.finditer(self._streaming, start))):
            if len(_FENCE.findall(self._streaming, 0, end.start())) % 2 == 0:
                self._settle(end.end())
                self._print("")
                return

    def _settle(self, length: int) -> None:
        with self._drawing:
            block, self._streaming = self._streaming[:length], self._streaming[length:]
            if block.strip():
                self._print(Rendered(block))


class _Last:
    """The last lines of something, as they come out at the screen's width."""

    def __init__(self, count: int, shown: RenderableType) -> None:
        self._count = count
        self._shown = shown

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for line in console.render_lines(self._shown, options, pad=False, new_lines=True)[-self._count :]:
            yield from line


def draft_rows(draft: Line, width: int) -> list[Text]:
    """Those around the cursor. They are folded at any character, as at the prompt, so no space is lost."""
    rest = visible(draft.text[draft.cursor :][:_DRAFT_CHARS])
    under, rest = (" ", rest) if rest[:1] in ("", "\n") else (rest[0], rest[1:])
    text = _said(draft.before[-_DRAFT_CHARS:]).append(under, "reverse").append(rest)
    text.expand_tabs()
    rows = [
        row
        for line in text.split(allow_blank=True)
        for row in line.divide(accumulate(map(len, chop_cells(line.plain, width)[:-1])))
    ]
    at = next((n for n, row in enumerate(rows) if any(span.style == "reverse" for span in row.spans)), 0)
    return rows[: max(at + 2, _DRAFT_ROWS)][-_DRAFT_ROWS:]


def _fitted(text: str, style: str) -> Text:
    return Text(visible(text), style, no_wrap=True, overflow="ellipsis")


def _ending(lines: list[str]) -> list[str]:
    """The last lines of a ranking must not pass for its first."""
    return lines if len(lines) <= _ENDING + 1 else ["…", *lines[-_ENDING:]]


def _output(lines: Sequence[str]) -> Group:
    return Group(*(_fitted(f"    {line}", "dim") for line in lines))


def _cause(lines: Sequence[str]) -> Group:
    """An error's line tends to end with its reason."""
    return Group(*(Wrapped(f"    {shortened(line)}", "dim") for line in lines))


def _said(text: str) -> Text:
    return Text.assemble(("You: ", "bold"), visible(text), overflow="fold")
