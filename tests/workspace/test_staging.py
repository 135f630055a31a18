import os
import sqlite3
import stat
import subprocess
import sys
import time

import pytest

from outgrow import Halt, OutgrowError, Refusal, limits, paths
from outgrow.events import Printing
from outgrow.sandbox.overlays import Overlays
from outgrow.workspace.stage import CannotStage
from tests.support.terminal import Terminal
from tests.support.world import Person, echo, first_call, suite, tool_source
from tests.workspace.trees import tree

WRITES = {"write": True}
SORT = """
from pathlib import Path
for photo in sorted(Path().glob('*.jpg'))[:195]:
    Path(photo.stem[-1]).mkdir(exist_ok=True)
    photo.rename(Path(photo.stem[-1], photo.name))
    if fail and photo.stem == '100':
        raise ValueError('half-way')
"""


@pytest.mark.parametrize(
    ("tool", "code"),
    [
        ("run_bash", "mkdir -p ~/Archive && mv *.pdf ~/Archive/"),
        ("run_bash", "mkdir -p ~/Archive && tar cf ~/Archive/a.pdf a.pdf && rm a.pdf"),
        (
            "run_python",
            "import os, shutil\nos.makedirs(to := os.path.expanduser('~/Archive'), exist_ok=True)\n"
            "shutil.move('a.pdf', to)",
        ),
    ],
)
def test_files_moved_out_of_the_workspace_arrive_or_stay(world, user, tool, code):
    pdf = world.file("a.pdf", "the only copy")
    with pytest.raises(Halt, match=f"--allow write:{user}/Archive"):
        world.agent(allow="shell,write").call(tool, code)
    assert world.agent(allow="shell,write", user=Person("no")).call(tool, code).failure == "declined"
    assert pdf.exists()
    agent = world.agent(allow="shell,write,write:~/Archive")
    assert agent.call(tool, code).ok
    assert not pdf.exists() and b"the only copy" in (user / "Archive/a.pdf").read_bytes()
    agent.begin().changes.undo()
    assert pdf.exists() and not any(user.iterdir())


@pytest.mark.parametrize(
    "command",
    [
        "tar czf /tmp/logs-$(date +%F).tgz *.log && rm *.log",
        "for f in *.log; do gzip -c $f > /tmp/$f.gz && rm $f; done",
        "mkdir /tmp/old && mv app.log /tmp/old/ && gzip /tmp/old/*",
        "mkdir -p $HOME/.cache/old && mv app.log $HOME/.cache/old",
        "mkdir ~/backup && gzip -c app.log > ~/backup/1.gz && truncate -s0 app.log",
    ],
)
def test_a_file_is_not_destroyed_for_a_copy_that_would_vanish(world, user, command):
    log = world.file("app.log", "the only copy")
    with pytest.raises(Halt, match="--allow write:"):
        world.agent(allow="shell,write").call("run_bash", command)
    assert log.read_text() == "the only copy"


@pytest.mark.parametrize("command", ["mv Images ../archive", "cp -r Images {}/ && rm -r Images"])
def test_a_move_to_a_folder_that_exists_outside_is_asked_about_and_arrives(world, command):
    world.file("Images/a.png", "x")
    (archive := world.workspace.parent / "archive").mkdir()
    agent = world.agent(user=Person("once", "once", "once"))
    assert agent.call("run_bash", command.format(archive)).ok
    assert (archive / "Images/a.png").exists() and not (world.workspace / "Images").exists()


def test_a_tool_asks_to_read_a_file_outside_that_it_is_given_and_no_other(world):
    (outside := world.workspace.parent / "week1.txt").write_text("7")
    world.tool("rate", "path: str", f"return open(path or {str(outside)!r}).read()")
    assert world.agent(user=Person("no")).call("rate", "../week1.txt").failure == "declined"
    assert world.agent(user=Person("once")).call("rate", "../week1.txt").text == "7"
    assert world.agent(user=Person()).call("rate", "").failure == "denied"


def test_an_extended_attribute_alone_is_a_change_and_is_undone(world):
    path, agent = world.file("a", "text"), world.agent(allow="shell,write")
    assert agent.call("run_python", "import os; os.setxattr('a', 'user.tag', b'red')").changes
    assert os.getxattr(path, "user.tag") == b"red"
    assert not agent.call("run_python", "open('a', 'r+').close()").changes
    agent.begin().changes.undo()
    assert "user.tag" not in os.listxattr(path)


def test_scratch_files_do_not_stand_in_the_way_of_an_edit_or_a_clearing(world):
    log, agent = world.file("app.log", "b\na\n"), world.agent(allow="shell,write")
    assert agent.call("run_bash", "sort app.log > /tmp/s && cat /tmp/s > app.log").ok
    assert log.read_text() == "a\nb\n"
    assert agent.call("run_bash", "rm app.log && echo x > $(mktemp)").ok and not log.exists()


def test_a_file_moved_to_the_private_tmp_stays_where_it_was(world, bash):
    path = world.file("x", "the only copy")
    with pytest.raises(Halt, match="--allow write:/tmp"):
        bash("mv x /tmp")
    assert path.exists()
    assert bash("sort x > /tmp/sorted; mv /tmp/sorted y; rm x").ok


def test_a_path_can_be_all_that_is_granted(world, bash):
    assert bash("mkdir -p out/today; touch out/today/a", allow="shell,write:out/today").ok
    with pytest.raises(Halt, match=r"--allow write$"):
        bash("touch out/today/b c", allow="shell,write:out")
    assert not (world.workspace / "out/today/b").exists()


def test_a_tool_is_asked_about_by_what_it_did_and_is_undone_exactly(world):
    for number in range(200):
        world.file(f"{number:03}.jpg", f"photo {number % 7}")
    world.tool("sort", "fail: bool", SORT, permissions=WRITES)
    before, inode = tree(world.workspace), (world.workspace / "001.jpg").stat().st_ino
    agent = world.agent(user=(person := Person("once")))
    assert agent.call("sort", True).failure == "raised"
    assert (tree(world.workspace), person.questions) == (before, [])
    result = agent.call("sort", False)
    assert (
        "Moves 195 files." in person.questions[0].text and "194.jpg -> 4/194.jpg" in person.questions[0].diff
    )
    assert sum(change.verb == "moves" for change in result.changes) == 195
    assert (world.workspace / "1/001.jpg").stat().st_ino == inode
    agent.begin().changes.undo()
    assert tree(world.workspace) == before


def test_a_refusal_changes_nothing_and_its_reason_reaches_the_model(world):
    path, person = world.file("a", "one\n"), Person(Refusal("keep the first line"))
    result = world.run('[TOOL: run_bash("echo two > a")]', echo, user=person)
    assert "keep the first line" in result.answer and path.read_text() == "one\n"
    assert "-one\n+two" in person.questions[0].diff


def test_a_failed_or_stopped_call_leaves_its_state_as_it_was(world, spend):
    body = """
    import os, time
    with open(os.environ['TOOL_STATE'] + '/n', 'a') as file:
        file.write('.')
    if pause:
        print('waiting')
        time.sleep(pause)
    return os.path.getsize(file.name) // divisor
    """
    world.tool("count", "divisor=1, pause=0", body, timeout=2)
    call = world.agent(on_event=lambda event: isinstance(event, Printing) and spend(3)).call
    assert [call("count").value, call("count", 0).failure, call("count", 1, 60).failure] == [
        1,
        "raised",
        "limit",
    ]
    assert call("count").value == 2
    assert "nothing to undo" in world.cli("undo").stdout


def test_nested_calls_see_each_others_writes_and_share_one_question(world):
    world.tool("append", "fail=False", "open('log', 'a').write('b')\nassert not fail", permissions=WRITES)
    world.tool("peek", "", "import os\nreturn [open('log').read(), os.access('log', os.W_OK)]")
    code = "from tools import append, peek\nopen('log', 'w').write('a')\n"
    agent = world.agent(user=(person := Person("once")))
    assert not agent.call("run_python", f"{code}try: append(True)\nexcept AssertionError: pass").ok
    assert not agent.call("run_python", f"{code}append()\n1 / 0").ok
    assert not any(world.workspace.iterdir())
    assert agent.call("run_python", f"{code}append()\npeek()").value == ["ab", False]
    assert ((world.workspace / "log").read_text(), len(person.questions)) == ("ab", 1)


@pytest.mark.parametrize(
    ("tool", "arguments"), [("run_bash", ["echo b >> a"]), ("edit_file", ["a", "1", "2"])]
)
def test_a_file_saved_while_the_user_is_asked_is_not_overwritten(world, tool, arguments):
    path, person = world.file("a", "1"), Person()
    person.approve = lambda question: path.write_text("mine") and "once"
    assert "meanwhile" in world.agent(user=person).call(tool, *arguments).text
    assert path.read_text() == "mine"


def test_a_file_saved_during_the_call_is_not_overwritten(world):
    path, person = world.file("a", "1"), Person()
    person.approve = lambda question: time.sleep(0.02) or (path.write_text("mine") and "once")
    command = f"echo 2 >> a; curl -s {world.web.page('/', '')}"
    assert "meanwhile" in world.agent(allow="shell,write", user=person).call("run_bash", command).text
    assert path.read_text() == "mine"


@pytest.mark.parametrize(
    ("reading", "said"),
    [
        ("", "not read it"),
        ('[TOOL: read_file("a")]', "only a part"),
        (
            '[TOOL: read_file("a")] [TOOL: read_file("a", line=300)] [TOOL: run_bash("echo >> a")]',
            "has changed",
        ),
        ('[TOOL: read_file("a")] [TOOL: read_file("a", line=300)]', "Changed a"),
    ],
)
def test_a_file_is_replaced_only_by_a_model_that_knows_all_of_it(world, reading, said):
    path = world.file("a", "".join(f"line {number:04}\n" for number in range(600)))
    result = world.run(f'{reading} [TOOL: write_file("a", "new")]', echo, allow="shell,write")
    assert said in result.answer and (path.read_text() == "new") == (said == "Changed a")


@pytest.mark.parametrize(
    ("call", "other"),
    [
        (("edit_file", "a", "1", "12"), "12"),
        (("run_bash", "printf 2 >> a"), "12"),
        (("run_bash", "rm a; printf 12 > a"), "1"),
    ],
)
def test_a_hard_link_is_kept_unless_the_command_breaks_it(world, call, other):
    os.utime(path := world.file("a", "1"), (0, 0))
    os.link(path, link := world.workspace / "b")
    agent = world.agent(allow="shell,write")
    assert agent.call(*call).ok and (path.read_text(), link.read_text()) == ("12", other)
    agent.begin().changes.undo()
    assert path.samefile(link) and (link.read_text(), link.stat().st_mtime) == ("1", 0)


def test_what_only_reads_or_fills_a_cache_is_not_asked_about(world, git):
    world.file("test_it.py", "def test_it(): pass\n")
    database = sqlite3.connect(world.workspace / "shop.db")
    database.executescript("pragma journal_mode = wal; create table t(n); insert into t values (42)")
    database.close()
    os.utime(world.workspace / "src/a.txt")
    before = tree(world.workspace)
    agent = world.agent(allow=f"shell,read:{sys.prefix}")
    (world.workspace / ".venv").symlink_to(sys.prefix)
    for command in (
        f"{sys.executable} -m pytest -q",
        "git status; git diff",
        "head src/a.txt",
        "mkdir .benchmarks",
    ):
        assert (result := agent.call("run_bash", command)).ok and not result.changes
    code = "import sqlite3\nsqlite3.connect('shop.db').execute('select n from t').fetchone()"
    assert world.agent().call("run_python", code).value == [42]
    (world.workspace / ".venv").unlink()
    assert tree(world.workspace) == before


def test_a_database_is_not_swapped_from_under_a_program(world):
    database = sqlite3.connect(world.workspace / "shop.db")
    database.executescript("create table t(n)")
    code = "import sqlite3\nsqlite3.connect('shop.db').executescript('insert into t values (1)')\nNone"
    agent = world.agent(allow="shell,write")
    assert "another program has open" in agent.call("run_python", code).text
    database.close()
    assert agent.call("run_python", code).changes


def test_hidden_files_move_with_their_folder_and_never_come_into_sight(world, bash):
    for name in ("app/.env", "app/.aws/credentials", "app/main.py"):
        world.file(name, "s3cret" * (name != "app/main.py"))
    assert bash("mv app site").ok
    assert (world.workspace / "site/.aws/credentials").read_text() == "s3cret"
    before = tree(world.workspace)
    for command in ("mv site/.env plain", "mv site/.aws open", "chmod 600 site/.env; ln site/.env x; cat x"):
        assert (result := bash(command)).failure == "denied" and "s3cret" not in result.text
    assert bash("chmod 600 site/.env; echo x > site/.env").failure == "denied"
    with pytest.raises(Halt, match="deletes what is hidden"):
        bash("rm -rf site")
    assert tree(world.workspace) == before
    assert bash("rm -rf site", user=Person("once")).ok and not any(world.workspace.iterdir())
    world.cli("undo")
    assert tree(world.workspace) == before


@pytest.mark.parametrize(
    "command",
    [
        "touch .aws/pyvenv.cfg",
        "mv .aws .kube; touch .kube/pyvenv.cfg",
        "mv secrets.yaml .aws/pyvenv.cfg",
        "mkdir templates; mv secrets.yaml templates",
    ],
)
def test_no_change_uncovers_a_hidden_file(world, bash, command):
    world.file(".aws/credentials", "s3cret")
    world.file("secrets.yaml", "s3cret")
    assert bash(command).failure == "denied"
    assert "s3cret" not in bash("grep -r . .").text


def test_a_new_file_may_have_a_secrets_name_and_is_hidden_from_then_on(bash):
    assert bash("mkdir clone; echo s3cret > clone/.npmrc").ok
    assert "s3cret" not in bash("cat clone/.npmrc").text


def test_a_copy_says_that_it_left_a_hidden_file_out(world, bash):
    world.file("app/.env", "s3cret")
    for command in ("tar cf app.tar app", "cp -r app copy"):
        assert not (result := bash(command)).ok and "Permission denied" in result.text
        assert f"read or replace: {world.workspace}/app/.env" in result.note
    assert bash("chmod -R u+r app; cp -r app copy").failure == "denied"
    assert not (world.workspace / "copy/.env").exists()


def test_a_secret_stays_hidden_behind_a_link_or_a_locked_folder(world, bash):
    (world.workspace / ".env").symlink_to(world.file("settings/live", "s3cret"))
    world.file("locked/.env", "s3cret")
    assert bash("rm .env; mv settings other").failure == "denied"
    assert bash("chmod 600 locked").ok
    assert "s3cret" not in bash("chmod 700 locked; cat .env settings/live locked/.env").text
    (world.workspace / "locked").chmod(0o700)


@pytest.mark.parametrize(
    "command",
    [
        "echo x >> src/outgrow/agent.py",
        "mv src s",
        "echo x > orchestration.py",
        "rm config.json",
        "touch tools/new.py",
        "echo x > .env",
    ],
)
def test_in_the_checkout_a_call_that_touches_what_is_protected_is_refused_whole(world, monkeypatch, command):
    monkeypatch.setattr(paths, "checkout", lambda: world.workspace)
    world.file("src/outgrow/agent.py", "kept")
    world.file("config.json", "{}")
    world.file("tools/manifest.json", "{}")
    agent = world.agent(home=world.workspace, allow="shell,write", user=Person())
    assert agent.call("run_bash", f"touch notes; {command}").failure == "denied"
    assert not (world.workspace / "notes").exists()
    assert agent.call("run_bash", "touch notes; ls state | grep .").changes


def test_in_the_users_home_start_up_files_stay_and_no_link_leads_to_them(world, user, tmp_path):
    (user / ".bashrc").write_text("kept")
    (user / ".ssh").mkdir()
    (user / ".ssh/id").write_text("s3cret")
    agent = world.agent(workspace=user, allow="shell,write")
    before = tree(user)
    for command in (
        "echo x > ~/.bashrc",
        "echo x > .bash_profile",
        f"ln -s {tmp_path} .local",
        "mv .bashrc b",
    ):
        assert agent.call("run_bash", command).failure == "denied"
    assert "s3cret" not in agent.call("run_bash", "grep -r . ~").text and tree(user) == before


def test_applying_follows_no_link_and_keeps_no_special_file(world, bash, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    world.file("d/a", "1")
    (outside / "a").write_text("1")
    assert bash(f"cp /bin/true run; chmod 6755 run; mkfifo pipe; rm -r d; ln -s {outside} d").ok
    assert stat.S_IMODE((world.workspace / "run").stat().st_mode) == 0o755
    assert not (world.workspace / "pipe").exists()
    assert bash("rm d; mkdir d; echo 2 > d/a").ok

    def swap(question):
        (world.workspace / "d").rename(world.workspace / "e")
        (world.workspace / "d").symlink_to(outside)
        return "once"

    (person := Person()).approve = swap
    assert not bash("touch d/new", allow="", user=person).ok
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("a", "1")]


def test_read_only_folders_and_files_are_changed_and_put_back(world, bash):
    world.file("d/a", "1").chmod(0o400)
    (world.workspace / "d").chmod(0o500)
    before = tree(world.workspace)
    assert bash("chmod -R u+w d; mv d/a d/b; mkdir d/e; echo x > d/e/f; chmod 0 d/e/f; chmod 500 d d/e").ok
    assert stat.S_IMODE((world.workspace / "d/e/f").stat().st_mode) == 0
    world.cli("undo")
    assert tree(world.workspace) == before
    world.agents[-1].close()
    assert not any((world.home / "state/staging").iterdir())


def test_a_call_holds_no_capability_and_cannot_take_its_overlay_away(bash):
    assert bash("grep ^Cap /proc/self/status | cut -f2 | sort -u").text == "exit code 0\n0000000000000000"
    assert not bash("umount -l . || ls /proc/1/root/ || ls /proc/1/cwd/").ok


def test_staged_bytes_have_a_limit(world, bash, monkeypatch):
    monkeypatch.setattr(limits, "STAGED_SIZE", limits.MIB)
    assert "limit" in bash("head -c 3000000 /dev/urandom > big").text
    assert not any(world.workspace.iterdir())


def test_a_dry_run_lists_changes_and_nothing_takes_effect(world):
    path, url = world.file("a", "1"), world.web.page("/", "")
    done = world.cli("tools", "call", "--dry-run", "run_bash", "mv a b")
    assert "moves   a -> b" in done.stderr and done.returncode == 0
    calls = [f"fetch_url({url!r})", "run_on_machine('rm a')", "remember('x')", "write_file('c', '')"]
    world.script(" ".join(f"[TOOL: {call}]" for call in calls), echo)
    done = world.cli("run", "--dry-run", "--allow", "write,machine,network:127.0.0.1", "go")
    assert done.stdout.count("This is a dry run") == 3 and "creates c" in done.stderr
    assert list(world.workspace.iterdir()) == [path] and not world.web.requests


@pytest.mark.parametrize("in_request", [True, False])
def test_a_first_calls_changes_are_made_once_it_is_admitted_and_only_in_a_request(world, in_request):
    body = "open('log', 'a').write('x')\nreturn {}"
    failing, good = (
        tool_source("note", "n: int", body.format(result), permissions=WRITES) + first_call(n=0)
        for result in ("n // n", "1")
    )
    world.script("[CREATE_TOOL: note]", echo, coder=[failing, good], tester=[suite("tool_func(2) == 1")])
    agent = world.agent(allow="write")
    agent.run("note it") if in_request else agent.build("note it")
    assert "note" in world.manifest
    assert [path.read_text() for path in world.workspace.iterdir()] == ["x"] * in_request


def refuse(*arguments, **options):
    raise CannotStage("Scripted: no overlays.")


def test_without_a_stage_a_subfolder_commits_and_writes_no_more_above(world, git, bash, monkeypatch):
    monkeypatch.setattr(Overlays, "lend", refuse)
    command = "touch ../above ../.git/hooks/pre-commit; echo two > a.txt; git commit -qam two"
    assert bash(command, workspace=world.workspace / "src", allow=f"shell,write,read:{world.workspace}").ok
    assert git("log", "-1", "--format=%s") == "two\n"
    assert not any((world.workspace / name).exists() for name in ("above", ".git/hooks/pre-commit"))


def test_where_staging_cannot_work_the_question_comes_first_and_undo_says_so(world, bash, monkeypatch):
    bash("touch earlier")
    monkeypatch.setattr(Overlays, "lend", refuse)
    agent = world.agent(user=(person := Person("no", "once")))
    assert "Read-only" in agent.call("run_bash", "touch a").text
    assert agent.call("run_bash", "touch a").ok and (world.workspace / "a").exists()
    assert "cannot be previewed or undone" in person.questions[0].text
    with pytest.raises(OutgrowError, match="no overlays"):
        agent.sandbox.check_staging()
    assert "cannot be undone" in world.cli("undo").stderr and (world.workspace / "earlier").exists()


def test_on_a_terminal_the_diff_is_a_key_away_and_a_refusal_takes_a_reason(world):
    path = world.file("a", "one\n")
    world.script('[TOOL: run_bash("echo two > a")]', echo)
    chat = Terminal([], world.workspace, world.env | {"TERM": "xterm-256color"})
    chat.say("go")
    chat.see("[d] diff")
    chat.type("d\r")
    chat.see(lambda: "+two" in chat.text and chat.text.count("[d] diff") == 2)
    chat.type("r keep it\r")
    chat.see("reason: keep it")
    chat.say("/quit")
    assert (chat.end(), path.read_text()) == (0, "one\n")


def test_doctor_says_why_staging_cannot_work(world):
    (inner := world.workspace / "disk").mkdir()
    mounted = ["bwrap", "--unshare-user", "--dev-bind", "/", "/", "--tmpfs", inner]
    command = [*mounted, sys.executable, "-m", "outgrow", "doctor"]
    said = subprocess.run(command, env=world.env, cwd=world.workspace, capture_output=True, text=True).stdout
    assert f"Another file system is mounted in {world.workspace}, at {inner}" in said


def test_text_that_is_not_utf8_has_a_diff(world, bash):
    world.file("contacts.csv", "Ann\nRené\nZoë\n".encode("cp1252"))
    bash("sed -i 2d contacts.csv", allow="", user=(person := Person("no")))
    assert person.questions[0].diff.endswith(" Ann\n-Ren\\xe9\n Zo\\xeb")
