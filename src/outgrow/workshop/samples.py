"""Real jobs are about real data: capped samples of the files and approved URLs that a request names."""

import mmap
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from outgrow import limits
from outgrow.errors import Halt, OutgrowError
from outgrow.library import needs
from outgrow.sandbox.tasks import Task
from outgrow.tools.result import ToolFailure
from outgrow.tools.run import Run
from outgrow.tools.toolbox import Toolbox

_QUOTED = re.compile(r"""(?<!\w)(["'`])([^\n]{1,255}?)\1(?!\w)""")
_WORD = re.compile(r"""[^\s"'`,;()=<>\[\]]{1,255}""")
_URL = re.compile(r"""https?://[^\s"'`<>]*[^\s"'`<>.,;:!?)\]]""")
_FETCH = """
from urllib.request import Request, urlopen

def tool_func(url, size):
    with urlopen(Request(url, headers={"User-Agent": "Python-urllib/3"})) as reply:
        return reply.read(size).decode(errors="replace")
"""


def of_files(
    run: Run, toolbox: Toolbox, text: str, earlier: Mapping[str, bytes], fault: str = ""
) -> tuple[dict[str, bytes], dict[str, str]]:
    """The samples, by the name that tests open, and the real path wherever that differs."""
    clues = [found[2].encode() for found in _QUOTED.finditer(fault)][::-1]  # the error comes after the call
    samples, origins = {}, {}
    for path in list(dict.fromkeys(_files_named(run, toolbox, text)))[: limits.SAMPLES]:
        with suppress(OSError):
            content = toolbox.masked(_excerpt(path, clues))
            private = path.is_relative_to(run.attachments.folder)
            shown = Path(toolbox.access.shown(path))
            name = Path(path.name) if private or shown.is_absolute() else shown
            # Earlier tests rely on their own samples, and two names mean something to pytest.
            while earlier.get(str(name), content) != content or name.name in ("conftest.py", "tool.py"):
                name = name.with_stem(f"{name.stem}_new")
            samples[str(name)] = content
            if name != shown:
                origins[str(name)] = str(shown)
    return samples, origins


def of_pages(run: Run, toolbox: Toolbox, text: str) -> dict[str, str]:
    """Only from hosts that are allowed already: a sample is not worth a question."""
    pages = {}
    for url in list(dict.fromkeys(_URL.findall(text)))[: limits.SAMPLES]:
        with suppress(OutgrowError, Halt):
            need = needs.normalised(f"network:{url}")
            if run.holds("fetch_url", need):
                seen = toolbox.confinement.run(
                    run, "fetch_url", Task(source=_FETCH, args=(url, limits.SAMPLE_CHARS)), [need]
                )
                if seen.ok:
                    pages[url] = seen.text
    return pages


def _files_named(run: Run, toolbox: Toolbox, text: str) -> Iterator[Path]:
    quoted = [found[2] for found in _QUOTED.finditer(text)]
    words = [word.lstrip("@").rstrip(".:!?") for word in _WORD.findall(text)]
    for name in list(dict.fromkeys([*run.attachments.named_in(text), *quoted, *words]))[:500]:
        with suppress(OSError, ToolFailure):
            path = toolbox.access.resolved(name)
            if path.is_file() and toolbox.access.readable_unasked(run, path):
                yield path


def _excerpt(path: Path, clues: list[bytes]) -> bytes:
    """The first whole lines, then any later line holding a value that an error quoted."""
    with path.open("rb") as file:
        head = file.read(limits.SAMPLE_CHARS + 1)
        if len(head) <= limits.SAMPLE_CHARS:
            return head
        head = head[: head.rfind(b"\n", 0, limits.SAMPLE_CHARS) + 1 or limits.SAMPLE_CHARS]
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            for clue in clues[:2]:
                if clue not in head and (at := content.find(clue)) > 0:
                    content.seek(max(content.rfind(b"\n", 0, at) + 1, at - 200))
                    head += content.read(500).splitlines(keepends=True)[0]
    return head
