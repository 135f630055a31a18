"""A guest that is awake and answering."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from outgrow.errors import OutgrowError
from outgrow.vm import domain, install, limits, record
from outgrow.vm.host import Say
from outgrow.vm.ssh import Ssh


class Guest:
    def __init__(self, saved: record.Record, machine: domain.Domain, say: Say) -> None:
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
        while True:
            try:
                stamp = self.set_clock(then=f"cat {install.STAMP} 2>/dev/null || true")
                break
            except OutgrowError as error:  # QEMU accepts the connection long before sshd does
                # Only at first boot may sshd show a key of its own before it gets ours.
                impostor = self._ready and "Host key verification failed" in str(error)
                late = time.monotonic() - started > limits.BOOT_TIME
                if impostor or late or self.domain.state() != "running":
                    raise OutgrowError(
                        f"The guest does not answer. {error}",
                        f"\nIts console is in {record.folder() / record.CONSOLE}.",
                    ) from None
                time.sleep(1)
        if time.monotonic() - started > 3:  # the time that was sent had gone stale
            self.set_clock()
        return stamp == install.fingerprint()

    def set_clock(self, then: str = "true") -> str:
        """It can reach no time server, and a snapshot or a pause leaves it behind."""
        return self.ssh.run(f"sudo date -s @{time.time():.3f} >/dev/null 2>&1 && {{ {then}; }}")

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """So that no time limit inside runs out while the user thinks."""
        with self.domain.paused():
            yield
        self.set_clock()


@contextmanager
def connect(say: Say) -> Iterator[Guest]:
    saved = record.ready()
    with domain.connect(saved) as machine:
        yield Guest(saved, machine, say)
