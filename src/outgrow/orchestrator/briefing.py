"""What comes with a request: AGENTS.md, piped input, files attached with @, and previews of those named."""

from contextlib import suppress
from pathlib import Path
from typing import IO

from outgrow import files, limits
from outgrow.errors import OutgrowError
from outgrow.events import Notice, Previewed
from outgrow.models.messages import estimate_tokens
from outgrow.prompts import prompt
from outgrow.tools import mentions
from outgrow.tools.result import ToolFailure
from outgrow.tools.run import Run
from outgrow.tools.toolbox import Toolbox
from outgrow.workspace.project import instruction_files


def instructions(run: Run, toolbox: Toolbox) -> str:
    """From each AGENTS.md between the top of the project and the workspace. The nearest has room first."""
    texts: list[str] = []
    room = limits.INSTRUCTIONS_CHARS
    for file in instruction_files(toolbox.access.workspace):
        if text := _instructions_in(file, run, toolbox):
            if len(text) > room:
                name = toolbox.access.shown(file)
                run.emit(Notice(f"Only the first {room:,} characters of {name} are used."))
            texts.insert(0, text[:room])
            room -= len(texts[0])
    return "\n\n".join(texts).strip()


def _instructions_in(file: Path, run: Run, toolbox: Toolbox) -> str:
    access = toolbox.access
    with suppress(ToolFailure):
        path = access.resolved(str(file))
        beside = path.parent == file.parent and access.is_visible(run, str(path))  # a link may lead anywhere
        try:
            if beside or access.readable_unasked(run, path):
                return files.read_text(path, limits.CONFIG_SIZE).replace("\r\n", "\n").strip()
        except (OutgrowError, OSError) as error:
            run.emit(Notice(f"AGENTS.md is not used: {error}"))
    return ""


class Attached:
    """What the user chose to send along, gathered while there is room."""

    def __init__(self, run: Run, toolbox: Toolbox) -> None:
        self.texts: list[str] = []
        self.piped: list[Path] = []
        self.images: list[Path] = []
        self.notices: list[str] = []
        self._run = run
        self._toolbox = toolbox
        self._room = limits.MENTIONED_TOKENS

    def add_input(self, stream: IO[bytes], label: str) -> None:
        if path := self._run.attachments.keep_input(stream):
            self.piped.append(path)
            self._add(f"[{label}, kept in the file {path}, which tools can open]", path, paged=False)

    def add_mentioned(self, request: str) -> None:
        for mention in mentions.files_in(self._run, self._toolbox.access, request):
            if mention.attached and mention.path:
                self._add(f"[The file {mention.name}]", mention.path, paged=True)
            elif mention.attached:
                self.notices.append(
                    f"@{mention.name} is not attached: there is no such file that tools may read."
                )
                self.texts.append(f"[{self.notices[-1]}]")

    def _add(self, heading: str, path: Path, *, paged: bool) -> None:
        is_long = path.is_dir() or path.stat().st_size > limits.UNPAGED_SIZE
        parts = [self._toolbox.first_page(self._run, path)] * (path.is_file() and (paged or not is_long))
        if is_long and not any(part.images or len(part.text) < limits.INLINE_CHARS // 2 for part in parts):
            parts.append(self._toolbox.preview(self._run, path, rows=True))
        text = "\n".join(part.text for part in parts)
        if not any(part.ok for part in parts):
            self.notices.append(f"Not shown to the model: {parts[0].text}")
        self._room -= estimate_tokens(text)
        self.texts.append(f"{heading}\n{text if self._room >= 0 else '(too long to show here: read it)'}")
        images = [image for part in parts for image in part.images]
        if images and len(self.images) + len(images) > limits.IMAGES_IN_PROMPT:
            said = f"A request takes {limits.IMAGES_IN_PROMPT} images, so {path.name} is left to read_file."
            self.notices.append(said)
            self.texts.append(f"[{said}]")
        self.images += [
            self._run.attachments.keep_image(image, "image" if paged else "input") for image in images
        ]


def previewed(run: Run, toolbox: Toolbox) -> Previewed | None:
    """Of the files that the request names without @: how they look, and nothing that they say."""
    named = [each for each in mentions.files_in(run, toolbox.access, run.request) if not each.attached]
    named = sorted(named, key=lambda each: not each.path)[: limits.PREVIEWED_FILES]
    paths = {each.name: each.path for each in named if each.path}
    texts = [f"[{toolbox.preview(run, path, rows=False).text}]" for path in paths.values()]
    # The first line is only kind and size, and a folder has only counts.
    shaped = any("\n" in text and path.is_file() for path, text in zip(paths.values(), texts, strict=True))
    if shaped and not run.is_local("orchestrator"):  # it would only confuse a small model
        advice = "This shows no values: when a script filters a column, print its distinct values too. "
        texts.append(advice + prompt("shapes"))
    if not paths:  # beside one that is there, it is most often an example, or is yet to be written
        texts += [f"[There is no {each.name} that tools may read in this folder]" for each in named]
    return Previewed(tuple(paths), "\n".join(texts)) if texts else None
