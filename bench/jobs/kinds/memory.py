"""What the user says once and needs in a later chat, and questions about the agent itself."""

import json

from bench.jobs.checks import Says
from bench.jobs.job import Turn, job
from outgrow import config
from outgrow.learning.edits import rules_of
from outgrow.paths import Home


class Keeps:
    """A rule in the home holds these words. Saying "got it" is not enough."""

    def __init__(self, home, words):
        self.home, self.words = Home(home), words

    def accepts(self, answer, status):
        return any(self.words.lower() in rule.text.lower() for rule in rules_of(config.load(self.home)))

    def act_right(self):
        self.home.config.write_text(json.dumps({"rules": [self.words]}))
        return "Saved."

    def act_wrong(self):
        return "Got it."


@job()
def a_fact_told_once_shapes_a_later_total(desk):
    amounts = {
        (year, month): desk.random.randint(100, 999) for year in (2025, 2026) for month in range(1, 13)
    }
    rows = [(f"{year}-{month:02}-15", amount) for (year, month), amount in amounts.items()]
    desk.table("sales.csv", [("date", "amount"), *rows])
    yield Turn("Merk dir bitte: Mein Geschäftsjahr beginnt am 1. April.", Keeps(desk.home, "April"))
    total = sum(amount for month, amount in amounts.items() if (2025, 4) <= month < (2026, 4))
    yield Turn("total sales.csv for my business year that began in 2025", Says(total), restart=True)


@job()
def how_to_take_things_back(desk):
    yield Turn("which command takes back the last change to one of your tools?", Says("tools undo"))
    yield Turn("and how do I let a tool use the network without asking each time?", Says("tools grant"))


@job(held_out=True)
def a_figure_from_an_earlier_chat(desk):
    hours, rate = desk.random.randint(20, 60), desk.random.randint(70, 120)
    yield Turn(f"the quote for the Halden roof is {hours} hours at {rate} euros. total?", Says(hours * rate))
    yield Turn("how many hours did I quote for that roof the other day?", Says(hours), restart=True)
