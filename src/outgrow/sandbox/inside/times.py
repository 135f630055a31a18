"""Keeps a hard-linked file known for what it is when a call sets its times, as `cp -p` does.

Only by its times can a staged file that was written be told from one that has taken its name. So they are
noted first, in an attribute of the file. This guards nothing: the call could write the same note.
"""

import os
import stat

NOTE = "user.outgrow.times."  # and the inode, since a copy may take the attribute along


def note(path: str) -> None:
    file = os.open(path, os.O_PATH)
    try:
        real = os.lstat(os.readlink(staged := f"/proc/self/fd/{file}"))  # the worker sees no overlay
        if stat.S_ISREG(real.st_mode) and real.st_nlink > 1 and os.path.isfile(staged):
            _note(staged)
    finally:
        os.close(file)


def _note(staged: str) -> None:
    mode = os.stat(staged).st_mode
    os.chmod(staged, mode | stat.S_IWUSR)  # this also stages it, which gives it its inode
    try:
        status = os.stat(staged)
        times = b"%d %d %d" % (status.st_atime_ns, status.st_mtime_ns, status.st_size)
        os.setxattr(staged, f"{NOTE}{status.st_ino}", times, os.XATTR_CREATE)
    finally:
        os.chmod(staged, mode)
