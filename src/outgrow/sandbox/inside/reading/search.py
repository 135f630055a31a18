"""Searching, by ripgrep. It runs in the sandbox, where what is hidden cannot be opened."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

from .folders import NOT_ENTERED
from .sources import Unreadable, opened

MISSING = "Searching needs ripgrep."
REMEDY = "Install it: sudo dnf install ripgrep, or sudo apt-get install ripgrep."

_DOCUMENTS = "*.{pdf,doc,docx,xls,xlsx,ppt,pptx,odt,ods,odp,epub,zip,sqlite}"
_WALKING = ("--no-config", "--hidden", "--no-require-git")
_LEAVING_OUT = tuple(f"--glob=!{name}" for name in (*NOT_ENTERED, _DOCUMENTS))
_MATCHING = ("--search-zip", "--crlf", "--engine=auto", "--null", "--with-filename", "--column")
_CODE_PAGES = ("cp1252", "cp1250", "cp1251", "cp1253", "cp1254")
# With ripgrep's names for them.
_WIDE_PAGES = {"cp932": "shift_jis", "gb18030": "gb18030", "cp949": "euc-kr", "cp950": "big5"}
_WIDE = re.compile(
    "[\u2e80-\ud7af\uff00-\uffef]"
)  # they have ü and я too, but are not worth a pass for those
_BETWEEN_GLOBS = re.compile(r"(?:\s*[,;|]\s*|\s+(?=[*!]))(?![^{\[]*[}\]])")
_HIT = re.compile(rb"([^\0]+)\0(\d+):(\d+):(.*?)\r?\n?", re.DOTALL)
_FAILED = re.compile(rb"^(?:rg: )?\./(.+?): (?:\n-+\n)?(.+)", re.MULTILINE)
_LOGGED = re.compile(rb"^(?:rg: )?DEBUG\|.*\n", re.MULTILINE)
_IGNORED = re.compile(rb"ignoring \./(.+?): Ignore\(")
# A byte that continues no character, or a character that is cut short.
_NOT_UTF8 = r"(?-u:(?:^|[\x00-\x7F])[\x80-\xBF]|(?:[\xC0-\xFF]|[\xE0-\xFF][\x80-\xBF])(?:[^\x80-\xBF]|$))"
_FEW_FILES = 500
_FOR_EVER = 1e9  # seconds


class Found(NamedTuple):
    hits: list[tuple[str, int, str]]  # shallowest first
    failed: list[tuple[str, str]]  # files that could not be searched, with the reason
    ignored: list[str]  # what was not entered, shallowest first
    timed_out: bool


def search(pattern: str, path: str, glob: str, most: int = 0, width: int = 0, timeout: float = 0) -> Found:
    """Up to about `most` lines, each cut to `width` around its match. A limit of 0 is none."""
    os.stat(path)
    folder, target = (path, "") if os.path.isdir(path) else os.path.split(path)
    encoding_of = cache(_encoding)
    run = partial(_run, folder or ".", width, encoding_of, time.monotonic() + (timeout or _FOR_EVER))
    matching = [*_MATCHING, f"--regexp={pattern}", *(_for_one_file(path) if target else ())]
    matching += ["--multiline"] * bool(re.search(r"\n|(?<!\^)\\n", pattern))
    # Only --debug tells what is ignored. With a glob it would also log each file that does not fit.
    globs = _globs(glob, path)
    places = [*(globs or ["--debug"]), f"./{target}"]
    # ripgrep knows UTF-16 by its mark. In a Windows code page, only ASCII is the same as in UTF-8.
    pages = [page for page in _CODE_PAGES if _has_letters(page, pattern)]
    pages += [page for page in _WIDE_PAGES if _has_letters(page, "".join(_WIDE.findall(pattern)))]
    runs = []
    if pages and target:
        pages *= not _encoding(path).startswith("utf")
    elif pages:  # one walk finds the few files that are worth reading in each
        with suppress(ValueError):  # PCRE2, which some patterns need, cannot say "not UTF-8"
            runs = [run([*matching, f"--regexp={_NOT_UTF8}", "--max-count=1", *places], _FEW_FILES)]
            if len(runs[0].hits) < _FEW_FILES:
                places = [f"./{os.path.relpath(name, folder)}" for name, _, _ in runs[0].hits]
    hits: dict[tuple[str, int], str] = {}
    doubtful: dict[str, str] = {}
    for page in ("auto", *pages) if places else ():
        encoding = f"--encoding={_WIDE_PAGES.get(page, page)}"
        runs.append(run([*matching, *[f"--max-count={most}"] * bool(most), encoding, *places], most))
        for name, line, text in runs[-1].hits:
            if page == "auto" or encoding_of(name) == page:
                hits[name, line] = text
            elif not encoding_of(name).startswith("utf"):  # a short file's encoding is only a guess
                doubtful.setdefault(name, f"taken for {encoding_of(name)}, but it matches as {page}")
    unmatched = sorted(doubtful.keys() - {name for name, _ in hits})
    timed_out = any(found.timed_out for found in runs)
    if globs and not (
        target or timed_out
    ):  # a second walk of it all is worth its time only if nothing was found
        runs.append(run(["--files", "--debug", *["--max-depth=2"] * bool(hits), "./"], 0))
    return Found(
        [(*place, hits[place]) for place in sorted(hits, key=lambda place: (_depth(place[0]), place[1]))],
        list(dict.fromkeys(failure for found in runs for failure in found.failed))
        + [(name, doubtful[name]) for name in unmatched],
        sorted({name for found in runs for name in found.ignored}, key=_depth),
        timed_out,
    )


def _for_one_file(path: str) -> list[str]:
    """A log may hold a run of zeros from a crash, at which ripgrep would give up."""
    with opened(path, 1 << 16) as source:
        if source.kind in ("office", "pdf") and source.suffix != ".rtf":
            raise Unreadable(f"{os.path.basename(path)} is a document, whose text only read_file gives.")
        return ["--text"] * (source.kind == "text")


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


def _command(arguments: list[str]) -> list[str]:
    if not (program := shutil.which("rg")):
        raise Unreadable(f"{MISSING} {REMEDY}")
    return [program, *_WALKING, *arguments, *_LEAVING_OUT]  # of two globs, the later wins


def _run(
    folder: str,
    width: int,
    encoding_of: Callable[[str], str],
    deadline: float,
    arguments: list[str],
    most: int,
) -> Found:
    hits, failed = [], []
    with tempfile.TemporaryFile() as log:
        output = subprocess.DEVNULL if "--files" in arguments else subprocess.PIPE
        with subprocess.Popen(_command(arguments), cwd=folder, stdout=output, stderr=log) as process:
            clock = threading.Timer(deadline - time.monotonic(), process.terminate)
            clock.start()
            for line in process.stdout or ():
                if hit := _HIT.fullmatch(line):
                    name = _located(folder, hit[1])
                    start = max(0, int(hit[3]) - 1 - width // 2) if width else 0
                    text = _decoded(hit[4], start, partial(encoding_of, name))
                    hits.append((name, int(hit[2]), text[: width or None].rstrip()))
                elif binary := re.match(rb"\./(.+?)(\0|: )", line):
                    failed.append((_located(folder, binary[1]), "binary"))
                if most and len(hits) >= most:
                    process.kill()
                    break
        clock.cancel()
        log.seek(0)
        said = log.read()
    failed += [(_located(folder, name), why.decode(errors="replace")) for name, why in _FAILED.findall(said)]
    if process.returncode == 2 and not (failed or hits):
        complaint = _LOGGED.sub(b"", said).decode(errors="replace").replace("~" * 79 + "\n", "").strip()
        raise ValueError(f"The pattern or glob is not valid: {complaint[-500:]}")
    ignored = [_located(folder, name) for name in _IGNORED.findall(said)]
    return Found(hits, failed, ignored, process.returncode == -signal.SIGTERM)


def _located(folder: str, name: bytes) -> str:
    return os.path.normpath(os.path.join(folder, os.fsdecode(name)))


def _decoded(line: bytes, start: int, find_encoding: Callable[[], str]) -> str:
    try:
        line.decode()
    except UnicodeDecodeError:
        page = "cp1252" if (own := find_encoding()).startswith("utf") else own  # a stray line
        return line.decode(page, "replace")[len(line[:start].decode(page, "ignore")) :]
    return line[start:].decode(errors="ignore")


def _has_letters(page: str, pattern: str) -> bool:
    return not pattern.encode(page, "ignore").isascii()


def _encoding(path: str) -> str:
    with opened(path, 1 << 24) as source:
        return source.encoding
