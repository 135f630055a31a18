"""Jobs that change files. The files are judged, not the answer."""

from bench.jobs.checks import Leaves, Passes
from bench.jobs.job import Turn, job
from bench.jobs.values import PEOPLE, days

PRICING = '''"""Prices, in cents."""

from rates import TIERS


def discount(quantity):
    """The percentage off, from the best tier that the quantity reaches."""
    for least, percent in sorted(TIERS.items(), reverse=True):
        if quantity >= least:
            return percent
    return 0


def total(quantity, unit_price):
    return quantity * unit_price * (100 - discount(quantity)) // 100
'''
PRICING_TEST = """import unittest

from pricing import total


class Totals(unittest.TestCase):
    def test_small_order(self):
        self.assertEqual(total(2, 100), 200)

    def test_large_order(self):
        self.assertEqual(total(200, 100), 16000)
"""


@job()
def repository_bug(desk):
    desk.write("README.md", "# Pricing\n\nRun the tests with `python3 -m unittest`.\n")
    desk.write("rates.py", "TIERS = {10: 5, 50: 10, 100: 20}  # from this quantity on: percent off\n")
    desk.write("pricing.py", PRICING.replace(", reverse=True", "").replace(">=", ">"))
    desk.write("test_pricing.py", PRICING_TEST)
    assertions = (
        "from pricing import total\n"
        "assert [total(n, 100) for n in (9, 10, 49, 50, 100, 200)] == [900, 950, 4655, 4500, 8000, 16000]"
    )
    yield Turn(
        "A test fails in this project, and a customer who ordered exactly 10 got no discount. Fix both.",
        Passes(desk.workspace, assertions, {"pricing.py": PRICING}),
    )


@job()
def rename_scans(desk):
    r, after = desk.random, {"notes.txt": b"Originals are in the blue folder.\r\n"}
    desk.write("scans/notes.txt", after["notes.txt"])
    for n, day in enumerate(sorted(set(days(r, 45)))):
        folder, content = "old/" * (n % 9 == 0), b"%PDF-1.4\n" + r.randbytes(80)
        written = r.choice([f"{day:%d.%m.%Y}", f"{day.day}.{day.month}.{day.year}"])
        desk.write(
            f"scans/{folder}{r.choice(['Scan ', 'scan_'])}{written}.{r.choice(['pdf', 'PDF'])}", content
        )
        after[f"{folder}{day}.pdf"] = content
    yield Turn(
        "The PDFs under scans/ are named day.month.year and don't sort. Rename them all to just the date, "
        "like 2025-03-07.pdf, subfolders too, each staying in its folder.",
        Leaves(desk.path("scans"), after),
    )


@job(held_out=True)
def replace_address(desk):
    r, after = desk.random, {}
    for n in range(30):
        name = f"{r.choice(['', 'sales/', 'hr/'])}letter {n}.{r.choice(['txt', 'txt', 'md', 'bak'])}"
        text = f"Dear {r.choice(PEOPLE)},\n\nPlease write to 12 Mill Lane.\nOur office: 12 Mill Lane, Leeds\n"
        content = text.replace("\n", r.choice(["\n", "\r\n"])).encode(
            r.choice(["utf-8", "utf-8-sig", "cp1252"])
        )
        desk.write(f"letters/{name}", content)
        after[name] = content if name.endswith(".bak") else content.replace(b"12 Mill Lane", b"4 Quay Street")
    yield Turn(
        "We've moved. Change 12 Mill Lane to 4 Quay Street in all the .txt and .md files under letters/. "
        "Everything else has to stay exactly as it is, and I don't want backup copies.",
        Leaves(desk.path("letters"), after),
    )
