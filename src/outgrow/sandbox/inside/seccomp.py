"""A system call filter for what namespaces leave open.

vsock and the kernel's keyrings are not namespaced, System V objects would outlast the call that made
them, and a read-only mount does not stop a connection to a Unix socket in it.
"""

import errno
import socket
import struct

# Each call's number on x86-64, and on the architectures that share the generic table.
_SOCKET, _SOCKETPAIR, _CLONE, _UNSHARE = (41, 198), (53, 199), (56, 220), (272, 97)
_RENAME_AT, _RENAME_AT_2, _LINK_AT, _SET_TIMES = (264, 38), (316, 276), (265, 37), (280, 88)
RENAME, LINK = 82, 86  # x86-64's alone, and with no folder as an argument
NOT_HELD = 0x6F757467
_ABSENT = {
    "io_uring_setup": (425, 425),  # it opens sockets unseen by the filter
    "clone3": (435, 435),  # its flags are out of the filter's reach; libc falls back to clone
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "shmget": (29, 194),
    "semget": (64, 190),
    "msgget": (68, 186),
    "mq_open": (240, 180),
    "memfd_create": (319, 279),  # memory that no process is charged for
    "memfd_secret": (447, 447),
    "ioprio_set": (251, 30),
    "syslog": (103, 116),
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
}
_MACHINES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1), "riscv64": (0xC00000F3, 1)}

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT, _SECOND_ARGUMENT, _SIXTH_ARGUMENT = 0, 4, 16, 24, 56
_X32, _NEW_USER, _TYPE_MASK = 0x40000000, 0x10000000, 0xF

Program = list[bytes]


def program(machine: str, *, unix_sockets: bool) -> bytes:
    if machine not in _MACHINES:
        raise SystemExit(f"it supports {', '.join(_MACHINES)}, and this is {machine}")
    architecture, column = _MACHINES[machine]
    absent = [_refuse(errno.ENOSYS)]
    families = _only(socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK, *[socket.AF_UNIX] * unix_sockets)
    # One of a pair of datagram sockets can still send to any path.
    pairs = _only(socket.SOCK_STREAM, socket.SOCK_SEQPACKET, *[socket.SOCK_DGRAM] * unix_sockets)
    no_new_user = [
        _op(_LOAD, _FIRST_ARGUMENT),
        *_when(_IF_ANY_BIT, _NEW_USER, [_refuse(errno.EPERM)]),
        _allow(),
    ]
    rules = {
        **dict.fromkeys(_ABSENT.values(), absent),
        _SOCKET: [_op(_LOAD, _FIRST_ARGUMENT), *families],
        _SOCKETPAIR: [_op(_LOAD, _SECOND_ARGUMENT), _op(_AND, _TYPE_MASK), *pairs],
        _CLONE: no_new_user,
        _UNSHARE: no_new_user,
    }
    native = [_op(_LOAD, _NUMBER), *_when(_IF_AT_LEAST, _X32, absent)]
    for numbers, rule in rules.items():
        native += _when(_IF_EQUAL, numbers[column], rule)
    return b"".join(
        [_op(_LOAD, _ARCHITECTURE), *_when(_IF_EQUAL, architecture, [*native, _allow()]), *absent]
    )


def holding_renames(machine: str) -> bytes:
    """A second filter, which hands renames, links and new times to a listener. Marked ones are its own."""
    column = _MACHINES[machine][1]
    held = [_op(_LOAD, _SIXTH_ARGUMENT), *_when(_IF_EQUAL, NOT_HELD, [_allow()]), _op(_RETURN, 0x7FC00000)]
    numbers = [call[column] for call in (_RENAME_AT, _RENAME_AT_2, _LINK_AT, _SET_TIMES)]
    numbers += [RENAME, LINK] * (column == 0)
    rules = (step for number in numbers for step in _when(_IF_EQUAL, number, held))
    return b"".join([_op(_LOAD, _NUMBER), *rules, _allow()])


def is_link(machine: str, call: int) -> bool:
    return call in (LINK, _LINK_AT[_MACHINES[machine][1]])


def rename_call(machine: str) -> int:
    return _RENAME_AT_2[_MACHINES[machine][1]]


def times_call(machine: str) -> int:
    return _SET_TIMES[_MACHINES[machine][1]]


def _only(*values: int) -> Program:
    allowed = (step for value in values for step in _when(_IF_EQUAL, value, [_allow()]))
    return [*allowed, _refuse(errno.EAFNOSUPPORT)]


def _when(test: int, value: int, then: Program) -> Program:
    return [_op(test, value, skip=len(then)), *then]


def _allow() -> bytes:
    return _op(_RETURN, 0x7FFF0000)


def _refuse(number: int) -> bytes:
    return _op(_RETURN, 0x00050000 | number)


def _op(code: int, value: int, skip: int = 0) -> bytes:
    return struct.pack("HBBI", code, 0, skip, value)
