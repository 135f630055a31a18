"""Keeps a hard-linked file known for what it is when a call sets times, as `cp -p` does, or renames.

Only by its times can a staged file that was written be told from one that has taken its name. So they are
noted first, in an attribute of the file. This guards nothing: the call could write the same note.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager

NOTE = "user.outgrow.times."  # and the inode, since a copy may take the attribute along
_LIKE_NO_FILE = b"-1 -1 -1"


def note(path: str) -> None:
    with _held(path) as staged:
        if _is_linked(os.readlink(staged)):
            _note(staged)


def note_rename(source: str, target: str) -> None:
    """The first note stands, so a file that is put aside and back is still itself."""
    with _held(source, os.O_NOFOLLOW) as staged, _held(os.path.dirname(target)) as folder:
        if _is_linked(f"{os.readlink(folder)}/{os.path.basename(target)}"):
            _note(staged, _LIKE_NO_FILE)
        elif _is_linked(os.readlink(staged)):
            _note(staged)


@contextmanager
def _held(path: str, flags: int = 0) -> Iterator[str]:
    descriptor = os.open(path, os.O_PATH | flags)
    try:
        yield f"/proc/self/fd/{descriptor}"
    finally:
        os.close(descriptor)


def _is_linked(real: str) -> bool:
    """As it was before the call: the worker sees no overlay."""
    return os.path.isfile(real) and os.lstat(real).st_nlink > 1


def _note(staged: str, times: bytes = b"") -> None:
    if not stat.S_ISREG(mode := os.stat(staged).st_mode):
        return
    os.chmod(staged, mode | stat.S_IWUSR)  # this also stages it, which gives it its inode
    try:
        status = os.stat(staged)
        times = times or b"%d %d %d" % (status.st_atime_ns, status.st_mtime_ns, status.st_size)
        os.setxattr(staged, f"{NOTE}{status.st_ino}", times, os.XATTR_CREATE)
    finally:
        os.chmod(staged, mode)
