"""Reads literals in Python's, JSON's or Gemma's spelling. Nothing is evaluated."""

import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from outgrow import limits
from outgrow.text import encodable, one_line

_SPACE = re.compile(r"\s*")
# No possessive group, here or elsewhere: before 3.11.5 Python matches those wrongly.
_STRING = re.compile(
    r"""(?P<prefix>[rR][bB]?|[bB][rR]?|[uU])?(?P<quote>\"\"\"|'''|"|')
        (?P<body>(?:[^\\"']++|\\.|(?!(?P=quote))["'])*)(?P<closed>(?P=quote))?""",
    re.VERBOSE | re.DOTALL,
)
_GEMMA_QUOTE = '<|"|>'
_NUMBER = re.compile(
    r"[-+]?(?:0[xob][\da-f_]{1,256}|(?:\d[\d_]*(?:\.\d+|\.(?=\s*[,)\]}]))?|\.\d+)(?:e[-+]?\d+)?)(?!\w)", re.I
)
_WORD = re.compile(r"\w+")
_KEYWORD = re.compile(r"([^\W\d][\w-]*)\s*(?:=(?!=)|:)")
_CONSTANTS = {"true": True, "false": False, "none": None, "null": None}
_ESCAPE = re.compile(
    r"\\(?:u(d[89ab]\w\w)\\u(d[c-f]\w\w)|(?-i:x([\da-fA-F]{2})|u([\da-fA-F]{4})|U([\da-fA-F]{8})|N\{([^}]{1,100})\})"
    r"|([0-7]{1,3})|(.))",
    re.DOTALL | re.IGNORECASE,
)
_ROOT = r"""(?<![^\s"'=])(?:\.\.?|%\w+%|\\\\[\w.-]+)"""  # of a path: . or %TEMP% or \\server
# Where \n, \r or \t may begin a name. After a root \n does not count: `git add .` ends many a line.
_PATH_OR_TEX = re.compile(
    r"""(?:(?<![\w\\])[A-Z]|(?<![^\n"'=])[a-z]):\\[nrt]\w"""  # C:\temp
    rf"|{_ROOT}\\t[a-z]"  # .\tests
    r"|(?<!\\)\\r[a-z]{2}"  # src\release, \rho: a lone CR is hardly ever meant
    r"|(?<!\\)\\[nrt][a-z]{2,}\{"  # \text{
    r"|(?<!\\)\\(?:times|theta|tau|tilde|nabla|neq|noindent|newpage|newline|nonumber)\b"
    r"|(?<![^\s(])\$(?:[^$\\]*[ =^_({+-])?\\[nt][a-z][^$]*(?<=\S)\$(?![^\s.,;:)])"  # $a \times b$
)
_FILE = re.compile(  # docs\new.txt
    r"""(?:\\?["'])?(?!\w+\.[a-z]{2,4}\\)[\w.%-]+(?:\\[nrt][\w-]+)+\.[a-z]{2,4}(?:\\?["'])?"""
)
# What a JSON decoder leaves of \bword, \frac, \rho, C:\temp and .\tests.
_SWALLOWED = re.compile(rf"\x08|\f[a-z]|\r[a-z]{{2}}|(?:\b[A-Z]:|{_ROOT})\t[a-z]")
_SIMPLE_ESCAPES = dict(zip("\\'\"abfnrtv", "\\'\"\a\b\f\n\r\t\v", strict=True)) | {"\n": ""}


class NotLiteral(ValueError):
    """Says what is wrong, in words meant for whoever wrote the text."""


def parse(text: str) -> Any:
    """The one value that the whole text spells."""
    reader = Reader(text)
    value = reader.value()
    if text[reader.position :].strip():
        raise reader.unexpected("the end")
    return value


class Reader:
    """A cursor over text. Each method consumes what it reads, or raises NotLiteral.

    With `wary`, a backslash that may be a path's, a regex's or the shell's is never taken for an escape.
    """

    def __init__(self, text: str, position: int = 0, *, wary: bool = False) -> None:
        self._wary = wary
        self.text = text
        self.position = position
        self._depth = 0

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self.text, self._after_space())
        if found:
            self.position = found.end()
        return found

    def take(self, token: str) -> bool:
        start = self._after_space()
        present = self.text.startswith(token, start)
        if present:
            self.position = start + len(token)
        return present

    def expect(self, token: str) -> None:
        if not self.take(token):
            raise self.unexpected(f"`{token}`")

    def unexpected(self, wanted: str) -> NotLiteral:
        rest = one_line(self.text[self.position : self.position + 200], 40)
        return NotLiteral(
            f"expected {wanted} at `{rest}`" if rest else f"it is unfinished: expected {wanted}"
        )

    def arguments(self, closer: str) -> tuple[tuple[Any, ...], dict[str, Any]]:
        args: list[Any] = []
        kwargs: dict[str, Any] = {}

        def argument() -> None:
            if keyword := self.match(_KEYWORD):
                if keyword[1] in kwargs:
                    raise NotLiteral(f"`{keyword[1]}` is given twice")
                kwargs[keyword[1]] = self.value()
            elif kwargs:
                raise self.unexpected("name=value")
            else:
                args.append(self.value())

        self._each(argument, closer)
        return tuple(args), kwargs

    def value(self) -> Any:
        if self.take("["):
            return self._items("]")
        if self.take("("):
            items = self._items(")")
            only_grouped = len(items) == 1 and self.text[self._before_space(self.position - 1)] != ","
            return items[0] if only_grouped else tuple(items)
        if self.take("{"):
            return self._braces()
        if self.take(_GEMMA_QUOTE):
            start, self.position = self.position, self.text.find(_GEMMA_QUOTE, self.position)
            if self.position < 0:
                raise NotLiteral("it is unfinished: a string is never closed")
            self.position += len(_GEMMA_QUOTE)
            return self.text[start : self.position - len(_GEMMA_QUOTE)]
        start = self.position
        try:
            if found := self.match(_STRING):
                return _string(found, self._wary)
            if found := self.match(_NUMBER):
                return _number(found[0].lower())
        except (ValueError, KeyError, OverflowError) as error:
            raise NotLiteral(one_line(str(error), 100)) from None
        if (found := self.match(_WORD)) and found[0].lower() in _CONSTANTS:
            return _CONSTANTS[found[0].lower()]
        self.position = start
        raise self.unexpected("a literal (a quoted string, number, true, false, null, list or dict)")

    def _items(self, closer: str) -> list[Any]:
        items: list[Any] = []
        self._each(lambda: items.append(self.value()), closer)
        return items

    def _braces(self) -> dict[Any, Any] | set[Any]:
        pairs: dict[Any, Any] = {}
        members: set[Any] = set()

        def entry() -> None:
            bare = self.match(_KEYWORD)
            key = _CONSTANTS.get(bare[1].lower(), bare[1]) if bare else self.value()
            if bare or self.take(":"):
                pairs[key] = self.value()
            else:
                members.add(key)

        try:
            self._each(entry, "}")
        except TypeError:
            raise NotLiteral("a list or dict cannot be a key") from None
        if pairs and members:
            raise NotLiteral("a key has no value")
        return members or pairs

    def _each(self, read: Callable[[], None], closer: str) -> None:
        self._depth += 1
        if self._depth > limits.ARGUMENT_DEPTH:
            raise NotLiteral(f"values are nested more than {limits.ARGUMENT_DEPTH} deep")
        while not self.take(closer):
            read()
            if not self.take(","):
                if not self.take(closer):
                    raise self.unexpected(f"`,` or `{closer}` after a literal")
                break
        self._depth -= 1

    def _after_space(self) -> int:
        space = _SPACE.match(self.text, self.position)
        return space.end() if space else self.position

    def _before_space(self, end: int) -> int:
        while self.text[end - 1].isspace():
            end -= 1
        return end - 1


def _number(text: str) -> int | float:
    if text.lstrip("+-")[:2] in ("0x", "0o", "0b"):
        return int(text, 0)
    if "." in text or "e" in text:
        if math.isinf(number := float(text)):
            raise ValueError(f"{text} is too large a number")
        return number
    if re.match(r"[-+]?0+[1-9]", text):
        raise ValueError(f"{text} would lose its leading zero: quote it")
    return int(text)


def _string(found: re.Match[str], wary: bool) -> str | bytes:
    if not found["closed"]:
        raise ValueError("it is unfinished: a string is never closed")
    prefix = (found["prefix"] or "").lower()
    text = found["body"]
    if "r" not in prefix and wary and "b" not in prefix and _has_stray_backslash(text):
        text = _as_written(text)
    elif "r" not in prefix:
        text = _ESCAPE.sub(_unescaped, text)
    text.encode()  # refuses a lone surrogate, which could be neither saved nor sent
    return text.encode("latin-1") if "b" in prefix else text


def _is_stray(escape: re.Match[str]) -> bool:
    """Nobody means a bell, a backspace or an octal code by it, nor that two lines be joined."""
    return bool(escape[7]) or (escape[8] is not None and escape[8] not in "\\'\"nrt")


def _has_stray_backslash(text: str) -> bool:
    return "\\" in text and (
        any(map(_is_stray, _ESCAPE.finditer(text)))
        or bool(_PATH_OR_TEX.search(text) and r"\x1b" not in text)  # beside a terminal's codes, \r is meant
        or all(_FILE.fullmatch(word) for word in text.split() if "\\" in word)
    )


def swallowed_backslash(value: Any) -> str:
    """What is wrong with decoded JSON in which a backslash seems to have been taken for an escape."""
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return next(filter(None, map(swallowed_backslash, items)), "")
    if isinstance(value, str) and (found := _SWALLOWED.search(value)):
        return (
            f"{json.dumps(found[0])} holds a control character. For a backslash, write \\\\ in JSON. "
            "If the character is meant, make it with code"
        )
    return ""


def _as_written(text: str) -> str:
    def kept(escape: re.Match[str]) -> str:
        if escape[8] in ("'", '"'):
            return escape[8]
        if not _is_stray(escape):
            raise ValueError(
                f'{escape[0]} may be an escape or a backslash: use r"…", a fenced block, or \\\\'
            )
        return escape[0]

    return _ESCAPE.sub(kept, text)


def _unescaped(found: re.Match[str]) -> str:
    high, low, byte, short, long, name, octal, other = found.groups()
    if high:  # JSON's way to write a character beyond U+FFFF
        return bytes.fromhex(high + low).decode("utf-16-be")
    if name:
        return unicodedata.lookup(name)
    if other:
        return _SIMPLE_ESCAPES.get(other, found[0])
    return chr(int(octal, 8) if octal else int(byte or short or long, 16))


def spelled_call(name: str, args: Iterable[Any], kwargs: Mapping[str, Any]) -> str:
    written = [*map(repr, args), *(f"{key}={value!r}" for key, value in kwargs.items())]
    return f"{name}({', '.join(written)})"


def as_json(value: Any) -> Any:
    """A literal in the form in which it can be saved: what JSON lacks becomes a list or text."""
    if isinstance(value, dict):
        return {as_json(k) if isinstance(k, str) else repr(k): as_json(item) for k, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [as_json(item) for item in value]
    if isinstance(value, str):
        return encodable(value)
    return value if value is None or isinstance(value, int | float) else repr(value)
