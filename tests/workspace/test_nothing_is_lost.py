"""Nothing is lost between a call's writes and the disk."""

import gzip
import os
import sqlite3
import time
from contextlib import closing

import pytest

from outgrow import Halt, OutgrowError
from tests.support.world import Person
from tests.workspace.trees import tree

MASK = "[MASKED_SECRET]"
CONNECT = "import sqlite3\nc = sqlite3.connect('shop.db')\n"


@pytest.fixture
def python(world):
    return lambda code: world.agent(allow="shell,write").call("run_python", code)


@pytest.fixture
def live(world):
    """A database that a program has open, with a row that is still in its log."""
    with closing(sqlite3.connect(world.workspace / "shop.db")) as database:
        database.executescript("pragma journal_mode = wal; create table t(n); insert into t values (42)")
        yield database


def test_files_that_a_script_leaves_open_are_written_whole(world, python):
    world.file("a.txt", "old")
    code = """
import atexit, gzip
plain, packed = open('a.txt', 'w'), gzip.open('b.gz', 'wt')
def finish():
    plain.write('!')
atexit.register(finish)
plain.write('new')
packed.write('new')
"""
    assert python(code).ok
    assert (world.workspace / "a.txt").read_text() == "new!"
    assert gzip.decompress((world.workspace / "b.gz").read_bytes()) == b"new"


def test_a_database_in_use_can_be_read(python, live):
    code = f"{CONNECT}print(c.execute('select n from t').fetchall())\nc.close()"
    result = python(code)
    assert result.ok and "42" in result.text and not result.changes


@pytest.mark.parametrize(
    "ending", ["c.close()", "import ctypes; ctypes.pythonapi.Py_IncRef(ctypes.py_object(c))"]
)
def test_neither_a_database_in_use_nor_its_log_is_replaced(python, live, ending):
    code = f"{CONNECT}c.executescript('insert into t values (1)')\n{ending}"
    assert "another program has open" in python(code).text


def test_undo_does_not_swap_a_database_in_use(world, python):
    python("import sqlite3\nsqlite3.connect('shop.db').executescript('create table t(n)').connection.close()")
    journal = world.agent().begin().changes
    with closing(sqlite3.connect(world.workspace / "shop.db")) as database:
        database.execute("select * from t")
        with pytest.raises(OutgrowError, match="another program has open"):
            journal.undo()
    assert journal.undo() and not list(world.workspace.iterdir())


def test_a_file_that_a_program_is_writing_is_not_swapped_from_under_it(world, bash):
    with world.file("app.log", "one\n").open("a") as log:
        assert "another program" in bash("echo two >> app.log").text
        assert bash("mv app.log old.log").ok
        log.write("three\n")
    assert (world.workspace / "old.log").read_text() == "one\nthree\n"


@pytest.mark.parametrize("command", ["echo 2 >> a; echo 33 >> b", "echo 2 >> a; mv b c"])
def test_two_names_of_one_file_are_not_changed_apart(world, bash, command):
    os.link(world.file("a", "1"), world.workspace / "b")
    before = tree(world.workspace)
    assert "hard link" in bash(command).text and tree(world.workspace) == before
    assert bash("chmod 700 a b").ok


@pytest.mark.parametrize(
    "command", ["echo 2 >> d/a; mv d/a c", "mv d/a c; echo 2 >> c", "mv d e; echo 2 > e/a"]
)
def test_a_hard_link_that_is_written_and_renamed_does_not_leave_its_other_name_behind(world, bash, command):
    os.link(world.file("d/a", "1"), other := world.workspace / "b")
    os.utime(other, (1e9, 1e9))
    before = tree(world.workspace)
    assert "another to rename it" in bash(command).text and tree(world.workspace) == before
    assert all(bash(each).ok for each in command.split(";")) and "2" in other.read_text()


def test_output_is_not_taken_for_changes_that_were_discarded(world, bash):
    os.link(world.file("a", "1"), world.workspace / "b")
    assert "discarded" in bash("echo 2 >> a; echo 33 >> b; echo done").note


def test_an_edited_file_keeps_its_extended_attributes(world):
    os.setxattr(path := world.file("a", "one"), "user.tag", b"red")
    assert world.agent(allow="write").call("edit_file", "a", "one", "two").ok
    assert os.getxattr(path, "user.tag") == b"red"


def test_no_call_writes_a_mask_where_a_secret_was(world, bash, python):
    path = world.file("settings.py", "token = 'the real one'\n")
    world.tool("save", "text: str", "open('settings.py', 'w').write(text)", permissions={"write": True})
    for result in (
        bash(f"echo '{MASK}' > settings.py"),
        python(f"open('settings.py', 'w').write('{MASK}')"),
        world.agent(allow="write").call("save", MASK),
    ):
        assert not result.ok and "only masks a secret" in result.text
    assert "the real one" in path.read_text()


def test_a_mask_that_comes_from_a_file_is_asked_about_unless_it_was_there(world, bash):
    world.file("notes", MASK)
    with pytest.raises(Halt, match="mask"):
        bash("cp notes copy")
    assert bash("cp notes copy", user=Person("once")).ok
    assert bash("echo more >> notes; mv copy moved").ok


def test_the_machine_and_a_job_refuse_a_mask(world):
    agent = world.agent(allow="machine", user=Person())
    for result in (
        agent.call("run_on_machine", f"echo {MASK} > a"),
        agent.call("schedule", "look", "search_files", {"pattern": MASK}, ""),
    ):
        assert "only masks a secret" in result.text
    assert not list(world.workspace.iterdir())


def test_a_refused_command_is_not_asked_about_again(world, bash, tmp_path):
    (tmp_path / "other").touch()
    assert bash(f"cat {tmp_path}/other; touch a", allow="", user=Person("no")).failure == "declined"


def test_a_folder_that_was_filled_during_the_call_is_not_deleted(world, tmp_path):
    world.file("out/old", "")
    (thesis := tmp_path / "thesis").mkdir()
    (thesis / "draft").write_text("mine")
    person = Person()
    person.approve = lambda question: (
        time.sleep(0.02) or (thesis.rename(world.workspace / "out/t") and "once")
    )
    command = f"rm -r out; curl -s {world.web.page('/', '')}"
    assert "meanwhile" in world.agent(allow="shell,write", user=person).call("run_bash", command).text
    assert (world.workspace / "out/t/draft").exists()


@pytest.mark.parametrize(
    "command",
    [
        "to=/tmp; tar czf $to/d-$(date +%F).tgz d && rm -r d",
        'mkdir "$HOME/.old" && cat d/a > "$HOME/.old/all" && rm -r d',
        "mv link ~/",
    ],
)
def test_what_is_packed_or_moved_to_a_place_that_vanishes_stays(world, user, bash, command):
    (world.workspace / "link").symlink_to(world.file("d/a", "mine"))
    before = tree(world.workspace)
    with pytest.raises(Halt, match="write:"):
        bash(command)
    assert tree(world.workspace) == before


@pytest.mark.parametrize("command", ["ls ~", "du -s $HOME", 'find "${HOME}" -name a'])
def test_the_sandboxs_own_home_does_not_pass_for_the_users(user, bash, python, command):
    assert f"does not show: {user}" in bash(command).note


def test_a_script_is_told_what_its_glob_could_not_see(user, python):
    assert f"does not show: {user}" in python("import pathlib\nlist(pathlib.Path.home().glob('*'))").note


@pytest.mark.parametrize("command", ["mkdir -p ~/projects/new", "echo x >> $HOME/.bashrc"])
def test_what_is_made_in_the_sandboxs_own_home_does_not_pass_for_kept(user, bash, command):
    assert "Not kept" in bash(command).note


def test_a_new_folder_beside_the_workspace_is_asked_for(world, bash):
    world.file("a", "mine")
    assert bash("mkdir ../archive && mv a ../archive/", user=Person("once", "once", "once")).ok
    assert (world.workspace.parent / "archive/a").read_text() == "mine"


def test_what_a_link_in_the_workspace_leads_to_is_asked_for(world, user, bash):
    (user / "x").write_text("mine")
    (world.workspace / "data").symlink_to(user)
    assert bash("cat data/x", user=Person("once")).text == "exit code 0\nmine"


def test_a_folder_whose_name_is_new_each_time_is_not_asked_for(world, bash):
    kept, person = world.file("d/a", "mine"), Person()
    said = bash("to=$(mktemp -d); tar czf $to/d.tgz d && rm -r d", user=person).text
    assert "lasting place" in said and kept.exists() and not person.questions


def test_what_only_looks_like_a_path_brings_no_question(user, bash, python):
    assert not bash("echo x | awk '$1 ~ /x/'; [[ abc =~ b ]]").note
    assert not python("print('<a href=\"../\">'.replace('../', ''))").note
