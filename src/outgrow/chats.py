"""Saved chats: one file each, one event a line, appended as it happens and readable only by the user."""

import mmap
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import get_args

import msgspec

from outgrow import files
from outgrow.errors import OutgrowError
from outgrow.events import Corrected, Event, Forestalled, RequestStarted, Saved
from outgrow.paths import Home
from outgrow.text import encodable
from outgrow.turns import Turn, turns_of
from outgrow.workspace.project import folders_of, project_of

_SAVED = get_args(Saved)
_REQUEST_LINE = b'\n{"event":"RequestStarted"'
_TALK_LINES = (b'{"event":"RequestStarted"', b'{"event":"Corrected"', b'{"event":"RequestEnded"')


class Chat:
    """Its file appears with its first event. A trace id is the chat's id, a dot and the request's number."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.id = path.stem
        self._descriptor: int | None = None

    def events(self) -> Iterator[Event]:
        with suppress(FileNotFoundError), self.path.open("rb") as lines:
            yield from _decoded(lines)

    def talk(self) -> Iterator[Turn]:
        """Each request and its ending, without the steps between."""
        with suppress(FileNotFoundError), self.path.open("rb") as lines:
            yield from turns_of(_decoded(line for line in lines if line.startswith(_TALK_LINES)))

    def turns_backwards(self) -> Iterator[Turn]:
        return (turn for events in self.requests_backwards() for turn in turns_of(events))

    def requests_backwards(self) -> Iterator[list[Event]]:
        """The events of each request, newest first, reading no more of the file than is asked for."""
        with (
            suppress(FileNotFoundError, ValueError),  # an empty file cannot be mapped
            self.path.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
        ):
            end = len(content)
            while end:
                start = max(0, content.rfind(_REQUEST_LINE, 0, end))
                events = list(_decoded(content[start:end].splitlines()))
                if events and isinstance(events[0], RequestStarted):
                    yield events
                end = start

    def opening(self) -> RequestStarted:
        first = next(self.events(), None)
        return first if isinstance(first, RequestStarted) else RequestStarted("", "")

    def length(self) -> int:
        """How many requests it holds."""
        last = next(self.turns_backwards(), None)
        return int(last.start.trace_id.rpartition(".")[2]) if last else 0

    def claim(self) -> int:
        """Open it for appending, for this instance alone."""
        if self._descriptor is None:
            message = f"The chat {self.id} is open in another instance."
            taken = OutgrowError(message, "Leave it there first, or start a new chat.")
            self._descriptor = files.open_locked(self.path, taken)
        return self._descriptor

    def save(self, event: Event) -> None:
        if not isinstance(event, _SAVED):
            return
        descriptor, line = self.claim(), msgspec.json.encode(event) + b"\n"
        with files.writing(self.path):
            if isinstance(event, RequestStarted) and (size := os.fstat(descriptor).st_size):
                torn = os.pread(descriptor, 1, size - 1) != b"\n"
                line = b"\n" + line if torn else line
            while line:
                line = line[os.write(descriptor, line) :]

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None


class Chats:
    def __init__(self, home: Home) -> None:
        self._folder = home.chats

    def new(self) -> Chat:
        return Chat(self._folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}.jsonl")

    def all(self) -> list[Chat]:
        """The last used first."""
        paths = sorted(self._folder.glob("*.jsonl"), key=lambda path: -path.stat().st_mtime_ns)
        return [Chat(path) for path in paths]

    def of_project(self, workspace: Path, among: int | None = None) -> Iterator[Chat]:
        """Those that began in this workspace's project, of all or of the last used."""
        ours = Path(encodable(str(workspace)))
        project, above = project_of(ours), folders_of(ours)

        @cache
        def is_ours(folder: Path) -> bool:
            return folder in above or ours in folders_of(folder) or project_of(folder) == project

        began = ((chat, chat.opening().workspace) for chat in self.all()[:among])
        return (chat for chat, folder in began if folder and is_ours(Path(folder)))

    def holding(self, trace_id: str) -> Chat:
        return Chat(self._folder / f"{trace_id.partition('.')[0]}.jsonl")

    def find(self, wanted: str = "") -> Chat:
        """The chat whose id starts or ends so; with no id, the last used. A request's id will do."""
        wanted = wanted.partition(".")[0]
        found = [chat for chat in self.all() if chat.id.startswith(wanted) or chat.id.endswith(wanted)]
        if len(found) == 1 or (found and not wanted):
            return found[0]
        if not wanted:
            raise OutgrowError("There is no saved chat yet.", "Start one with `outgrow`.")
        problem = "More than one chat" if found else "No chat"
        raise OutgrowError(f"{problem} has the id {wanted!r}.", "`outgrow chats list` shows them.")

    def last_in(self, workspace: str) -> Chat | None:
        """The last chat that began in this folder."""
        return next((chat for chat in self.all() if chat.opening().workspace == workspace), None)

    def trace(self, trace_id: str = "") -> list[Event]:
        """One request's events: by default the last request, of the last chat."""
        chat_id, _, number = trace_id.partition(".")
        for events in self.find(chat_id).requests_backwards():
            if not number or next(turns_of(events)).start.trace_id.endswith(f".{number}"):
                return events
        raise OutgrowError(
            f"There is no trace {trace_id!r}.", "`outgrow chats show` gives each request's id."
        )

    def recent_turns(self) -> Iterator[Turn]:
        """Across chats, newest first."""
        return (turn for chat in self.all() for turn in chat.turns_backwards())


def _decoded(lines: Iterable[bytes]) -> Iterator[Event]:
    decode = msgspec.json.Decoder(Saved).decode
    for line in lines:
        with suppress(msgspec.DecodeError, UnicodeDecodeError):  # a line torn by a crash
            yield (event := decode(line))
            # Some chats hold this count in the correction itself.
            if isinstance(event, Corrected) and (calls := msgspec.json.decode(line).get("forestalled")):
                yield Forestalled(calls, at=event.at)
