"""Shows events as plain lines, and puts questions. The base for the terminal's richer screen."""

import os
import re
import select
import shutil
import signal
import sys
import termios
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO
from unicodedata import east_asian_width

from outgrow import limits
from outgrow.config import Verbosity
from outgrow.events import (
    CREATE,
    BuildProgressed,
    CallFinished,
    CallStarted,
    Decided,
    Event,
    FilesChanged,
    ModelReplied,
    Notice,
    Previewed,
    RequestStarted,
    Result,
    Waiting,
)
from outgrow.questions import Answer, Question, Refusal
from outgrow.terminal import wording
from outgrow.terminal.editing import Line
from outgrow.text import one_line, visible
from outgrow.workspace.changes import name_of

_ANSWERS: dict[str, Answer] = {
    **dict.fromkeys(("y", "yes", "o", "once"), "once"),
    **dict.fromkeys(("c", "chat"), "chat"),
    **dict.fromkeys(("a", "always"), "always"),
    **dict.fromkeys(("", "n", "no"), "no"),
}
_LEAD = re.compile(r"[ │]*+(?:[├└]─ |\S+ {2,})?")  # an indent, and a branch of a tree or a first column
_REFUSAL = re.compile(r"(?:r|no?)[\s,:;.!—-]+(.+)", re.IGNORECASE | re.DOTALL)
_LONGEST_LINE = 400  # characters, of a diff or an output
_BUILDING = (CREATE, "repair_tool")
_SPEAKING = ("ask_user", "remember")  # they have had their say
_READING = ("read_file", "fetch_url")
_STYLES = {"failed": "yellow", "refused": "red", "admitted": "green", "reused": "green", "repairing": "cyan"}


def out(text: str) -> None:
    """What a command was asked for. All text leaves the program through `visible`."""
    print(visible(text), flush=True)


def tell(text: str) -> None:
    out(prose_for(sys.stdout, text))


def prose_for(stream: TextIO, text: str) -> str:
    """The program's own prose, which a terminal would otherwise break in the middle of a word."""
    if not is_terminal(stream):
        return visible(text)
    width = shutil.get_terminal_size().columns
    return "\n".join(_filled(line, width) for line in visible(text).split("\n"))


def shortened(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…"


def _filled(line: str, width: int) -> str:
    width -= min(width // 2, sum(east_asian_width(each) in "WF" for each in line))  # those take two cells
    if len(line) <= width:
        return line
    lead = found[0] if (found := _LEAD.match(line)) and found.end() < width // 2 else ""
    indent = re.sub("[^│]", " ", lead.replace("├", "│"))
    # A long path is left for the terminal to fold, so that a copy of it is whole.
    return textwrap.fill(
        line, width, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False
    )


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"


def ask_line(prompt: str, *, prose: bool = False) -> str:
    """Ctrl-D is an empty answer. What was typed or pasted before the question cannot answer it."""
    return _ask_with_spaces(prompt, prose=prose).strip()


def _ask_with_spaces(prompt: str, *, prose: bool = False) -> str:
    if sys.stdin.isatty():
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    print(prompt, end="", file=sys.stderr, flush=True)
    typed = ""
    try:
        typed = sys.stdin.readline()
        # Prose may be the first line of a paste.
        prose = prose or " " in typed
        while prose and select.select([sys.stdin], [], [], 0.02)[0] and (more := sys.stdin.readline()):
            typed += more
        return typed.rstrip("\n")
    finally:
        if not typed.endswith("\n"):
            print(file=sys.stderr)


class Screen:
    """Progress goes to stderr."""

    def __init__(self) -> None:
        self.level: Verbosity = "normal"
        self._calls: list[CallStarted] = []  # under way, the innermost last
        self._workspace = ""
        self._unseen: list[FilesChanged] = []  # until their call has its line
        self._written: dict[str, None] = {}  # until they are named

    def line(self, text: str, style: str = "", *, fit: bool = False) -> None:
        """With `fit`, it may be cut to the width of the screen."""
        with suppress(OSError):  # the work matters more than word of it
            print(visible(text), file=sys.stderr, flush=True)

    def code(self, text: str, syntax: str) -> None:
        self.line(text.rstrip())

    def notice(self, text: str) -> None:
        self.line(text)

    def markdown(self, text: str) -> None:
        out(text)

    def links(self, lead: str, files: dict[str, Path], ending: str) -> None:
        self.line(lead + ", ".join(files) + ending)

    def rest(self) -> None:
        """Stop showing that something is under way."""

    def suspend(self) -> None:
        """Stop the program, as Ctrl-Z does, until the shell wakes it."""
        handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTSTP)
        signal.signal(signal.SIGTSTP, handler)

    def typed_ahead(self) -> list[Line]:
        return []

    def handle(self, event: Event) -> None:
        verbose = self.level == "verbose"
        match event:
            case Notice():
                self.notice(event.text)
            case RequestStarted():
                self._calls.clear()
                self._workspace = event.workspace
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
                self.line(f"  sent the layout of {', '.join(event.names)}, and no contents", "dim")
            case CallStarted():
                self._calls.append(event)
                if event.action == CREATE:
                    self.line(f"  + {event.in_brief(200)}", "cyan")
            case FilesChanged():
                self._written |= dict.fromkeys(event.written)
                self._unseen += [event] * bool(event.unseen and self._calls)
            case CallFinished() if self._calls:
                self._finished(self._calls.pop(), event, verbose)
                if event.action not in _READING:  # a chart that was shown, and not saved
                    self._written |= {path: None for path in event.stored if Path(path).match("image-*")}
                while self._unseen:
                    self._excerpt(self._unseen.pop(0).unseen, "/changes --diff")
            case BuildProgressed():
                self._progress(event, verbose)

    def wait(self, event: Waiting) -> None:
        self.line(f"  {event.reason} Waiting {round(event.seconds, 1):g} s.", "dim")

    def answer(self, result: Result) -> None:
        if result.answer:
            out(result.answer)

    def name_files(self) -> None:
        """Those that were written since this was last called, and are still there. A link is not written."""
        written, self._written = map(Path, self._written), {}
        paths = [path for path in written if path.is_file() and not path.is_symlink()]
        named = paths[: limits.NAMED_FILES]
        if named:
            more = f" and {len(paths) - len(named):,} more" * (len(named) < len(paths))
            folder = self._workspace or str(Path.cwd())
            self.links("Wrote ", {name_of(str(path), folder): path for path in named}, more)

    def ending(self, result: Result) -> None:
        self.name_files()
        if result.reason:
            self.line(f"{result.status}: {result.reason}", "red")
        if result.calls or result.status == "success":
            self.line(f"{wording.what_ran(result)} ({wording.spending(result)})", "dim")

    def approve(self, question: Question) -> Answer | Refusal:
        with self._asking():
            return self._answer_to(question)

    def reply(self, question: str) -> str:
        with self._asking():
            self.line(question, "bold")
            return self._ask_prose("Your answer: ")

    @contextmanager
    def _asking(self) -> Iterator[None]:
        yield

    def _ask_prose(self, prompt: str) -> str:
        return ask_line(prompt, prose=True)

    def _not_an_answer(self, typed: str) -> None:
        """It is asked again."""

    def _answer_to(self, question: Question) -> Answer | Refusal:
        if question.shown:
            self.code(question.shown, question.syntax)
        self.line(question.text, "bold")
        while True:
            spaced = _ask_with_spaces(_choices(question))
            typed = spaced.strip()
            key = typed.lower().rstrip(",:.!")
            if key in _ANSWERS and (question.storable or _ANSWERS[key] != "always"):
                return _ANSWERS[key]
            if key == "r":
                return Refusal(reason) if (reason := self._ask_prose("Because: ")) else "no"
            if refusal := _REFUSAL.fullmatch(typed):
                return Refusal(refusal[1])
            if key in ("v", "view") and question.code:
                self.code(question.code, "python")
            elif key in ("d", "diff") and question.diff:
                self.code(question.diff, "diff")
            else:
                self._not_an_answer(spaced)

    def _excerpt(self, diff: str, command: str) -> None:
        lines = diff.split("\n")
        shown = lines if self.level == "verbose" else lines[: limits.DIFF_LINES]
        self.code("\n".join(map(shortened, shown)), "diff")
        if len(shown) < len(lines):
            self.line(f"… and {len(lines) - len(shown):,} more lines: {command}", "dim")

    def _is_within_a_script(self) -> bool:
        return bool(self._calls) and self._calls[-1].action not in _BUILDING

    def _finished(self, call: CallStarted, event: CallFinished, verbose: bool) -> None:
        """A build shows its own progress. The calls that a script or a tool makes may be thousands."""
        is_shown = call.action in _BUILDING and event.failure in ("", "refused", "declined", "interrupted")
        is_shown = is_shown or (call.action in _SPEAKING and event.ok)
        if is_shown or (self._is_within_a_script() and not verbose):
            return
        self._call_line("  " * (1 + len(self._calls)), call, event)
        if verbose and (len(event.observation) > 80 or "\n" in event.observation):
            self.code(event.observation, "text")

    def _call_line(self, indent: str, call: CallStarted, event: CallFinished) -> None:
        outcome = wording.outcome(event, one_line(event.observation, 160))
        self.line(f"{indent}> {call.in_brief(100)} {outcome}")

    def _progress(self, event: BuildProgressed, verbose: bool) -> None:
        stage, told = event.stage, event.summary
        if event.detail and stage in ("failed", "refused"):
            told += f"{':' * (stage == 'failed')} {one_line(event.detail.splitlines()[0], 300)}"
        self.line(
            f"  {'~' if stage == 'repairing' else ' '} {told}",
            _STYLES.get(stage, "dim"),
            fit=stage in ("checking", "testing", "trying"),
        )
        if event.detail and event.syntax == "diff":
            self._excerpt(event.detail, "/trace --full")
        elif event.detail and verbose:
            self.code(event.detail, event.syntax)


def _choices(question: Question) -> str:
    """On as many lines as keep each one whole, with room to answer."""
    lasting = ["[y] once", "[c] this chat", *["[a] always"] * question.storable]
    first, *others = lasting if question.lasting else ["[y] yes"]
    others += ["[n] no", "[r] no, because…"]
    others += ["[d] diff"] * bool(question.diff) + ["[v] view the code"] * bool(question.code)
    lines: list[str] = [first]
    width = shutil.get_terminal_size().columns
    for choice in others:
        if len(lines[-1] + choice) + 6 < width:
            lines[-1] += f"  {choice}"
        else:
            lines.append(choice)
    return "\n".join(lines) + ": "
