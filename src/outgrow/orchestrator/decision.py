"""Tags and native function calls come down to the same decision."""

from collections.abc import Callable

from outgrow import limits
from outgrow.events import CREATE
from outgrow.models.messages import Reply
from outgrow.orchestrator.tags import COPIED, Call, Decision, parse
from outgrow.turns import Turn


def decided(reply: Reply, is_quoted: Callable[[str], bool] = lambda tag: False) -> Decision:
    if not reply.calls:
        return parse(reply.text, is_quoted)
    calls = tuple(
        Call(CREATE if c.name == CREATE.lower() else c.name, kwargs=c.arguments) for c in reply.calls
    )
    problem = next((call.fault for call in reply.calls if call.fault), "")
    if len(calls) > limits.CALLS_PER_REPLY:
        problem = f"a reply may hold at most {limits.CALLS_PER_REPLY} calls"
    thought = reply.text.strip()
    kept = "\n".join([thought, *(call.tag for call in calls[: limits.CALLS_PER_REPLY])]).strip()
    return Decision(thought, kept, () if problem else calls, problem)


def quoted_from(turn: Turn | None, request: str) -> Callable[[str], bool]:
    """Recognises a tag that stands in what files and tools said during a turn, and not in the request."""
    texts = (
        [turn.start.attached, *(act.outcome.observation for act in turn.acts if act.outcome)] if turn else []
    )
    return lambda tag: tag not in request and any(tag in text for text in texts)


def unless_copied(decision: Decision, is_quoted: Callable[[str], bool]) -> Decision:
    """A tag out of an earlier turn's results may be meant or only quoted, so the model is asked which."""
    tags = decision.kept.removeprefix(decision.thought).strip()
    copied = decision.calls and is_quoted(tags)
    return Decision(decision.thought, decision.kept, problem=COPIED) if copied else decision
