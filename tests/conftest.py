import os
import signal
from types import SimpleNamespace

import pytest
from hypothesis import settings

from tests.support.model_clock import skip_waits
from tests.support.model_server import ModelServer
from tests.support.web import Web, stay_on_this_machine
from tests.support.world import World

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture
def world(tmp_path, monkeypatch):
    """The whole program, with the real SDKs and the real sandbox. Only the models' replies are scripted."""
    outer_env = dict(os.environ)
    stay_on_this_machine(monkeypatch)
    with ModelServer() as server, Web() as web:
        # Every host name leads to the stand-in, so that no test can reach off this machine.
        for name, value in (server.env | web.as_upstream()).items():
            monkeypatch.setenv(name, value)
        for name in ("GOOGLE_API_KEY", "NO_COLOR", "OUTGROW_NETWORK_GATE"):
            monkeypatch.delenv(name, raising=False)
        world = World(tmp_path, server)
        world.web, world.outer_env, world.clock = web, outer_env, skip_waits(monkeypatch, server)
        yield world
        for agent in world.agents:
            agent.close(0)


@pytest.fixture
def spend(monkeypatch):
    """Moves the clock of a call in the sandbox, which otherwise stands still."""
    spent = []
    monkeypatch.setattr("outgrow.sandbox.execution.time", SimpleNamespace(monotonic=lambda: sum(spent)))
    return spent.append


def pytest_configure():
    # A shell starts background jobs with Ctrl-C ignored, and the programs under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
