"""Who may do what: `--allow`, stored grants, and the user's answers."""

import shlex
from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec.structs import replace

from outgrow import files
from outgrow.budget import Budget
from outgrow.errors import Halt
from outgrow.events import Allowance
from outgrow.library import needs
from outgrow.library.registry import ToolRegistry
from outgrow.paths import Home
from outgrow.questions import Question, User


class Permissions:
    """Grants belong to a subject, which is a tool's name. Every need here is anchored."""

    def __init__(
        self, home: Home, workspace: Path, registry: ToolRegistry, allow: Iterable[str], user: User | None
    ) -> None:
        self.user = user
        self.budget = Budget(Allowance())
        self._home = home
        self._registry = registry
        self._other_grants = home.state / "grants.json"  # the manifest lists learned tools only
        self._allowed = [needs.anchored(need, workspace) for need in allow]
        self._for_chat: dict[str, set[str]] = {}
        self._for_request: dict[tuple[str, Question], bool] = {}

    def begin_chat(self) -> None:
        self._for_chat.clear()

    def begin_request(self, budget: Budget) -> None:
        self.budget = budget
        self._for_request.clear()

    def stored(self, subject: str) -> tuple[str, ...]:
        if self._registry.is_learned(subject):
            return self._registry.manifest.get(subject).grants
        return self._read_others().get(_holder(subject), ())

    def grant(self, subject: str, granted: Iterable[str]) -> None:
        self._store(subject, lambda old: tuple(dict.fromkeys([*old, *granted])))

    def revoke(self, subject: str, revoked: Iterable[str] = ()) -> None:
        """Take back these, in every folder; with none named, all."""
        flags = {needs.flag(need) for need in revoked}
        self._for_chat.pop(self._identity(subject), None)
        self._store(subject, lambda old: tuple(g for g in old if flags and needs.flag(g) not in flags))

    def held(self, subject: str) -> tuple[str, ...]:
        return (*self._allowed, *self._for_chat.get(self._identity(subject), ()), *self.stored(subject))

    def holds(self, subject: str, need: str) -> bool:
        return any(needs.covers(grant, need) for grant in self.held(subject))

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
        if (subject, question) not in self._for_request:
            with self.budget.paused():
                answer = self.user.approve(question)
            self._for_request[subject, question] = answer != "no"
            if answer == "always" and question.lasting:
                self.grant(subject, lacking)
            elif answer in ("chat", "always"):
                self._for_chat.setdefault(self._identity(subject), set()).update(lacking)
        return self._for_request[subject, question]

    def confirm(self, question: Question) -> bool:
        """A yes or no that no flag can give."""
        with self.budget.paused():
            return self.user is not None and self.user.approve(replace(question, lasting=False)) != "no"

    def _identity(self, subject: str) -> str:
        """An answer for this chat is about the code that was shown, not about whatever takes its name."""
        return self._registry.manifest.get(subject).sha256 or _holder(subject)

    def _store(self, subject: str, change: Callable[[tuple[str, ...]], tuple[str, ...]]) -> None:
        if self._registry.is_learned(subject):
            self._registry.update(subject, lambda entry: replace(entry, grants=change(entry.grants)))
            return
        with files.locked(self._home.lock("grants")):
            grants = self._read_others()
            grants[_holder(subject)] = change(grants.get(_holder(subject), ()))
            files.write_atomically(self._other_grants, files.pretty_json(grants))

    def _read_others(self) -> dict[str, tuple[str, ...]]:
        return files.read_record(self._other_grants, dict[str, tuple[str, ...]], {})


def _holder(subject: str) -> str:
    """One answer covers both of the tools that write."""
    return "write_file" if subject == "edit_file" else subject
