"""Any server that speaks OpenAI's chat completions, through openai."""

import json
import ssl
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any

import httpx2
import msgspec
import openai
import truststore
from msgspec import Struct

from outgrow.events import NativeCall
from outgrow.models import adapter, transport
from outgrow.models.adapter import Endpoint, Piece, ProviderError, Query
from outgrow.models.messages import Message, Prompt


class _Function(Struct, frozen=True):
    name: str | None = None
    arguments: str | None = None


class _Fragment(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function = _Function()


class _Delta(Struct):
    content: str | None = None
    refusal: str | None = None
    tool_calls: list[_Fragment] | None = None


class _Choice(Struct):
    delta: _Delta | None = None
    finish_reason: str | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None


class Adapter:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._client = openai.OpenAI(
            api_key=endpoint.key or "none",  # the SDK insists; a local server does not look
            base_url=endpoint.url or "https://api.openai.com/v1",
            max_retries=0,
            http_client=transport.http_client(truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)),
        )

    def stream(self, query: Query) -> Generator[Piece, None, None]:
        calls: dict[object, list[_Fragment]] = {}
        with self._explaining(query.model), self._post(query) as events:
            for event in events:
                chunk = msgspec.convert(event, _Chunk)
                choice = chunk.choices[0] if chunk.choices else _Choice()
                delta, usage, reason = choice.delta or _Delta(), chunk.usage or _Usage(), choice.finish_reason
                if reason == "content_filter":
                    raise adapter.blocked(query.model, reason)
                for fragment in delta.tool_calls or ():
                    # Some servers send each call whole, with no index.
                    key = fragment.id if fragment.index is None else fragment.index
                    calls.setdefault(key, []).append(fragment)
                yield Piece(
                    text=delta.content or delta.refusal or "",
                    calls=tuple(_call(calls.pop(key)) for key in list(calls)) if reason else (),
                    input_tokens=usage.prompt_tokens or 0,
                    output_tokens=usage.completion_tokens or 0,
                    end="" if not reason else "length" if reason == "length" else "stop",
                )

    def check(self, model: str) -> None:
        list(self.stream(Query(model, Prompt("", [Message("user", "Hi")]), reply_tokens=16)))

    def sees(self, model: str) -> bool | None:
        return None

    def _post(self, query: Query) -> openai.Stream[object]:
        # OpenAI's newer models refuse the older name, and many other servers ignore the newer.
        official = self._client.base_url.host.endswith((".openai.com", ".azure.com"))
        body = {
            "model": query.model,
            "messages": list(_messages(query.prompt)),
            "max_completion_tokens" if official else "max_tokens": query.reply_tokens,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if query.prompt.tools:
            body["tools"] = [adapter.function(tool) for tool in query.prompt.tools]
        # chat.completions.create would walk the whole history against its types on every call.
        return self._client.post(
            "/chat/completions",
            body=body,
            options={"timeout": transport.allow(query.seconds)},
            cast_to=object,
            stream=True,
            stream_cls=openai.Stream[object],
        )

    @contextmanager
    def _explaining(self, model: str) -> Iterator[None]:
        try:
            yield
        except openai.APIStatusError as error:
            raise self._refusal(model, error) from None
        except openai.APIConnectionError as error:
            cause = error.__cause__
            if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
                raise self._endpoint.unreachable(cause) from None
            if isinstance(error, openai.APITimeoutError):
                raise adapter.stalled(model) from None
            raise adapter.broke_off(model, cause or error) from None
        except (openai.APIError, httpx2.HTTPError) as error:
            raise adapter.broke_off(model, error) from None
        except adapter.GARBLED:
            raise adapter.broke_off(model, "it is not in OpenAI's format") from None

    def _refusal(self, model: str, error: openai.APIStatusError) -> ProviderError:
        said = str(error.body.get("message", error.body) if isinstance(error.body, dict) else error.body)
        if error.code == "insufficient_quota":
            return ProviderError("denied", f"The account is out of credit: {said}", "Add credit to it.")
        delay = error.response.headers.get("retry-after", "")
        if error.status_code == 429 and delay.isdecimal():
            return ProviderError("busy", f"{model} is over its rate limit.", "Try again later.", float(delay))
        return adapter.http_error(self._endpoint, model, error.status_code, said)


def _messages(prompt: Prompt) -> Iterator[dict[str, Any]]:
    if prompt.system:
        yield {"role": "system", "content": prompt.system}
    ids: list[str] = []
    for place, message in enumerate(prompt.messages):
        for call_id, result in zip(ids, message.results, strict=False):
            yield {"role": "tool", "tool_call_id": call_id, "content": result}
        ids = [call.id or f"call_{place}_{number}" for number, call in enumerate(message.calls)]
        if message.calls:
            calls = [
                {
                    "id": call_id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
                }
                for call_id, call in zip(ids, message.calls, strict=True)
            ]
            yield {"role": "assistant", "content": message.text or None, "tool_calls": calls}
        elif message.images:  # a tool's message cannot hold them, so they follow it
            urls = (f"data:{image.mime_type};base64,{adapter.encoded(image)}" for image in message.images)
            images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
            text = [{"type": "text", "text": message.text}] if message.text else []
            yield {"role": "user", "content": [*images, *text]}
        elif message.text or not message.results:
            yield {"role": "user" if message.role == "user" else "assistant", "content": message.text}


def _call(fragments: list[_Fragment]) -> NativeCall:
    name, call_id = fragments[0].function.name or "", fragments[0].id or ""
    source = "".join(fragment.function.arguments or "" for fragment in fragments)
    try:
        return NativeCall(name, msgspec.json.decode(source.strip() or "{}", type=dict[str, Any]), call_id)
    except (ValueError, RecursionError) as error:
        return NativeCall(name, {}, call_id, fault=f"The arguments are not a JSON object: {error}.")
