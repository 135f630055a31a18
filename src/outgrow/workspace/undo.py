"""Applies changes and keeps what they replaced, request by request, so that it can be put back."""

import hashlib
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from outgrow import files, limits
from outgrow.errors import OutgrowError
from outgrow.events import Change
from outgrow.paths import Home
from outgrow.text import one_line
from outgrow.workspace import git, placing, undo_format1
from outgrow.workspace.changes import Edit, Entry, differences, name_of
from outgrow.workspace.places import entries
from outgrow.workspace.record import EMPTY, UNDONE, About, Record


class Revision(Struct, frozen=True):
    """What one request did to files."""

    request: str
    time: float
    changes: tuple[Change, ...]
    undone: bool = False
    lost: str = ""  # why it cannot be undone


class UndoJournal:
    """All that is applied through one instance is undone together.

    Each `scope` has a history of its own: requests share the empty one, and a job uses its name.
    """

    def __init__(self, home: Home, workspace: Path, scope: str = "", request: str = "") -> None:
        self._home = home
        self.workspace = workspace
        self._scope = scope
        self._request = request
        self._record: Record | None = None

    def apply(self, edits: Sequence[Edit], slots: str, by: str) -> None:
        """All or nothing. `by` names the request, if nothing else has."""
        with self._locked("applied"):
            if all(edit.private for edit in edits):
                placing.remove_tree(str(passing := self._home.state / "changes/passing"))
                with self._moving(Record.create(passing, About(by, 0))) as record:
                    record.add(edits, slots)
                placing.remove_tree(str(passing))
                return
            size = kept_size(edits)
            with self._moving(self._current(by, apart=size > limits.UNDO_SIZE)) as record:
                record.add(edits, slots)
            try:
                record.describe(replace(record.about, size=record.about.size + size))
                if size > limits.UNDO_SIZE:
                    self._lose(record, "what it replaced was too large to keep")
            except OutgrowError:  # the disk is full, but the changes are made
                pass
            self._prune()

    def note_unstaged(self, by: str) -> None:
        """A call is about to write directly. Undo must not pass over it to an earlier request."""
        with self._locked("applied"):
            self._lose(self._current(by, apart=True), "it wrote without staging")

    def undo(self) -> Revision | None:
        """Take back the last request that changed files: all of it, or nothing."""
        with self._locked("undone"):
            if not (record := next((r for r in reversed(self._records()) if r.position != UNDONE), None)):
                return None
            if (about := record.about).lost:
                placing.remove_tree(str(record.folder))
                raise OutgrowError(
                    f"{about.request} cannot be undone: {about.lost}.",
                    "Undo again to take back the request before it.",
                )
            with self._moving(record):
                record.undo()
            changes = filter(_was_made, record.changes(backward=True))
            return Revision(about.request, about.time, tuple(changes), undone=True)

    def redo(self) -> Revision | None:
        with self._locked("redone"):
            if not (record := next((r for r in self._records() if r.position == UNDONE), None)):
                return None
            with self._moving(record):
                record.redo()
            return Revision(
                record.about.request, record.about.time, tuple(filter(_was_made, record.changes()))
            )

    def history(self) -> list[Revision]:
        """The newest first."""
        with self._locked("read"):
            return [_revision(record) for record in reversed(self._records())]

    def undone_requests(self) -> list[str]:
        if not self._folder.is_dir():
            return []
        with self._locked("read"):
            return [record.about.request for record in self._records() if record.position == UNDONE]

    def holds(self, request: str) -> bool:
        with self._locked("read"):
            return any(record.about.request == request for record in self._records())

    def diff(self, back: int = 0) -> str:
        """Of the request at that place in the history."""
        with self._locked("read"):
            records = self._records()
            calls = {r: [r.edits(call) for call in range(r.calls)] for r in records}
            kept = {
                (edit.path, entry.size, entry.modified): slot
                for record, each in calls.items()
                for call, edits in enumerate(each)
                for edit in edits
                for entry in (edit.before, edit.after)
                if entry and entry.slot and os.path.lexists(slot := f"{record.folder}/{call}/{entry.slot}")
            }

            def find(path: str, entry: Entry) -> str | None:
                is_there = entry.matches(placing.status_of(path))
                return path if is_there else kept.get((path, entry.size, entry.modified))

            return "\n".join(differences(e, str(self.workspace), find) for e in calls[records[-1 - back]])

    def recover(self) -> None:
        """Take back whatever a crash left half done, in any workspace."""
        if os.path.islink(self._busy):
            with self._locked("recovered"):
                pass

    @property
    def _busy(self) -> Path:
        return self._home.state / "changes/busy"

    @cached_property
    def _folder(self) -> Path:
        name = os.fsencode(self.workspace) + (b"\0" + self._scope.encode() if self._scope else b"")
        return self._home.state / "changes" / hashlib.sha256(name).hexdigest()[:16]

    @contextmanager
    def _locked(self, done: str) -> Iterator[None]:
        with files.locked(self._home.lock("undo")):
            try:
                self._busy.parent.mkdir(0o700, exist_ok=True)
                if os.path.islink(self._busy):
                    if self._busy.exists():
                        Record(self._busy.resolve()).recover()
                    self._busy.unlink()
                for old in sorted((self._home.state / "undo" / self._folder.name).glob("[0-9]*")):
                    undo_format1.convert(old, self._next())
                yield
            except placing.Conflict as conflict:
                name = name_of(conflict.path, str(self.workspace))
                if conflict.objection:
                    message = f"{name} {conflict.objection}, so nothing was {done}."
                    raise OutgrowError(message, "Close that program, then try again.") from None
                hint = "Move it away to keep your version, then try again."
                if git.is_own(conflict.path):
                    hint = "Later work in git builds on it. Leave git's files in place, and use git instead."
                hint *= done != "applied"
                raise OutgrowError(f"{name} has changed since, so nothing was {done}.", hint) from None
            except OSError as error:
                hint = "Free some space, or check that the files and folders are writable."
                raise OutgrowError(f"Nothing was {done}: {error.strerror}.", hint) from None

    @contextmanager
    def _moving(self, record: Record) -> Iterator[Record]:
        self._busy.symlink_to(record.folder.relative_to(self._busy.parent))
        try:
            yield record
        finally:
            if record.is_at_rest:
                self._busy.unlink()

    def _current(self, by: str, *, apart: bool = False) -> Record:
        """This request's record, unless another has come after it or it was undone.

        What cannot be undone is kept `apart`, so that the rest of its request still can be.
        """
        record = self._record
        is_last = record and [int(record.folder.name)] == self._numbers()[-1:] and record.position != UNDONE
        if not (record and is_last and apart == bool(record.about.lost)):
            self._expire_others()
            about = About(f'"{one_line(self._request, 80)}"' if self._request else by, time.time())
            record = self._record = Record.create(self._next(), about)
        return record

    def _lose(self, record: Record, why: str) -> None:
        record.describe(replace(record.about, lost=why, size=0))
        record.discard_slots()

    def _prune(self) -> None:
        """The newest always stays. What was undone goes, since it can no longer be redone."""
        *earlier, newest = (Record(self._folder / str(number)) for number in self._numbers())
        size, count = newest.about.size, 1
        for record in reversed(earlier):
            about, position = record.about, record.position
            is_spent = position == UNDONE or (position == EMPTY and not about.lost)
            if not is_spent:
                size, count = size + about.size, count + 1
            if time.time() - about.time > limits.UNDO_TIME:
                count = limits.UNDONE_REQUESTS + 1
            if is_spent or size > limits.UNDO_SIZE or count > limits.UNDONE_REQUESTS:
                placing.remove_tree(str(record.folder))

    def _expire_others(self) -> None:
        """Histories that nothing is added to are never pruned."""
        for folder in entries(str(self._busy.parent)):
            if time.time() - os.lstat(folder).st_mtime > limits.UNDO_TIME:
                placing.remove_tree(folder)

    def _records(self) -> list[Record]:
        """Oldest first, by number: the clock may go back."""
        records = (Record(self._folder / str(number)) for number in self._numbers())
        return [record for record in records if record.position != EMPTY or record.about.lost]

    def _numbers(self) -> list[int]:
        names = os.listdir(self._folder) if self._folder.is_dir() else []
        return sorted(map(int, filter(str.isdigit, names)))

    def _next(self) -> Path:
        return self._folder / str(max(self._numbers(), default=0) + 1)


def kept_size(edits: Sequence[Edit]) -> int:
    """The bytes that undo would have to keep."""
    staying = {edit.after.slot for edit in edits if edit.after}
    replaced = (edit.before for edit in edits if edit.before and not edit.private)
    return sum(entry.size for entry in replaced if entry.slot and entry.slot not in staying)


def _was_made(change: Change) -> bool:
    """Not so where the user has taken a file away, or an object stays since git may still need it."""
    if change.verb == "deletes":
        return not ("/objects/" in change.path and os.path.lexists(change.path))
    return os.path.lexists(change.path)


def _revision(record: Record) -> Revision:
    about = record.about
    return Revision(about.request, about.time, record.changes(), record.position == UNDONE, about.lost)
