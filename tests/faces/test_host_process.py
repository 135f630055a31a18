"""The Python API is a guest in someone else's process."""

import subprocess
import sys

import pytest

HOST = """
import gc, os, signal, sys, threading

def condition():
    return {
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "barred modules": [name for name, module in sys.modules.items() if module is None],
        "imports": (sys.path[:], os.getcwd()),
        "environment": dict(os.environ),
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "hooks": (sys.excepthook, threading.excepthook, sys.stdout, sys.stderr),
    }

before = condition()
from outgrow import Agent

with Agent(model=sys.argv[1]) as agent:
    result = agent.run("add them")
    assert (result.answer, result.calls[0].ok) == ("It is 2.", True), result
    during = condition()
print([name for name in before if not before[name] == during[name] == condition()[name]])
"""


@pytest.mark.parametrize("model", ["gemma-4-31b-it", "openai:gpt-4o", "ollama:llama"])
def test_a_request_leaves_the_process_as_it_found_it(world, model):
    world.script('[TOOL: run_python("1 + 1")]', "It is 2.")
    env = world.env | {"ALL_PROXY": "socks://127.0.0.1:1/", "no_proxy": "127.0.0.1"}
    host = subprocess.run(
        [sys.executable, "-c", HOST, model], cwd=world.workspace, env=env, capture_output=True, text=True
    )
    assert host.stdout == "[]\n", host.stderr
