"""Searching, by ripgrep. It runs in the sandbox, where what is hidden cannot be opened."""

import os
import re
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

from .ripgrep import Hit, Ripgrep
from .sources import Source, Unreadable, opened

MISSING = "Searching needs ripgrep."
REMEDY = "Install it: sudo dnf install ripgrep, or sudo apt-get install ripgrep."

_MATCHING = ("--search-zip", "--crlf", "--engine=auto", "--null", "--with-filename", "--column")
# A log may hold zeros from a crash. Only in a file that it has not mapped does ripgrep end a line at them.
_PAST_ZEROS = ("--binary", "--no-mmap")
# But it must not read through every film and disk image, so large files are left for a look at their start.
_LARGE = 256 * 1024
# That takes time, which is saved where a glob asks for files by their extension.
_OF_TYPES = re.compile(r"[^!]*\.(\w+|\{[\w,]+\})")
_PACKED = (".br", ".lz4", ".lzma", ".z", ".zst", ".zstd")  # which only ripgrep unpacks
_TEXT = ("text", "notebook")
_CODE_PAGES = ("cp1252", "cp1250", "cp1251", "cp1253", "cp1254")
# With ripgrep's names for them.
_WIDE_PAGES = {"cp932": "shift_jis", "gb18030": "gb18030", "cp949": "euc-kr", "cp950": "big5"}
# They have ü and я too, but are not worth a pass for those.
_WIDE = re.compile("[\u2e80-\ud7af\uff00-\uffef]")
_BETWEEN_GLOBS = re.compile(r"(?:\s*[,;|]\s*|\s+(?=[*!]))(?![^{\[]*[}\]])")
# A byte that continues no character, or a character that is cut short.
_NOT_UTF8 = r"(?-u:(?:^|[\x00-\x7F])[\x80-\xBF]|(?:[\xC0-\xFF]|[\xE0-\xFF][\x80-\xBF])(?:[^\x80-\xBF]|$))"
_WILDCARD = re.compile(r"(?<!\\)\.|\\[wWsSDpP]|\[\^")
_ESCAPE_OR_CLASS = re.compile(r"\\.|\[(?:\\.|[^\]\\\[])+\]")
_LOST = "\ufffd"  # what ripgrep makes of a byte that is not UTF-8, if told that all is
_FEW_FILES = 500


class Found(NamedTuple):
    hits: list[tuple[str, int, str]]  # shallowest first
    failed: list[tuple[str, str]]  # files that could not be searched, with the reason
    ignored: list[str]  # what was not entered, shallowest first
    timed_out: bool


def search(pattern: str, path: str, glob: str, most: int = 0, width: int = 0, timeout: float = 0) -> Found:
    """Up to about `most` lines, each cut to `width` around its match. A limit of 0 is none."""
    os.stat(path)
    folder, target = (path, "") if os.path.isdir(path) else os.path.split(path)
    if not (program := shutil.which("rg")):
        raise Unreadable(f"{MISSING} {REMEDY}")
    if target:
        _refuse_a_document(path)
    ripgrep, encoding_of = Ripgrep(program, folder, timeout), cache(_encoding)
    manner = [*_MATCHING, *_PAST_ZEROS, *["--multiline"] * bool(re.search(r"\n|(?<!\^)\\n", pattern))]
    matching, limit = [*manner, f"--regexp={pattern}"], [f"--max-count={most}"] * bool(most)
    # Only --debug tells what is left out. With a glob it would also log each file that does not fit.
    globs = _globs(glob, path)
    places = [*(() if target else globs or ["--debug"]), f"./{target}"]
    if not (target or _OF_TYPES.fullmatch(glob)):
        places.append(f"--max-filesize={_LARGE}")
        if globs:
            ripgrep.find_large(globs, _LARGE)
    # ripgrep knows UTF-16 by its mark. In a Windows code page, only ASCII is the same as in UTF-8.
    pages = [page for page in _CODE_PAGES if _has_letters(page, pattern)]
    pages += [page for page in _WIDE_PAGES if _has_letters(page, "".join(_WIDE.findall(pattern)))]
    if pages and target:
        pages *= not _encoding(path).startswith("utf")
    elif pages:  # one walk finds the few files that are worth reading in each
        signs = [f"--regexp={sign}" for sign in _signs(pattern, pages)]
        with suppress(ValueError):  # PCRE2, which some patterns need, cannot say "not UTF-8"
            few = _walk(ripgrep, [*matching, *signs, "--max-count=1"], places, _FEW_FILES)
            if len(few) < _FEW_FILES:
                places = [ripgrep.place(hit.path) for hit in few]
                ripgrep.large.clear()
    hits: dict[tuple[str, int], Hit] = {}
    doubtful: dict[str, str] = {}
    garbled: set[str] = set()
    if not pages and _WILDCARD.search(pattern):  # which stops at a byte that is not UTF-8
        loosely = [*manner, *limit, "--encoding=utf-8", f"--regexp={_taking_lost_letters(pattern)}"]
        with suppress(ValueError):  # the complaint should be of the pattern as it was given
            loose = _walk(ripgrep, loosely, places, most)
            if not (garbled := {hit.path for hit in loose if _LOST.encode() in hit.text}):
                hits, places = {(hit.path, hit.line): hit for hit in loose}, []
    for page in ("auto", *pages) if places else ():
        options = [*limit, f"--encoding={_WIDE_PAGES.get(page, page)}"]
        for hit in _walk(ripgrep, [*matching, *options], places, most):
            if page == "auto" or (own := encoding_of(hit.path)) == page:
                hits[hit.path, hit.line] = hit
            elif not own.startswith("utf"):  # a short file's encoding is only a guess
                doubtful.setdefault(hit.path, f"taken for {own}, but it matches as {page}")
    named = [os.path.normpath(path)] * bool(target)
    found = _as_read(ripgrep, matching, list(hits.values()), named, garbled, most)
    matched = {hit.path for hit in found}
    failed = ripgrep.failed | {name: doubtful[name] for name in sorted(doubtful.keys() - matched)}
    timed_out = ripgrep.timed_out
    if globs and not (target or timed_out):  # a second walk of it all is worth it only if nothing was found
        ripgrep.run(["--files", "--debug", *["--max-depth=2"] * bool(found), "./"])
    return Found(
        [
            (hit.path, hit.line, _excerpt(hit, width, partial(encoding_of, hit.path)))
            for hit in sorted(found, key=lambda hit: (_depth(hit.path), hit.line))
        ],
        list(failed.items()),
        sorted(ripgrep.ignored, key=_depth),
        timed_out,
    )


def _refuse_a_document(path: str) -> None:
    with opened(path, 1 << 16) as source:
        if source.kind in ("office", "pdf") and source.suffix != ".rtf":
            raise Unreadable(f"{os.path.basename(path)} is a document, whose text only read_file gives.")


def _walk(ripgrep: Ripgrep, arguments: list[str], places: list[str], most: int) -> list[Hit]:
    """In the small files, then in the large ones that are text."""

    def is_binary(source: Source) -> bool:
        return b"\0" in source.head and source.suffix not in _PACKED and source.kind not in _TEXT

    def run(paths: list[str]) -> list[Hit]:
        return ripgrep.run([*arguments, *map(ripgrep.place, paths)], most)

    hits = ripgrep.run([*arguments, *places], most)
    ripgrep.large -= _those(ripgrep, ripgrep.large, is_binary)
    return hits + _in_batches(ripgrep, run, ripgrep.large, _FEW_FILES, most)


def _as_read(
    ripgrep: Ripgrep, matching: list[str], hits: list[Hit], named: list[str], garbled: set[str], most: int
) -> list[Hit]:
    """Searches again the files that ripgrep misreads: those with a lone CR, a zero or garbled letters."""
    last = dict.fromkeys(named, 1) | {hit.path: hit.line for hit in sorted(hits)}
    again = _those(ripgrep, ripgrep.with_zeros | garbled, lambda source: source.kind in _TEXT)
    ripgrep.failed |= dict.fromkeys(sorted((ripgrep.with_zeros - again) & last.keys()), "binary")
    again |= _those(
        ripgrep, last, lambda source: source.has_lone_cr(last[source.path]) and source.kind in _TEXT
    )
    for path in again:
        ripgrep.failed.pop(path, None)  # PCRE2 refuses what is not UTF-8
    together = 1 if "--multiline" in matching else _FEW_FILES  # or a match could run on into the next file
    found = _in_batches(ripgrep, partial(ripgrep.run_on_texts, matching, most=most), again, together, most)
    replaced = {hit.path for hit in found}  # a search for the CR itself finds nothing the second time
    return [hit for hit in hits if hit.path not in replaced] + found


def _in_batches(
    ripgrep: Ripgrep, run: Callable[[list[str]], list[Hit]], paths: set[str], size: int, most: int
) -> list[Hit]:
    ordered = sorted(paths, key=_depth)
    hits: list[Hit] = []
    for start in range(0, len(ordered), size):
        if ripgrep.timed_out or 0 < most <= len(hits):
            break
        hits += run(ordered[start : start + size])
    return hits


def _those(ripgrep: Ripgrep, paths: Iterable[str], test: Callable[[Source], bool]) -> set[str]:
    passed = set()
    for path in paths:
        if ripgrep.timed_out:
            break
        with suppress(Unreadable, OSError), opened(path, 1 << 13) as source:  # ripgrep names what is amiss
            passed.update([path] * test(source))
    return passed


def _depth(path: str) -> tuple[int, str]:
    return path.count("/"), path


def _globs(glob: str, path: str) -> list[str]:
    """As people write them: in a list, and from the folder searched, the one that leads to it or the root."""
    wanted = []
    is_one = re.fullmatch(r"\w+ \*[^\s,;|]*", glob)  # as `my *.txt` is
    for part in (glob, *(() if is_one else _BETWEEN_GLOBS.split(glob.strip(",;| ")))):
        sign, each = "!" * part.startswith("!"), part.removeprefix("!").removeprefix("./")
        if not each.strip("*/"):  # to ripgrep, this would ask for the ignored files too
            return []
        starts = (os.path.relpath(path), os.path.abspath(path)) if "/" in each else ()
        spellings = [each, *("/" + each.removeprefix(f"{start}/") for start in starts)]
        if "*" not in each:  # it may be a folder or an extension
            spellings += [f"{each.rstrip('/')}/**", *[f"*{each}"] * each.startswith(".")]
        for spelling in spellings:
            # Brackets may be part of a name, as in app/[id], and must be where they hold no valid range.
            ranges = re.findall(r"(?=(\w)-(\w)[^\[]*\])", spelling)
            wanted += [sign + spelling] * all(low <= high for low, high in ranges)
            wanted.append(sign + re.sub(r"(?<!\\)\[", "[[]", spelling))
    return ["--glob-case-insensitive", *(f"--glob={each}" for each in dict.fromkeys(wanted))]


def _excerpt(hit: Hit, width: int, find_encoding: Callable[[], str]) -> str:
    start = max(0, hit.column - 1 - width // 2) if width else 0
    return _decoded(hit.text, start, find_encoding)[: width or None].replace("\0", " ").rstrip()


def _decoded(line: bytes, start: int, find_encoding: Callable[[], str]) -> str:
    try:
        line.decode()
    except UnicodeDecodeError:
        page = "cp1252" if (own := find_encoding()).startswith("utf") else own  # a stray line
        return line.decode(page, "replace")[len(line[:start].decode(page, "ignore")) :]
    return line[start:].decode(errors="ignore")


def _signs(pattern: str, pages: list[str]) -> set[str]:
    """What a file holds if it matches in one of the pages. Plain text is found faster by its own bytes."""
    # But not in a wide page, where one character may have two codes.
    if set(pattern) & set(r"\.^$*+?()[]{}|") or _WIDE.search(pattern):
        return {_NOT_UTF8}
    return {
        "(?-u:" + "".join(rf"\x{byte:02X}" for byte in pattern.encode(page, "replace")) + ")"
        for page in pages
    }


def _taking_lost_letters(pattern: str) -> str:
    r"""The other wildcards take them already. \s must too, for a no-break space."""

    def widened(part: re.Match[str]) -> str:
        if part[0] in (r"\w", r"\s"):
            return f"[{_LOST}{part[0]}]"
        return part[0] if part[0].startswith("[^") else re.sub(r"(?<=[^\\]\\[ws])", _LOST, part[0])

    return _ESCAPE_OR_CLASS.sub(widened, pattern)


def _has_letters(page: str, pattern: str) -> bool:
    return not pattern.encode(page, "ignore").isascii()


def _encoding(path: str) -> str:
    with opened(path, 1 << 24) as source:
        return source.encoding
