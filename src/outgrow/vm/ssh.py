"""The one way into the guest. Whatever comes back is bounded in size and time."""

import io
import subprocess
import threading
from collections.abc import Sequence
from typing import IO

from outgrow import limits, text
from outgrow.errors import OutgrowError
from outgrow.vm import record

HOME = "/home/agent/outgrow"
ALIAS = "outgrow-guest"
_SSH_FAILED = 255
_SETTINGS = (
    f"HostKeyAlias={ALIAS}",
    f"UserKnownHostsFile={record.KNOWN_HOSTS}",
    "GlobalKnownHostsFile=/dev/null",
    "StrictHostKeyChecking=yes",
    "UpdateHostKeys=no",
    f"IdentityFile={record.CLIENT_KEY}",
    "IdentitiesOnly=yes",
    "IdentityAgent=none",
    "BatchMode=yes",
    "ConnectTimeout=20",
    "ExitOnForwardFailure=yes",
    "EscapeChar=none",
    "LogLevel=ERROR",
)


class Unreachable(OutgrowError):
    """SSH itself failed, not what it was to run."""


class Ssh:
    def __init__(self, guest: record.GuestRecord) -> None:
        self._port = guest.port

    def start(
        self,
        script: str,
        options: Sequence[str] = (),
        *,
        stdin: IO[bytes] | int | None = None,
        stdout: int | None = None,
        stderr: int | None = None,
    ) -> "subprocess.Popen[bytes]":
        command = [
            *("ssh", "-F", "/dev/null"),  # the user's own settings could hand the guest their agent
            *(f"-o{setting}" for setting in _SETTINGS),
            *(*options, "-p", str(self._port), "agent@127.0.0.1", script),
        ]
        # From the keys' folder, since ssh gives spaces and % in a path meanings of its own.
        return subprocess.Popen(command, cwd=record.folder(), stdin=stdin, stdout=stdout, stderr=stderr)

    def run(self, script: str, options: Sequence[str] = (), stdin: IO[bytes] | None = None) -> str:
        """What the script printed."""
        output = io.BytesIO()
        process = self.start(
            script,
            options,
            stdin=stdin or subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        code = _collect(process, output, limits.GUEST_COMMAND_OUTPUT)
        printed = output.getvalue().decode(errors="replace").replace("\r\n", "\n").strip()
        shown = text.visible(text.truncate_middle(printed, 2000))
        if code == _SSH_FAILED:
            raise Unreachable(f"The guest does not answer: {shown}")
        if code:
            raise OutgrowError(f"A command in the guest failed:\n{shown}")
        return printed

    def download(self, script: str, into: IO[bytes], limit: int) -> bool:
        """Whether the script succeeded."""
        quiet = subprocess.DEVNULL
        return not _collect(
            self.start(script, stdin=quiet, stdout=subprocess.PIPE, stderr=quiet), into, limit
        )


def _collect(process: "subprocess.Popen[bytes]", into: IO[bytes], limit: int) -> int:
    assert process.stdout
    timer = threading.Timer(limits.GUEST_COMMAND_TIME, process.kill)
    timer.start()
    with process:
        try:
            while chunk := process.stdout.read(64 * limits.KIB):
                into.write(chunk)
                if into.tell() > limit:
                    raise OutgrowError(f"The guest sent more than the limit of {limit:,} bytes.")
            return process.wait()
        finally:
            timer.cancel()
            process.kill()
