"""Fetching a pinned image: resumed after a break, and never used unless its SHA-256 matches."""

import hashlib
import os
from collections.abc import Callable, Sequence
from http import HTTPStatus
from pathlib import Path

from outgrow import files, limits
from outgrow.errors import OutgrowError

Progress = Callable[[int, int], None]  # bytes so far, and in all (0 where unknown)


def cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "outgrow"


def fetch(urls: Sequence[str], sha256: str, target: Path, progress: Progress) -> None:
    import httpx2

    from outgrow.models.providers import spell_out_socks

    spell_out_socks()
    if _matches(target, sha256):
        return
    partial = target.with_name(target.name + ".part")
    failures = {}
    with files.writing(partial):
        for url in urls:
            for _ in range(limits.DOWNLOAD_ATTEMPTS):
                try:
                    _resume(url, partial, progress)
                except httpx2.HTTPStatusError as error:
                    failures[url] = f"HTTP {error.response.status_code}"
                except httpx2.HTTPError as error:
                    failures[url] = str(error) or type(error).__name__
                else:
                    if _matches(partial, sha256):
                        partial.replace(target)
                        return
                    partial.unlink()
                    failures[url] = "its SHA-256 is not the pinned one"
    raise OutgrowError(
        "Cannot download the image." + "".join(f"\n  {url}: {why}" for url, why in failures.items()),
        "\nRun this again to resume, or fetch it yourself and pass --image FILE.",
    )


def _resume(url: str, partial: Path, progress: Progress) -> None:
    import httpx2

    with partial.open("ab") as file:
        headers = {"Range": f"bytes={file.tell()}-", "Accept-Encoding": "identity"}
        with httpx2.stream(
            "GET", url, headers=headers, follow_redirects=True, timeout=limits.DOWNLOAD_STALL_TIME
        ) as response:
            if response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return  # nothing is left to fetch
            response.raise_for_status()
            if response.status_code != HTTPStatus.PARTIAL_CONTENT:
                file.seek(0)
                file.truncate()
            length = response.headers.get("Content-Length")
            total = file.tell() + int(length) if length else 0
            for chunk in response.iter_raw():
                file.write(chunk)
                progress(file.tell(), total)
                if file.tell() > limits.IMAGE_SIZE:
                    return


def _matches(path: Path, sha256: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == sha256
