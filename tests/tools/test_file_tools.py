import os
import re

import pytest

from outgrow import Halt, OutgrowError, limits
from tests.support.world import Person, echo


@pytest.fixture
def tools(world):
    return world.agent(allow="write").call


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", b"x\r\ny\r\nz\r\nc\r\n"),
        (b"a\nb\n", "a\r\nb", "x\r\ny", b"x\ny\n"),
        (b"a\rb\r", "b", "x\ny", b"a\rx\ry\r"),
        (b"a\r\nb\nc\r\n", "b", "x", b"a\r\nx\nc\r\n"),
        (b"a\r\nb\r\n", "\nb", "\nx", b"a\r\nx\r\n"),
        ("\ufeffcafé 語".encode(), "café", r"\1 thé", "\ufeff\\1 thé 語".encode()),
    ],
)
def test_an_edit_changes_one_match_and_keeps_line_ends_and_mode(world, tools, before, old, new, after):
    path = world.file("f.txt", before)
    path.chmod(0o751)
    assert tools("edit_file", "f.txt", old, new).ok
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (after, 0o751)


@pytest.mark.parametrize(
    ("content", "old", "said"),
    [
        (b"aaa", "aa", "more than once"),
        (b"abc", "x", "not in"),
        (b"abc", "", "exists"),
        (b"caf\xe9", "c", "not UTF-8"),
    ],
)
def test_an_edit_that_is_not_certain_changes_nothing(world, tools, content, old, said):
    path = world.file("f.txt", content)
    assert said in tools("edit_file", "f.txt", old, "new").text
    assert path.read_bytes() == content


def test_an_empty_old_str_creates(world, tools):
    tools("edit_file", "new/f.txt", "", "hello")
    assert (world.workspace / "new/f.txt").read_text() == "hello"


def test_a_write_shows_its_diff_and_asks_first(world):
    path, person = world.file("f.txt", "old\n"), Person("no", "once")
    agent = world.agent(user=person)
    assert agent.call("write_file", "f.txt", "new\n").failure == "declined"
    assert path.read_text() == "old\n"
    assert "-old\n+new" in person.questions[0].shown
    assert agent.call("write_file", "f.txt", "new\n").ok
    assert path.read_text() == "new\n"


def test_an_unattended_write_names_the_flag(world):
    with pytest.raises(Halt, match="--allow write"):
        world.agent().call("write_file", "f.txt", "x")
    assert not any(world.workspace.iterdir())


def test_undo_takes_back_one_request_at_a_time(world):
    path = world.file("f.txt", b"one\r\n")
    world.run('[TOOL: edit_file("f.txt", "one", "two")]', "ok", allow="write")
    writes = [("f.txt", "three"), ("f.txt", "four"), ("a/b/c", "x")]
    calls = " ".join(f"[TOOL: write_file{each}]" for each in writes)
    world.run('[TOOL: read_file("f.txt")]', calls, "ok", allow="write")
    assert world.cli("undo").stdout.splitlines()[1:] == ["  deletes a/b/c", "  changes f.txt"]
    assert (path.read_bytes(), list(world.workspace.iterdir())) == (b"two\r\n", [path])
    world.cli("undo")
    assert path.read_bytes() == b"one\r\n"
    assert "nothing to undo" in world.cli("undo").stdout


def test_undo_never_destroys_what_the_user_wrote_since(world):
    agent = world.agent(allow="write")
    agent.call("write_file", "f.txt", "the agent's")
    path = world.file("f.txt", "mine")
    with pytest.raises(OutgrowError, match="has changed since"):
        agent.begin().changes.undo()
    assert path.read_text() == "mine"


@pytest.mark.parametrize(
    "content", ["line é\n" * 3000, "x" * 20_000 + "\nend\n", "\n" * 9000], ids=["short", "long", "empty"]
)
def test_pages_add_up_to_the_file(world, tools, content):
    world.file("f.txt", content)
    pages, place = [], {}
    while True:
        text = tools("read_file", "f.txt", **place).text
        assert len(text) <= limits.INLINE_CHARS
        more = re.search(r"\[more of its [\d,]+ bytes: .*line=(\d+)(?:, column=(\d+))?\)\]$", text)
        pages.append(text[: more.start() - bool(more[2])] if more else text)
        if not more:
            break
        place = {"line": int(more[1]), "column": int(more[2] or 1)}
    assert "".join(pages) == content


def test_listing_is_bounded_and_counts_the_rest(world, tools):
    for n in range(300):
        world.file(f"sub/{n}.txt", "")
    assert tools("list_files").text == "sub/"
    counts, *names, _ = tools("list_files", recursive=True).text.splitlines()
    assert len(names) == limits.LISTED_FILES
    assert "301 names; .txt: 300" in counts


@pytest.mark.parametrize(
    "path", ["../outside/secret.txt", "link/secret.txt", "file-link", "sub/.env", ".env.local"]
)
def test_nothing_outside_or_hidden_is_read_or_written(world, tools, path):
    secret = world.workspace.parent / "outside/secret.txt"
    secret.parent.mkdir()
    for each in (secret, world.file("sub/.env", ""), world.file(".env.local", "")):
        each.write_text("hunter2")
    (world.workspace / "link").symlink_to(secret.parent)
    (world.workspace / "file-link").symlink_to(secret)
    assert tools("read_file", path).failure == "denied"
    assert tools("write_file", path, "x").failure == "denied"
    assert tools("search_files", "hunter").text == "[no match]"
    assert (world.workspace / path).read_text() == "hunter2"


def test_a_path_outside_can_be_allowed_but_the_agents_own_environment_cannot(world, tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    tools = world.agent(allow="read:/").call
    assert tools("read_file", str(tmp_path / "notes.txt")).text == "hello"
    assert tools("read_file", "/proc/self/environ").failure == "denied"


@pytest.mark.parametrize("path", ["config.json", "tools/evil.py", "orchestration.py", ".env"])
def test_the_agents_own_state_stays_read_only_when_it_is_the_workspace(world, path):
    assert world.agent(workspace=world.home, allow="write").call("write_file", path, "x").failure == "denied"


def test_odd_files_give_errors_not_hangs(world, tools):
    os.mkfifo(world.workspace / "pipe")
    (world.workspace / "loop").symlink_to("loop")
    (world.workspace / os.fsdecode(b"caf\xe9")).touch()
    assert not any(
        tools("read_file", name).ok for name in ("pipe", "loop", ".", "absent", "a\0b", "x" * 5000)
    )
    assert "caf" in tools("list_files").text


def test_a_mask_is_never_written_over_what_it_hides(world):
    (world.home / ".env").write_text("DB_PASSWORD=pr0duction-7x")
    path, tools = world.file("app.yml", "env: pr0duction-7x\nport: 1\n"), world.agent(allow="write").call
    assert not tools("write_file", "app.yml", "env: [DB_PASSWORD]\nport: 2\n").ok
    assert tools("edit_file", "app.yml", "1", "2").ok
    assert path.read_text() == "env: pr0duction-7x\nport: 2\n"


def test_a_secret_is_masked_even_where_a_page_cuts_it(world):
    (world.home / ".env").write_text(f"TOKEN={(secret := 'abcdefghijklmnopqrstuvwxyz0123456789')}")
    world.file("f.txt", "." * 3770 + secret + "." * 100)
    assert "abcdef" not in world.run('[TOOL: read_file("f.txt")]', echo).answer


def test_a_diff_deep_in_a_file_has_the_right_line_numbers(world):
    world.file("f.txt", "same\n" * 5000 + "old\n" + "same\n" * 5000)
    world.agent(user=(person := Person("no"))).call("edit_file", "f.txt", "old", "new")
    assert "@@ -4998,7 +4998,7 @@\n same\n same\n same\n-old\n+new\n" in person.questions[0].shown


@pytest.mark.parametrize(
    ("held", "given", "named"),
    [
        ("if a:\n\tb\n", "if a:\n    b", "a tab where old_str has 4 spaces"),
        ("a  \nb\n", "a\nb", "2 spaces where old_str has nothing"),
        ("10\u00a0km", "10 km", "U+00A0 (no-break space) where old_str has a space"),
        ("it\u2019s", "it's", "U+2019 (right single quotation mark) where"),
        ("cafe\u0301 noir", "caf\u00e9 noir", "U+0301 (combining acute accent)"),
        ("a\u200bb", "ab", "U+200B (zero width space) where old_str has nothing"),
        ("one", "two", "copy the text exactly"),
    ],
)
def test_an_invisible_difference_from_old_str_is_named(world, held, given, named):
    world.file("a", f"first\n{held}")
    result = world.agent(allow="write").call("edit_file", "a", given, "new")
    assert not result.ok and named in result.text
