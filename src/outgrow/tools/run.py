"""What one request or command carries through every call that it makes."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import get_args

from msgspec import Struct, field
from msgspec.structs import replace

from outgrow.budget import Budget
from outgrow.errors import Halt, OutgrowError
from outgrow.events import Emit, Event, Refused, Role
from outgrow.library import needs
from outgrow.library.tool import Call, Tool
from outgrow.models import Models, providers
from outgrow.models.coaching import coached
from outgrow.models.messages import Listener, Prompt, Reply
from outgrow.questions import Answer, Question, Refusal, User
from outgrow.tools.attachments import Attachments
from outgrow.tools.grants import Grants
from outgrow.tools.result import ToolFailure
from outgrow.turns import Turn
from outgrow.workspace.stage import Stage
from outgrow.workspace.undo import UndoJournal

NEW_TOOL = "The new tool"  # the subject of a draft, which has none of a namesake's grants


class Draft(Struct, frozen=True):
    """Code that is called as a tool although it is not kept yet."""

    tool: Tool
    source: str
    subject: str = NEW_TOOL
    pins: tuple[str, ...] = ()
    first_call: Call | None = None


class Caller(Struct, frozen=True):
    """The tool or script that is making a call, and whose grants bound it."""

    grants: tuple[str, ...]
    may_reach: Callable[[str], bool]
    stage: Stage | None = None  # none where it writes directly
    directory: str = ""


class Run(Struct, frozen=True, kw_only=True):
    """A call gets a copy that knows its place in the trace. All copies share the budget and the answers."""

    budget: Budget
    grants: Grants
    sink: Emit
    models: Models
    attachments: Attachments
    changes: UndoJournal
    user: User | None = None
    background: bool = False  # its model calls yield to the user's
    dry_run: bool = False  # changes are listed and discarded, and nothing else may take effect
    request: str = ""  # the user's own words
    turn: Turn | None = None  # none for a command
    earlier: Sequence[Turn] = ()  # of the chat, oldest first
    rules: Sequence[str] = ()

    call_id: int = 0  # of the call that is under way
    watch: Callable[[bytearray], None] = lambda printed: None  # is shown what that call has printed so far
    caller: Caller | None = None
    draft: Draft | None = None
    building: bool = False  # answers then hold from draft to draft, and are stored only with the tool
    unpaged: bool = False  # a job compares results, and would miss a change beyond the first page
    only_reading: bool = False  # nothing may be sent but GET and HEAD
    shown: tuple[Path, ...] = ()  # the folders of the skills in use
    unstored: bool = False  # the code may be a stranger's, so stored grants do not count

    call_ids: Iterator[int] = field(default_factory=lambda: itertools.count(1))
    answers: dict[tuple[str, Question], bool] = field(default_factory=dict)
    lent: dict[str, dict[str, Answer]] = field(default_factory=dict)  # the answers on each need of a draft
    reasons: list[str] = field(default_factory=list)  # for refusals, until the model is told

    def emit(self, event: Event) -> None:
        self.sink(replace(event, parent=self.call_id) if self.call_id else event)

    def ask(self, role: Role, prompt: Prompt, listener: Listener | None = None) -> Reply:
        prompt = coached(role, prompt) if self.is_local(role) else prompt
        return self.models.ask(role, prompt, self.budget, self.emit, listener, background=self.background)

    def is_local(self, role: Role) -> bool:
        """Whether the role's first model runs in Ollama, and so is taken to be small."""
        return providers.split(getattr(self.models.roles, role)[0])[0] == "ollama"

    def without_sending(self) -> "Run":
        return replace(self, only_reading=True)

    def held(self, subject: str) -> tuple[str, ...]:
        lent = (need for need, answer in self.lent.get(subject, {}).items() if answer != "no")
        own = Counter(self.grants.held(subject)) - Counter(
            self.grants.stored(subject) if self.unstored else ()
        )
        return (*own, *lent, *(f"read:{folder}" for folder in self.shown))

    def holds(self, subject: str, need: str) -> bool:
        return any(needs.covers(grant, need) for grant in self.held(subject))

    def obtain(
        self, subject: str, wanted: Iterable[str], asking: Question | None = None, named: Sequence[str] = ()
    ) -> bool:
        """Whether the subject may go ahead, asking for what it lacks. Unattended, a lack is a Halt.

        The question names what is lacking, unless other needs are `named` for it.
        """
        lacking = [need for need in wanted if not self.holds(subject, need)]
        if not lacking or not self.lent.get(subject, {}).keys().isdisjoint(lacking):
            return not lacking
        wish = f"{subject} wants to {' and '.join(map(needs.in_words, named or lacking))}."
        if not self.user:
            raise Halt("human_handoff", f"{wish} {needs.to_allow(lacking)}")
        question = replace(asking, text=f"{wish} {asking.text}".strip()) if asking else Question(wish)
        if (subject, question) in self.answers:
            return self.answers[subject, question]
        answer = self.answer(question)
        if self.building and question.lasting:
            self.lent.setdefault(subject, {}).update(dict.fromkeys(lacking, answer))
        else:
            self.answers[subject, question] = answer != "no"
            self._keep(subject, lacking, "chat" if answer == "always" and not question.lasting else answer)
        return answer != "no"

    def hand_over(self, subject: str, name: str, declared: Sequence[str]) -> None:
        """Give a tool that is now kept the answers on what it declares."""
        self.lent[name] = {
            need: said for need, said in self.lent.pop(subject, {}).items() if need in declared
        }
        for need, answer in self.lent[name].items():
            self._keep(name, [need], answer)

    def confirm(self, question: Question) -> bool:
        """A yes or no that no flag can give."""
        return self.answer(replace(question, lasting=False)) != "no"

    def put(self, subject: str, lacking: Sequence[str], question: Question) -> bool:
        """Ask anew, whatever was answered before: two sets of changes can look alike."""
        answer = self.answer(question)
        self._keep(subject, lacking if question.lasting else (), answer)
        return answer != "no"

    def answer(self, question: Question) -> Answer:
        with self.budget.paused():
            answer = self.user.approve(question) if self.user else "no"
        if isinstance(answer, Refusal):
            self.reasons.append(answer.reason)
            self.emit(Refused(answer.reason))
            return "no"
        if answer and answer not in get_args(Answer):
            hint = f"Return one of {', '.join(get_args(Answer))}, or a Refusal."
            raise OutgrowError(f"`approve` returned {answer!r}, so nothing was approved.", hint)
        return answer or "no"

    def check_real(self, what: str) -> None:
        if self.dry_run:
            raise ToolFailure(f"This is a dry run, so it cannot {what}.", "denied")

    def _keep(self, subject: str, granted: Sequence[str], answer: Answer) -> None:
        if answer == "always":
            self.grants.grant(subject, granted)
        elif answer == "chat":
            self.grants.grant_for_chat(subject, granted)
