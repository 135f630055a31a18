"""What a whole call is using. Resource limits bind one process each, and some do not bind root."""

import os
import resource
from collections.abc import Iterable

_INODE_SIZE = 1024
_PAGE = resource.getpagesize()


def exceeded(limits: dict[str, int], scratch: Iterable[str]) -> str:
    """The name of a limit that has been passed, or ""."""
    processes = [name for name in os.listdir("/proc") if name.isdigit() and name != "1"]
    if len(processes) > limits["processes"]:
        return "processes"
    if all(sum(map(measure, processes)) > limits["memory"] for measure in (_resident, _share)):
        return "memory"
    return "scratch" if sum(map(_used, scratch)) > limits["scratch"] else ""


def read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()


def _resident(process: str) -> int:
    try:
        return int(read(f"/proc/{process}/statm").split()[1]) * _PAGE
    except OSError:
        return 0


def _share(process: str) -> int:
    """Slower than `_resident`, but counts once the pages that forked processes have in common."""
    try:
        return int(read(f"/proc/{process}/smaps_rollup").split(b"Pss:")[1].split()[0]) * 1024
    except (OSError, IndexError):
        return _resident(process)


def _used(folder: str) -> int:
    usage = os.statvfs(folder)
    return (usage.f_blocks - usage.f_bfree) * usage.f_frsize + (usage.f_files - usage.f_ffree) * _INODE_SIZE
