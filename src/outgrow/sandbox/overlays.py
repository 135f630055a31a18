"""The agent's end of the process that mounts a stage's layers."""

import errno
import json
import os
import socket
import subprocess
import threading
from contextlib import suppress

from outgrow.sandbox import system
from outgrow.sandbox.layout import INSIDE
from outgrow.sandbox.worker import find_bubblewrap
from outgrow.workspace.places import parent, within
from outgrow.workspace.placing import remove_tree
from outgrow.workspace.stage import CannotStage, Layer

_BOOT = f"import sys; sys.path.insert(0, {parent(INSIDE)!r}); from inside.mounter import main; main()"
_TIMEOUT = 30


class Overlays:
    """An overlay ends when its stage is removed: the kernel drops a mount whose folder has gone."""

    def __init__(self, workspace: str) -> None:
        self._workspace = workspace
        self._lock = threading.Lock()
        self._started: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def lend(self, layer: Layer, path: str, *, writable: bool) -> int:
        """A mount of that part of the layer, for one sandbox to attach. The caller closes it."""
        work, mount = f"{layer.upper}.work", None
        if not os.path.isdir(work):
            _check_group(lower := layer.root)
            os.mkdir(work)
            if not os.path.isdir(lower):
                os.makedirs(lower := f"{layer.upper}.nothing", exist_ok=True)
            mount = lower, layer.upper, work
        order = {"mount": mount, "lend": (work, path[len(layer.root) :], not writable)}
        with self._lock:
            try:
                control = self._control()
                control.send(json.dumps(order).encode())
                answer, lent, *_ = socket.recv_fds(control, 16, 1, socket.MSG_CMSG_CLOEXEC)
            except BaseException as error:
                self._stop()  # its answer would be taken for the next one's
                if not isinstance(error, OSError):
                    raise
                answer, lent = b"", []
            if not answer:
                self._stop()
        if not lent:
            if mount:
                remove_tree(work)
            raise _explained(int(answer or errno.EPERM), layer)
        os.set_inheritable(lent[0], False)
        return lent[0]

    def warm(self) -> None:
        with self._lock:
            self._control()

    def close(self) -> None:
        with self._lock:
            self._stop()

    def _control(self) -> socket.socket:
        if not self._started:
            ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            ours.settimeout(_TIMEOUT)
            with theirs:
                process = subprocess.Popen(
                    [
                        *(find_bubblewrap(self._workspace), "--unshare-user", "--cap-add", "ALL"),
                        *("--dev-bind", "/", "/", "--chdir", "/"),
                        *(system.PYTHON, "-I", "-S", "-B", "-X", "utf8", "-c", _BOOT, str(theirs.fileno())),
                    ],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    pass_fds=(theirs.fileno(),),
                    env={},
                    start_new_session=True,
                )
            self._started = process, ours
        return self._started[1]

    def _stop(self) -> None:
        if self._started:
            (process, control), self._started = self._started, None
            with suppress(OSError):
                control.shutdown(socket.SHUT_RDWR)
            control.close()
            process.wait()


def _check_group(folder: str) -> None:
    with suppress(FileNotFoundError):
        if (status := os.stat(folder)).st_gid != os.getegid() and status.st_mode & 0o2000:
            message = f"{folder} gives its files another group than your own, which an overlay cannot keep."
            raise CannotStage(message, "Start outgrow under that group, with `sg` or `newgrp`.")


def _explained(number: int, layer: Layer) -> CannotStage:
    with open("/proc/self/mountinfo", errors="surrogateescape") as mounts:
        points = [line.split()[4].replace("\\040", " ") for line in mounts]
    if inner := [point for point in points if point != layer.root and within(point, [layer.root])]:
        message = f"Another file system is mounted in {layer.root}, at {inner[0]}."
        return CannotStage(message, "Start outgrow in a folder that holds none.")
    if number in (errno.EPERM, errno.ENODEV):
        message = "The kernel does not let a user namespace mount an overlay."
        return CannotStage(
            message, "That takes Linux 5.11, its overlay module, and a bubblewrap that is not setuid."
        )
    message = (
        f"An overlay of {layer.root} cannot be kept in {parent(parent(layer.upper))}: {os.strerror(number)}."
    )
    return CannotStage(message, "Set OUTGROW_HOME to a folder on a local disk, such as ext4, XFS or Btrfs.")
