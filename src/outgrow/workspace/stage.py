"""Where a call's writes wait: for each folder that it may change, the upper layer of an overlay."""

import fcntl
import os
import shutil
import stat
import threading
import time
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from outgrow import files, limits
from outgrow.errors import OutgrowError
from outgrow.paths import Home
from outgrow.workspace.places import entries, is_channel, parent, within
from outgrow.workspace.placing import remove_tree

OPAQUE = "user.overlay.opaque"
DOUBLED_MODE = 0o177  # the part of a hidden file's mode that its double has
_REMOVING = "removing a stage"
_REMOVAL_DELAY = 0.02  # seconds
_MOST_STAND_INS = 200  # for one hidden folder
_JUST_MADE = 60  # seconds in which a stage may not be locked yet


class CannotStage(OutgrowError):
    """Raised before the call has begun."""


class Layer(NamedTuple):
    root: str
    upper: str
    private: bool  # a tool's own state


class Stage:
    """Shared by a call and all that it calls. It takes no room until it has a layer."""

    def __init__(self, home: Home) -> None:
        self.began = time.time_ns()
        self.folder = f"{home.state}/staging/{os.urandom(8).hex()}"
        self.layers: list[Layer] = []
        self.stand_ins: dict[int, tuple[str, os.stat_result]] = {}  # by inode: the hidden file, as it was
        self.covered: set[str] = set()  # the hidden paths that those stand in for
        self.secrets: dict[str, int] = {}  # those less the pipes and sockets, each with its real mode
        self.spoiled = False  # a nested call failed after it had written
        self._home = home
        self._remove: weakref.finalize[[str, int], Stage] | None = None
        self._free = 0

    def layer(self, path: str, hidden: Iterable[str] = (), *, private: bool = False) -> Layer:
        """The one that holds the path, or else a new one, with a double of each hidden file."""
        for layer in self.layers:
            if layer.private == private and within(path, [layer.root]):
                return layer
        with files.writing(self._home.state / "staging/new"):
            self._claim()
            layer = Layer(path, f"{self.folder}/{len(self.layers)}", private)
            folders = self._mirror(layer, path)
            for secret in hidden:
                folders += self._stand_in(layer, secret)
            _dress(layer, folders)
        self.layers.append(layer)
        return layer

    def write(self, path: str, content: bytes) -> None:
        """Stage one file, as if it had been opened and written."""
        root = parent(path)
        while root and not os.path.lexists(root):
            root = parent(root)
        layer = self.layer(root or "/")
        staged = upper_of(layer, path)
        with files.writing(self._home.state / "staging/new"):
            os.makedirs(parent(staged), exist_ok=True)
            with open(staged, "xb") as file:
                file.write(content)
            with suppress(FileNotFoundError):
                old = os.lstat(path)
                with suppress(OSError):  # only root may give a file away
                    os.chown(staged, old.st_uid, old.st_gid)
                shutil.copystat(path, staged)
                os.utime(staged, ns=(old.st_atime_ns, time.time_ns()))

    def is_too_large(self) -> bool:
        """Cheap until the disk has lost that much room."""
        if not self.layers or self._free - _free(self.folder) <= limits.STAGED_SIZE:
            return False
        return sum(status.st_blocks * 512 for status in self._statuses()) > limits.STAGED_SIZE

    def fingerprint(self) -> int:
        return hash(frozenset((s.st_ino, s.st_size, s.st_ctime_ns) for s in self._statuses()))

    def discard(self) -> None:
        """Once the next request is on its way: removing folders and mounts takes as long as a short call."""
        if self._remove and self._remove.alive:
            (timer := threading.Timer(_REMOVAL_DELAY, self._remove)).name = _REMOVING
            timer.start()

    def _statuses(self) -> Iterator[os.stat_result]:
        pending = [layer.upper for layer in self.layers]
        while pending:
            with suppress(OSError):
                yield (status := os.lstat(path := pending.pop()))
                pending += entries(path) if stat.S_ISDIR(status.st_mode) else []

    def _claim(self) -> None:
        if self._remove:
            return
        os.mkdir(self.folder, 0o700)
        lock = os.open(self.folder, os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_SH)
        self._remove = weakref.finalize(self, _remove, self.folder, lock)
        self._free = _free(self.folder)
        for other in entries(parent(self.folder)):
            if other != self.folder:
                _sweep(other)

    def _mirror(self, layer: Layer, folder: str) -> list[str]:
        """Make the folder in the layer, and those that lead to it. Gives the new ones."""
        if os.path.isdir(upper_of(layer, folder)):
            return []
        above = self._mirror(layer, parent(folder) or "/") if folder != layer.root else []
        os.mkdir(upper_of(layer, folder))
        return [*above, folder]

    def _stand_in(self, layer: Layer, secret: str) -> list[str]:
        """A double can be moved and deleted. It has the real size and time, and none of the bytes.

        Its owner may not read it, or a copy would hold zeros. That of a pipe or a socket leads nowhere.
        """
        try:
            found = list(islice(_tree(secret), _MOST_STAND_INS + 1))
        except OSError:
            return []
        plain = all(stat.S_ISREG(s.st_mode) or stat.S_ISDIR(s.st_mode) or is_channel(s) for _, s in found)
        if not plain or len(found) > _MOST_STAND_INS:
            return []  # it stays under a mount
        folders = []
        for path, status in found:
            is_folder = stat.S_ISDIR(status.st_mode)
            folders += self._mirror(layer, path if is_folder else parent(path))
            double = upper_of(layer, path)
            if is_folder:
                os.setxattr(double, OPAQUE, b"y")
                continue
            os.mknod(double, stat.S_IFMT(status.st_mode) | 0o600)
            if not is_channel(status):
                os.truncate(double, status.st_size)
            os.utime(double, ns=(status.st_atime_ns, status.st_mtime_ns))
            inode = os.lstat(double).st_ino
            os.link(double, f"{self.folder}/double-{inode}")  # so that no new file gets its number
            os.chmod(double, status.st_mode & DOUBLED_MODE)
            self.stand_ins[inode] = path, status
        self.covered.add(secret)
        if not is_channel(status := found[0][1]):
            self.secrets[secret] = stat.S_IMODE(status.st_mode)
        return folders


def await_removals() -> None:
    for timer in threading.enumerate():
        if isinstance(timer, threading.Timer) and timer.name == _REMOVING and timer.is_alive():
            timer.cancel()
            timer.join()
            timer.function()  # which does nothing if it has run


def upper_of(layer: Layer, path: str) -> str:
    return f"{layer.upper}/{path[len(layer.root) :].lstrip('/')}".rstrip("/")


def _dress(layer: Layer, folders: list[str]) -> None:
    for folder in reversed(folders):
        with suppress(FileNotFoundError):
            status = os.lstat(folder)
            os.utime(upper_of(layer, folder), ns=(status.st_atime_ns, status.st_mtime_ns))
            os.chmod(upper_of(layer, folder), stat.S_IMODE(status.st_mode))


def _tree(path: str) -> Iterator[tuple[str, os.stat_result]]:
    yield path, (status := os.lstat(path))
    for name in os.listdir(path) if stat.S_ISDIR(status.st_mode) else ():
        yield from _tree(f"{path}/{name}")


def _free(folder: str) -> int:
    disk = os.statvfs(folder)
    return disk.f_bfree * disk.f_frsize


def _remove(folder: str, lock: int) -> None:
    for work in entries(folder):
        if work.endswith(".work"):
            with suppress(OSError):
                os.chmod(f"{work}/work", 0o700)  # the kernel makes these with no mode at all
                os.chmod(f"{work}/work/incompat", 0o700)
                os.chmod(f"{work}/work/incompat/volatile", 0o700)
    remove_tree(folder)
    os.close(lock)


def _sweep(folder: str) -> None:
    """What a process that was killed has left."""
    with suppress(OSError):
        if abs(time.time() - os.lstat(folder).st_mtime) > _JUST_MADE:
            lock = os.open(folder, os.O_RDONLY)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                remove_tree(folder)
            finally:
                os.close(lock)
