"""The agent's end of one bubblewrap sandbox, and the pool that keeps some warm."""

import json
import os
import shutil
import socket
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from outgrow import limits
from outgrow.sandbox import bytecode, remedies, system
from outgrow.sandbox.layout import CODE, Layout

USE_LANDLOCK = True  # without it, as on an older kernel, a call can open no Unix socket at all
_TIMEOUT = 30  # seconds for a worker to start, or to clear up
_BOOT = f"import sys; sys.path.insert(0, {CODE!r}); from inside.worker import main; main()"
# Imported while the worker is idle, last first, so that a call finds them loaded.
# Not subprocess or urllib.request: they bring hooks and pages that slow every fork by a quarter.
_PRELOAD = ["csv", "datetime", "traceback", "pathlib", "ast", "importlib.util"]

# To attach, outermost first: an overlay, or with None a mask that an overlay would cover.
Mounts = Sequence[tuple[str, int | None]]


class Gone(Exception):
    """The worker ended before it took the task, which therefore has not run. The text is its last words."""


class Worker:
    """Not started with --die-with-parent, which follows a thread: it exits when `control` closes."""

    def __init__(self, bubblewrap: str, layout: Layout) -> None:
        self.layout = layout
        self.listener: socket.socket | None = None
        self.calls = 0
        self._dialling = threading.Lock()
        self.control, their_control = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._dialler, their_dialler = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.control.settimeout(_TIMEOUT)
        self._dialler.settimeout(_TIMEOUT)
        settings = {
            "control": their_control.fileno(),
            "dialler": their_dialler.fileno(),
            "limits": {
                "memory": limits.TOOL_MEMORY,
                "processes": limits.TOOL_PROCESSES,
                "scratch": limits.TOOL_SCRATCH_SIZE,
            },
            "landlock": USE_LANDLOCK,
            "scratch": [path for path, mode in layout.mounts if mode == "scratch"],
            "links": dict(layout.shortcuts),
            "preload": [] if layout.pytest else _PRELOAD,
            "pytest": layout.pytest,
            "staging": layout.staging,
        }
        with their_control, their_dialler:
            self._process = subprocess.Popen(
                [
                    *(bubblewrap, *_isolation(layout), *layout.arguments),
                    *(system.PYTHON, "-P", "-S", "-B", "-X", "utf8", "-c", _BOOT, json.dumps(settings)),
                ],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=(their_control.fileno(), their_dialler.fileno()),
                # Or a tool that lists a set would give a job a new result at every run.
                env=system.environment() | {"PYTHONHASHSEED": "0"},
                start_new_session=True,  # Ctrl-C is for the agent to handle
            )

    def start(self, channel: int, output: int, mounts: Mounts = ()) -> None:
        """Have its waiting child read a task from `channel`."""
        order = json.dumps([(path, overlay is not None) for path, overlay in mounts]).encode()
        overlays = [overlay for _, overlay in mounts if overlay is not None]
        with suppress(OSError, IndexError):
            if not self.listener:
                self.listener = socket.socket(fileno=_receive(self.control))
                self.listener.setblocking(False)
            socket.send_fds(self.control, [order], [channel, output, *overlays])
            if self.control.recv(16):
                self.calls += 1
                return
        raise Gone(self.close())

    def own_server(self, host: str, port: int) -> socket.socket | None:
        """A connection to a server that the call itself has started, if one listens on that port."""
        for address in ("127.0.0.1", "::1") if host == "localhost" else (host,):
            with self._dialling, suppress(IndexError):
                self._dialler.send(b"6" if ":" in address else b"4")
                connection = socket.socket(fileno=_receive(self._dialler))
                connection.settimeout(_TIMEOUT)
                if connection.connect_ex((address, port)) == 0:
                    return connection
                connection.close()
        return None

    def close(self) -> str:
        """Returns once every process in the sandbox has ended, with what the worker printed."""
        for end in (self.control, self._dialler, self.listener):
            if end:
                with suppress(OSError):
                    end.shutdown(socket.SHUT_RDWR)
                end.close()
        if self._process.returncode is not None:
            return ""
        try:
            return self._process.communicate(timeout=5)[0].decode(errors="replace").strip()
        except subprocess.TimeoutExpired:
            self._process.kill()
            return self._process.communicate()[0].decode(errors="replace").strip()


class Pool:
    """Idle workers, least recently used first. One that is taken belongs to its taker alone."""

    def __init__(self, workspace: Path) -> None:
        self._workspace = str(workspace)
        self._idle: list[Worker] = []
        self._lock = threading.Lock()
        self._closed = False

    def take(self, layout: Layout) -> Worker:
        with self._lock:
            for worker in reversed(self._idle):
                if worker.layout == layout:
                    self._idle.remove(worker)
                    return worker
        bubblewrap = find_bubblewrap(self._workspace)
        bytecode.save(".")
        try:
            return Worker(bubblewrap, layout)
        except OSError as error:
            raise remedies.not_started(str(error)) from None

    def give(self, worker: Worker) -> None:
        with self._lock:
            self._idle.append(worker)
        self._trim()

    def close(self) -> None:
        self._closed = True
        self._trim()

    def _trim(self) -> None:
        with self._lock:
            excess = max(0, len(self._idle) - (0 if self._closed else limits.WARM_WORKERS))
            evicted, self._idle = self._idle[:excess], self._idle[excess:]
        for worker in evicted:
            worker.close()


def find_bubblewrap(workspace: str) -> str:
    if found := shutil.which("bwrap", path=os.pathsep.join(system.search_path(workspace))):
        return found
    raise remedies.not_installed()


def _isolation(layout: Layout) -> list[str]:
    arguments = ["--unshare-all", "--unshare-user", "--as-pid-1", "--new-session", "--cap-drop", "ALL"]
    if layout.staging or os.getuid() == 0:  # they are dropped before any task is read
        arguments += ["--cap-add", "CAP_SYS_ADMIN", "--cap-add", "CAP_SETPCAP"]
    return arguments


def _receive(source: socket.socket) -> int:
    descriptor = socket.recv_fds(source, 16, 1)[1][0]
    os.set_inheritable(descriptor, False)
    return descriptor
