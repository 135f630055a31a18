"""One prompt, seen through to a reply: which model, when, and what to do when it fails."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, MutableMapping, Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from outgrow import limits
from outgrow.budget import Budget
from outgrow.errors import Halt, OutgrowError
from outgrow.events import Emit, ModelAsked, ModelReplied, Notice, Role, Waiting
from outgrow.keys import Keys
from outgrow.models.adapter import Adapter, ProviderError, Query
from outgrow.models.catalog import facts
from outgrow.models.messages import IMAGE_TOKENS, Listener, Prompt, Reply
from outgrow.models.pacing import Outage, Pacer, Reservation, Use
from outgrow.models.providers import split
from outgrow.models.streaming import ReplyCollector
from outgrow.models.thoughts import ThoughtFilter
from outgrow.models.vision import View, Vision
from outgrow.text import one_line

_RETRY_PAUSES = (0.25, 2.0)  # the first is short: most often an idle connection had been closed
_QUOTED_CHARS = 400


@dataclass
class Experience:
    """What this process keeps from one prompt to the next."""

    # The model that last stood in for a busy one, so that it is said once.
    stand_ins: dict[Role, str] = field(default_factory=dict)
    visions: dict[str, Vision] = field(default_factory=dict)  # by model, as its replies have shown
    unmarked: set[str] = field(default_factory=set)  # models whose thoughts come without an opening mark
    # By request: the seconds that went on asking a failed model in vain.
    lost: MutableMapping[Budget, float] = field(default_factory=WeakKeyDictionary)


@dataclass
class RetryPolicy:
    """Made anew for each prompt."""

    role: Role
    prompt: Prompt
    prompt_tokens: int
    budget: Budget
    emit: Emit
    listener: Listener | None
    background: bool
    keys: Keys
    pacer: Pacer
    connect: Callable[[str], Adapter]
    experience: Experience

    _models: list[str] = field(default_factory=list)  # those still in the running
    _errors: list[ProviderError] = field(default_factory=list)  # why the others are not
    _unsaid: list[ProviderError] = field(default_factory=list)  # told with the model that takes over
    _outages: dict[str, Outage] = field(default_factory=dict)
    _advice: str = ""
    _tries: Counter[tuple[str, bool]] = field(default_factory=Counter)
    _most_tries: int = 0
    _guesses: dict[str, Vision] = field(default_factory=dict)  # what a reply would add to `visions`
    _reply_tokens: int = limits.REPLY_TOKENS
    _input_tokens: int = 0
    _output_tokens: int = 0
    _dollars: float = 0

    def run(self, models: Sequence[str]) -> Reply:
        self._most_tries = limits.MODEL_ATTEMPTS * len(models)
        self._shortlist(models)
        try:
            model, reply, latency = self._persist()
        finally:
            if self._input_tokens:  # attempts that failed half-way are paid for too
                self.budget.charge(self._input_tokens + self._output_tokens, self._dollars)
        spent = self._input_tokens, self._output_tokens, self._dollars
        self.emit(ModelReplied(self.role, model, *spent, round(latency, 3), self.budget.remaining))
        return reply

    def _shortlist(self, models: Sequence[str]) -> None:
        if self.budget.remaining.dollars <= 0:
            models = [model for model in models if not facts(model).input_price]
            if not models:
                reason = f"The {self.role} has no free model. Raise --max-dollars, or budget.dollars."
                raise Halt("budget_exhausted", reason)
        # With nothing else left, ask anyway: the user may have begun to pay since.
        self._models = self.pacer.present(models) or list(models)
        for model in list(self._models):
            known = facts(model)
            if known.paced and self.prompt_tokens > known.tokens_a_minute:
                message = f"About {self.prompt_tokens:,} tokens is more than {model} takes in a minute."
                self._give_up(model, ProviderError("unfit", message, "Send less, or choose a Gemini model."))

    def _persist(self) -> tuple[str, Reply, float]:
        while self._models:
            self.budget.check("seconds")
            lineup = self._lineup()
            reservation = self.pacer.reserve(lineup, self.prompt_tokens, self.background)
            model = reservation.model
            if reservation.wait:
                self._pause(reservation.wait, f"{model} is at its per-minute quota.", for_quota=True)
                continue
            self._announce(model, lineup[0])
            began = time.monotonic()
            try:
                return model, *self._attempt(reservation)
            except ProviderError as error:
                if error.kind == "passing":
                    self._note_failure(model, error, time.monotonic() - began)
                self.budget.check("seconds")
                self._recover(model, error)
        raise explained(self._errors, self.keys)

    def _lineup(self) -> list[str]:
        """The models worth asking now, best first."""
        outages = self._outages = self.pacer.outages()
        if self._all_failing:  # so one is asked anyway, and by choice one that fails quickly
            quick = [model for model in self._models if not outages[model].slow]
            return sorted(quick or self._models, key=lambda model: self._tries[model, False])
        spare = self.experience.lost.get(self.budget, 0) + limits.RECHECK_TIME < limits.RECHECKS_TIME
        return [m for m in self._models if m not in outages or (spare and not outages[m].resting)]

    @property
    def _all_failing(self) -> bool:
        return all(model in self._outages for model in self._models)

    def _announce(self, model: str, first: str) -> None:
        stand_ins = self.experience.stand_ins
        if self._unsaid:
            self.emit(Notice(f"{explained(self._unsaid, self.keys).message} Using {model} instead."))
            self._unsaid = []
        elif model not in (first, stand_ins.get(self.role)):
            stand_ins[self.role] = model
            self.emit(Notice(f"Using {model} whenever {first} is at its per-minute quota."))
        self.emit(ModelAsked(self.role, model))

    def _attempt(self, reservation: Reservation) -> tuple[Reply, float]:
        model = reservation.model
        thoughts = ThoughtFilter(unmarked=model in self.experience.unmarked)
        collector = ReplyCollector(model, thoughts)
        doubted = model in self._outages and not self._all_failing and facts(model).quick
        try:
            adapter = self.connect(model)
            view = self._view(model, adapter)
            tokens = self.prompt_tokens - IMAGE_TOKENS * (len(self.prompt.images) - len(view.prompt.images))
            began, seconds = time.monotonic(), max(0.01, self.budget.remaining.seconds)
            prompt, silence = (
                _advised(view.prompt, self._advice),
                limits.RECHECK_TIME if doubted else math.inf,
            )
            query = Query(split(model)[1], prompt, tokens, self._reply_tokens, seconds, silence, self.role)
            reply = collector.collect(adapter.stream(query), tokens, self.budget, self.listener)
        finally:
            self._settle(reservation, collector)
        if thoughts.unmarked:
            self.experience.unmarked.add(model)
        if model in self._outages:
            self.pacer.note_answer(model)
        self._remember(model, view)
        return reply, time.monotonic() - began

    def _note_failure(self, model: str, error: ProviderError, took: float) -> None:
        if model in self._outages:
            self._lose(took)
        if not ((vision := self._guesses.get(model)) and vision.may_explain(error, self.prompt)):
            self.pacer.note_failure(model, slow=took >= min(limits.RECHECK_TIME, limits.MODEL_STALL_TIME))

    def _lose(self, seconds: float) -> None:
        self.experience.lost[self.budget] = self.experience.lost.get(self.budget, 0) + seconds

    def _settle(self, reservation: Reservation, collector: ReplyCollector) -> None:
        began, tokens_in, tokens_out = collector.began, collector.input_tokens, collector.output_tokens
        self.pacer.settle(reservation, Use(began, tokens_in) if began else None)
        if began:
            self._input_tokens += tokens_in
            self._output_tokens += tokens_out
            self._dollars += facts(reservation.model).cost(tokens_in, tokens_out)

    def _view(self, model: str, adapter: Adapter) -> View:
        if not self.prompt.images:
            return View(self.prompt)
        if model not in self._guesses:
            self._guesses[model] = self.experience.visions.get(model) or Vision(adapter.sees(split(model)[1]))
        return self._guesses[model].view(self.prompt)

    def _remember(self, model: str, view: View) -> None:
        if vision := self._guesses.get(model):
            self.experience.visions[model] = vision.after_reply(view)
            if news := vision.news(model, view):
                self.emit(Notice(news))

    def _recover(self, model: str, error: ProviderError) -> None:
        self._tries[model, error.kind == "busy"] += 1
        tries = self._tries[model, error.kind == "busy"]
        again = tries < limits.MODEL_ATTEMPTS or (error.kind == "passing" and self._may_borrow_a_try(model))
        match error.kind:
            case "busy" if tries <= limits.QUOTA_WAITS and error.delay <= limits.QUOTA_WAIT_TIME:
                self.pacer.note_busy(model, error.delay)
            case "cramped" if again:
                self._reply_tokens = min(2 * self._reply_tokens, 4 * limits.REPLY_TOKENS)
            case "passing" if again and model not in self._lineup():
                self._unsaid.append(error)
            case "passing" | "spoiled" | "missing" | "offline" if again:
                self._advice = error.advice or self._advice
                pause = _RETRY_PAUSES[min(tries, len(_RETRY_PAUSES)) - 1]
                self._lose(pause)
                self._pause(pause, explained([error], self.keys).message, for_quota=False)
            case "blocked":
                raise explained([error], self.keys) from None
            case _ if (vision := self._guesses.get(model)) and vision.may_explain(error, self.prompt):
                self._guesses[model] = vision.after_refusal(
                    self.prompt, explained([error], self.keys).message
                )
            case _:
                if error.kind in ("gone", "missing"):
                    self.pacer.note_gone(model, error.delay)
                self._give_up(model, error)

    def _may_borrow_a_try(self, model: str) -> bool:
        """One that fails quickly gets the tries that the role's spent or slow models leave unused."""
        outage = self.pacer.outages().get(model)
        return bool(outage and not outage.slow) and self._tries.total() < self._most_tries

    def _give_up(self, model: str, error: ProviderError) -> None:
        self._errors.append(error)
        self._unsaid.append(error)
        self._reply_tokens = limits.REPLY_TOKENS
        self._models = [other for other in self._models if other != model]
        if error.kind in ("offline", "denied"):
            alike = [model, *(other for other in self._models if split(other)[0] == split(model)[0])]
            self._models = [other for other in self._models if other not in alike]
            if error.kind == "offline" and self._models:  # or every step would try the network first
                for other in alike:
                    self.pacer.note_failure(other, slow=False, final=True)

    def _pause(self, seconds: float, reason: str, *, for_quota: bool) -> None:
        self.emit(Waiting(seconds, reason))
        if for_quota and not self.background:
            with self.budget.paused():
                time.sleep(seconds)
            return
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:  # in slices: another thread may cut the budget
            self.budget.check("seconds")
            time.sleep(min(left, 0.1))


def _advised(prompt: Prompt, advice: str) -> Prompt:
    if not advice:
        return prompt
    *earlier, last = prompt.messages
    return replace(prompt, messages=[*earlier, replace(last, text=f"{last.text}\n\n[{advice}]".lstrip())])


def explained(errors: Sequence[ProviderError], keys: Keys) -> OutgrowError:
    """Every cause and every remedy once, with no key in them."""

    def sentences(texts: Iterable[str]) -> str:
        lines = (one_line(keys.mask(text), _QUOTED_CHARS) for text in texts)
        return " ".join(dict.fromkeys(line if line[-1] in ".!?…" else f"{line}." for line in lines))

    hints = (hint for error in errors for hint in error.hint.replace(". ", ".\n").splitlines())
    return OutgrowError(sentences(error.message for error in errors), sentences(hints))
