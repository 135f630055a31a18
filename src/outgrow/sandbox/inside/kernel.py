"""The system calls that Python has no name for."""

import ctypes
import os
import signal
import struct

_libc = ctypes.CDLL(None, use_errno=True)
_SET_PDEATHSIG, _SET_DUMPABLE, _CAPBSET_DROP = 1, 4, 24
_SET_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 8, 32
_LANDLOCK_CREATE, _LANDLOCK_ADD_RULE, _LANDLOCK_RESTRICT = 444, 445, 446
_MOVE_FILES, _REACH_SOCKETS = 1 << 13, 1 << 16
_MOUNT_SETATTR, _AT_FDCWD, _MOUNT_ATTR_RDONLY = 442, -100, 1
_OPEN_TREE, _MOVE_MOUNT, _TREE_CLONE, _RECURSIVE, _EMPTY_PATH, _FROM_DESCRIPTOR = (
    428,
    429,
    1,
    0x8000,
    0x1000,
    4,
)
_NEW_MOUNTS, _NO_SUID_DEVICES_OR_ACCESS_TIMES = 0x20000, 2 | 4 | 1024
_CAPABILITY_HEADER, _NO_CAPABILITIES = (ctypes.c_uint32 * 2)(0x20080522), (ctypes.c_uint32 * 6)()


def die_with_parent() -> None:
    _checked(_prctl(_SET_PDEATHSIG, signal.SIGKILL))


def set_dumpable(dumpable: bool) -> None:
    """A process that is not dumpable cannot be traced or read, even by its own user."""
    _checked(_prctl(_SET_DUMPABLE, dumpable))


def freeze_devices() -> None:
    """Root owns the host's /dev/null, and could change its mode."""
    for name in os.listdir(b"/dev"):
        if name not in (b"shm", b"pts") and os.path.ismount(path := b"/dev/" + name):
            _make_read_only(_AT_FDCWD, path, 0)


def bar_new_capabilities() -> None:
    for capability in range(64):
        _prctl(_CAPBSET_DROP, capability)  # fails past the last one that this kernel has


def drop_capabilities() -> None:
    _checked(_libc.capset(_CAPABILITY_HEADER, _NO_CAPABILITIES))


def mount_overlay(target: str, options: str) -> None:
    flags = ctypes.c_ulong(_NO_SUID_DEVICES_OR_ACCESS_TIMES)
    _checked(_libc.mount(b"overlay", os.fsencode(target), b"overlay", flags, options.encode()))


def unshare_mounts() -> None:
    _checked(_libc.unshare(_NEW_MOUNTS))


def copy_mount(path: str, *, folder: int = _AT_FDCWD, read_only: bool = False) -> int:
    """A descriptor of what is mounted there, attached nowhere."""
    copy: int = _libc.syscall(_OPEN_TREE, folder, os.fsencode(path), _TREE_CLONE | _RECURSIVE | os.O_CLOEXEC)
    _checked(copy)
    if read_only:
        _make_read_only(copy, b"", _EMPTY_PATH)
    return copy


def attach_mount(copy: int, path: str) -> None:
    _checked(_libc.syscall(_MOVE_MOUNT, copy, b"", _AT_FDCWD, os.fsencode(path), _FROM_DESCRIPTOR))
    os.close(copy)


def unix_socket_fence() -> int | None:
    """Rules against connecting to Unix sockets that were made outside. None where Landlock is too old."""
    handled = struct.pack("Q", _REACH_SOCKETS | _MOVE_FILES)
    rules: int = _libc.syscall(_LANDLOCK_CREATE, handled, ctypes.c_size_t(len(handled)), 0)
    if rules < 0:
        return None
    root = os.open("/", os.O_PATH)
    # Any set of rules forbids moving files between folders, unless it says otherwise.
    _checked(_libc.syscall(_LANDLOCK_ADD_RULE, rules, 1, struct.pack("=Qi", _MOVE_FILES, root), 0))
    os.close(root)
    return rules


def enter_fence(rules: int) -> None:
    """Nothing can be mounted after this."""
    _checked(_libc.syscall(_LANDLOCK_RESTRICT, rules, 0))
    os.close(rules)


def filter_system_calls(program: bytes) -> None:
    _checked(_add_filter(program, 0))


def listen_to_system_calls(program: bytes) -> int | None:
    # Linux 5.19 can keep a signal from interrupting a call that is held.
    listeners = (_add_filter(program, flags) for flags in (_NEW_LISTENER | _WAIT_KILLABLE, _NEW_LISTENER))
    return next((listener for listener in listeners if listener >= 0), None)


def rename_marked(call: int, source: str, target: str, mark: int) -> None:
    """With an argument to spare, which only a filter sees."""
    _checked(_libc.syscall(call, _AT_FDCWD, os.fsencode(source), _AT_FDCWD, os.fsencode(target), 0, mark))


def set_times_marked(call: int, path: str, nanoseconds: tuple[int, int], mark: int) -> None:
    times = struct.pack("4q", *(part for time in nanoseconds for part in divmod(time, 10**9)))
    _checked(_libc.syscall(call, _AT_FDCWD, os.fsencode(path), times, 0, 0, mark))


def _add_filter(program: bytes, flags: int) -> int:
    steps = ctypes.create_string_buffer(program)
    described = struct.pack("HP", len(program) // 8, ctypes.addressof(steps))
    return int(_libc.syscall(317 if os.uname().machine == "x86_64" else 277, _SET_FILTER, flags, described))


def _make_read_only(folder: int, path: bytes, flags: int) -> None:
    change = (ctypes.c_uint64 * 4)(_MOUNT_ATTR_RDONLY)
    _checked(
        _libc.syscall(_MOUNT_SETATTR, folder, path, flags, change, ctypes.c_size_t(ctypes.sizeof(change)))
    )


def _prctl(option: int, value: int) -> int:
    return int(_libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))))


def _checked(result: int) -> None:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
