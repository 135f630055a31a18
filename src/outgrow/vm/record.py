"""What the host remembers of its one guest, and where."""

import shutil
from contextlib import AbstractContextManager
from pathlib import Path

from msgspec import Struct

from outgrow import files, paths
from outgrow.errors import OutgrowError
from outgrow.vm import DEFAULT_NAME

DISK, SEED, CONSOLE = "disk.qcow2", "seed.iso", "console.log"
CLIENT_KEY, GUEST_KEY, KNOWN_HOSTS = "client-key", "guest-key", "known-hosts"
_RECORD = "guest.json"


class Wish(Struct, frozen=True):
    """What the user asked for. None leaves the choice to outgrow."""

    name: str = DEFAULT_NAME
    release: str | None = None
    image: str | None = None
    memory: int | None = None
    cpus: int | None = None
    disk: int | None = None


class Sizes(Struct, frozen=True):
    memory: int  # MiB
    cpus: int
    disk: int  # GB


class GuestRecord(Struct, frozen=True):
    """Saved before the domain exists. A domain is outgrow's if, and only if, it has this UUID."""

    uuid: str
    port: int
    wish: Wish
    sizes: Sizes
    accelerated: bool
    ready: bool = False

    @property
    def name(self) -> str:
        return self.wish.name


def folder() -> Path:
    """The same for every home, as the domain is; and under `state`, which no tool can see."""
    return paths.data_folder().resolve() / "state/vm"


def locked() -> AbstractContextManager[None]:
    return files.locked(folder().with_suffix(".lock"))


def load() -> GuestRecord | None:
    return files.read_record(folder() / _RECORD, GuestRecord | None, None)  # type: ignore[arg-type]


def ready() -> GuestRecord:
    record = load()
    if record is None or not record.ready:
        problem = "The guest has not been fully set up." if record else "There is no guest."
        raise OutgrowError(problem, "Run `outgrow vm up`, or vm/provision.sh.")
    return record


def save(record: GuestRecord) -> None:
    with files.writing(folder()):
        folder().mkdir(0o700, exist_ok=True)
    files.write_atomically(folder() / _RECORD, files.pretty_json(record))


def erase() -> None:
    """The record goes last, so that this can be run again after an interruption."""
    with files.writing(folder()):
        for path in sorted(folder().glob("*"), key=lambda path: path.name == _RECORD):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
        folder().rmdir()
