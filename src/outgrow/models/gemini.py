"""Gemini and Gemma, through google-genai."""

import base64
import re
import ssl
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Any

import httpx2
import msgspec
import truststore
from google import genai
from google.genai import errors, types
from msgspec import Struct

from outgrow import limits
from outgrow.events import NativeCall
from outgrow.models import adapter, catalog, transport
from outgrow.models.adapter import OTHER_MODEL, Endpoint, Piece, ProviderError, Query
from outgrow.models.messages import Message, Prompt

_FOREIGN_SIGNATURE = "skip_thought_signature_validator"
_FILTERED = ("SAFETY", "PROHIBITED_CONTENT", "BLOCKLIST", "SPII")
_CALL = re.compile(r"\bcall:(?:default_api[:.])?([\w.-]+) ?\{")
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
        # Or pydantic would build these at their first use, while the user waits.
        for kind in (types.GenerateContentConfig, types.GenerateContentResponse, types.Candidate, types.Part):
            kind.model_rebuild()

    def stream(self, query: Query) -> Generator[Piece, None, None]:
        # extra_body replaces the dummy contents. It spares the SDK validating the whole history on
        # every call, which takes ten times as long as all the rest.
        timeout = round(1000 * transport.allow(query.seconds, query.silence))
        options = types.HttpOptions(timeout=timeout, extra_body=_body(query))
        config = types.GenerateContentConfig(
            http_options=options, automatic_function_calling=_NO_AUTOMATIC_CALLS, automatic_continuation=False
        )
        with self._explaining(query.model):
            for event in self._client.models.generate_content_stream(
                model=query.model, contents="-", config=config
            ):
                yield _piece(query, event)

    def check(self, model: str) -> None:
        # A model can be listed and yet closed to this key: only asking it tells.
        list(self.stream(Query(model, Prompt("", [Message("user", "Hi")]), reply_tokens=1)))

    def sees(self, model: str) -> bool | None:
        return catalog.facts(model).sees

    def check_key(self) -> None:
        options = types.HttpOptions(timeout=round(1000 * transport.allow(limits.MODEL_STALL_TIME)))
        with self._explaining("The Gemini API"):
            self._client.models.list(config=types.ListModelsConfig(page_size=1, http_options=options))

    @contextmanager
    def _explaining(self, model: str) -> Iterator[None]:
        try:
            yield
        except errors.APIError as error:
            raise _explain(self._endpoint, model, error.code, error.details) from None
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            raise self._endpoint.unreachable(error) from None
        except httpx2.TimeoutException:
            raise adapter.stalled(model) from None
        except httpx2.HTTPError as error:
            raise adapter.broke_off(model, error) from None
        except adapter.GARBLED:
            raise adapter.broke_off(model, "it is not in the Gemini API's format") from None


def _body(query: Query) -> dict[str, Any]:
    prompt = query.prompt
    generation: dict[str, Any] = {"maxOutputTokens": query.reply_tokens}
    if level := catalog.facts(query.model).thinking(query.role):
        generation["thinkingConfig"] = {"thinkingLevel": level.upper()}
    if level not in ("", "minimal"):
        # Thoughts are dropped here, but without them long thinking looks like a stall.
        generation["thinkingConfig"]["includeThoughts"] = True
    if level == "medium":
        generation["maxOutputTokens"] += limits.REPLY_TOKENS  # which thoughts count against
    body = {"contents": list(_contents(query)), "generationConfig": generation}
    if prompt.system:
        body["systemInstruction"] = {"parts": [{"text": prompt.system}]}
    if prompt.tools:
        declared = [
            {"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters}
            for tool in prompt.tools
        ]
        body["tools"] = [{"functionDeclarations": declared}]
    return body


def _contents(query: Query) -> Iterator[dict[str, Any]]:
    calls: tuple[NativeCall, ...] = ()
    for message in query.prompt.messages:
        parts: list[dict[str, Any]] = [
            {"functionResponse": _named(call) | {"response": {"output": result}}}
            for call, result in zip(calls, message.results, strict=False)
        ]
        parts += [
            {"inlineData": {"mimeType": image.mime_type, "data": adapter.encoded(image)}}
            for image in message.images
        ]
        calls = message.calls
        if message.text or not (parts or calls):
            parts.append({"text": message.text or " "})
        for call in calls:
            part: dict[str, Any] = {"functionCall": _named(call) | {"args": call.arguments}}
            if call.signature and call.model in ("", query.model):
                part["thoughtSignature"] = call.signature
            elif call is calls[0]:  # of parallel calls, only the first is signed
                part["thoughtSignature"] = _FOREIGN_SIGNATURE
            parts.append(part)
        yield {"role": message.role, "parts": parts}


def _named(call: NativeCall) -> dict[str, Any]:
    return {"name": call.name, "id": call.id} if call.id else {"name": call.name}


def _piece(query: Query, event: types.GenerateContentResponse) -> Piece:
    model = query.model
    if event.prompt_feedback and event.prompt_feedback.block_reason:
        raise adapter.blocked(model, event.prompt_feedback.block_reason.value)
    candidate = event.candidates[0] if event.candidates else None
    reason = candidate.finish_reason.value if candidate and candidate.finish_reason else ""
    if reason in _FILTERED:
        raise adapter.blocked(model, reason)
    rescued = ""
    if candidate and reason == "MALFORMED_FUNCTION_CALL" and query.role == "orchestrator":
        rescued = _as_gemma_writes(candidate.finish_message or "")
    if not rescued and reason not in ("", "STOP", "MAX_TOKENS", "CONTINUATION"):
        raise adapter.gave_up(model, reason)
    parts = (candidate and candidate.content and candidate.content.parts) or []
    usage = event.usage_metadata or types.GenerateContentResponseUsageMetadata()
    return Piece(
        text="".join(part.text for part in parts if part.text and not part.thought) + rescued,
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
        end="" if not reason else "stop" if reason == "STOP" or rescued else "length",
    )


def _as_gemma_writes(message: str) -> str:
    """The call that the server took out of the text and could not read. The orchestrator may be able to."""
    if not (opening := _CALL.search(message)) or (end := message.rfind("}") + 1) < opening.end():
        return ""
    return f"\n<|tool_call>call:{opening[1]}{{{message[opening.end() : end]}<tool_call|>"


class _Violation(Struct, rename="camel"):
    quota_id: str = ""


class _Detail(Struct, rename="camel"):
    """The fields that matter, of whichever type of detail has them."""

    reason: str = ""
    retry_delay: str = ""
    violations: tuple[_Violation, ...] = ()


class _Error(Struct):
    message: str
    status: str = ""
    details: tuple[_Detail, ...] = ()


def _explain(endpoint: Endpoint, model: str, status: int | None, body: Any) -> ProviderError:
    try:
        error = msgspec.convert(body.get("error", body), _Error)
    except (msgspec.ValidationError, AttributeError):
        error = _Error(str(body))
    if any(detail.reason == "API_KEY_INVALID" for detail in error.details):
        return endpoint.refused()
    if error.status == "FAILED_PRECONDITION":  # the region, or billing: alike for every model
        hint = (
            "See https://ai.google.dev/gemini-api/docs/available-regions. A VPN or proxy changes "
            f"where you seem to be, and some regions need billing. Or use --model {catalog.LOCAL_MODEL}."
        )
        return ProviderError("denied", f"The Gemini API does not serve you here: {error.message}", hint)
    if status == 403:
        message = f"{endpoint.key_name} gives no access to {model}: {error.message}"
        return ProviderError("unfit", message, endpoint.key_hint)
    # A 404 that is not the API's own comes from a wrong base URL, and says nothing about this one.
    if status == 404 and ("models/" in error.message or error.status == "NOT_FOUND"):
        if "no longer available" in error.message:
            return ProviderError("gone", f"{model} is retired.", OTHER_MODEL, limits.RETIRED_MODEL_MEMORY)
        return ProviderError(
            "missing", f"{model} is not a Gemini API model.", OTHER_MODEL, limits.MODEL_REST_TIME
        )
    if status == 429 and (over := _over_quota(model, error)):
        return over
    return adapter.http_error(endpoint, model, status or 500, error.message)


def _over_quota(model: str, error: _Error) -> ProviderError | None:
    """One status, 429, stands for four different things."""
    quotas = " ".join(violation.quota_id for detail in error.details for violation in detail.violations)
    if re.search(r"limit: 0\b", error.message):
        hint = f"It needs a paid key. {OTHER_MODEL}"
        return ProviderError("gone", f"This key has no quota for {model}.", hint, _until_reset())
    if "PerDay" in quotas:  # its retryDelay is often a few seconds, and wrong
        seconds = _until_reset()
        hours, minutes = divmod(int(seconds) // 60, 60)
        hint = f"The quota resets at midnight Pacific time, in {hours} h {minutes} min. {OTHER_MODEL}"
        return ProviderError("gone", f"Today's quota for {model} is spent.", hint, seconds)
    delay = re.match(r"\d+(\.\d+)?", "".join(detail.retry_delay for detail in error.details))
    if not delay and "PerMinute" not in quotas:
        return None
    seconds = float(delay[0]) + 1 if delay else 60  # the server rounds down
    return ProviderError("busy", f"{model} is over its per-minute quota.", "Try again in a minute.", seconds)


def _until_reset() -> float:
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        pacific: tzinfo = ZoneInfo("America/Los_Angeles")
    except ZoneInfoNotFoundError:  # minimal images have no time zones
        pacific = timezone(timedelta(hours=-8))
    now = time.time()
    today = datetime.fromtimestamp(now, pacific).replace(hour=0, minute=0, second=0, microsecond=0)
    return (today + timedelta(days=1)).timestamp() - now
