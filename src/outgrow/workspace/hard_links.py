"""Finds the other names of a file, all of which change when it is written."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress


def with_names_elsewhere(
    paths: Iterable[str], folders: Iterable[str], counts: Callable[[str], bool]
) -> set[str]:
    """Those that have a name outside the folders, or one that does not count."""
    statuses = {path: os.lstat(path) for path in paths}
    missing = {(status.st_dev, status.st_ino): status.st_nlink for status in statuses.values()}
    inodes, pending = {inode for _, inode in missing}, list(folders)
    while pending and any(missing.values()):
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                elif entry.inode() in inodes and (entry.path in statuses or counts(entry.path)):
                    file = entry.stat(follow_symlinks=False).st_dev, entry.inode()
                    if file in missing:
                        missing[file] -= 1
    return {path for path, status in statuses.items() if missing[status.st_dev, status.st_ino]}
