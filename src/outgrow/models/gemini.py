"""Gemini and Gemma, through google-genai."""

import base64
import ssl
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any

import httpx2
import truststore
from google import genai
from google.genai import errors, types

from outgrow import limits
from outgrow.events import NativeCall
from outgrow.models import adapter, catalog, transport
from outgrow.models.adapter import Endpoint, Failure, Piece, Request
from outgrow.models.gemini_errors import explain
from outgrow.models.messages import Message, Prompt

_FOREIGN_SIGNATURE = "skip_thought_signature_validator"
_FILTERED = ("SAFETY", "PROHIBITED_CONTENT", "BLOCKLIST", "SPII")
_NO_AUTOMATIC_CALLS = types.AutomaticFunctionCallingConfig(disable=True)


class Adapter:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        # Given no context, the SDK reads the CA bundle for websockets that are never opened.
        tls = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._client = genai.Client(
            vertexai=False,
            api_key=endpoint.key,
            http_options=types.HttpOptions(
                api_version="v1beta",
                base_url=str(httpx2.URL(endpoint.url)) or None,
                # Otherwise our limit on a silence becomes the server's limit on the whole reply.
                headers={"X-Server-Timeout": "600"},
                httpx_client=transport.http_client(tls),
                client_args={"verify": tls},
                async_client_args={"verify": tls, "ssl": tls},
            ),
        )

    def stream(self, request: Request) -> Generator[Piece, None, None]:
        # extra_body replaces the dummy contents. It spares the SDK validating the whole history on
        # every call, which takes ten times as long as all the rest.
        options = types.HttpOptions(timeout=_timeout(request.seconds), extra_body=_body(request))
        config = types.GenerateContentConfig(
            http_options=options, automatic_function_calling=_NO_AUTOMATIC_CALLS, automatic_continuation=False
        )
        with self._explaining(request.model):
            for event in self._client.models.generate_content_stream(
                model=request.model, contents="-", config=config
            ):
                yield _piece(request.model, event)

    def check(self, model: str) -> None:
        # A model can be listed and yet closed to this key: only asking it tells.
        list(self.stream(Request(model, Prompt("", [Message("user", "Hi")]), reply_tokens=1)))

    def check_key(self) -> None:
        options = types.HttpOptions(timeout=_timeout(limits.MODEL_STALL_TIME))
        with self._explaining("The Gemini API"):
            self._client.models.list(config=types.ListModelsConfig(page_size=1, http_options=options))

    @contextmanager
    def _explaining(self, model: str) -> Iterator[None]:
        try:
            yield
        except errors.APIError as error:
            raise explain(self._endpoint, model, error.code, error.details) from None
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            raise self._endpoint.unreachable(error) from None
        except httpx2.TimeoutException:
            raise adapter.stalled(model) from None
        except httpx2.HTTPError as error:
            raise adapter.broke_off(model, error) from None
        except adapter.GARBLED:
            raise adapter.broke_off(model, "it is not in the Gemini API's format") from None


def _timeout(seconds: float) -> int:
    return round(1000 * transport.allow(seconds))


def _body(request: Request) -> dict[str, Any]:
    prompt = request.prompt
    generation: dict[str, Any] = {"maxOutputTokens": request.reply_tokens}
    if level := catalog.facts(request.model).thinking:
        generation["thinkingConfig"] = {"thinkingLevel": level.upper()}
    body = {"contents": list(_contents(request)), "generationConfig": generation}
    if prompt.system:
        body["systemInstruction"] = {"parts": [{"text": prompt.system}]}
    if prompt.tools:
        declared = [
            {"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters}
            for tool in prompt.tools
        ]
        body["tools"] = [{"functionDeclarations": declared}]
    return body


def _contents(request: Request) -> Iterator[dict[str, Any]]:
    calls: tuple[NativeCall, ...] = ()
    for message in request.prompt.messages:
        parts: list[dict[str, Any]] = [
            {"functionResponse": _named(call) | {"response": {"output": result}}}
            for call, result in zip(calls, message.results, strict=False)
        ]
        calls = message.calls
        if message.text or not (parts or calls):
            parts.append({"text": message.text or " "})
        for call in calls:
            part: dict[str, Any] = {"functionCall": _named(call) | {"args": call.arguments}}
            if call.signature and call.model in ("", request.model):
                part["thoughtSignature"] = call.signature
            elif call is calls[0]:  # of parallel calls, only the first is signed
                part["thoughtSignature"] = _FOREIGN_SIGNATURE
            parts.append(part)
        yield {"role": message.role, "parts": parts}


def _named(call: NativeCall) -> dict[str, Any]:
    return {"name": call.name, "id": call.id} if call.id else {"name": call.name}


def _piece(model: str, event: types.GenerateContentResponse) -> Piece:
    if event.prompt_feedback and event.prompt_feedback.block_reason:
        raise adapter.blocked(model, event.prompt_feedback.block_reason.value)
    candidate = event.candidates[0] if event.candidates else None
    reason = candidate.finish_reason.value if candidate and candidate.finish_reason else ""
    if reason in _FILTERED:
        raise adapter.blocked(model, reason)
    if reason not in ("", "STOP", "MAX_TOKENS", "CONTINUATION"):
        raise Failure(
            "passing", f"{model} gave up its reply ({reason}).", "Try again, or reword the request."
        )
    parts = (candidate and candidate.content and candidate.content.parts) or []
    usage = event.usage_metadata or types.GenerateContentResponseUsageMetadata()
    return Piece(
        text="".join(part.text for part in parts if part.text and not part.thought),
        calls=tuple(
            NativeCall(
                name=call.name or "",
                arguments=call.args or {},
                id=call.id or "",
                signature=base64.b64encode(part.thought_signature or b"").decode(),
                model=model,
            )
            for part in parts
            if (call := part.function_call)
        ),
        input_tokens=usage.prompt_token_count or 0,
        output_tokens=(usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0),
        end="" if not reason else "stop" if reason == "STOP" else "length",
    )
