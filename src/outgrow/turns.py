"""A request and all that came of it, put together from events."""

from collections.abc import Iterable, Iterator

from msgspec import Struct, field

from outgrow.events import (
    CREATE,
    CallFinished,
    CallStarted,
    Decided,
    Event,
    Previewed,
    RequestEnded,
    RequestStarted,
    Result,
)


class Act(Struct):
    call: CallStarted
    outcome: CallFinished | None = None  # none if the program was stopped during the call
    inner: "list[Act]" = field(default_factory=list)  # the calls made within it, at any depth

    @property
    def ok(self) -> bool:
        return self.outcome is not None and self.outcome.ok


class Step(Struct):
    decision: Decided
    acts: list[Act] = field(default_factory=list)


class Turn(Struct):
    start: RequestStarted
    steps: list[Step] = field(default_factory=list)
    result: Result | None = None
    previews: str = ""

    @property
    def acts(self) -> list[Act]:
        return [act for step in self.steps for act in step.acts]

    @property
    def uses(self) -> list[Act]:
        """Its acts, with a build standing for the first call of what it built, or else for nothing."""
        first_calls = {
            id(act): [each for each in act.inner if each.call.parent == act.call.id][-1:] for act in self.acts
        }
        return [
            use for act in self.acts for use in (first_calls[id(act)] if act.call.action == CREATE else [act])
        ]

    def record(self, event: Event) -> None:
        acts = self.steps[-1].acts if self.steps else []
        match event:
            case Previewed():
                self.previews = event.text
            case Decided():
                self.steps.append(Step(event))
            case CallStarted():
                (acts[-1].inner if event.parent and acts else acts).append(Act(event))
            case CallFinished() if acts:
                under_way = (act for act in reversed(acts[-1].inner) if act.call.id == event.id)
                next(under_way, acts[-1]).outcome = event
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
