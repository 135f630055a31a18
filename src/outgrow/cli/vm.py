"""`outgrow vm`: the disposable guest."""

import re
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

import click

from outgrow import limits, text
from outgrow.cli import vm_dialogue
from outgrow.cli.vm_dialogue import out, say
from outgrow.paths import Home
from outgrow.vm import DEFAULT_NAME

if TYPE_CHECKING:
    from outgrow.models.adapter import Endpoint
    from outgrow.vm.guest import Guest

_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True)
_INSIDE_THE_DESKTOP = """\
Install Fedora in the window that opens. Then copy outgrow's source there and, in its folder, run:
  sudo dnf install -y bubblewrap ripgrep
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
@click.option("--name", default=DEFAULT_NAME, show_default=True, callback=_name)
@click.option(
    "--memory",
    type=click.IntRange(limits.GUEST_LEAST_MEMORY_MIB),
    help=f"MiB; usually {limits.GUEST_MEMORY_MIB}.",
)
@click.option("--cpus", "--vcpus", type=click.IntRange(1), help=f"Usually {limits.GUEST_CPUS}.")
@click.option(
    "--disk", type=click.IntRange(limits.GUEST_LEAST_DISK_GB), help=f"GB; usually {limits.GUEST_DISK_GB}."
)
@click.option("--release", metavar="N", help="Another Fedora release, such as 43.")
@click.option("--image", type=_FILE, help="A cloud image of your own, instead of a download.")
@click.option("--iso", type=_FILE, help="Start this Fedora Workstation installer in a window instead.")
@click.option("--dry-run", is_flag=True, help="Print the commands and change nothing.")
def up(iso: str | None, dry_run: bool, **options: Any) -> None:
    """Create the guest, or start it and update its outgrow."""
    from outgrow.vm import host, provision, record

    wish = record.Wish(**options)
    if wish.image and (iso or wish.image.lower().endswith(".iso")):
        raise click.UsageError("Give either a cloud image to --image, or an installer to --iso.")
    if iso:
        if not dry_run:
            host.check(desktop=True)
        command = provision.desktop(wish, Path(iso), say)
        say(_INSIDE_THE_DESKTOP.format(name=wish.name))
        out(shlex.join(command))
        sys.exit(0 if dry_run else subprocess.call(command))
    if dry_run:
        for line in provision.rehearse(wish, say):
            out(line)
        return
    provision.up(wish, say, vm_dialogue.progress())
    say("The guest is ready: outgrow vm chat")


@vm.command(context_settings={"ignore_unknown_options": True})
@_session_options
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def chat(allow: Sequence[str], folder: str, arguments: Sequence[str]) -> None:
    """Chat in the guest. ARGUMENTS, such as --continue, go to its outgrow."""
    from outgrow.library import needs
    from outgrow.models import providers
    from outgrow.vm import record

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
    from outgrow.vm import domain, gate, record

    if (saved := record.load()) is None:
        out("There is no guest. `outgrow vm up` makes one.")
        return
    with domain.connect(saved) as machine:
        out(f"{saved.name}: {machine.state() if saved.ready else 'not fully set up'}")
        sizes, speed = saved.sizes, "KVM" if saved.accelerated else "emulated"
        out(f"Size: {sizes.memory} MiB, {text.counted(sizes.cpus, 'vCPU')} ({speed}), {sizes.disk} GB")
        out(f"Snapshots: {', '.join(machine.snapshots()) or 'none'}")
    out(f"Allowed hosts: {', '.join(gate.always_allowed()) or 'none'}")
    out(f"Folder: {record.folder()}")


@vm.command()
def stop() -> None:
    """Shut the guest down. It keeps everything."""
    with _guest() as guest:
        say("Stopped." if guest.domain.stop() else "It did not shut down, so its power was cut.")


@vm.command()
@click.argument("name", default=lambda: time.strftime("at-%Y%m%d-%H%M%S"), callback=_name)
def snapshot(name: str) -> None:
    """Save the guest as it is now, for `reset --to NAME`."""
    from outgrow.vm import record

    with record.locked(), _guest() as guest:
        guest.domain.snapshot(name)
    say(f"Saved. To come back: outgrow vm reset --to {name}")


@vm.command()
@click.option("--to", "name", default="clean", show_default=True, help="The snapshot to go back to.")
@_loss_options
def reset(name: str, pulling: bool, yes: bool) -> None:
    """Put the guest back as it was when new."""
    from outgrow.vm import record

    with record.locked(), _guest() as guest:
        guest.domain.require_snapshot(name)
        vm_dialogue.before_losing(
            guest, f"Reset the guest to '{name}', and lose all that it gained since?", pulling, yes
        )
        guest.domain.revert(name)
        _wake(guest)
    say(f"The guest is back at '{name}'.")


@vm.command()
@_loss_options
def destroy(pulling: bool, yes: bool) -> None:
    """Remove the guest with its disk, snapshots, SSH keys and allowed hosts."""
    from outgrow.vm import domain, record
    from outgrow.vm.guest import Guest

    if record.load() is None:
        say("There is no guest.")
        return
    with record.locked():
        if saved := record.load():
            with domain.connect(saved) as machine:
                if saved.ready:
                    question = f"Destroy {saved.name}, and lose all that is in it?"
                    vm_dialogue.before_losing(Guest(saved, machine, say), question, pulling, yes)
                machine.destroy()
    say("Destroyed.")


@vm.command()
def pull() -> None:
    """Copy the guest's learned tools here, untested and with no grants."""
    with _guest() as guest:
        tools = vm_dialogue.learned_in(guest)
    if not tools:
        say("The guest has no tool that the host lacks.")
    if vm_dialogue.pull(tools):
        sys.exit(1)


@vm.command()
@click.argument("path", type=click.Path(exists=True, path_type=Path))
def put(path: Path) -> None:
    """Copy a file or folder to work/ in the guest, without its secrets."""
    from outgrow.vm import copying

    with _guest() as guest:
        guest.wake()
        target, left_out = copying.put(guest.ssh, path, Home())
    vm_dialogue.listing("Left out as secret", left_out)
    say(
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
        vm_dialogue.listing("Left out (links, devices and .git)", copying.get(guest.ssh, path, target))
    say(f"Copied to {target}. Read it before you run it.")


@vm.command()
@click.option("--allow", multiple=True, metavar="HOST", help="Add a host.")
@click.option("--revoke", multiple=True, metavar="HOST", help="Remove a host.")
def hosts(allow: Sequence[str], revoke: Sequence[str]) -> None:
    """List or change the hosts that the guest may always reach."""
    from outgrow.vm import gate, record

    record.ready()
    for host in revoke:
        gate.revoke(host)
    for host in allow:
        gate.allow(host)
    for host in gate.always_allowed():
        out(host)


@contextmanager
def _guest() -> Iterator["Guest"]:
    from outgrow.vm import guest

    with guest.connect(say) as connected:
        yield connected


def _wake(guest: "Guest") -> None:
    if not guest.wake():
        say("The guest's outgrow differs from this one. `outgrow vm up` updates it and keeps its tools.")


def _gemini() -> "Endpoint":
    from outgrow.keys import Keys
    from outgrow.models import providers

    return providers.endpoint_of("gemini", Keys(home := Home()), home.env)


def _attend(command: Sequence[str], allowed: Sequence[str], folder: str) -> None:
    from outgrow.library import needs
    from outgrow.vm.shell import GuestShell
    from outgrow.vm.tunnel import Gemini

    def refused(host: str) -> None:
        say(f"The guest was refused {host}. To let it through: --allow network:{host}")

    endpoint = _gemini()
    with _guest() as guest:
        remote = GuestShell(guest, needs.values("network", allowed), vm_dialogue.ask_about, refused)
        _wake(guest)
        sys.exit(remote.run(command, folder, Gemini(endpoint.key, endpoint.url)))
