"""Every version of every tool, one file each, never rewritten."""

import hashlib
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct, field

from outgrow import files
from outgrow.library.manifest import Author


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def sha256_of(source: str) -> str:
    return hashlib.sha256(source.encode()).hexdigest()


class Version(Struct, frozen=True, kw_only=True):
    source: str
    tests: str = ""
    samples: dict[str, bytes] = field(
        default_factory=dict
    )  # files that its tests open: only format 1 made them
    pins: tuple[str, ...] = ()
    author: Author = "agent"
    tested: bool = False
    reason: str = ""
    created: str = field(default_factory=now)
    number: int = 0
    parent: int = 0  # where `undo` goes back to; 0 for a first version


class History:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def versions(self, name: str) -> list[Version]:
        """Oldest first."""
        paths = (self._folder / name).glob("[0-9]*.json") if name.replace("-", "_").isidentifier() else ()
        return sorted((files.read_record(path, Version, Version(source="")) for path in paths), key=_number)

    def find(self, name: str, source: str) -> Version | None:
        return next((version for version in reversed(self.versions(name)) if version.source == source), None)

    def append(self, name: str, version: Version) -> Version:
        number = max(map(_number, self.versions(name)), default=0) + 1
        version = msgspec.structs.replace(version, number=number)
        files.write_atomically(
            self._folder / name / f"{number}.json", files.pretty_json(version), mode=files.PRIVATE
        )
        return version


def _number(version: Version) -> int:
    return version.number
