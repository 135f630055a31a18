"""list_files, read_file and search_files. Their memory does not grow with the file."""

import itertools
import math
import re
import time
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from outgrow import limits
from outgrow.tools.access import FileAccess
from outgrow.tools.confinement import Confinement
from outgrow.tools.result import ToolFailure, ToolResult
from outgrow.tools.run import Run

if TYPE_CHECKING:
    import regex

_PAGE = limits.INLINE_CHARS - 200  # room for the line that says how to go on
_EXCERPT = 200


class ReadingTools:
    def __init__(self, access: FileAccess, confinement: Confinement) -> None:
        self._access = access
        self._confinement = confinement

    def preview(self, run: Run, path: Path, rows: bool) -> ToolResult:
        return ToolResult(self.read_file(run, str(path)))

    def list_files(self, run: Run, directory: str = ".", recursive: bool = False) -> str:
        """names in a folder"""
        folder = self._access.for_reading(run, "list_files", directory)
        entries = list(itertools.islice(self._access.walk(run, folder, recursive), limits.LISTED_FILES + 1))
        names = sorted(
            self._access.shown(Path(entry.path)) + "/" * entry.is_dir(follow_symlinks=False)
            for entry in entries[: limits.LISTED_FILES]
        )
        if len(entries) > limits.LISTED_FILES:
            names.append(f"[only {limits.LISTED_FILES} are shown: list a subfolder, or use search_files]")
        return "\n".join(names) or "[the folder is empty]"

    def read_file(self, run: Run, path: str, line: int = 1, column: int = 1) -> str:
        """a page of a text file"""
        with _opened(self._access.for_reading(run, "read_file", path)) as file:
            rest = _skipped(file, max(line, 1) - 1, max(column, 1) - 1)
            text = rest + file.read(max(0, _PAGE + 1 - len(rest)))
        if "\0" in text:
            raise ToolFailure(
                f"{path} is binary or UTF-16, not UTF-8 text. A tool made for it could read it."
            )
        if len(text) <= _PAGE:
            return text or (
                "[the file is empty]" if line <= 1 and column <= 1 else "[past the end of the file]"
            )
        page = text[: text.rfind("\n", 0, _PAGE) + 1]
        if not page:
            onward = f"line={line}, column={max(column, 1) + _PAGE}"
            return f"{text[:_PAGE]}\n[more: read_file({path!r}, {onward})]"
        following = max(line, 1) + page.count("\n")
        return f"{page}[more: read_file({path!r}, line={following})]"

    def search_files(self, run: Run, pattern: str, path: str = ".", glob: str = "*") -> str:
        """lines matching a regex"""
        import regex  # unlike `re`, it can be stopped when a pattern backtracks for ever

        groups, others = (
            map(int, re.findall(rf"{after}\{{(\d{{1,9}})", pattern)) for after in (r"\)", r"[^)]")
        )
        if math.prod(max(1, count) for count in groups) * max([1, *others]) > limits.SEARCH_REPEATS:
            raise ToolFailure(f"The pattern repeats more than {limits.SEARCH_REPEATS:,} times.", "limit")
        try:
            compiled = regex.compile(pattern, regex.MULTILINE)
        except (regex.error, RecursionError) as error:
            raise ToolFailure(f"The pattern is not a valid regex: {error}.", "arguments") from None
        deadline = time.monotonic() + limits.SEARCH_TIME
        found: list[str] = []
        try:
            for file in self._files(run, self._access.for_reading(run, "search_files", path), glob):
                for number, text in _matches(file, compiled, deadline):
                    if len(found) == limits.SEARCH_MATCHES:
                        return "\n".join([*found, "[there are more: narrow the pattern, path or glob]"])
                    found.append(f"{self._access.shown(file)}:{number}: {text}")
        except TimeoutError:
            note = (
                f"[stopped at the limit of {limits.SEARCH_TIME} s: simplify the pattern or narrow the path]"
            )
            raise ToolFailure("\n".join([*found, note]), "limit") from None
        return "\n".join(found) or "[no match]"

    def _files(self, run: Run, root: Path, glob: str) -> Iterator[Path]:
        if root.is_file():
            yield root
            return
        for entry in self._access.walk(run, root, recursive=True):
            names = (entry.name, entry.path.removeprefix(f"{root}/"))
            if entry.is_file(follow_symlinks=False) and any(
                fnmatch(n, glob.removeprefix("**/")) for n in names
            ):
                yield Path(entry.path)


def _opened(path: Path) -> TextIO:
    if path.exists() and not path.is_file():
        raise ToolFailure(f"{path.name} is not a regular file. For a folder, use list_files.")
    # A byte that is not UTF-8 is shown as \xe9, never guessed at.
    return path.open(encoding="utf-8-sig", errors="backslashreplace")


def _skipped(file: TextIO, lines: int, characters: int) -> str:
    """Move to a place in the file, and return what was read beyond it."""
    rest = ""
    while lines and (chunk := file.read(limits.MIB)):
        if (count := chunk.count("\n")) >= lines:
            rest = chunk.split("\n", lines)[-1]
        lines -= min(lines, count)
    while characters > len(rest) and (chunk := file.read(limits.MIB)):
        characters, rest = characters - len(rest), chunk
    return rest[characters:]


def _matches(path: Path, pattern: "regex.Pattern[str]", deadline: float) -> Iterator[tuple[int, str]]:
    try:
        file = _opened(path)
    except OSError:
        return
    with file:
        number = 1
        while (chunk := file.read(limits.MIB) + file.readline(limits.MIB)) and "\0" not in chunk[:1024]:
            done = 0
            while done < len(chunk):
                if (left := deadline - time.monotonic()) <= 0:
                    raise TimeoutError
                if not (found := pattern.search(chunk, done, timeout=left)):
                    break
                at = min(found.start(), len(chunk) - 1)
                start, end = chunk.rfind("\n", 0, at) + 1, chunk.find("\n", at) + 1 or len(chunk)
                number += chunk.count("\n", done, start)
                yield number, chunk[max(start, at - _EXCERPT // 2) : end][:_EXCERPT].rstrip()
                number, done = number + (chunk[end - 1] == "\n"), end
            number += chunk.count("\n", done)
        if chunk.startswith((r"\xff\xfe", r"\xfe\xff")):
            yield 1, "[not searched: this file is UTF-16]"
