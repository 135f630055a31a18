"""`outgrow vm`: the disposable guest."""

import re
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import decode_source
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

import click

from outgrow import text
from outgrow.errors import OutgrowError
from outgrow.limits import MIB
from outgrow.paths import Home
from outgrow.questions import Answer
from outgrow.vm import limits, record

if TYPE_CHECKING:
    from outgrow.models.adapter import Endpoint
    from outgrow.vm.guest import Guest
    from outgrow.vm.learned import Learned

_ANSWERS: dict[str, Answer] = {"once": "once", "session": "chat", "always": "always", "no": "no"}
_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True)
_INSIDE_THE_DESKTOP = """\
Install Fedora in the window that opens. Then copy outgrow's source there and, in its folder, run:
  sudo dnf install -y bubblewrap
  scripts/run
That VM holds its own key and reaches your network, and `outgrow vm` does not manage it. To remove it:
  virsh --connect qemu:///system undefine {name} --storage vda"""


def _name(_context: click.Context, _parameter: click.Parameter, name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9-]{0,49}", name):
        raise click.BadParameter("use up to 50 letters, digits and hyphens, starting with a letter")
    return name


def _session_options(command: Callable[..., None]) -> Callable[..., None]:
    allow = click.option(
        "--allow", multiple=True, metavar="LIST", help="Allow without asking, such as network:wttr.in."
    )
    folder = click.option("--in", "folder", default=".", help="Start in this folder, such as work/NAME.")
    return allow(folder(command))


def _loss_options(command: Callable[..., None]) -> Callable[..., None]:
    pull = click.option("--pull", "pulling", is_flag=True, help="Copy its learned tools to the host first.")
    return pull(click.option("--yes", "-y", is_flag=True, help="Do not ask.")(command))


@click.group()
def vm() -> None:
    """Run the agent in a disposable Fedora VM, with the key kept outside."""


@vm.command()
@click.option("--name", default=record.DEFAULT_NAME, show_default=True, callback=_name)
@click.option(
    "--memory", type=click.IntRange(limits.LEAST_MEMORY_MIB), help=f"MiB; usually {limits.MEMORY_MIB}."
)
@click.option("--cpus", "--vcpus", type=click.IntRange(1), help=f"Usually {limits.CPUS}.")
@click.option("--disk", type=click.IntRange(limits.LEAST_DISK_GB), help=f"GB; usually {limits.DISK_GB}.")
@click.option("--release", metavar="N", help="Another Fedora release, such as 43.")
@click.option("--image", type=_FILE, help="A cloud image of your own, instead of a download.")
@click.option("--iso", type=_FILE, help="Start this Fedora Workstation installer in a window instead.")
@click.option("--dry-run", is_flag=True, help="Print the commands and change nothing.")
def up(iso: str | None, dry_run: bool, **options: Any) -> None:
    """Create the guest, or start it and update its outgrow."""
    from outgrow.vm import host, provision

    wish = record.Wish(**options)
    if wish.image and (iso or wish.image.lower().endswith(".iso")):
        raise click.UsageError("Give either a cloud image to --image, or an installer to --iso.")
    if iso:
        if not dry_run:
            host.check(desktop=True)
        command = provision.desktop(wish, Path(iso), _say)
        _say(_INSIDE_THE_DESKTOP.format(name=wish.name))
        _print(shlex.join(command))
        sys.exit(0 if dry_run else subprocess.call(command))
    if dry_run:
        for line in provision.rehearse(wish, _say):
            _print(line)
        return
    provision.up(wish, _say, _progress())
    _say("The guest is ready: outgrow vm chat")


@vm.command(context_settings={"ignore_unknown_options": True})
@_session_options
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def chat(allow: Sequence[str], folder: str, arguments: Sequence[str]) -> None:
    """Chat in the guest. ARGUMENTS, such as --continue, go to its outgrow."""
    from outgrow.library import needs
    from outgrow.models import providers

    record.ready()
    providers.validate(_gemini())
    allowed = needs.parse(",".join(allow))
    _attend(["outgrow", *(["--allow", ",".join(allowed)] if allowed else []), *arguments], allowed, folder)


@vm.command(context_settings={"allow_interspersed_args": False})
@_session_options
@click.argument("command", nargs=-1, type=click.UNPROCESSED)
def shell(allow: Sequence[str], folder: str, command: Sequence[str]) -> None:
    """Open a shell in the guest, or run COMMAND there."""
    from outgrow.library import needs

    allowed = needs.parse(",".join(allow))
    if len(needs.values("network", allowed)) < len(allowed):
        raise click.UsageError("A shell takes only network:HOST. Give the rest to outgrow inside it.")
    _attend(command or ["bash", "--login"], allowed, folder)


@vm.command()
def status() -> None:
    """Show the guest's state, sizes, snapshots and allowed hosts."""
    from outgrow.vm import domain, gate

    if (saved := record.load()) is None:
        _print("There is no guest. `outgrow vm up` makes one.")
        return
    with domain.connect(saved) as machine:
        _print(f"{saved.name}: {machine.state() if saved.ready else 'not fully set up'}")
        sizes, speed = saved.sizes, "KVM" if saved.accelerated else "emulated"
        _print(f"Size: {sizes.memory} MiB, {text.counted(sizes.cpus, 'vCPU')} ({speed}), {sizes.disk} GB")
        _print(f"Snapshots: {', '.join(machine.snapshots()) or 'none'}")
    _print(f"Allowed hosts: {', '.join(gate.always_allowed()) or 'none'}")
    _print(f"Folder: {record.folder()}")


@vm.command()
def stop() -> None:
    """Shut the guest down. It keeps everything."""
    with _guest() as guest:
        _say("Stopped." if guest.domain.stop() else "It did not shut down, so its power was cut.")


@vm.command()
@click.argument("name", default=lambda: time.strftime("at-%Y%m%d-%H%M%S"), callback=_name)
def snapshot(name: str) -> None:
    """Save the guest as it is now, for `reset --to NAME`."""
    with record.locked(), _guest() as guest:
        guest.domain.snapshot(name)
    _say(f"Saved. To come back: outgrow vm reset --to {name}")


@vm.command()
@click.option("--to", "name", default="clean", show_default=True, help="The snapshot to go back to.")
@_loss_options
def reset(name: str, pulling: bool, yes: bool) -> None:
    """Put the guest back as it was when new."""
    with record.locked(), _guest() as guest:
        guest.domain.require_snapshot(name)
        _before_losing(
            guest, f"Reset the guest to '{name}', and lose all that it gained since?", pulling, yes
        )
        guest.domain.revert(name)
        _wake(guest)
    _say(f"The guest is back at '{name}'.")


@vm.command()
@_loss_options
def destroy(pulling: bool, yes: bool) -> None:
    """Remove the guest with its disk, snapshots, SSH keys and allowed hosts."""
    from outgrow.vm import domain
    from outgrow.vm.guest import Guest

    if record.load() is None:
        _say("There is no guest.")
        return
    with record.locked():
        if saved := record.load():
            with domain.connect(saved) as machine:
                if saved.ready:
                    question = f"Destroy {saved.name}, and lose all that is in it?"
                    _before_losing(Guest(saved, machine, _say), question, pulling, yes)
                machine.destroy()
    _say("Destroyed.")


@vm.command()
def pull() -> None:
    """Copy the guest's learned tools here, untested and with no grants."""
    with _guest() as guest:
        tools = _learned(guest)
    if not tools:
        _say("The guest has no tool that the host lacks.")
    if _pull(tools):
        sys.exit(1)


@vm.command()
@click.argument("path", type=click.Path(exists=True, path_type=Path))
def put(path: Path) -> None:
    """Copy a file or folder to work/ in the guest, without its secrets."""
    from outgrow.vm import copying

    with _guest() as guest:
        guest.wake()
        target, left_out = copying.put(guest.ssh, path, Home())
    _list("Left out as secret", left_out)
    _say(
        f"Copied to {target}."
        + (f" To work on it: outgrow vm chat --in {shlex.quote(target)}" * path.is_dir())
    )


@vm.command()
@click.argument("path")
@click.argument("target", type=click.Path(path_type=Path), required=False)
def get(path: str, target: Path | None) -> None:
    """Copy PATH, such as work/NAME, out of the guest to a new TARGET."""
    from outgrow.vm import copying

    target = target or Path(PurePosixPath(path).name)
    with _guest() as guest:
        guest.wake()
        _list("Left out (links, devices and .git)", copying.get(guest.ssh, path, target))
    _say(f"Copied to {target}. Read it before you run it.")


@vm.command()
@click.option("--allow", multiple=True, metavar="HOST", help="Add a host.")
@click.option("--revoke", multiple=True, metavar="HOST", help="Remove a host.")
def hosts(allow: Sequence[str], revoke: Sequence[str]) -> None:
    """List or change the hosts that the guest may always reach."""
    from outgrow.vm import gate

    record.ready()
    for host in revoke:
        gate.revoke(host)
    for host in allow:
        gate.allow(host)
    for host in gate.always_allowed():
        _print(host)


@contextmanager
def _guest() -> Iterator["Guest"]:
    from outgrow.vm import guest

    with guest.connect(_say) as connected:
        yield connected


def _wake(guest: "Guest") -> None:
    if not guest.wake():
        _say("The guest's outgrow differs from this one. `outgrow vm up` updates it and keeps its tools.")


def _gemini() -> "Endpoint":
    from outgrow.keys import Keys
    from outgrow.models import providers

    return providers.endpoint_of("gemini", Keys(home := Home()), home.env)


def _attend(command: Sequence[str], allowed: Sequence[str], folder: str) -> None:
    from outgrow.library import needs
    from outgrow.vm.session import Session
    from outgrow.vm.tunnel import Gemini

    def refused(host: str) -> None:
        _say(f"The guest was refused {host}. To let it through: --allow network:{host}")

    endpoint = _gemini()
    with _guest() as guest:
        session = Session(guest, needs.values("network", allowed), _ask_about, refused)
        _wake(guest)
        sys.exit(session.run(command, folder, Gemini(endpoint.key, endpoint.url)))


def _ask_about(host: str) -> Answer:
    """A whole line is the answer: the guest can make a terminal type letters, but not Enter."""
    click.secho(f"The host asks: may the guest connect to {text.visible(host)}?", bold=True)
    while True:
        typed = click.prompt("[o]nce, this [s]ession, [a]lways or [n]o", default="no").strip().lower()
        for word, answer in _ANSWERS.items():
            if typed in (word, word[0]):
                return answer


def _before_losing(guest: "Guest", question: str, pulling: bool, yes: bool) -> None:
    if yes:
        if pulling and _pull(_learned(guest)):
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
            tools = _learned(guest)
        except OutgrowError as error:  # a broken guest is the likeliest to be thrown away
            _say(str(error))
            tools = []
        _list("Learned only in the guest", [tool.name for tool in tools])
        if tools and (pulling or click.confirm("Pull them to the host first?", True, err=True)):
            _pull(tools)
    if not click.confirm(question, err=True):
        raise OutgrowError("The guest was kept.")


def _learned(guest: "Guest") -> list["Learned"]:
    from outgrow.vm import learned

    guest.wake()
    return learned.fetch(guest.ssh, Home())


def _pull(tools: Sequence["Learned"]) -> int:
    """How many could not be pulled."""
    from outgrow.library import validation
    from outgrow.library.tool_registry import ToolRegistry
    from outgrow.vm import learned

    registry, failures = ToolRegistry(home := Home(), _say), 0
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
            _say(f"Not pulled: {text.one_line(tool.name, 80)} ({text.one_line(problem, 200)}).")
        else:
            learned.keep(tool, home)
            _say(f"Pulled {tool.name} to {home.tools}, untested and with no grants.")
    registry.close()
    return failures


def _progress() -> Callable[[int, int], None]:
    shown = -1
    step, end = (MIB, "\r") if sys.stderr.isatty() else (100 * MIB, "\n")

    def show(done: int, total: int) -> None:
        nonlocal shown
        if done // step != shown or done == total:
            shown = done // step
            of = f" of {total // MIB}" if total else ""
            click.echo(f"  {done // MIB}{of} MiB" + ("\n" if done == total else end), nl=False, err=True)

    return show


def _list(title: str, names: Sequence[str]) -> None:
    if names:
        _say(f"{title}: {text.one_line(', '.join(names), 1000)}")


def _say(message: str) -> None:
    click.echo(text.visible(message), err=True)


def _print(line: str) -> None:
    click.echo(text.visible(line))
