"""The reflector sees the user's words, the calls and whether they worked: never what a tool returned."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct, field

from outgrow import limits, literals
from outgrow.config import Config
from outgrow.errors import OutgrowError
from outgrow.learning import edits
from outgrow.learning.rulebook import Record
from outgrow.literals import spelled_call
from outgrow.models.messages import Message, Prompt
from outgrow.prompts import prompt
from outgrow.text import fenced, one_line, truncate_middle
from outgrow.tools.run import Run
from outgrow.turns import Act, Turn

PASSING_FAILURES = ("network", "limit", "halted")  # they say nothing about the tool or the agent
_LISTS = ("add_rules", "drop_rules", "build")


class QuotedRule(Struct, frozen=True):
    text: str
    quote: str | None = None


class Proposal(Struct, frozen=True):
    add_rules: list[QuotedRule | str] = field(default_factory=list)
    drop_rules: list[str | int] = field(default_factory=list)
    verbosity: str = ""
    build: list[str] = field(default_factory=list)
    orchestration: str = ""


def propose(run: Run, config: Config, turns: Sequence[Turn], record: Record, orchestration: str) -> Proposal:
    rules = "\n".join(
        f"{rule.id} ({rule.origin}): {one_line(rule.text, 300)}" for rule in edits.rules_of(config)
    )
    unwanted = "\n".join(f"- {edits.in_words(edit)}" for edit in record.unwanted[-10:])
    parts = [
        f"Verbosity: {config.level}\nRules:\n{truncate_middle(rules, 2 * limits.INLINE_CHARS) or '(none)'}",
        unwanted and f"The user turned these down. Do not propose them again:\n{unwanted}",
        orchestration and f"orchestration.py:\n{fenced(truncate_middle(orchestration, limits.INLINE_CHARS))}",
        "Recent requests, oldest first:",
        *map(_retold, turns),
    ]
    reply = run.ask(
        "reflector", Prompt(prompt("reflector"), [Message("user", "\n\n".join(filter(None, parts)))])
    ).text
    try:
        found = {key: value for key, value in _object_in(reply).items() if value is not None}
        lists = {key: [found[key]] for key in _LISTS if not isinstance(found.get(key, []), list)}
        return msgspec.convert(found | lists, Proposal)
    except (ValueError, msgspec.ValidationError) as error:
        raise OutgrowError(
            f"The reflector's reply was not usable: {error}.", "Nothing was changed."
        ) from None


def _object_in(reply: str) -> dict[str, Any]:
    opening = re.search(r'\{\s*["}]', reply)
    if not opening:
        raise ValueError("it holds no JSON object")
    found: dict[str, Any] = literals.Reader(reply, opening.start()).value()
    if not isinstance(found, dict):
        raise ValueError("it is not a JSON object")
    return found


def _retold(turn: Turn) -> str:
    request = turn.start.request
    acts = [act for act in turn.acts if act.outcome and act.outcome.failure not in PASSING_FAILURES]
    calls = [f"  {_call(act, request)}: {'worked' if act.ok else 'failed'}" for act in acts[:8]]
    routed = ["  (routed)"] if turn.result and turn.result.routed else []
    return "\n".join([f"User: {one_line(request, 500)}", *calls, *routed])


def _call(act: Act, request: str) -> str:
    """Names and arguments could carry a web page's words, so text is shown only if it is the user's."""

    def shown(value: object) -> object:
        plain = value is None or isinstance(value, int | float) or str(value).casefold() in request.casefold()
        return value if plain else ...

    if act.outcome and act.outcome.failure in ("unknown", "arguments"):
        return "a call with a wrong name or arguments"
    arguments = {one_line(name, 20): shown(value) for name, value in act.call.arguments.items()}
    return one_line(spelled_call(act.call.action, (), arguments).replace("Ellipsis", "..."), 160)
