"""What a job is, and where it is kept: in the home's state, which no tool sees, since it holds grants."""

import hashlib
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from outgrow import files, limits
from outgrow.errors import OutgrowError
from outgrow.library.index import Fault
from outgrow.library.tool import Call
from outgrow.paths import Home


class Job(Struct, frozen=True):
    name: str
    call: Call
    folder: str
    grants: tuple[str, ...] = ()  # anchored, and all that it has
    when: str = ""  # as systemd's OnCalendar; with none it runs only by hand
    tell_unchanged: bool = False  # whether every scheduled run is news


class Standing(Struct, frozen=True):
    """What the last run left for the next one, and for a repair."""

    runs: int = 0
    failing: bool = False
    outcome: str = ""  # two runs with the same outcome make no news
    undelivered: str = ""  # news that `notify` failed to take
    fault: Fault | None = None


class JobStore:
    def __init__(self, home: Home) -> None:
        self.home = home
        self._root = home.state / "jobs"

    def place(self, name: str) -> Path:
        return self._root / plain_name(name)

    def all(self) -> list[Job]:
        found = (files.read_record(path, Job, None) for path in self._root.glob("*/job.json"))
        return sorted(filter(None, found), key=lambda job: job.name)

    def find(self, name: str) -> Job | None:
        return files.read_record(self.place(name) / "job.json", Job, None)

    def get(self, name: str) -> Job:
        if job := self.find(name):
            return job
        raise OutgrowError(f"There is no job named {name!r}.", "`outgrow jobs list` shows them all.")

    def put(self, job: Job) -> None:
        """One that replaces another keeps its log."""
        self._write(job.name, "job.json", job)
        self.note(job.name, Standing(self.standing(job.name).runs))

    def remove(self, name: str) -> None:
        shutil.rmtree(self.place(name))

    def standing(self, name: str) -> Standing:
        return files.read_record(self.place(name) / "standing.json", Standing, Standing())

    def note(self, name: str, standing: Standing) -> None:
        self._write(name, "standing.json", standing)

    def leave_news(self, name: str, text: str) -> None:
        self._write(name, "news.json", text)

    def take_news(self) -> list[str]:
        """The latest of each job, once."""
        news = []
        for path in sorted(self._root.glob("*/news.json")):
            with suppress(OutgrowError, OSError):
                news.append(files.read_record(path, str, ""))
                path.unlink()
        return list(filter(None, news))

    def calling(self, tool: str) -> list[str]:
        return [job.name for job in self.all() if job.call.name == tool]

    def faults(self) -> list[tuple[Job, Fault]]:
        with suppress(OutgrowError):  # a damaged record stops its job, and no chat
            return [(job, fault) for job in self.all() if (fault := self.standing(job.name).fault)]
        return []

    def faults_of(self, tool: str) -> dict[Path, Fault]:
        return {Path(job.folder): f for job, f in self.faults() if f.call and f.call.name == tool}

    def mended(self, fault: Fault) -> None:
        for job, kept in self.faults():
            if kept == fault:
                self.note(job.name, replace(self.standing(job.name), fault=None))

    def _write(self, name: str, file: str, record: object) -> None:
        files.write_atomically(self.place(name) / file, files.pretty_json(record), mode=files.PRIVATE)


def plain_name(name: str, within: object = "") -> str:
    """Safe as the name of a file or a unit, and another for each name and each place that it is within."""
    digest = hashlib.sha256(os.fsencode(f"{within}\0{name}")).hexdigest()
    return "-".join([*re.findall("[A-Za-z0-9]+", name[: limits.JOB_NAME_CHARS]), digest[:8]])
