"""Three APIs' wire formats: how each reads and checks a request, streams a reply and words an error."""

import base64
import hashlib
import json

from outgrow.images import image_in
from tests.support.model_script import Refusal

GEMMA = ("gemma-4-26b-a4b-it", "gemma-4-31b-it")
THINKING_LEVELS = dict.fromkeys(GEMMA, ("minimal", "high")) | {"gemini-3.8-flash": ("low", "medium", "high")}
# A free key's requests and input tokens a minute.
FREE_QUOTAS = dict.fromkeys(GEMMA, (30, 16_000)) | {
    "gemini-2.5-flash": (15, 250_000),
    "gemini-3.5-flash-lite": (15, 250_000),
    "gemini-3.1-flash-lite": (15, 250_000),
    "gemini-3.8-flash": (5, 250_000),
}
# Its requests a day.
FREE_DAY = dict.fromkeys(FREE_QUOTAS, 500) | dict.fromkeys(GEMMA, 14_400) | {"gemini-3.8-flash": 20}
SKIP_VALIDATOR = "skip_thought_signature_validator"
IMAGE_TYPES = ("image/png", "image/jpeg", "image/webp")
RPC = "type.googleapis.com/google.rpc."


class Invalid(Exception):
    """A request that the real API answers with a 400."""


def either(mapping, camel, default=None):
    """Google's API takes each key in camel case or in snake case."""
    snake = "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in camel)
    return mapping.get(camel, mapping.get(snake, default))


def decoded(data):
    """An image's bytes, or none where it is not base64."""
    try:
        return base64.b64decode(data, validate=True)
    except ValueError:
        return b""


def is_picture(content):
    """Stands in for decoding it: a known signature, with something after it."""
    return bool(image_in(content)) and len(content) > len(b"\x89PNG\r\n\x1a\n")


def signature(model):
    return base64.b64encode(b"\xfb\xff\xfe" + hashlib.sha256(model.encode()).digest()).decode()


class Gemini:
    name = "gemini"
    content_type = "text/event-stream"
    blind = Refusal(400, "Image input modality is not enabled for this model")

    def read(self, request):
        body = request.body
        request.images = [decoded(blob.get("data", "")) for blob in self._blobs(request)]
        request.system = self._text(either(body, "systemInstruction", {}))
        contents = body.get("contents", [])
        request.messages = [(content.get("role", "user"), self._text(content)) for content in contents]
        for tool in body.get("tools", []):
            request.tools += [function["name"] for function in either(tool, "functionDeclarations", [])]

    def validate(self, request):
        contents = request.body.get("contents")
        if not contents:
            raise Invalid("* GenerateContentRequest.contents: contents is not specified\n")
        for place, content in enumerate(contents):
            path = f"* GenerateContentRequest.contents[{place}]"
            if content.get("role", "user") not in ("user", "model"):
                raise Invalid("Please use a valid role: user, model.")
            if not content.get("parts"):
                raise Invalid(f"{path}.parts: contents.parts must not be empty.\n")
            if not all(content["parts"]):
                raise Invalid(
                    f"{path}.parts[0].data: required oneof field 'data' must have one initialized field\n"
                )
        if contents[-1].get("role") == "model":
            raise Invalid("Requests ending with a model turn are not supported.")
        thinking = either(either(request.body, "generationConfig", {}), "thinkingConfig", {})
        level = either(thinking, "thinkingLevel", "").lower()
        if level and level not in THINKING_LEVELS.get(request.model, ("minimal", "low", "medium", "high")):
            raise Invalid("Thinking level is not supported for this model")
        if request.model in GEMMA and either(thinking, "thinkingBudget") is not None:
            raise Invalid("Thinking budget is not supported for this model")
        self._validate_calls(request.model, contents)
        if any(either(blob, "mimeType") not in IMAGE_TYPES for blob in self._blobs(request)):
            raise Invalid("Unsupported MIME type.")
        if not all(map(is_picture, request.images)):
            raise Invalid("Unable to process input image. Please retry.")
        if request.size > 20_000_000:
            raise Invalid("Request payload size exceeds the limit.")

    def _blobs(self, request):
        parts = (part for content in request.body.get("contents", []) for part in content.get("parts", []))
        return [blob for part in parts if (blob := either(part, "inlineData"))]

    def _validate_calls(self, model, contents):
        calls = []
        for content in contents:
            if len(calls) != sum(bool(either(part, "functionResponse")) for part in content["parts"]):
                raise Invalid("The number of function response parts must equal that of function call parts.")
            calls = [part for part in content["parts"] if either(part, "functionCall")]
            if not calls or not model.startswith("gemini-3"):
                continue
            given = either(calls[0], "thoughtSignature")
            if not given:
                raise Invalid("Function call is missing a thought_signature in functionCall parts.")
            if given.replace("-", "+").replace("_", "/") != signature(model) and given != SKIP_VALIDATOR:
                raise Invalid("Corrupted thought signature.")

    def _text(self, content):
        texts = []
        for part in content.get("parts", []):
            if result := either(part, "functionResponse"):
                texts.append(str(result["response"].get("output", result["response"])))
            elif "text" in part:
                texts.append(part["text"])
        return "\n".join(texts)

    def piece(self, request, usage, text, thought=False):
        return self._event(request, usage, [{"text": text, "thought": True} if thought else {"text": text}])

    def ending(self, request, usage, say):
        if say.end == "blocked":
            return self._frame({"promptFeedback": {"blockReason": "SAFETY"}})
        parts = [
            {"functionCall": {"name": call.name, "args": call.arguments, "id": f"c{number}"}}
            for number, call in enumerate(say.calls, 1)
        ] or [{"text": ""}]
        if request.model not in GEMMA:
            parts[0]["thoughtSignature"] = signature(request.model)
        reason = {"stop": "STOP", "length": "MAX_TOKENS", "filtered": "SAFETY"}.get(say.end, say.end)
        why = {"finishMessage": say.message} if say.message else {}
        return self._event(request, usage, parts, finishReason=reason, **why)

    def stream_error(self):
        return self._frame(self.error("", Refusal(500, "An internal error has occurred.")))

    def _event(self, request, usage, parts, **more):
        prompt, output, thoughts = usage
        counts = {"promptTokenCount": prompt, "candidatesTokenCount": output, "thoughtsTokenCount": thoughts}
        counts = {name: count for name, count in counts.items() if count} | {"totalTokenCount": sum(usage)}
        candidate = {"content": {"parts": parts, "role": "model"}, **more, "index": 0}
        return self._frame(
            {
                "candidates": [candidate],
                "usageMetadata": counts,
                "modelVersion": request.model,
                "responseId": "r1",
            }
        )

    def _frame(self, event):
        return f"data: {json.dumps(event)}\r\n\r\n".encode()

    def error(self, model, refusal):
        message, details = refusal.message, []
        if refusal.kind == "key":
            message = "API key not valid. Please pass a valid API key."
            details = [{"@type": f"{RPC}ErrorInfo", "reason": "API_KEY_INVALID", "domain": "googleapis.com"}]
        elif refusal.kind == "retired":
            message = f"This model models/{model} is no longer available to new users."
        elif refusal.kind == "unknown":
            message = f"models/{model} is not found for API version v1beta."
        elif refusal.kind == "mislaid":
            message = f"Model not found: models/{model}"
        elif refusal.kind == "location":
            message = "User location is not supported for the API use."
        elif refusal.kind:
            message, details = self._quota(model, refusal)
        statuses = {
            400: "FAILED_PRECONDITION" if refusal.kind == "location" else "INVALID_ARGUMENT",
            401: "UNAUTHENTICATED",
            403: "PERMISSION_DENIED",
            404: "NOT_FOUND",
        }
        statuses |= {429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}
        error = {
            "code": refusal.status,
            "message": message,
            "status": statuses.get(refusal.status, "INTERNAL"),
        }
        return {"error": error | ({"details": details} if details else {})}

    def _quota(self, model, refusal):
        requests, tokens = FREE_QUOTAS.get(model, (15, 250_000))
        metric, quota, limit = {
            "minute": ("requests", "GenerateRequestsPerMinutePerProjectPerModel", requests),
            "tokens": ("input_token_count", "GenerateContentInputTokensPerModelPerMinute", tokens),
            "day": ("requests", "GenerateRequestsPerDayPerProjectPerModel", FREE_DAY.get(model, 20)),
            "zero": ("requests", "GenerateRequestsPerMinutePerProjectPerModel", 0),
        }[refusal.kind]
        metric = f"generativelanguage.googleapis.com/generate_content_free_tier_{metric}"
        violation = {
            "quotaMetric": metric,
            "quotaId": f"{quota}-FreeTier",
            "quotaDimensions": {"model": model},
        }
        message = (
            "You exceeded your current quota, please check your plan and billing details.\n"
            f"* Quota exceeded for metric: {metric}, limit: {limit}, model: {model}\n"
            f"Please retry in {refusal.delay}.38s."
        )
        return message, [
            {"@type": f"{RPC}Help", "links": [{"url": "https://ai.google.dev/gemini-api/docs/rate-limits"}]},
            {
                "@type": f"{RPC}QuotaFailure",
                "violations": [violation | ({"quotaValue": str(limit)} if limit else {})],
            },
            {"@type": f"{RPC}RetryInfo", "retryDelay": f"{refusal.delay}s"},
        ]


class OpenAI:
    name = "openai"
    content_type = "text/event-stream"
    blind = Refusal(400, "Invalid content type. image_url is only supported by certain models.")

    def read(self, request):
        request.tools = [tool["function"]["name"] for tool in request.body.get("tools") or []]
        after_result = False
        for message in request.body.get("messages", []):
            role, text = message["role"], message.get("content") or ""
            request.images += map(decoded, self._images(message))
            if not isinstance(text, str):
                text = "\n".join(part["text"] for part in text if "text" in part)
            if role in ("system", "developer"):
                request.system += text
            elif after_result and role != "assistant":
                request.messages[-1] = ("user", f"{request.last}\n{text}" if text else request.last)
            else:
                request.messages.append(("model" if role == "assistant" else "user", text))
            after_result = role == "tool"

    def _images(self, message):
        parts = message["content"] if isinstance(message.get("content"), list) else []
        urls = [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]
        headers = [f"data:{kind};base64" for kind in IMAGE_TYPES]
        return [data if header in headers else "" for header, _, data in (url.partition(",") for url in urls)]

    def validate(self, request):
        if not request.messages:
            raise Invalid("Invalid 'messages': empty array.")
        if request.body.get("tools") == []:
            raise Invalid("Invalid 'tools': empty array.")
        if any(self._images(message) for message in request.body["messages"] if message["role"] != "user"):
            raise Invalid("Image URLs are only allowed for messages with role 'user'.")
        if not all(map(is_picture, request.images)):
            raise Invalid("You uploaded an unsupported image. Please make sure your image is valid.")
        unanswered = set()
        for message in [*request.body["messages"], {"role": "user"}]:
            if message["role"] == "tool":
                if message.get("tool_call_id") not in unanswered:
                    raise Invalid("A message with role 'tool' must respond to a preceding 'tool_calls'.")
                unanswered.remove(message["tool_call_id"])
            elif unanswered:
                raise Invalid("An assistant message with 'tool_calls' must be followed by tool messages.")
            else:
                unanswered = {call["id"] for call in message.get("tool_calls") or []}

    def piece(self, request, usage, text, thought=False):
        return self._delta(
            request, {"role": "assistant", "reasoning_content" if thought else "content": text}
        )

    def ending(self, request, usage, say):
        events = []
        for index, call in enumerate(say.calls):
            half = len(call.source) // 2
            opening = {"name": call.name, "arguments": call.source[:half]}
            for fragment in (
                {"id": f"call_{len(request.messages)}{index}", "type": "function", "function": opening},
                {"function": {"arguments": call.source[half:]}},
            ):
                events.append(self._delta(request, {"tool_calls": [{"index": index, **fragment}]}))
        reasons = {"stop": "tool_calls" if say.calls else "stop", "filtered": "content_filter"}
        reasons["blocked"] = "content_filter"
        events.append(self._delta(request, {}, reasons.get(say.end, say.end.lower())))
        if request.body.get("stream_options", {}).get("include_usage"):
            counts = {
                "prompt_tokens": usage[0],
                "completion_tokens": sum(usage[1:]),
                "total_tokens": sum(usage),
            }
            events.append(self._frame(request, choices=[], usage=counts))
        return b"".join(events) + b"data: [DONE]\n\n"

    def stream_error(self):
        return f"data: {json.dumps(self.error('', Refusal(500, 'The server had an error.')))}\n\n".encode()

    def _delta(self, request, delta, reason=None):
        return self._frame(request, choices=[{"index": 0, "delta": delta, "finish_reason": reason}])

    def _frame(self, request, **fields):
        event = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": request.model}
        return f"data: {json.dumps(event | fields)}\n\n".encode()

    def error(self, model, refusal):
        code, message = {
            "key": ("invalid_api_key", "Incorrect API key provided."),
            "minute": ("rate_limit_exceeded", f"Rate limit reached for {model}."),
            "tokens": ("rate_limit_exceeded", f"Rate limit reached for {model}."),
            "day": ("insufficient_quota", "You exceeded your current quota."),
            "zero": ("insufficient_quota", "You exceeded your current quota."),
            "": (None, refusal.message),
        }.get(refusal.kind, ("model_not_found", f"The model `{model}` does not exist."))
        return {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": code}}


class Ollama(OpenAI):
    name = "ollama"
    content_type = "application/x-ndjson"
    blind = None  # it drops the images and says nothing

    def _images(self, message):
        return message.get("images") or []

    def validate(self, request):
        if not all(map(is_picture, request.images)):
            raise Invalid("image: unknown format")
        for message in request.body.get("messages", []):
            if any(
                isinstance(call["function"]["arguments"], str) for call in message.get("tool_calls") or []
            ):
                raise Invalid("json: cannot unmarshal string into tool_calls.function.arguments")

    def piece(self, request, usage, text, thought=False):
        return self._line(request, {"thinking" if thought else "content": text}, done=False)

    def ending(self, request, usage, say):
        calls = [{"function": {"name": call.name, "arguments": call.arguments}} for call in say.calls]
        reason = "length" if say.end == "length" else "stop"
        counts = {"prompt_eval_count": usage[0], "eval_count": sum(usage[1:])}
        lines = self._line(request, {"tool_calls": calls}, done=False) if calls else b""
        return lines + self._line(request, {}, done=True, done_reason=reason, **counts)

    def stream_error(self):
        return b'{"error": "an error was encountered while running the model"}\n'

    def _line(self, request, message, **fields):
        message = {"role": "assistant", "content": ""} | message
        return json.dumps({"model": request.model, "message": message} | fields).encode() + b"\n"

    def error(self, model, refusal):
        return {"error": f"model '{model}' not found" if refusal.status == 404 else refusal.message or "busy"}
