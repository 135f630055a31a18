import json
import shlex
import subprocess
import sys
import time

import pytest

from outgrow import limits
from tests.jobs.conftest import TOTAL
from tests.support.world import Person, echo, tool_source

DRIFTED = "Amount\n5\n6\n"
MENDED = tool_source(
    "total", "path: str", TOTAL.replace("row['amount']", "row.get('amount') or row['Amount']")
)
DRIFT_TESTS = f"""\
from tool import tool_func


def test_capital():
    open("b.csv", "w").write({DRIFTED!r})
    assert tool_func("b.csv") == "Total: 11"
"""


def fire(world, name="weekly"):
    return world.cli("jobs", "run", "--scheduled", name, cwd="/")


def test_a_job_tells_of_every_run_if_that_was_asked_for(world, machine):
    world.tool("remind", "", "return 'Bins out'")
    world.script("[TOOL: schedule('weekly', 'remind', {}, 'Mon 7:00', tell_unchanged=True)]", "Done.")
    world.agent(user=(user := Person("once"))).run("remind me each week")
    assert "tells of every run\n  via   the desktop" in user.questions[0].shown
    told = [f"The job weekly {what}:\nBins out\n" for what in ("has a new result", "has run")]
    assert [fire(world).stdout for _ in told] == told
    assert len(machine.calls("notify-send")) == 2
    again = world.cli("jobs", "remove", "weekly").stdout.partition("outgrow jobs ")[2]
    assert "tells of every run" in world.cli("jobs", *shlex.split(again)).stdout


def test_the_order_of_a_set_is_no_news(world, machine):
    world.tool("letters", "", "return ' '.join(set('the quick brown fox jumps'))")
    world.cli("jobs", "add", "weekly", "letters")
    assert [bool(fire(world).stdout) for _ in range(3)] == [True, False, False]


@pytest.mark.parametrize(
    "call", [("read_file", "app.log"), ("search_files", "ERROR", "app.log"), ("list_files",)], ids=min
)
def test_a_change_beyond_the_first_page_is_news(world, machine, call):
    earlier = "".join(f"ERROR {world.file(f'a{n}', '').name}, as ever\n" for n in range(400))
    world.file("app.log", earlier + "ERROR zebra\n"), world.file("zebra", "")
    world.cli("jobs", "add", "weekly", *call)
    assert "zebra" in fire(world).stdout and not fire(world).stdout
    world.file("app.log", earlier + "ERROR zorro\n")
    (world.workspace / "zebra").rename(world.workspace / "zorro")
    assert "zorro" in fire(world).stdout


def test_a_job_that_finds_too_much_to_watch_fails(world, machine):
    world.file("app.log", "ERROR\n" * (limits.WATCHED_LINES + 1))
    world.cli("jobs", "add", "weekly", "search_files", "ERROR")
    assert "Narrow it" in world.cli("jobs", "run", "weekly").stderr


def test_a_job_that_meets_a_file_outside_hands_off_with_a_remedy_that_works(world, machine, tmp_path):
    (outside := tmp_path / "rates.txt").write_text("7")
    world.tool("rate", "path: str", "return open(path).read()")
    adding = ("jobs", "add", "weekly", "rate", f"path={outside}")
    world.cli(*adding)
    refused = world.cli("jobs", "run", "weekly")
    assert refused.returncode == 5 and "`outgrow jobs add` makes it anew" in refused.stderr
    world.cli(*refused.stderr.partition("give it with: outgrow ")[2].splitlines()[0].split())
    world.cli(*adding, "--allow", f"read:{outside}")
    assert world.cli("jobs", "run", "weekly").stdout == "7\n"


def test_a_result_a_failure_and_a_recovery_are_each_told_once(world, machine, weekly):
    world.configure(notify=[machine.program("tell"), "a $b"])
    inputs = [
        "amount\n1\n",
        "amount\n1\n",
        "amount\nx\n",
        "amount\ny\n",
        "amount\n1\n",
        "amount\n1\n",
        "amount\n2\n",
    ]
    runs = [world.file("sales.csv", content) and fire(world) for content in inputs]
    assert [run.returncode for run in runs] == [0, 0, 1, 1, 0, 0, 0]
    assert [run.stdout + run.stderr for run in runs if run.stdout + run.stderr] == [
        news for arguments, news in machine.calls("tell") if arguments == ["a $b"]
    ]
    assert [news.partition(":")[0].removeprefix("The job weekly ") for _, news in machine.calls("tell")] == [
        *("has a new result", "failed", "works again", "has a new result")
    ]
    assert not machine.calls("notify-send")
    assert "has a new result:\nTotal: 2" in world.cli(input="").stderr
    assert "weekly" not in world.cli(input="").stderr


def test_a_failure_that_a_run_by_hand_has_overtaken_is_no_news(world, weekly):
    world.file("sales.csv", DRIFTED), fire(world), world.file("sales.csv", "amount\n1\n")
    assert world.cli("jobs", "run", "weekly").stdout == "Total: 1\n"
    assert "weekly" not in world.cli(input="").stderr + fire(world).stdout


def test_without_notify_the_desktop_is_told_in_plain_text(world, machine):
    world.tool("marked", "", "return '<b>a\\\\n</b>'")
    world.cli("jobs", "add", "weekly", "marked")
    fire(world)
    ((arguments, _),) = machine.calls("notify-send")
    assert arguments[-3:] == ["--", "The job weekly has a new result:", "&lt;b&gt;a\\\\n&lt;/b&gt;"]


def test_news_that_notify_failed_to_take_is_offered_again(world, machine, weekly):
    world.configure(notify=[machine.program("tell", fails_on="")])
    fire(world)
    assert "notify failed" in world.cli("jobs", "log", "weekly").stdout and machine.calls("notify-send")
    machine.program("tell")
    fire(world), fire(world)
    assert [news for _, news in machine.calls("tell")] == ["The job weekly has a new result:\nTotal: 3\n"] * 2


@pytest.mark.parametrize("broken", ["folder", "config", "tool"])
def test_a_run_that_cannot_even_start_is_told(world, machine, weekly, broken):
    {
        "folder": lambda: world.workspace.rename(world.workspace.with_name("moved")),
        "config": lambda: (world.home / "config.json").write_text("{"),
        "tool": (world.home / "tools/total.py").unlink,
    }[broken]()
    assert fire(world).returncode == 1
    assert machine.calls("notify-send")[0][0][-2] == "The job weekly failed:"


def test_each_run_is_logged_and_traced_and_is_no_chat(world, weekly):
    world.script("Hello.")
    world.cli("run", "hi")
    fire(world), world.file("sales.csv", DRIFTED), fire(world)
    log = world.cli("jobs", "log", "weekly").stdout
    assert "success  [job:weekly.1]\n    Total: 3" in log and "error  [job:weekly.2]" in log
    assert "ok in" in world.cli("trace", "job:weekly.1").stdout
    assert json.loads(world.cli("trace", "--json", "job:weekly").stdout)[-1]["result"]["status"] == "error"
    assert "The last: hi" in world.cli("--continue", input="").stdout


def test_old_runs_make_room(world, weekly, monkeypatch):
    monkeypatch.setattr(limits, "JOB_RUNS_KEPT", 2)
    assert [world.agent().run_job("weekly").answer for _ in range(3)] == ["Total: 3"] * 3
    assert [f"weekly.{n}]" in world.cli("jobs", "log", "weekly").stdout for n in (1, 2, 3)] == [
        False,
        True,
        True,
    ]


def test_runs_of_one_job_never_overlap(world):
    world.tool(
        "held", "", "import os, time\nwhile not os.path.exists('go'): time.sleep(0.02)\nreturn 1", timeout=90
    )
    world.cli("jobs", "add", "slow", "held")
    command = [sys.executable, "-m", "outgrow", "jobs", "run", "slow"]
    with subprocess.Popen(command, env=world.env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as first:
        while not list(world.home.glob("state/jobs/*/runs/*")) and first.poll() is None:
            time.sleep(0.02)
        second = world.cli("jobs", "run", "slow")
        world.file("go", "")
        assert first.stdout.read() == b"1\n"
    assert second.returncode == 1 and "running already" in second.stderr


@pytest.fixture
def drifted(world, weekly):
    """The job has failed. Since then its tool has worked on one file, and raised on another."""
    world.file("sales.csv", DRIFTED)
    assert "build --repair total" in fire(world).stdout
    for content in ("amount\n1\n", "amount\nnonsense\n"):
        world.cli("tools", "call", "total", world.file("other.csv", content).name)
    world.script(coder=[MENDED], tester=[DRIFT_TESTS])


def test_build_repair_mends_it_from_the_evidence_of_its_run(world, drifted):
    elsewhere = world.cli("build", "--repair", "total", cwd=world.home.parent)
    assert elsewhere.returncode == 1 and str(world.workspace) in elsewhere.stderr
    assert world.cli("build", "--repair", "total").returncode == 0
    assert "KeyError" in (told := world.asked("coder")[-1].last) and "nonsense" not in told
    assert fire(world).stdout == "The job weekly works again:\nTotal: 11\n"


def test_the_next_chat_knows_and_mends_it_in_one_step(world, drifted):
    world.run('[TOOL: repair_tool("total", "its job fails")]', echo, request="fix that", user=Person("once"))
    assert "raised in the job weekly" in world.asked()[0].system
    assert "KeyError" in world.asked("coder")[-1].last
    world.run("Nothing to do.")
    assert "raised in the job" not in world.asked()[-1].system
    assert world.cli("jobs", "run", "weekly").stdout == "Total: 11\n"
    assert "needed by the job weekly" in world.cli("tools", "undo", "total").stdout


def test_the_repair_is_of_the_tool_that_raised_and_not_of_the_one_that_uses_it(world, total):
    world.tool("report", "", "from tools import total\nreturn total('sales.csv').upper()")
    world.cli("jobs", "add", "weekly", "report")
    world.file("sales.csv", DRIFTED)
    assert fire(world).stdout.endswith("build --repair total\n")


@pytest.fixture
def writer(world):
    body = "text = open('in.txt').read()\nopen(path, 'a').write(text)\nreturn int(text)"
    world.tool("append", "path: str", body, permissions={"write": True})
    world.file("reports/all.txt", "")


def test_each_run_is_staged_and_can_be_undone_apart_from_requests(world, writer):
    world.cli("jobs", "add", "weekly", "append", "reports/all.txt", "--allow", "write")
    world.run('[TOOL: write_file("mine.txt", "x")]', echo, allow="write")
    assert [world.file("in.txt", text) and fire(world).returncode for text in "12x"] == [0, 0, 1]
    assert (report := world.workspace / "reports/all.txt").read_text() == "12"
    assert "1 file" in world.cli("jobs", "log", "weekly").stdout
    world.cli("undo")
    assert report.read_text() == "12" and not (world.workspace / "mine.txt").exists()
    assert "reports/all.txt" in world.cli("undo", "--job", "weekly", cwd=world.home).stdout
    assert report.read_text() == "1"


def test_a_removed_jobs_changes_can_still_be_undone_in_its_folder(world, writer):
    world.cli("jobs", "add", "weekly", "append", "reports/all.txt", "--allow", "write")
    assert [world.file("in.txt", text) and fire(world).returncode for text in "12"] == [0, 0]
    assert (
        f"cd {world.workspace} && outgrow undo --job=weekly" in world.cli("jobs", "remove", "weekly").stdout
    )
    assert "There is no job named" in world.cli("undo", "--job=weakly").stderr
    world.cli("undo", "--job=weekly")
    assert (world.workspace / "reports/all.txt").read_text() == "1"


@pytest.mark.parametrize(
    ("path", "allow", "code"),
    [("reports/new.txt", "write:reports", 0), ("new.txt", "write:reports", 5), ("AGENTS.md", "write", 5)],
)
def test_a_job_changes_only_what_it_was_granted(world, writer, path, allow, code):
    world.file("in.txt", "1")
    assert world.cli("jobs", "add", "weekly", "append", path, "--allow", allow).returncode == 0
    assert fire(world).returncode == code and (world.workspace / path).exists() == (code == 0)


def test_a_host_that_stays_up_is_no_news(world, machine):
    world.web.tunnels["shop.test:443"] = world.web.port
    world.cli("jobs", "add", "weekly", "ping", "shop.test", "--allow", "network:shop.test")
    assert [bool(fire(world).stdout) for _ in range(3)] == [True, False, False]
