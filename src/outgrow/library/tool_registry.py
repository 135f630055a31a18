"""The learned tools. The files in tools/ are the truth: the index and the manifest follow them."""

import itertools
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from outgrow import files, limits
from outgrow.errors import OutgrowError
from outgrow.library import needs, validation
from outgrow.library.history import History, Version, digest, now
from outgrow.library.index import Index
from outgrow.library.manifest import Entry, Manifest, stamp
from outgrow.library.source import InvalidCode, read_source
from outgrow.library.tool import Tool
from outgrow.paths import Home
from outgrow.text import encodable, python_bytes


class ToolRegistry:
    def __init__(self, home: Home, warn: Callable[[str], None]) -> None:
        self.folder = home.tools
        self.manifest = Manifest(home.tools / "manifest.json")
        self.history = History(home.tools / "history")
        self._home = home
        self._warn = warn
        self._warned: set[str] = set()
        self._folder_stamp: str | None = None

    @cached_property
    def index(self) -> Index:
        return Index(self._home.state / "index.sqlite")

    def close(self) -> None:
        if "index" in vars(self):
            self.index.close()

    def refresh(self) -> None:
        """Take in files that were added, replaced or removed. One `stat` when there are none."""
        if stamp(self.folder) != self._folder_stamp:
            self._rescan()

    def get(self, name: str) -> Tool | None:
        self.refresh()
        found = self.index.locate(name)
        if found and not found[0].server and stamp(self.folder / found[1]) != found[2]:
            self._rescan()  # an edit in place leaves the folder's stamp as it was
            found = self.index.locate(name)
        return found[0] if found else None

    def is_learned(self, name: str) -> bool:
        tool = self.get(name)
        return tool is not None and not tool.server

    def path(self, name: str) -> Path:
        found = self.index.locate(name) if self.get(name) else None
        if not found or found[0].server:
            raise OutgrowError(
                f"There is no learned tool named {name!r}.", "`outgrow tools list` shows them all."
            )
        return self.folder / found[1]

    def tests_path(self, name: str) -> Path:
        return self.folder / "tests" / f"test_{name}.py"

    def private_folder(self, name: str) -> Path:
        return self._home.state / "tool-state" / name

    def current(self, name: str) -> Version:
        """The tool as it stands, with its tests."""
        return self._current(name, self.path(name))

    def add(self, version: Version) -> Tool:
        """Keep a new tool, under another name if its own is taken."""
        name = validation.read_tool(version.source).name
        with self._changing():
            stem = name[: limits.TOOL_NAME_CHARS - 4]
            choices = itertools.chain([name], (f"{stem}_{number}" for number in itertools.count(2)))
            free = next(
                n for n in choices if not self.index.locate(n) and not (self.folder / f"{n}.py").exists()
            )
            shutil.rmtree(self.private_folder(free), ignore_errors=True)  # a removed namesake's
            source = version.source if free == name else validation.renamed(version.source, free)
            return self._install(replace(version, source=source, parent=0), Entry(filename=f"{free}.py"))

    def revise(self, name: str, version: Version, expected: str) -> Tool:
        """Put a new version in the place of the source that it was made from."""
        path = self.path(name)
        with self._changing():
            old = self._kept(name, path)
            if old.source != expected:
                raise OutgrowError(f"{name} was changed meanwhile, and is left as it is.", "Try again.")
            return self._install(replace(version, parent=old.number), self.manifest.get(name), old)

    def remove(self, name: str) -> None:
        path = self.path(name)
        with self._changing():
            self._kept(name, path)
            with files.writing(path), self.manifest.editing() as changes:
                path.unlink()
                self.tests_path(name).unlink(missing_ok=True)
                changes[name] = None
            self.index.drop(path.name)

    def undo(self, name: str) -> Version | None:
        """Go back one version, or bring a removed tool back. Undoing a first version removes the tool."""
        if not self.get(name) and (versions := self.history.versions(name)):
            with self._changing():
                if (self.folder / f"{name}.py").exists():
                    self._keep_broken(name)
                self._install(replace(versions[-1], reason="restored"), Entry(filename=f"{name}.py"))
            return versions[-1]
        path = self.path(name)
        with self._changing():
            old = self._kept(name, path)
            earlier = next((v for v in self.history.versions(name) if v.number == old.parent), None)
            if earlier:
                self._install(
                    replace(earlier, reason=f"back to version {earlier.number}"), self.manifest.get(name), old
                )
        if not earlier:
            self.remove(name)
        return earlier

    def update(self, name: str, change: Callable[[Entry], Entry]) -> None:
        """Change a manifest entry alone."""
        with self._changing(), self.manifest.editing() as changes:
            if self.index.locate(name):
                changes[name] = change(self.manifest.get(name))

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with files.locked(self._home.lock("tools")):
            if stamp(self.folder) != self._folder_stamp:
                self._reconcile()
            yield
            self._folder_stamp = stamp(self.folder)

    def _current(self, name: str, path: Path) -> Version:
        try:
            source = read_source(path)
            tests = read_source(self.tests_path(name)) if self.tests_path(name).exists() else ""
        except InvalidCode as error:
            raise OutgrowError(f"{path} or its test file is unusable: {error}.") from None
        entry, versions = self.manifest.get(name), self.history.versions(name)
        last = versions[-1] if versions else Version(source="")
        if (last.source, last.tests) == (source, tests):
            return replace(last, tested=entry.tested, pins=entry.pins)
        return Version(
            source=source,
            tests=tests,
            samples=last.samples,
            pins=entry.pins,
            author=entry.author,
            tested=entry.tested,
            reason="edited by hand" if versions else "added by hand",
            parent=last.number,
        )

    def _kept(self, name: str, path: Path) -> Version:
        """The current version, saved first if a person wrote it and history has not seen it."""
        version = self._current(name, path)
        return version if version.number else self.history.append(name, version)

    def _keep_broken(self, name: str) -> None:
        path = self.folder / f"{name}.py"
        files.write_atomically(path.with_suffix(".broken"), path.read_bytes())
        self._warn(f"What was in {path} is kept as {path.with_suffix('.broken').name}.")

    def _install(self, version: Version, entry: Entry, old: Version | None = None) -> Tool:
        # History first and the manifest last: after a crash in between, `_entry` puts the rest together.
        tool = validation.read_tool(version.source)
        version = self.history.append(tool.name, replace(version, created=now()))
        path = self.folder / entry.filename
        if version.tests:
            files.write_atomically(self.tests_path(tool.name), python_bytes(version.tests))
        else:
            self.tests_path(tool.name).unlink(missing_ok=True)
        if not old or old.source != version.source:
            files.write_atomically(path, python_bytes(version.source))
        given_up = set(validation.read_tool(old.source).needs) - set(tool.needs) if old else set()
        grants = tuple(grant for grant in entry.grants if needs.flag(grant) not in given_up)
        with self.manifest.editing() as changes:
            changes[tool.name] = _described(replace(entry, grants=grants), tool, version)
        self.index.put(path.name, stamp(path), [tool])
        return tool

    def _rescan(self) -> None:
        try:
            with files.locked(self._home.lock("tools")):
                self._reconcile()
        except OutgrowError as error:
            self._warn_once(str(error))  # in a read-only home the tools still load
            with suppress(OutgrowError):
                self._reconcile()

    def _reconcile(self) -> None:
        """Bring the index and the manifest in line with the files."""
        self._folder_stamp = stamp(self.folder)
        on_disk = _stamps(self.folder)
        indexed = {origin: mark for origin, mark in self.index.stamps().items() if origin.endswith(".py")}
        problems = self.index.problems()
        stale = [name for name, mark in on_disk.items() if indexed.get(name) != mark or name in problems]
        listed = set(self.manifest.names())
        if self.manifest.damage:
            self._warn(
                f"{self.manifest.path} is rebuilt, and kept as manifest.damaged: {self.manifest.damage}"
            )
        with self.index.transaction(), self.manifest.editing() as changes:
            for filename in indexed.keys() - on_disk.keys():
                self.index.drop(filename)
            # A file named for its tool has the first claim to that name.
            for filename in sorted(stale, key=lambda name: (name[:-3] not in listed, name)):
                self._read(filename, on_disk[filename], changes)
            learned = {name: origin for name, origin in self.index.origins().items() if origin in on_disk}
            if learned and not self.manifest.path.exists() and indexed:
                self._warn(f"{self.manifest.path} was missing, and is rebuilt without grants.")
            for name in learned.keys() - listed - changes.keys():
                self._read(learned[name], on_disk[learned[name]], changes)
            problems = self.index.problems()
            for name in listed - learned.keys():
                filename = self.manifest.get(name).filename
                if filename not in problems:  # a typing slip should not cost a tool its entry
                    self._warn(
                        f"{name} is in the manifest, but no file in {self.folder} holds it: entry removed."
                    )
                    changes[name] = None
        for filename, problem in problems.items():
            self._warn_once(f"{self.folder / filename} is not loaded: {problem}.")

    def _read(self, filename: str, mark: str, changes: dict[str, Any]) -> None:
        try:
            source = read_source(self.folder / filename)
            tool = validation.read_tool(source)
            if (other := self.index.locate(tool.name)) and other[1] != filename:
                raise InvalidCode(f"{other[1]} already has the name {tool.name}")
        except InvalidCode as error:
            self.index.put(filename, mark, [], str(error))
            return
        self.index.put(filename, mark, [tool])
        entry = self.manifest.get(tool.name)
        if (entry.sha256, entry.filename) != (digest(source), filename):
            changes[tool.name] = self._entry(replace(entry, filename=filename), tool, source)

    def _entry(self, entry: Entry, tool: Tool, source: str) -> Entry:
        if version := self.history.find(tool.name, source):
            return _described(entry, tool, version)
        if entry.sha256:
            self._warn(f"{self.folder / entry.filename} was edited, and is now marked untested.")
        number = len(self.history.versions(tool.name)) + 1
        edited = _described(
            entry, tool, Version(source=source, author="user", number=number, pins=entry.pins)
        )
        return replace(edited, requires=entry.requires)

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._warn(text)


def _described(entry: Entry, tool: Tool, version: Version) -> Entry:
    return replace(
        entry,
        description=tool.description,
        created=entry.created or version.created,
        version=version.number,
        author=version.author,
        tested=version.tested,
        sha256=digest(version.source),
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
