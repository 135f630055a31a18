"""Keeping within quotas, and what happens at their end."""

import os
import re
import subprocess
import sys

import pytest

from outgrow.config import Roles
from outgrow.errors import Halt
from outgrow.events import Allowance, Notice, Waiting
from tests.support.model_server import daily_429, no_quota_429, per_minute_429
from tests.support.model_wire import FREE_QUOTAS

pytestmark = pytest.mark.usefixtures("clock")

GEMMA, OTHER_GEMMA, FLASH = "gemma-4-26b-a4b-it", "gemma-4-31b-it", "gemini-3.5-flash-lite"


def tokens(count):
    """Text that the server counts as about this many tokens."""
    return "word" * count


def asked(server):
    return [request.model for request in server.requests]


@pytest.mark.parametrize("name", [GEMMA, FLASH, "unknown", "openai:gpt"])
def test_a_per_minute_refusal_is_waited_out_off_the_time_budget(server, asker, clock, name):
    server.script(per_minute_429(delay=40), "Hi")
    user = asker(name, seconds=30)

    assert user.ask().text == "Hi"
    (waiting,) = user.seen(Waiting)
    assert 30 < waiting.seconds <= 41  # more than the budget, less the real time that has passed
    assert clock.slept == waiting.seconds
    assert server.requests[0].body == server.requests[1].body


@pytest.mark.parametrize(("delay", "answering"), [(3, GEMMA), (40, FLASH)])
def test_only_a_long_wait_moves_on_to_the_next_model(server, asker, delay, answering):
    server.script(per_minute_429(delay), "Hi")
    asker().ask()
    assert asked(server) == [GEMMA, answering]


def test_a_quota_that_never_clears_is_an_error_and_not_a_hang(server, asker):
    server.respond = per_minute_429(delay=30)
    assert "per-minute quota" in asker().error().message


@pytest.mark.parametrize("refusal", [daily_429(), no_quota_429()], ids=["daily", "zero"])
def test_a_final_quota_moves_on_at_once_and_is_remembered(server, asker, refusal):
    server.script(refusal, "One", "Two")
    user = asker(FLASH, GEMMA)
    user.ask()
    asker(FLASH, GEMMA).ask()

    assert asked(server) == [FLASH, GEMMA, GEMMA]
    assert not user.seen(Waiting)
    (notice,) = user.seen(Notice)
    assert re.search(f"quota for {FLASH}.* Using {GEMMA}", notice.text)


def test_with_no_model_left_the_error_says_when_the_quota_resets(server, asker, clock, monkeypatch):
    monkeypatch.setattr(clock, "time", lambda: 1798945200 - 30)  # just before 19:00 Pacific
    server.respond = daily_429()
    error = asker().error()
    assert asked(server) == list(Roles().orchestrator)
    assert error.hint.count("midnight Pacific time, in 5 h 0 min") == 1


def test_a_second_flash_lite_doubles_the_coders_free_day(server, asker):
    server.quotas, server.daily, server.respond = FREE_QUOTAS, dict.fromkeys(FREE_QUOTAS, 2), "Code"
    user = asker()
    for _ in range(4):
        user.ask(role="coder")
    answered = [request.model for request in server.requests if request.status == 200]
    assert answered == [FLASH] * 2 + ["gemini-3.1-flash-lite"] * 2


def test_another_key_starts_afresh(server, asker, monkeypatch):
    server.key = None
    server.script(daily_429(), "One", "Two")
    asker().ask()
    monkeypatch.setenv("GEMINI_API_KEY", "a-second-key")
    asker().ask()
    assert asked(server) == [GEMMA, FLASH, GEMMA]


def test_an_account_without_credit_is_not_retried(server, asker):
    server.script(daily_429())
    assert "out of credit" in asker("openai:a", "openai:b").error().message
    assert len(server.requests) == 1


def test_twenty_growing_steps_on_gemma_are_never_refused(server, asker):
    server.quotas, server.respond = FREE_QUOTAS, "Next"
    user = asker(GEMMA, OTHER_GEMMA)

    for step in range(20):
        user.ask(tokens(1000 + 400 * step))

    assert [request.status for request in server.requests] == [200] * 20
    assert asked(server).index(OTHER_GEMMA) < 10
    assert user.seen(Waiting)
    assert len(user.seen(Notice)) == 1


def test_a_request_too_large_for_gemma_is_never_sent_to_it(server, asker):
    server.script("Hi")
    assert "more than" in asker(GEMMA, OTHER_GEMMA).error(tokens(20_000)).message
    asker(GEMMA, FLASH).ask(tokens(20_000))
    assert asked(server) == [FLASH]


def test_pacing_counts_what_another_process_has_used(server, asker, home):
    server.quotas, server.respond = FREE_QUOTAS, "Hi"
    code = f"""
from outgrow import budget, config, events, keys, paths
from outgrow.models import Models, messages
home = paths.Home()
prompt = messages.Prompt("", [messages.Message("user", {tokens(9000)!r})])
models = Models(home, keys.Keys(home), config.Roles())
models.ask("orchestrator", prompt, budget.Budget(events.Allowance()), id)
"""
    subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"OUTGROW_HOME": str(home.root)}, check=True
    )
    user = asker(GEMMA)

    assert user.models.quota_left() == "7.0k tokens left this minute"
    user.ask(tokens(9000))
    assert user.seen(Waiting)
    assert [request.status for request in server.requests] == [200, 200]


@pytest.mark.parametrize("name", [FLASH, "unknown"])
def test_a_paid_key_is_not_held_to_the_free_limits(server, asker, name):
    server.respond = "Hi"
    user = asker(name, tokens=10**7)
    for _ in range(20):
        user.ask(tokens(20_000))
    assert not user.seen(Waiting)
    assert user.models.quota_left() == ""


@pytest.mark.parametrize("damage", [b'{"gem', b"[]", b"\xff\x00", b'{"a": {"uses": 1}}'])
def test_a_damaged_record_of_use_is_begun_again(server, asker, home, damage):
    server.respond = "Hi"
    asker().ask()
    (record,) = home.state.glob("quota-*")
    record.write_bytes(damage)
    assert asker().ask().text == "Hi"


def test_a_clock_set_back_causes_no_wait(server, asker, clock):
    server.script("One", per_minute_429(40), "Two", "Three")
    asker().ask(tokens(9000))
    asker().ask()
    clock.sleep(-3600)
    user = asker(GEMMA)
    user.ask(tokens(9000))
    assert not user.seen(Waiting)


def test_background_work_leaves_half_of_the_tokens_to_the_user(server, asker):
    server.respond = "Hi"
    user, reflection = asker(GEMMA), asker(GEMMA)

    reflection.ask(tokens(3000), background=True)
    reflection.ask(tokens(3000), background=True)
    assert not reflection.seen(Waiting)
    reflection.ask(tokens(3000), background=True)
    assert reflection.seen(Waiting)
    user.ask(tokens(5500))
    assert not user.seen(Waiting)


def test_background_work_leaves_half_of_the_requests_to_the_user(server, asker):
    server.respond = "Hi"
    reflection = asker("gemini-3.8-flash")
    waits = []
    for _ in range(3):
        reflection.ask(background=True)
        waits.append(bool(reflection.seen(Waiting)))
    assert waits == [False, False, True]


def test_a_background_wait_ends_when_its_budget_is_cut(server, asker, clock, monkeypatch):
    server.script("Hi")
    asker(GEMMA).ask(tokens(9000))
    reflection = asker(GEMMA)
    monkeypatch.setattr(
        clock, "sleep", lambda _: setattr(reflection.budget, "allowance", Allowance(seconds=0))
    )
    with pytest.raises(Halt):
        reflection.ask(background=True)
    assert len(server.requests) == 1
