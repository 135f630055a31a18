"""A real model of 1.7 billion parameters in every role, with nothing scripted and nothing seeded."""

import pytest

from bench import small_model
from tests.support.ollama import SMALL, real_ollama

pytestmark = pytest.mark.small_model


def test_a_request_builds_admits_and_uses_a_tool_that_is_reused_after_a_restart(tmp_path, monkeypatch):
    with real_ollama(SMALL) as (env, name):
        for variable, value in env.items():
            monkeypatch.setenv(variable, value)
        assert any(
            small_model.gets_far(small_model.fresh(tmp_path), f"ollama:{name}", *tool)
            for tool in small_model.TOOLS
        )
