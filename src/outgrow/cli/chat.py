"""Starts the chat, and gives it the command line as slash commands."""

import re
import shlex
import signal
import sys
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import cast

import click
from click.shell_completion import ShellComplete

from outgrow import config, limits
from outgrow.cli.session import EXIT_CODES, Session
from outgrow.errors import OutgrowError
from outgrow.terminal.chat import ChatLoop, greet
from outgrow.terminal.keyboard import Keyboard
from outgrow.terminal.screen import is_terminal, tell
from outgrow.terminal.switching import known_models
from outgrow.text import truncate_middle

Attempt = Callable[[Sequence[str], Session], int]  # runs one command line

_SHARED = (
    "tools",
    "build",
    "jobs",
    "rules",
    "reflect",
    "undo",
    "redo",
    "changes",
    "chats",
    "trace",
    "doctor",
)
_OWN = {
    "ask": "Put a request, or the last one again, to the model and not to a route.",
    "model": "Show the models, or use the one that you name for every role.",
    "resume": "Go on with an earlier chat: choose one, or give its id.",
    "clear": "Start a new chat.",
    "help": "Show this, or the options of the command that you name.",
    "quit": "Leave. So does Ctrl-D.",
}
_KEYS = """
!COMMAND   Run it in your own shell, unsandboxed. The model sees none of it.
@FILE      Attach a file. Tab completes files, commands and tools.
Alt-Enter  Start a new line. So does a closing \\.
Ctrl-R     Search what you typed before.
Ctrl-C     Stop a reply or a tool. To steer it instead, type while it works."""


class _SlashCommands:
    def __init__(self, context: click.Context, session: Session, attempt: Attempt) -> None:
        self._context = context
        self._root = cast(click.Group, context.command)
        self._attempt = attempt
        self._session = session

    def knows(self, line: str) -> bool:
        """A request may start with a path, such as /tmp or /etc/hosts."""
        word = line.partition(" ")[0]
        if not re.fullmatch("/[a-z]{1,40}", word):
            return False
        return word[1:] in (*_SHARED, *_OWN) or not Path(word).exists()

    def run(self, line: str) -> None:
        name, _, rest = line[1:].partition(" ")
        if name == "help" and (topic := rest.removeprefix("/")) in _SHARED:
            self.run(f"/{topic} --help")
        elif name == "help":
            commands = {name: self._root.get_command(self._context, name) for name in _SHARED}
            described = {
                name: command.get_short_help_str(90) for name, command in commands.items() if command
            } | _OWN
            tell("\n".join([*(f"/{name:10}{text}" for name, text in described.items()), _KEYS]))
        elif name in _SHARED:
            try:
                words = shlex.split(rest)
            except ValueError:  # an apostrophe in prose
                words = rest.split()
            self._attempt([name, *words], self._session)
            if self._session.interrupted:  # the chat deals with it, as it does for a request
                self._session.interrupted = False
                raise KeyboardInterrupt
        elif name in _OWN:
            raise OutgrowError(f"Type /{name} alone.")
        else:
            guess = "".join(
                f"Did you mean /{each}? " for each in get_close_matches(name, [*_SHARED, *_OWN], 1)
            )
            raise OutgrowError(f"There is no command /{name}.", f"{guess}/help lists them.")

    def suggest(self, line: str) -> list[str]:
        *words, partial = line[1:].split(" ")
        if words == ["model"]:
            return [
                name for name in ("default", *known_models(self._session.agent)) if name.startswith(partial)
            ]
        if not words:
            return [f"/{name}" for name in (*_SHARED, *_OWN) if name.startswith(partial)]
        if words[0] not in _SHARED:
            return []
        found = ShellComplete(self._root, {"obj": self._session}, "/", "").get_completions(words, partial)
        return [item.value for item in found if item.type == "plain"]


def chat(context: click.Context, attempt: Attempt) -> None:
    session = context.ensure_object(Session)
    session.chatting = True
    session.keyboard = Keyboard() if is_terminal(sys.stdin) and is_terminal(sys.stdout) else None
    agent = session.agent
    if session.attended and sys.stdout.isatty() and agent.models.missing_key():
        from outgrow.cli.work import demo
        from outgrow.terminal import first_run

        if (choice := first_run.choose(agent)) != "chat":
            context.exit(context.invoke(demo) if choice == "demo" else 1)
    if not agent.home.config.exists():
        with config.editing(agent.home):
            pass
    if session.resume is not None:
        agent.resume(session.resume)
    if session.keyboard and signal.getsignal(signal.SIGTSTP) == signal.SIG_DFL:
        signal.signal(signal.SIGTSTP, lambda *_: session.screen.suspend())
    greet(agent)
    for news in agent.jobs.store.take_news():
        session.screen.line(truncate_middle(news, limits.INLINE_CHARS), "yellow")
    loop = ChatLoop(
        agent, lambda: session.screen, _SlashCommands(context, session, attempt), session.keyboard
    )
    context.exit(EXIT_CODES[loop.run()])
