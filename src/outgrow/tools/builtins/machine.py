"""run_on_machine: a command outside the sandbox."""

import os
import signal
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from outgrow import limits
from outgrow.errors import Halt
from outgrow.keys import Keys
from outgrow.questions import Question
from outgrow.sandbox import system
from outgrow.tools.confinement import in_guest
from outgrow.tools.result import Failure, ToolResult, declined, refuse_masks
from outgrow.tools.run import Run

# Beside what a sandbox inherits: how to find the user's session, and the way out to the network.
_SESSION = ("HOME", "SHELL", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY")
_PROXIES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
_TICK = 0.1  # seconds between looks at its output
_WARNING = "It runs outside the sandbox, as you, with all your files and the network. It cannot be undone."


class MachineTool:
    def __init__(self, workspace: Path, keys: Keys) -> None:
        self._workspace = workspace
        self._keys = keys

    def run_on_machine(self, run: Run, command: str) -> ToolResult:
        """unsandboxed: processes, disks, services, servers"""
        refuse_masks(self._keys.labels_in(command))
        self._obtain(run, command)
        import subprocess

        # A file, not a pipe: a server that stays up keeps its output open, and must not die of writing to it.
        with tempfile.TemporaryFile("a+b") as output:
            shell = subprocess.Popen(
                ["/bin/bash", "-c", command],
                cwd=self._workspace,
                env=self._environment(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            timeout = run.budget.clamp(limits.MACHINE_TIME)
            printed, deadline = bytearray(), time.monotonic() + timeout
            try:
                while shell.returncode is None and time.monotonic() < deadline:
                    with suppress(subprocess.TimeoutExpired):
                        shell.wait(_TICK)
                    printed += os.pread(output.fileno(), limits.TOOL_OUTPUT - len(printed), len(printed))
                    run.watch(printed)
            finally:
                if is_running := shell.returncode is None:
                    with suppress(ProcessLookupError, PermissionError):
                        os.killpg(shell.pid, signal.SIGKILL)
                        shell.wait()
        stopped = f"Stopped after {timeout:.0f} s. Start what is to stay up with nohup and &."
        ending = stopped if is_running else f"exit code {shell.returncode}"
        text = printed.decode(errors="replace").strip("\n")
        failure: Failure = "limit" if is_running else "failed" if shell.returncode else ""
        return ToolResult(f"{ending}\n{text}".rstrip("\n"), failure)

    def _obtain(self, run: Run, command: str) -> None:
        if run.grants.has_machine:
            return
        if not run.user:
            wish = f"The agent wants to run this on the machine: {command}\n{_WARNING}"
            raise Halt("human_handoff", f"{wish} Allow it with --allow machine")
        is_guest = in_guest()
        question = Question(
            f"Run this on the machine? {_WARNING}", command, "bash", lasting=is_guest, storable=False
        )
        if (answer := run.answer(question)) == "no":
            raise declined()
        if is_guest and answer != "once":
            run.grants.machine_for_chat = True

    def _environment(self) -> dict[str, str]:
        names = [name for name in (*_SESSION, *_PROXIES) if "@" not in os.environ.get(name, "@")]
        inherited = system.environment() | {name: os.environ[name] for name in names}
        # A tool could have left a program of a trusted name in the workspace.
        inherited["PATH"] = os.pathsep.join(system.search_path(str(self._workspace)))
        return inherited
