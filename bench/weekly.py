"""A weekly report for a year, and what a job costs. The model's replies are scripted; all else is real.

python -m bench.weekly

The timer's command is run once for each week, and the input changes form in week 27. Each report is compared
with a total that is worked out here. A real model may need more calls, or write a tool that does not raise.
"""

import os
from random import Random

from bench import harness
from bench.harness import MODEL, OUTGROW, Meter, ms
from bench.jobs.timerless import without_timers
from tests.support.world import Person, World, echo, first_call, tool_source

WEEKS, CHANGED_IN, PAIRS = 52, 27, 40
REPORT = """\
import csv
return f"Sales: {sum(int(row['cents']) for row in csv.DictReader(open(path)))} cents"
"""
MENDED = REPORT.replace("int(row['cents'])", "int(row.get('cents') or row['euros'].replace('.', ''))")
TESTS = """\
from tool import tool_func


def test_{name}():
    open("a.csv", "w").write({content!r})
    assert tool_func("a.csv") == "Sales: 350 cents"
"""


def lay_out(world, week):
    """That week's file. Returns its true report."""
    random = Random(week)
    sales = [random.randrange(1, 50_000) for _ in range(200)]
    rows = (
        ["euros", *(f"{n / 100:.2f}" for n in sales)] if week >= CHANGED_IN else ["cents", *map(str, sales)]
    )
    world.file("sales.csv", "\n".join(rows))
    return f"Sales: {sum(sales)} cents"


def chat(world, request):
    with world.agent(user=Person("once"), model=MODEL) as agent:
        world.agents.clear()
        result = agent.run(request)
    assert result.status == "success", result.reason
    return result.answer


def year(world):
    told = world.home / "told.txt"
    world.configure(notify=["sh", "-c", 'cat >"$0"', str(told)])
    lay_out(world, 0)
    world.script(
        *("[CREATE_TOOL: the report on a file of sales]", echo),
        *('[TOOL: schedule("weekly", "report", {"path": "sales.csv"}, "Mon 08:00")]', echo),
        *('[TOOL: repair_tool("report", "its job fails")]', echo),
        coder=[
            tool_source("report", "path: str", body) + first_call(path="sales.csv")
            for body in (REPORT, MENDED)
        ],
        tester=[
            TESTS.format(name="cents", content="cents\n100\n250\n"),
            TESTS.format(name="euros", content="euros\n1.00\n2.50\n"),
        ],
    )
    chat(world, "Report the sales in sales.csv")
    chat(world, "Do that every Monday at 8")
    right = wrong = failed = 0
    for week in range(1, WEEKS + 1):
        truth = lay_out(world, week)
        told.write_text("")
        world.cli("jobs", "run", "--scheduled", "weekly")
        if (report := told.read_text().rstrip()).startswith("The job weekly failed"):
            failed += 1
            report = chat(world, "Fix that job").partition("\n[The repair:]")[0]  # the script echoes that too
        right, wrong = right + report.endswith(truth), wrong + (not report.endswith(truth))
    header = ("Runs", "Failed, and told", "Right reports", "Wrong or missing", "Model calls (scripted)")
    harness.table(header, [(WEEKS, failed, right, wrong, len(world.server.requests))])


def speed(world):
    """Taken in turn, so that both meet the same load."""
    lines = {"tools call": ("report", "path=sales.csv"), "jobs run": ("weekly",)}
    costs = {command: [] for command in lines}
    for _ in range(PAIRS):
        for command, words in lines.items():
            with Meter() as meter:
                harness.run([OUTGROW, *command.split(), *words], "Sales:", cwd=world.workspace, env=world.env)
                costs[command].append(meter.read())
    call, job = medians = [harness.median(each) for each in costs.values()]
    rows = [(command, ms(cost.wall), ms(cost.cpu)) for command, cost in zip(lines, medians, strict=True)]
    ratio = ("Ratio", f"{job.wall / call.wall:.2f}", f"{job.cpu / call.cpu:.2f}")
    harness.table((f"Start to exit, median of {PAIRS}", "Wall, ms", "CPU, ms"), [*rows, ratio])


def main():
    with harness.offline() as (folder, server):
        os.environ.update(without_timers(folder / "machine", os.environ["PATH"]))
        year(world := World(folder, server))
        speed(world)
    harness.print_machine()


if __name__ == "__main__":
    main()
