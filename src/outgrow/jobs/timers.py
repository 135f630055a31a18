"""Hands a command to systemd's user manager, or writes it out for cron. outgrow has no scheduler."""

import os
import pwd
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from outgrow import files
from outgrow.errors import OutgrowError
from outgrow.jobs.programs import failure_of
from outgrow.jobs.store import plain_name
from outgrow.jobs.times import FORMS, Times
from outgrow.paths import Home

_SERVICE = """\
[Unit]
Description=The outgrow job {label}

[Service]
Type=oneshot
ExecStart={command}
"""
_TIMER = """\
[Unit]
Description=The timer of the outgrow job {label}

[Timer]
OnCalendar={when}
AccuracySec=1s
Persistent=true

[Install]
WantedBy=timers.target
"""


class Timer:
    """Of one job. Its arguments and its folder stay in the store, and never enter a unit."""

    def __init__(self, home: Home, name: str) -> None:
        self._label = plain_name(name, within=home.root)
        self._home = home
        self._arguments = ("jobs", "run", "--scheduled", "--", name)
        folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd/user"
        self._service, self._timer = (folder / f"outgrow-{self._label}.{end}" for end in ("service", "timer"))

    @property
    def installed(self) -> bool:
        return self._timer.exists()

    def check(self, when: str) -> None:
        """That it can be kept, before anyone is asked."""
        if not (times := Times(when)).upcoming:
            raise OutgrowError(f"The time {when!r} never comes.", FORMS)
        if not self._has_systemd:
            times.for_cron()
        elif shutil.which("systemd-analyze") and failure_of("systemd-analyze", "calendar", "--", when):
            raise OutgrowError(f"systemd does not take the time {when!r}.", FORMS)

    def install(self, when: str) -> str:
        """What is left for the user to do."""
        if not self._has_systemd:
            return (
                f"There is no systemd here. It runs once `crontab -e` has this line:\n{self.cron_line(when)}"
            )
        # A user's manager has a bare PATH, in which `notify` may not be.
        command = outgrow_command(self._home, *self._arguments, PATH=os.environ.get("PATH", os.defpath))
        service = _SERVICE.format(label=self._label, command=" ".join(map(for_systemd, command)))
        files.write_atomically(self._service, service.encode())
        files.write_atomically(self._timer, _TIMER.format(label=self._label, when=when).encode())
        for words in (["daemon-reload"], ["enable", self._timer.name], ["restart", self._timer.name]):
            if refusal := _systemctl(*words):
                raise OutgrowError(f"systemctl --user {words[0]} failed: {refusal}.", "Put that right first.")
        user = pwd.getpwuid(os.getuid()).pw_name
        if Path("/var/lib/systemd/linger", user).exists():
            return ""
        return f"To keep timers running after you log out: loginctl enable-linger {shlex.quote(user)}"

    def remove(self) -> None:
        if self.installed:
            # Where the manager is not running, the files are all there is.
            _systemctl("stop", self._timer.name)
            _systemctl("clean", "--what=state", self._timer.name)  # or a namesake would catch up at once
            for path in (
                self._timer.parent / "timers.target.wants" / self._timer.name,
                self._timer,
                self._service,
            ):
                path.unlink(missing_ok=True)
            _systemctl("daemon-reload")

    def cron_line(self, when: str) -> str:
        return cron_line(when, outgrow_command(self._home, *self._arguments))

    @cached_property
    def _has_systemd(self) -> bool:
        return not _systemctl("show", "--property=Version")


def outgrow_command(home: Home, *arguments: str, **environment: str) -> list[str]:
    """This very outgrow. -P keeps a folder named outgrow, where it starts, from being taken for it."""
    settings = (f"{name}={value}" for name, value in {"OUTGROW_HOME": home.root, **environment}.items())
    return ["/usr/bin/env", *settings, sys.executable, "-P", "-m", "outgrow", *arguments]


def cron_line(when: str, *commands: Sequence[str]) -> str:
    return f"{Times(when).for_cron()} {' && '.join(' '.join(map(for_cron, words)) for words in commands)}"


def for_systemd(word: str) -> str:
    spelled = re.sub(rb"[^ !#-\[\]-~]", lambda byte: b"\\x%02x" % byte[0][0], os.fsencode(word))
    return f'"{spelled.decode()}"'.replace("%", "%%").replace("$", "$$")


def for_cron(word: str) -> str:
    """To cron a % ends the command, and some crons halve two backslashes, so each gets quotes of its own."""
    quoted = shlex.quote(word).replace("\\", "\\''").replace("%", "'\\%'")
    # A terminal would not show these as they are, and a line end cannot be in a line. IFS ends with one.
    spelled = re.sub(r"[^\n -~]+", _printed, quoted)
    return spelled.replace("\n", "'\"${IFS#??}\"'")


def _printed(found: re.Match[str]) -> str:
    octal = "".join(f"\\{byte:03o}" for byte in os.fsencode(found[0]))
    return found[0] if found[0].isprintable() else f"'\"$(printf '{octal}')\"'"


def _systemctl(*words: str) -> str:
    return failure_of("systemctl", "--user", *words)
