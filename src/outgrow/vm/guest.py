"""A guest that is awake and answering."""

import os
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from outgrow import limits
from outgrow.errors import OutgrowError
from outgrow.vm import domain, install, record
from outgrow.vm.host import Say
from outgrow.vm.ssh import Ssh, Unreachable

# What user-data.yaml asks for, beyond the way in.
_ALL_DONE = "test -x /usr/local/bin/outgrow -a -e /var/lib/systemd/linger/agent"


class Guest:
    def __init__(self, saved: record.GuestRecord, machine: domain.Domain, say: Say) -> None:
        self.domain = machine
        self.ssh = Ssh(saved)
        self._ready = saved.ready
        self._say = say

    def wake(self) -> bool:
        """Start it if need be and wait for it. Tells whether its outgrow is the same as this one."""
        if self.domain.state() == "stopped":
            self._say("Starting the guest")
        self.domain.start()
        started = time.monotonic()
        stamp = self._once_reachable(lambda: self.set_clock(then=f"cat {install.STAMP} 2>/dev/null || true"))
        if time.monotonic() - started > 3:  # the time that was sent had gone stale
            self.set_clock()
        return stamp.endswith(install.fingerprint())  # after whatever sudo or a login script printed

    def finish_first_boot(self) -> None:
        """Waits for cloud-init, which may restart sshd on its way.

        Its code 2 is success with warnings. Even an error is harmless if all that we asked for is there.
        """
        script = f"sudo cloud-init status --wait --long || [ $? = 2 ] || sudo {_ALL_DONE}"
        self._once_reachable(lambda: self.ssh.run(script))
        self.wake()

    def set_clock(self, then: str = "true") -> str:
        """It can reach no time server, and a snapshot or a pause leaves it behind.

        It takes the host's time zone too, since that is what the user means by "Monday at 8".
        """
        zone = os.environ.get("TZ", "").lstrip(":") or os.path.realpath("/etc/localtime")
        file = shlex.quote(f"/usr/share/zoneinfo/{zone.rpartition('/zoneinfo/')[2]}")
        link = f"[ ! -f {file} ] || [ {file} -ef /etc/localtime ] || sudo ln -sf {file} /etc/localtime"
        return self.ssh.run(f"{link}; sudo date -s @{time.time():.3f} >/dev/null && {{ {then}; }}")

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """So that no time limit inside runs out while the user thinks."""
        with self.domain.paused():
            yield
        self.set_clock()

    def _once_reachable(self, attempt: Callable[[], str]) -> str:
        """QEMU accepts a connection long before sshd does, so only trying tells."""
        deadline = time.monotonic() + limits.GUEST_BOOT_TIME
        while True:
            try:
                return attempt()
            except Unreachable as error:
                # Only at first boot may sshd show a key of its own before it gets ours.
                impostor = self._ready and "Host key verification failed" in error.message
                if impostor or time.monotonic() > deadline or self.domain.state() != "running":
                    console = record.folder() / record.CONSOLE
                    raise OutgrowError(error.message, f"\nIts console is in {console}.") from None
                time.sleep(1)


@contextmanager
def connect(say: Say) -> Iterator[Guest]:
    saved = record.ready()
    with domain.connect(saved) as machine:
        yield Guest(saved, machine, say)
