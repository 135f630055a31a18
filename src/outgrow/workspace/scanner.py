"""Finds what must be masked in a folder, and keeps that knowledge fresh at little cost to each call.

A few folders are checked by their change time. The rest are watched with inotify, which costs nothing
per call but takes the kernel some milliseconds to take down, so a small workspace does without it.
So does a network disk, where inotify misses what other machines do.
"""

import os
import stat
import time
from collections import deque
from functools import cache
from typing import Literal, NamedTuple

from outgrow.errors import OutgrowError
from outgrow.workspace.inotify import Watcher
from outgrow.workspace.key_files import is_key_file, is_secret_name, may_be_key_file
from outgrow.workspace.places import is_on_network, parent, within
from outgrow.workspace.policy import Policy

Kind = Literal["secret", "repository", "environment"]
_Find = tuple[Kind | Literal["perhaps a key"], str]

_POLLED = 200
_CLOCK_TICK = 20_000_000  # nanoseconds in which a second change may leave the change time as it was
_NOTABLE = ("pyvenv.cfg", "config", "commondir")
_GIT_BULK = ("objects", "refs", "logs", "lfs")


class _Folder(NamedTuple):
    children: dict[str, int]  # with their inodes
    finds: list[_Find]


class SecretScanner:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._skipped = policy.hidden_places
        self._globs = policy.globs
        self._is_root = os.getuid() == 0
        self._roots: set[str] = set()
        self._folders: dict[str, _Folder] = {}
        self._finds: dict[str, list[_Find]] = {}
        self._stamps: dict[str, object] = {}
        self._watcher: Watcher | None = None
        self._pending: deque[str] = deque()
        self._is_on_network = cache(is_on_network)
        self.cancelled = False

    def search(self, roots: list[str]) -> dict[Kind, list[str]]:
        """What is in these folders now. Only the first search of a folder reads all of it."""
        self._roots.update(roots)
        if self._globs is not self._policy.globs:
            self._pending += self._folders
            self._globs = self._policy.globs
        self._pending += (root for root in roots if root not in self._folders)
        self._pending += [folder for folder, stamp in self._stamps.items() if _stamp(folder) != stamp]
        if self._watcher:
            self._pending += self._watcher.changed()
        while self._pending:
            if self.cancelled:
                raise OutgrowError("The sandbox was closed.")
            if self._is_wanted(self._pending[0]):
                self._visit(self._pending[0])
            self._pending.popleft()  # only now, so that Ctrl-C leaves no folder unseen
        found: dict[Kind, list[str]] = {"secret": [], "repository": [], "environment": []}
        for kind, path in sorted({find for finds in self._finds.values() for find in finds}):
            if not within(path, roots):
                continue
            if kind != "perhaps a key":
                found[kind].append(path)
            elif is_key_file(path):  # asked each time: a file's content changes without its folder
                found["secret"].append(path)
        return found

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()

    def _is_wanted(self, folder: str) -> bool:
        above = self._folders.get(parent(folder))
        return folder in self._roots or (above is not None and folder in above.children)

    def _visit(self, folder: str) -> None:
        self._keep_an_eye_on(folder)
        before = self._folders.get(folder, _Folder({}, [])).children
        now = self._read(folder)
        for child, _ in before.items() - now.children.items():
            self._forget(child)
        self._pending += (child for child in now.children if child not in self._folders)
        if now.finds:
            self._finds[folder] = now.finds
        else:
            self._finds.pop(folder, None)
        self._folders[folder] = now

    def _keep_an_eye_on(self, folder: str) -> None:
        stamp = _stamp(folder)
        is_extra = folder not in self._stamps and len(self._stamps) >= _POLLED
        if is_extra and stamp and not self._is_on_network(stamp[2]):
            self._watcher = self._watcher or Watcher()
            if self._watcher.watch(folder):
                return
        self._stamps[folder] = (
            stamp if not stamp or abs(time.time_ns() - stamp[1]) > _CLOCK_TICK else "unsure"
        )

    def _forget(self, folder: str) -> None:
        stack = [folder]
        while stack:
            self._finds.pop(folder := stack.pop(), None)
            self._stamps.pop(folder, None)
            stack += self._folders.pop(folder, _Folder({}, [])).children

    def _read(self, folder: str) -> _Folder:
        found = _Folder({}, [])
        in_git = "/.git/" in folder + "/"
        try:
            if self._is_root and _is_another_users(folder):
                raise PermissionError
            with os.scandir(folder) as entries:
                for entry in entries:
                    name = entry.name
                    if self._globs.written and self._globs.fit(entry.path):
                        found.finds.append(("secret", entry.path))
                        continue
                    if name[0] == "." or name in _NOTABLE:
                        if is_secret_name(name) and self._policy.hidden(entry.path):
                            found.finds.append(("secret", entry.path))
                            continue
                        if name == ".git":
                            found.finds.append(("repository", entry.path))
                        elif name == "pyvenv.cfg":
                            found.finds.append(("environment", folder))
                        elif name in _NOTABLE and in_git:
                            found.finds.append(("repository", folder))
                    if entry.is_file(follow_symlinks=False) or entry.is_symlink():
                        if may_be_key_file(name):
                            found.finds.append(("perhaps a key", entry.path))
                        continue
                    if not entry.is_dir():  # a pipe, socket or device leads outside even when read-only
                        found.finds.append(("secret", entry.path))
                    elif entry.path not in self._skipped and not (in_git and name in _GIT_BULK):
                        found.children[entry.path] = entry.inode()
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError:  # what cannot be searched may hold anything
            return _Folder({}, [("secret", folder)])
        return found


def is_searched(path: str) -> bool:
    return set(_GIT_BULK).isdisjoint(parent(path).partition("/.git/")[2].split("/"))


def _is_another_users(folder: str) -> bool:
    """Root can search such a folder from out here, but not mount anything in it from a user namespace."""
    status = os.lstat(folder)
    return status.st_uid != 0 and not status.st_mode & stat.S_IXOTH and stat.S_ISDIR(status.st_mode)


def _stamp(folder: str) -> tuple[int, int, int] | None:
    try:
        status = os.lstat(folder)
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns, status.st_dev
