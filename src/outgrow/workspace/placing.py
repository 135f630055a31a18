"""Takes files out of the user's folders and puts others in.

Both steps can be repeated from wherever a crash left them. No link is followed on the way to a path,
and nothing is replaced or removed unless it is the very thing that was recorded.
"""

import errno
import hashlib
import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from outgrow.workspace import in_use
from outgrow.workspace.changes import Edit, Entry
from outgrow.workspace.places import is_channel, opened

_FOLDER = os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW
_NO_REPLACE, _HERE = 1, -100


class Conflict(Exception):
    """The path is not as it was recorded."""

    def __init__(self, path: str, objection: str = "") -> None:
        self.path = path
        self.objection = objection  # where it is in use


def status_of(path: str) -> os.stat_result | None:
    """None also where a link or a file stands in for one of its folders."""
    try:
        with _reached(path) as place:
            return os.lstat(place)
    except (FileNotFoundError, NotADirectoryError):
        return None


def check(edits: Sequence[Edit]) -> None:
    """Raise Conflict unless each path holds its `before`, or else nothing that could be lost."""
    for edit in edits:
        with suppress(PermissionError):  # in a locked folder, and checked as it is moved
            now = status_of(edit.path)
            if now and not any(
                entry and entry.matches(now) and (entry is edit.before or entry.is_folder)
                for entry in (edit.before, edit.after)
            ):
                raise Conflict(edit.path)
        if objection := in_use.objection(edit):
            raise Conflict(edit.path, objection)


def take_out(edits: Sequence[Edit], slots: str, *, strict: bool) -> None:
    """Move each `before` to its slot. Unless `strict`, what is in the way is left and nothing is raised."""
    for edit in edits:
        if edit.before and edit.before.is_folder:
            _unlock(edit.path)
    for edit in reversed(edits):
        if not (entry := edit.before):
            continue
        with suppress(FileNotFoundError, NotADirectoryError), _reached(edit.path) as place:
            if not entry.is_folder:
                if not _take(place, entry, f"{slots}/{entry.slot}") and strict:
                    raise Conflict(edit.path)
            elif not (edit.after and edit.after.is_folder):
                try:
                    os.rmdir(place)
                except OSError as error:  # a folder that holds something else by now stays
                    if error.errno != errno.ENOTEMPTY and strict:
                        raise


def copy_out(edits: Sequence[Edit], slots: str) -> None:
    """Fill the slot of each `before`, which stays where it is."""
    for edit in edits:
        if edit.before and not os.path.lexists(slot := f"{slots}/{edit.before.slot}"):
            with suppress(FileNotFoundError, NotADirectoryError), _reached(edit.path) as place:
                _copy(place, f"{slot}.part", slot)


def put_in(edits: Sequence[Edit], slots: str, *, strict: bool) -> None:
    """Move each `after` from its slot. Unless `strict`, it goes beside what has taken its place."""
    for edit in edits:
        entry = edit.after
        if not entry or not (entry.is_folder or os.path.lexists(f"{slots}/{entry.slot}")):
            continue
        try:
            with _reached(edit.path, making=True) as place:
                if not entry.is_folder:
                    _put(place, entry, f"{slots}/{entry.slot}", strict)
                elif not _unlock(edit.path):
                    os.mkdir(place, 0o700)
        except (FileExistsError, NotADirectoryError):
            if strict:
                raise Conflict(edit.path) from None
    for edit in reversed(edits):
        if (entry := edit.after) and entry.is_folder:
            with (
                suppress(FileNotFoundError, NotADirectoryError, PermissionError),
                _folder(edit.path) as folder,
            ):
                if os.statvfs(folder).f_flag & os.ST_RDONLY:
                    continue  # so nothing in it has changed
                os.utime(folder, ns=(os.stat(folder).st_atime_ns, entry.modified))
                if not edit.is_passage or ~entry.mode & stat.S_IRWXU:
                    os.chmod(folder, entry.mode)


def remove_tree(folder: str) -> None:
    """Of our own, whatever modes and depth a tool gave it."""
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if os.path.lexists(folder):
        import subprocess

        for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
            subprocess.run(
                [*command, "--", folder], env={"PATH": os.defpath}, capture_output=True, check=False
            )


def flush(paths: Sequence[str]) -> None:
    """Wait until these files are on the disk: what they replace is about to be moved away."""
    for path in paths if len(paths) <= 32 else paths[:1]:
        with suppress(PermissionError):
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
            try:
                os.fsync(descriptor) if len(paths) <= 32 else _libc().syncfs(descriptor)
            finally:
                os.close(descriptor)


def _take(place: str, entry: Entry, slot: str) -> bool:
    """False if something else stands there."""
    _clear(_draft(place, entry))
    is_kept = os.path.lexists(slot)
    if not entry.matches(os.lstat(place)):
        return is_kept and entry.in_place
    if entry.in_place:
        if not is_kept:
            _copy(place, f"{slot}.part", slot)
    elif is_kept:  # a copy to another disk was cut short at its very end
        os.unlink(place)
    else:
        _move(place, f"{slot}.part", slot)
    return True


def _put(place: str, entry: Entry, slot: str, strict: bool) -> None:
    _clear(_draft(place, entry))
    if not os.path.lexists(place):
        _move(slot, _draft(place, entry), place)
    elif entry.in_place:
        if not (entry.matches(os.lstat(place)) and _have_same_bytes(slot, place)):
            _overwrite(slot, place, entry)
        os.unlink(slot)
    elif strict:
        raise FileExistsError
    elif entry.matches(os.lstat(place)):
        os.unlink(slot)
    else:
        _move(slot, _draft(place, entry), f"{place}.recovered-{os.urandom(3).hex()}")


def _draft(place: str, entry: Entry) -> str:
    return f"{os.path.dirname(place)}/.outgrow-{entry.slot}.part"


def _clear(draft: str) -> None:
    if os.path.lexists(draft):  # a read-only disk refuses to unlink even what is not there
        os.unlink(draft)


def _have_same_bytes(one: str, other: str) -> bool:
    """A call may have kept the size and put the time back."""
    with suppress(PermissionError), opened(one) as first, opened(other) as second:
        return hashlib.file_digest(first, "sha256").digest() == hashlib.file_digest(second, "sha256").digest()
    return True


def _opened_to_write(place: str) -> int:
    """Also a read-only file of one's own."""
    flags = os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    try:
        return os.open(place, flags)
    except PermissionError:
        with opened(place) as file:
            os.chmod(file.fileno(), (mode := os.fstat(file.fileno()).st_mode) | stat.S_IWUSR)
            try:
                return os.open(place, flags)
            finally:
                os.chmod(file.fileno(), mode)


def _overwrite(slot: str, place: str, entry: Entry) -> None:
    with open(slot, "rb") as source, open(_opened_to_write(place), "wb") as target:
        shutil.copyfileobj(source, target)
        target.truncate()
        with suppress(PermissionError):  # it is another user's
            os.chmod(target.fileno(), entry.mode)
            os.utime(target.fileno(), ns=(entry.modified, entry.modified))
        os.fsync(target.fileno())


def _move(source: str, draft: str, target: str) -> None:
    try:
        _rename(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        _copy(source, draft, target)
        os.unlink(source)


def _copy(source: str, draft: str, target: str) -> None:
    status = os.lstat(source)
    _clear(draft)
    try:
        if stat.S_ISLNK(status.st_mode):
            os.symlink(os.readlink(source), draft)
            os.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns), follow_symlinks=False)
        elif is_channel(status):
            os.mknod(draft, stat.S_IFMT(status.st_mode) | 0o600)
            _dress_channel(draft, status)
        else:
            with (
                opened(source) as old,
                open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as new,
            ):
                shutil.copyfileobj(old, new)
                new.flush()
                with suppress(OSError):  # only root may give a file away
                    os.fchown(new.fileno(), status.st_uid, status.st_gid)
                shutil.copystat(f"/proc/self/fd/{old.fileno()}", f"/proc/self/fd/{new.fileno()}")
                os.fsync(new.fileno())
        _rename(draft, target)
    except BaseException:
        _clear(draft)
        raise


def _dress_channel(path: str, like: os.stat_result) -> None:
    """By a descriptor, since a link could take its place."""
    descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    try:
        os.chmod(channel := f"/proc/self/fd/{descriptor}", stat.S_IMODE(like.st_mode))
        os.utime(channel, ns=(like.st_atime_ns, like.st_mtime_ns))
    finally:
        os.close(descriptor)


def _rename(source: str, target: str) -> None:
    """Never over another file."""
    import ctypes

    if _libc().renameat2(_HERE, os.fsencode(source), _HERE, os.fsencode(target), _NO_REPLACE) == 0:
        return
    number = ctypes.get_errno()
    if number != errno.EINVAL or os.path.lexists(target):
        raise OSError(number, os.strerror(number))
    os.rename(source, target)  # NFS has no such flag


def _unlock(path: str) -> bool:
    """Let the owner work in a folder. False if there is none."""
    try:
        with _folder(path) as folder:
            status = os.stat(folder)
            if ~status.st_mode & stat.S_IRWXU and status.st_uid == os.geteuid():
                os.chmod(folder, stat.S_IMODE(status.st_mode) | stat.S_IRWXU)
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


@contextmanager
def _reached(path: str, making: bool = False) -> Iterator[str]:
    """A name for the path that stays in its folder, whatever becomes of those above."""
    above, _, name = path.rpartition("/")
    with _folder(above, making) as folder:
        yield f"{folder}/{name}"


@contextmanager
def _folder(path: str, making: bool = False) -> Iterator[str]:
    descriptor = os.open("/", _FOLDER)
    try:
        for name in filter(None, path.split("/")):
            try:
                inner = os.open(name, _FOLDER, dir_fd=descriptor)
            except FileNotFoundError:
                if not making:
                    raise
                os.mkdir(name, dir_fd=descriptor)
                inner = os.open(name, _FOLDER, dir_fd=descriptor)
            descriptor, outer = inner, descriptor
            os.close(outer)
        yield f"/proc/self/fd/{descriptor}"
    finally:
        os.close(descriptor)


@cache
def _libc() -> Any:
    import ctypes

    return ctypes.CDLL(None, use_errno=True)
