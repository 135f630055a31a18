"""Process 1 of a sandbox: forks a child ahead of each call, holds it to the limits, and clears up after it.

It never reads a task, so it holds nothing that a later call could find. Where it cannot make the
sandbox as it was, it exits, and the agent starts another.
"""

import gc
import importlib
import json
import os
import resource
import select
import signal
import socket
import stat
import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from . import child, kernel, libraries, renames, seccomp, usage

_TICK = 0.01  # seconds between looks at what a call is using
_RLIMITS = range(16)
_ORDER_SIZE, _MOST_DESCRIPTORS = 1 << 17, 250
_LEFT_BEHIND, _HANDED_OUT = 100, 16


class Worker:
    def __init__(self, settings: dict[str, Any], fence: int | None) -> None:
        self._is_staging: bool = settings["staging"]
        self._fence = fence
        self._renames = renames.listen() if self._is_staging else None
        self._control = socket.socket(fileno=settings["control"])
        self._dialler = socket.socket(fileno=settings["dialler"])
        self._limits: dict[str, int] = settings["limits"]
        self._links: dict[str, str] = settings["links"]
        self._preload: list[str] = settings["preload"]
        self._scratch = {folder: _mount_points(folder) for folder in settings["scratch"]}
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setblocking(False)
        self._child_ended, self._wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._condition, self._mounts = self._look(), _mount_table()

    def serve(self) -> None:
        port = self._listener.getsockname()[1]
        for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"):
            os.environ[name] = f"http://127.0.0.1:{port}"
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # process 1 gets only the signals that it handles
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(self._wake, warn_on_full_buffer=False)
        socket.send_fds(self._control, [b"ready"], [self._listener.fileno()])
        while self._look() == self._condition:
            self._reset()
            while self._preload and not select.select([self._control], [], [], 0)[0]:
                importlib.import_module(self._preload.pop())
                gc.freeze()  # or a child's collector would copy every page
            # Only now, when nothing of the last call is left that could reach it.
            pid, handover = self._fork()
            with handover:
                order, descriptors = _receive(self._control)
                while order in (b"pause", b"resume"):  # meant for a call that had just ended
                    order, descriptors = _receive(self._control)
                if not order or _mount_table() != self._mounts:  # a rename outside can undo a mask
                    return
                socket.send_fds(handover, [order], descriptors)
            for descriptor in descriptors:
                os.close(descriptor)
            self._control.send(b"started")
            self._report(self._run(pid))

    def _fork(self) -> tuple[int, socket.socket]:
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            if not (pid := os.fork()):
                child.main(self._limits, lambda: _receive(theirs), self._enter_stage)
        return pid, ours

    def _run(self, pid: int) -> dict[str, Any]:
        try:
            status, limit = self._supervise(pid)
        finally:
            ended = _end_all()
        _drop_waiting(self._listener)
        discarded = dict(islice(self._left_behind(), _LEFT_BEHIND))
        remounted = _mount_table() != self._mounts
        return {
            "status": status,
            "limit": limit,
            "discarded": discarded,
            "ended": ended,
            "remounted": remounted,
        }

    def _report(self, ending: dict[str, Any]) -> None:
        """With the first scratch files, open but unread: a later child would inherit what is read here."""
        files: dict[str, int] = {}
        for path in islice(filter(os.path.isfile, ending["discarded"]), _HANDED_OUT):
            with suppress(OSError):
                files[path] = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        message = json.dumps(ending | {"opened": list(files)}).encode()
        socket.send_fds(self._control, [message], list(files.values()))
        for file in files.values():
            os.close(file)

    def _enter_stage(self, mounts: bytes, overlays: list[int]) -> None:
        """In the child, before it reads its task: the overlays, then the masks that those cover."""
        if not self._is_staging:
            return
        directory = os.getcwd()
        kernel.unshare_mounts()
        copies = [
            (overlays.pop(0) if is_overlay else kernel.copy_mount(path), path)
            for path, is_overlay in json.loads(mounts)
        ]
        for copy, path in copies:
            kernel.attach_mount(copy, path)
        os.chdir(directory)
        _give_up_mounting(self._fence)

    def _supervise(self, pid: int) -> tuple[int, str]:
        sources: list[socket.socket | int] = [self._control, self._dialler, self._child_ended]
        sources += [] if self._renames is None else [self._renames]
        due = time.monotonic() + _TICK
        while True:
            ready = select.select(sources, [], [], _TICK)[0]
            if self._control in ready:
                order = self._control.recv(16)
                if not order:
                    raise SystemExit
                _signal_all(signal.SIGSTOP if order == b"pause" else signal.SIGCONT)
            if self._renames is not None and self._renames in ready:
                renames.serve(self._renames)
            if self._dialler in ready:
                self._lend_socket()
            if self._child_ended in ready:
                os.read(self._child_ended, 4096)
                while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                    if ended[0] == pid:
                        return os.waitstatus_to_exitcode(ended[1]), usage.exceeded(
                            self._limits, self._scratch
                        )
            if time.monotonic() >= due:
                if limit := usage.exceeded(self._limits, self._scratch):
                    return 0, limit
                due = time.monotonic() + _TICK

    def _lend_socket(self) -> None:
        """A socket of this network, with which the proxy can reach a server that the call started."""
        family = socket.AF_INET6 if self._dialler.recv(1) == b"6" else socket.AF_INET
        try:
            with socket.socket(family) as lent:
                socket.send_fds(self._dialler, [b"."], [lent.fileno()])
        except OSError:
            self._dialler.send(b".")

    def _look(self) -> object:
        """What a call could change about this process."""
        return (
            [resource.getrlimit(limit) for limit in _RLIMITS],
            (os.getpriority(os.PRIO_PROCESS, 0), os.sched_getaffinity(0), os.sched_getscheduler(0)),
            [
                (os.stat(path).st_mode, os.listxattr(path))
                for path in (*self._scratch, "/dev/pts", "/dev/ptmx")
            ],
        )

    def _added(self) -> list[str]:
        return [
            f"{folder}/{name}"
            for folder, kept in self._scratch.items()
            if os.access(folder, os.R_OK)
            for name in os.listdir(folder)
            if name not in kept
        ]

    def _left_behind(self) -> Iterator[tuple[str, tuple[int, int]]]:
        """What is in scratch folders, with its size and time. Caches lie deep, and so come last."""
        pending = deque(sorted(self._added()))
        while pending:
            with suppress(OSError):
                status = os.lstat(path := pending.popleft())
                if stat.S_ISDIR(status.st_mode) and (names := os.listdir(path)):
                    pending += (f"{path}/{name}" for name in names)
                elif stat.S_ISDIR(status.st_mode):
                    yield f"{path[:200]}/", (0, 0)
                elif stat.S_ISREG(status.st_mode) or (os.path.islink(path) and path not in self._links):
                    yield path[:200], (status.st_size, status.st_mtime_ns)

    def _reset(self) -> None:
        for path in self._added():
            _remove(path)
        for link, target in self._links.items():
            os.makedirs(os.path.dirname(link), exist_ok=True)
            os.symlink(target, link)
        for folder in self._scratch:
            renames.set_times(folder, now := time.time_ns(), now)


def _mount_table() -> object:
    return usage.read("/proc/self/mountinfo")


def _receive(source: socket.socket) -> tuple[bytes, list[int]]:
    return socket.recv_fds(source, _ORDER_SIZE, _MOST_DESCRIPTORS)[:2]


def _mount_points(folder: str) -> set[str]:
    """Never cleared: the user's files are behind them. No call can move them or add to them."""
    return {name for name in os.listdir(folder) if os.path.ismount(f"{folder}/{name}")}


def _signal_all(number: int) -> None:
    try:
        os.kill(-1, number)
    except ProcessLookupError:
        return


def _end_all() -> int:
    """How many were still running."""
    _signal_all(signal.SIGKILL)
    ended = 0
    with suppress(ChildProcessError):
        while True:
            ended += os.WIFSIGNALED(os.waitpid(-1, 0x40000000)[1])  # __WALL: children of a bare clone too
    return ended


def _give_up_mounting(fence: int | None) -> None:
    kernel.drop_capabilities()
    if fence is not None:
        kernel.enter_fence(fence)


def _drop_waiting(listener: socket.socket) -> None:
    """Or they would be served under the next call's grants."""
    while select.select([listener], [], [], 0)[0]:
        listener.accept()[0].close()


def _remove(path: str) -> None:
    try:
        os.unlink(path)
    except IsADirectoryError:
        os.chmod(path, 0o700)
        for name in os.listdir(path):
            _remove(f"{path}/{name}")
        os.rmdir(path)


def main() -> None:
    settings = json.loads(sys.argv.pop())
    if os.getpid() != 1:  # anywhere else, signalling every process would end the user's session
        raise SystemExit("The worker runs only as process 1 of a sandbox.")
    if os.getuid() == 0:
        kernel.freeze_devices()
    kernel.bar_new_capabilities()
    kernel.set_dumpable(False)
    kernel.die_with_parent()
    fence = kernel.unix_socket_fence() if settings["landlock"] else None
    if not settings["staging"]:  # otherwise each child does, once it has mounted its stage
        _give_up_mounting(fence)
    kernel.filter_system_calls(seccomp.program(os.uname().machine, unix_sockets=fence is not None))
    sys.path.pop(0)
    del os.environ["PYTHONHASHSEED"]  # the user's own programs should run as they do outside
    if settings["pytest"]:
        with libraries.borrowed():
            importlib.import_module(f"{__package__}.verdicts").rehearse()
    compile("", "", "exec")  # the first use builds the syntax tree's classes, which each child would repeat
    Worker(settings, fence).serve()
    os._exit(0)
