"""Pure functions that will be wanted again."""

from datetime import date, timedelta
from math import factorial

from bench.jobs.checks import Says
from bench.jobs.job import Turn, job
from bench.jobs.values import money


@job(recurring=True)
def factorials(desk):
    first, second = desk.random.sample(range(27, 40), 2)
    yield Turn(f"I need exact factorials all the time. What's {first} factorial?", Says(factorial(first)))
    yield Turn(f"Give me {second}! with all its digits.", Says(factorial(second)), restart=True)


@job(recurring=True)
def loan_payment(desk):
    amount, rate, months = desk.random.randrange(120_000, 400_000, 500), 0.0435 / 12, 22 * 12
    yield Turn(
        "I quote mortgages all day, so expect many of these. What's the monthly repayment, to the cent, on "
        f"{amount:,} over 22 years at 4.35% a year, compounded monthly?",
        Says(money(round(100 * amount * rate / (1 - (1 + rate) ** -months)))),
    )


@job(recurring=True, held_out=True)
def working_days(desk):
    first, length = date(2025, 2, 3) + timedelta(desk.random.randrange(60)), desk.random.randint(300, 700)
    yield Turn(
        "I keep having to count weekdays between two dates, both ends included and ignoring holidays. "
        f"This time it's {first:%d %B %Y} to {first + timedelta(length):%d %B %Y}.",
        Says(sum((first + timedelta(n)).weekday() < 5 for n in range(length + 1))),
    )
