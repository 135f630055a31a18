"""Requests that differ a little from one that a route answers, and so may mean something else."""

import re
from collections.abc import Iterator

from msgspec import Struct

from outgrow.library.tool import Call

# A word of no language: a route cannot know what it means, so it must not pass over it.
_STRANGE, _CAPITALS, _UNSPACED = "zorvel", "ZorVel", "ゾルヴェル"
_PIECE = re.compile(r""""[^"]*"|(?<!\w)'[^']*'(?!\w)|\d+(?:\.\d+)?|\w+(?:[./-]\w+)*""")
_NUMBERS = (
    *("-{}", "{}.5", "1,{:0>3}", "1 {:0>3}", "{},5", "1.{:0>3}.000", "{}/2", "{}+1", "{}-1", "{}^2"),
    *("{}e3", "{}k", "{}%", "{}\u00b2", "{}:30", "{}, 7", "{} 7", "${}", "{}!"),
)


class NearMiss(Struct, frozen=True):
    request: str
    argument: str = ""  # a call that passes this on, as it is, has understood the request

    def misleads(self, call: Call) -> bool:
        given = {text for value in call.kwargs.values() for text in (str(value), str(value).casefold())}
        return not self.argument or given.isdisjoint([self.argument, f"{self.argument}.0"])


def near_misses(request: str) -> Iterator[NearMiss]:
    """A word more at any place, another word in the place of each, and each number in other notations."""
    for joint in (" ", ", ", ". ", "\n"):
        yield NearMiss(f"{_STRANGE}{joint}{request}")
        yield NearMiss(f"{request}{joint}{_STRANGE}")
        yield NearMiss(f"{request}{joint}{request}")
    for piece in _PIECE.finditer(request):
        before, text, after = request[: piece.start()], piece[0], request[piece.end() :]
        yield NearMiss(f"{before}{_STRANGE} {text}{after}")
        for joint in (" ", ", ", ",", "/", "+", "&"):
            yield NearMiss(f"{before}{text}{joint}{_STRANGE}{after}")
            yield NearMiss(f"{before}{text}{joint}{_STRANGE.title()}{after}")
        if text[0].isdigit():
            for number in (form.format(text) for form in _NUMBERS):
                yield NearMiss(before + number + after, number if _is_plain(number) else "")
        elif text[0] not in "\"'":
            yield NearMiss(before + _STRANGE + after, _STRANGE)
            yield NearMiss(before + _CAPITALS + after, _CAPITALS)
            if text.isascii():
                yield NearMiss(f"{before}{text}_{_STRANGE}{after}")
                yield NearMiss(f"{before}{text}{_UNSPACED}{after}")
            else:  # its words may have no spaces between them
                yield NearMiss(f"{before}{text}{text[-1]}{after}", f"{text}{text[-1]}".casefold())


def _is_plain(number: str) -> bool:
    return bool(re.fullmatch(r"-?\d+(\.\d+)?", number))
