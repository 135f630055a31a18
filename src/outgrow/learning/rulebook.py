"""The rules in force, and the record of changes by which any of them can be undone."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, field

from outgrow import config, files, limits
from outgrow.config import Config, Rule
from outgrow.errors import OutgrowError
from outgrow.learning import edits
from outgrow.learning.edits import AddRule, BuildTool, DropRule, SelfEdit, SetOrchestration
from outgrow.library.history import now
from outgrow.library.registry import ToolRegistry
from outgrow.library.source import InvalidCode, read_source
from outgrow.orchestrator.memory import rules_in_force
from outgrow.paths import Home
from outgrow.text import digest, encodable, python_bytes
from outgrow.workspace.project import instruction_files, project_of

HELD_BACK = "A route is held back until the model has answered its request under the rules as they are now."


class Amendment(Struct):
    edits: list[SelfEdit]
    by: Literal["user", "reflector"]
    at: str = field(default_factory=now)
    undone: bool = False

    def __str__(self) -> str:
        return "; ".join(map(edits.in_words, self.edits))


class Ledger(Struct):
    changes: list[Amendment] = field(default_factory=list)
    unwanted: list[SelfEdit] = field(default_factory=list)  # undone or declined, so never adopted again
    proposal: SetOrchestration | None = None  # waiting for the user
    proposed_for: set[str] = field(default_factory=set)  # the tools whose routes must work once it is adopted
    seen: list[str] = field(default_factory=list)  # digests of the turns that the reflector has been shown
    # For each orchestration.py that the reflector wrote, by digest: where its routes gave the model's answer.
    proven: dict[str, set[tuple[str, str]]] = field(default_factory=dict)  # a tool and a manner


class Rulebook:
    """Safe to use from several threads and instances."""

    def __init__(self, home: Home, registry: ToolRegistry, workspace: Path) -> None:
        self._workspace = workspace
        self._home = home
        self._registry = registry
        self._path = home.state / "changes.json"

    @property
    def project(self) -> str:
        return encodable(str(project_of(self._workspace)))

    def rules(self) -> list[Rule]:
        """Of every project."""
        return edits.rules_of(config.load(self._home))

    def in_force(self, current: Config | None = None) -> list[Rule]:
        return list(
            map(edits.identified, rules_in_force(current or config.load(self._home), self._workspace))
        )

    def record(self) -> Ledger:
        return files.read_record(self._path, Ledger, Ledger())

    def orchestration(self) -> str:
        try:
            return read_source(self._home.orchestration) if self._home.orchestration.exists() else ""
        except InvalidCode as error:
            raise OutgrowError(f"{self._home.orchestration}: {error}.") from None

    def add(self, text: str, *, here: bool = False, evidence: str = "") -> Rule:
        if not text.strip():
            raise OutgrowError("The rule is empty.", 'For example: outgrow rules add "Answer in French."')
        rule = edits.identified(Rule(text.strip(), evidence=evidence, project=self.project if here else ""))
        rules = self.rules()
        # Said again after another rule, it moves to the end, where it outweighs that one.
        same = [other for other in rules if other.id == rule.id]
        if same and same[0].origin == "user" and not same[0].is_remembered:
            rule = same[0]  # as a fact it would no longer be in every prompt
        if not same or same != rules[-1:] or same[0].origin != "user":
            self.adopt([*map(DropRule, same), AddRule(rule)], "user")
        return rule

    def remove(self, rule_id: str) -> Rule:
        rule = next((rule for rule in self.rules() if rule.id == rule_id), None)
        if not rule:
            raise OutgrowError(f"There is no rule {rule_id!r}.", "`outgrow rules list` shows their ids.")
        self.adopt([DropRule(rule)], "user")
        with self._recording() as record:
            record.unwanted.append(AddRule(rule))
        return rule

    def unwanted(self) -> list[SelfEdit]:
        """Less the rules that the user has since brought back."""
        held = {rule.id for rule in self.rules()}
        return [e for e in self.record().unwanted if not (isinstance(e, AddRule) and e.rule.id in held)]

    def objection(self, edit: SelfEdit, current: Config) -> str:
        """Why the reflector may not make this edit, whatever its merits."""
        rules = self.in_force(current)
        if any(edits.amounts_to(edit, other) for other in self.unwanted()):
            return "the user has turned that down before"
        if isinstance(edit, DropRule) and (edit.rule.origin == "user" or edit.rule not in rules):
            return "only learned rules can be dropped"
        if isinstance(edit, AddRule):
            if not 0 < len(edit.rule.text) <= limits.RULE_CHARS:
                return f"a rule has 1 to {limits.RULE_CHARS} characters"
            if any(edits.amounts_to(edit, AddRule(rule)) or rule.id == edit.rule.id for rule in rules):
                return "there is a rule on that already"
            if sum(rule.origin == "learned" for rule in rules) >= limits.LEARNED_RULES:
                return f"there are {limits.LEARNED_RULES} learned rules already"
        return ""

    def adopt(self, wanted: list[SelfEdit], by: Literal["user", "reflector"]) -> Amendment:
        """The change as made: an edit that another instance has overtaken meanwhile is left out."""
        with self._recording() as record, config.editing_rules(self._home) as document:
            change = Amendment([], by)
            for edit in wanted:
                if by == "user" or not self.objection(edit, msgspec.convert(document, Config)):
                    edits.apply(edit, document)
                    change.edits.append(edit)
            if any(isinstance(edit, AddRule) for edit in change.edits) and _is_full(document):
                message = f"The rules, facts and settings fill their room of {limits.CONFIG_SIZE:,} bytes."
                raise OutgrowError(message, "Make room with `outgrow rules remove ID`.")
            record.changes += [change] * bool(change.edits)
        return change

    def manner(self, current: Config) -> str:
        """A digest of all in config.json and AGENTS.md that shapes an answer here."""
        rules = (rule.text for rule in rules_in_force(current, self._workspace))
        instructions = []
        for path in instruction_files(self._workspace):
            with suppress(OSError, OutgrowError):
                instructions.append(files.read_text(path, limits.CONFIG_SIZE))
        return digest(current.system_prompt, current.level, *rules, *instructions)

    def note_proven(self, source: str, manners: dict[str, str]) -> None:
        with self._recording() as record:
            record.proven.setdefault(digest(source), set()).update(manners.items())

    def is_paused(self, tool: str, manner: str) -> bool:
        """A learned route has its formats built in, so after a change of rules it must be proven again."""
        proven = self.record().proven.get(digest(self.orchestration()))
        return proven is not None and (tool, manner) not in proven

    def paused_in(self, source: str) -> set[str]:
        """The tools whose routes in it were proven, but not under the rules as they are here and now."""
        proven = self.record().proven.get(digest(source), set())
        manner = self.manner(config.load(self._home))
        return {tool for tool, _ in proven if (tool, manner) not in proven}

    def offer(self) -> SetOrchestration | None:
        """The proposal, unless its routes would be paused as soon as they were approved."""
        record = self.record()
        is_held = record.proposal and record.proposed_for & self.paused_in(record.proposal.new)
        return None if is_held else record.proposal

    def note_seen(self, lessons: list[str]) -> None:
        with self._recording() as record:
            record.seen = [each for each in record.seen if each not in lessons] + list(dict.fromkeys(lessons))

    def propose(self, edit: SetOrchestration, tools: set[str]) -> None:
        with self._recording() as record:
            record.proposal, record.proposed_for = edit, tools

    def settle(self, proposal: SetOrchestration, approved: bool) -> None:
        with self._recording() as record:
            record.proposal = None if record.proposal == proposal else record.proposal
            if approved:
                self._write_orchestration(proposal)
                record.changes.append(Amendment([proposal], "reflector"))
            else:
                record.unwanted.append(proposal)

    def undo(self) -> Amendment | None:
        with self._recording() as record, config.editing_rules(self._home) as document:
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
    def _recording(self) -> Iterator[Ledger]:
        """Saved last, so that it never holds a change which was not made."""
        with files.locked(self._home.lock("changes")):
            yield (record := self.record())
            for kept in (record.changes, record.unwanted, record.seen):
                del kept[: -limits.RECORDED_CHANGES]
            files.write_atomically(self._path, files.pretty_json(record), mode=files.PRIVATE)


def _is_full(document: object) -> bool:
    """With room left for the user's own settings."""
    return len(files.pretty_json(document)) > 0.95 * limits.CONFIG_SIZE
