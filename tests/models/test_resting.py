"""A model that keeps failing is left alone for a while."""

import math
import os
import subprocess
import sys

import pytest

from outgrow import limits
from outgrow.events import Notice
from tests.support.model_days import DAYS, live_through
from tests.support.model_server import Late, daily_429, empty, server_error
from tests.support.world import World

pytestmark = pytest.mark.usefixtures("clock")

GEMMA, LARGE_GEMMA, FLASH = "gemma-4-26b-a4b-it", "gemma-4-31b-it", "gemini-3.5-flash-lite"
SILENCE = Late(math.inf, "Too late")


def behave(server, faults):
    server.respond = lambda request: faults.get(request.model, "Hi")


def asked(server):
    models = [request.model for request in server.requests]
    server.requests.clear()
    return models


@pytest.mark.parametrize(
    ("fault", "tries"),
    [(server_error(), 3), (SILENCE, 1), (Late(40, server_error()), 1)],
    ids=["500", "stall", "slow 500"],
)
def test_a_failing_model_is_rested_and_flash_lite_answers(server, asker, fault, tries):
    behave(server, {GEMMA: fault})
    user = asker()
    for _ in range(3):
        assert user.ask().text == "Hi"
    assert asked(server) == [GEMMA] * tries + [FLASH] * 3
    (notice,) = user.seen(Notice)
    assert GEMMA in notice.text and f"Using {FLASH} instead" in notice.text


def test_another_process_leaves_it_alone_too(server, asker, home):
    behave(server, {GEMMA: server_error()})
    command = [sys.executable, "-m", "outgrow", "run", "Hello"]
    environment = os.environ | {"OUTGROW_HOME": str(home.root)}
    subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    asker().ask()
    assert asked(server) == [GEMMA] * 3 + [FLASH] * 2


def test_after_its_rest_a_model_is_taken_back_in_full(server, asker, clock):
    server.script(SILENCE, "One", "Two", Late(40, "Three"))
    asker().ask()
    clock.sleep(limits.MODEL_REST_TIME)
    assert [asker().ask().text for _ in range(2)] == ["Two", "Three"]
    assert asked(server) == [GEMMA, FLASH, GEMMA, GEMMA]


def test_one_request_loses_little_on_models_that_are_still_down(server, asker, clock):
    behave(server, {GEMMA: SILENCE, LARGE_GEMMA: SILENCE})
    asker(GEMMA, LARGE_GEMMA, FLASH).ask()
    user, lost = asker(GEMMA, LARGE_GEMMA, FLASH, seconds=10**4), 0
    for _ in range(3):
        clock.sleep(limits.MODEL_REST_TIME)
        before = clock.slept
        user.ask()
        lost += clock.slept - before
    assert 0 < lost <= 15


def test_an_unknown_model_may_take_its_time_after_a_failure(server, asker):
    server.script(server_error(), Late(40, "Thought through"))
    assert asker("openai:reasoner", FLASH).ask().text == "Thought through"


def test_with_no_other_left_a_resting_model_is_asked_and_waited_for(server, asker):
    server.respond = server_error()
    asker(LARGE_GEMMA).error()
    server.script(Late(34, "Back"))
    assert asker(LARGE_GEMMA).ask().text == "Back"


def test_when_all_have_failed_one_that_failed_quickly_goes_first(server, asker):
    behave(server, {GEMMA: SILENCE, FLASH: server_error()})
    asker(GEMMA, FLASH).error()
    behave(server, {GEMMA: SILENCE})
    asked(server)
    asker(GEMMA, FLASH).ask()
    assert asked(server) == [FLASH]


def test_the_last_model_with_a_quota_gets_the_tries_of_the_spent_ones_and_no_more(server, asker):
    server.respond = lambda request: server_error(503) if request.model == GEMMA else daily_429()
    assert "high demand" in asker().error().message
    asked(server)
    asker().error()
    assert asked(server) == [GEMMA] * 4 * limits.MODEL_ATTEMPTS


def test_a_prompt_that_brings_no_reply_does_not_rest_the_model(server, asker):
    server.script(*[empty()] * 3, "One", "Two")
    asker().ask()
    asker().ask()
    assert asked(server)[-2:] == [FLASH, GEMMA]


def test_a_provider_that_is_out_of_reach_is_not_tried_at_every_step(server, asker, monkeypatch, clock):
    with type(server)() as closed:
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", closed.url)
    server.respond = "Hi"
    user = asker(GEMMA, FLASH, "ollama:gemma4")
    user.ask()
    waited = clock.slept
    user.ask()
    assert clock.slept == waited > 0


def test_a_model_that_passes_the_doctors_check_is_used_again(server, asker):
    server.script(SILENCE)
    server.respond = "Hi"
    user = asker()
    user.ask()
    user.models.check(GEMMA)
    user.ask()
    assert asked(server)[-1] == GEMMA


def test_a_config_that_names_its_models_keeps_them(server, tmp_path):
    world = World(tmp_path, server)
    world.configure(models={"orchestrator": [GEMMA, LARGE_GEMMA], "coder": ["gemini-2.5-flash"]})
    server.respond = server_error()
    agent = world.agent()
    assert agent.run("Hello").status == "error"
    assert set(asked(server)) == {GEMMA, LARGE_GEMMA}
    assert agent.config.models.coder == ("gemini-2.5-flash",)


@pytest.mark.parametrize("day", ["as reported", "both Gemmas that bad", "both Gemmas silent"])
def test_jobs_finish_on_a_bad_day_and_lose_little_time(server, clock, tmp_path, day):
    jobs = live_through(World(tmp_path, server), clock, DAYS[day], jobs=15)
    assert all(job.finished and job.wasted <= 15 for job in jobs)
    assert sum(job.seconds for job in jobs) > limits.MODEL_REST_TIME
