"""Does a little of everything, and prints a line for each thing that it was told is stored."""

import sys

from outgrow import Agent
from outgrow.library.tool import Call
from outgrow.sandbox import TestRun


class Agreeable:
    def approve(self, question):
        return "once"


def serve(request):
    result = agent.run(request)
    assert result.status == "success" and result.calls and all(call.ok for call in result.calls), result
    return result.trace_id


def promise(kind, subject):
    print(kind, subject, flush=True)


first, count = map(int, sys.argv[1:])
with Agent(model="unpaced", allow="write,shell", user=Agreeable()) as agent:
    agent.run("hello")
    agent.sandbox.test(TestRun(source="", tests=""))
    promise("ready", "-")
    for n in range(first, first + count):
        promise("traced", serve(f"build job {n}"))
        promise("built", n)
        serve(f"repair job {n}")
        promise("repaired", n)
        serve(f"write job {n}")
        promise("written", f"by-script-{n}")
        serve(f"remember job {n}")
        promise("learned", f"Job {n} matters.")
        agent.jobs.add(agent.begin(), f"job-{n}", Call("fill", (f"by-job-{n}",)), "", ["write"])
        promise("saved", f"job-{n}")
        assert agent.run_job(f"job-{n}").status == "success"
        promise("written", f"by-job-{n}")
        for line in agent.reflect().changed:
            promise("learned", line.split('"')[1])
