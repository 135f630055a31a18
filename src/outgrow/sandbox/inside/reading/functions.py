"""The reading tools as scripts and learned tools get them: whole results, and exceptions on failure."""

import os
import stat

from .sources import Unreadable, opened

REQUIRES = ("charset-normalizer", "firecrawl-anydoc", "pillow", "pypdfium2", "python-calamine")

Path = str | os.PathLike[str]


def read_file(path: Path) -> str:
    """The whole text of a text file, document, workbook or notebook; a database's schema."""
    from . import documents, pdfs

    with opened(os.path.expanduser(path), -1) as source:
        text = documents.text(source)
        if source.kind == "pdf" and not pdfs.SCANNED.sub("", text).strip():
            raise Unreadable(f"{path} is scanned, and has no text.")
        return text


def list_files(directory: Path = ".", recursive: bool = False) -> list[str]:
    """Paths that can be opened as they are. A folder's ends in "/"."""
    from .folders import walk

    return sorted(
        path.removeprefix("./") for path in walk(os.path.expanduser(directory), recursive, _is_masked)
    )


def search_files(pattern: str, path: Path = ".", glob: str = "*") -> list[str]:
    """Every line that matches, as `path:number: text`."""
    from .search import search

    return [
        f"{name}:{line}: {text}" for name, line, text in search(pattern, os.path.expanduser(path), glob).hits
    ]


def _is_masked(path: str) -> bool:
    """The sandbox puts a device in the place of a hidden file."""
    return stat.S_ISCHR(os.lstat(path).st_mode)
