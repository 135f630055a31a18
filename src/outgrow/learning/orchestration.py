"""Checks a proposed orchestration.py against everything that the orchestrator is on record as doing."""

import ast
import itertools
from collections import Counter
from collections.abc import Iterator

from outgrow import limits
from outgrow.learning.replay import same_call
from outgrow.library.source import InvalidCode, parse_python
from outgrow.orchestrator import hooks
from outgrow.sandbox import Sandbox
from outgrow.text import one_line
from outgrow.tools.run import Run
from outgrow.tools.toolbox import Toolbox
from outgrow.turns import Turn

_BATCH = 500


def check(run: Run, source: str, record: Iterator[Turn], toolbox: Toolbox, sandbox: Sandbox) -> None:
    """Raises InvalidCode, saying why it cannot be offered to the user."""
    defined = hooks.hooks_in(source)
    agreed = Counter({name: 0 for name in _named_for_routing(source) if toolbox.get(name)})
    decided = (turn for turn in record if turn.steps and turn.result and not turn.result.routed)
    while turns := list(itertools.islice(decided, _BATCH)):
        if "shape" in defined:
            results = [
                (a.call.action, a.outcome.observation) for t in turns for a in t.acts if a.outcome and a.ok
            ]
            hooks.shapes(sandbox, source, results[:_BATCH])
        if "route" in defined:
            agreed.update(
                _agreements(
                    run, source, [turn for turn in turns if not turn.start.attached], toolbox, sandbox
                )
            )
    if "route" in defined and min(agreed.values(), default=0) < limits.ROUTE_EVIDENCE:
        raise InvalidCode(f"each route must match at least {limits.ROUTE_EVIDENCE} recorded requests")


def _named_for_routing(source: str) -> set[str]:
    """The first halves of ("name", {…}) pairs: a branch that no recorded request takes has no evidence."""
    pairs = (node.elts for node in ast.walk(parse_python(source)) if isinstance(node, ast.Tuple | ast.List))
    calls = (pair[0] for pair in pairs if len(pair) == 2 and not isinstance(pair[1], ast.Constant))
    return {str(name.value) for name in calls if isinstance(name, ast.Constant)}


def _agreements(
    run: Run, source: str, turns: list[Turn], toolbox: Toolbox, sandbox: Sandbox
) -> Iterator[str]:
    for turn, call in zip(
        turns, hooks.routes(sandbox, source, [turn.start.request for turn in turns]), strict=True
    ):
        if not call:
            continue
        if not toolbox.may_route(run, call):
            raise InvalidCode(f"{one_line(call.tag, 64)} is not a valid call of a tool with no grants")
        made = [act for act in turn.uses if act.outcome and act.outcome.failure != "unknown"]
        if len(made) != 1 or not same_call(toolbox, call, made[0].call):
            raise InvalidCode(f'it disagrees with what was done for "{one_line(turn.start.request, 60)}"')
        if made[0].ok:
            yield call.name
