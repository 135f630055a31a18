"""Running ripgrep, and reading what it says."""

import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from bisect import bisect
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import IO, NamedTuple

from .folders import NOT_ENTERED
from .sources import Unreadable, opened

_DOCUMENTS = "*.{pdf,doc,docx,xls,xlsx,ppt,pptx,odt,ods,odp,epub,zip,sqlite}"
_WALKING = ("--no-config", "--hidden", "--no-require-git")
_LEAVING_OUT = tuple(f"--glob=!{name}" for name in (*NOT_ENTERED, _DOCUMENTS))
_HIT = re.compile(rb"([^\0]+)\0(\d+):(\d+):(.*?)\r?\n?", re.DOTALL)
_FAILED = re.compile(rb"^(?:rg: )?\./(.+?): (?:\n-+\n)?(.+)", re.MULTILINE)
_LOGGED = re.compile(rb"^(?:rg: )?DEBUG\|.*\n", re.MULTILINE)
_IGNORED = re.compile(rb"ignoring \./(.+?): Ignore\(")
_LARGE = re.compile(rb"ignoring \./(.+): \d+ bytes\n")
_FOR_EVER = 1e6  # seconds


class Hit(NamedTuple):
    path: str
    line: int
    column: int
    text: bytes


class Ripgrep:
    """Its runs in one folder, which share a deadline. Each stops at `most` hits, unless that is 0."""

    def __init__(self, program: str, folder: str, timeout: float) -> None:
        self.failed: dict[str, str] = {}  # with the reason
        self.ignored: set[str] = set()  # told only with --debug
        self.large: set[str] = set()  # left out for their size; also told only with --debug
        self.with_zeros: set[str] = set()  # they match, but it gives no lines past a zero byte
        self._program = program
        self._folder = folder or "."
        self._deadline = time.monotonic() + (timeout or _FOR_EVER)
        self._was_stopped = False

    @property
    def timed_out(self) -> bool:
        return self._was_stopped or time.monotonic() > self._deadline

    def place(self, path: str) -> str:
        return f"./{os.path.relpath(path, self._folder)}"

    def run(
        self, arguments: list[str], most: int = 0, feed: Callable[[IO[bytes]], None] | None = None
    ) -> list[Hit]:
        output = subprocess.DEVNULL if "--files" in arguments else subprocess.PIPE
        given = subprocess.PIPE if feed else subprocess.DEVNULL
        hits = []
        with tempfile.TemporaryFile() as log:
            with subprocess.Popen(
                self._command(arguments), cwd=self._folder, stdin=given, stdout=output, stderr=log
            ) as process:
                clock = threading.Timer(self._deadline - time.monotonic(), process.terminate)
                feeder = threading.Thread(target=feed, args=[process.stdin])
                clock.start()
                feeder.start()
                for hit in self._hits(process.stdout):
                    hits.append(hit)
                    if len(hits) == most:
                        process.kill()
                        break
                feeder.join()
            clock.cancel()
            log.seek(0)
            said = log.read()
        failed = {self._located(name): why.decode(errors="replace") for name, why in _FAILED.findall(said)}
        if process.returncode == 2 and not (failed or hits):
            complaint = _LOGGED.sub(b"", said).decode(errors="replace").replace("~" * 79 + "\n", "").strip()
            raise ValueError(f"The pattern or glob is not valid: {complaint[-500:]}")
        self.failed |= failed
        self.ignored.update(map(self._located, _IGNORED.findall(said)))
        self.large.update(map(self._located, _LARGE.findall(said)))
        self._was_stopped |= process.returncode == -signal.SIGTERM
        return hits

    def find_large(self, globs: list[str], size: int) -> None:
        """Without --debug, which is slow with a glob, as it logs each file that does not fit."""
        command, folder = self._command(["--files", "--null", *globs, "./"]), os.fsencode(self._folder)
        with suppress(subprocess.TimeoutExpired):
            left = self._deadline - time.monotonic()
            listed = subprocess.run(command, cwd=folder, capture_output=True, timeout=left).stdout
            for name in listed.split(b"\0")[:-1]:
                with suppress(OSError):
                    if os.stat(folder + b"/" + name).st_size > size:
                        self.large.add(self._located(name))

    def run_on_texts(self, arguments: list[str], paths: list[str], most: int) -> list[Hit]:
        """On the files as read_file gives them. They go as one stream, since a run for each would be slow."""
        starts: list[int] = []  # how many lines come before each
        try:
            hits = self.run([*arguments, "--text", "-"], most, partial(self._feed, paths, starts))
        except ValueError:  # as where PCRE2 gives up
            self.failed |= dict.fromkeys(paths, "the pattern is too hard")
            return []
        places = (bisect(starts, hit.line - 1) - 1 for hit in hits)
        return [
            hit._replace(path=paths[place], line=hit.line - starts[place])
            for hit, place in zip(hits, places, strict=True)
        ]

    def _command(self, arguments: list[str]) -> list[str]:
        return [self._program, *_WALKING, *arguments, *_LEAVING_OUT]  # of two globs, the later wins

    def _feed(self, paths: list[str], starts: list[int], pipe: IO[bytes]) -> None:
        lines = 0
        with suppress(BrokenPipeError), pipe:  # it has found enough
            for path in paths:
                starts.append(lines)
                for chunk in self._whole_lines(path):
                    lines += chunk.count(b"\n")
                    pipe.write(chunk)

    def _whole_lines(self, path: str) -> Iterator[bytes]:
        chunk = "\n"
        try:
            with opened(path, 1 << 24) as source:
                for chunk in source.chunks():
                    # What was written after a crash starts a line, for all the zeros before it.
                    yield chunk.removeprefix("\0").replace("\n\0", "\n").encode()
        except (Unreadable, OSError):
            self.failed[path] = "damaged"
        yield b"\n" * (not chunk.endswith("\n"))

    def _hits(self, output: IO[bytes] | None) -> Iterator[Hit]:
        for line in output or ():
            if hit := _HIT.fullmatch(line):
                yield Hit(self._located(hit[1]), int(hit[2]), int(hit[3]), hit[4])
            elif binary := re.match(rb"\./(.+)(\0|: )", line):
                self.with_zeros.add(self._located(binary[1]))

    def _located(self, name: bytes) -> str:
        return os.path.normpath(os.path.join(self._folder, os.fsdecode(name)))
