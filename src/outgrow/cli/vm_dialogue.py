"""What `outgrow vm` says and asks: about hosts, and before learned tools are lost."""

import sys
from collections.abc import Callable, Sequence
from importlib.util import decode_source
from typing import TYPE_CHECKING

import click

from outgrow import limits, text
from outgrow.errors import OutgrowError
from outgrow.paths import Home

if TYPE_CHECKING:
    from outgrow.questions import Answer
    from outgrow.vm.guest import Guest
    from outgrow.vm.learned import Learned

_ANSWERS: dict[str, "Answer"] = {"once": "once", "session": "chat", "always": "always", "no": "no"}


def ask_about(host: str) -> "Answer":
    """A whole line is the answer: the guest can make a terminal type letters, but not Enter."""
    click.secho(f"The host asks: may the guest connect to {text.visible(host)}?", bold=True)
    while True:
        typed = click.prompt("[o]nce, this [s]ession, [a]lways or [n]o", default="no").strip().lower()
        for word, answer in _ANSWERS.items():
            if typed in (word, word[0]):
                return answer


def before_losing(guest: "Guest", question: str, pulling: bool, yes: bool) -> None:
    if yes:
        if pulling and pull(learned_in(guest)):
            raise OutgrowError("Not every tool could be pulled.", "Save them with `outgrow vm get`.")
        return
    if not sys.stdin.isatty():
        raise OutgrowError(
            "The guest's learned tools and files would be lost, and nobody is here to ask.",
            "Pass --yes to go on, with --pull to keep the tools.",
        )
    state = guest.domain.state()
    look = "The guest is stopped, and may hold learned tools. Start it to look?"
    if state != "missing" and (pulling or state != "stopped" or click.confirm(look, True, err=True)):
        try:
            tools = learned_in(guest)
        except OutgrowError as error:  # a broken guest is the likeliest to be thrown away
            say(str(error))
            tools = []
        listing("Learned only in the guest", [tool.name for tool in tools])
        if tools and (pulling or click.confirm("Pull them to the host first?", True, err=True)):
            pull(tools)
    if not click.confirm(question, err=True):
        raise OutgrowError("The guest was kept.")


def learned_in(guest: "Guest") -> list["Learned"]:
    from outgrow.vm import learned

    guest.wake()
    return learned.fetch(guest.ssh, Home())


def pull(tools: Sequence["Learned"]) -> int:
    """How many could not be pulled."""
    from outgrow.library import validation
    from outgrow.library.registry import ToolRegistry
    from outgrow.vm import learned

    registry, failures = ToolRegistry(home := Home(), say), 0
    for tool in tools:
        problem = tool.problem
        try:
            # Under another file's name it could otherwise take the place of a tool that is trusted here.
            if not problem and registry.get(validation.read_tool(decode_source(tool.source)).name):
                problem = "the host has another tool of that name"
        except (ValueError, SyntaxError, LookupError) as error:  # not a tool, or not text
            problem = str(error)
        if problem:
            failures += 1
            say(f"Not pulled: {text.one_line(tool.name, 80)} ({text.one_line(problem, 200)}).")
        else:
            learned.keep(tool, home)
            say(f"Pulled {tool.name} to {home.tools}, untested and with no grants.")
    registry.close()
    return failures


def progress() -> Callable[[int, int], None]:
    shown = -1
    step, end = (limits.MIB, "\r") if sys.stderr.isatty() else (100 * limits.MIB, "\n")

    def show(done: int, total: int) -> None:
        nonlocal shown
        if done // step != shown or done == total:
            shown = done // step
            of = f" of {total // limits.MIB}" if total else ""
            click.echo(
                f"  {done // limits.MIB}{of} MiB" + ("\n" if done == total else end), nl=False, err=True
            )

    return show


def listing(title: str, names: Sequence[str]) -> None:
    if names:
        say(f"{title}: {text.one_line(', '.join(names), 1000)}")


def say(message: str) -> None:
    click.echo(text.visible(message), err=True)


def out(line: str) -> None:
    click.echo(text.visible(line))
