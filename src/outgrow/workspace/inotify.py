"""Learns from the kernel which folders have gained or lost an entry."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path

_EVENTS = 0x40 | 0x80 | 0x100 | 0x200 | 0x400 | 0x800  # an entry, or the folder, is moved, made or deleted
_FOLDERS_ONLY = 0x01000000 | 0x02000000
_SOME_WERE_LOST = -1
_HEADER = struct.Struct("iIII")


class Watcher:
    def __init__(self) -> None:
        import ctypes

        self._libc = ctypes.CDLL(None)
        self._descriptor: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._folders: dict[int, str] = {}
        self._room = 0
        if self._descriptor >= 0:  # half of the user's allowance is left to their editor
            self._room = int(Path("/proc/sys/fs/inotify/max_user_watches").read_text()) // 2

    def watch(self, folder: str) -> bool:
        """False where the folder has to be checked in another way."""
        if len(self._folders) >= self._room:
            return False
        watch: int = self._libc.inotify_add_watch(
            self._descriptor, os.fsencode(folder), _EVENTS | _FOLDERS_ONLY
        )
        if watch >= 0:
            self._folders[watch] = folder
        return watch >= 0

    def changed(self) -> list[str]:
        watches = set(self._events())
        if _SOME_WERE_LOST in watches:
            return list(self._folders.values())
        return [self._folders[watch] for watch in sorted(watches) if watch in self._folders]

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
        self._descriptor, self._room = -1, 0

    def _events(self) -> Iterator[int]:
        while self._descriptor >= 0:
            try:
                events, offset = os.read(self._descriptor, 65536), 0
            except BlockingIOError:
                return
            while offset < len(events):
                watch, _, _, size = _HEADER.unpack_from(events, offset)
                offset += _HEADER.size + size
                yield watch
