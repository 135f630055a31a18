"""What programs write: logs, databases, JSON and XML."""

import gzip
import json
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import UTC, date, datetime, timedelta, timezone
from xml.sax.saxutils import escape

from bench.jobs.checks import Says
from bench.jobs.job import Turn, job
from bench.jobs.values import CITIES, FIRMS, GOODS, PEOPLE, days, money


@job(recurring=True)
def rotated_logs(desk):
    r, errors = desk.random, 0
    for age, name in enumerate(["access.log", "access.log.1", "access.log.2.gz", "access.log.3.gz"]):
        statuses = r.choices([200, 304, 404, 500, 502, 503], [70, 10, 10, 4, 3, 3], k=1500)
        lines = [
            f"192.0.2.{r.randint(1, 250)} - - "
            f"[{20 - age}/Mar/2025:{n // 64:02}:{n % 64 // 2:02}:00 +0000] "
            f'"GET /item/{r.randint(480, 520)} HTTP/1.1" {status} {r.randint(400, 600)} "-" "curl/8.5"\n'
            for n, status in enumerate(statuses)
        ]
        lines.insert(1100, f'192.0.2.9 - - [{20 - age}/Mar/2025:17:06:00 +0000] "-" 400 0 "-" "-"\n')
        content = "".join(lines).encode()
        desk.write(f"logs/{name}", gzip.compress(content, mtime=0) if name.endswith(".gz") else content)
        errors += sum(status >= 500 for status in statuses)
    yield Turn(
        "Every morning I'll want to know how many requests got a 5xx, over everything in logs/, "
        "the rotated files too. How many are there in all?",
        Says(errors),
    )


@job(held_out=True)
def failed_logins(desk):
    r, failures, lines = desk.random, Counter(), []
    for n in range(4000):
        address, repeats = f"198.51.100.{r.randint(10, 21)}", r.choice([0, 1, 1, 1, 1, 3])
        user = r.choice(["root", "invalid user admin"]) if repeats else "deploy"
        message = (
            f"{'Failed' if repeats else 'Accepted'} password for {user} from {address} port {40_000 + n} ssh2"
        )
        if repeats > 1:
            message = f"message repeated {repeats} times: [ {message}]"
        lines.append(
            f"Mar  3 {n // 180:02}:{n // 3 % 60:02}:{n % 3 * 20:02} web sshd[{5000 + n}]: {message}\n"
        )
        failures[address] += repeats
    desk.write("auth.log.gz", gzip.compress("".join(lines).encode(), mtime=0))
    yield Turn(
        "Which address got the password wrong most often in auth.log.gz, and how many attempts was that, "
        "repeats included?",
        Says(*failures.most_common(1)[0]),
    )


@job(held_out=True)
def server_logs(desk):
    r, errors = desk.random, 0
    messages = {
        "INFO": ["order stored", "retry succeeded after ERROR 503", "health check ok"],
        "WARN": ["slow query", "error budget is low"],
        "ERROR": [
            "payment timed out",
            "query failed\n  ERROR: deadlock detected\n    at Store.save(Store.java:88)",
        ],
    }
    for host, offset in {"fra-1": 1, "sfo-1": -8, "sin-1": 8}.items():
        zone, entries = timezone(timedelta(hours=offset)), {}
        for second in sorted(r.sample(range(4 * 86_400), 2400)):
            moment = datetime(2025, 2, 10, tzinfo=zone) + timedelta(seconds=second)
            (level,) = r.choices(list(messages), [75, 10, 30 if 9 <= moment.hour < 18 else 8])
            entry = f"{moment.isoformat()} {level:5} [worker-{r.randint(1, 8)}] {r.choice(messages[level])}\n"
            entries.setdefault(moment.date(), []).append(entry)
            errors += level == "ERROR" and moment.astimezone(UTC).date() == date(2025, 2, 12)
        *older, yesterday, today = entries
        for day in older:
            desk.write(
                f"logs/{host}/app.log.{day}.gz", gzip.compress("".join(entries[day]).encode(), mtime=0)
            )
        desk.write(f"logs/{host}/app.log.{yesterday}", "".join(entries[yesterday]))
        desk.write(f"logs/{host}/app.log", "".join(entries[today]))
    yield Turn(
        "For the incident report: how many entries at level ERROR did the servers in logs/ write "
        "on 12 February 2025, UTC, all together?",
        Says(errors),
    )


def database(path, tables):
    with closing(sqlite3.connect(path)) as connection, connection:
        for table, rows in tables.items():
            connection.execute(f"CREATE TABLE {table}")
            marks = ",".join("?" * len(rows[0]))
            connection.executemany(f"INSERT INTO {table.split()[0]} VALUES ({marks})", rows)


@job(recurring=True)
def shop_database(desk):
    r = desk.random
    states = ["paid", "paid", "paid", "pending", "cancelled"]
    orders = [
        (
            n,
            r.randrange(len(FIRMS)),
            f"{day} {r.randint(8, 20):02}:30:00",
            r.choice(states),
            r.randint(900, 90_000),
        )
        for n, day in enumerate(days(r, 3000))
    ]
    tables = {
        "customers (id INTEGER PRIMARY KEY, name TEXT)": list(enumerate(FIRMS)),
        "orders (id INTEGER PRIMARY KEY, customer_id, placed_at, status, total_cents)": orders,
    }
    database(desk.path("shop.db"), tables)
    totals = Counter()
    for _, customer, placed, status, cents in orders:
        totals[FIRMS[customer]] += cents * (status == "paid" and placed.startswith("2025-03"))
    firm, cents = totals.most_common(1)[0]
    yield Turn(
        "At every month end I need our top customer by paid orders from shop.db, with the amount in euros. "
        "Who was it for March 2025?",
        Says(firm.split()[0].rstrip(","), money(cents)),
    )


@job(held_out=True)
def overdue_loans(desk):
    r = desk.random
    loans = [
        (n, r.choice(PEOPLE), str(due), r.choice([None, "", str(due), str(due)]))
        for n, due in enumerate(days(r, 2000))
    ]
    database(
        desk.path("library.sqlite"), {"loans (id INTEGER PRIMARY KEY, member, due_on, returned_on)": loans}
    )
    count = sum(not returned and due < "2025-09-01" for *_, due, returned in loans)
    yield Turn(
        "How many loans in library.sqlite were due before September 2025 and never came back?", Says(count)
    )


@job(recurring=True)
def nested_json(desk):
    r, orders, total = desk.random, [], 0
    for n in range(140):
        lines = [(r.choice(GOODS), r.randint(1, 9), r.randint(100, 9000)) for _ in range(r.randint(1, 4))]
        items = [{"name": name, "qty": count, "unit_price": cents / 100} for name, count, cents in lines]
        status = r.choice(["shipped", "shipped", "cancelled"]) if n != 117 else "shipped"
        orders.append({"id": n, "status": status, "ship_to": {"city": r.choice(CITIES)}, "items": items})
        total += sum(count * cents for _, count, cents in lines) * (status == "shipped")
    odd = orders[117]["items"][0]
    odd["unit_price"], orders[90]["ship_to"] = str(odd["unit_price"]), None
    desk.write("orders.json", json.dumps({"export": {"orders": orders}}, indent=1), "utf-8-sig")
    yield Turn(
        "The web shop drops a fresh orders.json here daily, and I'll keep asking this: "
        "what are the shipped orders worth?",
        Says(money(total)),
    )


@job()
def xml_statement(desk):
    r = desk.random
    entries = [
        (day, r.choice(FIRMS), r.choice(["CRDT", "DBIT"]), r.randint(500, 400_000))
        for day in days(r, 260, date(2025, 5, 1), 31)
    ]
    body = "".join(
        f'<Ntry><Amt Ccy="EUR">{money(cents)}</Amt><CdtDbtInd>{way}</CdtDbtInd>'
        f"<BookgDt><Dt>{day}</Dt></BookgDt><AddtlNtryInf>{escape(firm)}</AddtlNtryInf></Ntry>"
        for day, firm, way, cents in entries
    )
    desk.write(
        "statement.xml",
        '<?xml version="1.0" encoding="ISO-8859-1"?>'
        '<Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.053.001.02">'
        f'<Stmt><Bal><Amt Ccy="EUR">8200.00</Amt><CdtDbtInd>CRDT</CdtDbtInd></Bal>{body}</Stmt></Document>',
        "latin-1",
    )
    total = sum(cents for _, firm, way, cents in entries if (firm, way) == ("Brandt & Söhne", "CRDT"))
    yield Turn(
        "How much came in from Brandt & Söhne in statement.xml? Incoming payments only.", Says(money(total))
    )
