"""Each model's last minute of use, and what the server said of it, shared by every process in a home."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec import Struct

from outgrow import files, limits
from outgrow.models.catalog import facts

MINUTE = 60


class Use(Struct, frozen=True, array_like=True):
    at: float
    tokens: int


class Reservation(Struct, frozen=True):
    """The model to ask: now, or else after `wait`, when it has to be made anew."""

    model: str
    wait: float
    use: Use


class Outage(Struct, frozen=True):
    """A model's failures since it last answered."""

    since: float
    failures: int = 0
    slow: bool = False  # the last one was long in coming
    rests_until: float = 0

    @property
    def resting(self) -> bool:
        return self.rests_until > time.time()


class _Quota(Struct, omit_defaults=True):
    uses: list[Use] = []
    busy_until: float = 0
    gone_until: float = 0
    outage: Outage | None = None


class Pacer:
    def __init__(self, path: Path) -> None:
        self._path = path

    def present(self, models: Sequence[str]) -> list[str]:
        """Those not known to be retired or spent for the day."""
        with self._quotas() as (quotas, now):
            return [model for model in models if quotas[model].gone_until <= now]

    def outages(self) -> dict[str, Outage]:
        with self._quotas() as (quotas, _):
            return {model: quota.outage for model, quota in quotas.items() if quota.outage}

    def note_failure(self, model: str, slow: bool, final: bool = False) -> None:
        """A model is rested after a few failures in a row, or one that was slow or final."""
        with self._quotas() as (quotas, now):
            outage = quotas[model].outage or Outage(now)
            rests = slow or final or outage.rests_until or outage.failures + 1 >= limits.MODEL_ATTEMPTS
            until = now + limits.MODEL_REST_TIME if rests else 0
            quotas[model].outage = Outage(outage.since, outage.failures + 1, slow, until)

    def note_answer(self, model: str) -> None:
        with self._quotas() as (quotas, _):
            quotas[model].gone_until, quotas[model].outage = 0, None

    def reserve(self, models: Sequence[str], tokens: int, background: bool) -> Reservation:
        """The first model that is free soon enough, else the soonest. A free one's quota is reserved."""
        with self._quotas() as (quotas, now):
            waits = {model: _wait(model, quotas[model], tokens, background, now) for model in models}
            model = min(waits, key=lambda model: max(waits[model], limits.QUOTA_FALLBACK_TIME))
            reservation = Reservation(model, waits[model], Use(now, tokens))
            if not reservation.wait and facts(model).tokens_a_minute:
                quotas[model].uses.append(reservation.use)
            return reservation

    def settle(self, reservation: Reservation, actual: Use | None) -> None:
        """Replace a reservation by what the server counted, if it took the request at all."""
        if facts(reservation.model).tokens_a_minute:
            with self._quotas() as (quotas, _):
                uses = quotas[reservation.model].uses
                if reservation.use in uses:
                    uses.remove(reservation.use)
                if actual:
                    uses.append(actual)
                    uses.sort(key=lambda use: use.at)

    def note_busy(self, model: str, seconds: float) -> None:
        with self._quotas() as (quotas, now):
            quotas[model].busy_until = now + seconds

    def note_gone(self, model: str, seconds: float) -> None:
        with self._quotas() as (quotas, now):
            quotas[model].gone_until = now + seconds

    def tokens_left(self, model: str) -> int:
        with self._quotas() as (quotas, now):
            quota = quotas[model]
            if max(quota.busy_until, quota.gone_until) > now:
                return 0
            return max(0, facts(model).tokens_a_minute - sum(use.tokens for use in quota.uses))

    @contextmanager
    def _quotas(self) -> Iterator[tuple[dict[str, _Quota], float]]:
        # Rewritten in place, which is far cheaper than replacing it: losing it costs one 429.
        with files.locked(self._path), files.writing(self._path), self._path.open("r+b") as file:
            stored, now = file.read(), time.time()
            try:
                quotas = defaultdict(_Quota, msgspec.json.decode(stored, type=dict[str, _Quota]))
            except ValueError:
                quotas = defaultdict(_Quota)
            for quota in quotas.values():  # what lies too far ahead was written by a wrong clock
                quota.uses = [use for use in quota.uses if 0 <= now - use.at < MINUTE]
                if quota.busy_until > now + limits.QUOTA_WAIT_TIME:
                    quota.busy_until = 0
                if quota.outage and not 0 <= now - quota.outage.since < limits.OUTAGE_MEMORY:
                    quota.outage = None
            yield quotas, now
            current = {
                model: quota
                for model, quota in quotas.items()
                if quota.uses or quota.outage or max(quota.busy_until, quota.gone_until) > now
            }
            if (changed := msgspec.json.encode(current)) != stored:
                file.seek(0)
                file.write(changed)
                file.truncate()


def _wait(model: str, quota: _Quota, tokens: int, background: bool, now: float) -> float:
    """How long until enough of the last minute's uses have aged out."""
    known = facts(model)
    free_at = max(now, quota.busy_until)
    # A paid key's limits are unknown, so the user's own requests go ahead until the server objects.
    if background or known.paced:
        share = limits.BACKGROUND_SHARE if background else 1
        tokens += sum(use.tokens for use in quota.uses)
        requests = len(quota.uses) + 1 if background else 0
        for use in quota.uses:
            if tokens <= share * known.tokens_a_minute and requests <= share * known.requests_a_minute:
                break
            tokens, requests, free_at = tokens - use.tokens, requests - 1, max(free_at, use.at + MINUTE)
    return free_at - now
