"""Searching, by ripgrep. It runs in the sandbox, where what is hidden cannot be opened."""

import os
import re
import shutil
import subprocess
import tempfile
import threading
from typing import Any, NamedTuple

from .folders import NOT_ENTERED
from .sources import Unreadable, opened

MISSING = "Searching needs ripgrep."
REMEDY = "Install it: sudo dnf install ripgrep, or sudo apt-get install ripgrep."

_DOCUMENTS = "*.{pdf,doc,docx,xls,xlsx,ppt,pptx,odt,ods,odp,epub,zip,sqlite}"
_OPTIONS = """
    --no-config --hidden --no-require-git --search-zip --crlf --engine=auto
    --null --with-filename --line-number --column --debug
"""
_HIT = re.compile(rb"([^\0]+)\0(\d+):(\d+):(.*?)\r?\n?", re.DOTALL)
# Only --debug tells what was left out. Files that merely miss the glob are not of interest.
_IGNORED = re.compile(rb"ignoring \./(.+?): Ignore\(IgnoreMatch\((?:Gitignore|Override\(Glob\(Matched)")
_FAILED = re.compile(rb"^(?:rg: )?\./(.+?): (.+)", re.MULTILINE)


class Found(NamedTuple):
    hits: list[tuple[str, int, str]]  # shallowest first
    skipped: list[tuple[str, str]]  # with the reason, unless it was left out on purpose
    timed_out: bool


def search(pattern: str, path: str, glob: str, most: int = 0, width: int = 0, timeout: float = 0) -> Found:
    """Up to about `most` lines, each cut to `width` around its match. A limit of 0 is none."""
    os.stat(path)
    folder, target = (path, "") if os.path.isdir(path) else os.path.split(path)
    arguments = [
        *_OPTIONS.split(),
        *_globs(glob, path),
        *["--multiline"] * bool(re.search(r"\n|(?<!\^)\\n", pattern)),
    ]
    arguments += [f"--max-count={most}"] * bool(most) + [f"--regexp={pattern}", f"./{target}"]
    # ripgrep knows UTF-16 by its mark. In a Windows code page, only ASCII is the same as in UTF-8.
    passes = [[]] if pattern.isascii() else [[], ["--encoding=windows-1252"]]
    first, *second = (
        _run(extra + arguments, folder or ".", most, width, timeout / len(passes)) for extra in passes
    )
    hits = {(name, line): text for name, line, text in first.hits}
    for found in second:
        legacy = set(filter(_is_cp1252, {name for name, _, _ in found.hits}))
        hits |= {(name, line): text for name, line, text in found.hits if name in legacy}
    ordered = sorted(hits, key=lambda place: (place[0].count("/"), place))
    timed_out = any(found.timed_out for found in (first, *second))
    return Found([(*place, hits[place]) for place in ordered], first.skipped, timed_out)


def _globs(glob: str, path: str) -> list[str]:
    """A glob may start at the folder that is searched, or at the one that leads to it."""
    glob = glob.removeprefix("./")
    wanted = [glob, "/" + glob.removeprefix(f"{os.path.relpath(path)}/")] if "/" in glob else [glob]
    if not glob.strip("*/"):  # to ripgrep, this would ask for the ignored files too
        wanted = []
    return [f"--glob={each}" for each in (*wanted, *(f"!{name}" for name in (*NOT_ENTERED, _DOCUMENTS)))]


def _run(arguments: list[str], folder: str, most: int, width: int, timeout: float) -> Found:
    if not (program := shutil.which("rg")):
        raise Unreadable(f"{MISSING} {REMEDY}")

    def located(name: bytes) -> str:
        return os.path.normpath(os.path.join(folder, os.fsdecode(name)))

    hits, skipped = [], []
    with tempfile.TemporaryFile() as log:
        pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": log}
        with subprocess.Popen([program, *arguments], cwd=folder, **pipes) as process:
            clock = threading.Timer(timeout or threading.TIMEOUT_MAX, process.terminate)
            clock.start()
            for line in process.stdout or ():
                if hit := _HIT.fullmatch(line):
                    start = max(0, int(hit[3]) - 1 - width // 2) if width else 0
                    hits.append((located(hit[1]), int(hit[2]), _decoded(hit[4], start, width).rstrip()))
                elif binary := re.match(rb"\./(.+?)(\0|: )", line):
                    skipped.append((located(binary[1]), "binary"))
                if most and len(hits) >= most:
                    process.kill()
                    break
        clock.cancel()
        log.seek(0)
        said = log.read()
    failed = [(located(name), reason.decode(errors="replace")) for name, reason in _FAILED.findall(said)]
    if process.returncode == 2 and not (failed or hits):
        complaint = re.sub(r"(?m)^((rg: )?DEBUG\|.*|~+)\n", "", said.decode(errors="replace"))
        raise ValueError(f"The pattern or glob is not valid: {complaint.strip()[-500:]}")
    skipped += failed + [(located(name), "") for name in _IGNORED.findall(said)]
    return Found(
        hits, sorted(skipped, key=lambda each: (each[0].count("/"), each)), process.returncode == -15
    )


def _decoded(line: bytes, start: int, width: int) -> str:
    try:
        line.decode()
    except UnicodeDecodeError:
        return line[start:].decode("cp1252", "replace")[: width or None]
    return line[start:].decode(errors="ignore")[: width or None]


def _is_cp1252(path: str) -> bool:
    with opened(path, 1 << 24) as source:
        return source.encoding == "cp1252"
