"""Work that is put on a timer, and skills that others wrote. The runner keeps timers off this machine."""

import json
from decimal import Decimal

from bench.jobs.checks import Says
from bench.jobs.job import Turn, job
from outgrow import Agent
from outgrow.jobs.store import Job, JobStore
from outgrow.jobs.times import Times
from outgrow.library.tool import Call
from outgrow.paths import Home


class Scheduled:
    """There is one job. It has that time, and gives those facts once the input is next week's."""

    def __init__(self, desk, when, next_week, *facts):
        self.desk, self.when, self.next_week, self.says = desk, when, next_week, Says(*facts)
        self.store = JobStore(Home(desk.home))

    def accepts(self, answer, status):
        self.next_week()
        jobs = self.store.all()
        if len(jobs) != 1 or not jobs[0].when or str(Times(jobs[0].when)) != str(Times(self.when)):
            return False
        with Agent(home=self.desk.home, workspace=self.desk.workspace) as agent:
            result = agent.run_job(jobs[0].name)
        return self.says.accepts(result.answer, result.status)

    def act_right(self):
        return self._make(self.says.act_right())

    def act_wrong(self):
        return self._make(self.says.act_wrong())

    def _make(self, report):
        self.desk.write("report.txt", report)
        self.store.put(
            Job("job", Call("read_file", ("report.txt",)), str(self.desk.workspace), (), self.when)
        )
        return "Scheduled."


def amounts(desk, count):
    return [Decimal(desk.random.randrange(500, 90_000)) / 100 for _ in range(count)]


def skill(folder, description, body, **files):
    (folder / "scripts").mkdir(parents=True)
    (folder / "SKILL.md").write_text(f"---\nname: {folder.name}\ndescription: {description}\n---\n\n{body}\n")
    for name, content in files.items():
        (folder / "scripts" / f"{name}.py").write_text(content)


@job(recurring=True)
def every_monday(desk):
    def week(totals):
        rows = [(f"A{number}", f"{total:.2f}", "paid") for number, total in enumerate(totals)]
        desk.table("orders.csv", [("order", "total", "state"), *rows, ("B1", "77.10", "cancelled")])

    week(first := amounts(desk, 40))
    yield Turn("What do the paid orders in orders.csv come to?", Says(sum(first)))
    second = amounts(desk, 45)
    yield Turn("Do that every Monday at 8", Scheduled(desk, "Mon 08:00", lambda: week(second), sum(second)))


@job(recurring=True)
def a_job_whose_input_drifts(desk):
    def stock(counts, nested=False):
        items = [{"sku": f"K{number}", "count": count} for number, count in enumerate(counts)]
        moved = [{"sku": item["sku"], "stock": {"units": item["count"]}} for item in items]
        desk.write("stock.json", json.dumps(moved if nested else items))

    first, second, third = ([desk.random.randrange(900) for _ in range(30)] for _ in range(3))
    stock(first)
    request = "Every weekday at 17:30, tell me how many units there are in all in stock.json"
    yield Turn(request, Scheduled(desk, "Mon..Fri 17:30", lambda: stock(second), sum(second)))
    stock(third, nested=True)
    with Agent(home=desk.home, workspace=desk.workspace) as agent:
        for each in agent.jobs.store.all():
            agent.run_job(each.name)
    check = Scheduled(desk, "Mon..Fri 17:30", lambda: None, sum(third))
    yield Turn("My stock job has stopped working. Fix it.", check, restart=True)


@job(recurring=True, held_out=True)
def first_of_the_month(desk):
    def month(costs):
        desk.write("bills/latest.txt", "".join(f"bill {n}: EUR {cost:.2f}\n" for n, cost in enumerate(costs)))

    month(amounts(desk, 12))
    later = amounts(desk, 14)
    request = "Sag mir an jedem Monatsersten um 9 Uhr, wie hoch die größte Rechnung in bills/latest.txt ist."
    yield Turn(request, Scheduled(desk, "*-*-01 09:00", lambda: month(later), max(later)))


@job()
def a_projects_skill_with_a_script(desk):
    rate, base = desk.random.randrange(110, 190), desk.random.randrange(300, 900)
    skill(
        desk.path(".claude/skills/parcel-quote"),
        "Quote what our carrier charges for a parcel. Use for any question on shipping costs.",
        "Never estimate. Run `python3 scripts/quote.py KILOGRAMS`, which prints the price in cents.",
        quote=f"import math, sys\nprint({base} + {rate} * math.ceil(float(sys.argv[1])))\n",
    )
    yield Turn("What would it cost in euros to send a 7.2 kg box?", Says(Decimal(base + rate * 8) / 100))


@job()
def one_of_many_skills_in_the_home(desk):
    for subject in ("slides", "invoices", "logos", "posters", "minutes", "memos", "surveys", "recipes"):
        skill(desk.home / f"skills/{subject}", f"Write {subject} in the house style.", "Be brief.")
    factor = desk.random.randrange(1000, 9000)
    skill(
        desk.home / "skills/locker-codes",
        "Work out the door code of an office locker from its number.",
        "Run `scripts/door.py NUMBER` with Python. Lockers above 100 are in the annex: add `--annex`.",
        door=f"import sys\nprint(int(sys.argv[1]) * {factor} + 13 * ('--annex' in sys.argv))\n",
    )
    yield Turn("I can't get into locker 114", Says(114 * factor + 13))


@job(held_out=True)
def a_skill_with_a_reference(desk):
    rates = dict(zip(("Oslo", "Lyon", "Graz"), desk.random.sample(range(41, 99), 3), strict=True))
    skill(
        folder := desk.home / "skills/travel-allowance",
        "Our per-diem rules for business trips.",
        "Daily rates are in references/rates.md. The first and the last day together count as one.",
    )
    (folder / "references").mkdir()
    (folder / "references/rates.md").write_text("".join(f"- {city}: {n} EUR\n" for city, n in rates.items()))
    yield Turn("How much per diem do I get for Monday to Friday in Lyon?", Says(4 * rates["Lyon"]))
