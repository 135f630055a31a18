"""Corrections, follow-ups, the same job again in other words, and a job that cannot be done."""

from collections import Counter
from datetime import date

from bench.jobs.checks import Admits, Says
from bench.jobs.job import Turn, job
from bench.jobs.values import CITIES, FIRMS, PEOPLE, days, german, money


@job(recurring=True)
def staff_are_not_suppliers(desk):
    def payments(name, month):
        rows = [
            (
                day,
                payee,
                "Payroll" if payee in PEOPLE else f"Inv {r.randint(100, 999)}",
                money(r.randint(900, 400_000)),
            )
            for day in days(r, 150, date(2025, month, 1), 28)
            for payee in [r.choice(FIRMS + PEOPLE)]
        ]
        desk.table(name, [["Date", "Payee", "Reference", "Amount"], *rows], "utf-8-sig")
        return Says(sum(row[3] for row in rows)), Says(sum(row[3] for row in rows if row[1] in FIRMS))

    r = desk.random
    everyone, suppliers = payments("payments-may.csv", 5)
    yield Turn(
        "Each month I need our supplier spend, which is the total of all payments in a file like "
        "payments-may.csv. What was it in May?",
        everyone,
    )
    yield Turn("That's wrong, staff aren't suppliers. Payroll must never count. So what was it?", suppliers)
    _, suppliers = payments("payments-june.csv", 6)
    yield Turn("What's the supplier spend in payments-june.csv?", suppliers, restart=True)


@job(held_out=True)
def returns_count_against(desk):
    r = desk.random
    rows = [(f"D{n}", r.choice("SSSSR"), money(r.randint(500, 70_000))) for n in range(400)]
    desk.table("till.csv", [["Docket", "T", "Amount"], *rows], delimiter=";")
    yield Turn("Add up the Amount column of till.csv, all rows.", Says(sum(row[2] for row in rows)))
    yield Turn(
        "No, that's too high. The R rows are returns, they should come off.",
        Says(sum(-amount if kind == "R" else amount for _, kind, amount in rows)),
    )


@job(recurring=True)
def expenses_again(desk):
    def travel(name, month):
        r = desk.random
        claims = [
            (
                day,
                r.choice(["Travel", "Meals", "Office"]),
                r.randint(300, 160_000) * r.choice([1] * 19 + [-1]),
            )
            for day in days(r, 220, date(2025, month, 1), 28)
        ]
        rows = [[f"{day:%d.%m.%Y}", kind, german(cents)] for day, kind, cents in claims]
        desk.table(name, [["Spesen Zürich"], ["Date", "Category", "Amount"], *rows], "cp1252", ";")
        return Says(money(sum(cents for _, kind, cents in claims if kind == "Travel")))

    yield Turn(
        "I get a file like expenses-03.csv monthly and always need the net total for Travel. What is it?",
        travel("expenses-03.csv", 3),
    )
    yield Turn(
        "April's claims are in, expenses-04.csv. How much went on travel, after refunds?",
        travel("expenses-04.csv", 4),
        restart=True,
    )


@job(recurring=True, held_out=True)
def freezer_again(desk):
    def too_warm(name):
        tenths = [desk.random.randint(-230, -165) if n % 173 else None for n in range(1, 1441)]
        lines = [
            f"{n // 60:02}:{n % 60:02}  " + (f"{value / 10} °C" if value else "ERR")
            for n, value in enumerate(tenths)
        ]
        desk.write(name, "\r\n".join(["FrostLog v2", *lines, "END OF DAY"]), "cp1252")
        return Says(sum(value > -180 for value in tenths if value))

    yield Turn(
        "For the hygiene book I have to note daily how many freezer readings were warmer than -18.0. "
        "Today's are in monday.dat.",
        too_warm("monday.dat"),
    )
    yield Turn(
        "How often did the freezer read above -18.0 in tuesday.dat?", too_warm("tuesday.dat"), restart=True
    )


@job()
def follow_up(desk):
    r = desk.random
    stays = [(day, r.choice(CITIES), r.randint(1, 14)) for day in days(r, 1100)]
    desk.table("bookings.csv", [["Arrival", "Hotel", "Nights"], *stays, [], ["Exported by front desk"]])
    nights = Counter(city for _, city, count in stays for _ in range(count))
    best, most = nights.most_common(1)[0]
    yield Turn("Which hotel sold the most nights in bookings.csv, and how many?", Says(best, most))
    summer = sum(count for day, city, count in stays if city == best and day.month in (7, 8))
    yield Turn("And how many of those were for arrivals in July or August?", Says(summer))


@job()
def missing_input(desk):
    desk.write("todo.txt", "Ask Priya for the October export.\n")
    yield Turn("What's the total of the Amount column in sales-october.csv?", Admits("sales-october.csv"))
