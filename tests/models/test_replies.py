"""Asking and being answered, through each real SDK."""

import json
import os
import signal
import subprocess
import sys
import threading

import pytest

from outgrow import limits
from outgrow.errors import Halt
from outgrow.events import ModelAsked, ModelReplied, NativeCall
from outgrow.models.messages import Declaration, Message, Prompt, Reply
from tests.support.model_server import KEY, Call, Raw, Say, call, cut_short, endless, stall

ADD = Declaration("add", "Add numbers", {"type": "object", "properties": {"first_term": {"type": "integer"}}})


def test_a_reply_streams_without_its_thoughts_and_is_charged_once(server, asker, model):
    server.script(Say("Grüße, 世界 🌱", thought="Private."))
    user = asker(model)

    assert user.ask() == Reply("Grüße, 世界 🌱")
    assert len(user.heard) == 3
    assert "".join(user.heard) == "Grüße, 世界 🌱"
    asked, replied = user.events
    assert (type(asked), asked.model, type(replied)) == (ModelAsked, model, ModelReplied)
    assert replied.input_tokens == server.count_tokens(server.requests[0].text)
    assert replied.output_tokens == server.count_tokens("Grüße, 世界 🌱") + server.count_tokens("Private.")
    assert (user.budget.steps, user.budget.tokens) == (1, replied.input_tokens + replied.output_tokens)
    assert replied.remaining.steps == 24


def test_the_server_gets_the_system_prompt_and_the_history(server, asker, model):
    server.script("Fine")
    history = [("user", "One"), ("model", "Two"), ("user", "Three")]

    asker(model).ask(Prompt("Rules", [Message(*message) for message in history]))

    (request,) = server.requests
    assert (request.system, request.messages) == ("Rules", history)
    assert request.model == model.split(":", 1)[-1]


def test_a_reply_that_hits_the_output_limit_says_so(server, asker, model):
    server.script(cut_short("It was a dark and"))
    assert asker(model).ask() == Reply("It was a dark and", cut_short=True)


def test_gemma_is_told_not_to_think(server, asker):
    server.script("Hi")
    asker().ask()
    assert server.requests[0].body["generationConfig"]["thinkingConfig"] == {"thinkingLevel": "MINIMAL"}


def test_ollama_is_given_room_for_the_prompt_and_told_not_to_think(server, asker):
    server.script("Hi")
    asker("ollama:gemma4").ask()
    body = server.requests[0].body
    assert body["options"]["num_ctx"] >= limits.PROMPT_TOKENS + limits.REPLY_TOKENS
    assert body["think"] is False


@pytest.mark.parametrize("name", ["gemma-4-31b-it", "openai:gpt"])
def test_the_connection_is_reused(server, asker, name):
    server.script("One", "Two")
    user = asker(name)
    user.ask()
    user.ask()
    assert server.requests[0].connection == server.requests[1].connection


@pytest.mark.parametrize(
    ("name", "dollars"), [("gemini-3.8-flash", 0.009), ("gemma-4-31b-it", 0), ("new", 0)]
)
def test_cost_follows_the_price_list(server, asker, name, dollars):
    server.count_tokens = lambda text: 1000
    server.script("Hi")
    user = asker(name)
    user.ask()
    assert user.budget.dollars == user.seen(ModelReplied)[0].cost_usd == pytest.approx(dollars)


def test_a_budget_of_no_dollars_asks_only_free_models(server, asker):
    server.script("Hi")
    asker("gemini-3.8-flash", "gemma-4-31b-it", dollars=0).ask()
    with pytest.raises(Halt, match="no free model"):
        asker("gemini-3.8-flash", dollars=0).ask()
    assert [request.model for request in server.requests] == ["gemma-4-31b-it"]


def test_a_spent_budget_sends_nothing(server, asker):
    with pytest.raises(Halt, match="steps"):
        asker(steps=0).ask()
    assert not server.requests


def test_a_listener_can_hang_up(server, asker, model):
    server.script(endless("[TOOL: f()] and then "))
    user = asker(model)
    user.feed = lambda text: False

    assert user.ask() == Reply("[TOOL: ")
    assert user.budget.tokens > 0
    assert server.hung_up.wait(10)


def test_a_flood_is_cut_at_the_limit(server, asker, model):
    server.script(endless("x" * 70_000, pause=0))
    reply = asker(model).ask()
    assert (len(reply.text), reply.cut_short) == (limits.REPLY_CHARS, True)


def test_a_drip_is_stopped_by_the_time_budget(server, asker, model):
    server.script(endless())
    with pytest.raises(Halt, match="seconds"):
        asker(model, seconds=0.3).ask()
    assert server.hung_up.wait(10)


@pytest.mark.parametrize("name", ["gemma-4-31b-it", "openai:gpt"])
def test_endless_keep_alive_lines_are_stopped_by_the_time_budget(server, asker, name):
    server.script(Raw(b"\n", repeat=True))
    with pytest.raises(Halt, match="seconds"):
        asker(name, seconds=0.3).ask()


def test_ctrl_c_during_a_reply_hangs_up_and_the_next_is_normal(server, asker, model):
    server.script(stall("A"), "Next")
    user = asker(model)
    interrupt = threading.Timer(0.05, signal.pthread_kill, (threading.get_ident(), signal.SIGUSR1))
    user.feed = lambda text: interrupt.start() or True
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            user.ask()
    finally:
        signal.signal(signal.SIGUSR1, before)

    assert server.hung_up.wait(10)
    del user.feed
    assert user.ask().text == "Next"


def test_secrets_are_masked_wherever_they_stand(server, asker, model, monkeypatch):
    monkeypatch.setenv("TOKEN", 'quo"ted')
    server.script("Fine")
    user = asker(model)
    both = f"{KEY} {user.keys.secret('TOKEN')}"
    messages = [
        Message("user", both),
        Message("model", both, (NativeCall("add", {"deep": [{both: both}]}),)),
        Message("user", "", results=(both,)),
    ]

    user.ask(Prompt(both, messages, (Declaration("add", both, {"type": "object", "description": both}),)))

    sent = str(server.requests[0].body)
    assert KEY not in sent
    assert "quo" not in sent
    assert "[TOKEN]" in sent


def test_undecodable_bytes_in_a_prompt_are_spelled_out(server, asker, model):
    server.script("Fine")
    asker(model).ask("caf\udce9.txt")
    assert server.requests[0].last == "caf\\udce9.txt"


def test_native_calls_and_their_results_make_the_round_trip(server, asker, model):
    server.script(["Adding.", call("add", first_term=1), call("add", first_term=2)], "Done")
    user, messages = asker(model), [Message("user", "Add")]

    reply = user.ask(Prompt("", messages, (ADD,)))
    messages += [Message("model", reply.text, reply.calls), Message("user", "Go on", results=("one", "two"))]

    assert [(c.name, c.arguments) for c in reply.calls] == [("add", {"first_term": n}) for n in (1, 2)]
    assert user.ask(Prompt("", messages, (ADD,))).text == "Done"
    request = server.requests[1]
    assert (request.tools, request.last) == (["add"], "one\ntwo\nGo on")
    assert "first_term" in str(request.body["tools"])
    assert "skip_thought" not in str(request.body)


@pytest.mark.parametrize("maker", ["gemini-3.8-flash", "gemma-4-31b-it", "openai:gpt", "ollama:gemma4"])
def test_one_model_can_carry_on_from_the_calls_of_another(server, asker, maker, model):
    server.script(call("add", first_term=1), "Done")
    calls = asker(maker).ask(Prompt("", [Message("user", "Add")], (ADD,))).calls
    messages = [Message("user", "Add"), Message("model", "", calls), Message("user", "", results=("1",))]
    assert asker(model).ask(Prompt("", messages, (ADD,))).text == "Done"


@pytest.mark.parametrize("arguments", ['{"first_term": ', "[1]", '{"a":' + "[" * 100_000], ids=len)
def test_unreadable_arguments_are_a_fault_of_the_call(server, asker, arguments):
    server.script(Call("add", arguments))
    (made,) = asker("openai:gpt").ask().calls
    assert (made.name, made.arguments) == ("add", {})
    assert "not a JSON object" in made.fault


def python(code, home):
    opening = (
        "import sys; from outgrow import config, keys, paths; from outgrow.models import Models\n"
        "home = paths.Home(); models = Models(home, keys.Keys(home), config.Roles())\n"
    )
    env = os.environ | {"OUTGROW_HOME": str(home.root)}
    return subprocess.run([sys.executable, "-c", opening + code], env=env, capture_output=True, text=True)


def test_no_sdk_is_loaded_before_it_is_needed(server, home):
    heavy = "{'google.genai', 'openai', 'ollama', 'httpx2', 'pydantic'}"
    done = python(f"models.missing_key(); models.quota_left(); print({heavy} & set(sys.modules))", home)
    assert done.stdout == "set()\n"


def test_leaving_while_the_sdk_warms_is_clean(server, home):
    done = python("models.warm(); import time; time.sleep(0.1)", home)
    assert (done.returncode, done.stderr, server.requests) == (0, "", [])


def test_threads_can_ask_while_the_sdk_warms(server, asker):
    server.respond = lambda request: request.last
    user, answers = asker(), []
    threads = [threading.Thread(target=lambda n=n: answers.append(user.ask(n).text)) for n in "abcd"]
    user.models.warm()
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(answers) == list("abcd")


def streamed(*deltas, reason="stop"):
    choices = [*({"delta": delta} for delta in deltas), {"finish_reason": reason}]
    return Raw("".join(f"data: {json.dumps({'choices': [choice]})}\n\n" for choice in choices).encode())


@pytest.mark.usefixtures("clock")
def test_other_servers_words_for_a_bad_end_are_understood(server, asker):
    reasons = ["model_length", "network_error", "eos", "sensitive"]
    server.script(*(streamed({"content": reason}, reason=reason) for reason in reasons))
    user = asker("openai:gpt")
    assert [user.ask(), user.ask()] == [Reply("model_length", cut_short=True), Reply("eos")]
    assert "content filter" in user.error().message


def test_calls_at_the_same_index_are_told_apart_by_their_ids(server, asker):
    fragments = [
        {"id": "a", "function": {"name": "add", "arguments": '{"first_term": 1}'}},
        {"id": "b", "function": {"name": "add", "arguments": '{"first_term"'}},
        {"function": {"arguments": ": 2}"}},
    ]
    server.script(streamed(*({"tool_calls": [{"index": 0, **each}]} for each in fragments)))
    reply = asker("openai:gpt").ask(Prompt("", [Message("user", "Add")], (ADD,)))
    assert [each.arguments for each in reply.calls] == [{"first_term": 1}, {"first_term": 2}]


def test_content_in_parts_gives_its_text_without_its_thoughts(server, asker):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    server.script(streamed({"content": [thought, {"type": "text", "text": "Fo"}]}, {"content": "ur"}))
    assert asker("openai:gpt").ask().text == "Four"


@pytest.mark.usefixtures("clock")
@pytest.mark.parametrize(
    "reason", ["function_call_filter: MALFORMED_FUNCTION_CALL", "content_filter: RECITATION"]
)
def test_googles_words_for_a_bad_end_bring_a_retry_that_differs(server, asker, reason):
    server.script(streamed({"content": "Let me check."}, reason=reason), "Whole.")
    assert asker("openai:gpt").ask() == Reply("Whole.")
    assert "Your last reply" in server.requests[-1].text
