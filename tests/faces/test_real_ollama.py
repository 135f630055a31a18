"""A real Ollama and a real, tiny model. It proves the path from request to ending, not quality."""

import json

import pytest

from tests.support.ollama import real_ollama
from tests.support.world import FACTORIAL

pytestmark = pytest.mark.ollama


@pytest.fixture(scope="module")
def ollama():
    with real_ollama() as running:
        yield running


@pytest.mark.parametrize("adapter", ["ollama", "openai"])
def test_a_request_reaches_a_real_tool_call_and_a_clean_ending(world, ollama, adapter):
    env, name = ollama
    (world.home / "tools/factorial.py").write_text(FACTORIAL)
    # A model of 135 million parameters follows the pattern only once the chat has shown it.
    agent = world.agent()
    world.configure(auto_extend=False)
    for n, answer in ((3, 6), (4, 24), (6, 720), (7, 5040)):
        world.script(f"[TOOL: factorial({n})]", f"It is {answer}.")
        agent.run(f"factorial of {n}")
    agent.close()

    done = world.cli(
        "--continue",
        "run",
        "--json",
        "--max-steps",
        "6",
        "--model",
        f"{adapter}:{name}",
        "factorial of 10",
        env=env,
        timeout=400,
    )
    result = json.loads(done.stdout)
    assert {"name": "factorial", "arguments": {"n": 10}, "ok": True} in result["calls"], done.stderr
    assert result["status"] in ("success", "guardrail_tripped", "budget_exhausted")
    assert "3628800" in world.cli("trace").stdout and "Traceback" not in done.stderr
