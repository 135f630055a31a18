"""Shows events as plain lines, and puts questions. The base for the terminal's richer screen."""

import os
import sys
import termios
from typing import TextIO

from outgrow.config import Verbosity
from outgrow.events import (
    CREATE,
    BuildProgressed,
    CallFinished,
    CallStarted,
    Decided,
    Event,
    ModelReplied,
    Notice,
    Previewed,
    RequestStarted,
    Result,
    Waiting,
)
from outgrow.questions import Answer, Question, Refusal
from outgrow.terminal import wording
from outgrow.text import one_line, visible

_ANSWERS: dict[str, Answer] = {
    **dict.fromkeys(("y", "yes", "o", "once"), "once"),
    **dict.fromkeys(("c", "chat"), "chat"),
    **dict.fromkeys(("a", "always"), "always"),
    **dict.fromkeys(("", "n", "no"), "no"),
}
_STYLES = {"failed": "yellow", "refused": "red", "admitted": "green", "reused": "green"}


def out(text: str) -> None:
    """What a command was asked for. All text leaves the program through `visible`."""
    print(visible(text), flush=True)


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"


def ask_line(prompt: str) -> str:
    """Ctrl-D is an empty answer. What was typed or pasted before the question cannot answer it."""
    if sys.stdin.isatty():
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    print(prompt, end="", file=sys.stderr, flush=True)
    typed = ""
    try:
        return (typed := sys.stdin.readline()).strip()
    finally:
        if not typed.endswith("\n"):
            print(file=sys.stderr)


class Screen:
    """Progress goes to stderr."""

    def __init__(self) -> None:
        self.level: Verbosity = "normal"
        self._calls: list[CallStarted] = []  # under way, the innermost last

    def line(self, text: str, style: str = "", *, fit: bool = False) -> None:
        """With `fit`, it may be cut to the width of the screen."""
        print(visible(text), file=sys.stderr, flush=True)

    def code(self, text: str, syntax: str) -> None:
        self.line(text.rstrip())

    def rest(self) -> None:
        """Stop showing that something is under way."""

    def handle(self, event: Event) -> None:
        verbose = self.level == "verbose"
        match event:
            case Notice():
                self.line(event.text, "yellow")
            case RequestStarted():
                self._calls.clear()
            case Waiting():
                self.wait(event)
            case _ if self.level == "quiet":
                pass
            case Decided() if event.problem:
                self.line(f"  ! {one_line(event.problem, 200)}", "yellow", fit=True)
            case ModelReplied() if verbose:
                tokens = event.input_tokens + event.output_tokens
                self.line(f"  {event.role}: {event.model}, {event.latency:.1f} s, {tokens:,} tokens", "dim")
            case Previewed() if event.names:
                self.line(f"  sent the layout of {', '.join(event.names)}, and no contents", "dim", fit=True)
            case CallStarted():
                self._calls.append(event)
                if event.action == CREATE:
                    self.line(f"  + {event.in_brief(200)}", "cyan", fit=True)
            case CallFinished() if self._calls:
                self._finished(self._calls.pop(), event, verbose)
            case BuildProgressed():
                self._progress(event, verbose)

    def wait(self, event: Waiting) -> None:
        self.line(f"  {event.reason} Waiting {round(event.seconds, 1):g} s.", "dim")

    def answer(self, result: Result) -> None:
        if result.answer:
            out(result.answer)

    def ending(self, result: Result) -> None:
        if result.reason:
            self.line(f"{result.status}: {result.reason}", "red")
        if result.calls or result.status == "success":
            self.line(f"{wording.what_ran(result)} ({wording.spending(result)})", "dim")

    def approve(self, question: Question) -> Answer | Refusal:
        self.rest()
        if question.shown:
            self.code(question.shown, question.syntax)
        self.line(question.text, "bold")
        lasting = "[y] once  [c] this chat" + "  [a] always" * question.storable
        choices = f"{lasting if question.lasting else '[y] yes'}  [n] no"
        views = "  [d] diff" * bool(question.diff) + "  [v] view the code" * bool(question.code)
        while True:
            typed = ask_line(f"{choices}  [r] no, because…{views}: ")
            key, _, reason = typed.partition(" ")
            if (key := key.lower().rstrip(",:.")) == "r" or (key in ("n", "no") and reason):
                return Refusal(reason) if (reason := reason or ask_line("Because: ")) else "no"
            if key in _ANSWERS and not reason and (question.storable or _ANSWERS[key] != "always"):
                return _ANSWERS[key]
            if key in ("v", "view") and question.code:
                self.code(question.code, "python")
            if key in ("d", "diff") and question.diff:
                self.code(question.diff, "diff")

    def reply(self, question: str) -> str:
        self.rest()
        self.line(question, "bold")
        return ask_line("Your answer: ")

    def _finished(self, call: CallStarted, event: CallFinished, verbose: bool) -> None:
        """A build shows its own progress. The calls that a script or a tool makes may be thousands."""
        building = (CREATE, "repair_tool")
        is_inner = self._calls and self._calls[-1].action not in building
        if (call.action in building and event.failure in ("", "refused")) or (is_inner and not verbose):
            return
        outcome = f"{'->' if event.ok else 'failed:'} {one_line(event.observation, 160)}"
        indent = "  " * (1 + len(self._calls))
        self.line(f"{indent}> {call.in_brief(100)} {outcome}", "cyan" if event.ok else "yellow", fit=event.ok)
        if verbose and (len(event.observation) > 80 or "\n" in event.observation):
            self.code(event.observation, "text")

    def _progress(self, event: BuildProgressed, verbose: bool) -> None:
        why = f": {one_line(event.detail, 160)}" if event.stage == "failed" and event.detail else ""
        self.line(f"    {event.summary}{why}", _STYLES.get(event.stage, "dim"), fit=event.stage != "refused")
        if event.detail and (verbose or event.stage == "refused"):
            source = "diff" if event.detail.startswith("--- ") else "python"
            self.code(event.detail, source if event.stage in ("checking", "admitted") else "text")
