import base64
import hashlib
import json
import os
import time

import pytest

from outgrow import Halt, limits
from outgrow.workspace.undo import UndoJournal
from tests.support.world import Person, echo
from tests.workspace.trees import tree


def test_undo_names_the_last_request_whatever_its_tool_and_the_model_is_told(world):
    data, agent = world.file("data.csv", "1,2\n"), world.agent(allow="shell,write")
    world.script(
        '[TOOL: write_file("report.md", "done")]', "ok", '[TOOL: run_bash("rm data.csv")]', "ok", echo
    )
    agent.run("write the report")
    agent.run("tidy up")
    assert world.cli("undo").stdout == 'Undid "tidy up". That creates 1 file\n  creates data.csv\n'
    assert data.read_text() == "1,2\n" and (world.workspace / "report.md").exists()
    assert 'undid the changes to files of "tidy up"' in agent.run("and now?").answer
    assert '"tidy up": deletes 1 file (undone)' in world.cli("changes").stdout
    assert "+done" in world.cli("changes", "2").stdout and "-1,2" in world.cli("changes", "--diff").stdout
    assert "tidy up" in world.cli("redo").stdout and not data.exists()
    assert "nothing to redo" in world.cli("redo").stdout


def test_a_request_is_listed_by_what_its_calls_come_to(world):
    for name in ("twice", "back", "edited"):
        world.file(name, name)
    steps = (
        "mv twice a; mv back b; touch draft; echo 1 >edited",
        "mv a last; mv b back; rm draft; echo 2 >edited",
    )
    world.run(*(f"[TOOL: run_bash({step!r})]" for step in steps), "ok", allow="shell,write")
    assert world.cli("changes").stdout.split("\n")[0].endswith("changes 1 file, moves 1 file")
    assert world.cli("undo").stdout.endswith("moves   last -> twice\n  changes edited\n")


def test_a_file_that_is_written_as_it_was_is_said_to_be_so(world):
    world.file("report", "a\nb\n")
    world.run("[TOOL: run_bash('cp report x; cat x >report; rm x')]", "ok", allow="shell,write")
    assert "report: the same text, with a new time" in world.cli("changes", "--diff").stdout
    assert world.agent(allow="write").call("edit_file", "report", "b", "c").text == "Changed report (line 2)."


def test_a_failed_write_and_a_clock_that_goes_back_do_not_confuse_undo(world, monkeypatch):
    world.file("notes", "a file")
    agent = world.agent(allow="write")
    agent.call("write_file", "first", "1")
    monkeypatch.setattr(time, "time", lambda now=time.time: now() - 3600)
    monkeypatch.setattr(time, "time_ns", lambda now=time.time_ns: now() - 3600 * 10**9)
    assert agent.call("edit_file", "notes", "a", "the").ok
    assert "is a file" in agent.call("write_file", "notes/a", "x").text
    assert [change.path for change in agent.begin().changes.undo().changes] == [f"{world.workspace}/notes"]


def test_a_jobs_runs_are_apart_from_requests(world):
    world.tool("stamp", "", "open('stamp', 'w')", permissions={"write": True})
    world.cli("tools", "call", "write_file", "mine", "x", "--allow", "write")
    world.cli("jobs", "add", "nightly", "stamp", "--allow", "write")
    assert world.cli("jobs", "run", "nightly").returncode == 0
    assert "deletes mine" in world.cli("undo").stdout
    assert "deletes stamp" in world.cli("undo", "--job", "nightly").stdout


def test_a_change_too_large_to_keep_is_asked_about_and_never_skipped(world, bash, monkeypatch):
    monkeypatch.setattr(limits, "UNDO_SIZE", 10)
    world.file("big", "x" * 11)
    assert bash("mv big moved").ok
    with pytest.raises(Halt, match="cannot be undone"):
        bash("rm moved")
    assert bash("rm moved", user=Person("once")).ok
    assert "too large to keep" in world.cli("undo").stderr


@pytest.mark.parametrize(("limit", "value"), [("UNDONE_REQUESTS", 2), ("UNDO_SIZE", 10), ("UNDO_TIME", 150)])
def test_what_is_kept_has_limits(world, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    agent = world.agent(allow="write")
    for number in range(5):
        monkeypatch.setattr(time, "time", lambda number=number: 1e9 + 100 * number)
        agent.call("write_file", "a", str(number) * 5)
    assert len(agent.begin().changes.history()) == 2


def test_what_format_1_kept_can_be_undone(world):
    folder = world.home / "state/undo" / hashlib.sha256(os.fsencode(world.workspace)).hexdigest()[:16]
    requests = [("a", b"0", b"1", 0), ("a", b"1", b"2", 0), ("d/e/f", None, b"new", 2)]
    for number, (name, before, after, new_folders) in enumerate(requests):
        record = {
            "path": str(world.file(name, after)),
            "before": before and base64.b64encode(before).decode(),
            "after": [hashlib.sha256(after).hexdigest()],
            "new_folders": new_folders,
        }
        (request := folder / str(time.time_ns() + number)).mkdir(parents=True)
        (request / "0123456789abcdef.json").write_text(json.dumps(record))
    journal = UndoJournal(world.agent().home, world.workspace)
    assert journal.undo() and journal.undo() and journal.undo() and not journal.undo()
    assert {name: entry[1] for name, entry in tree(world.workspace).items()} == {"a": b"0"}


def test_a_change_too_large_to_keep_costs_the_rest_of_its_request_no_undo(world, monkeypatch):
    monkeypatch.setattr(limits, "UNDO_SIZE", 10)
    for name, text in {"first": "1", "big": "x" * 11, "last": "2"}.items():
        world.file(name, text)
    calls = (f'[TOOL: run_bash("rm {name}")]' for name in ("first", "big", "last"))
    world.run(*calls, "ok", allow="shell,write", user=Person("once"))
    assert "creates last" in world.cli("undo").stdout
    assert "too large to keep" in world.cli("undo").stderr
    assert "creates first" in world.cli("undo").stdout


def test_what_is_kept_for_a_folder_that_is_no_longer_used_expires_too(world, bash, tmp_path, monkeypatch):
    world.file("old", "forget me")
    bash("rm old")
    (other := tmp_path / "other").mkdir()
    bash("touch a", workspace=other)
    assert world.agent().begin().changes.history()
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + limits.UNDO_TIME + 60)
    bash("touch b", workspace=other)
    assert not world.agent().begin().changes.history()


def test_a_command_that_no_request_made_is_named_by_its_text(world):
    world.cli("tools", "call", "run_bash", "touch a", "--allow", "shell,write")
    assert world.cli("undo").stdout.startswith('Undid run_bash "touch a".')


def test_a_new_time_does_not_block_undo_but_new_bytes_or_a_new_mode_do(world, bash):
    world.file("a", "one")
    moved = world.file("b", "moved")
    bash("printf two > a; mv b c; ln -s a link")
    edited = world.file("a", "owt")
    assert "a has changed since" in world.cli("undo").stderr
    mode = world.file("a", "two").stat().st_mode
    edited.chmod(0o700)
    assert "a has changed since" in world.cli("undo").stderr
    edited.chmod(mode)
    for name in ("c", "link"):
        os.utime(world.workspace / name, (1, 1), follow_symlinks=False)
    assert world.cli("undo").returncode == 0 and (edited.read_text(), moved.read_text()) == ("one", "moved")
    assert world.cli("redo").returncode == 0 and edited.read_text() == "two" and not moved.exists()


def test_a_moved_file_goes_back_with_its_edits_and_one_that_is_gone_is_not_said_to(world, bash):
    edited, gone = world.file("a", "one"), world.file("b", "two")
    assert bash("mkdir T && mv a b T").ok
    world.file("T/a", "one, and more")
    (world.workspace / "T/b").unlink()
    said = world.cli("undo").stdout
    assert "T/a -> a" in said and "T/b" not in said
    assert edited.read_text() == "one, and more" and not gone.exists()
    assert "T/b" not in world.cli("redo").stdout
    assert (world.workspace / "T/a").read_text() == "one, and more"
