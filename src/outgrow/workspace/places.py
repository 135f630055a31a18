"""Absolute paths as plain strings: every call plans with them, and pathlib would double its cost."""

import os
import stat
from collections.abc import Container, Iterable
from io import BufferedReader

NEVER_SHOWN = ("/proc", "/dev", "/sandbox")
_NOT_PART_OF_ROOT = (*NEVER_SHOWN, "/sys", "/run", "/tmp")
_SHARED_DISKS = ("nfs", "cifs", "smb", "9p", "virtiofs", "vboxsf", "ceph", "lustre", "gpfs", "fuse.sshfs")


def within(path: str, folders: Container[str]) -> bool:
    """Whether the path is one of the folders, or lies in one."""
    while path:
        if path in folders:
            return True
        path = parent(path)
    return "/" in folders


def parent(path: str) -> str:
    """Empty for what lies in the root."""
    return path.rpartition("/")[0]


def outermost(paths: Iterable[str]) -> list[str]:
    folders = set(paths)
    return sorted(path for path in folders if path == "/" or not within(parent(path), folders))


def spread(folders: Iterable[str]) -> list[str]:
    """The root is shown folder by folder, since a sandbox needs a /proc, /dev and /tmp of its own."""
    found = set(folders)
    if "/" in found:
        found |= {path for path in entries("/") if path not in _NOT_PART_OF_ROOT and not os.path.islink(path)}
    return outermost(found - {"/"})


def resolve(paths: Iterable[str]) -> dict[str, str]:
    """Those that exist and may be shown, each with its real path."""
    found = {path: os.path.realpath(path) for path in paths if os.path.exists(path)}
    return {path: real for path, real in found.items() if not within(real, NEVER_SHOWN)}


def links_to(resolved: dict[str, str], roots: Container[str]) -> dict[str, str]:
    """The links to add, so that each path leads where it does outside."""
    links = {path: real for path, real in resolved.items() if path != real and not within(path, roots)}
    return {path: links[path] for path in outermost(links)}


def opened(path: str) -> BufferedReader:
    """For reading what a call may have put there: no link is followed, and no pipe waited for."""
    return open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb")


def is_channel(status: os.stat_result) -> bool:
    """A pipe or a socket: it leads to a program, and holds nothing."""
    return stat.S_ISFIFO(status.st_mode) or stat.S_ISSOCK(status.st_mode)


def is_on_network(device: int) -> bool:
    """Whether other machines can change its files, of which this kernel hears nothing."""
    with open("/proc/self/mountinfo", errors="surrogateescape") as mounts:
        own = (line for line in mounts if line.split()[2] == f"{os.major(device)}:{os.minor(device)}")
        return any(line.partition(" - ")[2].startswith(_SHARED_DISKS) for line in own)


def entries(folder: str) -> list[str]:
    try:
        return [os.path.join(folder, name) for name in os.listdir(folder)]
    except OSError:
        return []
