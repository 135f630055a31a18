"""Ollama's own API, which unlike its /v1 can be told how large a context to keep."""

import ssl
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any

import httpx
import ollama
import truststore

from outgrow import limits
from outgrow.events import NativeCall
from outgrow.models import adapter
from outgrow.models.adapter import Endpoint, Piece, ProviderError, Query
from outgrow.models.messages import Prompt
from outgrow.models.providers import socks_spelled_out


class Adapter:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._tls = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    def stream(self, query: Query) -> Generator[Piece, None, None]:
        # Ollama silently drops what does not fit, and reloads the model whenever this size changes.
        context = max(limits.PROMPT_TOKENS, query.prompt_tokens) + limits.REPLY_TOKENS
        # Loading a model and reading a prompt on a CPU is minutes of silence, so no silence is a stall.
        with self._client(query.model, query.seconds) as client:
            for event in client.chat(
                query.model,
                list(_messages(query.prompt)),
                tools=[adapter.function(tool) for tool in query.prompt.tools],
                options={"num_ctx": context, "num_predict": query.reply_tokens},
                format=query.prompt.schema,
                think=False,
                stream=True,
            ):
                calls = (call.function for call in event.message.tool_calls or ())
                yield Piece(
                    text=event.message.content or "",
                    calls=tuple(NativeCall(call.name, dict(call.arguments)) for call in calls),
                    input_tokens=event.prompt_eval_count or 0,
                    output_tokens=event.eval_count or 0,
                    end="" if not event.done else "length" if event.done_reason == "length" else "stop",
                )

    def check(self, model: str) -> None:
        with self._client(model, limits.MODEL_STALL_TIME) as client:
            client.show(model)

    def sees(self, model: str) -> bool | None:
        # Ollama may drop the images without a word, so sending one does not tell.
        with self._client(model, limits.MODEL_STALL_TIME) as client:
            capabilities = client.show(model).capabilities
        return "vision" in capabilities if capabilities else None

    def pull(self, model: str, progress: Callable[[str, int, int], None]) -> None:
        status = None
        with self._client(model, None) as client:  # verifying gigabytes is silent too
            try:
                for event in client.pull(model, stream=True):
                    status = event.status
                    progress(status or "", event.completed or 0, event.total or 0)
            except ollama.ResponseError as error:
                hint = "Check the model's name, the network and the free disk space."
                raise ProviderError("unfit", f"Ollama could not pull {model}: {error.error}", hint) from None
        if status != "success":
            raise ProviderError(
                "passing", f"The download of {model} broke off.", "Try again: it will resume."
            )

    @contextmanager
    def _client(self, model: str, seconds: float | None) -> Iterator[ollama.Client]:
        """One for each request, since the SDK takes a timeout nowhere else."""
        endpoint = self._endpoint
        headers = {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else None
        try:
            with socks_spelled_out():
                client = ollama.Client(
                    endpoint.url or None, timeout=seconds, headers=headers, verify=self._tls
                )
        except (ValueError, ImportError, httpx.InvalidURL) as error:
            raise endpoint.unreachable(error) from None
        try:
            with client:
                yield client
        except ollama.ResponseError as error:
            if error.status_code == 404:
                raise ProviderError(
                    "unfit", f"Ollama has no model {model}.", f"Run `ollama pull {model}`."
                ) from None
            if error.status_code < 0:  # in mid-stream
                raise adapter.broke_off(model, error.error) from None
            raise adapter.http_error(endpoint, model, error.status_code, str(error.error)) from None
        except (ConnectionError, httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise endpoint.unreachable(error.__context__ or error) from None
        except httpx.TimeoutException:
            raise adapter.stalled(model) from None
        except httpx.HTTPError as error:
            raise adapter.broke_off(model, error) from None
        except adapter.GARBLED:
            raise adapter.broke_off(model, "it is not in Ollama's format") from None


def _messages(prompt: Prompt) -> Iterator[dict[str, Any]]:
    if prompt.system:
        yield {"role": "system", "content": prompt.system}
    calls: tuple[NativeCall, ...] = ()
    for message in prompt.messages:
        for call, result in zip(calls, message.results, strict=False):
            yield {"role": "tool", "tool_name": call.name, "content": result}
        calls = message.calls
        if message.text or message.images or not message.results:
            yield {
                "role": "user" if message.role == "user" else "assistant",
                "content": message.text,
                "images": [image.content for image in message.images],
                "tool_calls": [{"function": {"name": c.name, "arguments": c.arguments}} for c in calls],
            }
