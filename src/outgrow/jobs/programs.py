"""The user's own programs, which run outside the sandbox: systemctl, and whatever passes news on."""

import subprocess

from outgrow import limits
from outgrow.text import one_line


def failure_of(*command: str, given: str = "") -> str:
    """Run it with that on its stdin. Empty if it worked."""
    try:
        done = subprocess.run(
            command, input=given.encode(), capture_output=True, timeout=limits.COMMAND_TIME, check=False
        )
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        return str(error)
    said = one_line(done.stderr.decode(errors="replace"), 300).rstrip(".")
    return (said or f"exit code {done.returncode}") if done.returncode else ""
