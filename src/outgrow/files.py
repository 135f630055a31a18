"""Reading and writing stored files so that a crash or a second instance loses nothing."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from outgrow.errors import OutgrowError

T = TypeVar("T")
PRIVATE = 0o600


def read_text(path: Path, limit: int) -> str:
    """The text of a file that a person may have saved. A missing file raises FileNotFoundError."""
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_size > limit:
            raise OutgrowError(f"{path} is larger than the limit of {limit:,} bytes.", "Shorten it.")
        try:
            return file.read(limit).decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise OutgrowError(f"{path} is not UTF-8 (byte {error.start}).", "Save it as UTF-8.") from None


def read_record(path: Path, kind: type[T], default: T) -> T:
    """A JSON file that only the program writes, or the default where there is none."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except FileNotFoundError:
        return default
    except msgspec.DecodeError as error:
        raise OutgrowError(f"{path} is damaged: {error}.", "Restore it or delete it.") from None


def pretty_json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Make the file's folder, and explain a failure to write there."""
    try:
        if not path.parent.is_dir():
            path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise OutgrowError(
            f"Cannot write {path}: {error.strerror}.",
            "What was stored is intact. Free some space, or make that folder writable.",
        ) from None


def write_atomically(path: Path, content: bytes, *, mode: int | None = None, durable: bool = True) -> None:
    """Replace a file whole or not at all, keeping its owner, and its mode unless one is given.

    What can be worked out again need not be durable: that skips the wait for the disk.
    """
    if path.is_symlink():
        path = path.resolve()
    draft = path.with_name(f".outgrow-{os.urandom(6).hex()}.tmp")
    with writing(path):
        old = path.stat() if path.exists() else None
        if old and mode is None:
            mode = old.st_mode & 0o7777
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666 if mode is None else PRIVATE)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(content)
                file.flush()
                if old:
                    with suppress(OSError):  # only root may give a file away
                        os.fchown(descriptor, old.st_uid, old.st_gid)
                if mode is not None:
                    os.fchmod(descriptor, mode)
                if durable:
                    os.fsync(descriptor)
            draft.replace(path)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise


@contextmanager
def locked(path: Path, if_taken: OutgrowError | None = None) -> Iterator[None]:
    """Exclude other threads and processes. Not re-entrant; the kernel frees it if the holder dies."""
    descriptor = open_locked(path, if_taken)
    try:
        yield
    finally:
        os.close(descriptor)


def open_locked(path: Path, if_taken: OutgrowError | None = None) -> int:
    """For appending. It waits for the lock, unless it is given an error to raise instead."""
    with writing(path):
        descriptor = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, PRIVATE)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (fcntl.LOCK_NB if if_taken else 0))
    except BaseException as error:
        os.close(descriptor)
        raise (if_taken if if_taken and isinstance(error, BlockingIOError) else error) from None
    return descriptor
