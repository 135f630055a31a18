"""What this computer has, lacks and can spare."""

import importlib.util
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from outgrow import limits, text
from outgrow.errors import OutgrowError
from outgrow.vm import record
from outgrow.vm.record import Sizes, Wish

Say = Callable[[str], None]

# A need: the programs of which any one meets it, then its package on Fedora and on Debian.
_NEEDS = (
    ("virt-install", "virt-install", "virtinst"),
    ("virtqemud libvirtd", "libvirt-daemon-kvm", "libvirt-daemon-system"),
    ("qemu-system-x86_64 qemu-kvm", "qemu-kvm", "qemu-system-x86"),
    ("qemu-img", "qemu-img", "qemu-utils"),
    ("xorriso", "xorriso", "xorriso"),
    ("ssh", "openssh-clients", "openssh-client"),
)
_VIEWER = ("virt-viewer", "virt-viewer", "virt-viewer")
_PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"  # which need not be the system's
_BINDING = ("", f"gcc pkgconf {_PYTHON}-devel libvirt-devel", f"gcc pkg-config {_PYTHON}-dev libvirt-dev")


def problems(*, desktop: bool = False) -> list[OutgrowError]:
    """All that stands in the way of a guest, each with its remedy."""
    found = []
    if platform.machine() != "x86_64":
        found.append(OutgrowError(f"The guest needs an x86_64 host, not {platform.machine()}."))
    if os.geteuid() == 0 and not desktop:
        found.append(OutgrowError("The guest is not for root to run.", "Run this as your ordinary user."))
    if set(str(record.folder())) & set("&<>'\"") and not desktop:
        found.append(
            OutgrowError(
                f"virt-install garbles the quotes or signs in {record.folder()}.",
                "Set XDG_DATA_HOME to a folder with a plainer path.",
            )
        )
    needs = (*_NEEDS, _VIEWER) if desktop else _NEEDS
    if missing := [need for need in needs if not any(map(_installed, need[0].split()))]:
        names = ", ".join(need[0].split()[0] for need in missing)
        found.append(OutgrowError(f"Not installed: {names}.", f"Run `{_installing(missing)}`."))
    if not desktop and importlib.util.find_spec("libvirt") is None:
        found.append(without_binding())
    return found


def check(*, desktop: bool = False) -> None:
    if found := problems(desktop=desktop):
        raise OutgrowError("\n".join(map(str, found)))


def without_binding() -> OutgrowError:
    return OutgrowError(
        "libvirt-python is not installed.",
        f"Run `{_installing([_BINDING])}`, then vm/provision.sh, or install outgrow with its extra [vm].",
    )


def has_kvm() -> bool:
    return os.access("/dev/kvm", os.R_OK | os.W_OK)


def sizes(wish: Wish, place: Path, say: Say) -> Sizes:
    """What was asked for; and for the rest the usual size, or as much of it as this host can spare."""

    def fitted(asked: int | None, usual: int, spare: int, least: int, unit: str, option: str) -> int:
        if asked or spare >= usual:
            return asked or usual
        if spare < least:
            raise OutgrowError(
                f"This host can spare {spare} {unit}, and the guest needs {least}.",
                f"Free some, or insist with {option}.",
            )
        say(f"This host is small: the guest gets {spare} {unit} instead of {usual}. {option} sets it.")
        return spare

    memory = int(
        os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / limits.MIB * limits.GUEST_MEMORY_SHARE
    )
    free = shutil.disk_usage(next(p for p in (place, *place.parents) if p.exists())).free // (
        1024 * limits.MIB
    )
    return Sizes(
        fitted(
            wish.memory,
            limits.GUEST_MEMORY_MIB,
            memory,
            limits.GUEST_LEAST_MEMORY_MIB,
            "MiB of memory",
            "--memory",
        ),
        fitted(wish.cpus, limits.GUEST_CPUS, os.cpu_count() or 1, 1, "vCPUs", "--cpus"),
        fitted(wish.disk, limits.GUEST_DISK_GB, free, limits.GUEST_LEAST_DISK_GB, "GB of disk", "--disk"),
    )


def os_variant(release: str) -> str:
    """The closest name that virt-install knows. All of these get virtio devices."""
    choices = (f"fedora{release}", "fedora-unknown", "linux2022")
    if not shutil.which("virt-install"):
        return choices[0]
    with tempfile.TemporaryDirectory() as cache:  # for its log: a dry run leaves nothing behind
        listed = run(["virt-install", "--osinfo", "list"], XDG_CACHE_HOME=cache)
    known = listed.replace(",", " ").split()
    return next((choice for choice in choices if choice in known), choices[-1])


def run(command: Sequence[str], folder: Path | None = None, /, **environment: str) -> str:
    done = subprocess.run(
        command,
        cwd=folder,
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        raise OutgrowError(
            f"{Path(command[0]).name} failed:\n{text.truncate_middle(done.stderr.strip(), 2000)}"
        )
    return done.stdout


def _installed(program: str) -> bool:
    return bool(shutil.which(program) or shutil.which(program, path="/usr/sbin:/usr/libexec"))


def _installing(needs: Iterable[tuple[str, str, str]]) -> str:
    if shutil.which("apt") and not shutil.which("dnf"):
        return " ".join(["sudo apt install", *(debian for _, _, debian in needs)])
    return " ".join(["sudo dnf install", *(fedora for _, fedora, _ in needs)])
