import itertools
import json
import random
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from outgrow.events import Notice, RequestEnded
from outgrow.workspace.undo import UndoJournal
from tests.support.world import script, suite, tool_source

BUSY_AGENT = Path(__file__).with_name("busy_agent.py")
FILES = 40
FILL = f"""\
import os
os.makedirs(folder, exist_ok=True)
for n in range({FILES}):
    with open(f"{{folder}}/{{n}}", "w") as file:
        file.write(folder)
"""
PROMISES_A_JOB = 8


@pytest.fixture
def busy(world):
    """Starts an agent on jobs whose scripted replies follow from their numbers."""

    def job(request):
        return int(re.search(r"The task:.*?job (\d+)", request.last, re.DOTALL)[1])

    def orchestrator(request):
        if "date and time" in request.last:  # replay's evidence that tools are still used
            return "[TOOL: datetime_now()]"
        if not (asked := re.match(r"(\w+) job (\d+)", request.last)):
            return "Done."
        n = asked[2]
        return {
            "build": f"[CREATE_TOOL: job {n}]",
            "repair": f"[TOOL: repair_tool('times_{n}', 'job {n} goes wrong above 1')]",
            "write": script(f"folder = 'by-script-{n}'\n{FILL}"),
            "remember": f"[TOOL: remember('Job {n} matters.')]",
        }[asked[1]]

    def coder(request):
        factor = "x" if "Repair the tool" in request.last else "1"
        return tool_source(f"times_{job(request)}", "x: int", f"return {factor} * {job(request)}")

    def tester(request):
        x = 2 if "Repair the tool" in request.last else 1
        return suite(f"tool_func({x}) == {x * job(request)}")

    rules = (json.dumps({"add_rules": [f"Mention topic {n}."]}) for n in itertools.count())
    world.otherwise = {
        "orchestrator": orchestrator,
        "coder": coder,
        "tester": tester,
        "reflector": lambda _: next(rules),
    }
    world.configure(auto_extend=False)
    world.tool("fill", "folder: str", FILL, permissions={"write": True})
    return lambda first, count: subprocess.Popen(
        [sys.executable, BUSY_AGENT, str(first), str(count)],
        cwd=world.workspace,
        env=world.env,
        stdout=subprocess.PIPE,
        text=True,
    )


def assert_nothing_lost(world, promised):
    with world.agent() as agent:
        agent.registry.refresh()
        # A child that the kill caught between fork and exec has the chat's lock for a moment longer.
        subprocess.run(["flock", "--timeout", "5", agent.chats.find().path, "true"], check=True)
        agent.resume()
        for kind, subject in (line.strip().split(" ", 1) for line in promised if line.endswith("\n")):
            if kind == "traced":
                assert isinstance(agent.chats.trace(subject)[-1], RequestEnded)
            elif kind == "learned":
                assert subject in [rule.text for rule in agent.rulebook.rules()]
            elif kind == "written":
                assert (world.workspace / subject).is_dir()
            elif kind == "saved":
                assert agent.jobs.store.get(subject).grants
            elif kind != "ready":
                x = 2 if kind == "repaired" else 1
                assert agent.call(f"times_{subject}", x).value == x * int(subject)
        assert all(
            entry["tested"] and agent.registry.history.versions(name)
            for name, entry in world.manifest.items()
            if name != "fill"
        )
        assert {path.stem for path in world.home.glob("tools/*.py")} == world.manifest.keys()
    for folder in world.workspace.iterdir():  # a call's changes are made whole, or not at all
        assert [path.read_text() for path in folder.iterdir()] == [folder.name] * FILES
    for path in world.home.rglob("*.json"):
        json.loads(path.read_bytes())
    assert not [
        notice
        for notice in world.seen(Notice)
        if "cut short" not in notice.text and "missing" not in notice.text
    ]


def assert_jobs_run_and_all_can_be_undone(world):
    with world.agent() as agent:
        jobs = [job.name for job in agent.jobs.store.all()]
        assert all(agent.run_job(name).status == "success" for name in jobs)
    for scope in ("", *jobs):
        while UndoJournal(agent.home, world.workspace, scope).undo():
            pass
    assert not list(world.workspace.iterdir())


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(1, 21))])
def test_ten_kills_at_random_moments_lose_nothing(world, busy, seed):
    chance, promised = random.Random(seed), []
    for kill in range(1, 11):
        with busy(100 * kill, 50) as process:
            promised += itertools.islice(process.stdout, 1 + chance.randrange(PROMISES_A_JOB))
            time.sleep(chance.expovariate(1 / 0.04))
            assert process.poll() is None
            process.kill()
            promised += process.stdout.readlines()
        assert_nothing_lost(world, promised)
    assert_jobs_run_and_all_can_be_undone(world)


def test_eight_instances_on_one_home_lose_nothing(world, busy):
    processes = [busy(100 * n, 2) for n in range(1, 9)]
    promised = [line for process in processes for line in process.communicate()[0].splitlines(keepends=True)]
    assert [process.returncode for process in processes] == [0] * 8
    assert_nothing_lost(world, promised)
    counts = Counter(rule.origin for rule in world.agent().rulebook.rules())
    assert counts == {"user": 16, "learned": 16}
    assert (len(world.manifest), world.config["interaction_count"]) == (1 + 16, 8 + 4 * 16)
    assert_jobs_run_and_all_can_be_undone(world)


def in_a_mount_namespace(world, mounts, script):
    command = ["bwrap", "--unshare-user", "--dev-bind", "/", "/", *map(str, mounts), "sh", "-c", script]
    env = world.env | {"OUTGROW": f"{sys.executable} -m outgrow"}
    return subprocess.run(
        command, env=env, cwd=world.workspace, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )


def stored(home):
    kept = (
        path for path in home.rglob("*") if path.is_file() and "state" not in path.relative_to(home).parts
    )
    return {path.relative_to(home): path.read_bytes() for path in kept}


@pytest.mark.parametrize(
    "command", ["run hello", "rules add Hello", "tools grant factorial write", "jobs add j factorial 3"]
)
def test_a_full_disk_gives_a_clear_error_and_leaves_what_was_stored(world, tmp_path, command):
    world.build()
    world.run("Hello.")
    world.agents[0].close()
    world.agents[1].close()
    before = shutil.copytree(world.home, tmp_path / "before")
    script = f"""cp -r {before}/. {world.home}; cat /dev/zero >{world.home}/state/filler 2>/dev/null
        $OUTGROW {command}; status=$?; cp -r {world.home} {tmp_path}/after; exit $status"""
    done = in_a_mount_namespace(world, ["--size", 2**20, "--tmpfs", world.home], script)
    assert done.returncode == 1 and "No space left" in done.stderr and "Traceback" not in done.stderr
    assert stored(tmp_path / "after") == stored(before)


def test_a_read_only_home_can_be_read_and_says_why_it_cannot_be_written(world):
    world.build()
    world.agents[0].close()
    done = in_a_mount_namespace(
        world, ["--ro-bind", world.home, world.home], "$OUTGROW tools list; $OUTGROW run hi"
    )
    assert "factorial(n: int)" in done.stdout
    assert done.returncode == 1 and "Read-only file system" in done.stderr and "Traceback" not in done.stderr


FIXTURES = Path(__file__).parent.parent / "fixtures"
SECOND_RULE = {"home-0.1": "Write numbers with commas.", "home-0.2": "My year starts on 1 April."}


@pytest.mark.parametrize("home", sorted(FIXTURES.glob("home-*")), ids=lambda path: path.name)
def test_a_home_written_by_an_earlier_release_opens_whole(world, home):
    shutil.copytree(home, world.home, dirs_exist_ok=True)
    before = stored(world.home)
    agent = world.agent()
    assert agent.call("factorial", 5).text == "120"
    assert agent.workshop.test(agent.begin(), "factorial").tool
    assert [version.number for version in agent.registry.history.versions("factorial")] == [1, 2]
    assert agent.grants.stored("get_weather") == ("network:wttr.in",)
    assert [rule.text for rule in agent.rulebook.rules()] == [
        "Answer in one sentence.",
        SECOND_RULE[home.name],
    ]
    assert len(agent.rulebook.record().changes) == 3
    (chat,) = agent.chats.all()
    assert len(list(chat.events())) == len(chat.path.read_bytes().splitlines())
    assert stored(world.home) == before and not world.seen(Notice)
    agent.resume()
    assert agent.run("factorial of 6").answer == "720"


def test_the_jobs_and_tools_that_use_tools_of_0_2_open_whole(world):
    shutil.copytree(FIXTURES / "home-0.2", world.home, dirs_exist_ok=True)
    assert world.cli("tools", "call", "pairs", "n=6").stdout == "15\n"
    assert "pairs(n=5)" in world.cli("jobs", "list").stdout
    assert "10" in world.cli("jobs", "log", "weekly").stdout
    assert "1 April" in world.cli("chats", "show").stdout
