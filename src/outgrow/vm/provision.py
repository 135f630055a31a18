"""From nothing to a clean snapshot."""

import shlex
import socket
import uuid
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from outgrow import files
from outgrow.errors import OutgrowError
from outgrow.network.hosts import is_local
from outgrow.vm import data, domain, download, host, install, recipe, record, tunnel
from outgrow.vm.guest import Guest
from outgrow.vm.host import Say
from outgrow.vm.record import GuestRecord, Wish
from outgrow.vm.ssh import ALIAS

_PORTS = range(22022, 22522)  # below those that the kernel hands out, so it is still free at the next start


def up(wish: Wish, say: Say, progress: download.Progress) -> None:
    host.check()
    with record.locked():
        saved = record.load()
        if saved and saved.ready:
            _require_same(saved, wish)
            _refresh(saved, say)
            return
        if saved:  # nobody can have used it, so nothing is lost
            say("Clearing away a setup that did not finish")
            with domain.connect(saved) as machine:
                machine.destroy()
        _create(_planned(wish, say), say, progress)


def rehearse(wish: Wish, say: Say) -> Iterator[str]:
    """What `up` would do, as lines of shell."""
    for problem in host.problems():
        say(str(problem))
    saved = record.load()
    if saved and saved.ready:
        _require_same(saved, wish)
        yield f"# {saved.name} exists. It would be started, and its outgrow brought up to date."
        return
    planned = _planned(wish, say)
    if not wish.image:
        urls, sha256 = _sources(wish)
        yield f"# Download to {_image(wish)}, with SHA-256 {sha256}, from the first of:"
        yield from (f"#   {url}" for url in urls)
    yield shlex.join(["cd", str(record.folder())])
    yield from map(shlex.join, recipe.key_pairs())
    yield "# Write user-data and meta-data for cloud-init, with those keys."
    yield from map(shlex.join, _building(planned))
    yield f"# In the guest, through the host's proxy: {recipe.packages()}"
    yield f"# Copy this outgrow and its libraries to {install.PREFIX}."
    yield f"# Take the snapshot '{domain.CLEAN}'."


def desktop(wish: Wish, iso: Path, say: Say) -> list[str]:
    sizes = host.sizes(wish, Path("/var/lib/libvirt"), say)
    return recipe.desktop(wish.name, sizes, host.os_variant(_release(wish)), iso)


def _create(planned: GuestRecord, say: Say, progress: download.Progress) -> None:
    folder, wish = record.folder(), planned.wish
    with domain.connect(planned) as machine:
        if machine.name_is_taken():
            raise OutgrowError(
                f"libvirt has a domain named {planned.name} that outgrow did not make here.",
                "It has been left alone. Choose another name with --name.",
            )
        if (folder / record.DISK).exists():
            raise OutgrowError(f"{folder} holds a disk, but no record of its guest.", "Move it away.")
        if not wish.image:
            say(f"Fetching Fedora {_release(wish)}")
            download.fetch(*_sources(wish), _image(wish), progress)

        say("Creating the guest")
        record.save(planned)
        for command in recipe.key_pairs():
            host.run(command, folder)
        pin = f"{ALIAS} {(folder / f'{record.GUEST_KEY}.pub').read_text('ascii')}"
        for name, content in {**recipe.seed(planned, folder), record.KNOWN_HOSTS: pin}.items():
            files.write_atomically(folder / name, content.encode(), mode=files.PRIVATE)
        for command in _building(planned):
            host.run(command, folder)

        say("Waiting for its first boot")
        guest = Guest(planned, machine, say)
        guest.finish_first_boot()

        say("Installing its packages")
        with tunnel.opened(lambda name: not is_local(name)) as way:
            guest.ssh.run(way.exporting(shlex.join(["sudo", "sh", "-c", recipe.packages()])), way.options)
        say("Installing outgrow")
        install.install(guest.ssh)
        say("Taking the clean snapshot")
        machine.snapshot(domain.CLEAN)
    record.save(replace(planned, ready=True))


def _refresh(saved: GuestRecord, say: Say) -> None:
    with domain.connect(saved) as machine:
        guest = Guest(saved, machine, say)
        if not guest.wake():
            say("Bringing its outgrow up to date")
            install.install(guest.ssh)


def _require_same(saved: GuestRecord, wish: Wish) -> None:
    if wish not in (Wish(), saved.wish):
        raise OutgrowError(
            f"The guest {saved.name} exists, and was made with other options.",
            "Leave them out to keep it, or run `outgrow vm destroy` first.",
        )


def _planned(wish: Wish, say: Say) -> GuestRecord:
    if not (accelerated := host.has_kvm()):
        say(
            "KVM is not available, so the guest is emulated and many times slower. "
            "Enable virtualisation in the firmware, or join the group kvm."
        )
    return GuestRecord(
        str(uuid.uuid4()), _free_port(), wish, host.sizes(wish, record.folder(), say), accelerated
    )


def _building(planned: GuestRecord) -> list[list[str]]:
    variant = host.os_variant(_release(planned.wish))
    return [*recipe.disks(planned, _image(planned.wish)), recipe.guest(planned, record.folder(), variant)]


def _release(wish: Wish) -> str:
    return wish.release or data.catalogue().default


def _sources(wish: Wish) -> tuple[list[str], str]:
    catalogue = data.catalogue()
    if (release := catalogue.releases.get(_release(wish))) is None:
        raise OutgrowError(
            f"No image is pinned for Fedora {wish.release}.",
            f"Choose {' or '.join(catalogue.releases)}, or pass --image FILE.",
        )
    return [f"{mirror}/{release.path}" for mirror in catalogue.mirrors], release.sha256


def _image(wish: Wish) -> Path:
    return Path(wish.image) if wish.image else download.cache() / Path(_sources(wish)[0][0]).name


def _free_port() -> int:
    for port in _PORTS:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port
    raise OutgrowError(f"No port from {_PORTS[0]} to {_PORTS[-1]} is free for the guest's SSH.")
