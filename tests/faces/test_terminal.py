import os
import re
import signal
from pathlib import Path

import pytest

from tests.support.model_server import KEY, dropped, per_minute_429, stall
from tests.support.world import echo


def test_a_pasted_block_is_one_message_and_lines_can_be_typed_too(world, open_chat):
    block = "\n".join(f"line {n}" for n in range(200))
    world.script("First.", "Second.")
    chat = open_chat()
    chat.say("\x1b[200~" + block.replace("\n", "\r") + "\x1b[201~")
    chat.see("First.")
    chat.say("one\\\rtwo\x1b\rthree")
    chat.see("Second.")
    assert [request.last for request in world.asked()] == [block, "one\ntwo\nthree"]


def test_markup_is_printed_as_it_is_and_markdown_is_rendered(world, open_chat):
    world.tool("styled", "", "return '[/red] [bold]x'")
    world.script(
        "[TOOL: styled()]",
        "Use [/red] or [bold] with List<int> :smile: 2*3*4 __init__.py a\\_b\n"
        "and **this**.\n\n```python\nx = 1\n```",
    )
    chat = open_chat()
    chat.say("[/red]")
    chat.see("Ran styled.")
    assert "-> [/red] [bold]x" in chat.text
    assert "Use [/red] or [bold] with List<int> :smile: 2*3*4 __init__.py a\\_b\nand this." in chat.text
    assert chat.text.count("x = 1") == 1 and "```" not in chat.text


def test_escape_sequences_are_shown_and_what_is_approved_is_what_runs(world, open_chat):
    command = "echo shown > out.txt #\x1b[2K\recho harmless"
    world.script(f"[TOOL: run_bash({command!r})]", "Done \x1b]0;owned\x07")
    chat = open_chat()
    chat.say("go")
    chat.see("[y] once")
    assert r"echo shown > out.txt #\x1b[2K\recho harmless" in chat.text
    assert not (world.workspace / "out.txt").exists()
    chat.type("y\r")
    chat.see(r"Done \x1b]0;owned\x07")
    assert (chat.screen.title, (world.workspace / "out.txt").read_text()) == ("", "shown\n")


def test_the_code_is_one_key_away_and_typing_ahead_approves_nothing(world, open_chat):
    body = (
        "import time\nwhile not open('go').read(): time.sleep(0.05)\nreturn open('out', 'w').write('marker')"
    )
    world.tool("saver", "", body, permissions={"write": True}, timeout=60)
    world.file("go", "")
    world.script("[TOOL: saver()]", echo)
    chat = open_chat()
    chat.say("go")
    chat.see("saver() (")
    chat.type("a\r")
    chat.see("You: a")
    world.file("go", "now")
    chat.see("[v] view the code")
    chat.type("v\r")
    chat.see(lambda: "write('marker')" in chat.text and chat.text.count("[v] view") == 2)
    chat.type("n\r")
    chat.see("Ran saver (declined).")
    assert not (world.workspace / "out").exists()


@pytest.mark.parametrize(
    ("reply", "sign"),
    [
        (stall("Streaming so far"), "Streaming so far"),
        ("[TOOL: spin()]", "spin() ("),
        ("[TOOL: wait(200)]", "s left"),
        (per_minute_429(100), "s left"),
        ('[TOOL: run_bash("touch a")]', "[y] once"),
    ],
    ids=["reply", "tool", "wait", "quota", "question"],
)
def test_ctrl_c_returns_to_the_prompt_and_the_next_turn_is_normal(world, open_chat, reply, sign):
    world.tool("spin", "", "while True: pass", timeout=300)
    world.tool("fine", "", "return 'all well'")
    world.configure(models={"orchestrator": ["one"]})
    world.script(reply, "[TOOL: fine()]", echo)
    chat = open_chat()
    chat.say("go")
    chat.see(sign)
    chat.type("\x03")
    chat.see("Interrupted.")
    world.configure(models={"orchestrator": ["another"]})  # the first may still be out of quota
    chat.say("again")
    chat.see("Got: [RESULT fine] all well")
    chat.ready()
    chat.type("\x04")
    assert chat.end() == 0


@pytest.mark.parametrize(("reply", "sign"), [(stall("So far"), "So far"), (per_minute_429(100), "s left")])
def test_a_ctrl_c_that_misses_the_waiting_thread_still_ends_the_wait(world, open_chat, reply, sign):
    world.configure(models={"orchestrator": ["one"]})
    world.script(reply)
    chat = open_chat()
    chat.say("go")
    chat.see(sign)
    others = {int(task.name) for task in Path(f"/proc/{chat.process.pid}/task").iterdir()} - {
        chat.process.pid
    }
    os.kill(min(others), signal.SIGINT)
    chat.see("Interrupted.")


def test_a_reply_that_broke_off_is_taken_off_the_screen(world, open_chat):
    world.script(dropped("Half a rep"), "A whole one.")
    chat = open_chat()
    chat.say("go")
    chat.see("No tool ran.")
    assert "Half a rep" not in chat.text and "A whole one." in chat.text


def test_a_narrow_colourless_terminal_is_plain_and_loses_no_words(world, open_chat):
    words = [f"word{n}" for n in range(40)]
    world.script(" ".join(words))
    chat = open_chat(env={"NO_COLOR": "1", "LANG": "C", "LC_ALL": "C"}, columns=40)
    chat.see("You:")
    chat.type("go\r")
    chat.see("No tool ran.")
    assert re.findall(r"word\d+", chat.text) == words
    assert not re.search(rb"\x1b\[(\d+;)*[349]\d[;m]", chat.raw)


def test_a_table_in_a_narrow_terminal_loses_no_digit(world, open_chat):
    world.script("| a | b | c | d |\n|-|-|-|-|\n" + "| 777777777777 " * 4 + "|")
    chat = open_chat(columns=40)
    chat.see("You:")
    chat.type("go\r")
    chat.see("No tool ran.")
    assert chat.text.count("7") == 48


def test_commands_tools_and_files_are_completed_and_history_is_searched(world, open_chat):
    world.tool("zebra_count", "", "return 'stripes'")
    world.file("notes.txt", "milk")
    world.script("One.", "Two.")
    chat = open_chat()
    chat.ready()
    for keys, completed in [("/too", "/tools"), (" ca", "/tools call"), (" zeb", "/tools call zebra_count")]:
        chat.type(keys + "\t")
        chat.see(f"You: {completed}")
    chat.type("\r")
    chat.see("stripes")
    chat.ready()
    chat.type("read @no\t")
    chat.see("read @notes.txt")
    chat.type("\r")
    chat.see("One.")
    chat.say("/help")
    chat.see("/rules")
    chat.say("quit")
    assert chat.end() == 0

    again = open_chat()
    again.ready()
    again.type("\x12read")
    again.see("read @notes.txt")
    again.type("\r\r")
    again.see("Two.")
    again.see(lambda: re.search(r"gemma-4-26b-a4b-it \| 2 tokens \| \$0.0000 \| .*tokens left", again.text))


def test_a_first_run_takes_a_key_checks_it_and_saves_it_privately(world, open_chat):
    world.script("Hello.")
    chat = open_chat(env={"GEMINI_API_KEY": "your-key-here"})
    chat.see("Choose 1, 2 or 3")
    assert "sent to Google" in chat.text
    for attempt, key in enumerate(("AIza-wrong-0123456789", KEY), start=1):
        chat.see(lambda attempt=attempt: chat.text.count("Choose 1") == attempt)
        assert not (world.home / ".env").exists()
        chat.type("1\r")
        chat.see(lambda attempt=attempt: chat.text.count("not shown") == attempt)
        chat.type(key + "\r")
    chat.say("hi")
    chat.see("Hello.")
    assert KEY.encode() not in chat.raw
    assert (world.home / ".env").stat().st_mode & 0o777 == 0o600


def test_a_first_run_can_pull_gemma_into_ollama(world, open_chat):
    world.server.installed = set()
    world.script("Hello.")
    chat = open_chat(env={"GEMINI_API_KEY": ""})
    chat.see("Choose 1, 2 or 3")
    chat.type("2\r")
    chat.say("hi")
    chat.see("Hello.")
    assert (world.asked()[0].api, world.config["models"]["coder"]) == ("ollama", ["ollama:gemma4:e4b-it-qat"])


def test_a_first_run_can_show_the_demo(open_chat):
    chat = open_chat(env={"GEMINI_API_KEY": ""})
    chat.see("Choose 1, 2 or 3")
    chat.type("3\r")
    assert chat.end() == 0
    assert "2432902008176640000" in chat.text
