"""What the record says for and against a rule, before any model is asked."""

import re
from collections.abc import Sequence

from outgrow.learning.reflector import PASSING_FAILURES
from outgrow.learning.wording import folded, same_sense, stems
from outgrow.orchestrator.memory import DIRECTIVE, QUESTION
from outgrow.turns import Turn

_ASKS = re.compile(
    r"^\W*(use|just|only|no|answer|reply|give|keep|skip|ask|be)\b|\b(please|i want|should|rather)\b", re.I
)
_PASSED_ON = re.compile(
    r'["\u201c](?:[^\s"\u201d]++\s++){3}[^"\u201d]*+["\u201d]|```.*?```|^>[^\n]*', re.S | re.M
)
_CLAUSE_END = re.compile(r"[,;:.!] | but ")
_AGAINST_TOOLS = re.compile(
    r"\b(never|not|don['\u2019]t|stop|avoid|without|refuse to)( ever)? "
    r"(use|using|call|calling|creat\w+|mak\w+|build\w*|emit\w*)"
    r"( or \w+)?( any| the| new| a)* (tools?|tags?)\b\W*(again|at all|ever|$|[.;,])",
    re.IGNORECASE,
)


def user_asked_for(rule: str, quote: str, turns: Sequence[Turn]) -> bool:
    """The quotation is the user's own, it asks for something, and that something is what the rule says."""
    # What the user only passes on, between quotation marks, is not their wish.
    requests = [_PASSED_ON.sub("", turn.start.request) for turn in turns]
    sentences = (each for request in requests for each in [*re.split(r"(?<=[.!?])\s+", request), request])
    said = next((sentence for sentence in sentences if folded(quote) in folded(sentence)), "")
    wish = DIRECTIVE.search(said) or _ASKS.search(said) or folded(rule) == folded(said)
    asks = wish and not QUESTION.match(said)
    agrees = _same_polarity(rule, said) and (_AGAINST_TOOLS.search(said) or not _AGAINST_TOOLS.search(rule))
    # The rule has to be about little else than what was said, and to cover much of the quotation.
    ours, theirs = stems(rule), stems(quote)
    related = 3 * len(set(ours) & set(theirs)) >= max(len(ours), len(theirs), 1)
    return bool(asks and agrees and related and len(quote.split()) > 1)


def _same_polarity(rule: str, said: str) -> bool:
    """Each clause of the rule says yes or no as the nearest of the user's clauses does."""
    theirs = _CLAUSE_END.split(said)
    return all(
        same_sense(clause, max(theirs, key=lambda other: len(set(stems(other)) & set(stems(clause)))))
        for clause in filter(stems, _CLAUSE_END.split(rule))
    )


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
