"""The rules in force, and the record of changes by which any of them can be undone."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import msgspec
from msgspec import Struct, field

from outgrow import config, files, limits
from outgrow.config import Rule
from outgrow.errors import OutgrowError
from outgrow.learning import edits
from outgrow.learning.edits import AddRule, BuildTool, DropRule, Edit, SetOrchestration
from outgrow.learning.wording import stems
from outgrow.library.history import now
from outgrow.library.registry import ToolRegistry
from outgrow.library.source import InvalidCode, read_source
from outgrow.paths import Home
from outgrow.text import python_bytes


class Change(Struct):
    edits: list[Edit]
    by: Literal["user", "reflector"]
    at: str = field(default_factory=now)
    undone: bool = False

    def __str__(self) -> str:
        return "; ".join(map(edits.in_words, self.edits))


class Record(Struct):
    changes: list[Change] = field(default_factory=list)
    unwanted: list[Edit] = field(default_factory=list)  # undone or declined, so never adopted again
    proposal: SetOrchestration | None = None  # waiting for the user


class Rulebook:
    """Safe to use from several threads and instances."""

    def __init__(self, home: Home, registry: ToolRegistry) -> None:
        self._home = home
        self._registry = registry
        self._path = home.state / "changes.json"

    def rules(self) -> list[Rule]:
        return edits.rules_of(config.load(self._home))

    def record(self) -> Record:
        return files.read_record(self._path, Record, Record())

    def orchestration(self) -> str:
        try:
            return read_source(self._home.orchestration) if self._home.orchestration.exists() else ""
        except InvalidCode as error:
            raise OutgrowError(f"{self._home.orchestration}: {error}.") from None

    def add(self, text: str) -> Rule:
        if not text.strip():
            raise OutgrowError("The rule is empty.", 'For example: outgrow rules add "Answer in French."')
        rule = edits.identified(text.strip())
        if rule not in self.rules():
            self.adopt([AddRule(rule)], "user")
        return rule

    def remove(self, rule_id: str) -> Rule:
        rule = next((rule for rule in self.rules() if rule.id == rule_id), None)
        if not rule:
            raise OutgrowError(f"There is no rule {rule_id!r}.", "`outgrow rules list` shows their ids.")
        self.adopt([DropRule(rule)], "user")
        return rule

    def objection(self, edit: Edit, rules: list[Rule]) -> str:
        """Why the reflector may not make this edit to these rules, whatever its merits."""
        if any(edits.amounts_to(edit, other) for other in self.record().unwanted):
            return "the user has turned that down before"
        if isinstance(edit, DropRule) and (edit.rule.origin == "user" or edit.rule not in rules):
            return "only learned rules can be dropped"
        if isinstance(edit, AddRule):
            if not 0 < len(edit.rule.text) <= limits.RULE_CHARS:
                return f"a rule has 1 to {limits.RULE_CHARS} characters"
            if any(edits.amounts_to(edit, AddRule(rule)) or rule.id == edit.rule.id for rule in rules):
                return "there is such a rule already"
            if any(rule.origin == "user" and stems(rule.text) == stems(edit.rule.text) for rule in rules):
                return "it goes against one of the user's rules"
            if sum(rule.origin == "learned" for rule in rules) >= limits.LEARNED_RULES:
                return f"there are {limits.LEARNED_RULES} learned rules already"
        return ""

    def adopt(self, wanted: list[Edit], by: Literal["user", "reflector"]) -> Change:
        """The change as made: an edit that another instance has overtaken meanwhile is left out."""
        with self._recording() as record, config.editing(self._home) as document:
            change = Change([], by)
            for edit in wanted:
                if by == "user" or not self.objection(
                    edit, edits.rules_of(msgspec.convert(document, config.Config))
                ):
                    edits.apply(edit, document)
                    change.edits.append(edit)
                if by == "user" and isinstance(edit, DropRule):
                    record.unwanted.append(AddRule(edit.rule))
            record.changes += [change] * bool(change.edits)
        return change

    def propose(self, edit: SetOrchestration) -> None:
        with self._recording() as record:
            record.proposal = edit

    def settle(self, proposal: SetOrchestration, approved: bool) -> None:
        with self._recording() as record:
            record.proposal = None if record.proposal == proposal else record.proposal
            if approved:
                self._write_orchestration(proposal)
                record.changes.append(Change([proposal], "reflector"))
            else:
                record.unwanted.append(proposal)

    def undo(self) -> Change | None:
        with self._recording() as record, config.editing(self._home) as document:
            change = next((change for change in reversed(record.changes) if not change.undone), None)
            if change:
                for edit in map(edits.inverse, reversed(change.edits)):
                    edits.apply(edit, document)
                    if isinstance(edit, SetOrchestration):
                        self._write_orchestration(edit)
                    elif isinstance(edit, BuildTool) and self._registry.is_learned(edit.name):
                        self._registry.remove(edit.name)
                change.undone = True
                record.unwanted += change.edits if change.by == "reflector" else []
        return change

    def _write_orchestration(self, edit: SetOrchestration) -> None:
        path = self._home.orchestration
        if self.orchestration() not in (edit.old, edit.new, ""):
            raise OutgrowError(
                f"{path} was edited meanwhile, and is left as it is.", "Move it away and try again."
            )
        if edit.new:
            files.write_atomically(path, python_bytes(edit.new))
        else:
            path.unlink(missing_ok=True)

    @contextmanager
    def _recording(self) -> Iterator[Record]:
        """Saved last, so that it never holds a change which was not made."""
        with files.locked(self._home.lock("changes")):
            yield (record := self.record())
            del record.changes[: -limits.RECORDED_CHANGES], record.unwanted[: -limits.RECORDED_CHANGES]
            files.write_atomically(self._path, files.pretty_json(record), mode=files.PRIVATE)
