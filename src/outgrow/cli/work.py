"""run, build, mcp and demo."""

import os
import select
import stat
import sys
from typing import IO

import click

from outgrow.cli.session import EXIT_CODES, Session, agent_options, dry_run_option, pass_session
from outgrow.cli.tools import tool_names
from outgrow.errors import OutgrowError


@click.command()
@click.argument("request", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
@click.option("--strict", is_flag=True, help="Make a tool failure that was not recovered from an error.")
@click.option("--no-route", is_flag=True, help="Ask the model even where a route would answer.")
@dry_run_option
@agent_options
@pass_session
def run(session: Session, request: tuple[str, ...], as_json: bool, strict: bool, no_route: bool) -> int:
    """Serve one request, unattended. Piped input is attached."""
    import msgspec

    from outgrow.events import Result
    from outgrow.text import encodable

    if not (text := " ".join(request)).strip():
        raise click.UsageError("The request is empty.")
    session.attended = False
    try:
        if session.resume is not None:
            session.agent.resume(session.resume)
        result = session.agent.run(text, attach=_piped_input(session), strict=strict, route=not no_route)
    except OutgrowError as error:
        result = Result("error", "", 0, 0, 0.0, "", [], encodable(str(error)))
    if as_json:
        session.out_json(msgspec.to_builtins(result))
    else:
        session.screen.answer(result)
    session.screen.ending(result)
    return EXIT_CODES[result.status]


def _piped_input(session: Session) -> IO[bytes] | None:
    """A pipe or a file. A terminal, /dev/null or the socket that a supervisor leaves open is not input."""
    mode = os.fstat(sys.stdin.fileno()).st_mode if sys.stdin else 0
    if stat.S_ISFIFO(mode) and not select.select([sys.stdin], [], [], 3)[0]:
        session.screen.line("Waiting for piped input. If there is none, run with </dev/null.", "dim")
    spoke = stat.S_ISSOCK(mode) and select.select([sys.stdin], [], [], 0.1)[0]
    return sys.stdin.buffer if stat.S_ISFIFO(mode) or stat.S_ISREG(mode) or spoke else None


@click.command()
@click.argument("description", nargs=-1)
@click.option(
    "--repair", metavar="NAME", shell_complete=tool_names, help="Repair it; DESCRIPTION says what is wrong."
)
@agent_options
@pass_session
def build(session: Session, description: tuple[str, ...], repair: str | None) -> int:
    """Build or repair one tool, without a chat."""
    text = " ".join(description).strip()
    if not text and not repair:
        raise click.UsageError("Describe the tool, or name one with --repair.")
    built = session.agent.repair(repair, text) if repair else session.agent.build(text)
    if built.tool:
        session.out(built.tool.line)
    return 0 if built.tool else 1


@click.command()
@agent_options
@pass_session
def mcp(session: Session) -> None:
    """Serve the library to an MCP client, over stdio."""
    from outgrow.mcp_server import serve

    session.attended = False
    serve(session.agent)


@click.command()
@pass_session
def demo(session: Session) -> None:
    """Watch a walk-through that needs no key and no network."""
    from outgrow.demo.walkthrough import play

    session.chatting = True
    play(session.screen)
