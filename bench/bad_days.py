"""Do 100 jobs of 10 steps finish on a free key when Google has a bad day? Scripted, on a simulated clock.

python -m bench.bad_days [SEED]...
"""

import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from tests.support.model_clock import skip_waits
from tests.support.model_days import DAYS, live_through
from tests.support.model_server import ModelServer
from tests.support.world import World

JOBS = 100
GOAL = 15  # seconds that one job may lose on models whose last request had failed


def measure(name, seed):
    with (
        tempfile.TemporaryDirectory() as folder,
        ModelServer() as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        for variable, value in server.env.items():
            patch.setenv(variable, value)
        jobs = live_through(World(Path(folder), server), skip_waits(patch, server), DAYS[name], JOBS, seed)
    asked = Counter(request.model for request in server.requests)
    lost = [job.wasted for job in jobs]
    over = [wasted for wasted in lost if wasted > GOAL]
    cells = (
        *(name, seed, sum(job.finished for job in jobs), len(over)),
        f"{max((wasted for wasted in lost if wasted <= GOAL), default=0):.1f}",
        f"{max(over):.0f}" if over else "",
        f"{statistics.median(job.seconds for job in jobs):.0f}",
        ", ".join(f"{model} {count}" for model, count in asked.most_common()),
    )
    print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    print("| Day | Seed | Finished | Over goal | Worst within, s | Worst over, s | Median, s | Requests |")
    print("|---|---|---|---|---|---|---|---|")
    for name in DAYS:
        for seed in map(int, sys.argv[1:] or [0]):
            measure(name, seed)
