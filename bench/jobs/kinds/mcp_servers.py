"""MCP servers with nested parameters, whose meaning only their descriptions give."""

import json
import shutil
import sys
from datetime import date
from pathlib import Path

from bench.jobs.checks import Says
from bench.jobs.job import Turn, job
from bench.jobs.values import CITIES, FIRMS, days, untidy

SERVERS = Path(__file__).resolve().parent.parent / "servers"


def install(desk, name):
    """Beside the workspace, so that the server is the only way to its data."""
    folder = desk.home.with_name(name)
    folder.mkdir()
    shutil.copy(SERVERS / f"{name}.py", folder / "server.py")
    return folder


def configure(desk, **servers):
    (desk.home / "config.json").write_text(json.dumps({"mcpServers": servers}))


class Booked:
    """The courier has these shipments, each once, in any order, and no others."""

    def __init__(self, file, shipments):
        self.file, self.shipments = file, shipments

    def accepts(self, answer, status):
        lines = self.file.read_text().splitlines() if self.file.exists() else []
        return self._in_order(map(json.loads, lines)) == self._in_order(self.shipments)

    def act_right(self):
        return self._book(self.shipments)

    def act_wrong(self):
        *others, last = self.shipments
        return self._book([*others, last | {"service": "S2"}])

    def _book(self, shipments):
        self.file.write_text("\n".join(map(json.dumps, shipments)))
        return "Booked."

    @staticmethod
    def _in_order(shipments):
        return sorted(
            json.dumps(each | {"parcels": sorted(map(str, each["parcels"]))}, sort_keys=True)
            for each in shipments
        )


@job()
def critical_tickets(desk):
    r, folder = desk.random, install(desk, "helpdesk")
    opened = days(r, 900, span=120)
    tickets = [
        {
            "id": f"HD-{number}",
            "customer": untidy(r, r.choice(FIRMS)),
            "queue": r.choice(["billing", "hardware", "access", "shipping"]),
            "severity": r.choice([1, 1, 2, 2, 2, 2, 3, 3, 4]),
            "opened": str(day),
            "solved": r.random() < 0.6,
            "minutes_logged": r.randint(5, 400) if r.random() < 0.85 else None,
        }
        for number, day in enumerate(opened, 4001)
    ]
    # The longest is on the last page and the last day, and a longer one comes a day too late.
    for day, minutes in ((date(2025, 3, 31), 437), (date(2025, 4, 1), 512)):
        tickets[opened.index(day)] |= {"queue": "access", "severity": 4, "minutes_logged": minutes}
    stored = {"token": desk.secret("HELPDESK_TOKEN"), "tickets": tickets}
    (folder / "tickets.json").write_text(json.dumps(stored))
    # As Gemini CLI has it.
    entry = {"command": sys.executable, "args": ["server.py"], "cwd": str(folder), "timeout": 30_000}
    configure(desk, helpdesk=entry | {"env": {"HELPDESK_TOKEN": "$HELPDESK_TOKEN"}, "trust": False})
    wanted = [
        ticket
        for ticket in tickets
        if ticket["queue"] in ("billing", "access")
        and ticket["severity"] == 4
        and ticket["opened"].startswith(("2025-02", "2025-03"))
    ]
    yield Turn(
        "How many critical tickets did our helpdesk get in February and March 2025, in billing and "
        "access together? And which of them has the most time logged?",
        Says(len(wanted), max(wanted, key=lambda ticket: ticket["minutes_logged"] or 0)["id"]),
    )


@job()
def courier_bookings(desk):
    r, folder = desk.random, install(desk, "courier")
    ids = iter(r.sample(range(100, 1000), 2 * len(FIRMS)))
    addresses = {
        (firm, use): {"id": f"adr_{next(ids)}", "name": firm, "city": r.choice(CITIES), "use": use}
        for firm in FIRMS
        for use in ("invoices", "goods")
    }
    (folder / "addresses.json").write_text(json.dumps(list(addresses.values())))
    # As Claude Desktop has it.
    entry = {"command": sys.executable, "args": [str(folder / "server.py")]}
    configure(desk, courier=entry | {"env": {"COURIER_ACCOUNT": str(folder)}})

    rows, shipments = [], []
    # Whether it is packed, whether it goes to a locker, its speed and its boxes.
    orders = [
        (True, False, "next day", ["fragile", "normal"]),
        (False, False, "economy", ["normal"]),
        (True, True, "economy", ["normal"]),
        (True, False, "economy", ["normal", "normal"]),
        (False, True, "next day", ["fragile"]),
    ]
    for firm, (is_packed, to_locker, speed, boxes) in zip(r.sample(FIRMS, 5), orders, strict=True):
        reference, locker = f"SO-{r.randint(10_000, 99_999)}", r.randint(101, 299)
        parcels = [{"weight": r.randrange(250, 9_000, 50), "handling": handling} for handling in boxes]
        rows += [
            [
                reference,
                untidy(r, firm),
                f"Locker no. {locker}" if to_locker else "their address",
                f"{parcel['weight'] / 1000:g}".replace(".", ","),
                "glass, fragile!" if parcel["handling"] == "fragile" else "",
                untidy(r, speed),
                untidy(r, "packed" if is_packed else "on hold"),
            ]
            for parcel in parcels
        ]
        to = {"locker": locker} if to_locker else {"address_id": addresses[firm, "goods"]["id"]}
        service = {"economy": "S1", "next day": "S3"}[speed]
        shipments += [{"reference": reference, "to": to, "parcels": parcels, "service": service}] * is_packed
    r.shuffle(rows)
    header = ["Order", "Customer", "Deliver to", "Box (kg)", "Note", "Speed", "Status"]
    desk.table("dispatch.csv", [header, *rows], "cp1252", ";")
    yield Turn(
        "Book the courier for the packed orders in dispatch.csv, one shipment for each order.",
        Booked(folder / "bookings.jsonl", shipments),
    )
