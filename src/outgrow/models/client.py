"""The one door to every model."""

import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, cast

from msgspec.structs import replace

from outgrow.budget import Budget
from outgrow.config import Roles
from outgrow.errors import OutgrowError
from outgrow.events import Emit, Role
from outgrow.keys import Keys
from outgrow.models import providers
from outgrow.models.adapter import Adapter, Endpoint, ProviderError
from outgrow.models.catalog import facts
from outgrow.models.messages import (
    IMAGE_TOKENS,
    Declaration,
    Listener,
    Message,
    Prompt,
    Reply,
    estimate_tokens,
)
from outgrow.models.pacing import Pacer
from outgrow.models.retry import Experience, RetryPolicy, explained
from outgrow.paths import Home
from outgrow.text import encodable

if TYPE_CHECKING:
    from outgrow.models import gemini, ollama

_SENDING_TIME = 0.02  # seconds in which a request is on its way


class Models:
    """Safe to share between threads. `roles` may be replaced between requests."""

    def __init__(self, home: Home, keys: Keys, roles: Roles) -> None:
        self.roles = roles
        self._home = home
        self._keys = keys
        self._loaders: dict[Endpoint, providers.AdapterLoader] = {}
        self._loading = threading.Lock()
        self._experience = Experience()

    def ask(
        self,
        role: Role,
        prompt: Prompt,
        budget: Budget,
        emit: Emit,
        listener: Listener | None = None,
        *,
        background: bool = False,
    ) -> Reply:
        """A whole reply from the first of the role's models that gives one, charged as one step.

        A background request leaves half of each per-minute quota to the user, and its waits count as
        budget time: to abandon it, set its budget's allowance to zero seconds.
        """
        budget.check()
        prompt, tokens = _outgoing(prompt, self._keys)
        policy = RetryPolicy(
            role=role,
            prompt=prompt,
            prompt_tokens=tokens,
            budget=budget,
            emit=emit,
            listener=listener,
            background=background,
            keys=self._keys,
            pacer=self._pacer(),
            connect=self._adapter,
            experience=self._experience,
        )
        return policy.run(getattr(self.roles, role))

    def warm(self) -> providers.AdapterLoader | None:
        """Begin to load the orchestrator's SDK. Sends nothing, and leaves any fault for `ask` to report."""
        with suppress(ProviderError):
            return self._loader(self._endpoint(providers.split(self.roles.orchestrator[0])[0]))
        return None

    @contextmanager
    def meanwhile(self, work: Callable[[], None]) -> Iterator[None]:
        """Begin quick work on another thread once the orchestrator is thinking, unless this is over by then.

        Any sooner, it would take its time from the SDK's import and from the request.
        """
        over, loader = threading.Event(), self.warm()

        def begin() -> None:
            if loader:
                loader.join()
                if not over.wait(_SENDING_TIME):
                    work()

        (thread := threading.Thread(target=begin, name="meanwhile", daemon=True)).start()
        try:
            yield
        finally:
            over.set()
            if not (loader and loader.is_alive()):  # Ctrl-C does not wait for an import
                thread.join()

    def missing_key(self) -> bool:
        endpoint = self._endpoint(providers.split(self.roles.orchestrator[0])[0])
        return endpoint.provider == "gemini" and not providers.is_key(endpoint.key)

    def check(self, model: str) -> None:
        """Raise unless this model answers. One that does is no longer remembered as gone or down."""
        with self._explaining():
            self._adapter(model).check(providers.split(model)[1])
        self._pacer().note_answer(model)

    def check_key(self, key: str) -> None:
        """Raise unless the Gemini API accepts this key. Spends no quota."""
        endpoint = replace(self._endpoint("gemini"), key=key, key_name="GEMINI_API_KEY")
        with self._explaining():
            try:
                cast("gemini.Adapter", self._loader(endpoint).adapter()).check_key()
            except ProviderError as error:
                if key:  # it is not saved yet, so nothing else knows to mask it
                    error.message = error.message.replace(key, "[GEMINI_API_KEY]")
                raise

    def quota_left(self) -> str:
        """For the status line; empty where the orchestrator's model is not paced."""
        model = self.roles.orchestrator[0]
        with suppress(OutgrowError):  # a home that cannot be written is for a request to report
            if facts(model).paced:
                return f"{self._pacer().tokens_left(model) / 1000:.1f}k tokens left this minute"
        return ""

    def pull(self, model: str, progress: Callable[[str, int, int], None]) -> None:
        """Have Ollama download a model. `progress` gets the status, the bytes done and their total."""
        with self._explaining():
            adapter = self._loader(self._endpoint("ollama")).adapter()
            cast("ollama.Adapter", adapter).pull(model.removeprefix("ollama:"), progress)

    def _endpoint(self, provider: str) -> Endpoint:
        return providers.endpoint_of(provider, self._keys, self._home.env)

    def _adapter(self, model: str) -> Adapter:
        return self._loader(self._endpoint(providers.split(model)[0])).adapter()

    def _loader(self, endpoint: Endpoint) -> providers.AdapterLoader:
        with self._loading:
            if endpoint not in self._loaders:
                providers.validate(endpoint)
                self._loaders[endpoint] = providers.AdapterLoader(endpoint)
            return self._loaders[endpoint]

    def _pacer(self) -> Pacer:
        # Another key has other quotas and other retired models.
        endpoint = self._endpoint("gemini")
        account = zlib.crc32(ascii((endpoint.url, endpoint.key)).encode())
        return Pacer(self._home.state / f"quota-{account:08x}.json")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except ProviderError as error:
            raise explained([error], self._keys) from None


def _outgoing(prompt: Prompt, keys: Keys) -> tuple[Prompt, int]:
    """The prompt with every secret masked, and an estimate of its tokens."""
    texts: list[str] = []
    mask = keys.masker()

    def clean(value: Any) -> Any:
        if isinstance(value, str):
            texts.append(mask(value if value.isascii() else encodable(value)))
            return texts[-1]
        if isinstance(value, dict):
            return {clean(key): clean(item) for key, item in value.items()}
        return [clean(item) for item in value] if isinstance(value, list | tuple) else value

    messages = [
        Message(
            message.role,
            clean(message.text),
            tuple(replace(call, arguments=clean(call.arguments)) for call in message.calls),
            tuple(map(clean, message.results)),
            message.images,
        )
        for message in prompt.messages
    ]
    tools = tuple(
        Declaration(*clean((tool.name, tool.description, tool.parameters))) for tool in prompt.tools
    )
    masked = Prompt(clean(prompt.system), messages, tools, prompt.schema)
    return masked, estimate_tokens(" ".join(texts)) + IMAGE_TOKENS * len(prompt.images)
