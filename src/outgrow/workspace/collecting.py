"""Works out from a stage what its call has changed. All of the call's processes have ended by then."""

import hashlib
import os
import stat
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from outgrow import limits
from outgrow.workspace import git, in_use, placing
from outgrow.workspace.changes import Edit, Entry
from outgrow.workspace.places import is_channel, opened, parent, within
from outgrow.workspace.stage import DOUBLED_MODE, OPAQUE, Stage

_CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"})
_CLOCK_TICK = 20_000_000  # nanoseconds by which a file's time may lag
_LONGEST_PATH = 3_000  # near the kernel's limit, a secret could be neither found nor hidden
_SET_ID = stat.S_ISUID | stat.S_ISGID
_ORIGIN = "user.overlay.origin"  # the overlay gives it to each file that it copies, but for hard links
_FORMER_TIMES = "user.outgrow.times."  # noted in the sandbox, by inside/times.py
_OWN_ATTRIBUTES = ("user.overlay.", _FORMER_TIMES)


class Unappliable(Exception):
    """The changes cannot be made, because of this path."""

    def __init__(self, path: str, reason: str) -> None:
        self.path = path
        self.reason = reason


class Staged:
    """The edits, outermost first, with each new file moved to its slot."""

    def __init__(self, stage: Stage, *, keep_caches: bool = False) -> None:
        self.stage = stage
        self.slots = f"{stage.folder}/slots"
        self.hidden_moves: dict[str, str] = {}  # where each hidden file has gone
        self._old: dict[str, os.stat_result] = {}
        self._new: dict[str, tuple[os.stat_result, str]] = {}  # with the staged file
        self._private: set[str] = set()
        self._remade: set[str] = set()  # folders that have taken the place of others
        for layer in stage.layers:
            known = {*self._old, *self._new}
            try:
                self._compare(layer.root, layer.upper, _status(layer.root), replaced=False)
            except (OSError, RecursionError) as error:
                reason = error.strerror if isinstance(error, OSError) else "folders are nested too deeply"
                raise Unappliable(layer.root, f"could not be compared: {reason}") from None
            if layer.root not in self._old and not os.listdir(layer.upper):
                del self._new[layer.root]  # it was only offered
            if layer.private:
                self._private |= {*self._old, *self._new} - known
        # Holes count too: they are read to compare files, and filled in a copy to another disk.
        if (
            sum(s.st_size for s, _ in self._new.values() if s.st_ino not in stage.stand_ins)
            > limits.STAGED_SIZE
        ):
            raise Unappliable(
                stage.layers[0].root, f"would pass the limit of {limits.STAGED_SIZE:,} staged bytes"
            )
        self.edits = self._with_passages(self._edits(keep_caches))
        self._standing = {edit.before.slot: edit.path for edit in self.edits if edit.before}
        self._fill_slots()

    def check_current(self) -> None:
        """Nothing may be replaced that has changed since the call began, nor a database that is open."""
        for edit in self.edits:
            # A folder that was moved here meanwhile holds files that look old.
            if edit.before and not (edit.before.is_folder and edit.after and edit.after.is_folder):
                with suppress(PermissionError):
                    now = placing.status_of(edit.path)
                    if not now or not edit.before.matches(now) or self._is_newer(now):
                        raise Unappliable(edit.path, "was changed by someone else meanwhile")
            if objection := in_use.objection(edit):
                raise Unappliable(edit.path, objection)

    def find(self, path: str, entry: Entry) -> str:
        """The file that holds it now: one that is moved is still where it was."""
        return self._standing.get(entry.slot) or f"{self.slots}/{entry.slot}"

    def flush(self) -> None:
        new = (edit.after for edit in self.edits if edit.after and edit.after.kind == "file")
        placing.flush([f"{self.slots}/{entry.slot}" for entry in new if entry.slot.startswith("new")])

    def _is_newer(self, status: os.stat_result) -> bool:
        return self.stage.began < status.st_ctime_ns <= time.time_ns()

    def _compare(self, path: str, staged: str, old: os.stat_result | None, replaced: bool) -> None:
        """`old` is None below anything but a real folder, so that no link is looked through."""
        if len(os.fsencode(path)) > _LONGEST_PATH:
            raise Unappliable(f"{path[:200]}…", "is too long a path")
        new = os.lstat(staged)
        was_folder = old is not None and stat.S_ISDIR(old.st_mode)
        source = self.stage.stand_ins.get(new.st_ino, ("",))[0]
        if is_channel(new) and source == path:
            return  # the real one stays, whatever its program has done with it meanwhile
        if not stat.S_ISDIR(new.st_mode):
            if old:
                self._remove(path, old)
            # A deletion is a device here. New pipes and sockets end with their call.
            if stat.S_ISREG(new.st_mode) or stat.S_ISLNK(new.st_mode) or source:
                self._new[path] = new, staged
            return
        self._new[path] = new, staged
        if old:
            self._old[path] = old
        if ~new.st_mode & stat.S_IRWXU:
            os.chmod(staged, 0o700)
        names, inside = os.listdir(staged), path.rstrip("/")
        replaced = replaced or (OPAQUE in os.listxattr(staged) and os.getxattr(staged, OPAQUE) == b"y")
        if was_folder and replaced:
            self._remade.add(path)
        for name in names:
            child = f"{inside}/{name}"
            self._compare(child, f"{staged}/{name}", _status(child) if was_folder else None, replaced)
        for name in set(os.listdir(path)).difference(names) if path in self._remade else ():
            self._remove(f"{inside}/{name}", os.lstat(f"{inside}/{name}"))

    def _remove(self, path: str, old: os.stat_result) -> None:
        self._old[path] = old
        for name in os.listdir(path) if stat.S_ISDIR(old.st_mode) else ():
            self._remove(f"{path}/{name}", os.lstat(f"{path}/{name}"))

    def _edits(self, keep_caches: bool) -> list[Edit]:
        own = os.urandom(4).hex()  # a slot also names a draft in the user's folder
        before = {path: Entry.of(old, f"old{n}-{own}") for n, (path, old) in enumerate(self._old.items())}
        after: dict[str, Entry] = {}
        for number, (path, (new, staged)) in enumerate(self._new.items()):
            entry = Entry.of(new, f"new{number}-{own}")
            if new.st_ino in self.stage.stand_ins:
                after[path] = before[self._hidden_source(path, new)]
                continue
            if entry.kind == "file":
                old = self._old.get(path)
                if not new.st_mode & stat.S_IRUSR:
                    os.chmod(staged, 0o600)
                if new.st_mode & _SET_ID:
                    entry = replace(entry, mode=entry.mode & ~_SET_ID)
                if old and old.st_nlink > 1 and self._is_same_file(path):
                    entry, before[path] = replace(entry, in_place=True), replace(before[path], in_place=True)
            after[path] = before[path] if self._is_unchanged(path, before.get(path), entry) else entry
        for path in [path for path in after if after[path] is before.get(path)]:
            del before[path], after[path]
        if not keep_caches:
            self._drop_checkpoints(before, after)
        self._recognise_moves(before, after)
        self._share_times(before, after)
        self._check_hard_links(before, after)
        self._check_renamed_links(before, after)
        paths = sorted({*before, *after}, key=lambda path: path.split("/"))
        edits = [Edit(path, before.get(path), after.get(path), path in self._private) for path in paths]
        return edits if keep_caches else self._without_caches(edits)

    def _drop_checkpoints(self, before: dict[str, Entry], after: dict[str, Entry]) -> None:
        """To read a database that is in use, and close it, is no change."""
        for log in [path for path in before if path.endswith("-wal") and path not in after]:
            if (path := log[:-4]) in after and in_use.is_checkpoint(path, self._new[path][1]):
                for each in (path, log, f"{path}-shm"):
                    before.pop(each, None)
                    after.pop(each, None)

    def _share_times(self, before: dict[str, Entry], after: dict[str, Entry]) -> None:
        """Where several names of one file were only touched, the last time that was set holds for all."""
        names: dict[int, list[str]] = defaultdict(list)
        for path in (path for path, entry in after.items() if entry.in_place):
            names[self._old[path].st_ino].append(path)
        for paths in (paths for paths in names.values() if len(paths) > 1):
            if all(_digest(path, before[path]) == _digest(self._new[path][1], after[path]) for path in paths):
                last = max((self._new[path][0] for path in paths), key=lambda status: status.st_ctime_ns)
                for path in paths:
                    after[path] = replace(after[path], modified=last.st_mtime_ns)
                    os.utime(self._new[path][1], ns=(last.st_atime_ns, last.st_mtime_ns))

    def _check_hard_links(self, before: dict[str, Entry], after: dict[str, Entry]) -> None:
        """The overlay takes the names of one file for separate files."""
        written = {self._old[path].st_ino: path for path, entry in after.items() if entry.in_place}
        kept = {entry.slot for entry in after.values()}
        for path, entry in before.items() if written else ():
            if (other := written.get(self._old[path].st_ino, path)) == path:
                continue
            if entry.slot in kept or (entry.in_place and not self._are_alike(path, other, after)):
                raise Unappliable(path, "is a hard link to a file that the call also changed by another name")

    def _check_renamed_links(self, before: dict[str, Entry], after: dict[str, Entry]) -> None:
        """One that was also written to would arrive as a new file, and leave its other names behind."""
        kept = {entry.slot for entry in after.values()}
        gone = {
            old.st_atime_ns: path
            for path, entry in before.items()
            if entry.kind == "file"
            and (old := self._old[path]).st_nlink > 1
            and not (path in after or entry.slot in kept)
        }
        for path, entry in after.items() if gone else ():
            new, staged = self._new[path]
            is_written = entry.kind == "file" and entry.modified > self.stage.began - _CLOCK_TICK
            if is_written and new.st_atime_ns in gone and _ORIGIN not in os.listxattr(staged):
                reason = "is a hard link, so it takes one call to change it and another to rename it"
                raise Unappliable(gone[new.st_atime_ns], reason)

    def _are_alike(self, one: str, other: str, after: dict[str, Entry]) -> bool:
        contents = {_digest(self._new[path][1], after[path]) for path in (one, other)}
        return len(contents) == 1 and after[one].matches(os.lstat(self._new[other][1]))

    def _is_same_file(self, path: str) -> bool:
        """Written to, and not replaced: the overlay copies the time of access, and never touches it."""
        old, (new, staged) = self._old[path], self._new[path]
        if parent(path) in self._remade or _ORIGIN in os.listxattr(staged):
            # It has come from elsewhere, though it may be another of its names, as when snapshots rotate.
            entry = Entry.of(old)
            return entry.matches(new) and _digest(path, entry) == _digest(staged, entry)
        accessed, modified, size = new.st_atime_ns, new.st_mtime_ns, new.st_size
        # Git touches objects that it shares with a clone, which is no reason to ask about the clone.
        if not git.is_object(path):
            with suppress(OSError, ValueError):
                accessed, modified, size = map(
                    int, os.getxattr(staged, f"{_FORMER_TIMES}{new.st_ino}").split()
                )
        is_written = modified > self.stage.began - _CLOCK_TICK
        is_untouched = (old.st_size, old.st_mtime_ns) == (size, modified)
        return stat.S_ISREG(old.st_mode) and old.st_atime_ns == accessed and (is_written or is_untouched)

    def _hidden_source(self, path: str, double: os.stat_result) -> str:
        source, real = self.stage.stand_ins[double.st_ino]
        # Once it is readable, a copy or an archive would hold its zeros, and pass for the real thing.
        now = double.st_size, double.st_mtime_ns, double.st_mode & (stat.S_IRUSR | DOUBLED_MODE)
        is_intact = is_channel(double) or now == (real.st_size, real.st_mtime_ns, real.st_mode & DOUBLED_MODE)
        if not is_intact or double.st_nlink != 2 or source not in self._old:
            raise Unappliable(source, "is hidden: it can be moved or deleted, but not changed or copied")
        if path != source:
            self.hidden_moves[source] = path
        return source

    def _is_unchanged(self, path: str, old: Entry | None, new: Entry) -> bool:
        """Opening a file for writing stages it, whether or not anything is written."""
        status, staged = self._new[path]
        if not old or new.is_folder or (old.kind, old.mode) != (new.kind, new.mode):
            return False
        if git.is_index(path) and new.kind == "file":
            return git.is_same_index(path, staged)
        is_alike = (old.size, old.modified) == (new.size, new.modified) and status.st_nlink == 1
        return is_alike and not self._is_hidden(path) and _digest(path, old) == _digest(staged, new)

    def _is_hidden(self, path: str) -> bool:
        return within(path, self.stage.covered)

    def _recognise_moves(self, before: dict[str, Entry], after: dict[str, Entry]) -> None:
        """A new file with the bytes, mode and time of one that has gone is that file."""

        def outline(path: str, entry: Entry) -> object:
            return entry.kind, entry.size, entry.modified, entry.mode, path in self._private

        def is_plain(entry: Entry) -> bool:
            return entry.kind in ("file", "link") and not entry.in_place

        arrived = {p: e for p, e in after.items() if is_plain(e) and self._new[p][0].st_nlink == 1}
        outlines = {outline(path, entry) for path, entry in arrived.items()}
        gone: dict[object, list[str]] = defaultdict(list)
        for path, entry in before.items():
            if is_plain(entry) and outline(path, entry) in outlines and not self._is_hidden(path):
                gone[outline(path, entry), _digest(path, entry)].append(path)
        outlines = {outline(path, before[path]) for paths in gone.values() for path in paths}
        for path, entry in arrived.items():
            if outline(path, entry) in outlines:
                sources = gone[outline(path, entry), _digest(self._new[path][1], entry)]
                name = f"/{os.path.basename(path)}"
                if sources:
                    sources.remove(source := next((s for s in sources if s.endswith(name)), sources[0]))
                    after[path] = before[source]

    def _without_caches(self, edits: list[Edit]) -> list[Edit]:
        """A cache that has only been filled is no change. One that was moved or cleared is."""
        moved = {edit.after.slot for edit in edits if edit.after and edit.after.slot.startswith("old")}
        caches = {edit.path: cache for edit in edits if (cache := self._cache_of(edit))}
        # pytest-benchmark makes this folder at every run. What is saved in it is no cache.
        made = {edit.path for edit in edits if not edit.before and edit.path.endswith("/.benchmarks")}
        caches |= {path: path for path in made - {parent(edit.path) for edit in edits}}
        meant = {
            caches.get(edit.path)
            for edit in edits
            if not edit.after or edit.after.slot in moved or (edit.before and edit.before.slot in moved)
        }
        return [edit for edit in edits if edit.path not in caches or caches[edit.path] in meant]

    def _cache_of(self, edit: Edit) -> str:
        if edit.path.endswith(("-shm", "-wal")) and edit.after and os.path.isfile(edit.path[:-4]):
            is_idle = edit.path.endswith("-shm") or not (edit.after.size or edit.before)
            return edit.path if is_idle and in_use.is_database(edit.path[:-4]) else ""
        names = edit.path.split("/")
        depth = next((depth for depth, name in enumerate(names) if name in _CACHES), 0)
        cache = "/".join(names[: depth + 1])
        return cache if any(within(parent(cache), [layer.root]) for layer in self.stage.layers) else ""

    def _with_passages(self, edits: list[Edit]) -> list[Edit]:
        """Less the folders that lead to no change."""
        needed = {above for edit in edits if not edit.is_passage for above in _upward(edit.path)}
        return [edit for edit in edits if edit.path in needed]

    def _fill_slots(self) -> None:
        if self.edits:
            os.mkdir(self.slots)
        for edit in self.edits:
            if (entry := edit.after) and entry.slot.startswith("new"):
                os.rename(self._new[edit.path][1], slot := f"{self.slots}/{entry.slot}")
                if entry.kind == "file":
                    os.chmod(slot, 0o600)
                    for name in os.listxattr(slot):
                        if name.startswith(_OWN_ATTRIBUTES):
                            os.removexattr(slot, name)
                    os.chmod(slot, entry.mode)


def _upward(path: str) -> Iterator[str]:
    while path:
        yield path
        path = parent(path)


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except FileNotFoundError:
        return None


def _attributes(file: int) -> frozenset[tuple[str, bytes]]:
    """The extended ones that a user can set, less the stage's own."""
    try:
        names = [name for name in os.listxattr(file) if name.startswith("user.")]
    except OSError:  # the file system has none
        names = []
    return frozenset(
        (name, os.getxattr(file, name)) for name in names if not name.startswith(_OWN_ATTRIBUTES)
    )


def _digest(path: str, entry: Entry) -> object:
    try:
        if entry.kind == "link":
            return os.readlink(path)
        with opened(path) as file:
            return hashlib.file_digest(file, "sha256").digest(), _attributes(file.fileno())
    except OSError:
        return object()  # like nothing else
