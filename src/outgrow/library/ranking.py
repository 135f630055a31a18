"""Finding the few texts that bear on a question, among thousands, with no index to keep up."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from outgrow import limits
from outgrow.library.index import words

_QUERY_WORDS = 32
_OPENING = 4  # letters: "allergy" finds "allergic", in any language that inflects at the end
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.5  # BM25's k1 and b


def ranked(query: str, texts: Sequence[str]) -> list[int]:
    """The places of the texts that share a word with the query, the best first, and of equals the last."""
    folded = [text.lower() for text in texts]
    mean = sum(map(len, folded)) / max(1, len(folded))
    scores: defaultdict[int, float] = defaultdict(float)
    for word in list(dict.fromkeys(words(query[: limits.INLINE_CHARS])))[:_QUERY_WORDS]:
        opening = word if word.isdigit() else word[:_OPENING]
        near = [place for place, text in enumerate(folded) if opening in text]
        for pattern in _patterns(word, opening):
            counts = {place: count for place in near if (count := len(pattern.findall(folded[place])))}
            rarity = math.log(1 + (len(texts) - len(counts) + 0.5) / (len(counts) + 0.5))
            for place, count in counts.items():
                length = 1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * len(folded[place]) / mean
                scores[place] += rarity * count / (count + _SATURATION * length)
    return sorted(scores, key=lambda place: (-scores[place], -place))


def fitting(places: Iterable[int], size: Callable[[int], int], room: int) -> list[int]:
    """Each that there is still room for, in turn."""
    chosen = []
    for place in dict.fromkeys(places):
        if (needed := size(place)) <= room:
            chosen.append(place)
            room -= needed
    return chosen


def _patterns(word: str, opening: str) -> list[re.Pattern[str]]:
    """A whole word counts twice. The bounds are Latin, since Chinese and Japanese have no spaces."""
    kind = r"\d" if word.isdigit() else "[a-z]" if word.isascii() else "(?!)"
    whole = rf"(?<!{kind}){re.escape(word)}(?!{kind})"
    begun = rf"(?<!{kind}){re.escape(opening)}" if len(word) >= _OPENING - 1 else whole
    return [re.compile(whole), re.compile(begun)]
