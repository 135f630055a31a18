"""Rows as people save them: with titles above, totals below, and a few that are not like the others."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from statistics import median_high
from typing import Any

from .columns import Column
from .shapes import counted, cut, form, shape
from .totals import totals

Row = Sequence[Any]

_TOP = 200  # rows that settle the separator and the header
_FOOTER = 5
_FIRST_ROWS = 3
_ODD_ROWS = 8
_PREAMBLE = 20  # rows above a header
_TITLES = 6  # of those, the most that may look like a table of their own
# Under one name, a comma is a decimal one: a spreadsheet that writes those has no ; to put between columns.
_AMOUNTS_ALONE = re.compile(r"[^\n\t;|,]+(?:\n-?\d+(?:\.\d{3})*(?:,\d+)?-?\r?)+")


@dataclass
class Findings:
    """What is known of one table or document. Where room is short, each part keeps its start."""

    facts: list[str]
    fields: Sequence[str] = ()
    contents: Sequence[str] = ()


def as_csv(row: Row, mark: str = ",") -> str:
    csv.writer(line := io.StringIO(), delimiter=mark).writerow(row)
    return line.getvalue().removesuffix("\r\n")


def separator(text: str) -> tuple[str, float]:
    """The one that gives most lines the same number of fields, and the share of those lines."""

    def fit(mark: str) -> tuple[float, int]:
        rows = csv.reader(io.StringIO(text[:100_000], newline=""), delimiter=mark)
        widths = Counter(len(row) for row in islice(rows, _TOP) if row)
        return max(((n / widths.total(), width) for width, n in widths.items() if width > 1), default=(0, 1))

    if "," in text and _AMOUNTS_ALONE.fullmatch(text[:100_000].rpartition("\n")[0]):
        return ";", 1
    best = max("\t;|,", key=fit)
    return (best, fit(best)[0]) if fit(best)[0] > 0.3 else (",", 0)


def delimited(text: str, mark: str, share: float) -> "Table":
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    lines = io.StringIO(text, newline="").readlines()
    reader = csv.reader(lines, delimiter=mark)
    rows, starts = [], [0]
    for row in reader:
        rows.append(row)
        starts.append(reader.line_num)

    def shown(place: int) -> str:
        return "".join(lines[starts[place] : starts[place + 1]]).rstrip("\r\n")

    return Table(rows, "line", lambda place: starts[place] + 1, shown, share=share, mark=mark)


class Table:
    def __init__(
        self,
        rows: Sequence[Row],
        unit: str,
        number: Callable[[int], int],
        shown: Callable[[int], str],
        *,
        typed: bool = False,
        share: float = 1,
        mark: str = ",",
    ) -> None:
        """`number` and `shown` give a row's number and text in the file, of which `rows` are a `share`."""
        self._rows, self._unit, self._number, self._shown = rows, unit, number, shown
        self._typed, self._share, self._mark = typed, share, mark
        self._filled = [place for place, row in enumerate(rows) if _is_filled(row)]
        above = _preamble(rows, self._filled)
        top, self.has_header = _header([rows[place] for place in self._filled[above:_TOP]])
        self._top = above + top

    def findings(self, contents: bool) -> Findings:
        if not self._filled:
            return Findings(["no rows"])
        start = self._top + self.has_header
        header = self._rows[self._filled[self._top]] if self.has_header else []
        places, apart = self._parted(self._filled[start:], header)
        body = [self._rows[place] for place in places]
        cells = list(zip_longest(*body, fillvalue=None if self._typed else ""))
        columns = [Column(values, self._typed) for values in cells]
        widths = Counter(map(len, body))
        usual = max(widths, key=widths.__getitem__, default=len(header))
        ragged = [place for place in places if len(self._rows[place]) != usual] if len(widths) > 1 else []
        facts = [*self._layout(places), *self._flaws(body, places)]
        if header and usual != len(header):
            facts.append(f"the header has {len(header)} fields, and the rows {usual}")
        if ragged:
            facts.append(f"{counted(len(ragged), 'row')} without {usual} fields, as {self._at(ragged[0])}")
        facts += [f"also in the file, {what}: {self._listed(found)}" for what, found in apart]
        if header and not _is_surely_header(header, body[:: len(body) // _TOP + 1]):
            facts.append(f"{self._unit} {self._number(self._filled[self._top])} may be the header or a row")
            header = header if contents else [""] * len(header)
        fields = [
            f"{named(name) if _has(name) else f'(column {nth})'}: "
            + (column.described(contents) if column else "empty")
            for nth, (name, column) in enumerate(zip_longest(header, columns), 1)
        ]
        if not contents:
            return Findings(facts, fields)
        ranked = chain.from_iterable(zip_longest(*(column.odd_places() for column in columns)))
        odd = dict.fromkeys([*ragged[:2], *(places[nth] for nth in ranked if nth is not None)])
        first = self._filled[: start + _FIRST_ROWS]
        others = sorted({*islice(odd, _ODD_ROWS), *(found[0] for _, found in apart)} - {*first})
        lines = self._with_gaps(first[max(0, start - 6) :])
        lines += ["Unlike the rest:"] * bool(others)
        lines += [f"{self._at(place)}: {cut(self._shown(place), 200)}" for place in others]
        return Findings(facts, fields, ["It starts:", *lines])

    def _parted(self, places: list[int], header: Row) -> tuple[list[int], list[tuple[str, list[int]]]]:
        """The rows that are data, and the others with what they are."""
        again = [place for place in places if self._rows[place] == header]
        places = _without(places, again)
        sums = [places[nth] for nth in totals([self._rows[place] for place in places])]
        places = _without(places, sums)
        length = len(places) - _aliens([self._rows[place] for place in places], _FOOTER)
        footer, sums = places[length:] + sums * (len(sums) == 1), sums * (len(sums) > 1)
        apart = [("the header again", again), (f"{len(sums):,} subtotals", sums)]
        apart += [("a footer by its looks", [place]) for place in sorted(footer)]
        return places[:length], [(what, found) for what, found in apart if found]

    def _listed(self, places: list[int]) -> str:
        """Where they are, and the shape of the first."""
        more = "".join(f", {self._number(place)}" for place in places[1:4]) + "…" * (len(places) > 4)
        cells = [shape(cut(str(cell), 30)) if cell else "" for cell in self._rows[places[0]]]
        shapes = as_csv(cells, self._mark)
        return f"{self._at(places[0])}{more * (self._share == 1)} ({cut(shapes, 60)})"

    def _with_gaps(self, places: list[int]) -> list[str]:
        """An empty row among them is shown too, since a script has to skip it."""
        filled = {place: cut(self._shown(place), 300) for place in places}
        if (span := range(places[0], places[-1] + 1))[20:]:
            return list(filled.values())
        return [filled.get(place, "") for place in span]

    def _at(self, place: int) -> str:
        return f"{self._unit} {self._number(place)}" if self._share == 1 else "somewhere"

    def _layout(self, places: list[int]) -> Iterator[str]:
        count = counted(round(len(places) / self._share), "row")
        yield count if self._share == 1 else f"about {count}"
        first = self._filled[self._top]
        where = f"{self._unit} {self._number(first)}"
        if not self.has_header:
            yield "no header" + f", the rows start on {where}" * bool(first)
        elif first:
            yield f"the header is {where} (skiprows={first})"

    def _flaws(self, body: list[Row], places: list[int]) -> Iterator[str]:
        among = self._filled[self._filled.index(places[0]) : self._filled.index(places[-1])] if places else []
        if among and (blank := places[-1] - places[0] - len(among)):
            yield f"{counted(blank, 'empty row')} between them, not counted"
        if _aliens(body[::-1], 1):
            yield f"the first, {self._unit} {self._number(places[0])}, is unlike those below"
        if twice := len(body) - len(set(map(tuple, body))):
            yield counted(twice, "duplicate row")


def named(name: Any) -> str:
    """Quoted where its exact spelling or type could be mistaken."""
    plain = isinstance(name, str) and name.isprintable() and name == name.strip() and ":" not in name
    return cut(name if plain else repr(name), 80)


def _without(places: list[int], others: list[int]) -> list[int]:
    return sorted({*places} - {*others}) if others else places


def _has(cell: Any) -> bool:
    return cell is not None and bool(str(cell).strip())


def _is_filled(row: Row) -> bool:
    return _has(row[0]) if len(row) == 1 else any(row) or 0 in row


def _sort(cell: Any) -> str:
    if not _has(cell):
        return "empty"
    return "words" if isinstance(cell, str) and re.search("[aA]", form(cell)) else "figures"


def _preamble(rows: Sequence[Row], filled: list[int]) -> int:
    """How many rows, however wide, an empty row or a `#` sets apart from a header with figures below it."""
    top = [rows[place] for place in filled[: _PREAMBLE + 1]]
    has_figures = ["figures" in map(_sort, row) for row in top]
    for count in range(1, min(_PREAMBLE, len(filled) // 2)):
        is_comment = str(top[count - 1][0]).startswith("# ")
        above, here, below = filled[count - 1 : count + 2]
        is_apart = (count > 1 or has_figures[0]) and here - above > 1 and below - here == 1
        is_full = sum(map(_has, top[count])) >= max(2, sum(map(_has, top[count + 1])))
        if (is_comment or is_apart) and is_full and has_figures[count : count + 2] == [False, True]:
            is_table = count > 2 and not has_figures[0] and all(has_figures[1:count])
            is_alike = list(map(_sort, top[1])) == list(map(_sort, top[count + 1]))
            return 0 if (is_table and (is_alike or count > _TITLES)) or top[count] in top[:count] else count
    return 0


def _header(rows: list[Row]) -> tuple[int, bool]:
    """Where the table starts, and whether that row names its columns."""
    if not rows:
        return 0, False
    filled = [sum(map(_has, row)) for row in rows]
    usual = median_high(filled)
    full = next(place for place, count in enumerate(filled) if count >= usual)
    for place in range(full, -1, -1):  # a header may leave a few columns unnamed
        if filled[place] > usual / 2 and "figures" not in map(_sort, rows[place]):
            return place, True
    below = zip_longest(*rows[full + 1 :], fillvalue="")
    # Years and dates name columns too. Then it looks like no row below, or counts up.
    pairs = zip(rows[full], below, strict=False)
    alike = all(form(str(cell)) in {form(str(each)) for each in column} for cell, column in pairs)
    return full, not alike or _has_years(rows[full])


def _has_years(row: Row) -> bool:
    years = [int(cell) for cell in map(str, row) if re.fullmatch(r"(19|20)\d\d", cell)]
    return len(years) > 1 and abs(years[1] - years[0]) == 1


def _is_surely_header(header: Row, body: list[Row]) -> bool:
    """Whether a name stands out from its column. Otherwise it may be contents, as in a table of words."""

    def stands_out(name: Any, column: Row, trait: Callable[[str], str]) -> bool:
        traits = Counter(trait(str(cell)) for cell in column if _has(cell))
        once = sum(times == 1 for times in traits.values())  # among many that differ, one more proves nothing
        return bool(traits) and trait(str(name)) not in traits and once <= traits.total() / 10

    pairs = [pair for pair in zip(header, zip_longest(*body), strict=False) if _has(pair[0])]
    worded = [(name, column) for name, column in pairs if _sort(name) == "words"]
    figures = sum(stands_out(name, column, form) for name, column in pairs if _sort(name) == "figures")
    return (
        any(_are_figures(column) for _, column in worded)
        or any(stands_out(name, column, trait) for name, column in worded for trait in (str, _outline))
        or figures > 1
        or _has_years(header)
    )


def _are_figures(column: Row) -> bool:
    sorts = Counter(map(_sort, column))
    return sorts["figures"] > sorts["words"]


def _outline(text: str) -> str:
    """Its form, and whether it starts with a capital."""
    return form(text) + "^" * text[:1].isupper()


def _aliens(rows: list[Row], most: int) -> int:
    """How many rows at the end have words or gaps where those before have none."""
    tail = min(most, len(rows) // 3)
    before = rows[: len(rows) - tail]
    sorts = [set(map(_sort, column)) for column in zip_longest(*before[:: len(before) // _TOP + 1])]

    def is_alien(row: Row) -> bool:
        alien = [_sort(cell) not in seen for cell, seen in zip_longest(row[: len(sorts)], sorts)]
        return alien[0] or sum(alien) > 1

    return next((nth for nth in range(tail) if not is_alien(rows[-1 - nth])), tail)
