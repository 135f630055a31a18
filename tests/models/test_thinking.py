"""How much a model is asked to think, and what of its thinking goes back to it."""

import json

import msgspec
import pytest

from outgrow import limits
from outgrow.events import NativeCall
from outgrow.models.messages import Declaration, Message, Prompt
from tests.support.model_server import Raw, Say, call

TOOLS = (Declaration("f", "A tool", {"type": "object"}),)
ROLES = ("orchestrator", "coder", "tester", "reflector")


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("gemini-3.5-flash-lite", ["MINIMAL", "MEDIUM", "MEDIUM", "LOW"]),
        ("gemini-3.1-flash-lite", ["MINIMAL", "MEDIUM", "MEDIUM", "LOW"]),
        ("gemini-3.8-flash", ["LOW", "MEDIUM", "MEDIUM", "LOW"]),
        ("gemma-4-31b-it", ["MINIMAL"] * 4),
        ("gemini-9", [None] * 4),
    ],
)
def test_each_role_thinks_at_its_level_as_far_as_the_model_has_it(server, asker, name, levels):
    server.respond = Say("Hi", thought="Hm")
    assert [asker(name).ask(role=role).text for role in ROLES] == ["Hi"] * 4
    sent = [request.body["generationConfig"].get("thinkingConfig", {}) for request in server.requests]
    assert [thinking.get("thinkingLevel") for thinking in sent] == levels


def test_the_default_coder_thinks_aloud_and_not_at_the_cost_of_its_code(server, asker):
    server.script("Code")
    asker().ask(role="coder")
    generation = server.requests[0].body["generationConfig"]
    assert generation["thinkingConfig"] == {"thinkingLevel": "MEDIUM", "includeThoughts": True}
    assert generation["maxOutputTokens"] > limits.REPLY_TOKENS


def continued(server, user, following):
    """The message with the model's calls, as it goes back to the server after being stored."""
    opening = [Message("user", "Go")]
    stored = msgspec.json.encode(user.ask(Prompt("", opening, TOOLS)).calls)
    calls = msgspec.json.decode(stored, type=tuple[NativeCall, ...])
    server.script("Done")
    results = Message("user", "", results=("1",) * len(calls))
    following.ask(Prompt("", [*opening, Message("model", "", calls), results], TOOLS))
    return server.requests[-1].body["messages"][1]


@pytest.mark.parametrize(("following", "returned"), [("openai:a", "I need f."), ("openai:b", None)])
def test_reasoning_goes_back_with_native_calls_to_the_model_that_gave_it(server, asker, following, returned):
    server.script(Say(calls=(call("f"), call("f", n=2)), thought="I need f."))
    user = asker("openai:a")
    assert continued(server, user, asker(following)).get("reasoning_content") == returned
    assert not user.heard


def test_signed_reasoning_goes_back_whole(server, asker):
    block, sealed = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "data": "c2ln"}
    extra = {"google": {"thought_signature": "c2ln"}}
    deltas = [
        {"reasoning": "I need", "reasoning_details": [block | {"text": "I need"}]},
        {"reasoning": " f.", "reasoning_details": [block | {"text": " f."}]},
        {"reasoning": None, "reasoning_details": [block | {"signature": "s"}, sealed]},
        {"tool_calls": [{"index": 0, "id": "c", "function": {"name": "f"}, "extra_content": extra}]},
    ]
    choices = [*({"delta": delta} for delta in deltas), {"finish_reason": "tool_calls"}]
    server.script(Raw("".join(f"data: {json.dumps({'choices': [each]})}\n\n" for each in choices).encode()))
    message = continued(server, asker("openai:a"), asker("openai:a"))
    assert message["reasoning"] == "I need f."
    assert message["reasoning_details"] == [block | {"text": "I need f.", "signature": "s"}, sealed]
    assert message["tool_calls"][0]["extra_content"] == extra
