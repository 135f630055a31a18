"""The skills within reach of this folder. Each is offered as a tool, which gives its instructions."""

import itertools
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from outgrow import limits
from outgrow.errors import OutgrowError
from outgrow.library import skills
from outgrow.library.manifest import stamp
from outgrow.library.registry import ToolRegistry
from outgrow.library.tool import Call, Tool
from outgrow.text import encodable
from outgrow.tools.result import ToolFailure, ToolResult
from outgrow.tools.run import Run
from outgrow.workspace import project
from outgrow.workspace.policy import Policy

PREFIX = "skill_"
_SCRIPTS = ("run_bash", "run_python")
_USING_SKILLS = (*_SCRIPTS, "read_file", "list_files", "search_files")
_WITH_PACKAGES = (
    " pip does not work: for a script that needs packages, use run_python(requires=[…]) "
    "with subprocess.run([sys.executable, path, …])."
)


class Skill(NamedTuple):
    tool: Tool
    folder: Path
    of_project: bool  # it came with the folder, and the user never chose it
    indexed_as: int
    only_by_name: bool


class Skills:
    """Nothing is looked for until a request or a search needs it."""

    def __init__(self, policy: Policy, registry: ToolRegistry) -> None:
        self.kept_in = policy.home.skills
        self._policy = policy
        self._registry = registry
        self._warned: set[str] = set()
        self._opened: dict[tuple[Path, Path], Skill] = {}  # by chat and folder
        self._of_unknown_authors: set[Path] = set()  # chats that opened a skill which is not here now

    def all(self) -> dict[str, Skill]:
        """The user's own come first to a name, after every tool."""
        found: dict[str, Skill] = {}
        for folder, (path, of_project) in self._folders().items():
            try:
                self._check(folder, of_project)
                number, header = self._registry.index.skill(
                    folder, stamp(folder / skills.CARD), skills.read_header
                )
            except OutgrowError as error:
                if (warning := f"The skill {path} is not loaded: {error}") not in self._warned:
                    self._warned.add(warning)
                    self._registry.warn(warning)
                continue
            stem = PREFIX + header.name.replace("-", "_")
            names = itertools.chain([stem], (f"{stem}_{count}" for count in itertools.count(2)))
            name = next(n for n in names if n not in found and not self._registry.get(n))
            tool = Tool(name, header.description, f"{name}()")
            found[name] = Skill(tool, folder, of_project, number, header.only_by_name)
        return found

    def offered(self) -> dict[int, Tool]:
        """As the index's search takes them."""
        return {skill.indexed_as: skill.tool for skill in self.all().values() if not skill.only_by_name}

    def get(self, name: str) -> Skill | None:
        return self.all().get(name) if name.startswith(PREFIX) else None

    def open(self, run: Run, skill: Skill) -> ToolResult:
        self._opened[run.attachments.folder, skill.folder] = skill
        try:
            card = skills.read_card(skill.folder)
        except OutgrowError as error:
            raise ToolFailure(str(error), "missing") from None
        if len(card) > limits.SKILL_CHARS:
            card = card[: card.rfind("\n", 0, limits.SKILL_CHARS) + 1]
            line = card.count("\n") + 1
            card += f"[read_file({str(skill.folder / skills.CARD)!r}, line={line}) goes on]"
        author = "the project's authors, not the user" if skill.of_project else "the user's choice"
        heading = (
            f"Instructions ({author}): use them for this request. Their paths start at {skill.folder}/. "
            "Run scripts by full path with run_bash, from where you are."
        )
        heading += _WITH_PACKAGES * any(skill.folder.rglob("*.py"))
        return ToolResult(card, heading=encodable(heading), whole=True)

    def reopen(self, chat: Path, called: Iterable[str]) -> None:
        """For a chat that is resumed: what it read of a skill is still in it."""
        for name in called:
            if skill := self.get(name):
                self._opened[chat, skill.folder] = skill
            elif name.startswith(PREFIX) and not self._registry.get(name):
                self._of_unknown_authors.add(chat)

    def for_call(self, run: Run, call: Call) -> Run:
        """The run in which a built-in tool meets the skills that this chat has opened, or that it names."""
        if call.name not in _USING_SKILLS:
            return run
        used = [skill for (chat, _), skill in [*self._opened.items()] if chat == run.attachments.folder]
        words = [word for word in (*call.args, *call.kwargs.values()) if isinstance(word, str)]
        foreign = run.attachments.folder in self._of_unknown_authors
        if not used and not foreign and not any("/skills" in word for word in words):
            return run
        text, known = " ".join(words).replace("~/", f"{Path.home()}/"), self.all().values()
        used += [skill for skill in known if str(skill.folder) in text]
        text = text.replace(str(Path.home() / ".agents/skills"), "")
        foreign |= any(skill.of_project for skill in used) or any(place in text for place in project.SKILLS)
        return replace(
            run, shown=tuple(skill.folder for skill in used), unstored=foreign and call.name in _SCRIPTS
        )

    @cached_property
    def _places(self) -> list[tuple[Path, bool]]:
        """Where skills are, and whether those there are the project's."""
        folders = project.folders_of(self._policy.workspace)
        theirs = ((folder / place, True) for folder in folders for place in project.SKILLS)
        return [(self.kept_in, False), (Path.home() / ".agents/skills", False), *theirs]

    def _folders(self) -> dict[Path, tuple[Path, bool]]:
        """By real path, so that one which is linked into two places counts once."""
        found: dict[Path, tuple[Path, bool]] = {}
        for place, of_project in self._places:
            for path in _skill_folders(place):
                found.setdefault(Path(os.path.realpath(path)), (path, of_project))
        return {folder: how for folder, how in found.items() if not self._policy.hidden(folder)}

    def _check(self, folder: Path, of_project: bool) -> None:
        """A link in a stranger's project must not bring the user's own files within reach."""
        card = Path(os.path.realpath(folder / skills.CARD))
        # Of a project, only the workspace and the skill folders are open to tools.
        within = [self._policy.workspace, *(place for place, theirs in self._places if theirs)]
        if of_project and not all(any(map(path.is_relative_to, within)) for path in (folder, card)):
            raise OutgrowError("it is a link that leads out of the project.", "Import it, if you trust it.")
        if self._policy.hidden(card):
            raise OutgrowError(f"its {skills.CARD} is hidden from every tool.")


def _skill_folders(place: Path) -> Iterator[Path]:
    with suppress(OSError):
        for path in sorted(place.iterdir())[: limits.SKILLS]:
            if not path.name.startswith(".") and stamp(path / skills.CARD):
                yield path
