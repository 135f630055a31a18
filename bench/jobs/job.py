"""What a job is: a function that lays out files on a desk and yields what the user then says.

It goes on after each turn, so it can change the files or a service before the next.
"""

import csv
import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from random import Random

from bench.jobs.checks import Check


@dataclass(frozen=True)
class Turn:
    request: str
    check: Check
    restart: bool = False  # a new process and a new chat, with the same home


class Desk(ExitStack):
    """A job's home and workspace. Leaving it stops whatever the job serves."""

    def __init__(self, folder, seed):
        super().__init__()
        self.home, self.workspace, self.random = folder / "home", folder / "workspace", Random(seed)
        self.home.mkdir(parents=True)
        self.workspace.mkdir()

    def path(self, name) -> Path:
        path = self.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def write(self, name, content, encoding="utf-8"):
        self.path(name).write_bytes(content if isinstance(content, bytes) else content.encode(encoding))

    def table(self, name, rows, encoding="utf-8", delimiter=","):
        """With CRLF, as spreadsheets save it."""
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter).writerows(rows)
        self.write(name, text.getvalue(), encoding)

    def secret(self, name):
        value = self.random.randbytes(16).hex()
        with (self.home / ".env").open("a") as env:
            print(f"{name}={value}", file=env)
        return value


@dataclass(frozen=True)
class Job:
    turns: Callable[[Desk], Iterator[Turn]]
    recurring: bool  # the user's words make plain that it will be wanted again
    held_out: bool  # not to be read or tuned on

    @property
    def name(self):
        return self.turns.__name__

    @property
    def kind(self):
        return self.turns.__module__.rpartition(".")[2]


def job(*, recurring=False, held_out=False):
    return lambda turns: Job(turns, recurring, held_out)
