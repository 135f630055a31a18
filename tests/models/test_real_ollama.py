"""Both local adapters against a real Ollama and a real model."""

import pytest

from outgrow.errors import OutgrowError
from outgrow.events import ModelReplied, Notice
from outgrow.models.messages import Message, Prompt
from tests.support.model_script import picture
from tests.support.ollama import real_ollama

pytestmark = pytest.mark.ollama


@pytest.fixture(scope="module")
def ollama():
    with real_ollama() as started:
        yield started


@pytest.fixture(params=["ollama", "openai"])
def provider(request):
    return request.param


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


@pytest.mark.parametrize("provider", ["ollama"])  # through /v1 nothing shows that an image was dropped
def test_a_blind_model_answers_without_the_image_and_the_user_is_told(asker, name):
    user = asker(name)
    prompt = Prompt("", [Message("user", "What is the capital of France?", images=(picture(),))])

    assert user.ask(prompt).text

    (notice,) = user.seen(Notice)
    assert "cannot see images" in notice.text


def test_a_missing_model_is_named(asker, name):
    with pytest.raises(OutgrowError, match=f"{name.partition(':')[2]}-absent"):
        asker(f"{name}-absent").ask()
