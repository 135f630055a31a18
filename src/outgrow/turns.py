"""A request and all that came of it, put together from events."""

from collections.abc import Iterable, Iterator

from msgspec import Struct, field

from outgrow.events import (
    CREATE,
    BuildProgressed,
    CallFinished,
    CallStarted,
    CallSummary,
    Corrected,
    Decided,
    Event,
    Forestalled,
    Previewed,
    Refused,
    RequestEnded,
    RequestStarted,
    Result,
)

# The only calls whose results nobody else has a hand in.
_OWN_WORDS = ("remember", "search_manual", "datetime_now", "wait")


class Act(Struct):
    call: CallStarted
    outcome: CallFinished | None = None  # none if the program was stopped during the call
    inner: "list[Act]" = field(default_factory=list)  # the calls made within it, at any depth
    drafts_failed: int = 0  # of a build

    @property
    def ok(self) -> bool:
        return self.outcome is not None and self.outcome.ok

    @property
    def failure(self) -> str:
        return "" if self.ok else (self.outcome.failure or "failed") if self.outcome else "halted"

    @property
    def observation(self) -> str:
        return self.outcome.observation if self.outcome else ""

    @property
    def summary(self) -> CallSummary:
        discarded = self.outcome.discarded if self.outcome else ()
        return CallSummary(
            self.call.action, self.call.arguments, self.ok, self.failure == "declined", discarded
        )

    @property
    def is_script(self) -> bool:
        return self.call.action in ("run_python", "run_bash")

    @property
    def first_call(self) -> "list[Act]":
        """Of a build: that of what it built, if there was one."""
        made = [each for each in self.inner if each.call.parent == self.call.id]
        return made[-1:] if self.call.action == CREATE else []


class Step(Struct):
    decision: Decided
    acts: list[Act] = field(default_factory=list)
    corrections: list[Corrected] = field(default_factory=list)  # they reach the model with its results
    forestalled: int = 0


class Turn(Struct):
    start: RequestStarted
    steps: list[Step] = field(default_factory=list)
    result: Result | None = None
    previews: str = ""
    previewed: tuple[str, ...] = ()
    corrections: list[Corrected] = field(default_factory=list)  # of all its steps
    reasons: list[str] = field(default_factory=list)  # that the user gave for saying no

    @property
    def acts(self) -> list[Act]:
        return [act for step in self.steps for act in step.acts]

    @property
    def uses(self) -> list[Act]:
        """Its acts, with a build standing for the first call of what it built, or else for nothing."""
        return [use for act in self.acts for use in (act.first_call if act.call.action == CREATE else [act])]

    @property
    def words(self) -> str:
        """The request, and what the user added to it."""
        return "\n".join([self.start.request, *(each.text for each in self.corrections)])

    @property
    def attached(self) -> str:
        """To the request, and to what the user added."""
        return "\n\n".join(filter(None, [self.start.attached, *(each.attached for each in self.corrections)]))

    @property
    def is_typed(self) -> bool:
        """Whether those are surely the user's own."""
        said = [Corrected(self.start.request, self.start.pasted), *self.corrections]
        return all(not each.pasted and len(each.text.strip().splitlines()) == 1 for each in said)

    @property
    def holds_outside_text(self) -> bool:
        results = any(act.outcome and act.call.action not in _OWN_WORDS for act in self.acts)
        return bool(results or self.attached or self.previewed or not self.is_typed)

    def record(self, event: Event) -> None:
        acts = self.steps[-1].acts if self.steps else []
        match event:
            case Previewed():
                self.previews, self.previewed = event.text, event.names
            case Decided():
                self.steps.append(Step(event))
            case Corrected():
                self.corrections.append(event)
                for step in self.steps[-1:]:  # a search reads a chat without its steps
                    step.corrections.append(event)
            case Forestalled() if self.steps:
                self.steps[-1].forestalled = event.calls
            case Refused():
                self.reasons.append(event.reason)
            case CallStarted():
                (acts[-1].inner if event.parent and acts else acts).append(Act(event))
            case CallFinished() if acts:
                under_way = (act for act in reversed(acts[-1].inner) if act.call.id == event.id)
                next(under_way, acts[-1]).outcome = event
            case BuildProgressed(stage="failed") if acts:
                acts[-1].drafts_failed += 1
            case RequestEnded():
                self.result = event.result


def turns_of(events: Iterable[Event]) -> Iterator[Turn]:
    turn = None
    for event in events:
        if isinstance(event, RequestStarted):
            if turn:
                yield turn
            turn = Turn(event)
        elif turn:
            turn.record(event)
    if turn:
        yield turn
