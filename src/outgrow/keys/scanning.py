"""What the finders of secrets share.

A regular expression is slow to search with, so each finder lets `bytes.find` lead it to the few places worth
a look, and looks only a bounded way from there. Patterns are compiled when first needed.
"""

import re
import string
from collections.abc import Iterator
from functools import cache

Span = tuple[int, int]

_WORD = (string.ascii_letters + string.digits + "_-").encode()
_SHAPE = bytes(ord("w" if byte in _WORD else " ") for byte in range(256))
_LONG_WORD = b"w" * 20
_LINE_END = r"(?m)[ \t]{0,40}(?:[ \t][#;]|\r?$|\\[rn])"

compiled = cache(re.compile)


def shape_of(plain: bytes) -> bytes:
    """Each character of a word as `w`, and each other as a space."""
    return plain.translate(_SHAPE)


def long_words(shape: bytes) -> Iterator[int]:
    """Where each starts."""
    end = 0
    while end >= 0 and (start := shape.find(_LONG_WORD, end)) >= 0:
        yield start
        end = shape.find(b" ", start)


def ends_line(text: str, at: int) -> bool:
    return bool(compiled(_LINE_END).match(text, at))
