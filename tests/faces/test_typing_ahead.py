"""In a real pty: editing a line while a request is under way."""

import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from outgrow.terminal.editing import Line, edited
from outgrow.terminal.live import draft_rows
from tests.support.model_server import KEY

LEFT, RIGHT, UP, DOWN = "\x1b[D", "\x1b[C", "\x1b[A", "\x1b[B"
HOME, END, DELETE = "\x1b[H", "\x1b[F", "\x1b[3~"


def pasted(text):
    return f"\x1b[200~{text}\x1b[201~"


@pytest.fixture
def working(world, open_chat):
    """Opens a chat whose tool runs until the file `go` is there."""
    body = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.05)\nreturn 'over'"
    world.tool("held", "", body, timeout=60)

    def working(*replies, **options):
        world.script("[TOOL: held()]", *replies)
        chat = open_chat(**options)
        chat.say("go")
        chat.see("held() (")
        return chat

    return working


def with_keyboard(setting):
    return (
        sys.executable,
        "-c",
        f"import outgrow.terminal.keyboard as k; k.{setting}; import outgrow.__main__",
    )


def heard(world, chat):
    chat.type("the end\r")
    chat.see("You: the end")
    world.file("go", "")
    chat.see("Ran held.")
    return world.asked()[1].last.split("\n\n[The user adds:] ")[1:-1]


def under_cursor(chat):
    return [cell.data for row in chat.screen.buffer.values() for cell in row.values() if cell.reverse][:1]


def test_the_usual_keys_edit_the_line(world, working):
    world.file("sales 2025.csv", "")
    world.file("sales 2026.csv", "")
    lines = {
        f"ue eros{LEFT * 3}u{HOME}{RIGHT}s{END}!": "use euros!",
        f"xkeep i\x01{DELETE}\x05t": "keep it",
        "xxssh\x1b[1~\x04\x1bOC\x7f\x1b[4~\x02\x02\x06y": "ssyh",  # as tmux sends Home and End
        f"not this{LEFT * 4}\x15only ": "only this",
        f"one two three{LEFT * 5}\x17": "one three",
        f"short tail{LEFT * 5}\x0b": "short",
        "a b c\x1b[1;5D\x1bb\x1bd2\x1b[1;5C\x1b\x7f3": "a 2 3",
        f"日語{LEFT}本{END}🙂x\x7f": "日本語🙂",
        f"[]{LEFT}" + pasted("a\rb") + "c": "[a\nbc]",
        f"ab\\\rcd{UP}1{DOWN}2": "ab1\ncd2",
        f"upper lower{LEFT * 5}\x7f\x1b\r": "upper\nlower",
        pasted("all\rof\rit") + "\x15gone": "gone",
        f"{LEFT}\x7f{DELETE}\x17{UP}{DOWN}\tedge{RIGHT * 2}{DELETE}s": "edges",
        f"see sa now{LEFT * 4}\t6\t": "see sales\\ 2026.csv now",
    }
    chat = working("Done.")
    chat.type("".join(f"{keys}\r" for keys in lines))
    assert heard(world, chat) == list(lines.values())


def test_an_escape_by_itself_does_not_change_the_next_key(world, working):
    chat = working("Done.", program=with_keyboard("_ESCAPE_TIME = 0"))
    chat.type("now \x1b")
    chat.see("You: now")
    chat.type("be brief\r")
    assert heard(world, chat) == ["now be brief"]


def test_the_cursor_stays_in_view_and_keeps_its_place_at_the_prompt(world, working):
    chat = working("Done.", "Again.", columns=40)
    chat.type(f"日本{'語' * 100} last{HOME}{RIGHT}")
    chat.see(lambda: "You: 日本" in chat.text and under_cursor(chat) == ["本"])
    assert "last" not in chat.text
    world.file("go", "")
    chat.see(lambda: "/help" in chat.text.partition("Ran held.")[2])
    chat.type("x\r")
    chat.see("Again.")
    assert world.asked()[2].last == f"日x本{'語' * 100} last"


def test_a_question_waits_for_a_line_that_is_being_edited(world, open_chat):
    chat = open_chat(program=with_keyboard("_PAUSE = 600"))
    world.script(lambda request: chat.type("oops\x15") or "[TOOL: write_file('a', 'b')]", "Done.")
    chat.say("go")
    chat.see("write_file(")
    chat.type("y\r")
    chat.see("[y] once")
    assert not (world.workspace / "a").exists()


@pytest.mark.parametrize(
    ("begun", "rest"), [("use the", " new one"), (f"use the one{LEFT * 3}", "new "), ("use the n", "ew one")]
)
def test_a_line_that_a_question_broke_into_is_joined_as_typed_and_shown(world, open_chat, begun, rest):
    chat = open_chat(program=with_keyboard("_PAUSE = 0"))
    world.script(
        lambda request: chat.type(begun) or "[TOOL: datetime_now()]", "[TOOL: write_file('a', 'b')]", "Done."
    )
    chat.say("go")
    chat.see("[y] once")
    chat.type(f"{rest}\r")
    chat.see(lambda: chat.text.count("[y] once") == 2)
    assert "You: use the new one" in chat.text
    chat.type("n\r")
    chat.see("Done.")
    assert world.asked()[2].last.endswith("[The user adds:] use the new one")


def test_what_is_left_of_a_paste_is_still_a_paste():
    line = edited(Line("a mail", ("a mail",), after=4), "c-u")
    assert (line.text, line.pastes) == ("mail", ("a mail",))
    assert edited(line, "c-k") == Line()


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("a 語🙂\n\t\x1b", max_size=80), st.integers(0, 80), st.integers(8, 30))
def test_the_rows_that_are_shown_fit_and_hold_the_cursor(text, after, width):
    rows = draft_rows(Line(text, after=min(after, len(text))), width)
    assert len(rows) <= 3 and all(cell_len(row.plain) <= width for row in rows)
    assert any(span.style == "reverse" and span.end > span.start for row in rows for span in row.spans)


def test_at_attaches_files_and_images_as_at_the_prompt(world, working):
    from PIL import Image

    world.file("notes.txt", f"VAT is 19%, and the key {KEY}")
    Image.new("RGB", (4, 4)).save(world.workspace / "shot.png")
    chat = working("Done.")
    chat.type("see @not\t, @shot.png and @gone.txt\r")
    assert len(heard(world, chat)) == 1
    asked = world.asked()[1]
    assert "[The file notes.txt]" in asked.last and "VAT is 19%" in asked.last and KEY not in asked.text
    assert len(asked.images) == 1
    assert "@gone.txt is not attached" in chat.text
