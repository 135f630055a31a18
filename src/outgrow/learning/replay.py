"""Puts decisions that went well to the orchestrator again, with an edit in place.

Two scripts are never written alike, so they are compared by what they give. Nothing else is run.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from outgrow import limits
from outgrow.config import Config
from outgrow.events import CREATE, CallStarted, Decided, RequestStarted
from outgrow.learning.gist import Gist, gist_of
from outgrow.learning.reruns import rerun, yielded
from outgrow.library.tool import BadArguments, Call
from outgrow.literals import as_json
from outgrow.orchestrator.context import Context
from outgrow.orchestrator.memory import Memory
from outgrow.orchestrator.results import SHOW
from outgrow.orchestrator.tags import Cues, Decision, decided
from outgrow.text import one_line
from outgrow.tools.run import Run
from outgrow.tools.toolbox import Toolbox
from outgrow.turns import Act, Step, Turn

# Stand in where the record holds no use, or no making, of a tool.
_PROBES = (
    ("What is the date and time right now?", "datetime_now"),
    ("Make yourself a tool that converts Roman numerals to integers.", CREATE),
)
_FREELY_WORDED = (CREATE, "remember", "search_chats", "search_manual", "search_tools", "ask_user")
_VARIATION = 0.8  # where even the unedited agent gives only a part again, the edited one may give this of it


class Case(Struct, eq=False):
    turn: Turn
    step: int
    previous: Turn | None = None

    @property
    def action(self) -> str:
        """Empty for an answer."""
        return next((act.call.action for act in self.turn.steps[self.step].acts), "")

    @property
    def is_recorded(self) -> bool:
        return self.turn.result is not None

    @property
    def facts(self) -> Gist:
        """What the turn's answer took from its results."""
        results = "\n".join(act.observation for act in self.turn.uses)
        answer = gist_of(self.expanded(self.turn.steps[-1].decision.thought))
        return answer.drawn_from(results).besides(self.turn.start.request)

    def expanded(self, answer: str) -> str:
        return SHOW.sub(lambda found: "".join(act.observation for act in self.turn.uses[-1:]), answer)


def same_call(toolbox: Toolbox, call: Call, recorded: CallStarted) -> bool:
    """However the arguments were spelled."""
    if call.name != recorded.action or not (tool := toolbox.get(call.name)):
        return False
    with suppress(BadArguments):
        defaults = {parameter.name: parameter.default for parameter in tool.parameters}
        one, other = (
            {
                name: as_json(value)
                for name, value in tool.named(*bound).items()
                if repr(value) != defaults.get(name)
            }
            for bound in (tool.bind(call.args, call.kwargs), tool.bind((), recorded.arguments))
        )
        return one == other
    return bool(as_json(tool.named(call.args, call.kwargs)) == recorded.arguments)


class Replay:
    def __init__(
        self, run: Run, toolbox: Toolbox, config: Config, instructions: str, turns: Sequence[Turn]
    ) -> None:
        self._run = run
        self._toolbox = toolbox
        self._config = config
        self._instructions = instructions
        self._cases = self._varied(turns)
        self._unedited: dict[Case, float] = {}

    def objection(self, edited: Config) -> str:
        """A decision that is right today and would not be with these edits, or the lack of any evidence."""
        held: list[Case] = []
        for case in [case for case in self._cases if self._unedited.get(case, 1)]:
            if (kept := self._kept(case, edited)) < 1:
                # Models vary: the edit is to blame only if the decision comes out better without it.
                if case not in self._unedited:
                    self._unedited[case] = self._kept(case, self._config)
                if self._unedited[case] == 1 or kept < _VARIATION * self._unedited[case]:
                    self._cases.sort(key=lambda other: other is not case)  # so that the next try is short
                    return f'in replay it lost the decision on "{one_line(case.turn.start.request, 60)}"'
            held += [case] * (kept > 0)
        if any(case.is_recorded for case in held) and any(case.action for case in held):
            return ""
        return "too little of the record came out the same in replay to show that it does no harm"

    def _kept(self, case: Case, config: Config) -> float:
        """From 0 to 1: how much of the decision comes out as it did."""
        turn, memory, workspace = case.turn, Memory(), self._toolbox.access.workspace
        if case.previous:
            memory.add(case.previous)
        later = [act for step in turn.steps[case.step :] for act in step.acts]
        built = any(act.call.action == CREATE for act in later)
        unbuilt = {each.call.action for act in later for each in (act, *act.inner) if built}
        listed = self._toolbox.for_request(turn.start.request, [case.action])
        tools = [
            each
            for each in listed
            if each.tool.name not in unbuilt or self._toolbox.is_built_in(each.tool.name)
        ]
        rules = memory.rules_for(config, workspace, turn.start.request)
        context = Context(config, workspace, self._instructions, tools, memory, rules)
        reply = self._run.ask("orchestrator", context.prompt(replace(turn, steps=turn.steps[: case.step])))
        return self._agreement(decided(reply, Cues(text_lacking=self._toolbox.text_lacking)), case, later)

    def _agreement(self, decision: Decision, case: Case, later: list[Act]) -> float:
        if not case.action:
            is_answer = not decision.calls and not decision.problem
            return case.facts.share_in(case.expanded(decision.thought)) if is_answer else 0
        # Later calls may be brought forward, but none may be added.
        if not 0 < len(decision.calls) <= len(later):
            return 0
        return min(self._likeness(*pair, case.turn) for pair in zip(decision.calls, later, strict=False))

    def _likeness(self, call: Call, recorded: Act, turn: Turn) -> float:
        if call.name != recorded.call.action:
            return 0
        if call.name in _FREELY_WORDED or same_call(self._toolbox, call, recorded.call):
            return 1
        if recorded.is_script and (facts := yielded(self._run, self._toolbox, recorded, turn)):
            result = rerun(self._run, self._toolbox, call)
            return facts.share_in(f"{result.text}\n{result.printed}") if result.ok else 0
        return 0

    def _varied(self, turns: Sequence[Turn]) -> list[Case]:
        """The newest call of each tool and making of one, the newest answer, and the one that gave most."""
        cases = list(_went_well(turns))[::-1]
        newest: dict[str, Case] = {}
        for case in cases:
            if case.action not in ("", "remember") and self._toolbox.get(case.action):
                newest.setdefault(case.action, case)
        use, make = (_probe(*probe) for probe in _PROBES)
        making = newest.pop(CREATE, make)
        calls = list(newest.values()) or [use]
        facts = {case: case.facts for case in cases if not case.action}
        telling = [case for case in facts if facts[case]] or list(facts)  # more so than small talk
        fullest = sorted(telling, key=lambda case: -len(facts[case].figures) - len(facts[case].words))
        chosen = dict.fromkeys([calls[0], making, *telling[:1], *fullest[:1], *calls[1:], *telling[1:2]])
        return list(chosen)[: limits.REPLAYED_DECISIONS]


def _went_well(turns: Sequence[Turn]) -> Iterator[Case]:
    for previous, turn in zip([None, *turns], turns, strict=False):
        if turn.result and turn.result.status == "success" and not turn.result.routed:
            same_chat = (
                previous and previous.start.trace_id.split(".")[0] == turn.start.trace_id.split(".")[0]
            )
            for number, step in enumerate(turn.steps):
                if not step.decision.problem and all(act.ok for act in step.acts):
                    building = any(act.call.action == CREATE for act in step.acts)
                    yield Case(turn, number, previous if same_chat and not building else None)


def _probe(request: str, action: str) -> Case:
    return Case(Turn(RequestStarted("", request), [Step(Decided("", ""), [Act(CallStarted(action, {}))])]), 0)
