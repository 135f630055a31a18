"""How many wrong tools does admission let in, and how many right ones does it keep?

    python -m bench.admission TASKS.jsonl                  replay the recorded tester
    python -m bench.admission TASKS.jsonl --model NAME     a live tester
    python -m bench.admission TASKS.jsonl --prompts FILE   write out the tester's prompts, to record replies

Each row of TASKS has a HumanEval task (`task_id`, `prompt`, `entry_point`, `test`; from
github.com/openai/human-eval) and `candidates`, each a `body` and whether it is `right` by that test
(CodeGen-16B's samples, from github.com/microsoft/CodeT). Each is replayed as the coder, in every round, and
runs only in the sandbox.
"""

import argparse
import ast
import json
import statistics
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from outgrow import Agent, Halt
from outgrow.budget import Budget
from outgrow.events import Allowance
from outgrow.library.history import Version
from outgrow.library.source import InvalidCode
from outgrow.models import Models
from outgrow.models.messages import Reply
from outgrow.tools.result import ToolResult
from outgrow.workshop import examples, suites
from outgrow.workshop.completion import completed
from outgrow.workshop.prover import failures_in

RECORDED = Path(__file__).with_name("tester-replies.jsonl")


def module_of(task, body):
    name = task["entry_point"]
    functions = ast.parse(task["prompt"] + "    pass\n").body
    docstring = ast.get_docstring(next(f for f in functions if getattr(f, "name", "") == name)) or name
    description = " ".join(docstring.split()).partition(". ")[0][:200]
    header = f"tool_name = {name!r}\ntool_description = {description!r}\n"
    return f"{header}{task['prompt']}{body}\n\ntool_func = {name}\n"


def passes(agent, source, tests):
    return not failures_in(
        agent.workshop.prover.run(Version(source=source, tests=suites.extended("", tests)))
    )


def is_right(agent, task, candidate):
    """Admission adds a forgotten import, so a candidate that lacks one is judged anew, with it."""
    module = module_of(task, candidate["body"])
    if candidate["right"] or (mended := completed(module)) == module:
        return candidate["right"]
    return passes(agent, mended, f"{task['test']}\n\ndef test_it():\n    check(tool_func)\n")


def passes_its_examples(agent, task, body):
    """The baseline: the gate that there would be with no tester."""
    source = completed(module_of(task, body))
    try:
        tests = examples.tests_for(task["prompt"], source)
    except InvalidCode:
        return False
    return not tests or passes(agent, source, tests)


class Replayer:
    """Plays the coder, and asks the tester once for each distinct prompt."""

    def __init__(self, tester):
        self.tester = tester
        self.task = self.module = None
        self.model_time = 0.0
        self._replies = {}

    def ask(self, role, prompt, *args, **kwargs):
        if role == "coder":
            return Reply(self.module)
        began, text = time.perf_counter(), prompt.messages[0].text
        if text not in self._replies:
            self._replies[text] = self.tester(self.task, prompt)
        self.model_time += time.perf_counter() - began
        return Reply(self._replies[text])

    def admit(self, agent, task, body):
        self.task, self.module, self.model_time = task, module_of(task, body), 0.0
        request = f"Make a tool for this function:\n{task['prompt'].strip()}"
        began = time.perf_counter()
        agent.models.ask = self.ask
        try:
            built = agent.build(request)
        except Halt as halt:  # it imports a package, and none is allowed
            built = ToolResult(halt.reason, "refused")
        seconds = time.perf_counter() - began - self.model_time
        if built.tool:
            agent.registry.remove(built.tool.name)
        return built, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--prompts", type=Path)
    options = parser.parse_args()
    tasks = [json.loads(line) for line in options.tasks.read_text().splitlines()]
    with tempfile.TemporaryDirectory() as folder, Agent(home=f"{folder}/home", workspace=folder) as agent:
        if options.prompts:
            write_prompts(agent, tasks, options.prompts)
        else:
            measure(agent, tasks, live(options.model) if options.model else recorded())


def live(model):
    with Agent(model=model) as own:  # the user's own home, for its key
        models = Models(own.home, own.keys, own.config.models)
    return lambda task, prompt: models.ask("tester", prompt, Budget(Allowance()), lambda event: None).text


def recorded():
    """Asked to work a test out again, it repeats its first reply: a wrong test is never corrected."""
    replies = {row["task_id"]: row["reply"] for row in map(json.loads, RECORDED.read_text().splitlines())}
    return lambda task, prompt: replies[task["task_id"]]


def write_prompts(agent, tasks, path):
    prompts = {}

    def note(task, prompt):
        prompts.setdefault(task["task_id"], {"system": prompt.system, "user": prompt.messages[0].text})
        return "(no reply)"

    replayer = Replayer(note)
    for task in tasks:
        replayer.admit(agent, task, "    pass\n")
    path.write_text("".join(json.dumps({"task_id": key, **row}) + "\n" for key, row in prompts.items()))


def measure(agent, tasks, tester):
    replayer, tallies, times = Replayer(tester), defaultdict(Counter), []
    for task in tasks:
        for number, candidate in enumerate(task["candidates"]):
            built, seconds = replayer.admit(agent, task, candidate["body"])
            admitted, right = built.tool is not None, is_right(agent, task, candidate)
            gates = {
                "Nothing": True,
                "The task's own examples": passes_its_examples(agent, task, candidate["body"]),
                "Admission": admitted,
            }
            for gate, passed in gates.items():
                tallies[gate][right, passed] += 1
            times += [seconds] * admitted
            if admitted != right:
                print(
                    f"{task['task_id']} #{number}, {'wrong' if admitted else 'right'}: {built.text[:300]!r}"
                )
    for gate, tally in tallies.items():
        wrong, right = tally[False, True], tally[True, True]
        kept, offered = wrong + right, right + tally[True, False]
        print(f"{gate}: wrong {wrong} of {kept} kept ({wrong / kept:.1%});", end=" ")
        print(f"kept {right} of {offered} right ({right / offered:.1%})")
    print(f"Admission less the models' time, median: {statistics.median(times) * 1000:.0f} ms")


if __name__ == "__main__":
    main()
