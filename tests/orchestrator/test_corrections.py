import pytest

from outgrow.events import Corrected
from tests.support.model_server import call
from tests.support.world import FACTORIAL, FACTORIAL_TESTS, Person


def once(text, after=1):
    """Typed while the first call runs, or with `after=0` while the model thinks."""
    waiting = [[Corrected(text)], *[[]] * after]
    return lambda: waiting.pop() if waiting else []


@pytest.mark.parametrize("model", ["gemma-4-26b-a4b-it", "openai:some", "ollama:some"])
def test_a_correction_follows_native_results(world, model):
    world.configure(tool_calling="native")
    world.script(call("datetime_now"), "Done.")
    world.agent(model=model).run("the time", corrections=once("in UTC"))
    assert world.asked()[1].last.endswith("[The user adds:] in UTC")


@pytest.mark.parametrize("made", [0, 1])
def test_no_call_is_made_once_the_user_has_corrected_the_request(world, made):
    world.script("[TOOL: write_file('a', '')]\n[TOOL: write_file('b', '')]", "Done.")
    result = world.agent(allow="write").run("go", corrections=once("no, wait", after=made))
    assert len(result.calls) == len(list(world.workspace.iterdir())) == made
    assert world.asked()[1].last.count("[NOT RUN]") == 2 - made
    assert world.asked()[1].last.endswith("[The user adds:] no, wait")


def test_a_chat_that_counts_unmade_calls_in_its_correction_resumes_with_them(world):
    world.script("[TOOL: write_file('a', '')]\n[TOOL: write_file('b', '')]", "Done.", "Yes.")
    with world.agent(allow="write") as agent:
        agent.run("go", corrections=once("no, wait", after=0))
    (chat,) = agent.home.chats.iterdir()
    lines = (line for line in chat.read_text().splitlines(keepends=True) if "Forestalled" not in line)
    chat.write_text("".join(lines).replace('"text":"no, wait"', '"text":"no, wait","forestalled":2'))
    (agent := world.agent()).resume()
    agent.run("really?")
    assert world.asked()[-1].text.count("[NOT RUN]") == 2


@pytest.mark.parametrize("model", ["gemma-4-26b-a4b-it", "openai:some"])
def test_a_native_call_that_was_not_made_is_answered_too(world, model):
    world.configure(tool_calling="native")
    world.script(call("datetime_now"), "Done.")
    assert world.agent(model=model).run("the time", corrections=once("never mind", after=0)).answer == "Done."
    assert "[NOT RUN]" in str(world.asked()[1].body)


def test_a_correction_outlasts_the_step_that_it_came_with(world):
    world.file("long.txt", "".join(f"line {n} of many\n" for n in range(9_000)))
    world.script(*(f"[TOOL: read_file('long.txt', {n * 300 + 1})]" for n in range(20)), "Done.", "Yes.")
    agent = world.agent()
    agent.run("read it", corrections=once("skip the odd lines"))
    agent.run("sure?")
    assert "Left out here" in world.asked()[-1].text
    assert all("skip the odd lines" in request.text for request in world.asked()[1:])


def test_a_long_correction_is_kept_in_a_file(world):
    text = "".join(f"rule {n}\n" for n in range(20_000))
    world.script("[TOOL: datetime_now()]", "Done.")
    world.agent().run("go", corrections=once(text))
    kept = next(world.home.rglob("result-1.txt"))
    assert kept.read_text() == text and str(kept) in world.asked()[1].last


def test_the_coder_and_the_tester_get_a_correction(world):
    world.script(
        "[TOOL: datetime_now()]",
        "[CREATE_TOOL: factorial]",
        "Done.",
        coder=[FACTORIAL],
        tester=[FACTORIAL_TESTS],
    )
    world.agent().run("go", corrections=once("whole numbers only"))
    assert all("whole numbers only" in world.asked(role)[0].text for role in ("coder", "tester"))


@pytest.mark.parametrize("asking", ["run_on_machine('cp a b')", "ask_user('Delete a?')"])
def test_the_model_hears_the_users_answer_before_its_next_call_is_made(world, asking):
    kept = world.file("a", "mine")
    world.run(f"[TOOL: {asking}] [TOOL: run_bash('rm a')]", "Fine.", allow="write,shell", user=Person("no"))
    assert kept.exists() and "[NOT RUN]" in world.asked()[1].last
