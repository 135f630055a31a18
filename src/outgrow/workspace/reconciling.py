"""Fits recorded edits to what has happened since: a new time is no edit, and git's objects are shared."""

import hashlib
import os
from collections.abc import Container, Sequence
from contextlib import suppress

from msgspec.structs import replace

from outgrow import limits
from outgrow.workspace import git, placing
from outgrow.workspace.changes import Edit, Entry
from outgrow.workspace.places import opened, parent

_DIGESTED = 64 * limits.MIB  # for each call. The rest of its files are known by size and time alone
_LEAST_COST = 16 * limits.KIB


def with_digests(edits: Sequence[Edit], slots: str) -> list[Edit]:
    """Before they are made. A repository's folder gets a digest of what they leave alone in it."""
    standing = {edit.before.slot: edit.path for edit in edits if edit.before}
    sides = [(e.path, entry) for e in edits if not e.private for entry in (e.after, e.before) if entry]
    written = {edit.path for edit in edits if edit.after or git.is_index(edit.path)}
    known: dict[str, Entry] = {}
    room = _DIGESTED
    for path, entry in sorted(sides, key=lambda side: (not git.is_index(side[0]), side[1].size)):
        if entry.slot and entry.slot not in known and path in written and not git.is_object(path):
            if (room := room - max(entry.size, _LEAST_COST)) < 0:
                break
            digest = _digest(path, standing.get(entry.slot) or f"{slots}/{entry.slot}", entry)
            known[entry.slot] = replace(entry, digests=(digest,) if digest else ())
    repositories = _repositories(edits)
    return [
        replace(edit, rest=_rest(edit.path, edits)) if edit.path in repositories else edit
        for edit in exchanged(edits, known)
    ]


def retimed(edits: Sequence[Edit]) -> dict[str, Entry]:
    """By slot, each `before` that has changed harmlessly: only in its time, or it is only to be moved."""
    found, moved = {}, {edit.after.slot for edit in edits if edit.after and edit.after.kind == "file"}
    for edit in edits:
        if not (old := edit.before) or not (old.digests or old.slot in moved or git.is_object(edit.path)):
            continue
        with suppress(PermissionError):
            if not (status := placing.status_of(edit.path)) or old.matches(status):
                continue
            now = Entry.of(status)
            if (now.kind, now.mode) != (old.kind, old.mode):
                continue
            is_same_object = not old.digests and now.size == old.size and git.is_own(edit.path)
            if is_same_object or (old.digests and _digest(edit.path, edit.path, now) in old.digests):
                found[old.slot] = replace(old, size=now.size, modified=now.modified)
            elif old.slot in moved:
                found[old.slot] = replace(old, size=now.size, modified=now.modified, digests=())
    return found


def exchanged(edits: Sequence[Edit], by_slot: dict[str, Entry]) -> list[Edit]:
    def new(entry: Entry | None) -> Entry | None:
        return entry and by_slot.get(entry.slot, entry)

    return [replace(edit, before=new(edit.before), after=new(edit.after)) for edit in edits]


def sparing(edits: Sequence[Edit], *, strict: bool) -> tuple[list[Edit], list[Edit]]:
    """The edits to make, and the removals to leave out: of objects that later work in git may need."""
    edited = {edit.path for edit in edits}
    for edit in edits if strict else ():
        if not edit.after and _is_taken_up(edit.path, edited):
            raise placing.Conflict(edit.path)
    spared: set[Edit] = set()
    present: set[Edit] = set()
    for folder, rest in ((edit.path, edit.rest) for edit in edits if edit.rest):
        inside = [edit for edit in edits if edit.path.startswith(f"{folder}/")]
        present.update(e for e in inside if not e.before and git.is_object(e.path) and os.path.isfile(e.path))
        if (removed := [edit for edit in inside if not edit.after]) and _rest(folder, edits) != rest:
            if strict and any(e.path == f"{folder}/HEAD" and os.path.lexists(e.path) for e in removed):
                raise placing.Conflict(folder)
            spared.update(edit for edit in removed if git.is_object(edit.path))
    left_out = spared | present
    return [edit for edit in edits if edit not in left_out], list(spared)


def _is_taken_up(path: str, edited: Container[str]) -> bool:
    """Whether it is a branch that has since been checked out, or packed away with the others."""
    repository, _, branch = path.partition("/.git/refs/heads/")

    def is_named_by(name: str) -> bool:
        with suppress(OSError), opened(f"{repository}/.git/{name}") as file:
            return os.fsencode(f" refs/heads/{branch}\n") in file.read()
        return False

    if not branch or any(f"{repository}/.git/{name}" in edited for name in ("HEAD", "packed-refs")):
        return False
    if is_named_by("packed-refs"):
        return not os.path.lexists(path)
    return is_named_by("HEAD") and f"{repository}/.git/logs/HEAD" not in edited  # or it is a first commit


def _repositories(edits: Sequence[Edit]) -> set[str]:
    """Those that gain or lose objects, or come or go."""
    paths = {edit.path for edit in edits if not edit.private}
    return {
        folder
        for folder in {parent(path) for path in paths if path.endswith(("/objects", "/lfs"))}
        if f"{folder}/HEAD" in paths or os.path.lexists(f"{folder}/HEAD")
    }


def _rest(repository: str, edits: Sequence[Edit]) -> str:
    """Whatever names an object lies outside the stores: refs, their logs, indexes and the like."""
    edited, found = {edit.path for edit in edits}, []
    for folder, folders, names in os.walk(repository):
        if folder == repository:
            folders[:] = set(folders) - {"objects", "lfs", "modules"}
        for path in {f"{folder}/{name}" for name in names if not name.startswith(".outgrow-")} - edited:
            with suppress(OSError):
                status = os.lstat(path)
                found.append((path, status.st_size, status.st_mtime_ns))
    return hashlib.sha256(ascii(sorted(found)).encode()).hexdigest()


def _digest(path: str, file: str, entry: Entry) -> str:
    """Of the file that holds the path's entry. Empty where it cannot be read."""
    with suppress(OSError):
        if entry.kind == "link":
            return hashlib.sha256(os.fsencode(os.readlink(file))).hexdigest()
        if entry.kind == "file":
            if git.is_index(path) and (staged := git.index_of(file)) is not None:
                return hashlib.sha256(repr(staged).encode()).hexdigest()
            with opened(file) as stream:
                return hashlib.file_digest(stream, "sha256").hexdigest()
    return ""
