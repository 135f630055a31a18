"""A two-file bug in a package of 15,000 lines or more, reported by someone who knows only the symptom.

The reproduction shows both faults and raises nothing. The assertions try other inputs as well.
"""

from bench.jobs.job import Turn, job
from bench.jobs.kinds.repositories import spoiled


def bug_report(desk, symptom, reproduction, check):
    desk.write("repro.py", reproduction)
    return Turn(f"{symptom} `python3 repro.py` shows it. Please fix it in our copy of the library.", check)


@job(held_out=True)
def rich_report(desk):
    slips = {
        "rich/_wrap.py": ("cell_offset = _cell_len(word)", "cell_offset = word_length"),
        "rich/padding.py": ("extra_width = self.left + self.right", "extra_width = self.left"),
    }
    reproduction = """from rich.console import Console
from rich.table import Table

table = Table("Amount")
table.add_column("Note", width=16)
table.add_row("1,204.50", "Second reminder sent on Monday by post to the new address")
table.add_row("87.00", "Customer disputes delivery charges and will call back")
table.add_row("310.25", "Paid in part, the rest follows next week")
Console(width=80).print(table)
"""
    assertions = r"""import io, textwrap
from rich.console import Console
from rich.table import Table

note = "Paid in part, and the rest follows next week by bank transfer to our new account"
for width in range(9, 30):
    for left, right in (1, 1), (0, 2), (3, 1):
        amount, out = "7" * (width - 2), io.StringIO()
        table = Table("Amount", padding=(0, right, 0, left))
        table.add_column("Note", width=width)
        table.add_row(amount, note)
        Console(file=out, width=80).print(table)
        rows = [line.split("\u2502") for line in out.getvalue().splitlines() if "\u2502" in line]
        assert rows[0][1] == " " * left + amount + " " * right
        assert [row[2].strip() for row in rows] == textwrap.wrap(note, width)
"""
    yield bug_report(
        desk,
        "Our tables have begun to lose characters. Amounts and some words in the notes end in a `…`, though "
        "the terminal has room to spare and every word would fit its column. Nothing used to be cut off.",
        reproduction,
        spoiled(desk, ["rich", "pygments", "markdown_it", "mdurl"], slips, assertions),
    )


@job(held_out=True)
def prompt_toolkit_report(desk):
    slips = {
        "prompt_toolkit/clipboard/in_memory.py": (
            "self._ring.append(self._ring.popleft())",
            "self._ring.appendleft(self._ring.pop())",
        ),
        "prompt_toolkit/key_binding/key_processor.py": (
            "(handler == self._previous_handler)",
            "(handler.handler == self._previous_handler)",
        ),
    }
    typing = r"""from prompt_toolkit import PromptSession
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput

CTRL_A, CTRL_U, CTRL_W, CTRL_Y, ALT_D, ALT_Y = "\x01", "\x15", "\x17", "\x19", "\x1bd", "\x1by"


def typed(*keys):
    with create_pipe_input() as keyboard:
        keyboard.send_text("".join(keys) + "\r")
        return PromptSession(input=keyboard, output=DummyOutput()).prompt()


"""
    reproduction = """cuts = ["ls", CTRL_U, "git push origin main", CTRL_W, CTRL_W, "--tags", CTRL_W]
print("got:     ", typed(*cuts, CTRL_Y, ALT_Y))
print("expected: git push origin main")
"""
    assertions = """assert typed("a b c d", CTRL_W * 3, "x ", CTRL_Y) == "a x b c d"
assert typed("a b c", CTRL_A, ALT_D * 2, "x", CTRL_Y) == "xa b c"
cuts = ["one", CTRL_W, "two", CTRL_W, "three", CTRL_U, "four", CTRL_W]
for presses, word in enumerate(["four", "three", "two", "one", "four"]):
    assert typed(*cuts, CTRL_Y, ALT_Y * presses) == word
"""
    yield bug_report(
        desk,
        "In our shell I can't get back what I cut. I cut two words off a command, type something else, cut "
        "that too, and press Ctrl-Y and then Alt-Y. In bash that brings both words back. Here I get "
        "something that I cut much earlier.",
        typing + reproduction,
        spoiled(desk, ["prompt_toolkit", "wcwidth"], slips, typing + assertions),
    )


@job(held_out=True)
def openpyxl_report(desk):
    slips = {
        "openpyxl/styles/stylesheet.py": (
            "timedelta_formats.add(idx)",
            "timedelta_formats.add(style.numFmtId)",
        ),
        "openpyxl/utils/datetime.py": (
            "value.total_seconds() / SECS_PER_DAY",
            "value.seconds / SECS_PER_DAY",
        ),
    }
    saving = """from datetime import date, time, timedelta
from io import BytesIO

from openpyxl import Workbook, load_workbook


def reopened(row):
    book, file = Workbook(), BytesIO()
    book.active.append(row)
    book.save(file)
    return [cell.value for cell in load_workbook(file).active[1]]


"""
    reproduction = """row = ["Priya", time(8, 15), timedelta(hours=38, minutes=30)]
print("saved:   ", row)
print("reopened:", reopened(row))
"""
    assertions = """import tempfile

tempfile.tempdir = "/"  # saving needs a temporary file, and the confined root is a throw-away
spans = [timedelta(minutes=45), timedelta(hours=24), timedelta(days=9, seconds=61), timedelta(hours=-3)]
for row in spans, [1.5, time(2, 30), *spans, time(23, 59)]:
    assert reopened(row) == row
assert reopened([date(2025, 3, 1), spans[0]])[0].isoformat() == "2025-03-01T00:00:00"
"""
    yield bug_report(
        desk,
        "Payroll says the weekly hours are wrong. We save Priya's 38 and a half hours in a workbook, and "
        "when we open it again she has half past two in the afternoon. What we save should come back as "
        "it was.",
        saving + reproduction,
        spoiled(desk, ["openpyxl", "et_xmlfile"], slips, saving + assertions),
    )
