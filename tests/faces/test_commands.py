import json
import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from outgrow import limits, paths
from tests.support.model_server import KEY, ModelServer, stall
from tests.support.world import FACTORIAL, FACTORIAL_TESTS, echo

NO_KEY = {"GEMINI_API_KEY": ""}


def script(world, name, *arguments, **options):
    command = [sys.executable, paths.checkout() / name, *arguments]
    return subprocess.run(
        command, cwd=world.workspace, env=world.env, capture_output=True, text=True, **options
    )


def start(world, *arguments, **options):
    command = [sys.executable, "-m", "outgrow", *arguments]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=world.workspace, env=world.env, text=True, **pipes | options)


def test_the_main_job_runs_within_the_free_quotas_and_survives_a_restart(world):
    world.server.quotas, world.server.count_tokens = (
        ModelServer(quotas=True).quotas,
        lambda text: len(text) // 4,
    )
    world.script(
        "[CREATE_TOOL: factorial of n]", "[TOOL: factorial(10)]", echo, "[TOOL: factorial(10)]", echo
    )
    world.script(coder=[FACTORIAL], tester=[FACTORIAL_TESTS])
    first, second = (
        script(world, "main.py", input="what is the factorial of 10?\nquit\nignored\n") for _ in "12"
    )
    assert first.stdout.startswith(
        "Self-Extending Agent ready. Type 'quit' to exit.\nLoaded 21 tools: datetime_now"
    )
    assert "Loaded 22 tools: factorial, " in second.stdout
    assert "3628800" in first.stdout and "3628800" in second.stdout
    assert [request.model[:6] for request in world.server.requests[:3]] == ["gemma-", "gemini", "gemini"]
    assert len(world.asked("coder")) == 1


def test_the_root_scripts_build_and_call(world):
    world.script(coder=[FACTORIAL], tester=[FACTORIAL_TESTS])
    assert script(world, "tool_coder.py", "factorial of n").stdout.startswith("factorial(n: int)")
    called = script(world, "tool_registry.py", "call", "factorial", "n=10")
    assert (called.stdout, called.stderr) == ("3628800\n", "")
    listed = world.cli("tools", "list", env=NO_KEY).stdout
    assert (
        "factorial(n: int) -> int" in listed and "version 1, tested, no grants, 1 call, 0 failures" in listed
    )
    assert FACTORIAL in world.cli("tools", "show", "factorial").stdout
    assert "factorial(" in world.cli("tools", "search", "whole", "numbers").stdout


def test_shell_arguments_keep_their_type(world):
    world.tool("show", "text: str, items: list, free=None", "return repr((text, items, free))")
    assert (
        world.cli("tools", "call", "show", "text=007", "items=[1]", "free=-2").stdout == "('007', [1], -2)\n"
    )
    assert world.cli("tools", "call", "show", "nope=1").returncode == 2


def test_a_first_run_writes_only_five_keys_and_the_checkouts_config_has_the_same(world):
    world.cli(input="")
    assert list(world.config) == ["system_prompt", "verbosity", "auto_extend", "interaction_count", "rules"]
    assert world.config.keys() <= json.loads((paths.checkout() / "config.json").read_text()).keys()


def test_only_the_answer_goes_to_stdout_and_the_program_says_what_ran(world):
    world.script("I have saved the file.", 'Looking. [TOOL: read_file("no.txt")]', "It went well.")
    claimed, failed = world.cli("run", "save it"), world.cli("run", "read it")
    assert (claimed.stdout, failed.stdout) == ("I have saved the file.\n", "It went well.\n")
    assert "No tool ran." in claimed.stderr and "Ran read_file (failed)." in failed.stderr


@pytest.mark.parametrize(
    ("replies", "flags", "status", "code"),
    [
        (["fine"], [], "success", 0),
        (['[TOOL: read_file("no")]', "fine"], ["--strict"], "error", 1),
        (['[TOOL: list_files("no")]', "[TOOL: list_files()]", "fine"], ["--strict"], "success", 0),
        (["[TOOL: list_files()]"], ["--max-steps", "1"], "budget_exhausted", 3),
        (["[TOOL: list_files()]"] * 3, [], "guardrail_tripped", 4),
        (['[TOOL: run_bash("touch a")]'], [], "human_handoff", 5),
    ],
)
def test_each_ending_has_its_status_exit_code_and_trace(world, replies, flags, status, code):
    world.script(*replies)
    done = world.cli("run", "--json", *flags, "go")
    result = json.loads(done.stdout)
    assert (result["status"], done.returncode, result["steps"]) == (status, code, len(replies))
    assert result.keys() == {"status", "answer", "steps", "tokens", "cost_usd", "trace_id", "calls"} | (
        {"reason"} if code else set()
    )
    assert status in world.cli("trace", result["trace_id"]).stdout.splitlines()[-1]


@pytest.mark.parametrize(
    "arguments", [["run"], ["run", " "], ["run", "--allow", "all", "x"], ["nonsense"], ["build"]]
)
def test_wrong_usage_exits_with_two(world, arguments):
    assert world.cli(*arguments).returncode == 2


def test_an_interrupt_exits_with_130(world):
    asked = threading.Event()
    world.script(lambda request: asked.set() or stall())
    with start(world, "run", "go") as process:
        assert asked.wait(30)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130


def test_no_key_is_one_message_with_the_remedy(world):
    world.file(".env", f"GEMINI_API_KEY={KEY}")  # the workspace's is never read
    done = world.cli("run", "hi", env=NO_KEY)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "GEMINI_API_KEY" in done.stderr


@pytest.mark.parametrize(
    "line", ["\ufeffGEMINI_API_KEY={}\r\n", "export GEMINI_API_KEY = '{}' # mine\n", 'GOOGLE_API_KEY=" {} "']
)
def test_env_and_config_work_however_they_were_saved(world, line):
    (world.home / ".env").write_bytes(line.format(KEY).encode())
    (world.home / "config.json").write_bytes(
        '\ufeff{\r\n"system_prompt": "Grüß 语",\r\n"mine": {"a": 1}\r\n}'.encode()
    )
    world.script("hello")
    assert world.cli("run", "hi", env=NO_KEY).stdout == "hello\n"
    assert "Grüß 语" in world.asked()[0].system
    assert world.config == {"system_prompt": "Grüß 语", "mine": {"a": 1}, "interaction_count": 1}


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b'{\n  "verbosity": "quiet"\n  "a": 1}', "line 3, column 3"),
        (b'{"budget": {"steps": "many"}}', "`$.budget.steps`"),
        (b"[]", "Expected `object`"),
        (b'{"mcpServers": {"a": {}, "b": {"env": {"O": "", "P": null}}}}', "mcpServers.b.env.P"),
        ("{}".encode("utf-16"), "not UTF-8"),
        (b"[" * 500_000, "too deep"),
        (b" " * (limits.CONFIG_SIZE + 1), "larger than the limit"),
        (rb'{"system_prompt": "\ud800"}', "not valid"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_config_is_explained_and_left_alone(world, content, said):
    path = world.home / "config.json"
    path.write_bytes(content)
    done = world.cli("run", "--json", "hi")
    assert json.loads(done.stdout)["status"] == "error"
    assert "config.json" in done.stderr and said in done.stderr
    assert path.read_bytes() == content


def test_a_chat_is_private_and_goes_on_where_it_stopped(world):
    world.script("Hello, Ada.", "Other.", "Ada.", "Still Ada.")
    world.cli(input="I am Ada\nclear\nsomething else\n")
    first = world.cli("chats", "list").stdout.splitlines()[1].split()[0]
    world.cli("--resume", first, input="who am I?\n")
    world.cli("--continue", input="and now?\n")
    assert [text for _, text in world.asked()[-1].messages] == [
        "I am Ada",
        "Hello, Ada.",
        "who am I?",
        "Ada.",
        "and now?",
    ]
    assert "You: and now?\nStill Ada." in world.cli("chats", "show", first).stdout
    assert {path.stat().st_mode & 0o777 for path in world.home.glob("chats/*")} == {0o600}
    assert world.cli("--resume", "nope", input="").returncode == 1


def test_after_a_kill_the_unfinished_call_is_reported_and_not_rerun(world):
    world.tool(
        "slow",
        "",
        "import time\nprint(1, file=open('ran', 'a'), flush=True)\ntime.sleep(9)",
        permissions={"write": True},
    )
    world.script("[TOOL: slow()]", "I see.")
    with start(world, "run", "--allow", "write", "go") as process:
        while not any(b"CallStarted" in chat.read_bytes() for chat in world.home.glob("chats/*")):
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    with next(world.home.glob("chats/*")).open("ab") as chat:
        chat.write(b'{"event":"Notice","te')
    resumed = world.cli("--continue", "--allow", "write", input="what happened?\n")
    assert "slow was cut short" in resumed.stderr and resumed.stdout.endswith("I see.\n")
    assert "stopped during this call" in world.asked()[-1].text
    assert not (world.workspace / "ran").exists()
    assert "what happened?" in world.cli("trace").stdout


def test_escape_sequences_are_harmless_in_a_pipe_and_exact_in_json(world):
    nasty = "\x1b]0;title\x07\x1b[2J\rgone\u202e"
    world.tool("nasty", "", f"return {nasty!r}")
    world.script("[TOOL: nasty()]", nasty)
    runs = [
        world.cli(*each, text=False)
        for each in (["run", "go"], ["trace", "--full"], ["chats", "show"], ["tools", "call", "nasty"])
    ]
    for done in runs:
        assert rb"\x1b[2J\rgone\u202e" in done.stdout and b"\x1b" not in done.stdout + done.stderr
    assert json.loads(world.cli("tools", "call", "nasty", "--json").stdout) == nasty


def test_an_ascii_locale_gives_no_traceback(world):
    world.script("Grüß 语")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert world.cli("run", "é", env=ascii_only).stdout == "Gr\\xfc\\xdf \\u8bed\n"
    assert world.cli("trace", env=ascii_only).returncode == 0


def test_a_reader_that_leaves_early_gets_no_traceback(world):
    reading, writing = os.pipe()
    os.close(reading)
    with start(world, "tools", "list", stdout=writing) as process:
        assert process.stderr.read() == ""
    os.close(writing)


def test_doctor_checks_each_part_and_gives_remedies(world):
    world.otherwise["orchestrator"] = "ok"
    healthy, keyless = world.cli("doctor"), world.cli("doctor", env=NO_KEY)
    assert (
        healthy.returncode == 0 and "ok    sandbox" in healthy.stdout and "virtualisation" in healthy.stdout
    )
    assert keyless.returncode == 1 and "GEMINI_API_KEY" in keyless.stdout


def test_without_bubblewrap_no_generated_code_runs_or_is_written(world):
    world.script("[CREATE_TOOL: factorial]")
    done = world.cli("run", "10!", env={"PATH": str(world.workspace)})
    assert done.returncode == 1 and "bubblewrap" in done.stderr
    assert not world.asked("coder")


def test_the_demo_needs_no_key_says_that_it_is_scripted_and_leaves_nothing(world):
    done = world.cli(
        "demo", env=NO_KEY, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, capture_output=False
    )
    expected = [
        "scripted",
        "it failed 3 of 5",
        "It is 3628800.",
        "hidden",
        "Remembered in",
        "1,307,674",
        "Refused to",
        "Routed to",
        "Deletes 2 files",
        "holds 2026-01.log",
        "holds 2025-11.log, 2025-12.log, 2026-01.log",
    ]
    assert [done.stdout.index(text) for text in expected] == sorted(
        done.stdout.index(text) for text in expected
    )
    assert (done.returncode, world.server.requests, [path.name for path in world.home.rglob("*")]) == (
        0,
        [],
        ["tools"],
    )


def test_the_shell_completes_commands_and_tool_names(world):
    world.tool("fancy", "", "return 1")
    env = {"_OUTGROW_COMPLETE": "bash_complete", "COMP_WORDS": "outgrow tools call fa", "COMP_CWORD": "3"}
    assert world.cli(env=env).stdout == "plain,fancy\n"


def test_a_dry_runs_json_lists_what_each_call_would_change_and_its_chat_opens_again(world):
    old = world.file("a", "1")
    world.script("[TOOL: run_bash('ls')]", r"""[TOOL: run_bash("mv a $'b\\xff'")]""", "Done.")
    looked, moved = json.loads(world.cli("run", "--dry-run", "--json", "go").stdout)["calls"]
    (change,) = moved["discarded"]
    assert change.pop("path").startswith(f"{world.workspace}/b")
    assert change == {"verb": "moves", "source": str(old)} and "discarded" not in looked and old.exists()
    assert "Done." in world.cli("chats", "show").stdout


def test_changes_that_were_made_are_not_listed_as_discarded(world):
    world.script("[TOOL: write_file('a', '')]", "Done.")
    (call,) = json.loads(world.cli("run", "--allow", "write", "--json", "go").stdout)["calls"]
    assert call["ok"] and "discarded" not in call


def test_help_loads_nothing_that_only_work_needs(world):
    command = [sys.executable, "-X", "importtime", "-m", "outgrow", "--help"]
    listed = subprocess.run(command, env=world.env, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in listed.splitlines()}
    assert "click" in loaded and not loaded & {"msgspec", "hashlib", "outgrow.events", "outgrow.agent"}
