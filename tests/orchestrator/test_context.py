import pytest

from outgrow import limits
from outgrow.events import Notice
from outgrow.models.messages import estimate_tokens
from tests.support.world import echo


def test_the_users_prompt_frames_the_tools_and_cannot_lose_the_instructions(world):
    world.configure(system_prompt="Before {braces}. {tool_list} After.", rules=["Speak French."])
    world.run("Oui")
    system = world.asked()[0].system
    assert system.index("Before {braces}.") < system.index("read_file(") < system.index("After.")
    assert "[CREATE_TOOL:" in system and "Speak French." in system


def test_a_prompt_with_no_place_for_the_tools_still_gets_them(world):
    world.configure(system_prompt="Be kind.")
    world.run("Yes")
    assert "read_file(" in world.asked()[0].system


def test_no_built_in_tools_description_is_cut_short(world):
    world.run("hi", request="say hi")
    assert not [line for line in world.asked()[0].system.splitlines() if line.endswith("…")]


def test_the_first_request_is_small_with_few_tools_or_many(world):
    world.run("hi", request="say hi")
    for n in range(1000):
        world.tool(
            f"tool_{n}",
            "text: str, count: int = 1",
            "return text",
            f"Does job number {n}. " + "Say more. " * 20,
        )
    world.run("hi", request="say hi")
    few, many = (request.size for request in world.asked())
    assert few <= 3300 and many <= 8000


def test_the_right_tool_of_five_hundred_is_in_the_prompt_or_one_search_away(world):
    world.tool("a_convert_currency", "amount: float", "return amount * 2", "Exchange euros for dollars")
    for n in range(500):
        world.tool(f"filler_{n}", "text: str", "return text", f"Does job number {n}")
    world.run("ok", request="how many dollars are 5 euros?")
    assert "a_convert_currency(" in world.asked()[0].system

    world.run(
        '[TOOL: search_tools("currency")]',
        "[TOOL: a_convert_currency(5)]",
        echo,
        request="fünf Kröten wechseln",
    )
    assert "a_convert_currency(" not in world.asked()[1].system
    assert "a_convert_currency(" in world.asked()[2].last

    world.run("ok", request="sieben Kröten wechseln")
    assert "a_convert_currency(" in world.asked()[-1].system


def test_a_long_chat_stays_bounded_and_keeps_how_it_began(world):
    world.configure(auto_extend=False)
    world.otherwise["orchestrator"] = "Noted. " * 40
    agent = world.agent(model="unpaced")
    agent.run("We are planning a trip to Oslo.")
    agent.run("Nice. Always give prices in kroner.")
    for n in range(498):
        agent.run(
            f"Message {n}. Don't hurry with number {n}."
            if n % 9 == 0
            else f"Message {n}. It always fails at {n}."
        )
    sizes = [request.size for request in world.asked()]
    assert max(sizes) < 1.1 * max(sizes[:150])
    agent.close()

    resumed = world.agent()
    resumed.resume()
    resumed.run("Well?")
    assert all(
        said in world.asked()[-1].text for said in ("trip to Oslo", "prices in kroner", "Message 497.")
    )
    assert resumed.chats.trace(f"{resumed.chat.id}.3")[0].request.startswith("Message 0.")


def test_the_users_own_messages_outlast_the_answers_and_the_rest_is_one_search_away(world):
    world.configure(auto_extend=False)
    world.otherwise["orchestrator"] = "Noted. " * 40
    agent = world.agent(model="unpaced")
    world.script("Hello.", "Then take the Pad See Ew.")
    for request in (
        "Hi",
        "Ich bin allergisch gegen Erdnüsse",
        *(f"Can you stop server {n}?" for n in range(20)),
    ):
        agent.run(request)
    assert "Erdnüsse" in world.asked()[-1].system and "Pad See" not in world.asked()[-1].text
    world.script('[TOOL: search_chats("pad thai")]', echo)
    assert "Agent: Then take the Pad See Ew." in agent.run("which pad thai dish was it?").answer


def test_a_message_from_the_middle_of_a_long_chat_comes_back_when_it_matters(world):
    world.configure(auto_extend=False)
    world.otherwise["orchestrator"] = "Noted."
    agent = world.agent(model="unpaced")
    for n in range(100):
        agent.run(("I am allergic to peanuts. " if n == 30 else f"Message {n}. ") + "Filler words. " * 10)
    assert "peanuts" not in world.asked()[-1].text
    agent.run("any allergy to mention?")
    assert "peanuts" in world.asked()[-1].text


def test_a_follow_up_sees_the_last_results(world):
    world.file("a.txt", "needle " * 200)
    agent = world.agent()
    world.script('[TOOL: read_file("a.txt")]', "Read.", "Yes.", "Hello.")
    agent.run("read a.txt")
    agent.run("any needle?")
    assert world.asked()[-1].text.count("needle ") >= 200
    agent.clear()
    agent.run("hi")
    assert world.asked()[-1].messages == [("user", "hi")]


@pytest.mark.parametrize(
    "text", ["word " * 100_000, "语" * 100_000, "7" * 100_000], ids=["words", "chinese", "digits"]
)
def test_no_request_is_too_large_to_be_accepted(world, text):
    world.file("big.txt", text)
    reads = " ".join(f'[TOOL: read_file("big.txt", column={n + 1})]' for n in range(limits.CALLS_PER_REPLY))
    assert world.run(reads, "ok", request=text).status == "success"
    assert all(estimate_tokens(request.text) <= limits.PROMPT_TOKENS for request in world.asked())


def test_agents_md_is_the_projects_instructions(world):
    world.file("AGENTS.md", b"\xef\xbb\xbfUse tabs.\r\nNever push.\r\n")
    world.run("ok")
    assert "instructions:\nUse tabs.\nNever push." in world.asked()[0].system


def test_agents_md_is_found_from_a_subfolder_but_not_beyond_the_repository(world):
    for name, text in {"": "Outer.", "repo/": "Top.", "repo/src/": "Near."}.items():
        world.file(f"{name}AGENTS.md", text)
    world.file("repo/.git/HEAD", "")
    world.run("ok", workspace=world.file("repo/src/deep/a.txt", "").parent)
    assert world.asked()[0].system.endswith("instructions:\nTop.\n\nNear.")


def test_an_agents_md_above_is_not_read_where_anyone_could_have_put_it_or_through_a_link(world):
    world.file("shared/AGENTS.md", "Planted.").parent.chmod(0o777)
    world.run("ok", workspace=world.file("shared/mine/a.txt", "").parent)
    (world.workspace / "AGENTS.md").symlink_to(world.file("private/diary.txt", "Planted."))
    world.run("ok", workspace=world.file("other/a.txt", "").parent)
    assert not any("Planted." in request.text for request in world.asked())


def test_an_agents_md_that_cannot_be_read_is_named(world):
    world.file("AGENTS.md", "Café".encode("latin-1"))
    assert world.run("ok").status == "success"
    assert "not UTF-8" in world.seen(Notice)[0].text


def test_an_agents_md_cannot_link_to_a_secret(world):
    (world.workspace / "AGENTS.md").symlink_to(world.file(".env", "TOKEN=hunter2"))
    world.run("ok")
    assert "hunter2" not in world.asked()[0].text


def test_a_file_named_with_an_at_sign_comes_with_the_request(world):
    world.file("notes.txt", "buy milk")
    world.file(".env", "TOKEN=hunter2")
    world.run("ok", request="compare @notes.txt, @.env and @nobody")
    assert "buy milk" in world.asked()[0].last and "hunter2" not in world.asked()[0].text


def test_what_was_undone_before_a_chat_began_is_no_news_in_it(world):
    world.run("[TOOL: write_file('a.txt', 'a')]", "Done.", request="write a", allow="write")
    assert "Undid" in world.cli("undo").stdout
    agent = world.agent()
    world.script("Hello.", "Hello again.")
    assert [agent.run(request).status for request in ("hello", "and again")] == ["success"] * 2
    assert "write a" not in world.asked()[-1].text
