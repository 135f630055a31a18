"""What one request or command carries through every call that it makes."""

import itertools
import shlex
from collections.abc import Iterable, Iterator

from msgspec import Struct, field
from msgspec.structs import replace

from outgrow.budget import Budget
from outgrow.errors import Halt
from outgrow.events import Emit, Event, Role
from outgrow.library import needs
from outgrow.models import Models
from outgrow.models.messages import Listener, Prompt, Reply
from outgrow.questions import Question, User
from outgrow.tools.attachments import Attachments
from outgrow.tools.grants import Grants
from outgrow.turns import Turn
from outgrow.workspace.undo import UndoJournal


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
    request: str = ""  # the user's own words
    turn: Turn | None = None  # none for a command

    call_id: int = 0  # of the call that is under way
    call_ids: Iterator[int] = field(default_factory=lambda: itertools.count(1))
    answers: dict[tuple[str, Question], bool] = field(default_factory=dict)

    def emit(self, event: Event) -> None:
        self.sink(replace(event, parent=self.call_id) if self.call_id else event)

    def ask(self, role: Role, prompt: Prompt, listener: Listener | None = None) -> Reply:
        return self.models.ask(role, prompt, self.budget, self.emit, listener, background=self.background)

    def holds(self, subject: str, need: str) -> bool:
        return any(needs.covers(grant, need) for grant in self.grants.held(subject))

    def obtain(self, subject: str, wanted: Iterable[str], asking: Question | None = None) -> bool:
        """Whether the subject may go ahead, asking for what it lacks. Unattended, a lack is a Halt."""
        lacking = [need for need in wanted if not self.holds(subject, need)]
        if not lacking:
            return True
        wish = f"{subject} wants to {' and '.join(map(needs.in_words, lacking))}."
        if not self.user:
            flags = ",".join(dict.fromkeys(map(needs.flag, lacking)))
            raise Halt("human_handoff", f"{wish} Allow it with --allow {shlex.quote(flags)}")
        question = replace(asking, text=f"{wish} {asking.text}".strip()) if asking else Question(wish)
        if (subject, question) not in self.answers:
            with self.budget.paused():
                answer = self.user.approve(question)
            self.answers[subject, question] = answer != "no"
            if answer == "always" and question.lasting:
                self.grants.grant(subject, lacking)
            elif answer in ("chat", "always"):
                self.grants.grant_for_chat(subject, lacking)
        return self.answers[subject, question]

    def confirm(self, question: Question) -> bool:
        """A yes or no that no flag can give."""
        with self.budget.paused():
            return self.user is not None and self.user.approve(replace(question, lasting=False)) != "no"
