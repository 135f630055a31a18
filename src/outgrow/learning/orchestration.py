"""Checks a proposed orchestration.py against all that the orchestrator is on record as doing."""

import ast
import itertools
from collections.abc import Iterator

from msgspec import Struct

from outgrow import limits
from outgrow.learning.gist import gist_of
from outgrow.learning.near_misses import near_misses
from outgrow.learning.replay import same_call
from outgrow.library.source import InvalidCode, parse_python
from outgrow.orchestrator import hooks
from outgrow.sandbox import Sandbox
from outgrow.text import one_line
from outgrow.tools.run import Run
from outgrow.tools.toolbox import Toolbox
from outgrow.turns import Turn

_BATCH = 500
_EXAMPLES = 20  # of each tool's requests, the latest, on which answers and near misses are tried


class RecordedAnswer(Struct, frozen=True):
    request: str
    result: object
    answer: str
    manner: str


class Mendable(InvalidCode):
    """The record supports a route, though not as it is written."""

    def __init__(self, why: str, examples: list[RecordedAnswer]) -> None:
        super().__init__(why)
        self.examples = examples


class OrchestrationCheck:
    def __init__(self, run: Run, toolbox: Toolbox, sandbox: Sandbox, source: str) -> None:
        self._run = run
        self._toolbox = toolbox
        self._sandbox = sandbox
        self._source = source

    def against(self, record: Iterator[Turn]) -> dict[str, str]:
        """The manner in which each tool's route answers. The record is newest first.

        Raises InvalidCode, saying why it cannot be offered to the user.
        """
        defined = hooks.hooks_in(self._source)
        named = filter(self._toolbox.get, _named_for_routing(self._source))
        agreed: dict[str, list[RecordedAnswer]] = {name: [] for name in named}
        decided = (turn for turn in record if turn.steps and turn.result and not turn.result.routed)
        while turns := list(itertools.islice(decided, _BATCH)):
            if "shape" in defined:
                results = [(act.call.action, act.observation) for t in turns for act in t.acts if act.ok]
                hooks.shapes(self._sandbox, self._source, results[:_BATCH])
            if "route" in defined:
                for name, example in self._agreements([turn for turn in turns if not turn.start.attached]):
                    agreed.setdefault(name, []).append(example)
        if "route" in defined and min(map(len, agreed.values()), default=0) < limits.ROUTE_EVIDENCE:
            raise InvalidCode(f"each route must match at least {limits.ROUTE_EVIDENCE} recorded requests")
        for examples in (each[:_EXAMPLES] for each in agreed.values() if each):
            if why := self._near_miss_taken(examples) or self._answer_changed(examples):
                raise Mendable(why, [shown for each in agreed.values() for shown in each[:3]])
        return {name: examples[0].manner for name, examples in agreed.items() if examples}

    def _agreements(self, turns: list[Turn]) -> Iterator[tuple[str, RecordedAnswer]]:
        calls = hooks.routes(self._sandbox, self._source, [turn.start.request for turn in turns])
        for turn, call in zip(turns, calls, strict=True):
            if not call or turn.corrections:  # the request alone did not decide what was done
                continue
            if self._toolbox.why_not_routed(self._run, call):
                raise InvalidCode(f"{one_line(call.tag, 64)} is not a valid call of a tool with no grants")
            made = [act for act in turn.uses if act.outcome and act.outcome.failure != "unknown"]
            # Before there was a tool, a script may have done the job: that is no evidence either way.
            if made and all(act.is_script for act in made):
                continue
            if len(made) != 1 or not same_call(self._toolbox, call, made[0].call):
                request = one_line(turn.start.request, 60)
                raise InvalidCode(f'it disagrees with what was done for "{request}"')
            if made[0].ok and turn.result and turn.result.status == "success":
                result = hooks.as_data(self._toolbox.get(call.name), made[0].observation)
                yield (
                    call.name,
                    RecordedAnswer(turn.start.request, result, turn.result.answer, turn.start.manner),
                )

    def _near_miss_taken(self, examples: list[RecordedAnswer]) -> str:
        misses = list(dict.fromkeys(miss for each in examples for miss in near_misses(each.request)))
        calls = hooks.routes(self._sandbox, self._source, [miss.request for miss in misses])
        for miss, call in zip(misses, calls, strict=True):
            if call and miss.misleads(call) and not self._toolbox.why_not_routed(self._run, call):
                return f'it would also answer the near miss "{one_line(miss.request, 80)}"'
        return ""

    def _answer_changed(self, examples: list[RecordedAnswer]) -> str:
        """The latest of each sign has the user's formats as they now are. Others may be worded otherwise."""
        answers = hooks.answers(self._sandbox, self._source, [(e.request, e.result) for e in examples])
        current = [each for each in examples if each.manner == examples[0].manner]
        latest = {_sign_of(each.result): each for each in reversed(current)}.values()
        for example, answer in zip(examples, answers, strict=True):
            given = gist_of(example.answer).drawn_from(str(example.result)).besides(example.request)
            ours = gist_of(answer).figures
            known = gist_of(f"{example.request}\n{example.result}\n{example.answer}").values
            new_figures = {each for each in ours if not each.rounds(known)}
            reworded = example in latest and answer.split() != example.answer.split()
            if reworded or given.share_in(answer) < 1 or new_figures:
                return f'its answer to "{one_line(example.request, 60)}" is not the one that was given'
        return ""


def _sign_of(result: object) -> tuple[bool, bool]:
    """An answer may be worded otherwise for nothing, and for less than nothing."""
    return bool(result), str(result).startswith("-")


def _named_for_routing(source: str) -> set[str]:
    """The names in ("name", {…}) tuples: a branch that no recorded request takes has no evidence."""
    tuples = (node.elts for node in ast.walk(parse_python(source)) if isinstance(node, ast.Tuple | ast.List))
    calls = (each[0] for each in tuples if len(each) in (2, 3) and not isinstance(each[1], ast.Constant))
    return {str(name.value) for name in calls if isinstance(name, ast.Constant)}
