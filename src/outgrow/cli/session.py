"""What commands share: the agent and the screen, made when first needed, and the options for both."""

import sys
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import click

from outgrow.errors import OutgrowError

if TYPE_CHECKING:
    from outgrow.agent import Agent
    from outgrow.events import Event
    from outgrow.questions import Answer, Question, Refusal
    from outgrow.terminal.keyboard import Keyboard
    from outgrow.terminal.screen import Screen

F = TypeVar("F", bound=Callable[..., Any])
EXIT_CODES = {"success": 0, "error": 1, "budget_exhausted": 3, "guardrail_tripped": 4, "human_handoff": 5}


class Session:
    """In a chat, slash commands get the chat's own session. It is also the agent's way to the user."""

    def __init__(self) -> None:
        self.options: dict[str, Any] = {}
        self.resume: str | None = None
        self.attended = sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
        self.chatting = False
        self.keyboard: Keyboard | None = None  # of a chat on a terminal
        self.interrupted = False

    @cached_property
    def agent(self) -> "Agent":
        from outgrow.agent import Agent

        return Agent(
            allow=self.options.get("allow", ()),
            model=self.options.get("model"),
            budget={
                name.removeprefix("max_"): value
                for name, value in self.options.items()
                if name.startswith("max_")
            },
            user=self if self.attended else None,
            on_event=self.show,
            dry_run=self.options.get("dry_run", False),
        )

    @cached_property
    def screen(self) -> "Screen":
        from outgrow.terminal.screen import Screen, is_terminal

        if not is_terminal(sys.stderr) or (self.chatting and not is_terminal(sys.stdout)):
            return Screen()
        from outgrow.terminal.live import LiveScreen

        return LiveScreen(chat=self.chatting, keyboard=self.keyboard)

    @property
    def started(self) -> bool:
        return "agent" in vars(self)

    def approve(self, question: "Question") -> "Answer | Refusal":
        return self.screen.approve(question)

    def reply(self, question: str) -> str:
        return self.screen.reply(question)

    def out(self, text: str, syntax: str = "") -> None:
        """A command's result, on stdout."""
        from outgrow.terminal.screen import is_terminal, out

        self.rest()
        if syntax and is_terminal(sys.stdout) and is_terminal(sys.stderr):
            self.screen.code(text, syntax)
        else:
            out(text)

    def tell(self, text: str) -> None:
        """A result in the program's own words. On a terminal, its lines are broken between them."""
        from outgrow.terminal.screen import tell

        self.rest()
        tell(text)

    def out_json(self, value: object) -> None:
        import json

        self.out(json.dumps(value))  # ASCII, so nothing in it is changed on the way out

    def rest(self) -> None:
        if "screen" in vars(self):
            self.screen.rest()

    def end_command(self) -> None:
        self.rest()
        if "screen" in vars(self) and sys.stderr.isatty():
            self.screen.name_files()

    def close(self) -> None:
        if self.started:
            if self.agent.background.busy and self.attended and not self.interrupted:
                self.screen.line("Finishing a reflection. Ctrl-C skips it.", "dim")
            self.agent.close(0 if self.interrupted else None)

    def show(self, event: "Event") -> None:
        self.screen.level = self.options.get("verbosity") or self.agent.config.level
        self.screen.handle(event)


pass_session = click.make_pass_decorator(Session, ensure=True)


def _remember(context: click.Context, parameter: click.Parameter, value: Any) -> None:
    session, name = context.ensure_object(Session), str(parameter.name)
    if value is None or value is False or value == ():
        return
    if session.started and name == "dry_run":  # a slash command's: for that command only
        session.agent.dry_run = True
        context.call_on_close(lambda: setattr(session.agent, "dry_run", False))
        return
    if session.started and name != "verbosity":
        raise click.UsageError(f"{parameter.opts[0]} is given when the chat starts, not inside it.")
    if name == "allow":
        from outgrow.library import needs

        try:
            value = session.options.get(name, ()) + needs.parse(",".join(value))
        except OutgrowError as error:
            raise click.BadParameter(str(error)) from None
    session.options[name] = value


def _option(*names: str, **settings: Any) -> Callable[[F], F]:
    return click.option(*names, callback=_remember, expose_value=False, **settings)


def allow_option(command: F) -> F:
    text = (
        "Allow without asking: write, write:PATH, shell, install, machine, read:PATH, network:HOST, "
        "secret:NAME, mcp:SERVER."
    )
    return _option("--allow", metavar="LIST", multiple=True, help=text)(command)


def dry_run_option(command: F) -> F:
    text = "List each call's changes and discard them. Nothing else takes effect either."
    return _option("--dry-run", is_flag=True, help=text)(command)


def agent_options(command: F) -> F:
    options: list[Callable[[F], F]] = [
        allow_option,
        _option(
            "--model",
            metavar="NAME",
            help="Use this for every role: a Gemini API model, ollama:NAME or openai:NAME.",
        ),
        _option("--max-steps", type=click.IntRange(1), metavar="N", help="Model calls for one request."),
        _option("--max-seconds", type=click.FloatRange(0, min_open=True), metavar="N", help="Its time."),
        _option("--max-tokens", type=click.IntRange(1), metavar="N", help="Its tokens."),
        _option("--max-dollars", type=click.FloatRange(0), metavar="N", help="Its cost."),
        _option(
            "--verbosity",
            type=click.Choice(["quiet", "normal", "verbose"]),
            help="How much of each step to show.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command
