"""One call, seen from outside: feeds the task in, collects what comes out, and keeps the clock."""

import json
import os
import pickle
import select
import signal
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

import msgspec

from outgrow import limits
from outgrow.sandbox.tasks import CallTool, Task
from outgrow.sandbox.worker import Mounts, Worker
from outgrow.workspace.stage import Stage

if TYPE_CHECKING:
    from outgrow.network.proxy import Proxy

_BLOCK = 256 * limits.KIB
_HIDDEN = "OUTGROW_HIDDEN"  # run_bash keeps these paths from git
_SCRATCH_FILES, _SCRATCH_SIZE = 16, limits.MIB  # the most that are read
_TICK = 0.1  # seconds between looks at the stage
_SENT = ("source", "function", "args", "kwargs", "directory", "uses", "only_reading")


class _NestedCall(msgspec.Struct, tag_field="kind", tag="call"):
    name: str
    args: list[Any]
    kwargs: dict[str, Any]
    directory: str


class Execution:
    def __init__(
        self,
        task: Task,
        may_reach: Callable[[str], bool] | None,
        call_tool: CallTool | None = None,
        stage: Stage | None = None,
        is_cancelled: Callable[[], bool] = lambda: False,
    ) -> None:
        """Without `may_reach`, hosts are refused and that is no failure of the call: tests may expect it."""
        self.task = task
        self.stage = stage
        self._is_cancelled = is_cancelled
        self.timeout = min(task.timeout, limits.TOOL_TIME_MAX)
        self.reported = bytearray()  # lines of JSON, from code that is not trusted
        self.printed = bytearray()
        self.status: int | None = None  # of the child, once the worker has cleared up after it
        self.limit = ""
        self.discarded: dict[str, tuple[int, int]] = {}
        self.contents: dict[str, bytes] = {}  # of a few small ones
        self.hidden: list[str] = []  # what its sandbox masks
        self.ended = 0
        self.remounted = False  # a file was replaced meanwhile, which takes its mask away
        self.suspended = 0.0
        self.answers: dict[str, bool] = {}
        self.connections = 0
        self.paused = 0.0  # while the user was asked
        self._in_tools = 0.0
        self._call_tool = call_tool
        self.proxy: Proxy | None = None
        self._may_reach = may_reach
        self._questions: deque[str] = deque()
        self._answered = threading.Condition()
        self._over = False

    def run(self, worker: Worker, mounts: Mounts = ()) -> None:
        """Unless `status` is then set, processes may be left, and the worker has to be closed."""
        with ExitStack() as held:
            channel, theirs = socket.socketpair()
            held.enter_context(channel).setblocking(False)
            unsent = _send(channel, memoryview(self._payload()))
            output, their_output = os.pipe()
            held.callback(os.close, output)
            with theirs, open(their_output, "wb", buffering=0):
                worker.start(theirs.fileno(), their_output, mounts)
            held.enter_context(self._following_ctrl_z(worker))
            self._asked, self._ask = os.pipe()
            held.callback(os.close, self._asked)
            held.callback(os.close, self._ask)
            held.callback(self._hang_up)
            self._attend(worker, channel, output, unsent)

    @contextmanager
    def _following_ctrl_z(self, worker: Worker) -> Iterator[None]:
        """The sandbox has a session of its own, which the terminal's signal does not reach."""

        def suspend(number: int, frame: object) -> None:
            began = time.monotonic()
            with _paused(worker):
                signal.signal(number, before)
                signal.raise_signal(number)
                signal.signal(number, suspend)
            self.suspended += time.monotonic() - began

        is_ours = threading.current_thread() is threading.main_thread()
        before = signal.getsignal(signal.SIGTSTP)
        if not is_ours or before in (signal.SIG_IGN, None):
            yield
            return
        signal.signal(signal.SIGTSTP, suspend)
        try:
            yield
        finally:
            signal.signal(signal.SIGTSTP, before)

    def _payload(self) -> bytes:
        task = self.task
        state = {"TOOL_STATE": os.path.realpath(task.state)} if task.state else {}
        hidden = {_HIDDEN: json.dumps(self.hidden)} if _HIDDEN in task.source else {}
        path = [os.path.realpath(folder) for folder in task.packages]
        fields = {name: getattr(task, name) for name in _SENT}
        # Pickle goes inward only. What comes back is JSON.
        return pickle.dumps(
            fields
            | {
                "environment": task.environment | task.secrets | state | hidden,
                "path": path,
                "image_side": limits.IMAGE_SIDE,
            }
        )

    def _attend(self, worker: Worker, channel: socket.socket, output: int, unsent: memoryview) -> None:
        assert worker.listener
        sinks = {channel.fileno(): self.reported, output: self.printed}
        poll = select.poll()
        for source in (output, worker.control, worker.listener, self._asked):
            poll.register(source, select.POLLIN)
        poll.register(channel, select.POLLOUT if unsent else select.POLLIN)
        deadline = time.monotonic() + self.timeout
        while not self.limit and (self.status is None or sinks):
            left = deadline + self.paused + self.suspended + self._in_tools - time.monotonic()
            if left <= 0 or self._is_cancelled():
                self.limit = "time" if left <= 0 else "cancelled"
                return
            if self.stage and self.stage.is_too_large():
                self.limit = "staged"
                return
            for ready, _ in poll.poll(min(left, _TICK) * 1000):
                if ready == channel.fileno() and unsent:
                    if not (unsent := _send(channel, unsent)):
                        poll.modify(channel, select.POLLIN)
                elif ready in sinks:
                    if not self._collect(ready, sinks[ready]):
                        poll.unregister(ready)
                        del sinks[ready]
                    elif ready == channel.fileno() and (unsent := self._nested_call()):
                        poll.modify(channel, select.POLLOUT)
                elif ready == self._asked:
                    self._answer(worker)
                elif ready == worker.listener.fileno():
                    self._connect(worker, worker.listener)
                elif not self._finish(worker):
                    return
            if self.task.watch:
                self.task.watch(self.printed)

    def _collect(self, source: int, sink: bytearray) -> bool:
        try:
            block = os.read(source, _BLOCK)
        except ConnectionResetError:
            return False
        sink += block
        if len(self.reported) + len(self.printed) > limits.TOOL_OUTPUT:
            self.limit = "output"
        return bool(block)

    def _nested_call(self) -> memoryview:
        """The answer, if the child has asked for another tool. Its own clock stands still meanwhile."""
        if not self._call_tool or not self.reported.startswith(b'{"kind": "call"') or self.reported[-1] != 10:
            return memoryview(b"")
        began = time.monotonic()
        try:
            wanted = msgspec.convert(json.loads(self.reported), _NestedCall)
        except (ValueError, RecursionError):
            self.reported.clear()
            refusal = "An argument is nested too deeply, or is a number with too many digits."
            return memoryview(pickle.dumps((None, ("arguments", "ValueError", refusal))))
        self.reported.clear()
        if wanted.name not in self.task.uses:
            return memoryview(pickle.dumps((None, ("denied", "ImportError", wanted.name))))
        answer = pickle.dumps(self._call_tool(wanted.name, wanted.args, wanted.kwargs, wanted.directory))
        self._in_tools += time.monotonic() - began
        return memoryview(answer)

    def _finish(self, worker: Worker) -> bool:
        with suppress(ConnectionResetError):
            message, files, *_ = socket.recv_fds(worker.control, _BLOCK, _SCRATCH_FILES)
            contents = list(map(_read_if_small, files))
            if message:
                ending = json.loads(message)
                self.contents = {
                    path: each
                    for path, each in zip(ending["opened"], contents, strict=False)
                    if each is not None
                }
                self.status, self.discarded = ending["status"], ending["discarded"]
                self.ended, self.remounted = ending["ended"], ending["remounted"]
                self.limit = self.limit or ending["limit"]
                return True
        return False

    def _connect(self, worker: Worker, listener: socket.socket) -> None:
        from outgrow.network.proxy import Proxy

        self.proxy = self.proxy or Proxy(self._wait_for_answer, worker.own_server)
        with suppress(BlockingIOError, ConnectionAbortedError):
            self.proxy.handle(listener.accept()[0])
            self.connections += 1

    def _wait_for_answer(self, host: str) -> bool:
        """On a thread of the proxy's. The question itself is put on the caller's."""
        with self._answered:
            if not self._may_reach:
                return False
            if host not in self.answers and not self._over:
                self._questions.append(host)
                os.write(self._ask, b"?")
            self._answered.wait_for(lambda: host in self.answers or self._over)
            return self.answers.get(host, False)

    def _answer(self, worker: Worker) -> None:
        os.read(self._asked, 1)
        host = self._questions.popleft()
        if host in self.answers or self.status is not None or not self._may_reach:
            return
        began = time.monotonic()
        with _paused(worker):
            answer = self._may_reach(host)
        self.paused += time.monotonic() - began
        with self._answered:
            self.answers[host] = answer
            self._answered.notify_all()

    def _hang_up(self) -> None:
        with self._answered:
            self._over = True
            self._answered.notify_all()
        if self.proxy:
            self.proxy.close()


@contextmanager
def _paused(worker: Worker) -> Iterator[None]:
    with suppress(OSError):
        worker.control.send(b"pause")
    yield
    with suppress(OSError):
        worker.control.send(b"resume")


def _read_if_small(descriptor: int) -> bytes | None:
    with open(descriptor, "rb") as file:
        return file.read(_SCRATCH_SIZE) if os.fstat(descriptor).st_size <= _SCRATCH_SIZE else None


def _send(channel: socket.socket, data: memoryview) -> memoryview:
    """What is left to send."""
    try:
        return data[channel.send(data) :]
    except OSError:  # the child has died, and the worker will say how
        return data[:0]
