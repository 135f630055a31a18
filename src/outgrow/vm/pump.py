"""A program on a terminal of its own, shown on the user's, which the host can take back to ask something.

While it asks, nothing that the program writes is shown and nothing that is typed reaches it.
"""

import fcntl
import os
import queue
import select
import signal
import subprocess
import termios
import tty
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar

from outgrow.limits import KIB

T = TypeVar("T")
_KEYBOARD, _SCREEN = 0, 1
# Ends a half-written sequence, then undoes what could hide or garble a question: colours, character sets,
# margins, a hidden cursor, held-back drawing, and reports of mouse, focus and pastes.
_PLAIN = b"\x18\x1b\\\x1b[!p\x1b[0m\x0f\x1b(B\x1b[?7;25h\x1b[?1000;1002;1003;1004;2004;2026l\r\n\x1b[J"


class Pump:
    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()
        self._bell = os.eventfd(0)

    def interrupt(self, job: Callable[[], T]) -> T:
        """From another thread: have the job run with the terminal to itself, and wait for its result."""
        result: Future[T] = Future()
        self._jobs.put((job, result))
        os.eventfd_write(self._bell, 1)
        return result.result()

    def run(self, start: Callable[[int], "subprocess.Popen[bytes]"]) -> int:
        """`start` gets the terminal for the program. Returns its exit code."""
        ours, theirs = os.openpty()
        usual = termios.tcgetattr(_KEYBOARD)
        with ExitStack() as held:
            held.callback(os.close, ours)
            termios.tcsetattr(theirs, termios.TCSANOW, usual)
            _copy_size(ours)
            try:
                process = held.enter_context(start(theirs))
            finally:
                os.close(theirs)
            held.callback(process.kill)

            def resized(*_: object) -> None:
                _copy_size(ours)
                process.send_signal(signal.SIGWINCH)

            held.enter_context(_handling(signal.SIGWINCH, resized))
            held.enter_context(_handling(signal.SIGTERM, signal.default_int_handler))
            held.callback(termios.tcsetattr, _KEYBOARD, termios.TCSADRAIN, usual)
            tty.setraw(_KEYBOARD, termios.TCSADRAIN)
            self._carry(ours, usual)
            return process.wait()

    def _carry(self, program: int, usual: list[Any]) -> None:
        os.set_blocking(program, False)  # a long paste must not wait on a program that is itself writing
        typed = b""
        while True:
            readable, writable, _ = select.select(
                [program, self._bell, *([] if typed else [_KEYBOARD])], [program] if typed else [], []
            )
            if program in readable:
                try:
                    shown = os.read(program, 64 * KIB)
                except OSError:  # how a terminal says that its program has ended
                    return
                _show(shown)
            if writable:
                with suppress(OSError):
                    typed = typed[os.write(program, typed) :]
            if _KEYBOARD in readable and not (typed := os.read(_KEYBOARD, 4 * KIB)):
                raise KeyboardInterrupt  # the user's terminal has gone
            if self._bell in readable:
                os.eventfd_read(self._bell)
                while not self._jobs.empty():
                    self._lend(*self._jobs.get(), usual)

    def _lend(self, job: Callable[[], T], result: Future[T], usual: list[Any]) -> None:
        _show(_PLAIN)
        termios.tcsetattr(_KEYBOARD, termios.TCSAFLUSH, usual)  # what was typed ahead is no answer
        result.set_result(job())
        tty.setraw(_KEYBOARD, termios.TCSADRAIN)


def _show(data: bytes) -> None:
    while data:
        data = data[os.write(_SCREEN, data) :]


def _copy_size(terminal: int) -> None:
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, fcntl.ioctl(_KEYBOARD, termios.TIOCGWINSZ, bytes(8)))


@contextmanager
def _handling(number: int, handler: Callable[[int, Any], object]) -> Iterator[None]:
    before = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, before)
