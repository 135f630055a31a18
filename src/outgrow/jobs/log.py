"""A job's runs, each a file of events as a chat's requests are, and apart from the chats."""

from collections.abc import Iterator
from contextlib import contextmanager

from outgrow import limits
from outgrow.chats import Chat
from outgrow.errors import OutgrowError
from outgrow.events import Event
from outgrow.jobs.store import JobStore

TRACE_PREFIX = "job:"


class JobLog:
    def __init__(self, store: JobStore, name: str) -> None:
        self._folder = store.place(name) / "runs"
        self._name = name

    def trace_id(self, number: int) -> str:
        return f"{TRACE_PREFIX}{self._name}.{number}"

    @contextmanager
    def writing(self, number: int) -> Iterator[Chat]:
        self._file(number - limits.JOB_RUNS_KEPT).path.unlink(missing_ok=True)
        try:
            yield (file := self._file(number))
        finally:
            file.close()

    def numbers(self) -> list[int]:
        return sorted(int(path.stem) for path in self._folder.glob("*.jsonl"))

    def events(self, number: int) -> list[Event]:
        return list(self._file(number).events())

    def _file(self, number: int) -> Chat:
        return Chat(self._folder / f"{number}.jsonl")


def trace(store: JobStore, trace_id: str) -> list[Event]:
    """Of job:NAME.NUMBER, or the last of job:NAME."""
    name, number = trace_id.removeprefix(TRACE_PREFIX), ""
    if not store.find(name) and "." in name:
        name, _, number = name.rpartition(".")
    log = JobLog(store, store.get(name).name)
    found = [each for each in log.numbers() if number in ("", str(each))]
    if not found or not (events := log.events(found[-1])):
        raise OutgrowError(f"There is no trace {trace_id!r}.", "`outgrow jobs log NAME` gives each run's id.")
    return events
