"""The user's own programs, which run outside the sandbox: systemctl, and whatever passes news on."""

import subprocess
from pathlib import Path

from outgrow import limits
from outgrow.sandbox import system
from outgrow.text import one_line

_THE_SYSTEMS = ("systemctl", "systemd-analyze", "notify-send")


def failure_of(*command: str, given: str = "", workspace: str = "") -> str:
    """Run it with that on its stdin. Empty if it worked."""
    if command[0] in _THE_SYSTEMS:  # never a namesake that a tool has left in the workspace
        command = (system.program(command[0], workspace or str(Path.cwd())), *command[1:])
    try:
        done = subprocess.run(
            command, input=given.encode(), capture_output=True, timeout=limits.COMMAND_TIME, check=False
        )
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        return str(error)
    said = one_line(done.stderr.decode(errors="replace"), 300).rstrip(".")
    return (said or f"exit code {done.returncode}") if done.returncode else ""
