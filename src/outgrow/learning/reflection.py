"""One reflection, from the project's recent turns to the changes that have earned their place."""

import itertools
from collections.abc import Iterator, Sequence
from typing import get_args

from msgspec.structs import replace

from outgrow import limits
from outgrow.chats import Chats
from outgrow.config import Config, Rule, Verbosity
from outgrow.errors import Halt
from outgrow.events import CREATE
from outgrow.learning import edits, reflector, reruns
from outgrow.learning.background import Report
from outgrow.learning.edits import AddRule, BuildTool, DropRule, SelfEdit, SetOrchestration, SetVerbosity
from outgrow.learning.gist import folded
from outgrow.learning.orchestration import Mendable, OrchestrationCheck
from outgrow.learning.reflector import PASSING_FAILURES, NewRule, NewTool, Proposal
from outgrow.learning.replay import Replay
from outgrow.learning.rulebook import HELD_BACK, Rulebook
from outgrow.library.source import InvalidCode
from outgrow.library.tool import Call
from outgrow.literals import spelled_call
from outgrow.sandbox import Sandbox
from outgrow.text import digest, one_line
from outgrow.tools.run import Run
from outgrow.tools.toolbox import Toolbox
from outgrow.turns import Turn
from outgrow.workshop.extraction import code_in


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
        chats = self._chats.of_project(self._toolbox.access.workspace, limits.REFLECTED_CHATS)
        finished = (turn for chat in chats for turn in chat.turns_backwards() if turn.result)
        turns = list(itertools.islice(finished, limits.REFLECTED_TURNS))[::-1]
        current = self._rulebook.orchestration()
        paused, offered = self._rulebook.paused_in(current), self._rulebook.offer()
        try:
            for edit in filter(None, [SetOrchestration(current, current), self._rulebook.record().proposal]):
                self._prove_again(edit, turns)
            self._learn(config, instructions, turns, current)
        finally:  # last, since a rule that was just learned pauses the routes anew
            for tool in sorted(paused - self._rulebook.paused_in(current)):
                self._report.changed.append(f"The route to {tool} is proven again.")
            if (offer := self._rulebook.offer()) not in (None, offered):
                self._report.changed.append(
                    "A change to orchestration.py waits for you: `outgrow rules review`."
                )
            elif not offer and self._rulebook.record().proposal:
                self._report.refused.append(HELD_BACK)

    def _learn(self, config: Config, instructions: str, turns: Sequence[Turn], current: str) -> None:
        """In the background, the reflector is asked only if the turns hold something that it has not seen."""
        seen, lessons = self._rulebook.record().seen, reflector.lessons_in(turns)
        if not turns or (self._run.background and set(lessons) <= set(seen)):
            return
        rules = self._rulebook.in_force(config)
        used = [act.call.action for turn in turns for act in turn.uses if act.ok]
        listed = self._toolbox.for_request(turns[-1].start.request, used)
        tools = [tool for tool, _ in listed if not self._toolbox.skills.get(tool.name)]  # named by strangers
        proposal = reflector.propose(
            self._run, config, rules, tools, turns, self._rulebook.unwanted(), current
        )
        self._rulebook.note_seen(lessons)
        if wanted := self._screened(proposal, config, turns):
            replay = Replay(self._run, self._toolbox, config, instructions, turns)
            self._adopt(self._survivors(wanted, config, replay))
        if proposal.orchestration.strip():
            self._offer(SetOrchestration(current, code_in(proposal.orchestration, "def ")), turns)
        for tool in proposal.build[:1]:
            self._build(NewTool(tool) if isinstance(tool, str) else tool, turns)

    def _screened(self, proposal: Proposal, config: Config, turns: Sequence[Turn]) -> list[SelfEdit]:
        wanted: list[SelfEdit] = []
        for edit in itertools.islice(self._edits_in(proposal, config, turns), limits.EDITS):
            objection = self._rulebook.objection(edit, edits.applied(wanted, config))
            if objection := objection or _bad_luck(edit, turns):
                self._refuse(edit, objection)
            else:
                wanted.append(edit)
        return wanted

    def _edits_in(self, proposal: Proposal, config: Config, turns: Sequence[Turn]) -> Iterator[SelfEdit]:
        rules = self._rulebook.in_force(config)
        yield from (DropRule(rule) for rule in rules if rule.id in proposal.drop_rules)
        if proposal.verbosity in get_args(Verbosity) and proposal.verbosity != config.level:
            yield SetVerbosity(config.verbosity, proposal.verbosity)
        evidence = f"passed replay after {turns[-1].start.trace_id}"
        for new in (NewRule(each) if isinstance(each, str) else each for each in proposal.add_rules):
            project = "" if new.everywhere else self._rulebook.project
            rule = Rule(" ".join(new.text.split()), origin="learned", evidence=evidence, project=project)
            yield AddRule(edits.identified(rule))

    def _survivors(self, wanted: list[SelfEdit], config: Config, replay: Replay) -> list[SelfEdit]:
        """One replay does for them all, unless it finds a loss."""

        def objection(tried: list[SelfEdit]) -> str:
            try:
                return replay.objection(edits.applied(tried, config))
            except Halt as halt:
                return halt.reason

        if len(wanted) > 1 and not objection(wanted):
            return wanted
        kept: list[SelfEdit] = []
        for edit in wanted:
            if why := objection([*kept, edit]):
                self._refuse(edit, why)
            else:
                kept.append(edit)
        return kept

    def _adopt(self, wanted: list[SelfEdit]) -> None:
        if wanted and (change := self._rulebook.adopt(wanted, "reflector")).edits:
            self._report.changed.append(f"Learned: {change} (`outgrow rules undo` takes it back)")

    def _prove_again(self, edit: SetOrchestration, turns: Sequence[Turn]) -> None:
        """A paused route goes on if the model has since answered as it would. Otherwise it is mended."""
        tools = self._rulebook.paused_in(edit.new)
        served = {(act.call.action, turn.start.manner) for turn in turns for act in turn.uses if act.ok}
        record = self._rulebook.record()
        untried = served - record.proven.get(digest(edit.new), set())
        paused = [digest(edit.new, tool, manner) for tool, manner in untried if tool in tools]
        if not paused or (self._run.background and set(paused) <= set(record.seen)):
            return
        try:
            self._prove(edit.new)
        except Mendable as fault:
            self._rulebook.note_seen(paused)
            self._offer_mended(edit, fault, turns)
        except InvalidCode as error:
            self._report.refused.append(f"The routes stay paused: {error}.")

    def _prove(self, source: str) -> None:
        check = OrchestrationCheck(self._run, self._toolbox, self._sandbox, source)
        self._rulebook.note_proven(source, check.against(self._chats.recent_turns()))

    def _offer(self, edit: SetOrchestration, turns: Sequence[Turn], *, may_mend: bool = True) -> None:
        if edit.new.split() == edit.old.split() or edit == self._rulebook.record().proposal:
            return
        try:
            if objection := self._rulebook.objection(edit, Config()):
                raise InvalidCode(objection)
            self._prove(edit.new)
        except InvalidCode as error:
            if may_mend and isinstance(error, Mendable):
                self._offer_mended(edit, error, turns)
            else:
                self._refuse(edit, str(error))
        else:
            # The file may also hold the routes of other projects, whose rules are not these.
            self._rulebook.propose(edit, {act.call.action for turn in turns for act in turn.uses if act.ok})

    def _offer_mended(self, edit: SetOrchestration, fault: Mendable, turns: Sequence[Turn]) -> None:
        if mended := reflector.mend_route(self._run, edit.new, fault).strip():
            self._offer(replace(edit, new=code_in(mended, "def ")), turns, may_mend=False)
        else:
            self._refuse(edit, str(fault))

    def _build(self, wanted: NewTool, turns: Sequence[Turn]) -> None:
        """The tool stays only if it gives what the recorded runs give."""
        edit, numbered = BuildTool(wanted.description), dict(enumerate(turns, 1))
        runs = [(numbered[each.request], each.arguments) for each in wanted.runs if each.request in numbered]
        if objection := self._rulebook.objection(edit, Config()):
            return self._refuse(edit, objection)
        if not reruns.is_evidence(cited := [turn for turn, _ in runs]):
            return self._refuse(edit, f"it must stand for {limits.RECURRENCES} recorded runs that worked")
        call = spelled_call("tool_func", (), runs[-1][1])
        task = f"{wanted.description}\n{call} must return all that the last result above holds."
        quiet = replace(self._run, sink=lambda event: None, earlier=cited[-limits.BRIEFED_TURNS :])
        try:
            built = self._toolbox.call(quiet, Call(CREATE, (task,)))
        except Halt as halt:
            return self._refuse(edit, halt.reason)
        if not built.tool or not built.kept:
            return self._refuse(edit, one_line(built.text, 120))
        why = "its check was cut short"
        try:
            why = reruns.disagreement(self._run, self._toolbox, built.tool.name, runs)
        finally:
            if why:
                self._toolbox.registry.remove(built.tool.name)
        return self._refuse(edit, why) if why else self._adopt([replace(edit, name=built.tool.name)])

    def _refuse(self, edit: SelfEdit, why: str) -> None:
        self._report.refused.append(f"Refused to {one_line(edits.in_words(edit), 250)}: {why.rstrip('.')}.")


def _bad_luck(edit: SelfEdit, turns: Sequence[Turn]) -> str:
    """Against a rule on a tool whose only failures were not its own."""
    failed = [act for turn in turns for act in turn.acts if not act.ok]
    faulty = {act.call.action for act in failed if act.failure not in PASSING_FAILURES}
    for name in {act.call.action for act in failed if act.failure == "network"} - faulty:
        if isinstance(edit, AddRule) and folded(name) in folded(edit.rule.text):
            return f"{name} failed only for a passing reason"
    return ""
