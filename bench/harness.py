"""What the speed benchmarks share: a network with only loopback, clocks, a terminal and tables."""

import ctypes
import os
import platform
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.support.model_server import ModelServer

OUTGROW = str(Path(sys.executable).with_name("outgrow"))
MODEL = "scripted"  # outgrow does not know this name, and so does not pace it
PATIENCE = 120  # seconds
_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}


@contextmanager
def offline():
    """Start again with only loopback and a bare environment. Yields a scratch folder and a model server."""
    if "OUTGROW_BENCH" not in os.environ:
        kept = {name: os.environ[name] for name in ("PATH", "HOME", "PYTHONPATH") if name in os.environ}
        env = kept | {"OUTGROW_BENCH": "1", "LANG": "C.UTF-8", "TERM": "xterm-256color"}
        unshare = ["unshare", "--net", *["--map-root-user"] * (os.getuid() != 0)]
        script = 'PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"'
        os.execvpe("unshare", [*unshare, "sh", "-c", script, "-", sys.executable, *sys.orig_argv[1:]], env)
    with tempfile.TemporaryDirectory(prefix="outgrow-bench-") as folder, ModelServer(pieces=1) as server:
        os.environ.update(server.env)
        yield Path(folder), server


class Cost(NamedTuple):
    cpu: float
    wall: float

    def __sub__(self, other):
        return Cost(self.cpu - other.cpu, self.wall - other.wall)


class Meter:
    """Times the next program that this thread starts, with all its descendants, alive or dead.

    getrusage would miss those still running, and those that end with their process namespace.
    """

    def __enter__(self):
        software, task_clock = 1, 1
        flags = sum(1 << bit for bit in (0, 1, 5, 6, 12))  # off until exec, inherited, needing no privilege
        event = struct.pack("IIQ24xQ", software, 128, task_clock, flags).ljust(128, b"\0")
        self._counter = ctypes.CDLL(None).syscall(_PERF_EVENT_OPEN[platform.machine()], event, 0, -1, -1, 8)
        if self._counter < 0:
            sys.exit("CPU time cannot be counted. Run as root, or set kernel.perf_event_paranoid to 2.")
        self._began = time.perf_counter()
        return self

    def __exit__(self, *_):
        os.close(self._counter)

    def read(self):
        return Cost(struct.unpack("Q", os.read(self._counter, 8))[0] / 1e9, time.perf_counter() - self._began)


def run(command, expect="", *, stdin=subprocess.DEVNULL, **place):
    """Run to the end, which must be a success that printed `expect`. Returns the peak memory in MiB."""
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        process = subprocess.Popen(command, stdin=stdin, stdout=output, stderr=output, **place)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        if expect not in (printed := output.read()) or process.returncode:
            sys.exit(f"{command} gave {process.returncode} and not {expect!r}:\n{printed[-2000:]}")
    return usage.ru_maxrss / 1024


class Terminal:
    """A program on a pseudo-terminal."""

    def __init__(self, command, **place):
        self._ours, theirs = os.openpty()
        termios.tcsetwinsize(theirs, (40, 120))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        self._process = subprocess.Popen(["setsid", "--ctty", *command], **streams, **place)
        os.close(theirs)
        self._unread = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        os.close(self._ours)

    def until(self, text, typing=""):
        os.write(self._ours, typing.encode())
        seen, deadline = self._unread, time.monotonic() + PATIENCE
        while text.encode() not in seen:
            if not select.select([self._ours], [], [], max(0, deadline - time.monotonic()))[0]:
                sys.exit(f"{self._process.args} never showed {text!r}:\n{seen[-2000:]}")
            seen = seen[-2000:] + (new := os.read(self._ours, 1 << 16))
            if b"\x1b[6n" in new:  # where is the cursor?
                os.write(self._ours, b"\x1b[1;1R")
        self._unread = seen.partition(text.encode())[2]

    def say(self, line, expect):
        """Enter a line in outgrow's chat, and wait for its output and the next prompt."""
        self.until(expect, typing=f"{line}\r")
        self.until("You:")

    def until_ready(self, prompt):
        """The prompt is drawn, and a key typed at it shows."""
        self.until(prompt)
        self.until("§", typing="§")


def seconds(work, *args, **kwargs):
    began = time.perf_counter()
    work(*args, **kwargs)
    return time.perf_counter() - began


def median(costs):
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def ms(time):
    return f"{time * 1000:,.{0 if time >= 0.1 else 1}f}"


def table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


def print_machine():
    facts = dict(line.split(":", 1) for line in Path("/proc/cpuinfo").read_text().splitlines() if ":" in line)
    processor = facts.get("model name\t", platform.machine()).strip()
    print(
        f"{processor}, {os.cpu_count()} cores, Python {platform.python_version()}; "
        f"load {os.getloadavg()[1]:.1f} over the last five minutes."
    )


def add_tools(home, count):
    """Drop in `echo` and `count - 1` others, whose descriptions share words as real ones do."""
    verbs = ("count", "convert", "sort", "parse", "merge", "check", "format")
    things = (
        "dates",
        "prices",
        "words",
        "lines",
        "colours",
        "units",
        "names",
        "links",
        "rows",
        "tags",
        "logs",
    )
    described = {"echo": "Repeat a text"}
    for number in range(1, count):
        verb, thing = verbs[number % len(verbs)], things[number % len(things)]
        described[f"{verb}_{thing}_{number}"] = (
            f"{verb.title()} the {thing} in a text, in the style s{number}"
        )
    (home / "tools").mkdir(parents=True, exist_ok=True)
    for name, description in described.items():
        (home / "tools" / f"{name}.py").write_text(
            f"tool_name = {name!r}\ntool_description = {description!r}\n\n\n"
            "def tool_func(text: str) -> str:\n    return text\n"
        )
