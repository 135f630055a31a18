"""Reads what format 1 kept for undo: the old bytes of each file, and digests of the new ones."""

import os
from pathlib import Path

import msgspec

from outgrow import files
from outgrow.workspace import placing
from outgrow.workspace.changes import Edit, Entry
from outgrow.workspace.record import About, Record


class _Written(msgspec.Struct):
    path: str
    before: bytes | None
    after: list[str]
    new_folders: int


def convert(old: Path, new: Path) -> None:
    """One request. Its folder is named for the time."""
    draft = new.with_name("converting")
    placing.remove_tree(str(draft))
    record = Record.create(draft, About("an earlier request", int(old.name) / 1e9))
    (slots := draft / "0").mkdir()
    edits: dict[str, Edit] = {}
    for number, file in enumerate(old.glob("*.json")):
        written = files.read_record(file, _Written, _Written("", None, [], 0))
        path = Path(written.path)
        mode = path.stat().st_mode & 0o777 if path.is_file() else 0o644
        before = None
        if written.before is not None:
            files.write_atomically(slots / f"old{number}", written.before, mode=mode)
            before = Entry.of(os.lstat(slots / f"old{number}"), f"old{number}")
        after = Entry("file", mode, 0, 0, f"new{number}", digests=tuple(written.after))
        edits[str(path)] = Edit(str(path), before, after)
        for folder in map(str, path.parents[: written.new_folders]):
            edits[folder] = Edit(folder, None, Entry("folder", 0o755, 0, int(old.name)))
    record.store(0, sorted(edits.values(), key=lambda edit: edit.path.split("/")))
    (draft / "at.-1").rename(draft / "at.1")
    draft.rename(new)
    placing.remove_tree(str(old))
