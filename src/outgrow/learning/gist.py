"""Comparing texts by what they give: their figures and their words, in any language and any format."""

import bisect
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from msgspec import Struct

from outgrow.library.index import words

# A space groups digits only before exactly three, and a hyphen inside a word or a date is no sign.
_FIGURE = re.compile(r"((?<![\w-])[-\u2212])?(\d+(?:[.,]\d+|[ '_\u00a0\u202f]\d{3}(?!\d))*)")
_FLOAT_ERROR = Decimal("1e-12")
_WORDS_KEPT = 0.6  # the share of its words that a text keeps when it is only put another way


class Figure(Struct, frozen=True):
    values: frozenset[Decimal]  # "1,250" can be read in two ways

    def rounds(self, exact: Sequence[Decimal]) -> bool:
        """Whether it is one of these, which are sorted, to its last place or within a float's error."""
        for value in self.values:
            last = int(value.as_tuple().exponent)
            slack = max(Decimal(5).scaleb(last - 1), abs(value) * _FLOAT_ERROR if last < -6 else 0)
            place = bisect.bisect(exact, value)
            if any(abs(value - other) <= slack for other in exact[max(0, place - 1) : place + 1]):
                return True
        return False


class Gist(Struct, frozen=True):
    figures: frozenset[Figure]
    words: frozenset[str]

    def __bool__(self) -> bool:
        return bool(self.figures or self.words)

    @property
    def values(self) -> list[Decimal]:
        return sorted(value for figure in self.figures for value in figure.values)

    def drawn_from(self, source: str) -> "Gist":
        other = gist_of(source)
        exact = other.values
        return Gist(frozenset(each for each in self.figures if each.rounds(exact)), self.words & other.words)

    def besides(self, known: str) -> "Gist":
        """Without what was known beforehand, unless that would leave nothing."""
        other = gist_of(known)
        return Gist(self.figures - other.figures, self.words - other.words) or self

    def share_in(self, text: str) -> float:
        """From 0 to 1: how much of them the text gives."""
        given = self.drawn_from(text)
        figures = len(given.figures) / len(self.figures) if self.figures else 1
        return min(figures, len(given.words) / len(self.words) / _WORDS_KEPT if self.words else 1)


def gist_of(text: str) -> Gist:
    figures = frozenset(figure for found in _FIGURE.findall(text) for figure in _figures(*found))
    return Gist(figures, frozenset(word for word in words(text) if not word.isdigit()))


def _figures(sign: str, written: str) -> Iterator[Figure]:
    plain, minus = re.sub(r"[^\d.,]", "", written), "-" * bool(sign)
    values = [
        Decimal(minus + plain.replace(group, "").replace(point, "."))
        for point, group in (".,", ",.")
        if re.fullmatch(rf"(\d+|\d{{1,3}}([{group}]\d{{3}})+)([{point}]\d+)?", plain)
    ]
    if values:  # "12 345" may also be two columns
        parts = written.split(" ") if " " in written and plain.isdigit() else []
        yield Figure(frozenset([*values, *map(Decimal, parts)]))
    else:  # a date, a version or a row of numbers
        yield from (Figure(frozenset([Decimal(part)])) for part in re.findall(r"\d+", written))


def says_much_the_same(one: str, other: str) -> bool:
    """One is the other with a word or two more, which may turn it round. Order counts."""
    fewer, more = sorted((list(dict.fromkeys(folded(text).split())) for text in (one, other)), key=len)
    return fewer == [word for word in more if word in fewer] and len(fewer) >= _WORDS_KEPT * len(more)


def folded(text: str) -> str:
    """For finding words whatever their case, spacing and punctuation."""
    return " " + " ".join(re.findall(r"\w+", text.casefold())) + " "
