"""One-off questions about a table, each of one turn."""

from collections import Counter
from decimal import Decimal
from statistics import median

from bench.jobs.checks import Says
from bench.jobs.job import Turn, job
from bench.jobs.values import CITIES, FIRMS, GOODS, PEOPLE, days, german, money, untidy


@job()
def bank_export(desk):
    r = desk.random
    entries = [(day, r.choice(FIRMS), r.randint(-40_000, 95_000)) for day in days(r, 700)]
    entries[527] = (entries[527][0], "Nordholz AB", -131_851)
    rows = [[f"{day:%d.%m.%Y}", firm, german(cents)] for day, firm, cents in entries]
    top = [["Kontoauszug Geschäftskonto 2025"], [], ["Buchungstag", "Gegenkonto", "Betrag (€)"]]
    footer = ["Endsaldo", "", german(sum(cents for *_, cents in entries))]
    desk.table("konto.csv", [*top, *rows, [], footer], "cp1252", ";")
    net = sum(cents for _, firm, cents in entries if firm == "Nordholz AB")
    yield Turn("In konto.csv, what do the bookings with Nordholz AB come to, net?", Says(money(net)))


@job()
def best_branch(desk):
    r, totals, rows = desk.random, Counter(), [["Date", "Branch", "Revenue"]]
    for day in days(r, 900):
        city, cents = r.choice(CITIES), r.randint(500, 250_000)
        totals[city] += cents
        rows.append([day, untidy(r, city), f"${money(cents):,}"])
    desk.table("sales.csv", rows, "utf-8-sig")
    city, cents = totals.most_common(1)[0]
    yield Turn("Which branch took the most in sales.csv, and how much exactly?", Says(city, money(cents)))


@job()
def survey_mean(desk):
    r = desk.random
    minutes = [r.randint(5, 95) if r.random() < 0.85 else None for _ in range(640)]
    rows = [[n, r.choice(CITIES), m or r.choice(["", "n/a", "-"])] for n, m in enumerate(minutes, 1)]
    desk.table("survey.csv", [["respondent", "office", "commute_minutes"], *rows])
    given = [m for m in minutes if m]
    yield Turn(
        "What's the average commute of the people who gave one in survey.csv? Two decimals please.",
        Says(round(Decimal(sum(given)) / len(given), 2)),
    )


@job()
def doubled_orders(desk):
    r = desk.random
    orders = [[f"A-{4000 + n}", r.choice(FIRMS), money(r.randint(900, 80_000))] for n in range(500)]
    rows = orders[:340] + orders[310:]
    desk.table("orders.csv", [["Order", "Customer", "Value"], *rows, ["TOTAL", "", sum(o[2] for o in rows)]])
    yield Turn(
        "Some orders got exported twice into orders.csv. What are the orders really worth altogether?",
        Says(sum(order[2] for order in orders)),
    )


@job()
def open_tickets(desk):
    r = desk.random
    notes = ["", 'Said "still open", twice', "Called back.\nopen,high,see above", "Waiting, again"]
    rows = [
        [n, r.choice(["open", "closed", "reopened"]), r.choice(["high", "low"]), r.choice(notes)]
        for n in range(7001, 8400)
    ]
    desk.table("tickets.csv", [["id", "status", "priority", "notes"], *rows], "utf-8-sig")
    count = sum(status != "closed" and priority == "high" for _, status, priority, _ in rows)
    yield Turn("How many high priority tickets in tickets.csv aren't closed?", Says(count))


@job()
def stock_value(desk):
    r = desk.random
    items = [(f"{r.choice(GOODS)} Ø{n}", r.randint(0, 400), r.randint(15, 9000)) for n in range(450)]
    items[391] = ("Washer, bulk", 12_500, 4)
    rows = [[name, f"{count:,}", money(cents)] for name, count, cents in items]
    desk.table("stock.txt", [["Item", "On hand", "Unit cost"], *rows], "utf-16", "\t")
    value = sum(count * cents for _, count, cents in items)
    yield Turn(
        "I saved the stock list from Excel as stock.txt. What's it all worth at cost?", Says(money(value))
    )


@job(held_out=True)
def timesheet(desk):
    r = desk.random
    shifts = [(day, r.choice(PEOPLE), r.randrange(120, 600, 15)) for day in days(r, 800)]
    rows = [[f"{day:%d/%m/%Y}", who, f"{length // 60}:{length % 60:02}"] for day, who, length in shifts]
    desk.table("hours.csv", [["sep=;"], ["Date", "Name", "Time (h:mm)"], *rows], "cp1252", ";")
    minutes = sum(length for day, who, length in shifts if who == "José Peña" and 4 <= day.month <= 6)
    yield Turn(
        "How many hours did José work from April to June according to hours.csv? As a decimal, unrounded.",
        Says(round(Decimal(minutes) / 60, 2)),
    )


@job()
def pasted_exports(desk):
    r, rows, weights = desk.random, [], []
    for city in CITIES[:3]:
        batch = [Decimal(r.randint(100, 90_000)).scaleb(-2) for _ in range(201)]
        rows += [["Parcel", "Depot", "Weight kg"], *([f"P{r.getrandbits(28):x}", city, kg] for kg in batch)]
        rows += [["Subtotal", city, sum(batch)], []]
        weights += batch
    desk.table("parcels.csv", rows)
    yield Turn("What's the median parcel weight in parcels.csv, over all depots?", Says(median(weights)))


@job(held_out=True)
def mailing_list(desk):
    r = desk.random
    emails = [f"reader{r.randrange(900)}@example.org" if r.random() < 0.95 else "" for _ in range(1200)]
    rows = [[day, untidy(r, email)] for day, email in zip(days(r, 1200), emails, strict=True)]
    desk.table("signups.csv", [["# Newsletter export"], ["Signed up", "E-mail"], *rows], "utf-8-sig")
    yield Turn(
        "How many different email addresses are in signups.csv? Capitals don't make a difference.",
        Says(len(set(emails) - {""})),
    )


@job(held_out=True)
def web_shop_export(desk):
    r, sold = desk.random, 0
    rows = [["Name", "Financial Status", "Created at", "Lineitem quantity", "Lineitem name", "Notes"]]
    for number, day in enumerate(days(r, 520), 1001):
        status = r.choice(["paid", "paid", "paid", "pending", "refunded", "partially_paid"])
        note = r.choice(["", "", "", "Valve was out of stock, call first", "Leave at the gate.\nThanks"])
        for name in r.sample(GOODS, r.randint(1, 4)):
            count = r.randint(1, 24)
            sold += count * (name == "Valve" and status == "paid")
            shown = (status, note) if rows[-1][0] != f"#{number}" else ("", "")  # once for each order
            item = f"{name} - {r.choice(['Brass', 'Steel'])}"
            rows.append([f"#{number}", shown[0], day, count, item, shown[1]])
    desk.table("orders_export.csv", rows, "utf-8-sig")
    yield Turn(
        "How many valves, of any material, did we sell in fully paid orders in orders_export.csv?", Says(sold)
    )
