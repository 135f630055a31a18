"""The chat: read a line, and treat it as a command or a request."""

import itertools
import sys
from collections.abc import Callable, Iterator
from typing import Protocol

from outgrow import limits
from outgrow.agent import Agent
from outgrow.errors import OutgrowError, Status
from outgrow.terminal.screen import Screen, is_terminal, out
from outgrow.text import counted, one_line

_NAMED = 20


class Commands(Protocol):
    """The command line, as the chat's slash commands reach it."""

    def knows(self, line: str) -> bool: ...

    def run(self, line: str) -> None: ...

    def suggest(self, line: str) -> list[str]: ...


def greet(agent: Agent) -> None:
    names = agent.toolbox.names()
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    out("Self-Extending Agent ready. Type 'quit' to exit.")
    out(f"Loaded {len(names)} tools: {', '.join(names[:_NAMED])}{more}")


class ChatLoop:
    def __init__(self, agent: Agent, screen: Callable[[], Screen], commands: Commands) -> None:
        self._agent = agent
        self._screen = screen  # made late: rich is not needed until there is something to draw
        self._commands = commands
        self._tokens = 0
        self._dollars = 0.0
        self._ending: Status = "success"
        self._pasted = not sys.stdin.isatty()  # of the line in hand

    def run(self) -> Status:
        """How it ended: when its input is a pipe, as the first request that did not succeed."""
        interactive = is_terminal(sys.stdin) and is_terminal(sys.stdout)
        if last := self._agent.memory.last:
            length = counted(self._agent.memory.length, "request")
            out(f"Resumed {self._agent.chat.id}, {length}. The last: {one_line(last.start.request, 80)}")
        for line in map(str.strip, self._typed() if interactive else self._piped()):
            if line.lower().removeprefix("/") in ("quit", "exit"):
                break
            try:
                self._handle(line)
            except OutgrowError as error:
                self._screen().line(f"error: {error}", "red")
                self._note("error")
            except KeyboardInterrupt:
                if not sys.stdin.isatty():
                    raise
                self._screen().rest()
                self._screen().line("Interrupted.", "yellow")
        return "success" if sys.stdin.isatty() else self._ending

    def _note(self, status: Status) -> None:
        self._ending = status if self._ending == "success" else self._ending

    def _handle(self, line: str) -> None:
        if line.lower().removeprefix("/") == "clear":
            self._agent.clear()
            out("Started a new chat.")
        elif line == "/ask" or line.startswith("/ask "):
            request, pasted = line.removeprefix("/ask").strip(), self._pasted
            if not request and (last := self._agent.memory.last):
                request, pasted = last.start.request, last.start.pasted
            self._request(request, pasted, route=False)
        elif self._commands.knows(line):
            self._commands.run(line)
        elif line:
            self._request(line, self._pasted, route=True)
        self._agent.announce()
        if (approved := self._agent.review()) is not None:
            self._screen().line(
                "Adopted. /rules undo takes it back." if approved else "Left as it was.", "dim"
            )

    def _request(self, request: str, pasted: bool, route: bool) -> None:
        result = self._agent.run(request, route=route, pasted=pasted)
        self._note(result.status)
        self._tokens += result.tokens
        self._dollars += result.cost_usd
        self._screen().answer(result)
        self._screen().ending(result)

    def _piped(self) -> Iterator[str]:
        while line := sys.stdin.buffer.readline(limits.CHAT_LINE_SIZE):
            if len(line) == limits.CHAT_LINE_SIZE:
                message = f"A line is longer than the limit of {limits.CHAT_LINE_SIZE:,} bytes."
                raise OutgrowError(message, "Pipe it to `outgrow run` instead.")
            yield line.decode("utf-8-sig", errors="replace")

    def _typed(self) -> Iterator[str]:
        from outgrow.terminal.prompt import LineEditor

        editor = LineEditor(self._agent.home.state / "history", self._agent.keys.mask, self._suggest)
        while True:
            try:
                print()
                line = editor.read(self._status, self._agent.warm)
            except KeyboardInterrupt:
                continue
            except EOFError:
                return
            self._pasted = editor.pasted
            yield line

    def _suggest(self, text: str) -> list[str]:
        if text.startswith("/"):
            return self._commands.suggest(text)
        word = text.rpartition(" ")[2]
        names = (*self._agent.toolbox.built_in, *self._agent.registry.index.origins())
        return list(itertools.islice((name for name in names if name.startswith(word)), 50))

    def _status(self) -> str:
        agent = self._agent
        model = agent.last_model or agent.config.models.orchestrator[0]
        parts = [model, counted(self._tokens, "token"), f"${self._dollars:.4f}", agent.models.quota_left()]
        return " | ".join(filter(None, [*parts, "reflecting" * agent.background.busy, "/help"]))
