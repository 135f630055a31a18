"""Finds what must be masked in a folder, and keeps that knowledge fresh at little cost to each call.

A few folders are checked by their change time. The rest are watched with inotify, which costs nothing
per call but takes the kernel some milliseconds to take down, so a small workspace does without it.
"""

import os
import struct
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from outgrow.sandbox.policy import Policy, is_secret_name

Kind = Literal["secret", "repository", "environment"]

_POLLED = 200
_CLOCK_TICK = 20_000_000  # nanoseconds in which a second change may leave the change time as it was
_NOTABLE = ("pyvenv.cfg", "HEAD")
_GIT_BULK = ("objects", "refs", "logs", "lfs")


class _Folder(NamedTuple):
    children: dict[str, int]  # with their inodes
    finds: list[tuple[Kind, str]]


class Survey:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._skipped = frozenset(policy.hidden_places)
        self._folders: dict[str, _Folder] = {}
        self._finds: dict[str, list[tuple[Kind, str]]] = {}
        self._stamps: dict[str, object] = {}
        self._watcher: _Watcher | None = None
        self._pending: deque[str] = deque()
        self.cancelled = False

    def finds(self, roots: list[str]) -> list[tuple[Kind, str]]:
        """What is in these folders now, and in any that were asked about before."""
        self._pending += (root for root in roots if root not in self._folders)
        self._pending += [folder for folder, stamp in self._stamps.items() if _stamp(folder) != stamp]
        if self._watcher:
            self._pending += self._watcher.changed() & self._folders.keys()
        while self._pending:
            if self.cancelled:
                raise InterruptedError
            self._visit(self._pending[0])
            self._pending.popleft()  # only now, so that Ctrl-C leaves no folder unseen
        return [find for finds in self._finds.values() for find in finds]

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()

    def _visit(self, folder: str) -> None:
        self._keep_an_eye_on(folder)
        before = self._folders.get(folder, _Folder({}, [])).children
        now = self._read(folder)
        for child, _ in before.items() - now.children.items():
            self._forget(child)
        self._pending += (child for child in now.children if child not in self._folders)
        self._folders[folder] = now
        if now.finds:
            self._finds[folder] = now.finds
        else:
            self._finds.pop(folder, None)

    def _keep_an_eye_on(self, folder: str) -> None:
        if folder not in self._stamps and len(self._stamps) >= _POLLED:
            self._watcher = self._watcher or _Watcher()
            if self._watcher.watch(folder):
                return
        stamp = _stamp(folder)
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
            with os.scandir(folder) as entries:
                for entry in entries:
                    name = entry.name
                    if name[0] == "." or name in _NOTABLE:
                        if is_secret_name(name) and self._policy.hidden(entry.path):
                            found.finds.append(("secret", entry.path))
                            continue
                        if name == ".git":
                            found.finds.append(("repository", entry.path))
                        elif name == "HEAD" and in_git:
                            found.finds.append(("repository", folder))
                        elif name == "pyvenv.cfg":
                            found.finds.append(("environment", folder))
                    if entry.is_file(follow_symlinks=False) or entry.is_symlink():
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


def _stamp(folder: str) -> tuple[int, int] | None:
    try:
        status = os.lstat(folder)
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns


class _Watcher:
    _EVENTS = (
        0x40 | 0x80 | 0x100 | 0x200 | 0x400 | 0x800
    )  # an entry, or the folder, is moved, made or deleted
    _FOLDERS_ONLY = 0x01000000 | 0x02000000
    _HEADER = struct.Struct("iIII")

    def __init__(self) -> None:
        import ctypes

        self._libc = ctypes.CDLL(None)
        self._descriptor: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._folders: dict[int, str] = {}
        # Leave most of the user's allowance to their editor.
        self._room = (
            int(Path("/proc/sys/fs/inotify/max_user_watches").read_text()) // 2
            if self._descriptor >= 0
            else 0
        )

    def watch(self, folder: str) -> bool:
        if len(self._folders) >= self._room:
            return False
        mask = self._EVENTS | self._FOLDERS_ONLY
        watch: int = self._libc.inotify_add_watch(self._descriptor, os.fsencode(folder), mask)
        if watch >= 0:
            self._folders[watch] = folder
        return watch >= 0

    def changed(self) -> set[str]:
        watches = set(self._events())
        return {
            folder
            for watch in (self._folders if -1 in watches else watches)
            if (folder := self._folders.get(watch))
        }

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
        self._descriptor, self._room = -1, 0

    def _events(self) -> Iterator[int]:
        """The watch that each came from; -1 says that some were lost."""
        while self._descriptor >= 0:
            try:
                events, offset = os.read(self._descriptor, 65536), 0
            except BlockingIOError:
                return
            while offset < len(events):
                watch, _, _, size = self._HEADER.unpack_from(events, offset)
                offset += self._HEADER.size + size
                yield watch
