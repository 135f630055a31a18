"""What one request changed, on disk, and the way from any point in it to any other.

Call `k` has its edits in `k.json` and its slots in `k/`. Position `2k` is just before that call and
`2k + 1` just after it. A marker's name holds the position, so that it can change on a full disk:
`at.POSITION` at rest, and `moving.POSITION.ORIGIN` on the way, from where a crash leads back to ORIGIN.
"""

import json
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Struct

from outgrow import files
from outgrow.errors import OutgrowError
from outgrow.events import Change
from outgrow.workspace import placing, reconciling
from outgrow.workspace.changes import Edit, changes_in, combined

EMPTY, UNDONE = -1, 0


class About(Struct, frozen=True):
    request: str
    time: float
    lost: str = ""  # why it cannot be undone
    size: int = 0  # of what is kept


class Record:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def create(cls, folder: Path, about: About) -> "Record":
        record = cls(folder)
        record.describe(about)
        (folder / f"at.{EMPTY}").touch()
        return record

    @cached_property
    def about(self) -> About:
        return files.read_record(self.folder / "about.json", About, About("", 0))

    def describe(self, about: About) -> None:
        files.write_atomically(self.folder / "about.json", msgspec.json.encode(about), durable=False)
        self.about = about

    @property
    def position(self) -> int:
        return int(self._marker().split(".")[1])

    @property
    def is_at_rest(self) -> bool:
        return self._marker().startswith("at.")

    @property
    def calls(self) -> int:
        return sum(name.endswith(".json") and name[0].isdigit() for name in os.listdir(self.folder))

    def edits(self, call: int) -> list[Edit]:
        path = self.folder / f"{call}.json"
        try:
            return msgspec.convert(json.loads(path.read_bytes()), list[Edit])
        except ValueError as error:
            raise OutgrowError(f"{path} is damaged: {error}.", f"Delete {self.folder}.") from None

    def changes(self, *, backward: bool = False) -> tuple[Change, ...]:
        calls = [self.edits(call) for call in range(self.calls)]
        if backward:
            calls = [[edit.reversed() for edit in edits] for edits in reversed(calls)]
        return changes_in(combined(calls))

    def add(self, edits: Sequence[Edit], slots: str) -> None:
        """Make one more call's changes: all of them, or none."""
        call = (self.position + 1) // 2
        self._forget_from(call)
        os.rename(slots, self.folder / str(call))
        self.store(call, reconciling.with_digests(edits, f"{self.folder}/{call}"))
        self._travel(2 * call + 1, private=True)

    def store(self, call: int, edits: Sequence[Edit]) -> None:
        plan = json.dumps(
            msgspec.to_builtins(edits)
        ).encode()  # msgspec's own refuses names that are not UTF-8
        files.write_atomically(self.folder / f"{call}.json", plan, mode=files.PRIVATE)

    def undo(self) -> None:
        self._travel(UNDONE, private=False)

    def redo(self) -> None:
        self._travel(2 * self.calls - 1, private=False)

    def recover(self) -> None:
        """Go back to where an unfinished journey began."""
        state, *numbers = self._marker().split(".")
        if state == "moving":
            origin = int(numbers[1])
            self._walk(origin, origin, private=numbers[2] == "1", strict=False)
            self._mark(f"at.{origin}")
        if self.position != UNDONE:
            self._forget_from((self.position + 1) // 2)

    def discard_slots(self) -> None:
        for call in range(self.calls):
            placing.remove_tree(str(self.folder / str(call)))

    def _travel(self, goal: int, *, private: bool) -> None:
        try:
            self._walk(goal, self.position, private=private, strict=True)
            self._mark(f"at.{goal}")
        except BaseException:
            self.recover()
            raise

    def _walk(self, goal: int, origin: int, *, private: bool, strict: bool) -> None:
        """The way back, which is not `strict`, first finishes whatever step it starts in."""
        position = self.position

        def mark(position: int) -> None:
            self._mark(f"moving.{position}.{origin}.{private:d}")

        def away_from(position: int) -> tuple[list[Edit], str]:
            edits = [edit for edit in self.edits(position // 2) if private or not edit.private]
            return [e.reversed() if position % 2 else e for e in edits], f"{self.folder}/{position // 2}"

        if not strict and (position == goal or (goal > position) == (position % 2 == 1)):
            placing.put_in(*away_from(position ^ 1), strict=False)
        while position != goal:
            following = position + (1 if goal > position else -1)
            if following // 2 == position // 2:
                edits, slots = away_from(position)
                is_new = strict and private  # so nothing has happened since
                if strict and not is_new and (retimed := reconciling.retimed(edits)):
                    self.store(position // 2, reconciling.exchanged(self.edits(position // 2), retimed))
                    edits = reconciling.exchanged(edits, retimed)
                edits, spared = (edits, []) if is_new else reconciling.sparing(edits, strict=strict)
                if strict:
                    placing.check(edits)
                    placing.copy_out(spared, slots)  # git may have pruned them by the time of a redo
                mark(position)
                placing.take_out(edits, slots, strict=strict)
                mark(following)
                placing.put_in(edits, slots, strict=strict)
            position = following

    def _forget_from(self, call: int) -> None:
        (self.folder / f"{call}.json").unlink(missing_ok=True)
        placing.remove_tree(str(self.folder / str(call)))

    def _marker(self) -> str:
        markers = (name for name in os.listdir(self.folder) if name.startswith(("at.", "moving.")))
        return next(markers, f"at.{EMPTY}")

    def _mark(self, name: str) -> None:
        os.rename(self.folder / self._marker(), self.folder / name)
