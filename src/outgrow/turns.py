"""A request and all that came of it, put together from events."""

from collections.abc import Iterable, Iterator

from msgspec import Struct, field

from outgrow.events import CallFinished, CallStarted, Decided, Event, RequestEnded, RequestStarted, Result


class Act(Struct):
    call: CallStarted
    outcome: CallFinished | None = None  # none if the program was stopped during the call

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

    @property
    def acts(self) -> list[Act]:
        return [act for step in self.steps for act in step.acts]

    def record(self, event: Event) -> None:
        match event:
            case _ if event.parent:
                pass
            case Decided():
                self.steps.append(Step(event))
            case CallStarted() if self.steps:
                self.steps[-1].acts.append(Act(event))
            case CallFinished() if self.steps and self.steps[-1].acts:
                self.steps[-1].acts[-1].outcome = event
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
