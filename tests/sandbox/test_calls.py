import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from outgrow import limits
from outgrow.sandbox import Task
from tests.support.processes import children, until


@pytest.mark.parametrize(
    ("expression", "text", "value"),
    [
        ("'é\\n'", "é\n", None),
        ("{'é': (1, None)}", '{"é": [1, null]}', {"é": [1, None]}),
        ("None", "null", None),
        ("{3}", "[3]", [3]),
        ("float('nan')", "nan", None),
        ("b'\\xff'", "b'\\xff'", None),
        ("'\\udc80'", "\\udc80", None),
        ("(n for n in range(2))", "[0, 1]", [0, 1]),
        ("2**70", str(2**70), 2**70),
    ],
)
def test_a_result_comes_back_as_text_and_where_possible_as_a_value(run, expression, text, value):
    outcome = run(f"return {expression}")
    assert (outcome.failure, outcome.text, outcome.value) == ("", text, value)


def test_a_number_of_any_length_comes_back(run):
    assert run("return 10**5000").text == "1" + "0" * 5000


def test_arguments_arrive_exactly(sandbox):
    args, kwargs = ((1,), {2}, b"3", {4: 5j}, "x" * 1_000_000), {"key": None}
    task = Task(
        source="def f(*args, **kwargs): return repr((args, kwargs))", function="f", args=args, kwargs=kwargs
    )
    assert sandbox.run(task).text == repr((args, kwargs))


@pytest.mark.parametrize("ending", ["return [1]", "yield 1"])
def test_async_functions_are_awaited(sandbox, ending):
    source = f"import asyncio\nasync def tool_func():\n    await asyncio.sleep(0)\n    {ending}"
    assert sandbox.run(Task(source=source)).value == [1]


def test_dataclasses_and_process_pools_work(sandbox):
    source = """
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
@dataclass
class Box:
    size: "int"
def tool_func():
    with ProcessPoolExecutor(2) as pool:
        return [box.size for box in pool.map(Box, [1, 2])]
"""
    assert sandbox.run(Task(source=source)).value == [1, 2]


def test_an_exception_is_reported_as_the_tools_own_fault(run):
    outcome = run("import json\nreturn json.loads('{')")
    assert outcome.failure == "raised"
    assert "JSONDecodeError" in outcome.text


def test_a_missing_file_is_not_the_tools_fault(run):
    assert run("open('absent.csv')").failure == "missing"
    assert run("open('/nowhere/absent.csv')").failure == "missing"


def test_what_is_printed_is_kept_apart_from_the_result(run):
    outcome = run(
        "print('a'); print('b', file=sys.stderr); os.system('echo c'); print('d', end=''); return 1"
    )
    assert (outcome.text, outcome.printed) == ("1", "a\nb\nc\nd")


@pytest.mark.parametrize(
    ("body", "failure", "words"),
    [
        ("sys.exit(0)", "raised", "SystemExit"),
        ("os._exit(0)", "crashed", "status 0"),
        ("os.kill(os.getpid(), signal.SIGSEGV)", "crashed", "Segmentation fault"),
        ("input()", "raised", "EOFError"),
        ("os.chdir('/usr'); os.environ['LEFT'] = '1'; return 'moved'", "", "moved"),
        ("os.fork(); return 'once'", "", "once"),
        ("os.closerange(0, 64)", "crashed", "no result"),
        ("return (", "raised", "SyntaxError"),
    ],
)
def test_a_misbehaving_tool_leaves_the_next_call_unaffected(run, workspace, body, failure, words):
    outcome = run(body)
    assert outcome.failure == failure
    assert words in outcome.text
    assert run("return [os.getcwd(), os.getenv('LEFT')]").value == [str(workspace), None]


def test_code_that_acts_when_imported_is_confined_too(sandbox, workspace):
    assert sandbox.run(Task(source="open('made', 'w')")).needs == ("write",)
    assert sandbox.run(Task(source="while True: pass", timeout=0.1)).failure == "limit"
    assert not any(workspace.iterdir())


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("bytearray(3 << 30)", "MiB of memory"),
        ("for _ in range(100): print('x' * 1_000_000)", "MiB of output"),
        ("return 'x' * 20_000_000", "MiB of output"),
        ("for _ in range(200): os.posix_spawn('/bin/sleep', ['sleep', '9'], {})", "128 processes"),
    ],
)
def test_a_limit_stops_the_call_and_is_named(run, body, words):
    outcome = run(body)
    assert outcome.failure == "limit"
    assert words in outcome.text
    assert len(outcome.printed) <= limits.TOOL_OUTPUT + limits.MIB
    assert run("return 1").value == 1


def test_the_time_limit_keeps_what_was_printed(run, spend):
    body = "print('begun')\nwhile True: pass"
    outcome = run(body, timeout=0.5, watch=lambda printed: printed.endswith(b"\n") and spend(0.6))
    assert (outcome.failure, outcome.printed) == ("limit", "begun\n")
    assert "0.5 s" in outcome.text


@pytest.mark.parametrize(
    ("limit", "body", "words"),
    [
        ("TOOL_MEMORY", "os.fork(); os.fork(); held = b'x' * (30 << 20); time.sleep(9)", "64 MiB of memory"),
        ("TOOL_MEMORY", "sys.held = []\nfor n in range(9**7): sys.held.append([n])", "64 MiB of memory"),
        (
            "TOOL_SCRATCH_SIZE",
            "for n in range(80): Path(f'/tmp/{n}').write_bytes(bytes(1 << 20))",
            "temporary",
        ),
    ],
)
def test_memory_and_temporary_files_are_counted_for_the_whole_call(run, monkeypatch, limit, body, words):
    monkeypatch.setattr(limits, limit, 64 * limits.MIB)
    outcome = run(body)
    assert outcome.failure == "limit"
    assert words in outcome.text


def test_no_process_outlives_its_call(run, tmp_path, running):
    marker = f"{tmp_path}/server"
    body = f"subprocess.Popen(['{marker}', '60'], executable='/bin/sleep', start_new_session=True); return 1"
    assert run(body).value == 1
    assert not [line for line in running() if marker.encode() in line]


def test_temporary_files_and_the_private_home_do_not_carry_over(run):
    made = run("""
        for folder in ('/tmp', '/dev/shm', Path.home()):
            Path(folder, 'note').write_text('x')
        os.makedirs('/tmp/locked/deep'); os.chmod('/tmp/locked', 0)
    """)
    assert tuple(made.discarded) == ("/dev/shm/note", "~/note", "/tmp/note")
    assert (
        run("return [p for p in ('/tmp/note', '/tmp/locked', '/dev/shm/note') if Path(p).exists()]").value
        == []
    )
    assert run("return Path.home().joinpath('note').exists()").value is False


def test_clearing_up_never_reaches_the_workspace(run, workspace, put):
    put(workspace / "folder/kept")
    run(f"os.symlink({str(workspace)!r}, '/tmp/link')", write=True)
    assert run("return open('folder/kept').read()", write=True).text == "s3cret"


@pytest.mark.parametrize(
    "change",
    [
        "resource.prlimit(1, resource.RLIMIT_NOFILE, (64, 64))",
        "os.setpriority(os.PRIO_PROCESS, 1, 19)",
        "os.chmod('/tmp', 0o500)",
        "[os.kill(1, number) for number in (signal.SIGKILL, signal.SIGSTOP, signal.SIGINT)]",
    ],
)
def test_a_call_cannot_change_what_a_later_one_starts_with(run, change):
    look = "import resource; return [resource.getrlimit(7), os.nice(0), os.stat('/tmp').st_mode]"
    before = run(look).value
    assert run(f"import resource; {change}").failure == ""
    assert run(look).value == before


def test_a_call_has_no_privileges_and_cannot_read_the_worker(run):
    status = dict(
        line.split(":\t") for line in run("return open('/proc/self/status').read()").text.splitlines()
    )
    assert {int(status[name], 16) for name in ("CapEff", "CapPrm", "CapBnd", "CapAmb")} == {0}
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    assert "PermissionError" in run("open('/proc/1/mem', 'rb')").text
    assert run("return [name for name in os.listdir('/proc') if name.isdigit()]").text.count(",") == 1
    assert (
        run("return [bool(os.statvfs(p).f_flag & os.ST_RDONLY) for p in ('/proc', '/dev')]").value
        == [True] * 2
    )
    assert run("return os.getuid() != 0 or bool(os.statvfs('/dev/null').f_flag & os.ST_RDONLY)").value is True


def test_a_secret_reaches_only_the_call_that_was_given_it(run):
    assert run("return os.environ['TOKEN']", secrets={"TOKEN": "t0ken"}).text == "t0ken"
    assert "t0ken" not in run("return repr(os.environ) + open('/proc/self/environ').read()").text


def test_state_lasts_and_belongs_to_one_tool(run, home):
    mine, other = home.state / "tools/mine", home.state / "tools/other"
    run("Path(os.environ['TOOL_STATE'], 'count').write_text('1')", state=mine)
    assert run("return Path(os.environ['TOOL_STATE'], 'count').read_text()", state=mine).text == "1"
    assert run(f"open('{mine}/count')", state=other).failure == "denied"


def test_only_a_jobs_own_packages_can_be_imported(run, home, put):
    folder = put(home.state / "packages/one/extra.py", "ANSWER = 42").parent
    assert run("import extra; return extra.ANSWER", packages=(folder,)).value == 42
    for name in ("extra", "msgspec", "outgrow", "pytest"):
        assert "ModuleNotFoundError" in run(f"import {name}").text


def test_a_worker_is_reused_even_after_the_thread_that_started_it_ends(sandbox, run):
    sandbox.warm()
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(run, "return os.getpid()").result().value
    assert run("return os.getpid()").value == first + 1


def test_two_threads_run_at_once(run):
    def meet(mine, other):
        return run(
            f"Path('{mine}').touch()\nwhile not Path('{other}').exists(): time.sleep(0.005)", write=True
        )

    with ThreadPoolExecutor(2) as pool:
        assert [outcome.failure for outcome in pool.map(meet, "ab", "ba")] == ["", ""]


def test_workers_are_bounded_and_end_on_close(sandbox, run, home, running, monkeypatch):
    monkeypatch.setattr(limits, "WARM_WORKERS", 2)
    descriptors = len(os.listdir("/proc/self/fd"))  # noqa: PTH208
    for name in "abcd":
        run("pass", state=home.state / name)
    assert len([line for line in running() if b"--unshare-all" in line]) == 2
    sandbox.close()
    assert not running()
    assert len(os.listdir("/proc/self/fd")) <= descriptors  # noqa: PTH208


def test_ctrl_c_ends_the_call_and_the_next_one_works(run, workspace, running):
    def interrupt():
        until((workspace / "begun").exists)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt).start()
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        run("Path('begun').touch(); time.sleep(60)", write=True, timeout=60)
    signal.signal(signal.SIGINT, before)
    assert not running()
    assert run("return 1", write=True).value == 1


def test_workers_die_with_a_killed_agent(home, workspace, running):
    script = f"""
from pathlib import Path
from outgrow.paths import Home
from outgrow.sandbox import Task, Sandbox
sandbox = Sandbox(Home("{home.root}"), Path("{workspace}"), Path("{home.state}/attachments"))
sandbox.check()
sandbox.run(Task(source="import time; open('begun', 'w'); time.sleep(60)", write=True, timeout=60))
"""
    with subprocess.Popen([sys.executable, "-c", script]) as agent:
        until((workspace / "begun").exists)
        assert len(running()) > 2
        agent.kill()
    until(lambda: not running())


def test_a_call_that_was_forked_ahead_sees_the_workspace_as_it_is_now(run, workspace, put):
    look = "return [Path(name).read_text() if os.path.exists(name) else None for name in ('a', 'b')]"
    put(workspace / "a", "old")
    assert run(look).value == ["old", None]
    put(workspace / "a", "new")
    put(workspace / "b", "born")
    assert run(look).value == ["new", "born"]


def test_a_waiting_child_that_was_killed_costs_no_call(run):
    others = set(children(os.getpid()))
    assert run("return 1").value == 1
    (bubblewrap,) = set(children(os.getpid())) - others
    (worker,) = children(bubblewrap)
    while not (waiting := children(worker)):
        time.sleep(0.01)
    os.kill(waiting[0], signal.SIGKILL)
    while Path(f"/proc/{waiting[0]}/stat").read_text().rpartition(") ")[2][0] != "Z":
        time.sleep(0.01)
    assert run("return 2").value == 2
