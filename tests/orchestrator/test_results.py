"""What the model is shown of results, what reaches the user, and how a request ends."""

import io
import re

import pytest

from outgrow.events import Notice, TextStreamed
from tests.support.model_script import picture
from tests.support.world import echo, script

ROWS = "".join(f"row {n};{n * 3}\n" for n in range(1000))


def test_a_long_result_reaches_the_user_whole_without_being_retyped(world):
    world.tool("rows", "", f"print({ROWS!r}, end='')")
    result = world.run("[TOOL: rows()]", "Here they are:\n[SHOW]")
    assert result.answer == f"Here they are:\n{ROWS}"
    assert "row 500;1500" in "".join(event.text for event in world.seen(TextStreamed))
    assert "1,001 lines" in world.asked()[1].last and len(world.asked()[1].last) < 2000


def test_long_data_is_described_by_its_keys_and_counts(world):
    world.tool("orders", "", "return {'orders': [{'id': n, 'total': 5} for n in range(900)], 'next': None}")
    assert "{orders: 900 items of {id, total}, next}" in world.run("[TOOL: orders()]", echo).answer


def test_the_one_failure_in_a_long_output_is_shown(world):
    command = (
        "seq -f 'case %g passed' 1499; echo 'case 1500 FAILED: no disk'; seq -f 'case %g passed' 1501 3000"
    )
    assert "FAILED: no disk" in world.run(f"[TOOL: run_bash({command!r})]", echo, allow="shell").answer


def test_what_a_tool_prints_beside_its_result_is_not_lost(world):
    world.tool("total", "", "print('skipped 3 rows')\nreturn 5")
    assert "skipped 3 rows" in world.run("[TOOL: total()]", echo).answer
    called = world.cli("tools", "call", "total")
    assert (called.stdout, called.stderr) == ("5\n", "skipped 3 rows\n")


def test_a_stored_result_outlasts_a_restart_and_piped_input_does_not(world):
    world.script(script(f"print({ROWS!r}, end='')"), "Done.")
    world.cli("run", "list them", input="piped")
    path = re.search(r"in the file (\S+),", world.asked()[1].last)[1]
    assert [each.name for each in world.home.glob("state/attachments/*/*")] == ["result-2.txt"]
    world.script(
        script(f"len(open({path!r}).readlines())"), lambda asked: f"{asked.last}\n[SHOW result-2.txt]"
    )
    assert world.cli("--continue", "run", "again").stdout == f"[RESULT run_python] 1000\n{ROWS}\n"


def test_a_long_result_holds_no_half_of_a_secret(world, monkeypatch):
    monkeypatch.setenv("TOKEN", "q" * 41)
    world.tool(
        "leaky",
        "",
        "import os\nprint(os.environ['TOKEN'] * 1000)\nreturn 1",
        permissions={"secrets": ["TOKEN"]},
    )
    assert "qq" not in world.run("[TOOL: leaky()]", "[SHOW result-1.txt]", allow="secret:TOKEN").answer
    assert "qq" not in world.asked()[1].text


@pytest.mark.parametrize("model", ["gemma-4-26b-a4b-it", "openai:gpt", "ollama:gemma4"])
def test_an_image_reaches_the_model_however_it_comes(world, model):
    world.file("shot.png", picture().content)
    world.tool("draw", "", f"return {picture().content!r}")
    world.run("A dot.", request="What is in @shot.png?", model=model)
    world.script("A dot.")
    world.agent(model=model).run("What is this?", attach=io.BytesIO(picture().content))
    for tag in ('[TOOL: read_file("shot.png")]', "[TOOL: draw()]"):
        world.run(tag, "A dot.", request="What is in shot.png?", model=model)
    assert [len(request.images) for request in world.asked()] == [1, 1, 0, 1, 0, 1]


def test_a_missing_attachment_is_noticed(world):
    world.run("ok", request="ask @anna about @missing.txt")
    assert ["@missing.txt" in notice.text for notice in world.seen(Notice)] == [True]
    assert "not attached" in world.asked()[0].last


def test_the_model_is_told_of_a_named_file_that_is_not_there(world):
    world.run("ok", request="total october.csv, as example.com does")
    assert "There is no october.csv" in world.asked()[0].last and "no example" not in world.asked()[0].last


def test_a_name_that_is_an_example_is_not_reported_as_missing(world):
    world.file("scans/7.3.2025.pdf", "")
    world.run("ok", request="rename those in scans/ like 2025-03-07.pdf")
    assert "scans: folder" in world.asked()[0].last and "There is no" not in world.asked()[0].last


def test_continuing_in_a_folder_with_no_chat_starts_a_new_one(world, tmp_path):
    world.run("ok", request="something private")
    world.script("hello")
    done = world.cli("--continue", "run", "hi", cwd=tmp_path)
    assert done.returncode == 0 and "no earlier chat" in done.stderr
    assert "private" not in world.asked()[1].text


def test_the_history_keeps_tags_whole_and_marks_what_it_leaves_out(world):
    agent = world.agent()
    short, long = (script(f"# {'word ' * size}\n1") for size in (100, 4000))
    for replies in ([short, "One."], [long, "Fixed and committed."], ["Hello."], ["Bye."]):
        world.script(*replies)
        agent.run("go on")
    history = world.asked()[-1].messages
    assert ("model", short) in history
    before = history[history.index(("model", "Fixed and committed.")) - 1][1]
    assert "Left out here: 1 call" in before and "run_python(" in before
    assert not any("characters cut" in text for role, text in history if role == "model")


@pytest.mark.parametrize(
    ("tags", "status"),
    [
        (['[TOOL: report("march.csv")]'], "error"),
        ([script("1 / 0")], "error"),
        (['[TOOL: give_up("No data.")]'], "error"),
        ([script("1 / 0"), script("1")], "success"),
        (['[TOOL: read_file("march.csv")]'], "success"),
        (['[TOOL: run_bash("false")]'], "success"),
        (['[TOOL: fetch_url("http://down.test/")]'], "success"),
    ],
)
def test_a_request_whose_last_attempt_failed_is_an_error_with_its_answer(world, tags, status):
    world.tool("report", "path: str", "return open(path).read()")
    result = world.run(*tags, "No data.", allow="shell,network:down.test")
    assert (result.status, result.answer) == (status, "No data.")


@pytest.mark.parametrize("arguments", [("run", "the report"), ()], ids=["run", "piped chat"])
def test_a_report_with_no_input_exits_with_1(world, arguments):
    world.tool("report", "", "return open('march.csv').read()")
    world.script("[TOOL: report()]", "There is no march.csv.", "Hello.")
    done = world.cli(*arguments, input=None if arguments else "the report\nhi\n")
    assert done.returncode == 1 and "There is no march.csv." in done.stdout


def test_the_prompt_says_the_date_the_folder_and_what_the_sandbox_shows(world):
    world.run("ok")
    system = world.asked()[0].system
    assert re.search(r"Today is \w+ \d{4}-\d\d-\d\d", system)
    assert str(world.workspace) in system and "sandbox" in system


def test_what_a_script_printed_is_shown_though_its_last_line_has_a_value(world):
    assert world.run(script("import sys\nsys.stdout.write('a,b\\n')"), "[SHOW]").answer.startswith("a,b\n")


def test_a_script_may_end_with_exit(world):
    result = world.run(script("print('early')\nexit()\nprint('late')"), "[SHOW]")
    assert (result.status, result.answer.strip()) == ("success", "early")
