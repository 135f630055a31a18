"""From a model's name to a ready adapter: which provider, where, with which key."""

import atexit
import importlib
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from outgrow.keys import Keys
from outgrow.models.adapter import Adapter, Endpoint, ProviderError

_GOOGLE_KEY = re.compile(r"AIza[\w-]{35}|AQ\.[\w.-]{30,}", re.ASCII)
_PLACEHOLDER = re.compile(r"your|here$|paste|placeholder|change.?me|replace|xxx|\.\.\.|[<$]", re.IGNORECASE)
_respelling = threading.Lock()


def split(model: str) -> tuple[str, str]:
    """The provider, and its own name for the model."""
    provider, _, name = model.partition(":")
    return (provider.lower(), name) if provider.lower() in ("ollama", "openai") else ("gemini", model)


def endpoint_of(provider: str, keys: Keys, env_file: Path) -> Endpoint:
    if provider == "ollama":
        url, key = "OLLAMA_HOST", "OLLAMA_API_KEY"
        return Endpoint("ollama", keys.get(url), url, keys.get(key), key, env_file)
    if provider == "openai":
        url, key = "OPENAI_BASE_URL", "OPENAI_API_KEY"
        return Endpoint("openai", keys.get(url), url, keys.get(key), key, env_file)
    url, key = "GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY"
    if not is_key(keys.get(key)) and is_key(keys.get("GOOGLE_API_KEY")):
        key = "GOOGLE_API_KEY"
    # A placeholder left in the environment must not hide a key that was saved.
    value = next(filter(is_key, (keys.get(key), keys.stored(key))), keys.get(key))
    return Endpoint("gemini", keys.get(url), url, value, key, env_file)


def is_key(value: str) -> bool:
    """Whether a value is meant as a Gemini key, rather than left over from an example."""
    return bool(_GOOGLE_KEY.fullmatch(value) or (value and not _PLACEHOLDER.search(value)))


def validate(endpoint: Endpoint) -> None:
    """Refuse what cannot work, before half a second goes into importing an SDK."""
    provider, key, url = endpoint.provider, endpoint.key, endpoint.url
    if not key and (provider == "gemini" or (provider == "openai" and not url)):
        problem = "is not set"
    elif provider == "gemini" and not is_key(key):
        problem = "holds a placeholder, not a key"
    elif not re.fullmatch(r"[!-~]*", key):
        problem = "holds a space or another character that no key has"
    elif url and provider != "ollama" and not re.match(r"https?://[^\s/]", url, re.IGNORECASE):
        raise ProviderError(
            "denied", f"{endpoint.url_name} is not a URL.", "Begin it with http:// or https://."
        )
    else:
        return
    raise ProviderError("denied", f"{endpoint.key_name} {problem}.", endpoint.key_hint)


def spell_out_socks() -> dict[str, str]:
    """GNOME exports its proxy as socks://, for which no SDK makes a client. Gives the old values."""
    vague = {
        name: value
        for name, value in os.environ.copy().items()
        if name.lower() in ("all_proxy", "http_proxy", "https_proxy") and value.startswith("socks://")
    }
    os.environ.update({name: value.replace("socks", "socks5", 1) for name, value in vague.items()})
    return vague


@contextmanager
def socks_spelled_out() -> Iterator[None]:
    """Only while a client is made: the environment may be that of a program which has imported us."""
    with _respelling:
        vague = spell_out_socks()
        try:
            yield
        finally:
            os.environ.update(vague)


class AdapterLoader(threading.Thread):
    """Imports an SDK and makes its client.

    Always in a thread of its own, so that Ctrl-C ends the wait and never leaves half an import behind.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(name=f"connect-{endpoint.provider}", daemon=True)
        self._endpoint = endpoint
        self._ready = threading.Event()
        self._outcome: Adapter | Exception
        # Python kills a daemon thread wherever it stands, and inside an extension module that aborts.
        atexit.register(self._ready.wait)
        self.start()

    def run(self) -> None:
        try:
            with socks_spelled_out():  # Ollama's SDK makes a client as it is imported
                module = importlib.import_module(f"outgrow.models.{self._endpoint.provider}")
                self._outcome = module.Adapter(self._endpoint)
        except Exception as error:
            self._outcome = error
        finally:
            self._ready.set()
            atexit.unregister(self._ready.wait)

    def adapter(self) -> Adapter:
        self._ready.wait()
        if isinstance(self._outcome, Exception):
            raise ProviderError(
                "denied",
                f"Cannot set up a client for {self._endpoint.title}: {self._outcome}",
                f"Check {self._endpoint.url_name} and the proxy variables.",
            )
        return self._outcome
