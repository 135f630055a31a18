"""Which paths the file tools may touch, by the sandbox's own policy."""

from pathlib import Path

from outgrow.library import needs
from outgrow.tools.result import ToolFailure, declined
from outgrow.tools.run import Run
from outgrow.workspace.policy import Policy


class FileAccess:
    def __init__(self, policy: Policy) -> None:
        self.workspace = policy.workspace
        self._policy = policy

    def readable_unasked(self, run: Run, path: Path, tool: str = "read_file") -> bool:
        if path.is_relative_to(run.attachments.folder):
            return True
        inside = path.is_relative_to(self.workspace)
        return (inside or run.holds(tool, f"read:{path}")) and not self._hidden(path)

    def resolved(self, name: str) -> Path:
        try:
            return (self.workspace / needs.expanded(name)).resolve()
        except (ValueError, RuntimeError):
            raise ToolFailure(f"{name!r} is not a usable path.", "missing") from None

    def for_reading(self, run: Run, tool: str, name: str) -> Path:
        path = self.resolved(name)
        if self.readable_unasked(run, path, tool):
            return path
        if self._hidden(path):
            raise ToolFailure(f"{name} may hold secrets, and is hidden from every tool.", "denied")
        # Only a path that is plainly elsewhere earns a question: a link or `..` could be a disguise.
        if needs.expanded(name) != path:
            raise ToolFailure(
                f"{name} leads out of the workspace. --allow read:{path} would allow it.", "denied"
            )
        if not run.obtain(tool, [f"read:{path}"]):
            raise declined()
        return path

    def for_writing(self, name: str) -> Path:
        path = self.resolved(name)
        if not path.is_relative_to(self.workspace):
            raise ToolFailure(f"{name} is outside the workspace, where nothing may be written.", "denied")
        if self._policy.protected(path):
            raise ToolFailure(f"{name} is protected: no tool may change it.", "denied")
        return path

    def shown(self, path: Path) -> str:
        return str(path.relative_to(self.workspace) if path.is_relative_to(self.workspace) else path)

    def is_visible(self, run: Run, path: str) -> bool:
        return not self._hidden(path) or path.startswith(f"{run.attachments.folder}/")

    def _hidden(self, path: Path | str) -> bool:
        # /proc here is the agent's own, with its environment in it.
        return self._policy.hidden(path) or f"{path}/".startswith("/proc/")
