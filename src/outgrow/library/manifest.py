"""tools/manifest.json: each tool's entry, with its proof, its packages and what it was granted."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from outgrow import files, limits
from outgrow.errors import OutgrowError

Author = Literal["agent", "user"]


class ManifestEntry(Struct, frozen=True):
    description: str = ""
    filename: str = ""
    created: Any = ""
    version: int = 1
    author: Author = "user"
    tested: bool = False
    sha256: str = ""  # of the source that the rest describes
    requires: tuple[str, ...] = ()  # as declared when they were approved
    pins: tuple[str, ...] = ()
    grants: tuple[str, ...] = ()


def stamp(path: Path | os.DirEntry[str]) -> str:
    """Changes whenever the file does; empty if there is none."""
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_ctime_ns}:{status.st_size}"


class Manifest:
    """Kept as plain dicts, so that keys written by a person or a later release survive."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage = ""  # why the file could not be read
        self._stamp = ""
        self._raw: dict[str, dict[str, Any]] = {}

    def names(self) -> list[str]:
        return list(self._current())

    def get(self, name: str) -> ManifestEntry:
        """A field of the wrong type counts as absent, so one slip stops neither its tool nor the others."""
        raw = self._current().get(name, {})
        with suppress(msgspec.ValidationError):
            return msgspec.convert(raw, ManifestEntry)
        return msgspec.convert({key: value for key, value in raw.items() if _fits(key, value)}, ManifestEntry)

    @contextmanager
    def editing(self) -> Iterator[dict[str, ManifestEntry | None]]:
        """Collects new entries, None to remove one, and saves them. The caller holds the library's lock."""
        changes: dict[str, ManifestEntry | None] = {}
        yield changes
        raw = dict(self._current())
        for name, entry in changes.items():
            if entry is None:
                raw.pop(name, None)
            else:
                unknown = {
                    k: v for k, v in raw.get(name, {}).items() if k not in ManifestEntry.__struct_fields__
                }
                known = {k: v for k, v in msgspec.structs.asdict(entry).items() if v != ()}
                raw[name] = known | unknown
        if self.damage:
            with files.writing(self.path):
                self.path.replace(self.path.with_suffix(".damaged"))
        if changes or self.damage:
            files.write_atomically(self.path, files.pretty_json(raw))
            self._raw, self._stamp, self.damage = raw, stamp(self.path), ""

    def _current(self) -> dict[str, dict[str, Any]]:
        now = stamp(self.path)
        if now != self._stamp:
            try:
                text = files.read_text(self.path, limits.MANIFEST_SIZE) if now else "{}"
                self._raw, self.damage = msgspec.json.decode(text, type=dict[str, dict[str, Any]]), ""
            except (msgspec.DecodeError, RecursionError, OutgrowError) as error:
                self._raw, self.damage = {}, str(error)
            self._stamp = now
        return self._raw


def _fits(key: str, value: object) -> bool:
    try:
        msgspec.convert({key: value}, ManifestEntry)
    except msgspec.ValidationError:
        return False
    return True
