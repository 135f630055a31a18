"""A service that errs, breaks off, says nothing or has retired the model."""

import pytest

from outgrow import limits
from outgrow.errors import Halt
from outgrow.events import ModelAsked, ModelReplied, Notice, Waiting
from outgrow.library.tool import Call
from outgrow.orchestrator import tags
from tests.support import model_server as faults
from tests.support.model_script import malformed_call, not_found_for_once, wrong_location
from tests.support.model_server import KEY, Raw, Refusal, Say

pytestmark = pytest.mark.usefixtures("clock")

PASSING = {
    "500": faults.server_error(500),
    "503": faults.server_error(503),
    "429 without details": Refusal(429, "Resource has been exhausted."),
    "a proxy's page": Raw(b"<h1>Bad gateway</h1>", status=502),
    "dropped": faults.dropped("[TOOL: erase("),
    "unfinished": faults.unfinished("[TOOL: erase()]"),
    "error in the stream": faults.error_in_stream(),
    "empty": faults.empty(),
    "blank": Say(" \n"),
    "only thoughts": faults.only_thoughts(),
    "no events": Raw(b""),
    "half an event": Raw(b'data: {"candid'),
    "a web page": Raw(b"<html>Sign in to this network</html>\n\n"),
    "a list": Raw(b"data: [1]\n\n"),
    "null": Raw(b"data: null\n\n"),
    "wrong types": Raw(b'data: {"candidates": 1, "choices": 1}\n\n'),
    "a bare error": Raw(b'data: {"error": "oops"}\n\n'),
    "deep": Raw(b"data: " + b"[" * 100_000 + b"\n\n"),
}


@pytest.mark.parametrize("fault", PASSING)
def test_a_passing_fault_is_retried_and_its_half_reply_forgotten(server, asker, model, fault):
    server.script(PASSING[fault], "Whole")
    user = asker(model)

    assert user.ask().text == "".join(user.heard) == "Whole"
    assert [type(event) for event in user.events] == [ModelAsked, Waiting, ModelAsked, ModelReplied]
    assert server.requests[0].body == server.requests[1].body
    assert user.budget.steps == 1


@pytest.mark.parametrize("name", ["gemma-4-31b-it", "openai:gpt"])
def test_a_stalled_stream_is_retried(server, asker, name, monkeypatch):
    monkeypatch.setattr(limits, "MODEL_STALL_TIME", 0.3)
    server.script(faults.stall("Half"))
    server.respond = "Whole"
    user = asker(name)
    assert user.ask().text == "".join(user.heard) == "Whole"
    assert "silent" in user.seen(Waiting)[0].reason


def test_a_stall_does_not_outlast_the_time_budget(server, asker, model):
    server.script(faults.stall())
    with pytest.raises(Halt, match="seconds"):
        asker(model, seconds=0.2).ask()


def test_retries_are_bounded_and_end_with_the_cause(server, asker, model):
    server.respond = faults.server_error(503)
    error = asker(model).error()
    assert len(server.requests) == limits.MODEL_ATTEMPTS
    assert "503" in error.message
    assert "high demand" in error.message


def test_a_model_that_keeps_failing_gives_way_to_the_next(server, asker):
    server.respond = lambda request: "Hi" if request.api == "ollama" else faults.server_error()
    user = asker("gemma-4-31b-it", "ollama:gemma4")
    assert user.ask().text == "Hi"
    (notice,) = user.seen(Notice)
    assert "Using ollama:gemma4 instead" in notice.text


def test_replies_that_stay_empty_are_an_error_and_are_paid_for(server, asker):
    server.respond = faults.only_thoughts()
    user = asker("gemini-3.8-flash")
    assert "empty reply" in user.error().message
    assert user.budget.dollars > 0


def test_a_model_that_thought_until_the_limit_is_given_more_room(server, asker):
    server.script(faults.only_thoughts("length"), "Answer")
    assert asker("gemini-3.8-flash").ask().text == "Answer"
    rooms = [request.body["generationConfig"]["maxOutputTokens"] for request in server.requests]
    assert rooms == [limits.REPLY_TOKENS, 2 * limits.REPLY_TOKENS]


@pytest.mark.parametrize("name", ["gemma-4-31b-it", "openai:gpt"])
@pytest.mark.parametrize("reply", [faults.blocked(), Say("Half", end="filtered")], ids=["prompt", "reply"])
def test_blocked_content_is_not_asked_for_again(server, asker, name, reply):
    server.script(reply)
    user = asker(name, "gemma-4-26b-a4b-it")
    assert "content filter" in user.error().message
    assert (len(server.requests), user.heard) == (1, [])


@pytest.mark.parametrize(
    "written", ['call:read_file{path:<|"|>a{1}.txt<|"|>}', 'call:default_api:read_file {path: "a{1}.txt"}']
)
def test_a_call_that_the_server_could_not_read_is_handed_on(server, asker, written):
    server.script(malformed_call(written))
    assert tags.parse(asker().ask().text).calls == (Call("read_file", kwargs={"path": "a{1}.txt"}),)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("role", "reply"),
    [
        ("orchestrator", malformed_call()),
        ("orchestrator", malformed_call("call:read_file{path:")),
        ("coder", malformed_call("call:read_file{path:1}")),
        ("coder", Say("Four score and", end="RECITATION")),
        ("coder", Say(end="OTHER")),
    ],
)
def test_a_reply_that_the_server_withheld_is_asked_for_differently(server, asker, role, reply):
    server.script(reply, "Whole", "Next")
    user = asker()
    assert user.ask(role=role).text == "".join(user.heard) == "Whole"
    user.ask(role=role)
    first, second, later = server.requests
    assert second.last.startswith("Hello\n\n[Your last reply")
    assert first.body == later.body


def test_one_404_from_a_working_model_is_only_retried(server, asker):
    server.script(not_found_for_once(), "One", "Two")
    for _ in range(2):
        asker().ask()
    assert [request.model for request in server.requests] == ["gemma-4-26b-a4b-it"] * 3


def test_a_region_that_google_does_not_serve_is_named_and_no_other_of_its_models_is_tried(server, asker):
    server.respond = wrong_location()
    error = asker().error()
    assert "User location is not supported" in error.message
    assert "available-regions" in error.hint and "ollama:" in error.hint and "another model" not in error.hint
    assert len(server.requests) == 1


def test_a_reply_that_ends_with_the_reason_error_is_no_answer(server, asker):
    server.respond = Say("[TOOL: erase()]", end="ERROR")
    user = asker("openai:gpt")
    assert "broke off" in user.error().message
    assert not user.heard


@pytest.mark.parametrize("end", ["stop", "length", "endless"])
def test_a_reply_that_collapses_into_repetition_is_asked_for_differently(server, asker, model, end):
    server.script(Say("It is. " * (2 if end == "endless" else 200), end=end), "Whole")
    user = asker(model)
    assert user.ask().text == "".join(user.heard) == "Whole"
    assert "repetition" in server.requests[1].last


def test_a_model_that_always_collapses_gives_no_answer(server, asker):
    server.respond = "The sum is " + "0" * 2000
    assert "repeating itself" in asker("ollama:small").error().message


@pytest.mark.parametrize(
    "text",
    ["\n".join(f"| row {n} | 0 | 0 |" for n in range(300)), f'[TOOL: write_file("z", "{"0," * 3000}")]'],
    ids=["a table", "a file of zeros"],
)
def test_text_that_is_regular_or_comes_to_an_end_is_no_collapse(server, asker, text):
    server.script(text)
    assert asker().ask().text == text


def test_a_bad_request_is_not_retried_and_its_echo_of_the_key_is_masked(server, asker, model):
    server.script(Refusal(400, f"Too long for {KEY}" + " and so on" * 1000))
    error = asker(model).error()
    assert "Too long for [" in error.message
    assert KEY not in str(error)
    assert len(error.message) < 500
    assert len(server.requests) == 1


def test_a_retired_model_gives_way_with_one_notice_for_a_day(server, asker, clock):
    server.respond = lambda request: faults.retired() if request.model == "gemini-2.5-flash" else "Hi"
    first, restarted = (asker("gemini-2.5-flash", "gemini-3.5-flash-lite") for _ in range(2))

    first.ask()
    first.ask()
    restarted.ask()
    assert [notice.text for notice in first.seen(Notice) + restarted.seen(Notice)] == [
        "gemini-2.5-flash is retired. Using gemini-3.5-flash-lite instead."
    ]
    assert [request.status for request in server.requests] == [404, 200, 200, 200]

    clock.sleep(limits.RETIRED_MODEL_MEMORY)
    asker("gemini-2.5-flash", "gemini-3.5-flash-lite").ask()
    assert server.requests[4].model == "gemini-2.5-flash"


def test_a_misspelt_model_is_named_every_time(server, asker):
    server.respond = faults.not_found()
    for _ in range(2):
        error = asker("gemma-5").error()
        assert (error.message, "--model" in error.hint) == ("gemma-5 is not a Gemini API model.", True)


def test_a_model_that_ollama_lacks_comes_with_the_command(server, asker):
    server.installed = set()
    assert asker("ollama:gemma4:e4b").error().hint == "Run `ollama pull gemma4:e4b`."
