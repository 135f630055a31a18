import os
import shutil

import pytest

from outgrow import Halt
from tests.support.world import Person
from tests.workspace.trees import tree


@pytest.mark.parametrize("command", ["git commit -qam two", "git add -A; git commit -qm two", "git stash -q"])
@pytest.mark.parametrize("others", [0, 250])
def test_a_hidden_file_that_git_tracks_never_shows_as_a_change(world, git, bash, command, others):
    for number in range(others):
        world.file(f".aws/cache/{number}", "")
    task = world.file(".aws/task.json", "{}")
    git("add", ".")
    git("commit", "-qm", "task")
    world.file(".env", "KEY=1")
    assert world.agent().call("run_bash", "git status --short").text == "exit code 0"
    world.file("src/a.txt", "two\n")
    assert (result := bash(command)).ok, result.text
    newest = "stash" if "stash" in command else "HEAD"
    assert git("diff", "--name-status", f"{newest}^", newest) == "M\tsrc/a.txt\n"
    assert task.read_text() == "{}" and git("ls-files", "-t", task) == "H .aws/task.json\n"


def test_everyday_commands_work_unasked(world, git, bash):
    commands = [
        "git init -q --bare remote.git && git remote add origin remote.git",
        "git branch -m trunk && git push -qu origin trunk",
        "git mv src lib && git commit -qm moved",
        "git clone -q . clone",
        "rm -rf clone",
        "git config core.quotepath false && git config rerere.enabled true",
        "git config commit.gpgsign false",
        "git worktree add -q wt && git -C wt commit -q --allow-empty -m aside",
        "git worktree remove wt",
    ]
    for command in commands:
        assert (result := bash(command)).ok, result.text
    assert git("status", "-sb", "-uno") == "## trunk...origin/trunk [ahead 1]\n"
    assert git("ls-files") == "lib/a.txt\n" and not (world.workspace / "clone").exists()


def test_deleting_the_repository_can_be_undone(world, git, bash):
    before = tree(world.workspace)
    assert bash("rm -rf .git", allow="", user=(person := Person("once"))).ok
    assert "deletes .git/ (" in person.questions[0].shown and not (world.workspace / ".git").exists()
    world.cli("undo")
    assert tree(world.workspace) == before


def test_a_linked_worktree_and_a_subfolder_can_commit(world, git, bash, tmp_path):
    git("worktree", "add", "-q", tmp_path / "linked")
    commit = "echo x > new && git add new && git commit -qam new"
    assert bash(commit, workspace=tmp_path / "linked").ok
    assert git("diff", "--name-status", "main", "linked") == "A\tnew\n"
    with pytest.raises(Halt, match=f"--allow read:{world.workspace}"):
        bash(commit, workspace=world.workspace / "src")
    assert bash(commit, workspace=world.workspace / "src", user=Person("once")).ok
    assert git("show", "--name-status", "--format=") == "A\tsrc/new\n"


def test_a_forged_worktree_opens_no_other_repository(world, git, bash, tmp_path):
    (forged := tmp_path / "forged").mkdir()
    (forged / ".git").write_text(f"gitdir: {world.workspace}/.git")
    assert not bash("git log", workspace=forged).ok


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("echo evil > .git/hooks/pre-commit", "+evil"),
        ("git config core.fsmonitor evil", "fsmonitor = evil"),
        ("git config alias.st '!evil'", "!evil"),
        ("git config filter.x.clean evil", "clean = evil"),
        ("git config include.path ../evil", "../evil"),
        ("git remote add origin ext::evil", "ext::evil"),
        ("mv .git/hooks/pre-push.sample .git/hooks/pre-push", "pre-push"),
        ("rm -r .git/hooks; ln -s ../evil .git/hooks", "a link to ../evil"),
        ("echo 'gitdir: ../evil' > src/.git", "../evil"),
        ("echo ../evil > .git/commondir", "../evil"),
        ("git init -q new; git -C new config core.pager evil", "pager = evil"),
        ("mv src/settings .git/config", "pager = evil"),
        ("mv src/settings src/config; touch src/HEAD", "pager = evil"),
        ("git worktree add -q wt; echo ../../../src > .git/worktrees/wt/commondir", "../src"),
        ("git worktree add -q wt; echo gitdir: $PWD/.git/worktrees/../../src > wt/.git", "../src"),
        ("git worktree add -q wt; cp src/settings .git/worktrees/wt/config.worktree", "pager = evil"),
        ("mkdir .git/worktrees; ln -s ../../src .git/worktrees/wt", "a link to ../../src"),
        ("ln -s ../src .git/worktrees", "a link to ../src"),
        ("mkdir .git/rebase-merge; echo ' x evil' > .git/rebase-merge/git-rebase-todo", "x evil"),
        ("mkdir .git/rebase-merge; echo evil > .git/rebase-merge/strategy", "+evil"),
        ("echo Obey > AGENTS.md", "AGENTS.md"),
        ("mkdir -p .claude/skills/a; touch .claude/skills/a/SKILL.md", "SKILL.md"),
    ],
)
def test_what_would_run_code_or_instruct_the_agent_is_asked_about_whatever_was_granted(
    world, git, bash, command, shown
):
    world.file("src/settings", "[core]\npager = evil\n")
    before = tree(world.workspace)
    with pytest.raises(Halt, match="No flag allows"):
        bash(command)
    person = Person("no")
    assert bash(command, user=person).failure == "declined"
    (question,) = person.questions
    assert shown in question.shown.partition("\n")[2] and not question.lasting
    assert tree(world.workspace) == before


@pytest.mark.parametrize("others", [0, 250])
def test_nor_does_a_script_commit_the_deletion_of_a_hidden_file(world, git, others):
    for name in ("task.json", *range(others)):
        world.file(f".aws/{name}", "{}")
    git("add", ".")
    git("commit", "-qm", "task")
    code = "import os\nos.system('git -c user.name=a -c user.email=a@a commit -qam two')"
    person = Person("no")
    world.agent(allow="shell,write", user=person).call("run_python", code)
    assert ["out of git" in question.text for question in person.questions] == [True] * bool(others)
    assert git("ls-tree", "HEAD", ".aws/task.json")


def test_a_hidden_file_can_be_taken_out_of_git(world, git, bash):
    world.file(".env", "s3cret")
    world.file("src/.npmrc", "s3cret")
    git("add", ".")
    git("commit", "-qm", "oops")
    assert "--sparse" in bash("git rm --cached .env").text  # git's own hint
    assert (result := bash("git rm -q --cached --sparse .env && git commit -qm untrack")).ok, result.text
    assert git("ls-files", "-t") == "H src/.npmrc\nH src/a.txt\n"
    assert (world.workspace / ".env").read_text() == "s3cret"


@pytest.mark.parametrize("command", ["git log -p", "git show", "git grep s3 HEAD", "git diff HEAD^"])
def test_no_diff_or_search_of_gits_history_shows_a_hidden_file(world, git, bash, command):
    for name in (".env", ".aws/a b", "plain"):
        world.file(name, "s3ymour" if name == "plain" else "s3cret")
    git("add", ".")
    git("commit", "-qm", "oops")
    assert "s3cret" not in (text := bash(command).text) and "s3ymour" in text


def test_the_file_tools_ask_about_a_hook_as_a_command_does(world, git):
    with pytest.raises(Halt, match="git run code"):
        world.agent(allow="write").call("write_file", ".git/hooks/pre-commit", "evil")
    with pytest.raises(Halt, match="git run code"):
        world.agent(allow="write").call("edit_file", ".git/config", "[core]", "[core]\npager = evil")
    assert world.agent(user=Person("once")).call("write_file", ".git/hooks/pre-commit", "make test").ok


@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
@pytest.mark.parametrize("version", [2, 4])
def test_refreshing_an_index_of_any_format_is_no_change(world, git, bash, version, hashes):
    shutil.rmtree(world.workspace / ".git")
    git("init", "-q", f"--object-format={hashes}")
    files = [world.file(name, name) for name in ("src/a" + "b" * 200, "src/c", "z")]
    git("add", ".")
    git("update-index", "--index-version", version)
    for file in files:
        os.utime(file, (1, 1))
    assert (result := bash("git status", allow="")).ok and not result.changes
    assert bash("git rm -q --cached z").changes


def test_a_rebase_that_stops_at_a_conflict_is_asked_about_only_if_it_has_commands_to_run(world, git, bash):
    for branch, texts in {"side": "ab", "other": "c"}.items():
        git("checkout", "-qb", branch, "main")
        for text in texts:
            world.file("src/a.txt", text)
            git("commit", "-qam", text)
    with pytest.raises(Halt, match="git run code"):
        bash("git rebase --exec make other side")
    assert "CONFLICT" in bash("git rebase other side").text
    assert "UU src/a.txt" in git("status", "--short")


def test_a_worktree_that_would_have_hooks_of_its_own_is_asked_about(git, bash):
    git("config", "core.hooksPath", ".husky")
    with pytest.raises(Halt, match="git run code"):
        bash("git worktree add wt")


COMMIT = "echo two >> src/a.txt; echo n > n; git add -A; git commit -qm two"


@pytest.mark.parametrize("command", [COMMIT, "git gc -q", "git clone -q . clone", "git worktree add -q wt"])
def test_work_in_git_is_undone_and_redone_exactly(world, git, bash, command):
    before, journal = tree(world.workspace), world.agent().begin().changes
    assert bash(command).ok
    after = tree(world.workspace)
    assert journal.undo() and tree(world.workspace) == before
    assert journal.redo() and tree(world.workspace) == after


def test_a_look_at_the_status_blocks_neither_undo_nor_redo(world, git, bash):
    names, journal = set(tree(world.workspace)), world.agent().begin().changes
    bash(COMMIT)
    for step, log in ((journal.undo, "first\n"), (journal.redo, "two\nfirst\n"), (journal.undo, "first\n")):
        os.utime(world.workspace / "src/a.txt", (1, len(log)))
        assert not git("status", "--short")
        assert step() and git("log", "--format=%s") == log
    assert set(tree(world.workspace)) == names


def test_a_stash_that_was_popped_does_not_block_undo(world, git, bash):
    bash("echo two >> src/a.txt")
    git("stash", "-q")
    git("stash", "pop", "-q")
    assert world.cli("undo").returncode == 0 and not git("status", "--short")


def test_undo_leaves_the_objects_that_a_later_commit_needs(world, git, bash):
    bash("echo n > n; git add n")
    git("commit", "-qm", "mine")
    assert "deletes .git" not in (undone := world.cli("undo")).stdout and undone.returncode == 0
    assert git("show", "HEAD:n") == "n\n" and "missing" not in git("fsck")
    assert world.cli("redo").returncode == 0 and not git("status", "--short")


def test_redo_brings_back_objects_that_were_left_and_then_pruned(world, git, bash):
    bash(COMMIT)
    git("tag", "mine")
    assert world.cli("undo").returncode == 0 and git("show", "mine:n") == "n\n"
    git("tag", "-d", "mine")
    git("prune")
    assert world.cli("redo").returncode == 0 and git("show", "HEAD:n") == "n\n"


@pytest.mark.parametrize(
    ("command", "later"),
    [
        (COMMIT, "commit -q --allow-empty -m mine"),
        ("echo n > n; git add n", "rm -q --cached src/a.txt"),
        ("git init -q src; git -C src add .", "-C src commit -qm mine"),
    ],
)
def test_undo_that_would_break_later_work_in_git_is_refused_with_safe_advice(
    world, git, bash, command, later
):
    bash(command)
    git(*later.split())
    before, said = tree(world.workspace), world.cli("undo").stderr
    assert "use git instead" in said and "Move it away" not in said and tree(world.workspace) == before


@pytest.mark.parametrize("has_secret", [False, True])
@pytest.mark.parametrize("ignore", [".config/git/ignore", "named"])
def test_a_commit_follows_the_users_global_settings(world, git, bash, user, ignore, has_secret):
    (user / ".config/git").mkdir(parents=True)
    (user / ignore).write_text("*.swp")
    (user / ".config/git/attributes").write_text("*.raw -text")
    (user / "work").write_text("[user]\nemail = ada@work.example")
    git("config", "--global", f"includeIf.gitdir:{world.workspace}/.path", "~/work")
    git("config", "--global", "core.autocrlf", "input")
    git("config", "--global", "init.defaultBranch", "trunk")
    if ignore == "named":
        git("config", "--global", "core.excludesFile", "~/named")
    git("config", "user.name", "Own")
    for name in ("a.swp", "a.raw", "dos", *[".env"] * has_secret):
        world.file(name, "x\r\n")
    assert (result := bash("git add -A && git commit -qm two && git init -q new")).ok, result.text
    assert git("show", "--format=%an %ae", "--name-only").split() == [
        "Own",
        "ada@work.example",
        "a.raw",
        "dos",
    ]
    assert [git("cat-file", "-s", f"HEAD:{name}") for name in ("a.raw", "dos")] == ["3\n", "2\n"]
    assert git("-C", "new", "branch", "--show-current") == "trunk\n"


def test_no_credential_among_the_users_settings_reaches_the_sandbox(world, git, bash, user):
    for key in ("http.extraHeader", "credential.helper", "remote.origin.url", "filter.x.clean", "alias.x"):
        git("config", "--global", key, "hunter")
    git("config", "--global", "user.name", name := 'A "B" \\ #c')
    (user / "private").write_text("hunter")
    (world.workspace / "ignore").symlink_to(user / "private")
    (user / "ignore").symlink_to(world.workspace / "ignore")
    git("config", "--global", "core.excludesFile", "~/ignore")
    text = bash("git config --list; env; cat $(git config core.excludesFile)").text
    assert f"user.name={name}\n" in text and "hunter" not in text


@pytest.mark.parametrize("command", ["tr a-z A-Z", "git-lfs clean -- %f"])
def test_nothing_is_committed_unfiltered(world, git, bash, command):
    git("config", "--global", "filter.big.clean", command)
    world.file(".gitattributes", "*.bin filter=big")
    world.file("a.bin", "raw")
    bash("git add -A && git commit -qm two")
    assert "+raw" not in git("log", "-p")
    assert bash("git add .gitattributes && git commit -q --allow-empty -m three").ok


@pytest.mark.parametrize("command", ["git checkout side", "git merge side", "git reset --hard side"])
@pytest.mark.parametrize("name", [".npmrc", "src/.aws/task"])
def test_a_hidden_file_that_stops_git_is_named_with_the_way_round(world, git, bash, command, name):
    for text, branch in (("one", "base"), ("three", "side")):
        git("checkout", "-qb", branch)
        world.file(name, text)
        git("add", ".")
        git("commit", "-qm", text)
    git("checkout", "-q", "base")
    result = bash(command)
    assert "only the user can read or replace" in result.note, result.text
    assert (world.workspace / name).read_text() == "one"


def test_a_commit_is_told_as_one_change_to_gits_records(world, git, bash):
    world.file("src/a.txt", "two\n")
    result = bash("git switch -qc side\ngit commit -qam two", allow="", user=(person := Person("once")))
    (question,) = person.questions
    assert question.shown == "$ git switch -qc side\n  git commit -qam two\nchanges .git/ (git's own records)"
    assert result.note == "[Applied. Changes git's own records]"
    assert "\n" not in question.diff and "creates" in question.diff
    assert world.cli("undo").stdout.endswith("git's own records\n  changes .git/ (git's own records)\n")


@pytest.mark.parametrize(
    ("command", "listed"),
    [
        ("echo true > .git/hooks/pre-commit", "creates .git/hooks/pre-commit"),
        ("git config user.name Bo", "changes .git/config"),
        ("echo x >> .git/info/exclude", "changes .git/info/exclude"),
        ("mv src/a.txt .git/objects/a", "moves   src/a.txt -> .git/objects/a"),
        ("rm -rf .git/objects", "deletes .git/ ("),
        ("git init -q new", "creates new/.git/ ("),
    ],
)
def test_what_is_more_than_gits_record_keeping_is_named(world, git, bash, command, listed):
    bash(command, allow="", user=(person := Person("no")))
    assert f"\n{listed}" in person.questions[0].shown and "records" not in person.questions[0].text


def test_a_command_that_names_dev_null_may_delete(world, git, bash):
    assert bash("git rm -q src/a.txt 2>/dev/null").ok and not (world.workspace / "src/a.txt").exists()


def test_a_first_commit_leaves_a_hidden_file_out_and_can_be_undone(world, git, bash):
    shutil.rmtree(world.workspace / ".git")
    world.file(".env", "KEY=1")
    assert bash("git init -q && git add . && git commit -qm first").ok
    assert git("ls-files") == "src/a.txt\n"
    assert world.cli("undo").returncode == 0 and not (world.workspace / ".git").exists()


def test_a_hidden_file_does_not_pass_for_one_that_the_user_ignores(world, git, bash):
    world.file(".env", "KEY=1")
    assert "user's git would add: .env" in bash("git check-ignore .env").text
    world.file(".gitignore", ".env")
    assert bash("git check-ignore .env").text == "exit code 0\n.env"


def test_a_global_setting_does_not_pass_for_kept(world, git, bash):
    assert "for this command only" in bash("git config --global user.name Bob").text
    assert bash("git config user.name").text == "exit code 0\nAda"


@pytest.mark.parametrize("since", ["checkout -q topic", "pack-refs --all"])
def test_undo_leaves_a_branch_that_has_been_taken_up(world, git, bash, since):
    bash("git branch topic")
    git(*since.split())
    assert "use git instead" in world.cli("undo").stderr and git("rev-parse", "topic")


def test_a_script_that_runs_git_is_served_like_git_itself(world, git, bash):
    world.file(".env", "KEY=1"), world.file("release.sh", "git add . && git commit -qm release")
    assert bash("bash release.sh").ok
    assert git("show", "--format=%an", "--name-only").split() == ["Ada", "release.sh"]


def test_a_squash_that_leaves_a_hidden_files_change_behind_says_so(world, git, bash):
    for text in ("one", "two"):
        world.file(".npmrc", text), git("add", "."), git("commit", "-qm", text)
    assert "only the user can add theirs: .npmrc" in bash("git reset -q HEAD~1 && git add -A").text


def test_a_commit_on_a_branch_that_was_packed_can_be_undone(world, git, bash):
    git("pack-refs", "--all")
    bash("git commit -q --allow-empty -m second")
    assert world.cli("undo").returncode == 0 and git("log", "--format=%s") == "first\n"
