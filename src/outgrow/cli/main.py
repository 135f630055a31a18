"""The root command, and the one place where exceptions become exit codes."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

import click

from outgrow.cli.session import EXIT_CODES, Session, agent_options
from outgrow.errors import Halt, OutgrowError
from outgrow.terminal.signals import wake_on_signals
from outgrow.text import encodable, visible

_MODULES = {
    **dict.fromkeys(("run", "build", "mcp", "demo"), "work"),
    **dict.fromkeys(("undo", "redo", "changes"), "changes"),
    **dict.fromkeys(("rules", "reflect"), "rules"),
    **dict.fromkeys(("chats", "trace"), "chats"),
    **{name: name for name in ("tools", "jobs", "doctor", "vm")},
}
_INTERRUPTED, _PIPE_CLOSED = 130, 141


class _Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        command: click.Command = getattr(import_module(f"outgrow.cli.{_MODULES[cmd_name]}"), cmd_name)
        return command


@click.group(cls=_Root, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--continue", "latest", is_flag=True, help="Go on with the last chat.")
@click.option("--resume", metavar="ID", help="Go on with that chat.")
@agent_options
@click.version_option(package_name="outgrow", prog_name="outgrow")
@click.pass_context
def outgrow(context: click.Context, latest: bool, resume: str | None) -> None:
    """An agent that writes the tools it lacks, proves them, and confines them. With no command, it chats."""
    context.ensure_object(Session).resume = resume or ("" if latest else None)
    if not context.invoked_subcommand:
        from outgrow.cli.chat import chat

        chat(context, attempt)


def attempt(arguments: Sequence[str], session: Session) -> int:
    """Run one command line, from the shell or from the chat, and return its exit code."""
    try:
        try:
            if garbled := next((word for word in arguments if encodable(word) != word), None):
                raise click.UsageError(f"The argument {garbled} is not UTF-8. Check the terminal's encoding.")
            return outgrow.main(list(arguments), "outgrow", obj=session, standalone_mode=False) or 0
        finally:
            session.end_command()
    except click.ClickException as error:
        if session.chatting and isinstance(error, click.UsageError) and error.ctx:
            command = error.ctx.command_path.partition(" ")[2]
            return _report("error", f"{error.format_message()}\n/{command} --help says more.")
        error.show(shown := io.StringIO())
        click.echo(visible(shown.getvalue()), err=True, nl=False)
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        session.interrupted = True
        return _INTERRUPTED
    except Halt as halt:
        return _report(halt.status, halt.reason)
    except OutgrowError as error:
        return _report("error", str(error))
    except BrokenPipeError:
        raise
    except OSError as error:
        return _report("error", f"{error.filename or 'Input or output failed'}: {error.strerror or error}.")


def _report(status: str, reason: str) -> int:
    from outgrow.terminal.screen import prose_for

    with suppress(OSError):
        click.echo(prose_for(sys.stderr, f"{status}: {reason}"), err=True)
    return EXIT_CODES[status]


def _make_up_for_what_is_missing() -> None:
    """A closed stream becomes /dev/null, and so keeps the next file that is opened from taking its number."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if os.path.expanduser("~") == "~":  # noqa: PTH111
        os.environ["HOME"] = "/nonexistent"


def _drop_what_cannot_be_written() -> None:
    """Or Python would try once more as it exits, and complain."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    # Start-up, with a model's SDK, makes about half as many objects, and next to no garbage.
    gc.set_threshold(300_000)
    # The SDKs import these where they can, and do without. Pictures are decoded only in the sandbox.
    for unused in ("httpx._main", "PIL"):
        sys.modules.setdefault(unused, None)  # type: ignore[arg-type]
    _make_up_for_what_is_missing()
    session = Session()

    def terminate(number: int, frame: object) -> NoReturn:
        session.interrupted = True
        signal.signal(number, signal.SIG_IGN)  # a hang-up comes from the shell too
        sys.exit(128 + number)  # rather than dying on the spot, so that piped input is cleared away

    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, terminate)
    wake_on_signals()
    try:
        try:
            # As UTF-8, whatever the locale claims.
            given = map(os.fsencode, sys.argv[1:] if arguments is None else arguments)
            code = attempt([word.decode(errors="surrogateescape") for word in given], session)
        finally:
            session.close()
    except KeyboardInterrupt:
        code = _INTERRUPTED
    except BrokenPipeError:
        code = _PIPE_CLOSED
    finally:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # it may trail the error that has ended the chat
        _drop_what_cannot_be_written()
    gc.freeze()  # the last collection would only walk what is about to vanish
    sys.exit(code)
