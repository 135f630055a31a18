"""The files and addresses that a text names. A word names a file only by `@`, `/` or an extension."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from outgrow.tools.access import FileAccess
from outgrow.tools.result import ToolFailure
from outgrow.tools.run import Run

_URL = re.compile(r"""https?://[^\s"'`<>]*[^\s"'`<>.,;:!?)\]]""")
_WORD = re.compile(
    r"""(?P<at>(?<!\S)@)?(?:(?<!\w)["'`\u201c\u2018](?P<quoted>[^\n"'`\u201d\u2019]{1,255})["'`\u201d\u2019](?!\w)"""
    r"""|(?P<bare>[^\s"'`,;=<>\[\]]{1,4096}))"""
)
_LIKE_A_FILE = re.compile(r"[^/]/|/[^/]|\w\.[^\W_]{1,8}\Z")
_DATA_FILE = re.compile(r"\w\.(csv|tsv|xlsx?|ods|docx|pptx|pdf|jsonl?|xml|db|sqlite3?|log|txt|gz)\Z", re.I)
_WORDS_IN_A_NAME = 5
_MOST_TRIED = 200


class Mention(Struct, frozen=True):
    name: str  # as written
    path: Path | None  # none where nothing there may be read
    attached: bool  # written with @


def urls_in(text: str) -> list[str]:
    return list(dict.fromkeys(_URL.findall(text)))


def files_in(run: Run, access: FileAccess, text: str) -> list[Mention]:
    """Those that exist and may be read unasked, and those that are plainly files and missing."""
    found: dict[Path | str, Mention] = {}
    for (names, attached), _ in zip(_candidates(_URL.sub("", text)), range(_MOST_TRIED), strict=False):
        present = (Mention(name, path, attached) for name in names if (path := _readable(run, access, name)))
        mention = next(present, Mention(names[-1], None, attached))
        key = mention.path or mention.name
        # Not @someone, nor example.com.
        if mention.path or (_LIKE_A_FILE if attached else _DATA_FILE).search(mention.name):
            found[key] = mention if attached else found.get(key, mention)
    return list(found.values())


def _candidates(text: str) -> Iterator[tuple[list[str], bool]]:
    """For each word that could name a file, the names that it may stand for, the longest first."""
    for word in _WORD.finditer(text):
        names = [word["quoted"]] if word["quoted"] else _ending_with(text, word)
        if word["at"] or _LIKE_A_FILE.search(names[-1]):
            yield names, bool(word["at"])
        if word["quoted"] and not word["at"]:  # it may be a quoted sentence
            yield from _candidates(word["quoted"])


def _ending_with(text: str, word: re.Match[str]) -> list[str]:
    """People do not quote `Sales March 2026.xlsx`."""
    name = word["bare"].rstrip(".:!?)*")
    before = (
        [] if word["at"] else text[max(0, word.start() - 200) : word.start()].split(" ")[-_WORDS_IN_A_NAME:]
    )
    return [*(" ".join(before[start:]) + name for start in range(len(before) - 1)), name.lstrip("(*")]


def _readable(run: Run, access: FileAccess, name: str) -> Path | None:
    with suppress(OSError, ToolFailure):
        path = access.resolved(name)
        if name and (path.is_file() or path.is_dir()) and access.readable_unasked(run, path):
            return path
    return None
