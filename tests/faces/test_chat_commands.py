"""In a real pty: !command, /model, /resume, /changes and /jobs."""

import json


def test_a_shell_command_is_the_users_own_and_the_model_sees_none_of_it(world, open_chat):
    world.script("Hello.")
    chat = open_chat()
    chat.say("!test -t 0 && echo $((6 * 7))th | tee made; exit 3")
    chat.see("42th\nexit code 3")
    # One program speaks and then waits: dash can lose a Ctrl-C that lands between two commands.
    chat.say("!echo sleep$((1 + 1)) > said; cat said -")
    chat.see("sleep2")
    chat.type("\x03")
    chat.see("exit code 130")
    chat.say("hi")
    chat.see("Hello.")
    assert (world.workspace / "made").exists() and "42th" not in str(world.asked()[0].body)


def test_a_pasted_or_piped_exclamation_mark_runs_nothing(world, open_chat):
    world.script("One.", "Two.")
    chat = open_chat()
    chat.say("\x1b[200~!touch a\x1b[201~")
    chat.see("One.")
    chat.say("!\x1b[200~touch b\x1b[201~")
    chat.see((world.workspace / "b").exists)
    assert "Two." in world.cli(input="!touch c\n").stdout
    assert [path.name for path in world.workspace.iterdir()] == ["b"]


def test_a_paste_into_a_question_is_one_answer_and_none_of_it_runs(world, open_chat):
    world.script("[TOOL: ask_user('Which mail?')]", "[TOOL: write_file('a', 'b')]", "Done.")
    chat = open_chat()
    chat.say("go")
    chat.see("Your answer:")
    chat.type("Hi,\r!touch one\r")
    chat.see("[y] once")
    chat.type("n\r!touch two\r")
    chat.see(lambda: "You: !touch two" in chat.text.partition("Done.")[2] and "/help" in chat.text)
    assert world.asked()[1].last.endswith("Hi,\n!touch one") and not any(world.workspace.iterdir())


def test_the_model_can_be_changed_and_changed_back(world, open_chat):
    world.configure(models={"orchestrator": ["usual"]})
    world.script("One.", "Two.")
    chat = open_chat()
    for line, sign in [
        ("/model", "orchestrator  usual"),
        ("/model other", "Every role uses other"),
        ("hi", "One."),
        ("/model default", "usual |"),
        ("again", "Two."),
    ]:
        chat.say(line)
        chat.see(sign)
    assert [request.model for request in world.asked()] == ["other", "usual"]
    assert world.config["models"]["orchestrator"] == ["usual"]


def test_an_earlier_chat_can_be_chosen_and_resumed(world, open_chat):
    for request in ("about pears", "about plums"):
        world.script("Noted.")
        world.cli("run", request)
    world.script("Resumed well.")
    chat = open_chat()
    chat.say("/resume nothing")
    chat.see("No chat has the id 'nothing'")
    chat.say("/resume")
    chat.see("Its number")
    chat.type("3\r")
    chat.see("3 is not a number of that list")
    chat.say("/resume")
    chat.see(lambda: chat.text.count("Its number") == 2)
    chat.type("2\r")
    chat.see("The last: about pears")
    chat.say("go on")
    chat.see("Resumed well.")
    assert "pears" in str(world.asked()[-1].body) and "plums" not in str(world.asked()[-1].body)


def test_a_resumed_chat_shows_how_its_last_answer_began(world, open_chat):
    world.script("**Pears** are best:\n" + "".join(f"\n- reason {n}" for n in range(20)), "Plums too.")
    chat_id = json.loads(world.cli("run", "--json", "pears?").stdout)["trace_id"].partition(".")[0]
    world.cli("run", "plums?")
    chat = open_chat("--resume", chat_id, rows=60)
    chat.see("/chats show has the rest")
    assert "Pears are best:\n\n- reason 0\n" in chat.text and "reason 19" not in chat.text
    chat.say("/chats show")
    chat.see("reason 19")


def test_changes_and_jobs_are_a_slash_away(world, open_chat):
    world.script("[TOOL: write_file('a.txt', 'new')]", "Done.")
    chat = open_chat("--allow", "write")
    for line, sign in [("go", "Done."), ("/changes --diff", "+new"), ("/jobs", "There is no job yet")]:
        chat.say(line)
        chat.see(sign)


def test_what_commands_say_is_broken_between_words_and_a_tree_keeps_its_trunk(world, open_chat):
    request = " ".join(["山田商事山田", *["elephants"] * 7])
    world.script("[TOOL: write_file('a.txt', 'new')]", "Done.")
    world.cli("run", "--allow", "write", request)
    for command in ("changes", "undo", "trace"):
        shown = open_chat(command, columns=45)
        assert shown.end() == 0 and shown.text.count("elephants") == 7
    trunk = shown.text[shown.text.index("├") : shown.text.rindex("\n└")]
    assert all(line[0] in "├│" for line in trunk.split("\n"))
    assert request in world.cli("trace").stdout


def test_the_list_of_tools_only_names_the_built_in_ones_that_have_no_grant(world):
    world.tool("mine", "", "return 1")
    world.cli("tools", "grant", "run_bash", "write")
    listed = world.cli("tools", "list").stdout
    assert "read_file" in listed and "read_file(" not in listed
    assert "run_bash(" in listed and "grants: write" in listed and "mine()" in listed


def test_tab_completes_a_file_in_a_request_and_in_a_shell_command(world, open_chat):
    world.file("my bank/Sales (May).txt", "milk")
    world.script("Seen.")
    chat = open_chat()
    for start, completed, sign in [
        ("read @", r"read @my\ bank/Sales\ (May).txt", "Seen."),
        ("!cat ", r"!cat my\ bank/Sales\ \(May\).txt", "milk"),
    ]:
        chat.ready()
        chat.type(f"{start}my\t")
        chat.see(f"{start}my\\ bank/")
        chat.type("S\t")
        chat.see(completed)
        chat.type("\r")
        chat.see(sign)
    assert "milk" in world.asked()[0].last


def test_a_files_name_is_never_completed_into_a_shell_command(world, open_chat):
    world.file("!ls", "")
    chat = open_chat()
    chat.ready()
    chat.type("see \t")
    chat.see("You: see !ls")
    chat.type("\x15\t")
    chat.see(lambda: "see" not in chat.text.rpartition("You:")[2])
    world.script("Hello.")
    chat.type("hi\r")
    chat.see("Hello.")


def test_a_mistyped_command_costs_no_model_call_and_a_request_may_start_with_a_folder(world):
    world.script("It is.")
    done = world.cli(input="/undoo it\n/clear now\n/help undo\n/tools show\n/tmp is full\n")
    assert "Did you mean /undo?" in done.stderr and "Type /clear alone." in done.stderr
    assert "Missing argument 'NAME'.\n/tools show --help says more." in done.stderr
    assert "--job NAME" in done.stdout and "It is." in done.stdout and len(world.asked()) == 1


def test_an_answer_and_a_reason_can_be_edited_with_the_arrow_keys(world, open_chat):
    world.script("[TOOL: ask_user('Which fruit?')]", "[TOOL: write_file('a', 'b')]", "Done.")
    chat = open_chat()
    chat.say("go")
    chat.see("Your answer:")
    chat.type("pers\x1b[D\x1b[Da\r")
    chat.see("[y] once")
    chat.type("r\r")
    chat.see("Because:")
    chat.type("shrt\x1b[D\x1b[Do\r")
    chat.see("Done.")
    assert world.asked()[1].last.endswith("pears") and world.asked()[2].last.endswith("short")
    assert chat.text.count("Which fruit?") == 1
