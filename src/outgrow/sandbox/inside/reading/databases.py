"""What a SQLite database holds."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any
from urllib.parse import quote

from .. import sqlite
from .columns import Column
from .shapes import counted, cut
from .sources import Source
from .tables import Findings, named

_ROWS = 50_000  # looked at in all the tables together
_STRETCHES = 20


def schema(source: Source) -> str:
    with _connected(source) as database:
        lines = []
        for kind, name, definition in _objects(database):
            is_table = kind == "table" and "VIRTUAL" not in definition[:20].upper()
            rows = f" -- {counted(_count(database, name), 'row')}" if is_table else ""
            lines.append(f"{definition};{rows}")
    return "\n".join(lines) + "\n"


def findings(source: Source, contents: bool) -> Iterator[Findings]:
    with _connected(source) as database:
        yield Findings(["SQLite"])
        objects = [each for each in _objects(database) if each[0] in ("table", "view")]
        for kind, table, _ in objects:
            try:
                yield _table(database, kind, table, max(1000, _ROWS // len(objects)), contents)
            except sqlite3.OperationalError as error:  # it needs an extension, or a table that is gone
                yield Findings([f"{kind.title()} {named(table)}", str(error)])


def _table(database: sqlite3.Connection, kind: str, table: str, most: int, contents: bool) -> Findings:
    about = database.execute("SELECT name, type, pk FROM pragma_table_xinfo(?) WHERE hidden != 1", [table])
    columns = about.fetchall()
    if kind == "view":  # running it could take any time
        return Findings([f"View {named(table)}", ", ".join(named(column[0]) for column in columns)])
    keys = database.execute('SELECT "from", "table", "to" FROM pragma_foreign_key_list(?)', [table])
    links = {column: f" -> {other}" + f".{key}" * bool(key) for column, other, key in keys}
    count = _count(database, table)
    rows = _sample(database, table, count, most)
    facts = [
        f"Table {named(table)}",
        counted(count, "row"),
        *[f"{len(rows):,} sampled"] * (len(rows) < count),
    ]
    fields, odd = [], []
    for nth, (name, declared, is_key) in enumerate(columns):
        column = Column([row[nth] for row in rows], typed=True)
        title = f"{named(name)} {declared}".strip() + " key" * bool(is_key) + links.get(name, "")
        fields.append(f"{title}: {column.described(contents)}" if rows else title)
        odd += column.odd_places()[:2]
    shown = [
        cut(repr(rows[place]), 200) for place in list(dict.fromkeys([0, 1, *odd]))[:6] if place < len(rows)
    ]
    return Findings(facts, fields, shown * contents)


def _sample(database: sqlite3.Connection, table: str, count: int, most: int) -> list[Any]:
    select = f"SELECT * FROM {_quoted(table)}"
    if count <= most:
        return database.execute(select).fetchall()
    length = most // _STRETCHES
    starts = [(count - length) * nth // (_STRETCHES - 1) for nth in range(_STRETCHES)]
    try:  # by row id, since OFFSET reads all that it skips
        ends = (f"SELECT {end}(rowid) FROM {_quoted(table)}" for end in ("min", "max"))
        low, high = (database.execute(query).fetchone()[0] for query in ends)
        starts = [low + start * (high - low + 1) // count for start in starts]
        query = f"{select} WHERE rowid >= ? ORDER BY rowid LIMIT {length}"
    except sqlite3.OperationalError:
        query = f"{select} LIMIT {length} OFFSET ?"
    return [row for start in starts for row in database.execute(query, [start])]


def _objects(database: sqlite3.Connection) -> list[tuple[str, str, str]]:
    query = "SELECT type, name, sql FROM sqlite_master WHERE sql NOT NULL AND name NOT GLOB 'sqlite_*'"
    return database.execute(query).fetchall()


def _count(database: sqlite3.Connection, table: str) -> int:
    return int(database.execute(f"SELECT count(*) FROM {_quoted(table)}").fetchone()[0])


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def _connected(source: Source) -> Iterator[sqlite3.Connection]:
    with ExitStack() as held:
        path = source.path
        if source.packer or not os.path.isfile(path):
            path = os.path.join(held.enter_context(tempfile.TemporaryDirectory()), "copy")
            with open(path, "wb") as copy:
                shutil.copyfileobj(source.stream(), copy)
        address = f"file:{quote(os.fsencode(path))}?mode=ro"
        database = held.enter_context(closing(sqlite.connect(address, uri=True)))
        database.text_factory = lambda text: text.decode(errors="backslashreplace")
        yield database
