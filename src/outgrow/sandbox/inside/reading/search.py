"""Searching, by ripgrep. It runs in the sandbox, where what is hidden cannot be opened."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
from typing import NamedTuple

from .folders import NOT_ENTERED
from .sources import Unreadable, opened

MISSING = "Searching needs ripgrep."
REMEDY = "Install it: sudo dnf install ripgrep, or sudo apt-get install ripgrep."

_DOCUMENTS = "*.{pdf,doc,docx,xls,xlsx,ppt,pptx,odt,ods,odp,epub,zip,sqlite}"
_WALKING = ("--no-config", "--hidden", "--no-require-git")
_LEAVING_OUT = tuple(f"--glob=!{name}" for name in (*NOT_ENTERED, _DOCUMENTS))
_MATCHING = ("--search-zip", "--crlf", "--engine=auto", "--null", "--with-filename", "--column")
_CODE_PAGES = ("cp1252", "cp1250", "cp1251")
_HIT = re.compile(rb"([^\0]+)\0(\d+):(\d+):(.*?)\r?\n?", re.DOTALL)
_FAILED = re.compile(rb"^(?:rg: )?\./(.+?): (.+)", re.MULTILINE)


class Found(NamedTuple):
    hits: list[tuple[str, int, str]]  # shallowest first
    failed: list[tuple[str, str]]  # files that could not be searched, with the reason
    timed_out: bool


def search(pattern: str, path: str, glob: str, most: int = 0, width: int = 0, timeout: float = 0) -> Found:
    """Up to about `most` lines, each cut to `width` around its match. A limit of 0 is none."""
    os.stat(path)
    folder, target = (path, "") if os.path.isdir(path) else os.path.split(path)
    arguments = [*_MATCHING, *_globs(glob, path), f"--regexp={pattern}", f"./{target}"]
    arguments += ["--multiline"] * bool(re.search(r"\n|(?<!\^)\\n", pattern))
    arguments += [f"--max-count={most}"] * bool(most)
    # ripgrep knows UTF-16 by its mark. In a Windows code page, only ASCII is the same as in UTF-8.
    pages = () if pattern.isascii() else [page for page in _CODE_PAGES if _has_letters(page, pattern)]
    passes = [arguments, *([*arguments, f"--encoding={page}"] for page in pages)]
    first, *second = (_run(each, folder or ".", most, width, timeout / len(passes)) for each in passes)
    hits = {(name, line): text for name, line, text in first.hits}
    for page, found in zip(pages, second, strict=True):
        legacy = {name for name in {name for name, _, _ in found.hits} if _encoding(name) == page}
        hits |= {(name, line): text for name, line, text in found.hits if name in legacy}
    ordered = sorted(hits, key=lambda place: (place[0].count("/"), place))
    timed_out = any(found.timed_out for found in (first, *second))
    return Found([(*place, hits[place]) for place in ordered], first.failed, timed_out)


def left_out(folder: str, depth: int | None) -> list[str]:
    """What a search does not enter. Only --debug tells, which in the search would log each miss of a glob."""
    limit = [] if depth is None else [f"--max-depth={depth}"]
    command = _command(["--files", "--debug", *limit, "./"])
    log = subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE).stderr
    names = sorted(
        re.findall(rb"ignoring \./(.+?): Ignore\(", log), key=lambda name: (name.count(b"/"), name)
    )
    return [_located(folder, name) for name in names]


def _globs(glob: str, path: str) -> list[str]:
    """A glob may start at the folder that is searched, or at the one that leads to it."""
    glob = glob.removeprefix("./")
    if not glob.strip("*/"):  # to ripgrep, this would ask for the ignored files too
        return []
    wanted = [glob, "/" + glob.removeprefix(f"{os.path.relpath(path)}/")] if "/" in glob else [glob]
    return [f"--glob={each}" for each in wanted]


def _command(arguments: list[str]) -> list[str]:
    if not (program := shutil.which("rg")):
        raise Unreadable(f"{MISSING} {REMEDY}")
    return [program, *_WALKING, *arguments, *_LEAVING_OUT]  # of two globs, the later wins


def _run(arguments: list[str], folder: str, most: int, width: int, timeout: float) -> Found:
    hits, failed = [], []
    with tempfile.TemporaryFile() as log:
        with subprocess.Popen(_command(arguments), cwd=folder, stdout=subprocess.PIPE, stderr=log) as process:
            clock = threading.Timer(timeout or threading.TIMEOUT_MAX, process.terminate)
            clock.start()
            for line in process.stdout or ():
                if hit := _HIT.fullmatch(line):
                    start = max(0, int(hit[3]) - 1 - width // 2) if width else 0
                    hits.append(
                        (_located(folder, hit[1]), int(hit[2]), _decoded(hit[4], start, width).rstrip())
                    )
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
        complaint = said.decode(errors="replace").replace("~" * 79 + "\n", "").strip()
        raise ValueError(f"The pattern or glob is not valid: {complaint[-500:]}")
    return Found(hits, failed, process.returncode == -signal.SIGTERM)


def _located(folder: str, name: bytes) -> str:
    return os.path.normpath(os.path.join(folder, os.fsdecode(name)))


def _decoded(line: bytes, start: int, width: int) -> str:
    try:
        line.decode()
    except UnicodeDecodeError:
        return line[start:].decode("cp1252", "replace")[: width or None]
    return line[start:].decode(errors="ignore")[: width or None]


def _has_letters(page: str, pattern: str) -> bool:
    return not pattern.encode(page, "ignore").isascii()


def _encoding(path: str) -> str:
    with opened(path, 1 << 24) as source:
        return source.encoding
