"""What the record says for and against a rule, before any model is asked."""

import re
from collections.abc import Sequence

from outgrow.orchestrator.memory import DIRECTIVE
from outgrow.reflection.reflector import PASSING_FAILURES
from outgrow.reflection.wording import folded, stems
from outgrow.turns import Turn

_ASKS = re.compile(
    r"^\W*(use|just|only|no|answer|reply|give|keep|skip|ask|be)\b|\b(please|i want|should|rather)\b", re.I
)
_QUESTION = re.compile(r"\W*(what|who|when|where|which|why|how)\b", re.IGNORECASE)
_AGAINST_TOOLS = re.compile(
    r"\b(never|not|don['\u2019]t|stop|avoid|without|refuse to)( ever)? "
    r"(use|using|call|calling|creat\w+|mak\w+|build\w*|emit\w*)"
    r"( or \w+)?( any| the| new| a)* (tools?|tags?)\b\W*(again|at all|ever|$|[.;,])",
    re.IGNORECASE,
)


def user_asked_for(rule: str, quote: str, turns: Sequence[Turn]) -> bool:
    """The quotation is the user's own, it asks for something, and that something is what the rule says."""
    sentences = (
        sentence
        for turn in turns
        for sentence in [*re.split(r"(?<=[.!?])\s+", turn.start.request), turn.start.request]
    )
    said = next((sentence for sentence in sentences if folded(quote) in folded(sentence)), "")
    asks = bool(DIRECTIVE.search(said) or _ASKS.search(said)) and not _QUESTION.match(said)
    # The rule has to be about little else than what was said, and to cover much of the quotation.
    shared = stems(rule) & stems(quote)
    return asks and len(quote.split()) > 1 and len(shared) * 3 >= max(len(stems(rule)), len(stems(quote)), 1)


def objection(rule: str, turns: Sequence[Turn]) -> str:
    """Against a rule that the user did not ask for."""
    if _AGAINST_TOOLS.search(rule):
        return "it would stop the agent from using or making tools"
    failures = [act.outcome for turn in turns for act in turn.acts if act.outcome and not act.ok]
    unlucky = {failure.action for failure in failures if failure.failure in PASSING_FAILURES}
    for name in unlucky - {failure.action for failure in failures if failure.failure not in PASSING_FAILURES}:
        if folded(name) in folded(rule):
            return f"{name} failed only for a passing reason"
    return ""
