"""run_bash, fetch_url and ping: programs that run in the sandbox, under the same questions as any tool."""

import errno
import os
from contextlib import suppress

from outgrow import limits
from outgrow.errors import OutgrowError
from outgrow.library import needs
from outgrow.questions import Question
from outgrow.sandbox.programs import program
from outgrow.sandbox.tasks import Task
from outgrow.tools.confinement import Confinement
from outgrow.tools.result import ToolFailure, ToolResult, declined
from outgrow.tools.run import Run

_GRACE = 2  # seconds in which a program can report its own timeout, with the output so far


class Confined:
    def __init__(self, confinement: Confinement) -> None:
        self._workspace = confinement.workspace
        self._confinement = confinement

    def run_bash(self, run: Run, command: str, timeout: float = limits.COMMAND_TIME) -> ToolResult:
        """run a shell command"""
        if not 0 < timeout <= limits.TOOL_TIME_MAX:
            raise ToolFailure(f"timeout must be above 0 and at most {limits.TOOL_TIME_MAX}.", "arguments")
        grants = list(run.grants.held("run_bash"))
        shell, write = (needs.anchored(need, self._workspace) for need in ("shell", "write"))
        if shell not in grants:
            wanted = [shell, write] if run.user else [shell]
            if not run.obtain("run_bash", wanted, Question(_warning(grants), command, "bash")):
                raise declined()
            grants += wanted
        timeout = run.budget.clamp(timeout)
        identity = _git_identity() if "git" in command else {}
        task = Task(
            source=program("run_bash"),
            args=(command, timeout),
            timeout=timeout + _GRACE,
            environment=identity,
        )
        seen = self._confinement.run(run, "run_bash", task, grants)
        if not seen.ok or seen.text.startswith("exit code 0"):
            return seen
        unwritable = write not in grants and os.strerror(errno.EROFS) in seen.text
        return ToolResult(
            seen.text + "\nWriting in the workspace needs --allow write." * unwritable, "failed"
        )

    def fetch_url(self, run: Run, url: str) -> ToolResult:
        """a web page as text"""
        url = url if "://" in url else f"https://{url}"
        return self._online(run, "fetch_url", url, (url,))

    def ping(self, run: Run, host: str, port: int = 443) -> ToolResult:
        """time a TCP connection"""
        return self._online(run, "ping", host, (host, port))

    def _online(self, run: Run, name: str, address: str, args: tuple[object, ...]) -> ToolResult:
        try:
            need = needs.normalised(f"network:{address}")
        except OutgrowError:
            raise ToolFailure(f"{address!r} does not name a host.", "arguments") from None
        if not self._confinement.may_reach(run, name, need, shown=address):
            raise declined()
        task = Task(source=program(name), args=args, timeout=limits.COMMAND_TIME + _GRACE)
        return self._confinement.run(run, name, task, [need])


def _git_identity() -> dict[str, str]:
    """Who the user is, and no more of ~/.gitconfig, which can hold tokens."""
    import subprocess

    found: dict[str, str] = {}
    for key, variables in (
        ("user.name", ("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME")),
        ("user.email", ("EMAIL",)),
    ):
        with suppress(OSError, subprocess.CalledProcessError):
            value = subprocess.check_output(["git", "config", "--global", "--includes", key], cwd="/")
            found |= dict.fromkeys(variables, os.fsdecode(value).strip())
    return found


def _warning(grants: list[str]) -> str:
    more = [needs.in_words(grant) for grant in grants if grant.startswith(("network:", "read:", "secret:"))]
    reach = f"It may also {', '.join(more)}; any other host" if more else "Any host that it reaches for"
    return f"Its changes cannot be undone. {reach} is asked about first."
