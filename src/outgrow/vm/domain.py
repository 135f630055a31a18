"""The guest as libvirt sees it. It is found by UUID alone, so no other domain is ever touched."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from outgrow import limits
from outgrow.errors import OutgrowError
from outgrow.vm import host, recipe, record

CLEAN = "clean"


@contextmanager
def connect(guest: record.GuestRecord) -> Iterator["Domain"]:
    """Within this block, libvirt's errors become the user's."""
    try:
        import libvirt
    except ImportError:
        raise host.without_binding() from None

    libvirt.registerErrorHandler(lambda *_: None, None)  # or it prints them as well
    try:
        with libvirt.open(recipe.SESSION) as connection:
            yield Domain(libvirt, connection, guest)
    except libvirt.libvirtError as error:
        port_taken = "host forwarding rule" in str(error)
        hint = f"End the program that listens on port {guest.port}." if port_taken else ""
        raise OutgrowError(f"libvirt: {error}", hint) from None


class Domain:
    def __init__(self, libvirt: Any, connection: Any, guest: record.GuestRecord) -> None:
        self._libvirt = libvirt
        self._connection = connection
        self._guest = guest

    def name_is_taken(self) -> bool:
        return any(domain.name() == self._guest.name for domain in self._connection.listAllDomains())

    def state(self) -> str:
        """One of "running", "paused", "stopped" and "missing"."""
        domain = self._find()
        if domain is None:
            return "missing"
        if not domain.isActive():
            return "stopped"
        return "paused" if domain.state()[0] == self._libvirt.VIR_DOMAIN_PAUSED else "running"

    def start(self) -> None:
        state = self.state()
        if state == "paused":
            self._get().resume()
        elif state != "running":
            self._get().create()

    def stop(self) -> bool:
        """Whether it shut down by itself, before its power had to be cut."""
        deadline = time.monotonic() + limits.GUEST_SHUTDOWN_TIME
        if self.state() == "paused":
            self.start()
        while self.state() == "running":
            if time.monotonic() > deadline:
                self._get().destroy()
                return False
            try:
                self._get().shutdown()  # again and again: a guest that is still booting does not hear it
            except self._libvirt.libvirtError as error:
                # On its way out it refuses, while its state is still "running".
                is_going = error.get_error_code() == self._libvirt.VIR_ERR_OPERATION_INVALID
                if not is_going and self.state() == "running":
                    raise
            if self.state() == "running":
                time.sleep(0.5)
        return True

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._get().suspend()
        try:
            yield
        finally:
            self.start()

    def snapshots(self) -> list[str]:
        domain = self._find()
        return sorted(domain.snapshotListNames()) if domain else []

    def snapshot(self, name: str) -> None:
        """With the memory, if it is running: going back then takes seconds instead of a boot."""
        if name in self.snapshots():
            raise OutgrowError(f"There is already a snapshot named {name}.", "Choose another name.")
        self._get().snapshotCreateXML(f"<domainsnapshot><name>{escape(name)}</name></domainsnapshot>")

    def require_snapshot(self, name: str) -> None:
        if name not in (names := sorted(self._get().snapshotListNames())):
            raise OutgrowError(f"There is no snapshot named {name}.", f"There are: {', '.join(names)}.")

    def revert(self, name: str) -> None:
        self.require_snapshot(name)
        domain = self._get()
        running = self._libvirt.VIR_DOMAIN_SNAPSHOT_REVERT_RUNNING
        domain.revertToSnapshot(domain.snapshotLookupByName(name), running)

    def destroy(self) -> None:
        """The domain, its snapshots, its pool and its folder."""
        libvirt = self._libvirt
        if domain := self._find():
            if domain.isActive():
                domain.destroy()
            domain.undefineFlags(
                libvirt.VIR_DOMAIN_UNDEFINE_SNAPSHOTS_METADATA | libvirt.VIR_DOMAIN_UNDEFINE_MANAGED_SAVE
            )
        for pool in self._connection.listAllStoragePools():  # virt-install defines one for the disk's folder
            if ElementTree.fromstring(pool.XMLDesc()).findtext("target/path") == str(record.folder()):
                if pool.isActive():
                    pool.destroy()
                pool.undefine()
        record.erase()

    def _find(self) -> Any:
        domains = self._connection.listAllDomains()
        return next((domain for domain in domains if domain.UUIDString() == self._guest.uuid), None)

    def _get(self) -> Any:
        if (domain := self._find()) is None:
            raise OutgrowError(
                f"libvirt no longer knows the guest, whose disk is in {record.folder()}.",
                "Run `outgrow vm destroy`, then `outgrow vm up`.",
            )
        return domain
