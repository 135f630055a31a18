"""Comparing short texts by the words that carry their meaning."""

import re

from outgrow.library.index import words

_NEGATION = re.compile(r"\b(not|never|no|stop|avoid|without)\b|n['\u2019]t\b", re.IGNORECASE)
_EMPHASIS = {"always", "never", "not", "don", "t", "now", "user", "ever"}


def stems(text: str) -> list[str]:
    found = (
        re.sub(r"(ing|ed|es|e|s)$", "", word)[:6] or word for word in words(text) if word not in _EMPHASIS
    )
    return list(dict.fromkeys(found))


def same_sense(one: str, other: str) -> bool:
    return bool(_NEGATION.search(one)) == bool(_NEGATION.search(other))


def says_the_same(one: str, other: str) -> bool:
    """Order counts: "tea, not coffee" is not "coffee, not tea"."""
    fewer, more = sorted((stems(one), stems(other)), key=len)
    contained = fewer == [stem for stem in more if stem in fewer]
    return same_sense(one, other) and contained and len(fewer) >= 0.75 * len(more)


def folded(text: str) -> str:
    """For finding a quotation whatever its case, spacing and punctuation."""
    return " " + " ".join(re.findall(r"\w+", text.casefold())) + " "
