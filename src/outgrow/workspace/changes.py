"""A set of changes to files, as data and in words."""

import os
import re
import stat
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, Self

from msgspec import Struct
from msgspec.structs import replace

from outgrow import limits
from outgrow.events import Change, Verb
from outgrow.text import counted, diff, encodable, visible
from outgrow.workspace.places import opened, parent, within

Kind = Literal["file", "link", "folder", "other"]
_KINDS: dict[int, Kind] = {stat.S_IFREG: "file", stat.S_IFLNK: "link", stat.S_IFDIR: "folder"}
_VERBS: tuple[Verb, ...] = ("creates", "changes", "moves", "deletes")
_ANY_BYTE = "surrogateescape"  # text in another encoding has a diff too
_RECORDS = "git's own records"
# What git writes as it works. Whatever else lies in its folder, such as a hook or a setting, is told by name.
_RECORD = re.compile(
    r"""(?x) (?P<folder>.*?/\.git) (/modules/.+ | /worktrees/[^/]+)?
    / (objects|refs|reftable|logs|lfs|rr-cache|sequencer|rebase-merge|rebase-apply
       |index|packed-refs|info/refs|shallow|[A-Z_]+) (/|$)"""
)
_VITAL = ("/.git", "/.git/HEAD", "/.git/objects", "/.git/refs")  # a repository comes and goes with these


class Entry(Struct, frozen=True, omit_defaults=True):
    """What stands at a path. While it does not, it waits in its `slot`, a file beside the record."""

    kind: Kind
    mode: int
    size: int
    modified: int
    slot: str = ""
    in_place: bool = False  # it has other names, so its bytes are written and its inode stays
    digests: tuple[str, ...] = ()  # by which it is known once its time has changed

    @classmethod
    def of(cls, status: os.stat_result, slot: str = "") -> Self:
        kind = _KINDS.get(stat.S_IFMT(status.st_mode), "other")
        return cls(
            kind, stat.S_IMODE(status.st_mode), status.st_size, status.st_mtime_ns, slot * (kind != "folder")
        )

    @property
    def is_folder(self) -> bool:
        return self.kind == "folder"

    def matches(self, status: os.stat_result | None) -> bool:
        now = status and Entry.of(status)
        if not now or now.kind != self.kind:
            return False
        return self.is_folder or (now.size, now.modified, now.mode) == (self.size, self.modified, self.mode)


class Edit(Struct, frozen=True, omit_defaults=True):
    """One path, before and after. A move is two edits that share a slot."""

    path: str
    before: Entry | None = None
    after: Entry | None = None
    private: bool = False  # in a tool's own state: neither shown nor undone
    rest: str = ""  # of a git repository's folder: a digest of what the call left alone in it

    @property
    def is_passage(self) -> bool:
        """A folder that stays as it is, on the way to a change."""
        before, after = self.before, self.after
        return bool(before and after and before.is_folder and after.is_folder and before.mode == after.mode)

    def reversed(self) -> "Edit":
        return Edit(self.path, self.after, self.before, self.private, self.rest)


def combined(calls: Iterable[Sequence[Edit]]) -> list[Edit]:
    """What several calls' edits come to: a file that is moved twice is one move."""
    net: dict[str, Edit] = {}
    for edits in calls:
        earlier = ((edit.before, net[edit.path].after) for edit in edits if edit.path in net)
        same = {now.slot: then.slot for now, then in earlier if now and then}
        for edit in edits:
            after = edit.after and replace(edit.after, slot=same.get(edit.after.slot, edit.after.slot))
            net[edit.path] = replace(net.get(edit.path, edit), after=after)

    def bare(entry: Entry | None) -> Entry | None:
        return entry and replace(entry, digests=())

    return [edit for edit in net.values() if bare(edit.before) != bare(edit.after)]


def changes_in(edits: Iterable[Edit]) -> tuple[Change, ...]:
    shown = [edit for edit in edits if not edit.private and not edit.is_passage]
    sources = {edit.before.slot: edit.path for edit in shown if edit.before and edit.before.slot}
    moved = {edit.after.slot for edit in shown if edit.after and edit.after.slot in sources}
    found = []
    for edit in shown:
        before, after = (None if edit.before and edit.before.slot in moved else edit.before), edit.after
        if after and after.slot in moved:
            found.append(Change("moves", edit.path, sources[after.slot], replaces=bool(before)))
        elif before and after and before.is_folder == after.is_folder:
            found.append(Change("changes", edit.path, is_folder=after.is_folder))
        else:
            found += [Change("deletes", edit.path, is_folder=before.is_folder)] if before else []
            found += [Change("creates", edit.path, is_folder=after.is_folder)] if after else []
    return tuple(found)


def summary(changes: Sequence[Change]) -> str:
    """Such as "Moves 195 files"."""
    others, records = _apart(changes)
    parts = _amounts(others) + [f"changes {_RECORDS}"] * bool(records)
    return ", ".join(parts).capitalize() or "Changes nothing"


def listing(changes: Sequence[Change], workspace: str, most: int | None = limits.LISTED_CHANGES) -> str:
    """A line each, deletions first. Git's records share one, as does a repository that comes or goes."""
    (others, records), whole = _apart(changes), _whole_repositories(changes)
    lines: Counter[str] = Counter()
    for change in sorted(others, key=lambda change: -_VERBS.index(change.verb)):
        repository, _, inside = change.path.partition("/.git/")
        inside *= repository in whole
        path = f"{repository}/.git" if inside else change.path
        source = f"{name_of(change.source, workspace)} -> " if change.source and not inside else ""
        ending = "/" if change.is_folder or inside else ", replacing it" * change.replaces
        lines[f"{change.verb:8}{source}{name_of(path, workspace)}{ending}"] += 1
    told = [line + f" ({counted(count, 'file')})" * (count > 1) for line, count in lines.items()]
    told += [f"changes {name_of(folder, workspace)}/ ({_RECORDS})" for folder in records]
    # Many deletions must not crowd out that something is created too.
    firsts = {line.split()[0]: line for line in reversed(told)}.values()
    shown = [line for place, line in enumerate(told) if not most or place < most or line in firsts]
    return "\n".join(shown + [f"… and {len(told) - len(shown):,} more"] * (len(shown) < len(told)))


def differences(
    edits: Sequence[Edit], workspace: str, find: Callable[[str, Entry], str | None], *, raw: bool = False
) -> str:
    """A unified diff. `find` gives the file that now holds an entry of a path, if any does.

    Git's records are only counted, unless `raw`.
    """
    changes = changes_in(edits)
    others, records = (changes, {}) if raw else _apart(changes)
    rewritten = {change.path for change in others if not change.source and not change.is_folder}
    parts = [
        f"{name_of(folder, workspace)}/ ({_RECORDS}): {', '.join(_amounts(inside))}"
        for folder, inside in records.items()
    ]
    room = limits.DIFF_SIZE
    for edit in edits:
        if edit.path not in rewritten:
            continue
        name, before, after = name_of(edit.path, workspace), edit.before, edit.after
        if room < 0:
            return "\n".join([*parts, f"[the diff stops before {name}, at its limit]"])
        old, new = (text_of(edit.path, entry, find, _ANY_BYTE) for entry in (before, after))
        if before and after and before.mode != after.mode:
            parts.append(f"{name}: mode {before.mode:o} -> {after.mode:o}")
        if old is None or new is None:
            sizes = (counted(entry.size, "byte") if entry else "nothing" for entry in (before, after))
            parts += [f"{name}: {' -> '.join(sizes)}"] * ("/.git/" not in edit.path)
        else:
            is_touched = before and after and old == new and before.mode == after.mode
            lines = diff(old, new, name).encode(errors=_ANY_BYTE).decode(errors="backslashreplace")
            parts.append(f"{name}: the same text, with a new time" if is_touched else lines)
            room -= len(old) + len(new)
    return "\n".join(filter(None, parts))


def name_of(path: str, workspace: str) -> str:
    """On one line, whatever it holds."""
    name = (path[len(workspace) :].lstrip("/") or ".") if within(path, [workspace]) else path
    return visible(encodable(name).replace("\n", "\\n"))


def text_of(
    path: str, entry: Entry | None, find: Callable[[str, Entry], str | None], errors: str = "strict"
) -> str | None:
    """None where it is not text, or too large. `errors` is as for `bytes.decode`."""
    if not entry or entry.is_folder:
        return ""
    if not (file := find(path, entry)) or entry.size > limits.DIFF_SIZE or entry.kind == "other":
        return None
    try:
        if entry.kind == "link":
            return f"a link to {encodable(os.readlink(file))}\n"
        with opened(file) as stream:
            text = stream.read(limits.DIFF_SIZE).decode(errors=errors)
    except (OSError, UnicodeDecodeError):
        return None
    return None if "\0" in text else text


def _amounts(changes: Sequence[Change]) -> list[str]:
    counts = Counter((change.verb, change.is_folder) for change in changes)
    counts["deletes", False] += sum(change.replaces for change in changes)
    parts = []
    for verb in _VERBS:
        nouns = (("file", counts[verb, False]), ("folder", counts[verb, True]))
        if amounts := [counted(number, noun) for noun, number in nouns if number]:
            parts.append(f"{verb} {' and '.join(amounts)}")
    return parts


def _apart(changes: Sequence[Change]) -> tuple[list[Change], dict[str, list[Change]]]:
    """The changes to tell of, and by `.git` folder those that are only git's record keeping."""
    whole, others, records = _whole_repositories(changes), [], dict[str, list[Change]]()
    for change in _telling(changes):
        found = _RECORD.match(change.source or change.path) and _RECORD.match(change.path)
        if found and parent(found["folder"]) not in whole:
            records.setdefault(found["folder"], []).append(change)
        else:
            others.append(change)
    return others, records


def _whole_repositories(changes: Sequence[Change]) -> set[str]:
    """The working trees whose repository is made, moved or lost."""
    paths = (path for change in changes if change.verb != "changes" for path in (change.path, change.source))
    return {path.rpartition("/.git")[0] for path in paths if path.endswith(_VITAL)}


def _telling(changes: Sequence[Change]) -> list[Change]:
    """A folder counts only where no change in it does."""
    holders = {parent(path) for change in changes for path in (change.path, change.source)}
    return [c for c in changes if not c.is_folder or c.verb == "changes" or c.path not in holders]
