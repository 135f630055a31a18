"""The built-in tools that keep a fact, and that find what was said before."""

import re
import shlex
from collections.abc import Callable, Iterable
from pathlib import Path

from outgrow import limits
from outgrow.chats import Chat, Chats
from outgrow.errors import OutgrowError
from outgrow.events import Notice
from outgrow.keys import Keys
from outgrow.learning.rulebook import Rulebook
from outgrow.library.ranking import fitting, ranked
from outgrow.orchestrator.memory import Memory
from outgrow.questions import Question
from outgrow.text import encodable
from outgrow.tools.result import ToolFailure, declined
from outgrow.tools.run import Run
from outgrow.workspace.project import INSTRUCTIONS, SKILLS, folders_of

_PASSAGE = re.compile(rf"\S.{{0,{limits.FACT_CHARS}}}(?!\S)|\S{{1,{limits.FACT_CHARS}}}")


class Recall:
    def __init__(
        self, rulebook: Rulebook, chats: Chats, keys: Keys, workspace: Path, memory: Callable[[], Memory]
    ):
        self._keys = keys
        self._rulebook = rulebook
        self._chats = chats
        self._workspace = workspace
        self._memory = memory

    def remember(self, run: Run, text: str, everywhere: bool = False) -> str:
        """keep the user's fact or wish for later chats in this project"""
        text, where = " ".join(encodable(text).split()), "everywhere" if everywhere else "in this project"
        if not 0 < len(text) <= limits.FACT_CHARS:
            raise ToolFailure(f"Give one fact, in 1 to {limits.FACT_CHARS} characters.", "arguments")
        if self._keys.labels_in(self._keys.mask(text)):
            raise ToolFailure(
                "A secret is not remembered. The user can put it in the .env of outgrow's home."
            )
        if self._may_be_anothers(run, everywhere):
            if not run.user:
                command = f"outgrow rules add {'' if everywhere else '--here '}-- {shlex.quote(text)}"
                why = "Not remembered, since this chat holds text that may not be the user's."
                run.emit(Notice(f"Nothing was remembered. If these are your words: {command}"))
                raise ToolFailure(f"{why} They can run: {command}", "denied")
            question = f"This chat holds text that may not be yours. Remember this {where}, as your rule?"
            if not run.confirm(Question(question, text, "text")):
                raise declined()
        source = f"in {run.turn.start.trace_id}" if run.turn else "by command"
        try:
            self._rulebook.add(text, here=not everywhere, evidence=f"remembered {source}")
        except OutgrowError as error:
            raise ToolFailure(str(error)) from None
        run.emit(Notice(f'Remembered {where}: "{text}" (`outgrow rules undo` takes it back)'))
        return f"Remembered {where}."

    def search_chats(self, run: Run, query: str) -> str:
        """find earlier talk"""
        chats = {chat.id: chat for chat in self._chats.of_project(self._workspace)}
        asking = run.turn.start.trace_id if run.turn else ""
        if asking:  # it may have begun in another folder
            chats.setdefault((this := self._chats.holding(asking)).id, this)
        unseen = [f"[rule {r.id}] {r.text}" for r in self._rulebook.in_force() if r.text not in run.rules]
        return "\n".join(search(chats.values(), query, asking, unseen)) or "[nothing found: try other words]"

    def _may_be_anothers(self, run: Run, everywhere: bool) -> bool:
        """A project's instructions already hold in it, but must not spread beyond it."""
        if not run.turn:
            return False
        places = (folder / name for folder in folders_of(self._workspace) for name in (INSTRUCTIONS, *SKILLS))
        instructed = any(place.exists() for place in places)
        return run.turn.holds_outside_text or self._memory().holds_outside_text or (everywhere and instructed)


def search(chats: Iterable[Chat], query: str, but: str = "", more: Iterable[str] = ()) -> list[str]:
    """The passages that match best, each with its trace id and speaker. `but` is a request to pass over."""
    places = {
        passage: f"[{turn.start.trace_id}] {speaker}: "
        for chat in reversed(list(chats))
        for turn in chat.talk()
        if turn.start.trace_id != but
        for speaker, text in (
            ("Agent", turn.result.answer if turn.result else ""),
            ("User" if turn.is_typed else "Pasted", turn.words),
        )
        for passage in _PASSAGE.findall(" ".join(text.split()))
    } | dict.fromkeys(more, "")
    passages = list(places)
    lines = [places[passages[n]] + passages[n] for n in ranked(query, passages)[: limits.PASSAGES_FOUND]]
    return [lines[n] for n in fitting(range(len(lines)), lambda n: len(lines[n]) + 1, limits.INLINE_CHARS)]
