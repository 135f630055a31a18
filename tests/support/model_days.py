"""Bad days on the Gemini API with a free key, and jobs lived through them on a simulated clock."""

import math
import random
from dataclasses import dataclass

from outgrow.events import ModelAsked, ModelReplied, Waiting
from tests.support.model_script import Late, not_found_for_once, server_error
from tests.support.model_wire import FREE_DAY, FREE_QUOTAS, GEMMA
from tests.support.world import role_of

STEPS = 10
SMALL_GEMMA, LARGE_GEMMA = GEMMA


def well(chance, reply):
    return Late(chance.uniform(1, 3), reply)


def mostly_well(chance, reply):
    """Reports say only "at times", so these rates are a guess."""
    faults = [server_error(500), server_error(503), not_found_for_once()]
    return well(chance, chance.choices([reply, *faults], [95, 2, 2, 1])[0])


def half_failing(chance, reply):
    return well(chance, chance.choice([reply, server_error(503)]))


def slow_and_half_failing(chance, reply):
    """As gemma-4-31b-it was reported: half of the calls take 18 to 34 s, and half fail after up to 88 s."""
    return chance.choice([Late(chance.uniform(18, 34), reply), Late(chance.uniform(0, 88), server_error())])


def silent(chance, reply):
    return Late(math.inf, reply)


# How each model behaves. None stands for the others.
DAYS = {
    "as reported": {LARGE_GEMMA: slow_and_half_failing, None: mostly_well},
    "both Gemmas that bad": dict.fromkeys(GEMMA, slow_and_half_failing) | {None: well},
    "both Gemmas silent": dict.fromkeys(GEMMA, silent) | {None: well},
    "every model half failing": {LARGE_GEMMA: slow_and_half_failing, None: half_failing},
}


@dataclass
class Job:
    finished: bool
    seconds: float
    wasted: float  # on requests that failed to a model whose last had failed too, and the pauses before them


def live_through(world, clock, day, jobs, seed=0):
    """Runs the jobs back to back, each in a new agent on the same home. The models' replies are scripted."""
    chance, server, log, failed, done = random.Random(seed), world.server, [], set(), []
    server.quotas, server.daily = FREE_QUOTAS, FREE_DAY
    server.count_tokens = lambda text: len(text) // 4
    for page in range(STEPS):
        world.file(f"{page}.txt", " ".join(f"page {page} word {n}" for n in range(80)))

    def respond(request):
        step = sum(isinstance(event, ModelReplied) for _, event in log) + 1
        reply = "Done." if step == STEPS else f'[TOOL: read_file("{step}.txt")]'
        behave = day.get(request.model, day[None])
        return behave(chance, reply if role_of(request) == "orchestrator" else "{}")

    server.respond = respond
    for _ in range(jobs):
        log.clear()
        began = clock.slept
        with world.agent(on_event=lambda event: log.append((clock.slept, event))) as agent:
            result = agent.run("Read the pages")
        finished = (result.status, result.answer, result.steps) == ("success", "Done.", STEPS)
        done.append(Job(finished, clock.slept - began, _wasted(log, clock.slept, failed)))
    return done


def _wasted(log, end, failed):
    """From the events alone, whatever outgrow believes. `failed` holds the models whose last request did."""
    kinds = ModelAsked | ModelReplied | Waiting
    log = [entry for entry in log if isinstance(entry[1], kinds)]
    wasted = pause = 0
    for (at, event), (until, following) in zip(log, [*log[1:], (end, None)], strict=True):
        if isinstance(event, Waiting):
            pause = 0 if "quota" in event.reason else until - at
        elif isinstance(event, ModelReplied):
            failed.discard(event.model)
            pause = 0
        elif not isinstance(following, ModelReplied) and until > at:  # a quota's refusal takes no time
            wasted += (until - at + pause) * (event.model in failed)
            failed.add(event.model)
    return wasted
