"""Which paths the file tools may touch, by the sandbox's own policy."""

import os
from pathlib import Path

from outgrow.library import needs
from outgrow.tools.result import ToolFailure, declined
from outgrow.tools.run import Run
from outgrow.workspace.places import NEVER_SHOWN, within
from outgrow.workspace.policy import Policy


def _lines(text: str) -> set[str]:
    return set(text.removeprefix("\ufeff").splitlines()) - {""}


def _out_of_sight(name: str) -> ToolFailure:
    return ToolFailure(f"{name} may hold secrets, and is hidden from every tool.", "denied")


def version_of(path: Path) -> object:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


class FileAccess:
    def __init__(self, policy: Policy) -> None:
        self.workspace = policy.workspace
        self._policy = policy
        self._seen: dict[tuple[Path, Path], tuple[object, set[str]]] = {}  # by chat and file: the lines shown

    def note_read(self, run: Run, path: Path, version: object, text: str) -> None:
        """Pages add up, as long as the file stays as it is."""
        known, lines = self._seen.get(key := (run.attachments.folder, path), (version, set()))
        self._seen[key] = version, _lines(text) | (lines if known == version else set())

    def unread(self, run: Run, path: Path, content: str) -> str:
        """Why the model cannot know all that the file holds, if it cannot."""
        version, lines = self._seen.get((run.attachments.folder, path), (None, set()))
        if version is None:
            return "you have not read it"
        if version != version_of(path):
            return "it has changed since you read it"
        return "" if _lines(content) <= lines else "you have read only a part of it"

    def readable_unasked(self, run: Run, path: Path, tool: str = "read_file") -> bool:
        if path.is_relative_to(run.attachments.folder):
            return True
        inside = path.is_relative_to(self.workspace)
        return (inside or run.holds(tool, f"read:{path}")) and not self._hidden(path)

    def resolved(self, name: str) -> Path:
        try:
            path = (named := self.workspace / needs.expanded(name)).resolve()
        except (ValueError, RuntimeError):
            raise ToolFailure(f"{name!r} is not a usable path.", "missing") from None
        if named != path and self._hidden(os.path.normpath(named)) and not self._hidden(path):
            raise _out_of_sight(name)  # a link with a secret's name
        return path

    def for_reading(self, run: Run, tool: str, name: str) -> Path:
        path = self.resolved(name)
        if self.readable_unasked(run, path, tool):
            return path
        if self._hidden(path):
            raise _out_of_sight(name)
        # Only a path that is plainly elsewhere earns a question: a link or `..` could be a disguise.
        if needs.expanded(name) != path:
            raise ToolFailure(
                f"{name} leads out of the workspace. --allow read:{path} would allow it.", "denied"
            )
        if not run.obtain(tool, [f"read:{path}"]):
            raise declined()
        return path

    def for_writing(self, run: Run, name: str) -> Path:
        path = self.resolved(name)
        # As with reading, only a path that is plainly elsewhere earns a question.
        is_plain = needs.expanded(name) == path and not within(str(path), [*NEVER_SHOWN, "/sys"])
        if not (
            path.is_relative_to(self.workspace)
            or is_plain
            or run.holds("write_file", needs.writing(str(path)))
        ):
            raise ToolFailure(
                f"{name} leads out of the workspace. --allow write:{path} would allow it.", "denied"
            )
        if self._policy.protected(path):
            raise ToolFailure(f"{name} is protected: no tool may change it.", "denied")
        if path.exists() and not run.holds("write_file", needs.writing(str(path))):
            self.for_reading(run, "write_file", name)
        return path

    def shown(self, path: Path) -> str:
        return str(path.relative_to(self.workspace) if path.is_relative_to(self.workspace) else path)

    def is_visible(self, run: Run, path: str) -> bool:
        return not self._hidden(path) or path.startswith(f"{run.attachments.folder}/")

    def _hidden(self, path: Path | str) -> bool:
        # /proc here is the agent's own, with its environment in it.
        return self._policy.hidden(path) or f"{path}/".startswith("/proc/")
