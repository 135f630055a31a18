"""Keys, addresses, and the checks that the first run and `doctor` make."""

import socket

import pytest

from outgrow.errors import OutgrowError
from outgrow.events import Notice
from outgrow.models import LOCAL_MODEL
from tests.support.model_server import KEY, retired

pytestmark = pytest.mark.usefixtures("clock")


@pytest.fixture
def closed_url():
    """A port of our own on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.parametrize("key", ["", "your_api_key_here", "YOUR-KEY", "<key>", "AIza...", "xxxxxxxx"])
def test_no_key_or_a_placeholder_is_one_message_and_no_request(server, asker, home, monkeypatch, key):
    monkeypatch.setenv("GEMINI_API_KEY", key)
    user = asker()

    user.models.warm()
    error = user.error()

    assert error.message == f"GEMINI_API_KEY {'holds a placeholder, not a key' if key else 'is not set'}."
    assert "aistudio.google.com" in error.hint
    assert str(home.env) in error.hint
    assert (user.models.missing_key(), user.seen(Notice), server.requests) == (True, [], [])
    assert not asker(LOCAL_MODEL).models.missing_key()


def test_a_real_key_that_happens_to_spell_a_word_is_no_placeholder(asker, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "AIza" + "yourxxx" * 5)
    assert not asker().models.missing_key()


def test_a_key_pasted_with_curly_quotes_is_explained(asker, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", f"“{KEY}”")
    assert "character that no key has" in asker().error().message


@pytest.mark.parametrize(("name", "variable"), [("gemma", "GEMINI_API_KEY"), ("openai:a", "OPENAI_API_KEY")])
def test_a_refused_key_is_named_and_never_shown(server, asker, name, variable):
    server.key = "another"
    error = asker(name, f"{name}2").error()
    assert f"{variable} was refused" in error.message
    assert KEY not in str(error)
    assert len(server.requests) == 1


@pytest.mark.parametrize(("gemini", "google"), [(KEY, "other-key"), ("", KEY), ("your_key_here", KEY)])
def test_google_api_key_is_the_second_choice(server, asker, monkeypatch, gemini, google):
    monkeypatch.setenv("GEMINI_API_KEY", gemini)
    monkeypatch.setenv("GOOGLE_API_KEY", google)
    server.script("Hi")
    assert asker().ask().text == "Hi"


def test_settings_come_from_the_env_file_too(server, asker, home, monkeypatch):
    home.root.mkdir()
    home.env.write_text(f"GEMINI_API_KEY={KEY}\n")
    monkeypatch.delenv("GEMINI_API_KEY")
    monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
    server.script("Hi")
    assert asker().ask().text == "Hi"


def test_a_key_saved_after_the_start_is_used(server, asker, monkeypatch):
    monkeypatch.delenv("GEMINI_API_KEY")
    server.script("Hi")
    user = asker()
    user.error()
    user.keys.save("GEMINI_API_KEY", KEY)
    assert user.ask().text == "Hi"


def test_an_openai_compatible_server_needs_no_key(server, asker, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    server.key = None
    server.script("Hi")
    assert asker("openai:local").ask().text == "Hi"


@pytest.mark.parametrize(
    ("name", "variable"),
    [("gemma", "GOOGLE_GEMINI_BASE_URL"), ("openai:a", "OPENAI_BASE_URL"), ("ollama:a", "OLLAMA_HOST")],
)
class TestAddresses:
    def test_no_connection_is_one_message(self, asker, monkeypatch, closed_url, name, variable):
        monkeypatch.setenv(variable, closed_url.replace("//", "//me:hunter2@"))
        user = asker(name, f"{name}2")
        error = user.error()
        assert error.message.count("Cannot reach") == 1
        assert closed_url.removeprefix("http://") in error.message
        assert variable in error.hint
        assert "hunter2" not in str(error)
        assert not user.seen(Notice)

    @pytest.mark.parametrize("url", ["http://127.0.0.1:port", "ftp://127.0.0.1:x", "http://[::1"])
    def test_a_malformed_one_names_its_variable(self, asker, monkeypatch, name, variable, url):
        monkeypatch.setenv(variable, url)
        assert variable in str(asker(name).error())


def test_without_a_network_a_local_model_stands_in(server, asker, monkeypatch, closed_url):
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", closed_url)
    server.script("Hi")
    assert asker("gemma-4-31b-it", LOCAL_MODEL).ask().text == "Hi"


def test_a_pasted_key_is_checked_without_spending_quota(server, asker, monkeypatch):
    monkeypatch.delenv("GEMINI_API_KEY")
    models = asker().models
    models.check_key(KEY)
    with pytest.raises(OutgrowError, match="refused") as caught:
        models.check_key("a-mistyped-key")
    assert "a-mistyped-key" not in str(caught.value)
    assert not server.requests


def test_a_check_passes_only_where_the_model_answers(server, asker, model):
    server.script("Hi", retired())
    models = asker().models
    models.check(model)
    server.installed = set()
    with pytest.raises(OutgrowError, match=model.split(":", 1)[-1]):
        models.check(model)


def test_a_model_that_passes_a_check_is_used_again(server, asker):
    server.script(retired())
    server.respond = "Hi"
    user = asker("first", "second")
    user.ask()
    user.models.check("first")
    user.ask()
    assert server.requests[-1].model == "first"


def test_pulling_reports_progress(server, asker):
    server.installed = set()
    models, progress = asker().models, []
    models.pull(LOCAL_MODEL, lambda *step: progress.append(step))
    assert ("pulling 0a1b", 50, 100) in progress
    models.check(LOCAL_MODEL)
    with pytest.raises(OutgrowError, match="could not pull no-such-model"):
        models.pull("ollama:no-such-model", lambda *step: None)
