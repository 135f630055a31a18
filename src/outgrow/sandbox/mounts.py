"""Turns a task's grants and the policy into the file system that its sandbox sees."""

import os
import stat
import threading
from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from outgrow import files, limits
from outgrow.errors import OutgrowError
from outgrow.sandbox import system
from outgrow.sandbox.layout import HOME, Layout, Mode, build
from outgrow.sandbox.tasks import Task
from outgrow.workspace.places import (
    NEVER_SHOWN,
    entries,
    links_to,
    outermost,
    parent,
    resolve,
    spread,
    within,
)
from outgrow.workspace.policy import GIT_CONTROLS, Policy, is_secret_name
from outgrow.workspace.scanner import SecretScanner

_CACHED = 64


class _View(Struct, frozen=True):
    roots: tuple[str, ...]
    links: tuple[tuple[str, str], ...]
    hidden: tuple[str, ...]  # the places in the roots to mask, should they exist
    offered: tuple[str, ...] = ()  # folders that may be written, and do not exist yet


class Planner:
    """Looks at the disk before every call, so that a worker is reused only while its masks still fit."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._workspace = str(policy.workspace)
        self._scanner = SecretScanner(policy)
        self._lock = threading.Lock()
        self._view = lru_cache(_CACHED)(self._work_out_view)
        self._layout = lru_cache(_CACHED)(self._work_out_layout)

    def layout(self, task: Task, attachments: Path, staging: bool = False) -> Layout:
        """With `staging`, all is read-only here: it is the overlays that can be written."""
        if self._is_off_limits:
            raise OutgrowError(f"Tools may not see {self._workspace}.", "Start outgrow in another folder.")
        with self._lock:
            own = _own_folders(task, attachments, staging)
            granted = self._granted([*task.read, *task.write_to])
            searched = spread([self._workspace, *granted.values()])
            finds = self._scanner.search(searched)
            view = self._view(tuple(searched), tuple(granted.items()), tuple(finds["environment"]))
            # A link cannot be mounted over, so what it leads to is hidden instead.
            links = list(filter(os.path.islink, finds["secret"]))
            targets = [real for real in resolve(links).values() if within(real, searched)]
            mounts = self._masks([*view.hidden, *finds["secret"], *targets])
            if staging:
                offered = (path for path in map(str, task.write_to) if not os.path.lexists(path))
                view = replace(view, offered=tuple(path for path in offered if not within(path, view.roots)))
            elif task.write:
                mounts = self._opened(task, finds["repository"], mounts) | mounts
            return self._layout(view, tuple((mounts | own).items()), staging)

    def _opened(self, task: Task, repositories: list[str], masks: dict[str, Mode]) -> dict[str, Mode]:
        """Where there can be no stage: the folders themselves, with what is protected in them read-only."""
        folders = spread([self._workspace, *filter(os.path.isdir, map(str, task.write_to))])
        writable = [
            folder
            for folder in folders
            if folder not in (*system.FOLDERS, "/etc") and not self._policy.protected(folder)
        ]
        controls = (f"{repository}/{name}" for repository in repositories for name in GIT_CONTROLS)
        protected = resolve([*self._policy.protected_places, *controls]).values()
        kept = outermost(place for place in protected if within(place, writable) and not within(place, masks))
        # A mount point cannot be renamed.
        pinned = (path for path in resolve(repositories).values() if within(path, writable))
        opened: dict[str, Mode] = dict.fromkeys([*writable, *pinned], "write")
        return opened | dict.fromkeys(kept, "read")

    def showing(self, paths: Iterable[Path]) -> dict[str, Mode]:
        """The mounts that show just these, less what is hidden in them."""
        shown = outermost(map(str, paths))
        folders = spread(filter(os.path.isdir, shown))
        with self._lock:
            hidden = [path for path in self._policy.hidden_places if within(path, folders)]
            masks = self._masks([*hidden, *self._scanner.search(folders)["secret"]]) if folders else {}
        mounts: dict[str, Mode] = dict.fromkeys(spread(shown), "read")
        return mounts | masks

    def close(self) -> None:
        self._scanner.cancelled = True
        with self._lock:
            self._scanner.close()

    @cached_property
    def _is_off_limits(self) -> bool:
        return self._policy.hidden(self._workspace) or within(self._workspace, NEVER_SHOWN)

    @cached_property
    def _system(self) -> tuple[dict[str, str], list[str]]:
        """What every task may read, and the secret files at the top of it."""
        toolchains = self._showable(system.toolchains(self._workspace))
        found = (path for folder in toolchains.values() for path in entries(folder))
        secrets = [path for path in found if is_secret_name(os.path.basename(path))]
        tops = [path for folder in system.APPLICATIONS for path in entries(folder)]
        inner = (path for top in tops if not os.path.islink(top) for path in entries(top))
        secrets += filter(self._policy.hidden, (*tops, *inner))
        return resolve(system.essentials()) | toolchains, secrets

    def _holds(self, path: str) -> bool:
        return within(path, [self._workspace])

    def _granted(self, read: Iterable[Path]) -> dict[str, str]:
        """A path in the workspace adds nothing: a tool could have pointed it anywhere."""
        named = (os.path.normpath(os.path.join(self._workspace, os.path.expanduser(path))) for path in read)
        return self._showable(path for path in named if not self._holds(path))

    def _showable(self, paths: Iterable[str]) -> dict[str, str]:
        hidden = self._policy.hidden
        return {path: real for path, real in resolve(paths).items() if not hidden(path) and not hidden(real)}

    def _masks(self, secrets: Iterable[str]) -> dict[str, Mode]:
        present = (path for path in map(_reachable_part, secrets) if path)
        masked = outermost(path for path in present if not within(self._workspace, [path]))
        return {path: "empty" if os.path.isdir(path) else "closed" for path in masked}

    def _work_out_view(
        self, searched: tuple[str, ...], granted: tuple[tuple[str, str], ...], environments: tuple[str, ...]
    ) -> _View:
        shown, secrets = self._system
        bases = self._showable(part for environment in environments for part in system.base_of(environment))
        named = shown | bases | dict(granted)
        roots = outermost({*searched, *named.values()} - {"/"})
        hidden = sorted(path for path in self._policy.hidden_places if within(path, roots))
        return _View(tuple(roots), tuple(links_to(named, roots).items()), (*secrets, *hidden))

    def _work_out_layout(self, view: _View, over: tuple[tuple[str, Mode], ...], staging: bool) -> Layout:
        if len(over) > limits.SANDBOX_MOUNTS:
            raise OutgrowError(
                f"{self._workspace} holds more than {limits.SANDBOX_MOUNTS:,} things to hide or protect.",
                "Start outgrow in a smaller folder.",
            )
        mounts: dict[str, Mode] = dict.fromkeys(view.roots, "read")
        mounts.update(dict.fromkeys(view.offered, "empty"))
        mounts.update(over)
        links, user = dict(view.links), os.path.realpath(Path.home())
        if within(user, view.roots):
            return build(mounts, links, self._workspace, home=user, staging=staging)
        # The private home leads to whatever of the real one is visible, so that ~/notes and ~/.rustup work.
        visible = (path for path in outermost([*view.roots, *view.offered, *links]) if within(path, [user]))
        shortcuts = {f"{HOME}/{os.path.relpath(path, user)}": path for path in visible}
        return build(mounts, links, self._workspace, shortcuts=shortcuts, staging=staging)


def _own_folders(task: Task, attachments: Path, staging: bool) -> dict[str, Mode]:
    """Bound over the masks: they lie in the home's state, which is hidden."""
    folders: dict[str, Mode] = dict.fromkeys(map(os.path.realpath, (attachments, *task.packages)), "read")
    if task.state:
        folders[os.path.realpath(task.state)] = "read" if staging else "write"
    _make(folders)
    return folders


def _reachable_part(path: str) -> str:
    """The path to mask, if any: a folder that was made unsearchable could be opened again during the call."""
    try:
        return "" if stat.S_ISLNK(os.lstat(path).st_mode) else path
    except PermissionError:
        return _reachable_part(parent(path))
    except OSError:
        return ""


def _make(folders: Iterable[str]) -> None:
    for folder in folders:
        if not os.path.isdir(folder):
            with files.writing(Path(folder)):
                os.makedirs(folder, exist_ok=True)
