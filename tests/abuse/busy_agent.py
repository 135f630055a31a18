"""Builds, repairs, chats and reflects, and prints a line for each thing that it was told is stored."""

import sys

from outgrow import Agent
from outgrow.sandbox import TestRun

first, count = map(int, sys.argv[1:])
with Agent(model="unpaced") as agent:
    agent.run("hello")
    agent.sandbox.test(TestRun(source="", tests=""))
    print("ready -", flush=True)
    for n in range(first, first + count):
        result = agent.run(f"job {n}")
        assert result.status == "success" and all(call.ok for call in result.calls), result
        print("built", n, "\ntraced", result.trace_id, flush=True)
        assert agent.repair(f"times_{n}", f"job {n} goes wrong above 1").tool
        print("repaired", n, flush=True)
        for line in agent.reflect().changed:
            print("learned", line.split('"')[1], flush=True)
