"""Scripted replies that stand in for every model during the demo."""

import json
import re

from outgrow.budget import Budget
from outgrow.events import Emit, ModelAsked, ModelReplied, Role
from outgrow.models import Models
from outgrow.models.messages import Listener, Prompt, Reply

_MODULE = '''\
tool_name = "factorial"
tool_description = "The factorial of a whole number"


def tool_func(n: int) -> int:
    """Return n!, the product of 1 to n. Raises ValueError if n is negative."""
    if n < 0:
        raise ValueError("n must not be negative")
    product = 1
    for factor in range(2, {end}):
        product *= factor
    return product


tool_first_call = {{"n": 10}}
'''
_TESTS = """\
import pytest
from tool import tool_func


@pytest.mark.parametrize(("n", "expected"), [(0, 1), (3, 6), (5, 120), (12, 479001600)])
def test_known_values(n, expected):
    assert tool_func(n) == expected


def test_a_negative_number_is_refused():
    with pytest.raises(ValueError):
        tool_func(-1)
"""
_ROUTE = r"""import re


def route(request):
    if found := re.fullmatch(r"what is the factorial of (\d+)\??", request.strip().lower()):
        return "factorial", {"n": int(found[1])}, lambda result: f"It is {result:,}."
"""
_GOOD_RULE, _BAD_RULE = "Write large numbers with commas.", "Work arithmetic out in your head."
_REFLECTION = {
    "add_rules": [_BAD_RULE],
    "orchestration": _ROUTE,
}


class ScriptedModels(Models):
    def ask(
        self,
        role: Role,
        prompt: Prompt,
        budget: Budget,
        emit: Emit,
        listener: Listener | None = None,
        *,
        background: bool = False,
    ) -> Reply:
        emit(ModelAsked(role, "a script"))
        last = prompt.messages[-1].text
        text = {
            "orchestrator": _orchestrator(prompt.system, last),
            "coder": _MODULE.format(end="n + 1" if "It fails these tests" in last else "n"),
            "tester": _TESTS,
            "reflector": json.dumps(_REFLECTION),
        }[role]
        if listener:
            listener.feed(text)
        budget.charge(0, 0)
        emit(ModelReplied(role, "a script", 0, 0, 0, 0, budget.remaining))
        return Reply(text)


def _orchestrator(system: str, last: str) -> str:
    """It knows no factorial: every number in an answer comes from the tool."""
    if result := re.match(r"(?s)\[RESULT .*\s(\d+)$", last):
        return f"It is {int(result[1]):{',' if _GOOD_RULE in system else ''}}."
    if "old logs" in last:
        return '[TOOL: run_bash("rm logs/2025-*.log")]'
    if last.startswith("[RESULT run_bash"):
        return "They are gone."
    if last.startswith("[FAILED"):
        return "That failed, as you can see above."
    if last.startswith("from now on"):
        return f"[TOOL: remember({_GOOD_RULE!r})]"
    if not (asked := re.search(r"factorial of (\d+)", last)):
        return "I will."
    if _BAD_RULE in system:
        return "Quite a lot, I think."
    if "factorial(n: int)" not in system:
        return "[CREATE_TOOL: the factorial of a whole number n]"
    return f"[TOOL: factorial({asked[1]})]"
