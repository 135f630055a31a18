"""Lets a database in WAL mode be read in a read-only folder, where SQLite would make two files beside it."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote, urlsplit

_connect = sqlite3.connect


def install() -> None:
    sqlite3.connect = sqlite3.dbapi2.connect = connect


def connect(database: Any, *args: Any, **options: Any) -> Any:
    name = os.fsdecode(database)
    path = os.path.realpath(unquote(urlsplit(name).path) if name.startswith("file:") else name)
    if not _is_stuck(path):
        return _connect(database, *args, **options)
    mode = "immutable=1"
    if os.path.isfile(log := f"{path}-wal") and os.path.getsize(log):  # whose rows that would pass over
        folder, mode = tempfile.mkdtemp(), "mode=ro"
        path = shutil.copyfile(path, f"{folder}/copy")
        shutil.copyfile(log, f"{path}-wal")
    options["uri"] = True
    return _connect(f"file:{quote(os.fsencode(path))}?{mode}", *args, **options)


def _is_stuck(path: str) -> bool:
    """While a program has it open, both files are there."""
    if os.access(path, os.W_OK) or all(os.path.exists(f"{path}-{end}") for end in ("wal", "shm")):
        return False
    with suppress(OSError), open(path, "rb") as file:
        return file.read(19)[18:] == b"\2"
    return False
