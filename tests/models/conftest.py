import importlib

import pytest

from outgrow.budget import Budget
from outgrow.config import Roles
from outgrow.errors import OutgrowError
from outgrow.events import Allowance
from outgrow.keys import MODEL_KEYS, Keys
from outgrow.models import Models
from outgrow.models.messages import Message, Prompt
from outgrow.paths import Home
from tests.support.model_clock import skip_waits
from tests.support.model_server import ModelServer


class Asker:
    """Asks as the orchestrator does, and keeps what it hears."""

    def __init__(self, home, names, allowance):
        self.keys = Keys(home)
        self.models = Models(home, self.keys, Roles(*[names] * 4) if names else Roles())
        self.budget = Budget(allowance)
        self.events = []
        self.heard = []

    def ask(self, prompt="Hello", role="orchestrator", **options):
        if isinstance(prompt, str):
            prompt = Prompt("Be brief.", [Message("user", prompt)])
        return self.models.ask(role, prompt, self.budget, self.events.append, self, **options)

    def error(self, prompt="Hello"):
        with pytest.raises(OutgrowError) as caught:
            self.ask(prompt)
        return caught.value

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def feed(self, text):
        self.heard.append(text)
        return True

    def restart(self):
        self.heard.clear()


@pytest.fixture(scope="session", autouse=True)
def sdks():
    """Loaded ahead, so that no short time budget goes on an import."""
    for provider in ("gemini", "openai", "ollama"):
        importlib.import_module(f"outgrow.models.{provider}")


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in MODEL_KEYS:
        monkeypatch.delenv(name, raising=False)
    return Home(tmp_path / "home")


@pytest.fixture
def asker(home):
    return lambda *names, **allowance: Asker(home, names, Allowance(**allowance))


@pytest.fixture
def server(home, monkeypatch):
    with ModelServer() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def clock(server, monkeypatch):
    return skip_waits(monkeypatch, server)


@pytest.fixture(params=["gemini-3.5-flash-lite", "openai:gpt", "ollama:gemma4:e4b"])
def model(request):
    """One model of each provider."""
    return request.param
