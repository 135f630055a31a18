"""Tells the user's own records, as a preview shows them, wherever and however a test has spelled them."""

import re
from collections.abc import Collection

_PLACE = re.compile(r"^(?:\w+ [\d,]+|somewhere): ", re.MULTILINE)  # as in `line 528: `
_PARTICULAR = re.compile(r"[\d@]")
_BETWEEN_RECORDS = re.compile(r"(?<=\}), ?(?=\{)|</(\w+)>(?=<\1[ >])")
# A mail address or an account's number.
_IDENTIFIER = re.compile(
    r"(?<![\w.+-])(?!git@)[\w.+-]++@(?!example\.|\d)[\w-]+\.[\w.-]+|\b[A-Z]{2}\d\d[A-Z\d]{11,30}\b"
)
_XML_HEAD = re.compile(r"<\?xml|xmlns")
_CHARS, _WORDS = 12, 3  # with fewer, a test may have the same by chance
_COMPARED = 12  # words, since a preview cuts a long line


def shown_in(preview: str) -> set[str]:
    """Lines with a number or an address. Headings and the names of fields are for a test to repeat."""
    lines = _BETWEEN_RECORDS.sub("\n", _PLACE.sub("", preview)).splitlines()
    fields = {word for line in lines for word in _words(line.rpartition(": ")[0])}
    return identifiers_in(preview) | {
        " ".join(words)
        for line in lines
        if len(line.strip()) >= _CHARS and _PARTICULAR.search(line) and not _XML_HEAD.search(line)
        if len(words := _words(line)[:_COMPARED]) >= _WORDS and not fields.issuperset(words)
    }


def identifiers_in(text: str) -> set[str]:
    return {" ".join(_words(found)) for found in _IDENTIFIER.findall(text)}


def held_by(code: str, records: Collection[str]) -> set[str]:
    """Only the words are compared, so a row is found in a list of cells too."""
    spelled = " ".join(_words(re.sub(r"\\[nrt]", " ", code)))
    return {record for record in records if f" {record} " in f" {spelled} "}


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text)
