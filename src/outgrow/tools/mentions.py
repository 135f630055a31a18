"""The files and addresses that a text names. A word names a file only by `@`, `/` or an extension."""

import glob
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from msgspec import Struct
from msgspec.structs import replace

from outgrow.tools.access import FileAccess
from outgrow.tools.result import ToolFailure
from outgrow.tools.run import Run

_UNSPACED = "\u3040-\u9fff\uac00-\ud7af"  # scripts in which a name need not have spaces around it
_APART = r"""\s"'`<>\xab\xbb\u201c\u201d\u2026\u3001\u3002\u300c\u300d\uff01\uff0c\uff1a\uff1b\uff1f"""
_URL = re.compile(rf"https?://(?:[^{_APART}()]|\([^{_APART}()]*\))+")
_WORD = re.compile(
    rf"(?P<at>(?<![^{_APART}(\[*,;])@)?"
    r"""(?:(?<!\w)["'`\u201c\u2018](?P<quoted>[^\n]{1,255}?)["'`\u201d\u2019](?!\w)"""
    rf"|(?P<bare>(?![(*]{{1,4}}@)[^{_APART},;=\[\]]{{1,4096}}))"
)
_RUN_ON = re.compile(
    rf"\.[A-Za-z][A-Za-z0-9]{{0,7}}(?=[{_UNSPACED}\u2013\u2014]|(?::|#L)\d)|[{_UNSPACED}](?=@)"
)  # as in main.py:12
_DROPPED = re.compile(r"\\([ ()\[\]&'])|file://(/\S+)")  # as terminals spell a file that is dropped on them
_NAME_START = re.compile(rf"\A|(?<=[ {_UNSPACED}])")
_LIKE_A_FILE = re.compile(r"[^/]/|/[^/]|[\w)\]*]\.[^\W_]{1,8}\Z")
_DATA_FILE = re.compile(r"\w\.(csv|tsv|xlsx?|ods|docx|pptx|pdf|jsonl?|xml|db|sqlite3?|log|txt|gz)\Z", re.I)
# With no extension, nothing but its name tells a missing file from a person.
_BARE_FILE = re.compile(
    r"\.\w[\w.-]*|(Container|Docker|Gem|Jenkins|Just|Make|Proc|Rake|Vagrant)file|CHANGELOG|LICEN[CS]E|README"
)
# "My Shot 1.png", not "anna about a.txt"
_SPACED_NAME = re.compile(r"[\w-]+( [^\Wa-z][\w-]*)*( \d.*)? (?=\S*[^\W\d])[^\s@]+")
_DECORATORS = re.compile(
    r"^(?:[ \t]*@[\w.]+(?:\(.*\))?\n){1,9}(?=[ \t]*(?:async )?(?:def|class) \w+[(:])", re.M
)
_WORDS_IN_A_NAME = 12
_MOST_TRIED = 200


class Mention(Struct, frozen=True):
    name: str  # as written
    path: Path | None  # none where nothing there may be read
    attached: bool  # written with @


def urls_in(text: str) -> list[str]:
    return list(dict.fromkeys(url.rstrip(".,;:!?]*") for url in _URL.findall(text)))


def files_in(run: Run, access: FileAccess, text: str) -> list[Mention]:
    """Those that exist and may be read unasked, and those that are plainly files and missing."""
    found: dict[Path | str, Mention] = {}
    text = _RUN_ON.sub(r"\g<0> ", _URL.sub("", _DECORATORS.sub("", text)))
    text = _DROPPED.sub(lambda found: found[1] or unquote(found[2]), text)
    for guesses in islice(_candidates(text), _MOST_TRIED):
        paths = ((each, _readable(run, access, _first_fit(access, each))) for each in guesses)
        present = (replace(each, path=path) for each, path in paths if path)
        if mention := next(present, None) or _missing(guesses, {each.name for each in found.values()}):
            key = mention.path or mention.name
            found[key] = mention if mention.attached else found.get(key, mention)
    return list(found.values())


def _missing(guesses: list[Mention], known: set[str]) -> Mention | None:
    """The guess that is plainly a file: not @someone, nor example.com."""
    *longer, word = guesses
    for each in longer:
        if each.attached and _SPACED_NAME.fullmatch(each.name) and each.name.split()[0] not in known:
            return each
    if word.attached:
        return word if _LIKE_A_FILE.search(word.name) or _BARE_FILE.fullmatch(word.name) else None
    return word if _DATA_FILE.search(word.name) else None


def _candidates(text: str) -> Iterator[list[Mention]]:
    """For each word that could name a file, the names that it may stand for, the longest first."""
    for word in _WORD.finditer(text):
        name = word["quoted"] or word["bare"].rstrip(".:!?)*")
        before = "" if word["quoted"] else text[max(0, word.start() - 200) : word.start()].rpartition("\n")[2]
        if word["at"]:
            yield [Mention(name, None, True)]
        elif _LIKE_A_FILE.search(before[-1:].strip() + name):
            yield [*_ending(before + name), Mention(name.lstrip("(*"), None, False)]
        if word["quoted"] and not word["at"]:  # it may be a quoted sentence
            yield from _candidates(word["quoted"])


def _ending(text: str) -> list[Mention]:
    """People do not quote `Sales March 2026.xlsx`."""
    names = (text[start.start() :] for start in _NAME_START.finditer(text))
    like = [name for name in names if _LIKE_A_FILE.search(name)][-_WORDS_IN_A_NAME:]
    return [Mention(name.removeprefix("@"), None, name.startswith("@")) for name in like]


def _first_fit(access: FileAccess, mention: Mention) -> str:
    """One file shows how all of `logs/*.log` look. To attach only one would mislead."""
    if mention.attached or not re.fullmatch(r"[\w./-]+\*[\w.-]*\.\w+", mention.name):
        return mention.name
    return min(glob.iglob(mention.name, root_dir=access.workspace), default=mention.name)  # noqa: PTH207


def _readable(run: Run, access: FileAccess, name: str) -> Path | None:
    with suppress(OSError, ToolFailure):
        path = access.resolved(name)
        if not path.exists():  # macOS puts a narrow space into the times in names
            path = access.resolved(re.sub(r"(?<=\d) (?=[AP]M\b)", "\u202f", name))
        if name and (path.is_file() or path.is_dir()) and access.readable_unasked(run, path):
            return path
    return None
