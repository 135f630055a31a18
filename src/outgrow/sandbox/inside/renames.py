"""Lets a call rename a folder, which an overlay refuses unless the folder was made in it.

The kernel holds each rename until the worker has rebuilt such a folder in the overlay. This guards nothing:
the worker does only what the call could have done, and the kernel then judges the rename as ever.
A link and a change of a file's times are held in the same way.
"""

import errno
import fcntl
import os
import stat
import struct
from contextlib import suppress

from . import kernel, seccomp, times

_RECEIVE, _SEND, _GO_ON = 0xC0502100, 0xC0182101, 1
_SET_FLAGS, _WAKE_ON_THIS_CORE = 0x40082104, 1
_NOTICE = struct.Struct("QII i12x 6Q")  # its id, the process, flags; the call's number and arguments
_HERE, _PATH_SIZE = -100, 4096


def listen() -> int | None:
    """None where the kernel allows no listener, as under another. `mv` then copies the folder."""
    listener = kernel.listen_to_system_calls(seccomp.holding_renames(os.uname().machine))
    if listener is not None:
        with suppress(OSError):  # before Linux 6.6
            fcntl.ioctl(listener, _SET_FLAGS, _WAKE_ON_THIS_CORE)
    return listener


def serve(listener: int) -> None:
    notice = bytearray(_NOTICE.size)
    with suppress(FileNotFoundError, InterruptedError):  # the process has ended
        fcntl.ioctl(listener, _RECEIVE, notice)
        number, process, _, call, *arguments = _NOTICE.unpack(notice)
        answer = 0, _GO_ON
        if call in (seccomp.RENAME, seccomp.LINK):
            arguments = [_HERE, arguments[0], _HERE, arguments[1]]
        with suppress(OSError, OverflowError, RecursionError):
            path = _path(process, *arguments[:2])
            if call == seccomp.times_call(os.uname().machine):
                times.note(path)
            elif not seccomp.is_link(os.uname().machine, call):
                _loosen(path)
                times.note_rename(path, _path(process, *arguments[2:4]))
            elif "/objects/" in path:
                # Linking gives a file a new inode here, at which `git clone` stops. Refused, it copies.
                answer = -errno.EXDEV, 0
        fcntl.ioctl(listener, _SEND, struct.pack("QqiI", number, 0, *answer))


def set_times(path: str, accessed: int, modified: int) -> None:
    """For the worker, which would otherwise wait for its own answer."""
    call = seccomp.times_call(os.uname().machine)
    kernel.set_times_marked(call, path, (accessed, modified), seccomp.NOT_HELD)


def _path(process: int, folder: int, address: int) -> str:
    folder &= 0xFFFFFFFF
    if not address:
        return f"/proc/{process}/fd/{folder}"
    with open(f"/proc/{process}/mem", "rb", buffering=0) as memory:
        path = os.fsdecode(os.pread(memory.fileno(), _PATH_SIZE, address).partition(b"\0")[0])
    start = "root" if path.startswith("/") else "cwd" if folder == _HERE & 0xFFFFFFFF else f"fd/{folder}"
    return f"/proc/{process}/{start}/{path.rstrip('/')}"


def _loosen(path: str) -> None:
    if stat.S_ISDIR(os.lstat(path).st_mode) and os.path.basename(path) not in ("", ".", ".."):
        aside = f"{os.path.dirname(path)}/.outgrow-{os.urandom(6).hex()}"
        _move(path, aside)
        _rename(aside, path)


def _move(source: str, target: str) -> None:
    try:
        return _rename(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV or not stat.S_ISDIR((status := os.lstat(source)).st_mode):
            raise
    os.mkdir(target, 0o700)
    try:
        os.chmod(source, status.st_mode | stat.S_IRWXU)
        for name in os.listdir(source):
            _move(f"{source}/{name}", f"{target}/{name}")
        os.rmdir(source)
    except OSError:
        for name in os.listdir(target):
            _rename(f"{target}/{name}", f"{source}/{name}")
        os.rmdir(target)
        target = source
        raise
    finally:
        set_times(target, status.st_atime_ns, status.st_mtime_ns)
        os.chmod(target, status.st_mode)


def _rename(source: str, target: str) -> None:
    kernel.rename_marked(seccomp.rename_call(os.uname().machine), source, target, seccomp.NOT_HELD)
