"""Both local adapters against a real Ollama and a real model."""

import pytest

from outgrow.errors import OutgrowError
from outgrow.events import ModelReplied
from tests.support.ollama import real_ollama

pytestmark = [pytest.mark.ollama, pytest.mark.parametrize("provider", ["ollama", "openai"])]


@pytest.fixture(scope="module")
def ollama():
    with real_ollama() as started:
        yield started


@pytest.fixture
def name(ollama, provider, monkeypatch):
    env, model = ollama
    for variable, value in env.items():
        monkeypatch.setenv(variable, value)
    return f"{provider}:{model}"


def test_a_real_model_answers_in_a_stream(asker, name):
    user = asker(name)
    user.models.check(name)

    reply = user.ask("What is the capital of France?")

    assert "Paris" in reply.text
    assert "".join(user.heard) == reply.text
    assert len(user.heard) > 1
    (replied,) = user.seen(ModelReplied)
    assert replied.input_tokens > 15  # the server's count, which unlike our estimate includes the template


def test_a_missing_model_is_named(asker, name):
    with pytest.raises(OutgrowError, match=f"{name.partition(':')[2]}-absent"):
        asker(f"{name}-absent").ask()
