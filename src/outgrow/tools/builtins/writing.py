"""write_file and edit_file. Each shows its diff, asks, and can be undone."""

import os
import re
from pathlib import Path

from msgspec.structs import replace

from outgrow import limits
from outgrow.keys import Keys
from outgrow.text import counted
from outgrow.tools import near_miss
from outgrow.tools.access import FileAccess, version_of
from outgrow.tools.applying import Writer
from outgrow.tools.confinement import Confinement
from outgrow.tools.result import ToolFailure, ToolResult, refuse_masks
from outgrow.tools.run import Run
from outgrow.workspace.stage import Stage

_LINE_END = re.compile(r"\r\n|\r|\n")
_BOM = "\ufeff"


class WritingTools:
    def __init__(self, access: FileAccess, keys: Keys, confinement: Confinement) -> None:
        self._confinement = confinement
        self._access = access
        self._keys = keys

    def write_file(self, run: Run, path: str, content: str) -> ToolResult:
        """create or replace a file"""
        target = self._access.for_writing(run, path)
        before = _contents(target)
        if before:
            old = _text(before, path)
            if run.turn and (reason := self._access.unread(run, target, old)):
                raise ToolFailure(f"{path} was not replaced: {reason}. Read all of it, or use edit_file.")
            content = _BOM * old.startswith(_BOM) + _with_line_ends(content.removeprefix(_BOM), old)
        return self._change(run, "write_file", target, before, content)

    def edit_file(self, run: Run, path: str, old_str: str, new_str: str) -> ToolResult:
        """replace the one match of old_str"""
        target = self._access.for_writing(run, path)
        before = _contents(target)
        if not old_str:
            if before:
                raise ToolFailure(
                    f"{path} exists, and an empty old_str only creates. Give the text to replace."
                )
            return self._change(run, "edit_file", target, before, new_str)
        if before is None:
            raise ToolFailure(f"There is no file {path}. An empty old_str creates one.", "missing")
        old = _text(before, path)
        pattern = re.compile(r"(?:\r\n|\r(?!\n)|(?<!\r)\n)".join(map(re.escape, _LINE_END.split(old_str))))
        if not (found := pattern.search(old)):
            if masks := self._keys.labels_in(old_str) - self._keys.labels_in(old):
                raise ToolFailure(
                    f"old_str holds {min(masks)}, which masks a secret and is not in {path}. "
                    "Choose text beside it."
                )
            advice = near_miss.difference(old, old_str) or "Read the file and copy the text exactly"
            raise ToolFailure(f"old_str is not in {path}. {advice}.")
        if pattern.search(old, found.start() + 1):
            raise ToolFailure(f"old_str is in {path} more than once. Include more of the text around it.")
        replacement = _with_line_ends(new_str, old[found.start() :] + old)
        new = old[: found.start()] + replacement + old[found.end() :]
        line = len(_LINE_END.findall(old, 0, found.start())) + 1
        return self._change(run, "edit_file", target, before, new, f"line {line}")

    def _change(
        self, run: Run, tool: str, target: Path, before: bytes | None, text: str, where: str = ""
    ) -> ToolResult:
        name, after = self._access.shown(target), text.encode()
        if after == before:
            return ToolResult(f"{name} already has that content.")
        if before is not None and not os.access(target, os.W_OK):
            raise ToolFailure(f"{name} is read-only.", "denied")
        old = _text(before or b"", name)
        refuse_masks(self._keys.labels_in(text) - self._keys.labels_in(old))
        is_known = not before or not self._access.unread(run, target, old)
        stage, applier = Stage(self._confinement.home), self._confinement.applier
        if _contents(target) != before:
            raise ToolFailure(f"{name} has just changed. Read it again.")
        stage.write(str(target), after)
        done = ToolResult(
            f"{'Created' if before is None else 'Changed'} {name} ({where or counted(len(after), 'byte')})."
        )
        result = applier.apply(run, applier.collect(stage, done, keep_caches=True), Writer(tool))
        if run.dry_run:
            return replace(result, text=f"Would write {name}.")
        if is_known:
            self._access.note_read(run, target, version_of(target), text)
        return replace(result, note="")


def _contents(path: Path) -> bytes | None:
    if blocking := next((folder for folder in path.parents if folder.exists() and not folder.is_dir()), None):
        raise ToolFailure(f"{blocking.name} is a file, so nothing can be inside it.")
    if not path.exists():
        return None
    if not path.is_file():
        raise ToolFailure(f"{path.name} is not a regular file.")
    if path.stat().st_size > limits.EDITABLE_FILE_SIZE:
        raise ToolFailure(
            f"{path.name} is larger than the limit of {limits.EDITABLE_FILE_SIZE:,} bytes.", "limit"
        )
    return path.read_bytes()


def _text(content: bytes, name: str) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError:
        raise ToolFailure(f"{name} is not UTF-8. Change it with run_python, in its own encoding.") from None


def _with_line_ends(text: str, model: str) -> str:
    """The text, with the first kind of line end that the model has."""
    found = _LINE_END.search(model)
    return _LINE_END.sub(found[0], text) if found else text
