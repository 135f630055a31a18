"""Files that another program has open: it would go on writing to one that was swapped from under it."""

import fcntl
import os
import signal
import struct
from contextlib import suppress

from outgrow.workspace.changes import Edit
from outgrow.workspace.places import is_on_network, opened

_BESIDE_A_DATABASE = ("-wal", "-shm", "-journal")
_LOG_HEAD, _FRAME_HEAD = struct.Struct(">8xI4x8s8x"), struct.Struct(">II8s8x")


def objection(edit: Edit) -> str:
    """Why the edit cannot be made now, if it cannot."""
    before, after = edit.before, edit.after
    database = edit.path.rpartition("-")[0] if edit.path.endswith(_BESIDE_A_DATABASE) else edit.path
    was_file = bool(before and before.kind == "file")
    if (was_file or database != edit.path) and is_database(database):
        return "belongs to a database that another program has open" * _is_held(database, fcntl.F_WRLCK)
    is_swapped = was_file and after and not after.in_place
    return "is being written by another program" if is_swapped and _is_held(edit.path, fcntl.F_RDLCK) else ""


def is_database(path: str) -> bool:
    with suppress(OSError), opened(path) as file:
        return file.read(16) == b"SQLite format 3\0"
    return False


def is_checkpoint(database: str, staged: str) -> bool:
    """Whether the staged file is that database with its log written in, as closing it does after a read."""
    with (
        suppress(OSError, struct.error),
        opened(f"{database}-wal") as log,
        opened(database) as old,
        opened(staged) as new,
    ):
        size, salt = _LOG_HEAD.unpack(log.read(_LOG_HEAD.size))
        if not 0 < size <= 1 << 16:
            return False
        pages, logged, pending = 0, {}, {}
        while len(head := log.read(_FRAME_HEAD.size)) == _FRAME_HEAD.size:
            page, committed, its_salt = _FRAME_HEAD.unpack(head)
            if its_salt != salt:
                break
            pending[page] = log.seek(size, os.SEEK_CUR) - size
            if committed:
                logged.update(pending)
                pages, pending = committed, {}

        def read(page: int) -> bytes:
            file, start = (log, logged[page]) if page in logged else (old, (page - 1) * size)
            return os.pread(file.fileno(), size, start)

        is_as_long = os.fstat(new.fileno()).st_size == pages * size > 0
        return is_as_long and all(new.read(size) == read(page + 1) for page in range(pages))
    return False


def _is_held(path: str, lease: int) -> bool:
    """A read lease is granted only where nobody writes, and a write lease where nobody reads either."""
    try:
        with opened(path) as file:
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # by default, a broken lease ends the process
            fcntl.fcntl(file, fcntl.F_SETLEASE, lease)
    except OSError as error:
        # A network file system gives the same answer wherever it has no delegation.
        return isinstance(error, BlockingIOError) and (
            lease == fcntl.F_WRLCK or not is_on_network(os.lstat(path).st_dev)
        )
    return False
