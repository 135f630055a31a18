"""Names the difference between two texts that look alike."""

import unicodedata
from bisect import bisect_right
from itertools import accumulate, groupby, takewhile

from outgrow.text import counted

_PLAIN = str.maketrans("\u2018\u2019\u201a\u201c\u201d\u201e\u2010\u2011\u2013\u2014\u2212", "'''\"\"\"-----")
_BLANKS = {" ": "space", "\t": "tab", "\n": "line break"}


def difference(text: str, wanted: str) -> str:
    """Such as "Line 3 has a tab where old_str has 4 spaces". Empty unless the text looks as if it held it."""
    text, wanted = (each.replace("\r\n", "\n") for each in (text, wanted))
    skeletons = {ord(character): _skeleton(character) for character in {*text, *wanted}}
    lines, outline = text.splitlines(keepends=True), wanted.translate(skeletons)
    outlines = [line.translate(skeletons) for line in lines]
    if not outline or (found := "".join(outlines).find(outline)) < 0:
        return ""
    ends = [0, *accumulate(map(len, outlines))]
    number = bisect_right(ends, found) - 1
    within_line = accumulate(len(skeletons[ord(character)]) for character in lines[number])
    start = sum(map(len, lines[:number])) + sum(end <= found - ends[number] for end in within_line)
    # Blanks before the first mark may be where they differ.
    indent = wanted[: len(wanted) - len(wanted.lstrip())]
    if not text.endswith(indent, 0, start):
        start = len(text[:start].rstrip()) if "\n" in indent else len(text[:start].rstrip(" \t\u00a0"))
    else:
        start -= len(indent)
    same = _alike(text[start : start + len(wanted)], wanted)
    held, given = (_odd_start(rest) for rest in (text[start + same :][:100], wanted[same:][:100]))
    shared = _alike(held[::-1], given[::-1])
    held, given = held[: len(held) - shared], given[: len(given) - shared]
    line = text.count("\n", 0, start + same) + 1
    return f"Line {line} has {_named(held)} where old_str has {_named(given)}"


def _alike(one: str, other: str) -> int:
    """How many characters they start with in common."""
    return sum(takewhile(bool, map(str.__eq__, one, other)))


def _skeleton(character: str) -> str:
    parts = unicodedata.normalize("NFKD", character.translate(_PLAIN))
    return "".join(part for part in parts if not part.isspace() and unicodedata.category(part) != "Cf")


def _odd_start(text: str) -> str:
    """The blanks that it starts with, or else one character with its accents, if that has a twin."""
    if blanks := "".join(takewhile(lambda character: not _skeleton(character), text)):
        return blanks
    first = text[:1] + "".join(takewhile(unicodedata.combining, text[1:]))
    return first if not first.isascii() or first in "'\"-" else ""


def _named(characters: str) -> str:
    names = []
    for character, run in groupby(characters):
        count, blank = len(list(run)), _BLANKS.get(character)
        code = f"U+{ord(character):04X} ({unicodedata.name(character, 'unnamed').lower()})"
        names.append(code if not blank else f"a {blank}" if count == 1 else counted(count, blank))
    return " and ".join(names[:4]) or "nothing"
