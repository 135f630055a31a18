"""The globs of config.json's `hidden`, read as a .gitignore's lines are, but with no exceptions by `!`."""

import os
import re
from collections.abc import Iterable
from fnmatch import translate

_Glob = tuple[re.Pattern[str] | None, ...]  # one part for each name of a path, and None for `**`


class Globs:
    """One with no slash inside fits a name at any depth. Others start at the workspace, `~` or `/`."""

    def __init__(self, globs: Iterable[str], workspace: str) -> None:
        self.written = tuple(globs)
        self._workspace = workspace
        self._names: list[re.Pattern[str]] = []
        self._paths: list[tuple[str, _Glob]] = []
        for glob in filter(None, (re.sub(r"(?:/\*\*)?/*$", "", glob.strip()) for glob in self.written)):
            if glob.startswith("~/"):
                self._add(os.path.expanduser("~"), glob[2:])
            elif "/" not in glob:
                self._names.append(re.compile(translate(glob)))
            else:
                self._add(workspace, glob)
                if glob.startswith("/"):
                    self._add("/", glob)

    def fit(self, path: str) -> bool:
        """Whether one names this very path, which is absolute and resolved."""
        name = path.rpartition("/")[2]
        if any(glob.match(name) for glob in self._names):
            # To hide "private" in a project is not to hide the project for lying in ~/private.
            return not f"{self._workspace}/".startswith(f"{path}/")
        return any(
            f"{path}/".startswith(start) and _fits(glob, path[len(start) :].split("/"))
            for start, glob in self._paths
        )

    def _add(self, start: str, glob: str) -> None:
        """What comes before the first wildcard is resolved, as the paths to be judged are."""
        parts = [part for part in glob.split("/") if part]
        while len(parts) > 1 and not re.search(r"[*?\[]", parts[0]):
            start = os.path.join(start, parts.pop(0))
        compiled = tuple(None if part == "**" else re.compile(translate(part)) for part in parts)
        self._paths.append((os.path.realpath(start).rstrip("/") + "/", compiled))


def _fits(glob: _Glob, names: list[str]) -> bool:
    reached = {0}  # how many names the parts so far can account for
    for part in glob:
        if part is None:
            reached = set(range(min(reached), len(names) + 1))
        elif not (
            reached := {n + 1 for n in reached if n < len(names) and names[n] and part.match(names[n])}
        ):
            return False
    return len(names) in reached
