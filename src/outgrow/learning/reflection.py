"""One reflection, from the recent turns to the changes that have earned their place."""

import itertools
from collections.abc import Iterator, Sequence
from typing import get_args

from msgspec import Struct, field
from msgspec.structs import replace

from outgrow import limits
from outgrow.chats import Chats
from outgrow.config import Config, Rule, Verbosity
from outgrow.errors import Halt
from outgrow.events import CREATE
from outgrow.learning import edits, evidence, orchestration, reflector
from outgrow.learning.edits import AddRule, BuildTool, DropRule, Edit, SetOrchestration, SetVerbosity
from outgrow.learning.replay import Replay
from outgrow.learning.rulebook import Rulebook
from outgrow.library.source import InvalidCode
from outgrow.library.tool import Call
from outgrow.sandbox import Sandbox
from outgrow.text import one_line
from outgrow.tools.run import Run
from outgrow.tools.toolbox import Toolbox
from outgrow.turns import Turn
from outgrow.workshop.extraction import code_in


class Report(Struct):
    """One line each."""

    changed: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)


class Reflection:
    """Its run is unattended and was allowed nothing."""

    def __init__(
        self, run: Run, toolbox: Toolbox, sandbox: Sandbox, rulebook: Rulebook, chats: Chats, report: Report
    ) -> None:
        self._run = run
        self._toolbox = toolbox
        self._sandbox = sandbox
        self._rulebook = rulebook
        self._chats = chats
        self._report = report

    def run(self, config: Config, instructions: str) -> None:
        finished = (turn for turn in self._chats.recent_turns() if turn.result)
        turns = list(itertools.islice(finished, limits.REFLECTED_TURNS))[::-1]
        if not turns:
            return
        current = self._rulebook.orchestration()
        proposal = reflector.propose(self._run, config, turns, self._rulebook.record(), current)
        asked, unasked = self._screened(proposal, config, turns)
        self._adopt(asked)
        base = edits.applied(asked, config)
        self._adopt(
            self._survivors(unasked, base, Replay(self._run, self._toolbox, base, instructions, turns))
        )
        if proposal.orchestration.strip():
            self._offer(SetOrchestration(current, code_in(proposal.orchestration, "def ")))
        for description in proposal.build[:1]:
            self._build(description)

    def _screened(
        self, proposal: reflector.Proposal, config: Config, turns: Sequence[Turn]
    ) -> tuple[list[Edit], list[Edit]]:
        """The edits that the user asked for, which need no replay, and the others."""
        asked: list[Edit] = []
        unasked: list[Edit] = []
        for edit, quoted in itertools.islice(_edits_in(proposal, config, turns), limits.EDITS):
            objection = self._rulebook.objection(edit, edits.rules_of(edits.applied(asked + unasked, config)))
            if isinstance(edit, AddRule) and not quoted:
                objection = objection or evidence.objection(edit.rule.text, turns)
            if objection:
                self._refuse(edit, objection)
            else:
                (asked if quoted else unasked).append(edit)
        return asked, unasked

    def _survivors(self, wanted: list[Edit], config: Config, replay: Replay) -> list[Edit]:
        """One replay does for them all, unless it finds a loss."""
        if not wanted or (len(wanted) > 1 and not replay.loss(edits.applied(wanted, config))):
            return wanted
        kept: list[Edit] = []
        for edit in wanted:
            if loss := replay.loss(edits.applied([*kept, edit], config)):
                self._refuse(edit, loss)
            else:
                kept.append(edit)
        return kept

    def _adopt(self, wanted: list[Edit]) -> None:
        if wanted and (change := self._rulebook.adopt(wanted, "reflector")).edits:
            self._report.changed.append(f"Learned: {change} (`outgrow rules undo` takes it back)")

    def _offer(self, edit: SetOrchestration) -> None:
        if edit.new.split() == edit.old.split() or edit == self._rulebook.record().proposal:
            return
        try:
            if objection := self._rulebook.objection(edit, []):
                raise InvalidCode(objection)
            orchestration.check(self._run, edit.new, self._chats.recent_turns(), self._toolbox, self._sandbox)
        except InvalidCode as error:
            self._refuse(edit, str(error))
        else:
            self._rulebook.propose(edit)
            self._report.changed.append("A change to orchestration.py waits for you: `outgrow rules review`.")

    def _build(self, description: str) -> None:
        edit = BuildTool(description)
        if objection := self._rulebook.objection(edit, []):
            return self._refuse(edit, objection)
        quiet = replace(self._run, sink=lambda event: None)
        try:
            built = self._toolbox.call(quiet, Call(CREATE, (description,)))
        except Halt as halt:
            return self._refuse(edit, halt.reason)
        if built.tool and built.kept:
            return self._adopt([BuildTool(description, built.tool.name)])
        return self._refuse(edit, one_line(built.text, 120))

    def _refuse(self, edit: Edit, why: str) -> None:
        self._report.refused.append(f"Refused to {one_line(edits.in_words(edit), 250)}: {why.rstrip('.')}.")


def _edits_in(
    proposal: reflector.Proposal, config: Config, turns: Sequence[Turn]
) -> Iterator[tuple[Edit, bool]]:
    """Each edit, and whether it quotes the user asking for it."""
    yield from ((DropRule(rule), False) for rule in edits.rules_of(config) if rule.id in proposal.drop_rules)
    if proposal.verbosity in get_args(Verbosity) and proposal.verbosity != config.level:
        yield SetVerbosity(config.verbosity, proposal.verbosity), False
    for wish in proposal.add_rules:
        text, quote = (wish, "") if isinstance(wish, str) else (wish.text, wish.quote or "")
        quoted = evidence.user_asked_for(text, quote, turns)
        support = (
            f'the user said "{one_line(quote, 300)}"'
            if quoted
            else f"passed replay after {turns[-1].start.trace_id}"
        )
        yield (
            AddRule(edits.identified(Rule(" ".join(text.split()), origin="learned", evidence=support))),
            quoted,
        )
