"""What the terminal shows of replies, builds and changes."""

import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from outgrow.terminal.markdown import Rendered
from tests.support.world import FACTORIAL, FACTORIAL_TESTS, OFF_BY_ONE, script, suite

LITERAL = [
    "* * * * * backup.sh",
    "*/5 * * * * sync",
    "* * *",
    "*.pyc and *.log, find -name *test* or src/**/*.py and **/build/**",
    "f(*args, **kwargs) and g(**opts) is 2**3**4",
    "- 5 degrees\n+ 7 degrees\n> 9 rows",
    "3. third\n7. seventh\n2024. year",
    "# a comment in C #\n---\n    indented",
    "x=`date` ![chart](out.png) [a](b) <b> &amp; C:\\dir\\",
    "|a|b|\n|-|-|\n|ls | wc|2|",
    "SELECT `order` FROM `group`; echo `date`",
    "```python:src/app.py\npass\n```",
]


def rendered(text, width=200):
    console = Console(file=io.StringIO(), width=width, markup=False, emoji=False)
    console.print(Rendered(text), crop=False)
    return console.file.getvalue().rstrip()


def test_rendering_loses_no_character_that_matters(world, open_chat):
    world.script("\n\n".join(LITERAL))
    chat = open_chat(rows=50)
    chat.say("go")
    chat.see("No tool ran.")
    assert "\n\n".join(LITERAL) in chat.text


def test_bold_words_code_and_tables_are_rendered_and_items_hang():
    assert rendered("**Total:** run `ls *.py` (**`now`**)") == "Total: run `ls *.py` (`now`)"
    assert rendered("- one two three four", 14).split("\n") == ["- one two ", "  three four"]
    assert rendered("1. a\n   ```sh\n   ls\n   ```") == "1. a\nls"
    assert rendered(f"```make\n\t{'word ' * 9}end\n```", 20) == f"\t{'word ' * 9}end"
    assert "|" not in rendered("| a | b |\n|---|--:|\n| 1 | 2 |")


def test_a_table_too_wide_for_the_screen_keeps_its_figures_whole():
    table = "| id | date | total | paid |\n|---|---|---|---|\n| 140 | 2026-12-14 | 4,080.00 | 1,000.00 |"
    assert {"2026-12-14", "4,080.00"} <= set(rendered(table, 24).split())
    assert "|" not in rendered(table, 40)


@given(
    st.lists(st.sampled_from([*"ab7*_#>+-.|:\\[]()` \n", "**", "\n```", "\n|-|-|\n"])).map("".join),
    st.integers(20, 80),
)
def test_only_marks_can_go(text, width):
    def kept(shown):
        return sorted(re.sub(r"[\s*`|:\\─-]", "", shown))

    languages = re.sub(r"(?m)^[ ]*```+[^`\n]*$", "", text)
    assert len(kept(languages)) <= len(kept(rendered(text, width))) <= len(kept(text))
    if not re.search(r"\*\*|`|\|", text):
        assert "".join(rendered(text, width).split()) == "".join(text.split())


def test_a_repair_says_why_and_shows_its_diff(world, open_chat):
    world.build(FACTORIAL.replace("    product = 1", "    product = 1 // (n != 9)"))
    world.script("[TOOL: factorial(9)]", "Done.", coder=[FACTORIAL], tester=[suite("tool_func(9) == 362880")])
    chat = open_chat()
    chat.say("go")
    chat.see("Done.")
    assert "repairing factorial: it raised ZeroDivisionError" in chat.text
    assert "-    product = 1 // (n != 9)\n+    product = 1\n" in chat.text


def test_a_question_about_a_repair_says_what_is_wrong(world, open_chat):
    world.tool("mine", "", "return 1")
    world.script("[TOOL: repair_tool('mine', 'it counts staff too')]")
    chat = open_chat()
    chat.say("go")
    chat.see("mine: it counts staff too\nYou wrote or edited mine. May the agent repair it?")


def test_a_narrow_question_keeps_its_choices_whole_and_shows_each_kind_of_change(world, open_chat):
    for number in range(20):
        world.file(f"{number:02}.log", "text")
    world.script("[TOOL: run_bash('gzip *.log')]")
    chat = open_chat(columns=40)
    chat.say("go")
    chat.see("[v] view the code:")
    assert "deletes 14.log\ncreates 00.log.gz\n… and 24 more" in chat.text and "`/undo`" in chat.text
    assert all(choice in chat.text for choice in ("[a] always", "[r] no, because…", "[d] diff"))


def test_a_line_to_copy_is_not_broken(world, open_chat):
    fact = " ".join(["word"] * 20)
    world.script(f"[TOOL: remember({fact!r})]", "Done.")
    chat = open_chat(columns=40)
    chat.say("go")
    chat.see("Done.")
    assert f'"{fact}"'.encode() in chat.raw


def test_a_refused_build_says_why_in_one_plain_line(world, open_chat):
    world.otherwise |= {"coder": OFF_BY_ONE, "tester": FACTORIAL_TESTS}
    world.script("[CREATE_TOOL: factorial]", "It did not work.")
    chat = open_chat(columns=140)
    chat.say("go")
    chat.see("Ran the tool builder (failed).")
    assert re.search(r"No tool was kept: .* test_three: got 2, expected 6\n", chat.text)
    assert "assert" not in chat.text


@pytest.mark.parametrize("edit", ["edit_file('a.txt', '{}', '{}')", "run_bash('sed -i s/{}/{}/ a.txt')"])
def test_an_edit_that_needs_no_question_still_shows_its_diff(world, open_chat, edit):
    world.file("a.txt", "one\n")
    world.script(*(f"[TOOL: {edit.format(*pair)}]" for pair in (("one", "two"), ("two", "three"))), "Done.")
    chat = open_chat()
    chat.say("go")
    chat.see("[c] this chat")
    chat.type("c\r")
    chat.see("Done.")
    assert "-two\n+three" in chat.text and chat.text.count("[c] this chat") == 1


def test_a_file_that_was_made_is_a_link_and_its_name_stays_text(world, open_chat):
    name = "my chart\x1b]0;owned\x07;.svg"
    world.script(script(f"open({name!r}, 'w').write('<svg/>')"), "Done.")
    chat = open_chat("--allow", "shell,write")
    chat.say("go")
    chat.see("Ran run_python.")
    assert re.findall(rb"\x1b\]8;[^;]*;([^\x1b]+)\x1b\\", chat.raw) == [
        (world.workspace / name).as_uri().encode()
    ]
    assert rb"my chart\x1b]0;owned\x07;.svg" in chat.raw and b"\x1b]0;owned" not in chat.raw


def test_a_long_result_is_a_link(world, open_chat):
    world.script("[TOOL: run_bash('seq 5000')]", "Done.")
    chat = open_chat()
    chat.say("go")
    chat.see("    5000\n    All of it: result-1.txt")
    assert next(world.home.rglob("result-1.txt")).as_uri().encode() in chat.raw


def test_a_failed_example_of_the_users_says_what_came_instead(world, open_chat):
    world.otherwise |= {"coder": OFF_BY_ONE, "tester": FACTORIAL_TESTS}
    chat = open_chat("build", "factorial(4) == 24", columns=140)
    assert chat.end() == 1 and "test_the_users_example_1: got 6, expected 24" in chat.text


def test_a_file_that_a_job_made_is_a_link_too(world, open_chat):
    world.tool("report", "", "return open('report.md', 'w').write('hi')", permissions={"write": True})
    assert world.cli("jobs", "add", "weekly", "report", "--allow", "write").returncode == 0
    run = open_chat("jobs", "run", "weekly")
    assert run.end() == 0
    assert (world.workspace / "report.md").as_uri().encode() in run.raw


def test_a_build_whose_changes_are_declined_is_not_called_a_failure(world, open_chat):
    source = FACTORIAL.replace("    product = 1", "    product = 1\n    open('log', 'w').close()")
    source += "\ntool_permissions = {'write': True}\ntool_first_call = {'n': 3}\n"
    world.script("[CREATE_TOOL: factorial]", "Done.", coder=[source], tester=[FACTORIAL_TESTS])
    chat = open_chat()
    chat.say("go")
    chat.see("[y] once")
    chat.type("n\r")
    chat.see("Ran the tool builder (declined)")
    assert "Built factorial" in chat.text and chat.text.count("new tool") == 1


def test_a_file_that_was_read_shows_as_its_length(world, open_chat):
    world.file("a.py", "import os\n\n\nprint(os)\n")
    world.script("[TOOL: read_file('a.py')]", "Done.")
    chat = open_chat()
    chat.say("go")
    chat.see("read_file(path='a.py') -> 4 lines\n")


@pytest.mark.parametrize("call", ["run_bash('seq 9')", "run_python('for n in range(9): print(n + 1)')"])
def test_the_end_of_an_output_shows_that_more_came_before(world, open_chat, call):
    world.script(f"[TOOL: {call}]", "Done.")
    chat = open_chat()
    chat.say("go")
    chat.see("    …\n    6\n    7\n    8\n    9\n")


def test_a_request_that_lacks_a_permission_says_so_once(world):
    world.script("[TOOL: write_file('a', 'b')]")
    assert world.cli("run", "go").stderr.count("--allow write") == 1


def test_the_verbose_line_about_a_reply_does_not_cut_it_in_two(world, open_chat):
    world.script("First.\n\nSecond.")
    chat = open_chat("--verbosity", "verbose")
    chat.say("go")
    chat.see("First.\n\nSecond.\n  orchestrator:")


def test_a_narrow_question_breaks_its_lines_between_words(world, open_chat):
    name = "quarterly statement of the northern regional offices.pdf"
    world.file(name, "text")
    world.script("[TOOL: run_bash('mkdir Documents; mv *.pdf Documents')]")
    chat = open_chat(columns=60)
    chat.say("go")
    chat.see("[y] once")
    assert f"moves {name} -> Documents/{name}" in " ".join(chat.text.split())


def test_a_commands_error_is_broken_between_words(world, open_chat):
    told = world.cli("tools", "call", "missing").stderr
    shown = open_chat("tools", "call", "missing", columns=20)
    assert shown.end() == 1 and shown.text.split() == told.split()


def test_a_failed_command_shows_its_cause_whole(world, open_chat):
    world.script(f"[TOOL: run_bash('mv {'long' * 12} b')]", "Done.")
    chat = open_chat(columns=60)
    chat.say("go")
    chat.see("Done.")
    assert "No such file or directory" in " ".join(chat.text.split())


def test_moves_are_listed_and_a_link_is_not_called_written(world, open_chat):
    world.file("a", "text")
    world.script("[TOOL: run_bash('mv a b; ln -s b latest')]", "Done.")
    chat = open_chat("--allow", "shell,write")
    chat.say("go")
    chat.see("Ran run_bash.")
    assert "moves   a -> b" in chat.text and "Wrote" not in chat.text
