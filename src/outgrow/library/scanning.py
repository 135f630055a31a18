"""Keeps the index and the manifest in line with the files in tools/, whoever changed those."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from outgrow import files
from outgrow.errors import OutgrowError
from outgrow.library import validation
from outgrow.library.history import History, Version, sha256_of
from outgrow.library.index import Index
from outgrow.library.manifest import Manifest, ManifestEntry, stamp
from outgrow.library.source import InvalidCode, read_source
from outgrow.library.tool import Tool
from outgrow.text import encodable

_PROGRESS_STEP = 2_000  # tools, which take about half a second


class Scanner:
    def __init__(
        self, index: Index, manifest: Manifest, history: History, warn: Callable[[str], None]
    ) -> None:
        self._folder = manifest.path.parent
        self._index = index
        self._manifest = manifest
        self._history = history
        self._warn = warn
        self._warned: set[str] = set()
        self._seen: str | None = None

    @property
    def behind(self) -> bool:
        """Whether a file was added, replaced or removed. An edit in place does not show here."""
        return stamp(self._folder) != self._seen

    def mark_seen(self) -> None:
        self._seen = stamp(self._folder)

    def rescan(self, lock: Path) -> None:
        try:
            with files.locked(lock):
                self.reconcile()
        except OutgrowError as error:
            self._warn_once(str(error))
            with suppress(OutgrowError):  # in a read-only home the tools still load
                self.reconcile()

    def reconcile(self) -> None:
        """The caller holds the library's lock."""
        self.mark_seen()
        on_disk = _stamps(self._folder)
        indexed = {origin: mark for origin, mark in self._index.stamps().items() if origin.endswith(".py")}
        problems = self._index.problems()
        stale = [name for name, mark in on_disk.items() if indexed.get(name) != mark or name in problems]
        listed = set(self._manifest.names())
        if self._manifest.damage:
            self._warn(
                f"{self._manifest.path} is rebuilt, and kept as manifest.damaged: {self._manifest.damage}"
            )
        with self._index.transaction(), self._manifest.editing() as changes:
            for filename in indexed.keys() - on_disk.keys():
                self._index.drop(filename)
            # A file named for its tool has the first claim to that name.
            for filename in self._with_progress(
                sorted(stale, key=lambda name: (name[:-3] not in listed, name))
            ):
                self._read(filename, on_disk[filename], changes)
            learned = {name: origin for name, origin in self._index.origins().items() if origin in on_disk}
            if learned and not self._manifest.path.exists() and indexed:
                self._warn(f"{self._manifest.path} was missing, and is rebuilt without grants.")
            for name in learned.keys() - listed - changes.keys():
                self._read(learned[name], on_disk[learned[name]], changes)
            problems = self._index.problems()
            for name in listed - learned.keys():
                filename = self._manifest.get(name).filename
                if filename not in problems:  # a typing slip should not cost a tool its entry
                    self._warn(
                        f"{name} is in the manifest, but no file in {self._folder} holds it: entry removed."
                    )
                    changes[name] = None
        for filename, problem in problems.items():
            self._warn_once(f"{self._folder / filename} is not loaded: {problem}.")

    def _with_progress(self, filenames: list[str]) -> Iterator[str]:
        for done, filename in enumerate(filenames):
            if done % _PROGRESS_STEP == 0 and len(filenames) - done >= _PROGRESS_STEP:
                self._warn(f"Indexing new and changed tools: {done:,} of {len(filenames):,}.")
            yield filename

    def _read(self, filename: str, mark: str, changes: dict[str, ManifestEntry | None]) -> None:
        try:
            source = read_source(self._folder / filename)
            tool = validation.read_tool(source)
            if (other := self._index.locate(tool.name)) and other[1] != filename:
                raise InvalidCode(f"{other[1]} already has the name {tool.name}")
        except InvalidCode as error:
            self._index.put(filename, mark, [], str(error))
            return
        self._index.put(filename, mark, [tool])
        entry = self._manifest.get(tool.name)
        if (entry.sha256, entry.filename) != (sha256_of(source), filename):
            changes[tool.name] = self._entry(replace(entry, filename=filename), tool, source)

    def _entry(self, entry: ManifestEntry, tool: Tool, source: str) -> ManifestEntry:
        if version := self._history.find(tool.name, source):
            return described(entry, tool, version)
        if entry.sha256:
            self._warn(f"{self._folder / entry.filename} was edited, and is now marked untested.")
        number = len(self._history.versions(tool.name)) + 1
        edited = described(entry, tool, Version(source=source, author="user", number=number, pins=entry.pins))
        return replace(edited, requires=entry.requires)

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._warn(text)


def described(entry: ManifestEntry, tool: Tool, version: Version) -> ManifestEntry:
    return replace(
        entry,
        description=tool.description,
        created=entry.created or version.created,
        version=version.number,
        author=version.author,
        tested=version.tested,
        sha256=sha256_of(version.source),
        requires=tool.requires if version.pins else (),
        pins=version.pins,
    )


def _stamps(folder: Path) -> dict[str, str]:
    try:
        with os.scandir(folder) as entries:
            return {
                encodable(entry.name): stamp(entry)
                for entry in entries
                if entry.name.endswith(".py") and entry.name[0] not in "._" and entry.is_file()
            }
    except FileNotFoundError:
        return {}
