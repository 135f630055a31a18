"""Any server that speaks OpenAI's chat completions, through openai."""

import base64
import json
import ssl
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpx2
import msgspec
import openai
import truststore
from msgspec import Struct
from msgspec.structs import replace

from outgrow import limits
from outgrow.events import NativeCall
from outgrow.models import adapter, transport
from outgrow.models.adapter import Endpoint, Piece, ProviderError, Query
from outgrow.models.messages import Message, Prompt

# Servers have many words for a good end too, such as "eos", so one that is not listed counts as that.
_FAILED = ("error", "network_error", "abort", "insufficient_system_resource")
_FILTERED = ("content_filter", "sensitive", "refusal", "safety", "prohibited_content")
_GIVEN_UP = ("malformed_function_call", "recitation")
_CUT_SHORT = ("length", "model_length", "max_tokens", "model_context_window_exceeded")


class _Function(Struct, frozen=True):
    name: str | None = None
    arguments: str | None = None


class _Part(Struct):
    type: str = "text"
    text: str = ""


class _Fragment(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function = _Function()
    extra_content: Any = None  # where Google's server puts its signature


class _Delta(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[_Fragment] | None = None
    reasoning_content: Any = None
    reasoning: Any = None
    reasoning_details: list[dict[str, Any]] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):  # Mistral's, which has its thoughts as parts of another type
            return "".join(part.text for part in self.content if part.type == "text")
        return self.content or self.refusal or ""


class _Echo(Struct):
    """What some servers send with a call and demand back with it. It travels as the call's signature."""

    message: dict[str, Any] = {}
    call: dict[str, Any] = {}

    def hear(self, delta: _Delta) -> None:
        for name in ("reasoning_content", "reasoning"):
            if isinstance(text := getattr(delta, name), str):
                self.message[name] = self.message.get(name, "") + text
        for detail in delta.reasoning_details or ():
            details = self.message.setdefault("reasoning_details", [])
            if (
                details
                and "data" not in detail
                and all(details[-1].get(k) == detail.get(k) for k in ("type", "index"))
            ):
                for name, value in detail.items():  # the next fragment of the same block
                    if name in ("text", "summary"):
                        value = (details[-1].get(name) or "") + (value or "")
                    details[-1][name] = value or details[-1].get(name, value)
            else:
                details.append(detail)

    def signed(self, call: NativeCall, model: str) -> NativeCall:
        if not (self.message or self.call):
            return call
        return replace(
            call, signature=base64.b64encode(msgspec.json.encode(self)).decode(), model=f"openai:{model}"
        )

    @classmethod
    def of(cls, call: NativeCall, model: str) -> "_Echo":
        if call.model == f"openai:{model}":
            with suppress(ValueError):
                return msgspec.json.decode(base64.b64decode(call.signature), type=cls)
        return cls()


class _Choice(Struct):
    delta: _Delta | None = None
    finish_reason: str | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None


class _Shown(Struct):
    capabilities: list[str]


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
        ids: dict[int | None, str | None] = {}  # of the latest call at each index
        echo = _Echo()
        with self._explaining(query.model), self._post(query) as events:
            for event in events:
                chunk = msgspec.convert(event, _Chunk)
                choice = chunk.choices[0] if chunk.choices else _Choice()
                delta, usage = choice.delta or _Delta(), chunk.usage or _Usage()
                # Google's server adds a word of its own: "content_filter: RECITATION".
                reason, _, detail = (choice.finish_reason or "").lower().partition(": ")
                if (detail or reason) in _GIVEN_UP:
                    raise adapter.gave_up(query.model, (detail or reason).upper())
                if reason in _FILTERED:
                    raise adapter.blocked(query.model, reason)
                if reason in _FAILED:
                    raise adapter.broke_off(query.model, f"the server ended it with {reason}")
                if query.prompt.tools:
                    echo.hear(delta)
                for fragment in delta.tool_calls or ():
                    # Some servers send each call whole, with no index or always the same one.
                    if fragment.index is None or (fragment.id and fragment.function.name):
                        ids[fragment.index] = fragment.id
                    calls.setdefault((fragment.index, ids.get(fragment.index)), []).append(fragment)
                yield Piece(
                    text=delta.text,
                    calls=tuple(_finished(calls, echo, query.model)) if reason else (),
                    input_tokens=usage.prompt_tokens or 0,
                    output_tokens=usage.completion_tokens or 0,
                    end="" if not reason else "length" if reason in _CUT_SHORT else "stop",
                )

    def check(self, model: str) -> None:
        list(self.stream(Query(model, Prompt("", [Message("user", "Hi")]), reply_tokens=16)))

    def sees(self, model: str) -> bool | None:
        # The server may be Ollama, which drops images without a word. Its own API, beside this one, tells.
        with suppress(openai.APIError, httpx2.HTTPError, *adapter.GARBLED):
            shown = self._client.post(
                str(self._client.base_url.join("../api/show")),
                body={"model": model},
                options={"timeout": transport.allow(limits.RECHECK_TIME)},
                cast_to=object,
            )
            if capabilities := msgspec.convert(shown, _Shown).capabilities:
                return "vision" in capabilities
        return None

    def _post(self, query: Query) -> openai.Stream[object]:
        # OpenAI's newer models refuse the older name, and many other servers ignore the newer.
        official = self._client.base_url.host.endswith((".openai.com", ".azure.com"))
        body = {
            "model": query.model,
            "messages": list(_messages(query.prompt, query.model)),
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
            options={"timeout": transport.allow(query.seconds, query.silence)},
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


def _messages(prompt: Prompt, model: str) -> Iterator[dict[str, Any]]:
    if prompt.system:
        yield {"role": "system", "content": prompt.system}
    ids: list[str] = []
    for place, message in enumerate(prompt.messages):
        for call_id, result in zip(ids, message.results, strict=False):
            yield {"role": "tool", "tool_call_id": call_id, "content": result}
        ids = [call.id or f"call_{place}_{number}" for number, call in enumerate(message.calls)]
        if message.calls:
            echoes = [_Echo.of(call, model) for call in message.calls]
            calls = [
                {
                    "id": call_id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
                    **echo.call,
                }
                for call_id, call, echo in zip(ids, message.calls, echoes, strict=True)
            ]
            yield {
                "role": "assistant",
                "content": message.text or None,
                "tool_calls": calls,
                **echoes[0].message,
            }
        elif message.images:  # a tool's message cannot hold them, so they follow it
            urls = (f"data:{image.mime_type};base64,{adapter.encoded(image)}" for image in message.images)
            images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
            text = [{"type": "text", "text": message.text}] if message.text else []
            yield {"role": "user", "content": [*images, *text]}
        elif message.text or not message.results:
            yield {"role": "user" if message.role == "user" else "assistant", "content": message.text}


def _finished(calls: dict[object, list[_Fragment]], echo: _Echo, model: str) -> Iterator[NativeCall]:
    """Takes the calls out. The first carries the reasoning of them all."""
    for key in list(calls):
        fragments = calls.pop(key)
        if extra := next((each.extra_content for each in fragments if each.extra_content), None):
            echo.call = {"extra_content": extra}
        yield echo.signed(_call(fragments), model)
        echo = _Echo()


def _call(fragments: list[_Fragment]) -> NativeCall:
    name, call_id = fragments[0].function.name or "", fragments[0].id or ""
    source = "".join(fragment.function.arguments or "" for fragment in fragments)
    try:
        return NativeCall(name, msgspec.json.decode(source.strip() or "{}", type=dict[str, Any]), call_id)
    except (ValueError, RecursionError) as error:
        return NativeCall(name, {}, call_id, fault=f"The arguments are not a JSON object: {error}.")
