"""What the Gemini API's errors mean. One status, 429, stands for four different things."""

import re
import time
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Any

import msgspec
from msgspec import Struct

from outgrow import limits
from outgrow.models.adapter import OTHER_MODEL, Endpoint, Failure, http_failure


class _Violation(Struct, rename="camel"):
    quota_id: str = ""


class _Detail(Struct, rename="camel"):
    """The fields that matter, of whichever type of detail has them."""

    reason: str = ""
    retry_delay: str = ""
    violations: tuple[_Violation, ...] = ()


class _Error(Struct):
    message: str
    details: tuple[_Detail, ...] = ()


def explain(endpoint: Endpoint, model: str, status: int | None, body: Any) -> Failure:
    try:
        error = msgspec.convert(body.get("error", body), _Error)
    except (msgspec.ValidationError, AttributeError):
        error = _Error(str(body))
    if any(detail.reason == "API_KEY_INVALID" for detail in error.details):
        return endpoint.refused()
    if status == 403:
        message = f"{endpoint.key_name} gives no access to {model}: {error.message}"
        return Failure("unfit", message, endpoint.key_hint)
    # A 404 that does not speak of a model comes from a wrong base URL, and says nothing about this one.
    if status == 404 and "models/" in error.message:
        state = "is retired" if "no longer available" in error.message else "is not a Gemini API model"
        return Failure("gone", f"{model} {state}.", OTHER_MODEL, limits.RETIRED_MODEL_MEMORY)
    if status == 429 and (failure := _over_quota(model, error)):
        return failure
    return http_failure(endpoint, model, status or 500, error.message)


def _over_quota(model: str, error: _Error) -> Failure | None:
    quotas = " ".join(violation.quota_id for detail in error.details for violation in detail.violations)
    if re.search(r"limit: 0\b", error.message):
        hint = f"It needs a paid key. {OTHER_MODEL}"
        return Failure("gone", f"This key has no quota for {model}.", hint, _until_reset())
    if "PerDay" in quotas:  # its retryDelay is often a few seconds, and wrong
        seconds = _until_reset()
        hours, minutes = divmod(int(seconds) // 60, 60)
        hint = f"The quota resets at midnight Pacific time, in {hours} h {minutes} min. {OTHER_MODEL}"
        return Failure("gone", f"Today's quota for {model} is spent.", hint, seconds)
    delay = re.match(r"\d+(\.\d+)?", "".join(detail.retry_delay for detail in error.details))
    if not delay and "PerMinute" not in quotas:
        return None
    seconds = float(delay[0]) + 1 if delay else 60  # the server rounds down
    return Failure("busy", f"{model} is over its per-minute quota.", "Try again in a minute.", seconds)


def _until_reset() -> float:
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        pacific: tzinfo = ZoneInfo("America/Los_Angeles")
    except ZoneInfoNotFoundError:  # minimal images have no time zones
        pacific = timezone(timedelta(hours=-8))
    now = time.time()
    today = datetime.fromtimestamp(now, pacific).replace(hour=0, minute=0, second=0, microsecond=0)
    return (today + timedelta(days=1)).timestamp() - now
