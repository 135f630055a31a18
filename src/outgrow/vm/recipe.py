"""The commands and files that make a guest. Nothing here runs them, so a dry run shows the real ones."""

import json
import shlex
from pathlib import Path
from string import Template

from outgrow.vm import data
from outgrow.vm.record import CLIENT_KEY, CONSOLE, DISK, GUEST_KEY, SEED, GuestRecord, Sizes

SESSION = "qemu:///session"
SYSTEM = "qemu:///system"


def key_pairs() -> list[list[str]]:
    return [
        ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "outgrow", "-f", name]
        for name in (CLIENT_KEY, GUEST_KEY)
    ]


def seed(record: GuestRecord, folder: Path) -> dict[str, str]:
    """What cloud-init reads. JSON is YAML, and leaves no value a way out of its quotes."""
    values = {
        "client_public": f"{CLIENT_KEY}.pub",
        "guest_public": f"{GUEST_KEY}.pub",
        "guest_private": GUEST_KEY,
    }
    quoted = {name: json.dumps((folder / file).read_text("ascii")) for name, file in values.items()}
    quoted["name"] = json.dumps(record.name)
    return {
        "user-data": Template(data.read("user-data.yaml")).substitute(quoted),
        # With no name here, cloud-init leaves naming to its second stage.
        "meta-data": json.dumps({"instance-id": record.uuid}),
    }


def disks(record: GuestRecord, image: Path) -> list[list[str]]:
    return [
        # Not virt-install's --cloud-init: that seed is gone by the second boot, and the pinned key with it.
        ["xorriso", "-as", "mkisofs", "-V", "cidata", "-J", "-r", "-o", SEED, "user-data", "meta-data"],
        # A copy, not an overlay: the guest outlives the image.
        ["qemu-img", "convert", "-O", "qcow2", str(image), DISK],
        ["qemu-img", "resize", DISK, f"{record.sizes.disk}G"],
    ]


def guest(record: GuestRecord, folder: Path, variant: str) -> list[str]:
    def path(name: str) -> str:
        return shlex.quote(str(folder / name))  # virt-install splits its options at bare commas

    # libvirt's own kinds of network all reach the host or its LAN. This one only lets SSH in.
    network = (
        f"-netdev user,id=ssh,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:{record.port}-:22"
        " -device virtio-net-pci,netdev=ssh,bus=pcie.0,addr=0x10"
    )
    return [
        *_virt_install(SESSION, record.name, record.sizes, variant),
        *("--metadata", f"uuid={record.uuid},description=Made by outgrow"),
        *(() if record.accelerated else ("--virt-type", "qemu", "--cpu", "qemu64")),
        *("--machine", "q35", "--import"),
        *("--disk", f"path={path(DISK)},format=qcow2,bus=virtio"),
        # Found by its label. The serial ds=nocloud would have cloud-init name the machine before
        # D-Bus is up, which fails on Fedora.
        *("--disk", f"path={path(SEED)},format=raw,bus=virtio,readonly=on"),
        *("--network", "none", f"--qemu-commandline={network}"),
        *("--graphics", "none", "--channel", "none", "--controller", "type=usb,model=none"),
        *("--serial", f"pty,log.file={path(CONSOLE)}", "--noautoconsole"),
    ]


def desktop(name: str, sizes: Sizes, variant: str, iso: Path) -> list[str]:
    return [
        *_virt_install(SYSTEM, name, sizes, variant),
        *("--cdrom", str(iso), "--disk", f"size={sizes.disk}"),
        *("--network", "network=default", "--graphics", "spice"),
    ]


def packages() -> str:
    """A script for the guest, which runs the line for the package manager that it has."""
    branches = (
        f"if command -v {program} >/dev/null; then {line}; el"
        for program, line in data.catalogue().install.items()
    )
    return "".join(branches) + "se echo This image has no known package manager; exit 1; fi"


def _virt_install(uri: str, name: str, sizes: Sizes, variant: str) -> list[str]:
    return [
        *("virt-install", "--connect", uri, "--name", name, "--osinfo", variant),
        *("--memory", str(sizes.memory), "--vcpus", str(sizes.cpus)),
    ]
