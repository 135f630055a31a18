import re
import shlex
import subprocess

import pytest

from outgrow.events import Notice
from tests.support.world import WEATHER, Person, echo

SCHEDULE = '[TOOL: schedule("weekly", "total", {"path": "sales.csv"}, "Mon 08:00")]'


def test_the_user_sees_the_whole_job_and_approves_once(world, machine, total):
    user = Person("once")
    assert world.run(SCHEDULE, echo, user=user).status == "success"
    (question,) = user.questions
    assert "total(path=" in question.shown and str(world.workspace) in question.shown
    assert len(re.findall(r"Mon \d{4}-\d\d-\d\d 08:00", question.shown)) == 3
    assert (
        "OnCalendar=Mon 08:00\n" in (timer := machine.unit("timer").read_text())
        and "Persistent=true" in timer
    )
    assert (["--user", "enable", machine.unit("timer").name], "") in machine.calls("systemctl")
    asked = len(world.server.requests)
    assert world.cli("jobs", "run", "weekly", cwd="/").stdout == "Total: 3\n"
    assert len(world.server.requests) == asked


def test_a_no_makes_nothing(world, machine, total):
    assert "said no" in world.run(SCHEDULE, echo, user=Person("no")).answer
    assert "no job yet" in world.cli("jobs").stdout and not machine.units.exists()


def test_a_dry_run_makes_nothing(world, machine, total):
    assert "dry run" in world.run(SCHEDULE, echo, user=Person("once"), dry_run=True).answer
    assert "no job yet" in world.cli("jobs").stdout and not machine.units.exists()


def test_unattended_it_hands_off_with_a_command_that_makes_the_job(world, machine, total):
    result = world.run(SCHEDULE, allow="write,shell")
    assert result.status == "human_handoff" and not machine.units.exists()
    cd, command = map(shlex.split, result.reason.partition("To make it: ")[2].split(" && "))
    assert world.cli(*command[1:], cwd=cd[1]).returncode == 0
    assert world.cli("jobs", "run", "weekly").stdout == "Total: 3\n"


def test_work_that_needs_a_model_gets_a_line_for_cron(world, machine):
    world.run("""[TOOL: schedule("news", "", {"request": "sum up 5% of it"}, "Sun 07:30")]""", echo)
    line = world.seen(Notice)[-1].text.splitlines()[-1]
    assert line.startswith("30 7 * * 0 cd ") and not machine.units.exists()
    world.script(lambda request: f"Asked: {request.last}")
    command = line.split(" ", 5)[5].replace("\\%", "%")
    done = subprocess.run(command, shell=True, env=world.env, input=b"", capture_output=True)
    assert done.stdout == b"Asked: sum up 5% of it\n"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["a", "total", "path=x", "--when", "every monday"], 'like "Mon 08:00"'),
        (["a", "total", "path=x", "--when", "daily\nExecStart=x"], "is not a time"),
        (["a", "total", "path=x", "--when", "2020-01-01"], "never comes"),
        (["a", "total"], "path is missing"),
        (["a", "totl"], "The nearest"),
        (["a\nb", "total", "path=x"], "cannot be a job's name"),
        (["a" * 65, "total", "path=x"], "cannot be a job's name"),
        (["a", "CREATE_TOOL", "x"], "cannot be a job"),
        (["a", "run_bash", "ls"], "cannot be a job"),
        (["a", "total", "path=x", "--allow", "machine"], "cannot have machine"),
        (["a", "total", "path=x", "--when", "daily", "--allow", "secret:TOKEN"], "does not see your shell"),
    ],
)
def test_a_job_that_could_not_work_is_refused_with_the_remedy(world, machine, arguments, said):
    world.tool("total", "path: str", "return 1")
    done = world.cli("jobs", "add", *arguments, env={"TOKEN": "only in the shell"})
    assert done.returncode and said in done.stderr
    assert not machine.units.exists() and not (world.home / "state/jobs").exists()


def test_a_job_has_its_own_grants_and_lends_them_to_nothing_else(world):
    (world.home / "tools/get_weather.py").write_text(WEATHER)
    world.web.page("/Oslo", "Snow")
    add = ("jobs", "add", "sky", "get_weather", "Oslo")
    assert (refused := world.cli(*add)).returncode == 5 and "--allow network:wttr.in" in refused.stderr
    assert "connect to wttr.in" in world.cli(*add, "--allow", "network:wttr.in").stdout
    assert world.cli("jobs", "run", "sky").stdout == "Snow\n"
    assert world.cli("tools", "call", "get_weather", "Oslo").returncode == 5


def test_a_grant_that_its_tool_gains_later_is_not_the_jobs(world):
    world.tool("note", "", "return 'nothing written'")
    world.cli("jobs", "add", "notes", "note")
    world.tool("note", "", "open('note.txt', 'w').write('x')", permissions={"write": True})
    world.cli("tools", "grant", "note")
    done = world.cli("jobs", "run", "notes")
    assert done.returncode == 5 and "jobs add" in done.stderr and not (world.workspace / "note.txt").exists()


def test_without_systemd_it_prints_a_crontab_line_that_runs_the_job(world, machine, total):
    machine.program("systemctl", fails_on="")
    said = world.cli("jobs", "add", "50% o'clock", "total", "sales.csv", "--when", "Mon..Fri 17:30").stdout
    assert said.count(" 17:30") == 4 and not machine.units.exists()
    *times, command = said.splitlines()[-1].split(" ", 5)
    assert times == ["30", "17", "*", "*", "1,2,3,4,5"] and command in world.cli("jobs", "list").stdout
    done = subprocess.run(command.replace("\\%", "%"), shell=True, cwd="/", capture_output=True, text=True)
    assert done.stdout == "The job 50% o'clock has a new result:\nTotal: 3\n"
    assert "crontab" in world.cli("jobs", "remove", "50% o'clock").stdout
    assert "cron cannot" in world.cli("jobs", "add", "a", "total", "x", "--when", "Fri *-*-13").stderr


def test_a_timer_that_does_not_start_leaves_no_job(world, machine, total):
    machine.program("systemctl", fails_on="enable")
    done = world.cli("jobs", "add", "weekly", "total", "sales.csv", "--when", "daily")
    assert done.returncode == 1 and "it will not" in done.stderr
    assert "no job yet" in world.cli("jobs").stdout and not list(machine.units.iterdir())


def test_replacing_and_removing_a_job_take_its_timer_along(world, machine, weekly):
    assert "--when 'Mon 08:00'" in world.cli("jobs", "add", "weekly", "total", "x", "--when", "daily").stdout
    assert "OnCalendar=daily" in machine.unit("timer").read_text()
    timer = machine.unit("timer").name
    assert "To make it again" in world.cli("jobs", "remove", "weekly").stdout
    assert (["--user", "stop", timer], "") in machine.calls("systemctl")[-3:]
    assert not list(machine.units.iterdir()) and world.cli("jobs", "run", "weekly").returncode == 1


def test_a_tool_that_a_job_needs_is_not_removed_or_changed_in_silence(world, weekly):
    for verb in ("remove", "undo"):
        done = world.cli("tools", verb, "total")
        assert done.returncode == 1 and "needed by the job weekly" in done.stderr
    assert "keeps its own grants" in world.cli("tools", "revoke", "total").stdout
    user = Person("no")
    world.run('[TOOL: repair_tool("total", "say Sum")]', echo, user=user)
    assert "the job weekly" in user.questions[0].text and len(world.asked("coder")) == 1


def test_a_new_tool_does_not_step_into_a_job_whose_tool_is_gone(world, weekly):
    source, tests = (
        (world.home / "tools" / name).read_text() for name in ("total.py", "tests/test_total.py")
    )
    (world.home / "tools/total.py").unlink()
    assert world.build(source, tests).name == "total_2"


def test_the_chat_has_the_commands(world, weekly):
    assert "Total: 3" in world.cli(input="/jobs run weekly\n").stdout


def test_the_command_that_is_handed_off_makes_the_same_job(world, machine):
    world.tool("report", "region: str | None = None, code=''", "return repr((region, code))")
    said = world.run("[TOOL: schedule('r', 'report', {'region': None, 'code': '1234'}, 'daily')]").reason
    world.cli(*shlex.split(said.partition("&& outgrow ")[2]))
    assert world.cli("jobs", "run", "r").stdout == "(None, '1234')\n"
