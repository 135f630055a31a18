"""The system calls that Python has no name for."""

import ctypes
import os
import signal
import struct

_libc = ctypes.CDLL(None, use_errno=True)
_SET_PDEATHSIG, _SET_DUMPABLE, _SET_SECCOMP, _CAPBSET_DROP = 1, 4, 22, 24
_LANDLOCK_CREATE, _LANDLOCK_ADD_RULE, _LANDLOCK_RESTRICT = 444, 445, 446
_MOVE_FILES, _REACH_SOCKETS = 1 << 13, 1 << 16
_MOUNT_SETATTR, _AT_FDCWD, _MOUNT_ATTR_RDONLY = 442, -100, 1
_CAPABILITY_VERSION = 0x20080522


def die_with_parent() -> None:
    _checked(_prctl(_SET_PDEATHSIG, signal.SIGKILL))


def set_dumpable(dumpable: bool) -> None:
    """A process that is not dumpable cannot be traced or read, even by its own user."""
    _checked(_prctl(_SET_DUMPABLE, dumpable))


def give_up_root() -> None:
    """Root owns the host's /dev/null and could change its mode, so freeze the devices first."""
    read_only = (ctypes.c_uint64 * 4)(_MOUNT_ATTR_RDONLY)
    for name in os.listdir(b"/dev"):
        if name not in (b"shm", b"pts") and os.path.ismount(path := b"/dev/" + name):
            size = ctypes.c_size_t(ctypes.sizeof(read_only))
            _checked(_libc.syscall(_MOUNT_SETATTR, _AT_FDCWD, path, 0, read_only, size))
    for capability in range(64):
        _prctl(_CAPBSET_DROP, capability)  # fails past the last one that this kernel has
    _checked(_libc.capset((ctypes.c_uint32 * 2)(_CAPABILITY_VERSION), (ctypes.c_uint32 * 6)()))


def fence_unix_sockets() -> bool:
    """Refuse connections to Unix sockets that were made outside. False where Landlock is too old for that."""
    handled = struct.pack("Q", _REACH_SOCKETS | _MOVE_FILES)
    rules = _libc.syscall(_LANDLOCK_CREATE, handled, ctypes.c_size_t(len(handled)), 0)
    if rules < 0:
        return False
    root = os.open("/", os.O_PATH)
    # Any set of rules forbids moving files between folders, unless it says otherwise.
    _checked(_libc.syscall(_LANDLOCK_ADD_RULE, rules, 1, struct.pack("=Qi", _MOVE_FILES, root), 0))
    _checked(_libc.syscall(_LANDLOCK_RESTRICT, rules, 0))
    os.close(root)
    os.close(rules)
    return True


def filter_system_calls(program: bytes) -> None:
    steps = ctypes.create_string_buffer(program)
    described = ctypes.create_string_buffer(struct.pack("HP", len(program) // 8, ctypes.addressof(steps)))
    _checked(_prctl(_SET_SECCOMP, 2, ctypes.addressof(described)))


def _prctl(option: int, value: int, more: int = 0) -> int:
    return int(_libc.prctl(option, *map(ctypes.c_ulong, (value, more, 0, 0))))


def _checked(result: int) -> None:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
