import os
import sys

import pytest

from bench.jobs.timerless import without_timers
from tests.support.world import tool_source

TOTAL = """\
import csv
return f"Total: {sum(int(row['amount']) for row in csv.DictReader(open(path)))}"
"""
TOTAL_TESTS = """\
from tool import tool_func


def test_sum():
    open("a.csv", "w").write("amount\\n4\\n5\\n")
    assert tool_func("a.csv") == "Total: 9"
"""


class Machine:
    """A systemctl and a notify-send that only record, and a scratch folder for units."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.units = folder, folder / "config/systemd/user"
        for name, value in without_timers(folder, os.environ["PATH"]).items():
            monkeypatch.setenv(name, value)
        self.program("systemctl")
        self.program("notify-send")

    def program(self, name, fails_on=None):
        path = self.folder / "bin" / name
        path.write_text(
            f"#!{sys.executable} -S\nimport sys\n"
            f"print(repr((sys.argv[1:], sys.stdin.read())), file=open({str(path)!r} + '.log', 'a'))\n"
            f"sys.exit('it will not' if {fails_on!r} in ['', *sys.argv] else 0)\n"
        )
        path.chmod(0o755)
        return str(path)

    def calls(self, name):
        """The arguments and the input of each."""
        log = self.folder / "bin" / f"{name}.log"
        return [eval(line) for line in log.read_text().splitlines()] if log.exists() else []

    def unit(self, kind):
        (path,) = self.units.glob(f"*.{kind}")
        return path


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    return Machine(tmp_path / "machine", monkeypatch)


@pytest.fixture
def total(world):
    """A tool that the agent built, and its input."""
    world.file("sales.csv", "amount\n1\n2\n")
    world.build(tool_source("total", "path: str", TOTAL), TOTAL_TESTS)


@pytest.fixture
def weekly(world, total):
    done = world.cli("jobs", "add", "weekly", "total", "path=sales.csv", "--when", "Mon 08:00")
    assert done.returncode == 0, done.stderr
