"""The chat: read a line, and treat it as a command or a request."""

import itertools
import os
import shutil
import signal
import sys
from collections.abc import Callable, Iterator
from typing import Protocol

from outgrow import limits
from outgrow.agent import Agent
from outgrow.errors import OutgrowError, Status
from outgrow.events import Corrected
from outgrow.terminal import switching
from outgrow.terminal.editing import Line
from outgrow.terminal.keyboard import Keyboard
from outgrow.terminal.screen import Screen, tell
from outgrow.text import counted

_NAMED = 30
_LEAVING = ("quit", "exit")


class Commands(Protocol):
    """The command line, as the chat's slash commands reach it."""

    def knows(self, line: str) -> bool: ...

    def run(self, line: str) -> None: ...

    def suggest(self, line: str) -> list[str]: ...


def greet(agent: Agent) -> None:
    names = agent.toolbox.names()
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    tell("Self-Extending Agent ready. Type 'quit' to exit.")
    tell(f"Loaded {len(names)} tools: {', '.join(names[:_NAMED])}{more}")


class ChatLoop:
    def __init__(
        self, agent: Agent, screen: Callable[[], Screen], commands: Commands, keyboard: Keyboard | None
    ) -> None:
        self._agent = agent
        self._screen = screen  # made late: rich is not needed until there is something to draw
        self._commands = commands
        self._tokens = 0
        self._dollars = 0.0
        self._ending: Status = "success"
        self._keyboard = keyboard  # none without a terminal
        if keyboard:
            keyboard.is_request = self._is_request
        self._own: dict[str, Callable[[Line], None]] = {
            "/ask": self._ask,
            "/model": lambda line: switching.model(agent, line.text),
            "/resume": lambda line: switching.resume(agent, screen(), line.text),
        }

    def run(self) -> Status:
        """How it ended: when its input is a pipe, as the first request that did not succeed."""
        if self._agent.memory.last:
            switching.recap(self._agent, self._screen())
        for line in self._typed(self._keyboard) if self._keyboard else self._piped():
            if _word(line) in _LEAVING:
                break
            try:
                self._handle(line)
            except OutgrowError as error:
                self._screen().line(f"error: {error}", "red")
                self._note("error")
            except KeyboardInterrupt:
                if not sys.stdin.isatty():
                    raise
                self._screen().line("Interrupted.", "yellow")
                self._screen().name_files()
                if self._keyboard:
                    self._keyboard.take_back()
            finally:
                self._screen().rest()  # however it ended, the prompt needs the keyboard
        return "success" if sys.stdin.isatty() else self._ending

    def _note(self, status: Status) -> None:
        self._ending = status if self._ending == "success" else self._ending

    def _is_request(self, line: Line) -> bool:
        is_own = _word(line) in (*_LEAVING, "clear", "") or line.text.partition(" ")[0] in self._own
        return not (is_own or line.is_for_shell or self._commands.knows(line.text))

    def _handle(self, line: Line) -> None:
        name, _, rest = line.text.partition(" ")
        if self._is_request(line):
            self._request(line.text, bool(line.pastes), route=True)
        elif line.is_for_shell:
            self._run_in_shell(line.text[1:].strip())
        elif _word(line) == "clear":
            self._agent.clear()
            tell("Started a new chat.")
        elif name in self._own:
            self._own[name](line._replace(text=rest.strip()))
        elif line.text:
            self._commands.run(line.text)
        self._agent.announce()
        if (approved := self._agent.review()) is not None:
            self._screen().line(
                "Adopted. /rules undo takes it back." if approved else "Left as it was.", "dim"
            )

    def _ask(self, line: Line) -> None:
        request, pasted = line.text, bool(line.pastes)
        if not request and (last := self._agent.memory.last):
            request, pasted = last.start.request, last.start.pasted
        self._request(request, pasted, route=False)

    def _run_in_shell(self, command: str) -> None:
        """It gets the terminal, and with that the say on what Ctrl-C means."""
        import subprocess

        if not command:
            raise OutgrowError("There is no command after the !.", "Try !ls")
        shell = os.environ.get("SHELL") or "/bin/sh"
        before = signal.signal(signal.SIGINT, lambda *_: None)
        try:
            code = subprocess.call([shell, "-c", command], cwd=self._agent.workspace)
        except (OSError, ValueError) as error:
            raise OutgrowError(f"{shell} cannot run that: {error}.") from None
        finally:
            signal.signal(signal.SIGINT, before)
        if code:
            self._screen().line(f"exit code {code if code > 0 else 128 - code}", "yellow")

    def _corrections(self) -> list[Corrected]:
        """Commands wait for the request to end, as does whatever is typed too late for it."""
        return [Corrected(line.text, bool(line.pastes)) for line in self._screen().typed_ahead()]

    def _request(self, request: str, pasted: bool, route: bool) -> None:
        before = self._agent.memory.last
        try:
            result = self._agent.run(request, route=route, pasted=pasted, corrections=self._corrections)
        finally:  # one that was interrupted has had its cost too
            if (turn := self._agent.memory.last) and turn is not before and turn.result:
                self._tokens += turn.result.tokens
                self._dollars += turn.result.cost_usd
        self._note(result.status)
        self._screen().answer(result)
        self._screen().ending(result)

    def _piped(self) -> Iterator[Line]:
        while line := sys.stdin.buffer.readline(limits.CHAT_LINE_SIZE):
            if len(line) == limits.CHAT_LINE_SIZE:
                message = f"A line is longer than the limit of {limits.CHAT_LINE_SIZE:,} bytes."
                raise OutgrowError(message, "Pipe it to `outgrow run` instead.")
            text = line.decode("utf-8-sig", errors="replace").strip()
            yield Line(text, () if sys.stdin.isatty() else (text,))

    def _typed(self, keyboard: Keyboard) -> Iterator[Line]:
        from outgrow.terminal.prompt import LineEditor, rest_of_file_name

        keyboard.completion = rest_of_file_name
        editor = LineEditor(self._agent.home.state / "history", self._agent.keys.mask, self._suggest)
        while True:
            print()
            # A line for the shell may be the rest of a paste into a question, so it needs an Enter.
            if keyboard.sent and not keyboard.sent[0].is_for_shell:
                self._screen().line(f"You: {keyboard.sent[0].text}", "dim", fit=True)
                yield keyboard.sent.pop(0)
                continue
            try:
                line = editor.read(self._status, self._agent.warm, keyboard.next_draft())
            except KeyboardInterrupt:
                keyboard.take_back()
                continue
            except EOFError:
                return
            yield line

    def _suggest(self, text: str) -> list[str]:
        if text.startswith("/"):
            return self._commands.suggest(text)
        if text.startswith("!") or not (word := text.rpartition(" ")[2]):
            return []
        names = (*self._agent.toolbox.built_in, *self._agent.registry.index.origins())
        return list(itertools.islice((name for name in names if name.startswith(word)), 50))

    def _status(self) -> str:
        agent = self._agent
        model = agent.last_model or agent.config.models.orchestrator[0]
        parts = [model, counted(self._tokens, "token"), f"${self._dollars:.4f}", agent.models.quota_left()]
        shown = list(filter(None, [*parts, "reflecting" * agent.background.busy, "/help"]))
        for spare in ("$0.0000", *parts[:0:-1]):
            if spare in shown and len(" | ".join(shown)) > shutil.get_terminal_size().columns:
                shown.remove(spare)
        return " | ".join(shown)


def _word(line: Line) -> str:
    """`quit` and `clear` need no slash."""
    return line.text.lower().removeprefix("/")
