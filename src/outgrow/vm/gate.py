"""Which hosts the guest may reach. Decided and remembered on the host, out of the guest's hands."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from outgrow import files
from outgrow.errors import OutgrowError
from outgrow.network import hosts
from outgrow.questions import Answer
from outgrow.vm import record


class Gate:
    """One session's decisions. `ask` is called for one host at a time."""

    def __init__(self, allowed: Iterable[str], ask: Callable[[str], Answer]) -> None:
        self._decided = dict.fromkeys(map(_checked, allowed), True)
        self._ask = ask
        self._asking = threading.Lock()

    def may_reach(self, host: str) -> bool:
        if hosts.is_local(host):
            return False
        with self._asking:
            if host in always_allowed():  # read each time, so that revoking reaches an open session
                return True
            if host in self._decided:
                return self._decided[host]
            answer = self._ask(host)
            if answer == "always":
                allow(host)
            elif answer != "once":
                self._decided[host] = answer == "chat"
            return answer != "no"


def always_allowed() -> list[str]:
    return files.read_record(record.folder() / "hosts.json", list[str], [])


def allow(host: str) -> None:
    with _editing() as listed:
        listed.add(_checked(host))


def revoke(host: str) -> None:
    with _editing() as listed:
        if (name := _checked(host)) not in listed:
            raise OutgrowError(f"{name} is not among the allowed hosts.", "`outgrow vm hosts` lists them.")
        listed.remove(name)


@contextmanager
def _editing() -> Iterator[set[str]]:
    with files.locked(record.folder() / "hosts.lock"):
        listed = set(always_allowed())
        yield listed
        files.write_atomically(record.folder() / "hosts.json", files.pretty_json(sorted(listed)))


def _checked(host: str) -> str:
    try:
        name = hosts.normalise(host)
    except ValueError:
        raise OutgrowError(f"{host!r} is not a host.", "Give its name alone, such as wttr.in.") from None
    if hosts.is_local(name):
        raise OutgrowError(f"{name} is a local address.", "The guest never reaches this host or its LAN.")
    return name
