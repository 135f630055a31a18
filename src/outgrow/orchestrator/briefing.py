"""What comes with a request from the workspace: AGENTS.md and the files named with @."""

import re
from contextlib import suppress

from outgrow import files, limits
from outgrow.errors import OutgrowError
from outgrow.events import Notice
from outgrow.models.messages import estimate_tokens
from outgrow.tools.result import ToolFailure
from outgrow.tools.run import Run
from outgrow.tools.toolbox import Toolbox

_MENTION = re.compile(r"""(?<!\S)@(?:"([^"\n]+)"|(\S*[^\s.,;:!?)]))""")


def instructions(run: Run, toolbox: Toolbox) -> str:
    with suppress(ToolFailure):
        path = toolbox.access.resolved("AGENTS.md")
        if path.is_file() and toolbox.access.readable_unasked(run, path):
            try:
                text = files.read_text(path, limits.CONFIG_SIZE).replace("\r\n", "\n").strip()
            except (OutgrowError, OSError) as error:
                run.emit(Notice(f"AGENTS.md is not used: {error}"))
                return ""
            if len(text) > limits.INSTRUCTIONS_CHARS:
                run.emit(
                    Notice(f"Only the first {limits.INSTRUCTIONS_CHARS:,} characters of AGENTS.md are used.")
                )
            return text[: limits.INSTRUCTIONS_CHARS]
    return ""


def mentioned_files(run: Run, toolbox: Toolbox, request: str) -> list[str]:
    """The first page of each, while there is room."""
    pages, room = [], limits.MENTIONED_TOKENS
    for name in dict.fromkeys(found[1] or found[2] for found in _MENTION.finditer(request)):
        with suppress(ToolFailure, OSError):
            path = toolbox.access.resolved(name)
            if room > 0 and path.is_file() and toolbox.access.readable_unasked(run, path):
                page = toolbox.reading.preview(run, path, rows=True).text
                room -= estimate_tokens(page)
                pages.append(
                    f"[The file {name}]\n{page if room >= 0 else '(too long to show here: read it)'}"
                )
    return pages
