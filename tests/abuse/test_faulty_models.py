import gc
import os
import random
import threading
import tracemalloc
from collections import Counter
from pathlib import Path

import pytest

from outgrow.library.tool import Call
from outgrow.workspace.stage import await_removals
from tests.support import model_server as scripted
from tests.support.processes import children
from tests.support.world import FACTORIAL, FACTORIAL_TESTS, Person, script

FAULTS = [
    *(scripted.server_error(), scripted.server_error(503), scripted.per_minute_429(), scripted.blocked()),
    *(
        scripted.dropped("[TOOL: factorial(3)]"),
        scripted.unfinished(),
        scripted.error_in_stream(),
        scripted.empty(),
    ),
    *(scripted.only_thoughts(), scripted.cut_short("[TOOL: fac"), scripted.cut_short("It is")),
    *(
        "[TOOL: factorial(",
        "[TOOL: nothing()]",
        "[TOOL: factorial('x')]",
        "[TOOL: factorial(open('x'))]",
        "\0\x1b[2J",
    ),
    *(
        "[TOOL: crash()]",
        "[TOOL: read_file('/')]",
        "[TOOL: wait(-1)]",
        "[TOOL: search_files('(')]",
        "[CREATE_TOOL: x]",
    ),
    *(
        "[TOOL: factorial(1e999)]",
        "[TOOL: search_tools('\" OR *')]",
        "[TOOL: factorial({(1,): b'x'})]",
        "`" * 5000,
    ),
    *map(
        script,
        (
            "1 +",
            "import os; os.abort()",
            "open('half.txt', 'w').write('half'); 1 / 0",
            "from tools import crash; open('half.txt', 'w').write('half'); crash()",
            "print('row\\n' * 5000)",
        ),
    ),
    *(
        "[TOOL: run_python()]\n```python\nprint(1)",
        "[TOOL: run_bash('echo half > half.txt; kill -9 $PPID')]",
        "[TOOL: write_file('count.txt/x', '')]",
        "[TOOL: remember('')]",
        "[TOOL: remember('From a result')]",
        "[TOOL: repair_tool('factorial', 'it is wrong')]",
        "[TOOL: repair_tool('factorial', '')]",
        "[TOOL: repair_tool('read_file', 'x')]",
        "[TOOL: schedule('j', 'factorial', {'n': 'x'}, '')]",
        "[TOOL: schedule('j', 'factorial', {'n': 3}, '')]",
        "[TOOL: give_up('no')]",
        "[SHOW result-0.txt]",
    ),
]
WORK = [
    "[TOOL: factorial(5)]",
    script("from tools import factorial; factorial(5)"),
    script("print('x', file=open('count.txt', 'a'))"),
    "[TOOL: remember('I like short answers.')]",
]


def renew_interned_strings():
    """Python makes their table anew now and then, which looks like growth unless the old one was traced."""
    for n in range(2_000):
        assert Path("/".join(f"{n}.{part}" for part in range(100))).parts  # pathlib interns them


def held():
    gc.collect()
    await_removals()
    product = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(False, "*/tests/*")])
    memory = sum(statistic.size for statistic in product.statistics("filename"))
    return len(os.listdir("/proc/self/fd")), threading.active_count(), len(children()), memory  # noqa: PTH208


@pytest.mark.parametrize("turns", [100, pytest.param(1000, marks=pytest.mark.soak)])
def test_a_long_chat_with_a_fifth_of_its_replies_faulty_leaks_nothing(world, turns):
    chance = random.Random(turns)

    def mostly(reply):
        return lambda request: chance.choice(FAULTS) if chance.random() < 0.2 else reply

    def orchestrator(request):
        return mostly("Done." if request.last.startswith("[") else chance.choice(WORK))

    def chat(turns):
        for n in range(turns):
            statuses[agent.run(f"request {n}").status] += 1
            agent.background.finish()
            world.server.requests.clear()
            world.events.clear()
            user.answers, user.questions = ["once"] * 100, []
            if n % 10 == 0:
                assert agent.run_job("weekly").answer == "6"

    world.build()
    world.tool("crash", "", "import ctypes; ctypes.string_at(0)")
    world.otherwise = {
        "orchestrator": orchestrator,
        "coder": mostly(FACTORIAL),
        "tester": mostly(FACTORIAL_TESTS),
        "reflector": mostly("{}"),
    }
    world.file("count.txt", "")
    agent, statuses = world.agent(allow="write,shell", user=(user := Person(*["once"] * 100))), Counter()
    agent.jobs.add(agent.begin(), "weekly", Call("factorial", (3,)), "", ())
    agent.workshop.test(agent.begin(), "factorial")
    chat(40)
    tracemalloc.start()
    try:
        renew_interned_strings()
        before = held()
        chat(turns)
        after = held()
    finally:
        tracemalloc.stop()
    print(dict(statuses), "descriptors, threads, children, bytes:", before, after)
    assert [path.name for path in world.workspace.iterdir()] == ["count.txt"]
    assert not list(world.home.glob("state/staging/*"))
    assert statuses["success"] > 0.8 * turns
    assert all(late <= early + 4 for early, late in zip(before[:3], after[:3], strict=True))
    assert after[3] - before[3] < 2 * 2**20
