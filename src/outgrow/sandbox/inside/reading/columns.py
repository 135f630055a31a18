"""One column or field in one line: what a script must know in order to read all of it."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from .shapes import FEW, cut, form, roughly, shape

_OR = " | "  # between the formats of one column
_FOLDED = "distinct if case and spaces are ignored"
PITFALLS = (_OR, _FOLDED)  # in a column's line, worst first: a script that did not know would go wrong
_SHOWN = 7  # formats of one column
_PATTERNS = 2_000  # of letters and digits: with more, a column holds free text or random ids
_LETTER = re.compile("[aA]")
_TYPES = {"NoneType": "null", "bytes": "blob", "dict": "{}", "list": "[]"}
_DATE = re.compile(r"(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d)(?![\d.])")
_NAN_TO_PANDAS = ("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A")


class Column:
    def __init__(self, values: Sequence[Any], typed: bool) -> None:
        """`typed` says that the file can tell the number 12 from the text "12"."""
        self._values, self._typed = values, typed
        types = Counter(map(type, values))
        self._texts = Counter(values if len(types) == 1 and str in types else _only(str, values))
        self._others = {kind: _only(kind, values) for kind in types if kind is not str}
        self._formats: Counter[str] = Counter()
        self._examples: dict[str, Any] = {}
        self._odd_widths: list[tuple[int, Any]] = []  # how many there are, and the first
        self._group_texts()
        for kind, found in self._others.items():
            label = _TYPES.get(kind.__name__, kind.__name__)
            self._formats[label], self._examples[label] = len(found), found[0]

    def described(self, contents: bool) -> str:
        total = len(self._values)
        parts: list[str] = []
        ranked = self._formats.most_common()
        # The rarest are kept: it is on them that a script fails.
        for label, times in ranked if len(ranked) <= _SHOWN else [*ranked[: _SHOWN - 3], *ranked[-3:]]:
            example = self._examples[label]
            shows = contents and self._is_rare(times) and isinstance(example, str) and example.strip()
            count = f" ×{times:,}" * (times < total and (bool(parts) or times <= total / 2))
            parts.append(label + count + (f" ({cut(example, 40)!r})" if shows else ""))
        parts += [f"{len(ranked) - _SHOWN} more formats"] * (len(ranked) > _SHOWN)
        return "; ".join([_OR.join(parts), *self._remarks(contents)])

    def odd_places(self) -> list[int]:
        """Where each rare format or choice first stands, rarest first."""
        counts = [(times, self._examples[label]) for label, times in self._formats.items()]
        counts += self._odd_widths
        if self._is_choice:
            counts += [(times, text) for text, times in self._texts.items()]
        rare = sorted((pair for pair in counts if self._is_rare(pair[0])), key=lambda pair: pair[0])
        return [self._values.index(value) for _, value in rare[:_SHOWN]]

    def _is_rare(self, times: int) -> bool:
        return times <= max(len(self._values) > 4, len(self._values) // 20)

    @property
    def _is_choice(self) -> bool:
        return 0 < len(self._texts) <= min(2 * FEW, self._texts.total() // 2)

    def _group_texts(self) -> None:
        texts = list(self._texts)
        rough = roughly(texts)
        firsts = dict(zip(reversed(rough), reversed(texts), strict=True))
        counts = Counter(rough if len(texts) == self._texts.total() else roughly([*self._texts.elements()]))
        forms: dict[str, list[str]] = defaultdict(list)
        is_free = len(counts) > _PATTERNS
        for each in counts:
            forms["a" if is_free and _LETTER.search(each) else form(each[:40])].append(each)
        sizes = {key: sum(map(counts.__getitem__, members)) for key, members in forms.items()}
        worded = [key for key in forms if "a" in key or "A" in key]
        commonest = max(filter(str.strip, sizes), key=sizes.__getitem__, default="")
        is_prose = commonest in worded and ("9" not in commonest or len(worded) > _SHOWN)
        for key, members in forms.items():
            if not key.strip():
                label = "spaces" if key else '""' if self._typed else "empty"
            elif is_prose and key in worded:
                label = "text"
            else:
                ends = dict.fromkeys(shape(pick(members, key=len)[:40]) for pick in (min, max))
                label = "…".join(repr(end) if self._typed or end != end.strip() else end for end in ends)
                label = "text " * self._typed + label.replace("\n", r"\n")
                label += " and other mixes of letters and digits" * _are_mixed(members)
            self._formats[label] += sizes[key]
            self._examples.setdefault(label, firsts.get(members[0], members[0]))
            # Where nearly all are as wide, another width is another format: `03.05.24` among full years.
            if key not in worded and 100 * max(map(counts.__getitem__, members)) >= 98 * sizes[key]:
                narrow_or_wide = sorted(members, key=counts.__getitem__)[:-1]
                self._odd_widths += [(counts[each], firsts.get(each, each)) for each in narrow_or_wide]

    def _remarks(self, contents: bool) -> Iterator[str]:
        texts = [text for text in self._texts if text.strip()]
        if "text" in self._formats and len(texts) > FEW and len({*map(len, texts)}) == 1:
            yield f"each {len(texts[0])} long"
        numbers = [*self._others.get(int, ()), *self._others.get(float, ())]
        if numbers and contents:
            yield f"{min(numbers)} to {max(numbers)}"
        elif numbers and min(numbers) < 0:
            yield "some negative"
        if contents and self._is_choice and texts:
            yield ", ".join(f"{cut(text, 30)!r} ×{times:,}" for text, times in self._texts.most_common())
        elif len(self._values) > 1 and (distinct := len(texts) + len(set(numbers))):
            if "text" in self._formats or distinct <= 2 * FEW or distinct == len(self._values):
                yield "all distinct" if distinct == len(self._values) else f"{distinct:,} distinct"
            elif distinct > 0.9 * len(self._values) and not any("." in f or "," in f for f in self._formats):
                yield f"{distinct:,} distinct"  # a key, but for a few
        if contents and not self._is_choice and len(texts) > 1:
            commonest, times = self._texts.most_common(1)[0]
            if commonest.strip() and times > max(2, len(self._values) // 5):
                yield f"{cut(commonest, 30)!r} ×{times:,}"
        if any(mark in label for label in self._formats for mark in "aAt"):
            folded = len({" ".join(unicodedata.normalize("NFKC", text).casefold().split()) for text in texts})
            if folded < len(texts):
                yield f"only {folded:,} {_FOLDED}"
            elif any(text != text.strip() for text in texts):
                yield "some padded with spaces"
        if missing := sum(self._texts[text] for text in _NAN_TO_PANDAS):
            yield f"{missing:,} filled that pandas would read as NaN"
        if re.search(r"^0\d+$", "\n".join(texts), re.MULTILINE):
            yield "leading zeros"
        if any(re.search(r"99?[./-]99?[./-]99", label) for label in self._formats):
            yield from _date_order(texts)


def _are_mixed(codes: list[str]) -> bool:
    """As hexadecimal ids are, for which two shapes would suggest a pattern that most do not have."""
    return len({re.sub("9+", "9", shape(code[:40])) for code in codes[:100]}) > 2


def _only(kind: type, values: Sequence[Any]) -> list[Any]:
    return [value for value in values if type(value) is kind]


def _date_order(texts: list[str]) -> Iterator[str]:
    if dates := [found for found in map(_DATE.match, {text[:11].strip() for text in texts}) if found]:
        day_first, month_first = (any(int(date[part]) > 12 for date in dates) for part in (1, 2))
        if day_first == month_first:
            yield "day first and month first are mixed" if day_first else "day or month first: cannot be told"
        else:
            yield "day first" if day_first else "month first"
