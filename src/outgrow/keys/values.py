"""Secrets whose values are known, because the user has stored or granted them."""

import json
import os
import re

from outgrow import limits
from outgrow.keys import looks

_SHORTEST_GRANTED = 4
_LONGEST_WORD = 12


def is_worth_masking(name: str, value: str, granted: bool) -> bool:
    """A plain word or a setting turns up in ordinary text, where a mask would garble it and give it away."""
    if value.startswith("/") and "\0" not in value and os.access(value.partition(":")[0], os.F_OK):
        return False
    if not looks.kind_of(name.upper()) and name.upper() != "KEY":
        has_drawn_part = any(map(looks.is_random, re.findall(r"[\w+-]+", value)))
        return granted and (
            has_drawn_part or (looks.is_password(value) and not re.search(r"[-_./: ]", value))
        )
    if value.isalpha() and len(value) <= _LONGEST_WORD and not looks.is_random(value, limits.SHORTEST_MASKED):
        return False
    return len(value) >= (_SHORTEST_GRANTED if granted else limits.SHORTEST_MASKED)


def spellings(value: str) -> set[str]:
    """As it is, and as it comes out of JSON, a repr or a URL."""
    if re.fullmatch(r"[\w.-]+", value, re.ASCII):
        return {value}
    from urllib.parse import quote, quote_plus

    escaped = (json.dumps(value), json.dumps(value, ensure_ascii=False), repr(value))
    raw = os.fsencode(value)
    return {value, *(text[1:-1] for text in escaped), quote(raw), quote(raw, safe=""), quote_plus(raw)}


def masked(text: str, value: str, label: str) -> str:
    if len(value) >= limits.SHORTEST_MASKED and not value.isdigit():
        text = text.replace(value, label)
    elif value in text:  # not where it is part of a longer word or number
        text = re.sub(rf"(?<!\w)(?<!\d[.,]){re.escape(value)}(?!\w|[.,]\d)", lambda found: label, text)
    return _without_pieces(text, value, label) if len(value) >= 2 * limits.MASKED_PIECE else text


def _without_pieces(text: str, value: str, label: str) -> str:
    """Where long text was cut, a secret's beginning can end a line, or its end begin one."""
    head, tail = value[: limits.MASKED_PIECE], value[-limits.MASKED_PIECE :]
    if head not in text and tail not in text:
        return text
    lines = text.split("\n")
    for number, line in enumerate(lines):
        start = line.find(head, max(0, len(line) - len(value)))
        if start >= 0 and value.startswith(line[start:]):
            line = line[:start] + label
        if (last := line.find(tail)) >= 0:
            end = last + len(tail)
            piece = line[:end] if value.endswith(line[:end]) else line[:end].rpartition(": ")[2]
            if len(piece) >= len(tail) and value.endswith(piece):
                line = line[: end - len(piece)] + label + line[end:]
        lines[number] = line
    return "\n".join(lines)
