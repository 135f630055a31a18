"""A chat's own files, which tools can read: piped input, long results and images."""

import fcntl
import io
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from outgrow import files, limits
from outgrow.errors import OutgrowError
from outgrow.images import Image, image_in
from outgrow.paths import Home

_OFFICE = {b"word/document.xml": ".docx", b"ppt/presentation.xml": ".pptx", b"xl/workbook.xml": ".xlsx"}
_STARTS = {b"%PDF-": "pdf", b"\x1f\x8b": "gz"}


class Attachments:
    """Results last, so that a resumed chat finds them. Input is deleted on closing, or after a crash."""

    def __init__(self, home: Home, chat_id: str) -> None:
        self.folder = home.state / "attachments" / chat_id
        self._count = 0
        self._lock: int | None = None

    def keep_input(self, stream: IO[bytes]) -> Path | None:
        """None where there is nothing to read."""
        if not (head := stream.read(limits.KIB)):
            return None
        path = self._keep("input", _suffix(head), head, stream)
        if head.startswith(b"PK\3\4"):  # openpyxl, for one, goes by the name
            with path.open("rb") as file:
                file.seek(max(0, path.stat().st_size - limits.MIB))
                members = file.read()  # a zip file lists them at its end
            kind = next((suffix for part, suffix in _OFFICE.items() if part in members), ".zip")
            return path.rename(path.with_suffix(kind))
        return path

    def keep_result(self, content: str | bytes, suffix: str) -> Path:
        return self._keep(
            "result", suffix, content.encode() if isinstance(content, str) else content, io.BytesIO()
        )

    def keep_image(self, image: Image, label: str = "image") -> Path:
        return self._keep(label, image.format, image.content, io.BytesIO())

    def close(self) -> None:
        if self._lock is not None:
            _clear_input(self.folder)
            os.close(self._lock)
            self._lock = None
        with suppress(OSError):
            self.folder.rmdir()

    def _keep(self, label: str, suffix: str, head: bytes, rest: IO[bytes]) -> Path:
        with files.writing(self.folder / label):
            self._claim()
            self._count += 1
            path = self.folder / f"{label}-{self._count}.{suffix}"
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o400), "wb") as file:
                size = file.write(head)
                while chunk := rest.read(limits.MIB):
                    size += file.write(chunk)
                    if size > limits.ATTACHMENT_SIZE:
                        message = f"The input is larger than the limit of {limits.ATTACHMENT_SIZE:,} bytes."
                        raise OutgrowError(message, "Save it in the workspace and name the file instead.")
        return path

    def _claim(self) -> None:
        """Lock this folder for as long as it is in use, and tidy those that are not."""
        if self._lock is not None:
            return
        with files.locked(self.folder.parent.with_suffix(".lock")):
            self.folder.mkdir(exist_ok=True)
            self._lock = os.open(self.folder, os.O_RDONLY)
            fcntl.flock(self._lock, fcntl.LOCK_SH)
            for folder in filter(Path.is_dir, self.folder.parent.iterdir()):
                _sweep(folder)
        numbers = (path.stem.rpartition("-")[2] for path in self.folder.iterdir())
        self._count = max(map(int, filter(str.isdigit, numbers)), default=0)


def _suffix(head: bytes) -> str:
    if image := image_in(head):
        return image.format
    other = "bin" if b"\0" in head else "txt"
    return next((suffix for start, suffix in _STARTS.items() if head.startswith(start)), other)


def _sweep(folder: Path) -> None:
    with suppress(BlockingIOError, FileNotFoundError):  # its owner is alive, or has just tidied up
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if time.time() - folder.stat().st_mtime > limits.KEPT_RESULT_TIME:
                shutil.rmtree(folder)
            else:
                _clear_input(folder)
        finally:
            os.close(descriptor)


def _clear_input(folder: Path) -> None:
    for path in folder.glob("input-*"):
        path.unlink(missing_ok=True)
