"""list_files, read_file, search_files and previews. Whatever takes a parser is read in the sandbox."""

import shutil
from base64 import b64decode
from itertools import islice
from pathlib import Path
from typing import Any

from outgrow import limits
from outgrow.errors import OutgrowError
from outgrow.images import image_in
from outgrow.sandbox.tasks import Task
from outgrow.text import counted, encodable
from outgrow.tools.access import FileAccess, version_of
from outgrow.tools.confinement import Confinement
from outgrow.tools.result import ToolFailure, ToolResult
from outgrow.tools.run import Run

_NOTES = 200  # characters for what a page says about itself, beside the file's name
_SKIPPED_SHOWN = 8
_PARSERS = ("anydoc", "charset_normalizer", "PIL.ImageOps", "pypdfium2", "python_calamine")


def check_ripgrep() -> None:
    if not shutil.which("rg"):
        from outgrow.sandbox.inside.reading.search import MISSING, REMEDY

        raise OutgrowError(MISSING, REMEDY)


class ReadingTools:
    def __init__(self, access: FileAccess, confinement: Confinement) -> None:
        self._access = access
        self._confinement = confinement

    def preview(self, run: Run, path: Path, rows: bool) -> ToolResult:
        """Of a file or folder that is known to be readable. Without `rows` it gives no contents."""
        name, chars = self._access.shown(path), limits.PREVIEW_CHARS if rows else limits.OUTLINE_CHARS
        try:
            if path.is_dir():
                return ToolResult(encodable(self._folder(run, path, rows)[:chars]))
            try:
                return _seen(self._confined(run, "look", "preview", path, name, rows, **_room(chars)))
            except OutgrowError:  # there is no sandbox
                if not _is_plain(path):
                    raise
                return _seen(_here("preview", path, name, rows, **_room(chars)))
        except (ToolFailure, OutgrowError, OSError) as error:
            return ToolResult(encodable(str(error)), "failed")

    def list_files(self, run: Run, directory: str = ".", recursive: bool = False) -> str:
        """names in a folder"""
        paths = self._paths(run, self._access.for_reading(run, "list_files", directory), recursive)
        most = _lines_shown(run, len(paths), limits.LISTED_FILES)
        names = self._names(paths[:most])
        if len(paths) <= most:
            return "\n".join(names) or "[the folder is empty]"
        # The counts come first, since a long result is cut in the middle.
        advice = f"[only {limits.LISTED_FILES} are shown: list a subfolder, or use search_files]"
        return "\n".join([f"[{'; '.join(_census(paths))}]", *names, advice])

    def read_file(self, run: Run, path: str, line: int = 1, column: int = 1, lines: int = 0) -> ToolResult:
        """a page of text, a document or an image"""
        file = self._access.for_reading(run, "read_file", path)
        is_plain = _is_plain(file)
        is_small = is_plain and file.stat().st_size <= limits.UNPAGED_SIZE
        chars = limits.WATCHED_CHARS if run.unpaged else limits.INLINE_CHARS
        room = _room(limits.UNPAGED_SIZE if is_small else chars - _NOTES - min(len(path), limits.KIB))
        if is_plain:
            version, page = version_of(file), _seen(_here("page", file, path, line, column, lines, **room))
            self._access.note_read(run, file, version, page.text)
            return page
        return _seen(self._confined(run, "look", "page", file, path, line, column, lines, **room))

    def search_files(self, run: Run, pattern: str, path: str = ".", glob: str = "*") -> str:
        """lines matching a regex; (?i) ignores case"""
        root = self._access.for_reading(run, "search_files", path)
        root.stat()
        collected = limits.WATCHED_LINES + 1 if run.unpaged else limits.SEARCH_COLLECTED
        bounds = (collected, limits.SEARCH_EXCERPT_CHARS, limits.SEARCH_TIME)
        found = _checked(self._confined(run, "find", pattern, root, glob, *bounds))
        hits = found["hits"][: _lines_shown(run, len(found["hits"]), limits.SEARCH_MATCHES)]
        lines = [f"{self._access.shown(Path(name))}:{number}: {text}" for name, number, text in hits]
        if len(found["hits"]) > len(lines):
            lines.append("[there are more: narrow the pattern, path or glob]")
        if found["timed_out"]:
            note = (
                f"[stopped at the limit of {limits.SEARCH_TIME} s: simplify the pattern or narrow the path]"
            )
            raise ToolFailure("\n".join([*lines, note]), "limit")
        return "\n".join([*(lines or ["[no match]"]), *self._skipped(run, found["skipped"])])

    def _skipped(self, run: Run, skipped: list[tuple[str, str]]) -> list[str]:
        names = [
            self._access.shown(Path(path)) + f" ({reason})" * bool(reason)
            for path, reason in skipped
            if not path.endswith("/.git") and self._access.is_visible(run, path)
        ]
        more = f" and {len(names) - _SKIPPED_SHOWN:,} more" * (len(names) > _SKIPPED_SHOWN)
        listed = ", ".join(names[:_SKIPPED_SHOWN]) + more
        return [f"[not searched: {listed}. Give one as path, or read_file a document]"] * bool(names)

    def _folder(self, run: Run, folder: Path, rows: bool) -> str:
        paths = self._paths(run, folder, recursive=True)
        total, *kinds = _census(paths)
        names = self._names(paths[: limits.PREVIEW_NAMES * rows])
        return "\n".join([f"{self._access.shown(folder)}: folder; {total} at all depths", *kinds, *names])

    def _paths(self, run: Run, folder: Path, recursive: bool) -> list[str]:
        from outgrow.sandbox.inside.reading.folders import walk

        paths = walk(str(folder), recursive, lambda path: not self._access.is_visible(run, path))
        return list(islice(paths, limits.COUNTED_FILES))

    def _names(self, paths: list[str]) -> list[str]:
        return sorted(self._access.shown(Path(path)) + "/" * path.endswith("/") for path in paths)

    def _confined(self, run: Run, function: str, first: str, path: Path, *args: object, **room: int) -> Any:
        from outgrow.sandbox import bytecode

        bytecode.save("reading", *_PARSERS * (function == "look"))
        task = Task(
            # Collecting among a million cells would take a third of the time, in a process about to end.
            source=f"import gc; gc.disable(); from inside.reading.calls import {function} as tool_func",
            args=(first, str(path), *args),
            kwargs=room,
            timeout=run.budget.clamp(limits.READING_TIME),
        )
        # Attachments are in every sandbox, and a grant for what is in the workspace adds nothing.
        seen = self._confinement.run(run, task, [f"read:{path}"])
        if not seen.ok:  # the file's doing, and no fault of the tool's
            raise ToolFailure(seen.text, "failed" if seen.is_fault else seen.failure)
        return seen.value


def _lines_shown(run: Run, found: int, page: int) -> int:
    if run.unpaged and found > limits.WATCHED_LINES:
        raise ToolFailure(f"A job can watch {limits.WATCHED_LINES:,} lines at most. Narrow it.", "limit")
    return found if run.unpaged else page


def _room(chars: int) -> dict[str, int]:
    return {
        "scan": limits.SCANNED_SIZE,
        "chars": chars,
        "side": limits.IMAGE_SIDE,
        "pictures": limits.PAGE_IMAGES,
    }


def _is_plain(path: Path) -> bool:
    from outgrow.sandbox.inside.reading.sources import Unreadable, opened

    try:
        with opened(str(path), 64 * limits.KIB) as source:
            return source.is_plain
    except Unreadable as error:
        raise ToolFailure(str(error)) from None


def _here(what: str, path: Path, *args: object, **room: int) -> dict[str, Any]:
    from outgrow.sandbox.inside.reading.calls import look

    return look(what, str(path), *args, **room)


def _checked(answer: dict[str, Any]) -> dict[str, Any]:
    if "error" in answer:
        raise ToolFailure(answer["error"], "arguments" if "kind" in answer else "failed")
    return answer


def _seen(answer: dict[str, Any]) -> ToolResult:
    images = (image_in(b64decode(picture)) for picture in _checked(answer)["pictures"])
    return ToolResult(encodable(answer["text"]), images=tuple(filter(None, images)))


def _census(paths: list[str]) -> list[str]:
    from outgrow.sandbox.inside.reading.folders import by_kind

    return ["over " * (len(paths) == limits.COUNTED_FILES) + counted(len(paths), "name"), *by_kind(paths)]
