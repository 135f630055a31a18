"""What `write_file` and `edit_file` replaced, request by request, so that it can be put back."""

import hashlib
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from outgrow import files, limits
from outgrow.errors import OutgrowError
from outgrow.paths import Home


class _Change(msgspec.Struct):
    path: str
    before: bytes | None
    after: list[str]  # digests of what the request wrote there
    new_folders: int


class UndoJournal:
    """All that is written through one instance is undone together."""

    def __init__(self, home: Home, workspace: Path) -> None:
        self._folder = home.state / "undo" / _digest(os.fsencode(workspace))[:16]
        self._lock = home.lock("undo")
        self._request: Path | None = None

    def write(self, path: Path, before: bytes | None, after: bytes) -> None:
        """Change a file, recording the way back first."""
        with files.locked(self._lock):
            if not self._request:
                for old in self._requests()[: 1 - limits.UNDONE_REQUESTS]:
                    shutil.rmtree(old)
                self._request = self._folder / str(time.time_ns())
            record = self._request / f"{_digest(os.fsencode(path))[:16]}.json"
            new_folders = sum(not parent.exists() for parent in path.parents)
            change = files.read_record(record, _Change, _Change(str(path), before, [], new_folders))
            change.after.append(_digest(after))
            files.write_atomically(record, msgspec.json.encode(change), mode=files.PRIVATE)
            files.write_atomically(path, after)

    def undo(self) -> list[Path]:
        """Take back the last request that changed files in this workspace: all of it, or nothing."""
        with files.locked(self._lock):
            if not (requests := self._requests()):
                return []
            changes = [msgspec.json.decode(p.read_bytes(), type=_Change) for p in requests[-1].glob("*.json")]
            for change in changes:
                _check_untouched(change)
            # Those that made folders go last, when the folders are empty again.
            for change in sorted(changes, key=lambda change: change.new_folders):
                _restore(change)
            shutil.rmtree(requests[-1])
        return sorted(Path(change.path) for change in changes)

    def _requests(self) -> list[Path]:
        return sorted(self._folder.glob("[0-9]*"))


def _check_untouched(change: _Change) -> None:
    path = Path(change.path)
    now = path.read_bytes() if path.is_file() else None
    if path.resolve() != path or not (now is None or now == change.before or _digest(now) in change.after):
        message = f"{path} has changed since the agent wrote it, so nothing was undone."
        raise OutgrowError(message, "Move it away to keep your version, then undo again.")


def _restore(change: _Change) -> None:
    path = Path(change.path)
    if change.before is not None:
        files.write_atomically(path, change.before)
        return
    path.unlink(missing_ok=True)
    with suppress(OSError):  # a folder that holds something else by now stays
        for folder in path.parents[: change.new_folders]:
            folder.rmdir()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
