"""The screen on a terminal: streaming Markdown, highlighted code, and progress for anything slow."""

import re
import sys
import termios
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.syntax import Syntax
from rich.text import Text

from outgrow.events import (
    CallStarted,
    Decided,
    Event,
    ModelAsked,
    RequestEnded,
    Result,
    TextRetracted,
    TextStreamed,
    Waiting,
)
from outgrow.terminal.markdown import Rendered
from outgrow.terminal.screen import Screen
from outgrow.text import visible

_BLOCK_END = re.compile(r"\n\n(?=\S)")
_FENCE = re.compile(r"^[ \t]*+(```|~~~)", re.MULTILINE)
_DOING = {"orchestrator": "thinking", "coder": "coding", "tester": "writing tests", "reflector": "reflecting"}


class LiveScreen(Screen):
    """In a chat it draws on stdout and shows replies; for a command it draws only progress, on stderr."""

    def __init__(self, *, chat: bool) -> None:
        super().__init__()
        self._chat = chat
        self._console = Console(stderr=not chat, markup=False, highlight=False, emoji=False)
        self._spinner = Spinner("dots" if self._console.encoding.startswith("utf") else "line", style="cyan")
        self._live: Live | None = None
        self._while_live = ExitStack()
        self._doing = ""
        self._since = self._until = 0.0
        self._answered = False  # whether the request's answer has been streamed
        self._streaming = ""  # the block that is still being written

    def line(self, text: str, style: str = "", *, fit: bool = False) -> None:
        self._console.print(Text(visible(text), style), no_wrap=fit, overflow="ellipsis" if fit else "fold")

    def code(self, text: str, syntax: str) -> None:
        shown = visible(text).rstrip()
        # Folded at the edge, not cropped or re-spaced: what is approved has to be seen whole.
        highlighted = Syntax(shown, syntax, theme="ansi_dark").highlight(shown)
        highlighted.rstrip()
        self._console.print(highlighted, soft_wrap=True)

    def handle(self, event: Event) -> None:
        match event:
            case ModelAsked():
                self._show(f"{_DOING[event.role]} with {event.model}")
            case CallStarted():
                self._answered = False
                self._show(event.in_brief(100))
            case TextStreamed() if self._chat:
                self._stream(event.text)
            case TextRetracted() if self._chat:
                self._streaming = ""
                self.line("(that reply broke off, and is asked for again)", "yellow")
            case Decided():
                self._answered = True
                self._settle(len(self._streaming))
            case RequestEnded():
                self._settle(len(self._streaming))
                self.rest()
        super().handle(event)

    def wait(self, event: Waiting) -> None:
        self._show(event.reason, event.seconds)

    def rest(self) -> None:
        self._live = None
        self._while_live.close()

    def answer(self, result: Result) -> None:
        if not self._chat or not self._answered:
            super().answer(result)

    def _show(self, doing: str, seconds: float = 0) -> None:
        self._doing, self._since = doing, time.monotonic()
        self._until = self._since + seconds
        if not self._live:
            self._live = Live(
                console=self._console,
                get_renderable=self._view,
                transient=True,
                refresh_per_second=12,
                redirect_stdout=False,
            )
            if self._chat and sys.stdin.isatty():
                self._while_live.enter_context(_no_echo())
            self._while_live.enter_context(self._live)

    def _view(self) -> RenderableType:
        now = time.monotonic()
        clock = f"{self._until - now:.0f} s left" if self._until > now else f"{now - self._since:.0f} s"
        self._spinner.update(text=Text(visible(f"{self._doing} ({clock})"), "dim"))
        if not (text := self._streaming):
            return self._spinner
        lines = text.split("\n")
        room = max(3, self._console.height - 6)
        return Group(
            Rendered(text) if len(lines) <= room else Text(visible("\n".join(lines[-room:]))), self._spinner
        )

    def _stream(self, text: str) -> None:
        """Finished blocks are printed for good, so a long reply is not rendered again and again."""
        start = max(0, len(self._streaming) - 2)
        self._streaming += text
        for end in reversed(list(_BLOCK_END.finditer(self._streaming, start))):
            if len(_FENCE.findall(self._streaming, 0, end.start())) % 2 == 0:
                self._settle(end.end())
                self._console.print()
                return

    def _settle(self, length: int) -> None:
        block, self._streaming = self._streaming[:length], self._streaming[length:]
        if block.strip():
            if self._live:
                self._live.refresh()
            self._console.print(Rendered(block))


@contextmanager
def _no_echo() -> Iterator[None]:
    """Keys typed ahead would tear the display. They appear at the next prompt instead."""
    before = termios.tcgetattr(sys.stdin)
    termios.tcsetattr(sys.stdin, termios.TCSANOW, [*before[:3], before[3] & ~termios.ECHO, *before[4:]])
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSANOW, before)
