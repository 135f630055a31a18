"""Turns a job's grants and the policy into the file system that its sandbox sees."""

import os
import threading
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from outgrow import files
from outgrow.errors import OutgrowError
from outgrow.sandbox import system
from outgrow.sandbox.jobs import Job
from outgrow.sandbox.layout import HOME, Layout, Mode, build
from outgrow.sandbox.policy import GIT_CONTROLS, Policy, is_secret_name, within
from outgrow.sandbox.survey import Survey

_NEVER_SHOWN = ("/proc", "/dev", "/sandbox")
_NOT_PART_OF_ROOT = (*_NEVER_SHOWN, "/sys", "/run", "/tmp")
_MOST_MOUNTS = 2_000  # bubblewrap takes 9,000 arguments


class Planner:
    """Looks at the disk before every call, so that a worker is reused only while its masks still fit."""

    def __init__(self, policy: Policy, attachments: Path) -> None:
        self._policy = policy
        self._workspace = str(policy.workspace)
        self._attachments = os.path.realpath(attachments)
        self._survey = Survey(policy)
        self._lock = threading.Lock()
        self._bases: dict[str, list[str]] = {}
        self._layouts: dict[object, Layout] = {}
        self._views: dict[object, tuple[list[str], dict[str, str], list[str]]] = {}

    def layout(self, job: Job) -> Layout:
        with self._lock:
            own = self._own_folders(job)
            granted = self._granted(job.read)
            searched = _spread([self._workspace, *granted.values()])
            finds = self._survey.finds(searched)
            finds = [(kind, path) for kind, path in finds if within(path, searched)]
            bases = (part for kind, path in finds if kind == "environment" for part in self._base(path))
            view = (*granted.items(), *dict.fromkeys(bases))
            if view not in self._views:
                self._views[view] = self._view(
                    searched, granted, [part for part in view if isinstance(part, str)]
                )
            roots, links, hidden = self._views[view]
            secrets = [*hidden, *(path for kind, path in finds if kind == "secret")]
            mounts = self._masks(secrets, roots)
            watched: list[str] = []
            if job.write and not self._policy.protected(self._workspace):
                watched = self._guard(mounts, [path for kind, path in finds if kind == "repository"])
            key = (view, *(mounts | own).items(), *watched)
            if key not in self._layouts:
                if len(self._layouts) > 64:
                    self._layouts.clear()
                self._layouts[key] = self._build(dict.fromkeys(roots, "read") | mounts | own, links, watched)
            return self._layouts[key]

    def close(self) -> None:
        self._survey.cancelled = True
        with self._lock:
            self._survey.close()

    def _own_folders(self, job: Job) -> dict[str, Mode]:
        """Bound over the masks: they lie in the home's state, which is hidden."""
        folders: dict[str, Mode] = {self._attachments: "read"}
        if job.packages:
            folders[os.path.realpath(job.packages)] = "read"
        if job.state:
            folders[os.path.realpath(job.state)] = "write"
        for folder in folders:
            with files.writing(Path(folder, "file")):
                pass
        return folders

    def _granted(self, read: Iterable[Path]) -> dict[str, str]:
        """Each path with where it leads. One in the workspace adds nothing: a tool could redirect it."""
        named = (os.path.abspath(os.path.join(self._workspace, path.expanduser())) for path in read)
        resolved = resolve(path for path in named if not within(path, [self._workspace]))
        hidden = self._policy.hidden
        return {path: real for path, real in resolved.items() if not hidden(path) and not hidden(real)}

    def _base(self, environment: str) -> list[str]:
        if not self._bases.get(environment):
            self._bases[environment] = system.base_of(environment)
        return self._bases[environment]

    @cached_property
    def _system(self) -> tuple[dict[str, str], list[str]]:
        if self._policy.hidden(self._workspace) or within(self._workspace, _NEVER_SHOWN):
            raise OutgrowError(f"Tools may not see {self._workspace}.", "Start outgrow in another folder.")
        toolchains = resolve(system.toolchains(self._workspace))
        toolchains = {path: real for path, real in toolchains.items() if not self._policy.hidden(real)}
        entries = (f"{folder}/{name}" for folder in toolchains.values() for name in _names(folder))
        secrets = [path for path in entries if is_secret_name(os.path.basename(path))]
        return resolve(system.essentials()) | toolchains, secrets

    def _view(
        self, searched: list[str], granted: dict[str, str], bases: list[str]
    ) -> tuple[list[str], dict[str, str], list[str]]:
        """The folders to show, the links that lead to them, and the places in them to hide."""
        shown, secrets = self._system
        named = (
            shown
            | granted
            | {path: real for path, real in resolve(bases).items() if not self._policy.hidden(real)}
        )
        roots = outermost([*searched, *(real for real in named.values() if real != "/")])
        links = {path: real for path, real in named.items() if path != real and not within(path, roots)}
        return roots, links, [*secrets, *(path for path in self._policy.hidden_places if within(path, roots))]

    def _masks(self, secrets: list[str], roots: list[str]) -> dict[str, Mode]:
        # A link cannot be mounted over, so what it leads to is hidden instead.
        present = {
            os.path.realpath(path) if os.path.islink(path) else path
            for path in secrets
            if os.path.exists(path)
        }
        masked = outermost(
            path for path in present if within(path, roots) and not within(self._workspace, [path])
        )
        return {path: "empty" if os.path.isdir(path) else "closed" for path in masked}

    @cached_property
    def _places(self) -> list[str]:
        home = self._policy.home
        for folder in (home.tools, home.chats):  # the agent may make these while a call runs
            with files.writing(folder / "file"):
                pass
        places = (*self._policy.protected_places, *self._policy.hidden_places)
        return outermost(path for path in places if within(path, [self._workspace]))

    def _guard(self, mounts: dict[str, Mode], repositories: list[str]) -> list[str]:
        """Open the workspace for writing but for what is protected. Returns what no mount can protect."""
        places = self._places[:]
        for folder in dict.fromkeys(repositories):
            is_folder = os.path.isdir(folder) and not os.path.islink(folder)
            if not within(folder, self._places) and within(folder, [self._workspace]):
                places += [f"{folder}/{name}" for name in GIT_CONTROLS] if is_folder else [folder]
        places = [place for place in places if place in mounts or not within(place, mounts)]
        watched = [place for place in places if os.path.islink(place) or not os.path.exists(place)]
        targets = [os.path.realpath(place) for place in watched if os.path.exists(place)]
        writable = [
            root
            for root in _spread([self._workspace])
            if self._workspace != "/" or not within(root, (*system.FOLDERS, "/etc"))
        ]
        for place in (*places, *targets):
            if within(place, writable) and place not in watched and not within(place, mounts):
                mounts[place] = "read"
        closed = list(mounts)
        for place in places:
            # A mount point cannot be renamed, which would move a protected file out from under its name.
            folder = place.rpartition("/.git/")[0] if "/.git/" in place else self._workspace
            while len(place := os.path.dirname(place)) > len(folder):
                if within(place, writable) and os.path.isdir(place) and not within(place, closed):
                    mounts[place] = "write"
        mounts.update(dict.fromkeys(writable, "write"))
        return watched

    def _build(self, mounts: dict[str, Mode], links: dict[str, str], watched: list[str]) -> Layout:
        if len(mounts) > _MOST_MOUNTS:
            raise OutgrowError(
                f"{self._workspace} holds more than {_MOST_MOUNTS:,} things to hide or protect.",
                "Start outgrow in a smaller folder.",
            )
        user = os.path.realpath(Path.home())
        shown = outermost(path for path, mode in mounts.items() if mode in ("read", "write"))
        if within(user, shown):
            return build(mounts, links, self._workspace, home=user, watched=watched)
        # The private home leads to whatever of the real one is visible, so that ~/notes and ~/.rustup work.
        shortcuts = {
            HOME + path.removeprefix(user): path
            for path in outermost([*shown, *links])
            if within(path, [user])
        }
        return build(mounts, links, self._workspace, shortcuts=shortcuts, watched=watched)


def resolve(paths: Iterable[str]) -> dict[str, str]:
    """Those that exist and may be shown, each with its real path."""
    found = {path: os.path.realpath(path) for path in paths if os.path.exists(path)}
    return {path: real for path, real in found.items() if not within(real, _NEVER_SHOWN)}


def outermost(paths: Iterable[str]) -> list[str]:
    kept: list[str] = []
    for path in sorted(paths, key=lambda path: path.split("/")):
        if not within(path, kept[-1:]):
            kept.append(path)
    return kept


def _spread(folders: list[str]) -> list[str]:
    """The root is shown folder by folder, since the sandbox needs a /proc, /dev and /tmp of its own."""
    if "/" not in folders:
        return outermost(folders)
    entries = (path for name in _names("/") if not os.path.islink(path := f"/{name}"))
    return outermost([*(path for path in entries if path not in _NOT_PART_OF_ROOT), *(set(folders) - {"/"})])


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
