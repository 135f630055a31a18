"""Puts decisions that went well to the orchestrator again, with an edit in place. No tool runs."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from outgrow import limits
from outgrow.config import Config
from outgrow.events import CREATE, CallStarted, Decided, RequestStarted
from outgrow.library.tool import BadArguments, Call
from outgrow.literals import as_json
from outgrow.orchestrator.context import Context
from outgrow.orchestrator.memory import Memory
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


class Case(Struct, eq=False):
    turn: Turn
    step: int
    previous: Turn | None = None

    @property
    def action(self) -> str:
        """Empty for an answer."""
        return next((act.call.action for act in self.turn.steps[self.step].acts), "")


def same_call(toolbox: Toolbox, call: Call, recorded: CallStarted) -> bool:
    """However the arguments were spelled."""
    if call.name == recorded.action and call.name in (CREATE, "run_python"):  # never worded twice alike
        return True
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
        self._still_right: dict[Case, bool] = {}

    def loss(self, edited: Config) -> str:
        """A decision that is right today and would not be with these edits, if there is one."""
        for case in self._cases:
            if self._still_right.get(case, True) and not self._holds(case, edited):
                # Models vary: the edit is to blame only if the decision still comes out right without it.
                if case not in self._still_right:
                    self._still_right[case] = self._holds(case, self._config)
                if self._still_right[case]:
                    return f'in replay it lost the decision on "{one_line(case.turn.start.request, 60)}"'
        return ""

    def _holds(self, case: Case, config: Config) -> bool:
        turn, memory = case.turn, Memory()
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
        context = Context(config, self._toolbox.access.workspace, self._instructions, tools, memory)
        prompt = context.prompt(replace(turn, steps=turn.steps[: case.step]))
        return self._agrees(
            decided(self._run.ask("orchestrator", prompt), Cues(text_lacking=self._toolbox.text_lacking)),
            case,
        )

    def _agrees(self, decision: Decision, case: Case) -> bool:
        step = case.turn.steps[case.step]
        if step.acts:
            # Later calls may be brought forward, but none may be added.
            recorded = [act.call for later in case.turn.steps[case.step :] for act in later.acts]
            return 0 < len(decision.calls) <= len(recorded) and all(
                same_call(self._toolbox, *pair) for pair in zip(decision.calls, recorded, strict=False)
            )
        # An answer may be worded anew, but must still give the result that it gave.
        results = [act.outcome.observation for act in case.turn.uses[-1:] if act.outcome]
        given = [text for text in results if len(text) < 40 and _gives(step.decision.thought, text)]
        return (
            not decision.calls
            and not decision.problem
            and all(_gives(decision.thought, text) for text in given)
        )

    def _varied(self, turns: Sequence[Turn]) -> list[Case]:
        """The newest decision of each kind: making a tool, answering, and calling each tool."""
        newest: dict[str, Case] = {}
        for case in _went_well(turns):
            # An answer drawn from a result says more than small talk does.
            telling = case.action or case.step or "" not in newest
            if telling and (case.action in ("", CREATE) or self._toolbox.get(case.action)):
                newest.pop(case.action, None)
                newest[case.action] = case
        calls = [case for case in reversed(newest.values()) if case.action not in ("", CREATE)]
        use, make = (_probe(*probe) for probe in _PROBES)
        first = [
            calls[0] if calls else use,
            newest.get(CREATE, make),
            *([newest[""]] if "" in newest else []),
        ]
        return (first + calls[1:])[: limits.REPLAYED_DECISIONS]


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


def _gives(answer: str, result: str) -> bool:
    """Whatever its case and punctuation, but not as part of a longer number."""
    spaced = r"[\W_]*".join(map(re.escape, filter(str.isalnum, result.casefold())))
    return bool(re.search(rf"(?<!\d)(?<!\d,){spaced}(?!,?\d)", answer.casefold()))
