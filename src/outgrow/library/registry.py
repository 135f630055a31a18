"""The learned tools. The files in tools/ are the truth: the index and the manifest follow them."""

import itertools
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from outgrow import files, limits
from outgrow.errors import OutgrowError
from outgrow.library import dependencies, needs, validation
from outgrow.library.history import History, Version, now
from outgrow.library.index import Fault, Index
from outgrow.library.manifest import Manifest, ManifestEntry, stamp
from outgrow.library.scanning import Scanner, described
from outgrow.library.source import InvalidCode, read_source
from outgrow.library.tool import Tool
from outgrow.paths import Home
from outgrow.text import python_bytes


class Jobs(Protocol):
    """What the library must know of the jobs that rest on it."""

    def calling(self, tool: str) -> list[str]: ...

    def faults_of(self, tool: str) -> dict[Path, Fault]:
        """The calls in which it raised, by the job's folder. Only a run that works or a repair ends one."""

    def mended(self, fault: Fault) -> None: ...


class ToolRegistry:
    def __init__(self, home: Home, warn: Callable[[str], None], jobs: Jobs | None = None) -> None:
        self.jobs = jobs
        self.folder = home.tools
        self.manifest = Manifest(home.tools / "manifest.json")
        self.history = History(home.tools / "history")
        self._home = home
        self.warn = warn
        self._lock = home.lock("tools")

    @cached_property
    def index(self) -> Index:
        return Index(self._home.state / "index.sqlite")

    @cached_property
    def _scanner(self) -> Scanner:
        return Scanner(self.index, self.manifest, self.history, self.warn)

    def close(self) -> None:
        if "index" in vars(self):
            self.index.close()

    def refresh(self) -> None:
        """Take in files that were added, replaced or removed. One `stat` when there are none."""
        if self._scanner.behind:
            self._scanner.rescan(self._lock)

    def get(self, name: str) -> Tool | None:
        found = self._locate(name)
        return found[0] if found else None

    def learned(self) -> list[Tool]:
        self.refresh()
        return [tool for tool in self.index.all() if not tool.server]

    def is_learned(self, name: str) -> bool:
        tool = self.get(name)
        return tool is not None and not tool.server

    def path(self, name: str) -> Path:
        found = self._locate(name)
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

    def used_by(self, name: str, uses: Sequence[str]) -> list[Tool]:
        """Raises InvalidCode for a circle, too deep a chain or a tool that is not there."""
        return dependencies.used_by([name], uses, self.get)

    def check_uses(self, name: str, tool: Tool) -> None:
        """As `used_by`, for a draft of that name and for each tool that would come to use the draft."""

        def find(wanted: str) -> Tool | None:
            return tool if wanted == name else self.get(wanted)

        for user in (name, *self.users_of(name)):
            dependencies.used_by([user], (find(user) or tool).uses, find)

    def users_of(self, name: str) -> list[str]:
        self.refresh()
        return dependencies.users_of(name, self.index.using_others())

    def jobs_needing(self, name: str) -> list[str]:
        """However indirectly."""
        return [job for tool in (name, *self.users_of(name)) for job in self._jobs_calling(tool)]

    def free_name(self, name: str) -> str:
        stem = name[: limits.TOOL_NAME_CHARS - 4]
        choices = itertools.chain([name], (f"{stem}_{number}" for number in itertools.count(2)))
        unused = (n for n in choices if n not in validation.BUILT_IN and not self.index.locate(n))
        # A job whose tool's file was deleted would hand its grants to a namesake.
        return next(n for n in unused if not (self.folder / f"{n}.py").exists() and not self._jobs_calling(n))

    def add(self, version: Version) -> Tool:
        """Keep a new tool, under another name if its own is taken."""
        name = validation.read_tool(version.source).name
        with self._changing():
            free = self.free_name(name)
            shutil.rmtree(self.private_folder(free), ignore_errors=True)  # a removed namesake's
            source = (
                version.source if free == name else validation.declaring(version.source, "tool_name", free)
            )
            return self._install(
                replace(version, source=source, parent=0), ManifestEntry(filename=f"{free}.py")
            )

    def revise(self, name: str, version: Version, expected: str) -> Tool:
        """Put a new version in the place of the source that it was made from."""
        path = self.path(name)
        with self._changing():
            old = self._kept(name, path)
            if old.source != expected:
                raise OutgrowError(f"{name} was changed meanwhile, and is left as it is.", "Try again.")
            return self._install(replace(version, parent=old.number), self.manifest.get(name), old)

    def check_unused(self, name: str) -> None:
        if users := self.users_of(name):
            raise OutgrowError(
                f"{name} is used by {', '.join(users)}, and stays.", "Remove or change those first."
            )
        if jobs := self._jobs_calling(name):
            hint = "`outgrow jobs remove NAME` removes a job."
            raise OutgrowError(f"{name} is needed by {named_jobs(jobs)}, and stays.", hint)

    def remove(self, name: str) -> None:
        path = self.path(name)
        self.check_unused(name)
        with self._changing():
            self._kept(name, path)
            with files.writing(path), self.manifest.editing() as changes:
                path.unlink()
                self.tests_path(name).unlink(missing_ok=True)
                changes[name] = None
            self.index.drop(path.name)

    def before(self, name: str) -> Version | None:
        """Where `undo` would go back to."""
        parent = self.current(name).parent
        return next((version for version in self.history.versions(name) if version.number == parent), None)

    def undo(self, name: str) -> Version | None:
        """Go back one version, or bring a removed tool back. Undoing a first version removes the tool."""
        if not self.get(name) and (versions := self.history.versions(name)):
            with self._changing():
                self._set_aside(self.folder / f"{name}.py")
                self._install(replace(versions[-1], reason="restored"), ManifestEntry(filename=f"{name}.py"))
            return versions[-1]
        path = self.path(name)
        if not (earlier := self.before(name)):
            self.remove(name)
            return None
        with self._changing():
            restored = replace(earlier, reason=f"back to version {earlier.number}")
            self._install(restored, self.manifest.get(name), self._kept(name, path))
        return earlier

    def update(self, name: str, change: Callable[[ManifestEntry], ManifestEntry]) -> None:
        """Change a manifest entry alone."""
        with self._changing(), self.manifest.editing() as changes:
            if self.index.locate(name):
                changes[name] = change(self.manifest.get(name))

    def _jobs_calling(self, name: str) -> list[str]:
        return self.jobs.calling(name) if self.jobs else []

    def _locate(self, name: str) -> tuple[Tool, str, str] | None:
        """As the index has it, once the index is up to date."""
        self.refresh()
        found = self.index.locate(name)
        if found and not found[0].server and stamp(self.folder / found[1]) != found[2]:
            self._scanner.rescan(self._lock)  # an edit in place leaves the folder's stamp as it was
            found = self.index.locate(name)
        return found

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with files.locked(self._lock):
            if self._scanner.behind:
                self._scanner.reconcile()
            yield
            self._scanner.mark_seen()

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

    def _set_aside(self, path: Path, unless: str = "") -> None:
        """Keep a copy of a file that is about to be replaced, and that history may not hold."""
        if path.is_file() and (content := path.read_bytes()) != unless.encode():
            copy = path.with_suffix(f".{time.time_ns()}.kept")
            files.write_atomically(copy, content)
            self.warn(f"What was in {path} is kept as {copy.name}.")

    def _install(self, version: Version, entry: ManifestEntry, old: Version | None = None) -> Tool:
        # History first and the manifest last: after a crash in between, the scanner puts the rest together.
        tool = validation.read_tool(version.source)
        version = self.history.append(tool.name, replace(version, created=now()))
        path = self.folder / entry.filename
        if not old:
            self._set_aside(self.tests_path(tool.name), unless=version.tests)
        if version.tests:
            files.write_atomically(self.tests_path(tool.name), python_bytes(version.tests))
        else:
            self.tests_path(tool.name).unlink(missing_ok=True)
        if not old or old.source != version.source:
            files.write_atomically(path, python_bytes(version.source))
        given_up = set(validation.read_tool(old.source).needs) - set(tool.needs) if old else set()
        # A path is declared one way and granted another, so giving one up means asking again for all.
        if needs.values("read", given_up):
            given_up |= {grant for grant in entry.grants if grant.startswith("read:")}
        grants = tuple(grant for grant in entry.grants if needs.flag(grant) not in given_up)
        with self.manifest.editing() as changes:
            changes[tool.name] = described(replace(entry, grants=grants), tool, version)
        self.index.put(path.name, stamp(path), [tool])
        return tool


def named_jobs(names: Sequence[str]) -> str:
    return f"the job{'s' * (len(names) > 1)} {', '.join(names)}"
