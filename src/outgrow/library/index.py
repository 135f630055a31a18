"""A SQLite index of the tools, so that start-up and search cost the same with ten tools or ten thousand."""

import os
import re
import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from outgrow import files, limits
from outgrow.errors import OutgrowError
from outgrow.library.skills import Header
from outgrow.library.tool import Call, Tool
from outgrow.sandbox.tasks import Evidence

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS origins (origin TEXT PRIMARY KEY, stamp TEXT, problem TEXT) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS tools (id INTEGER PRIMARY KEY, name TEXT UNIQUE, origin TEXT, record BLOB);
CREATE INDEX IF NOT EXISTS tools_by_origin ON tools (origin);
CREATE TABLE IF NOT EXISTS usage (
    name TEXT PRIMARY KEY, calls INTEGER DEFAULT 0, failures INTEGER DEFAULT 0,
    served TEXT DEFAULT '', fault TEXT DEFAULT ''
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS skills (id INTEGER PRIMARY KEY, folder TEXT UNIQUE, stamp TEXT, header BLOB);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(name, description, details, served, tokenize = 'porter');
"""
_FORMAT = 3  # of a tool's record: under another, every tool is read again
_RANK = "bm25(words, 2.0, 1.0, 0.7, 0.7)"
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[A-Z]+(?![^\W\d_A-Z])|[^\W\d_][^\W\d_A-Z]*|\d+")
_FILLER = frozenset(
    re.findall(
        r"\w+",
        "a about am an and any are as at be by can could do does for from have how i if in is it its like "
        "me my need of on or our please s should so some that the their there this to us want was we "
        "what which will with would you your",
    )
)
_QUERY_WORDS = 64
_OPENING = 4
_decode = msgspec.json.Decoder(Tool).decode


class Fault(msgspec.Struct, frozen=True):
    call: Call | None
    error: str
    evidence: Evidence = Evidence()
    latest: bool = False  # the tool has not been called since


class Index:
    """Tools come from origins (a file, an MCP server), each with a stamp that says when to read it again."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.RLock()
        self._db = _connect(path)

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._using():
            if self._db.in_transaction:
                yield
                return
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                yield

    def stamps(self, prefix: str = "") -> dict[str, str]:
        return dict(self._rows("SELECT origin, stamp FROM origins WHERE origin GLOB ?", f"{prefix}*"))

    def problems(self) -> dict[str, str]:
        return dict(self._rows("SELECT origin, problem FROM origins WHERE problem != ''"))

    def put(self, origin: str, stamp: str, tools: Sequence[Tool], problem: str = "") -> None:
        """Replace what came from this origin. A name that another origin holds stays there."""
        with self.transaction():
            self.drop(origin)
            self._rows("INSERT INTO origins VALUES (?, ?, ?)", origin, stamp, problem)
            for tool in tools:
                insert = "INSERT OR IGNORE INTO tools VALUES (NULL, ?, ?, ?)"
                added = self._db.execute(insert, (tool.name, origin, msgspec.json.encode(tool)))
                if added.rowcount:
                    details = " ".join([*(parameter.name for parameter in tool.parameters), tool.doc[:500]])
                    self._add_words(
                        added.lastrowid, tool.name, tool.description, details, self._served(tool.name)
                    )

    def skill(self, folder: Path, stamp: str, read: Callable[[Path], Header]) -> tuple[int, Header]:
        """Its number and its header, read again only under another stamp.

        Skills of every project are here. Their words are ranked with the tools', in rows below zero.
        """
        key = os.fsencode(folder)
        for number, header in self._rows(
            "SELECT id, header FROM skills WHERE folder = ? AND stamp = ?", key, stamp
        ):
            return number, msgspec.json.decode(header, type=Header)
        header = read(folder)
        with self.transaction():
            upsert = (
                "INSERT INTO skills VALUES (NULL, ?, ?, ?) "
                "ON CONFLICT DO UPDATE SET stamp = excluded.stamp, header = excluded.header RETURNING id"
            )
            ((number,),) = self._rows(upsert, key, stamp, msgspec.json.encode(header))
            self._rows("DELETE FROM words WHERE rowid = ?", -number)
            self._add_words(-number, header.name, header.description, "", "")
        return number, header

    def drop(self, origin: str) -> None:
        with self.transaction():
            self._rows("DELETE FROM words WHERE rowid IN (SELECT id FROM tools WHERE origin = ?)", origin)
            self._rows("DELETE FROM tools WHERE origin = ?", origin)
            self._rows("DELETE FROM origins WHERE origin = ?", origin)

    def locate(self, name: str) -> tuple[Tool, str, str] | None:
        """The tool, its origin and that origin's stamp."""
        query = "SELECT record, origin, stamp FROM tools JOIN origins USING (origin) WHERE name = ?"
        return next(((_decode(row[0]), row[1], row[2]) for row in self._rows(query, name)), None)

    def origins(self) -> dict[str, str]:
        """Each tool's origin, by name, newest first."""
        return dict(self._rows("SELECT name, origin FROM tools ORDER BY id DESC"))

    def all(self) -> list[Tool]:
        return [_decode(record) for (record,) in self._rows("SELECT record FROM tools ORDER BY name")]

    def using_others(self) -> list[Tool]:
        return [
            _decode(row[0])
            for row in self._rows("SELECT record FROM tools WHERE instr(record, ?)", b'"uses":')
        ]

    def newest(self, count: int) -> list[Tool]:
        return [
            _decode(row[0]) for row in self._rows("SELECT record FROM tools ORDER BY id DESC LIMIT ?", count)
        ]

    def search(self, text: str, count: int, skills: Mapping[int, Tool] | None = None) -> list[Tool]:
        """Among the tools, and those skills that are given by their numbers."""
        rows = {-number: tool for number, tool in (skills or {}).items()}
        terms = list(dict.fromkeys(words(text[: limits.INLINE_CHARS])))[:_QUERY_WORDS]
        if not terms:
            return []
        # Stemming misses "temp" in "temperature", and words that other languages share with English.
        openings = dict.fromkeys(f'"{word[:_OPENING]}"*' for word in terms if len(word) >= _OPENING)
        wanted = " OR ".join([*(f'"{word}"' for word in terms), *openings])
        query = f"""SELECT id, record FROM (
            SELECT rowid AS id, {_RANK} AS score FROM words
            WHERE words MATCH ? AND (+rowid > 0 OR +rowid IN ({",".join(map(str, rows))}))
            ORDER BY score LIMIT ?
        ) LEFT JOIN tools USING (id) ORDER BY score"""
        return [rows.get(row) or _decode(record) for row, record in self._rows(query, wanted, count)]

    def usage(self) -> dict[str, tuple[int, int]]:
        """Calls and failures, by name."""
        return {row[0]: row[1:] for row in self._rows("SELECT name, calls, failures FROM usage")}

    def count_call(self, name: str, ok: bool) -> None:
        self._rows(
            "INSERT INTO usage (name, calls, failures) VALUES (?, 1, ?) ON CONFLICT DO UPDATE "
            "SET calls = calls + 1, failures = failures + excluded.failures",
            name,
            not ok,
        )

    def fault(self, name: str) -> Fault | None:
        """The last call on which the tool raised, for a repair to start from."""
        for calls, stored in self._rows(
            "SELECT calls, fault FROM usage WHERE name = ? AND fault != ''", name
        ):
            if not isinstance(stored, bytes):  # format 1 kept it in words
                return Fault(None, stored)
            number, fault = msgspec.json.decode(stored, type=tuple[int, Fault])
            return msgspec.structs.replace(fault, latest=number == calls)
        return None

    def note_fault(self, name: str, fault: Fault | None) -> None:
        for (calls,) in self._rows("SELECT calls FROM usage WHERE name = ?", name):
            stored = msgspec.json.encode((calls, fault)) if fault else ""
            self._rows("UPDATE usage SET fault = ? WHERE name = ?", stored, name)

    def learn(self, name: str, request: str) -> None:
        """From now on, the words of a request that the tool served lead to it too."""
        with self.transaction():
            before = self._served(name)
            fresh = [word for word in words(request[:500]) if not word.isdigit()]
            served = " ".join(list(dict.fromkeys(before.split() + fresh))[-limits.LEARNED_WORDS :])
            if served != before:
                upsert = "INSERT INTO usage (name, served) VALUES (?, ?) ON CONFLICT DO UPDATE SET served = ?"
                self._rows(upsert, name, served, served)
                update = "UPDATE words SET served = ? WHERE rowid = (SELECT id FROM tools WHERE name = ?)"
                self._rows(update, served, name)

    def _add_words(self, row: int | None, *texts: str) -> None:
        insert = "INSERT INTO words (rowid, name, description, details, served) VALUES (?,?,?,?,?)"
        self._rows(insert, row, *(" ".join(words(text)) for text in texts))

    def _served(self, name: str) -> str:
        return next((row[0] for row in self._rows("SELECT served FROM usage WHERE name = ?", name)), "")

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._using():
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.DatabaseError as error:
            hint = "Free some space if the disk is full. Otherwise delete that file: it is made again."
            raise OutgrowError(f"Cannot use {self._path}: {error}.", hint) from None


def words(text: str) -> list[str]:
    """Splits snake_case and camelCase too."""
    return [word for word in map(str.lower, _WORD.findall(text)) if word not in _FILLER]


def _connect(path: Path) -> sqlite3.Connection:
    """The files are the truth: a damaged index is made again, and one that cannot be saved is in memory."""

    def opened(where: Path | str) -> sqlite3.Connection:
        db = sqlite3.connect(where, timeout=30, isolation_level=None, check_same_thread=False)
        try:
            db.executescript(_SCHEMA)
            if db.execute("PRAGMA user_version").fetchone()[0] != _FORMAT:
                db.executescript(f"UPDATE origins SET stamp = 'old'; PRAGMA user_version = {_FORMAT}")
        except sqlite3.Error:
            db.close()
            raise
        return db

    try:
        with files.locked(path.with_suffix(".lock")):
            path.touch(files.PRIVATE)
            try:
                return opened(path)
            except sqlite3.DatabaseError as error:
                if isinstance(error, sqlite3.OperationalError):
                    raise
                path.write_bytes(b"")
                return opened(path)
    except (OutgrowError, OSError, sqlite3.OperationalError):
        return opened(":memory:")
