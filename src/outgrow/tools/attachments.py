"""Text too long for a prompt goes into a file that tools can read. The model gets its path and both ends."""

import fcntl
import io
import itertools
import os
import re
import shutil
from pathlib import Path
from typing import IO

from outgrow import files, limits
from outgrow.errors import OutgrowError
from outgrow.paths import Home

_END = 600  # bytes shown of each end


class Attachments:
    """Each instance has its own folder, locked while it lives so that others can sweep up after a crash."""

    def __init__(self, home: Home) -> None:
        self.folder = home.state / "attachments" / os.urandom(3).hex()
        self._numbers = itertools.count(1)
        self._lock: int | None = None

    def of_text(self, text: str, label: str) -> str:
        return text if len(text) <= limits.INLINE_CHARS else self._kept(b"", io.BytesIO(text.encode()), label)

    def of_stream(self, stream: IO[bytes]) -> str:
        head = stream.read(limits.INLINE_CHARS + 1)
        text = head.decode("utf-8-sig", errors="replace")
        if len(head) <= limits.INLINE_CHARS and "\ufffd" not in text and "\0" not in text:
            return text
        return self._kept(head, stream, "input")

    def named_in(self, text: str) -> list[str]:
        return re.findall(rf"{re.escape(str(self.folder))}/\w+-\d+\.txt", text)

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        if self._lock is not None:
            self.folder.with_suffix(".lock").unlink(missing_ok=True)
            os.close(self._lock)
            self._lock = None

    def _kept(self, head: bytes, rest: IO[bytes], label: str) -> str:
        path = self.folder / f"{label}-{next(self._numbers)}.txt"
        with files.writing(path), os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o400), "w+b") as file:
            self._claim()
            size = file.write(head)
            while chunk := rest.read(limits.MIB):
                size += file.write(chunk)
                if size > limits.ATTACHMENT_SIZE:
                    message = f"The input is larger than the limit of {limits.ATTACHMENT_SIZE:,} bytes."
                    raise OutgrowError(message, "Save it in the workspace and name the file instead.")
            file.flush()
            first, last = (os.pread(file.fileno(), _END, at) for at in (0, max(_END, size - _END)))
        ends = (first + b"\n[...]\n" + last).decode("utf-8-sig", errors="replace")
        return f"[{size:,} bytes, kept in the file {path}, which tools can open. Its two ends:]\n{ends}"

    def _claim(self) -> None:
        if self._lock is not None:
            return
        with files.locked(self.folder.parent.with_suffix(".lock")):
            for lock in self.folder.parent.glob("*.lock"):
                _sweep(lock)
            self._lock = os.open(self.folder.with_suffix(".lock"), os.O_RDWR | os.O_CREAT, files.PRIVATE)
            fcntl.flock(self._lock, fcntl.LOCK_EX)


def _sweep(lock: Path) -> None:
    try:
        with lock.open() as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
            lock.unlink()
    except (BlockingIOError, FileNotFoundError):
        pass  # its owner is alive, or has just tidied up
