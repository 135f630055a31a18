"""What the guest may do with the key: list models, and have them write.

Not files, caches or tuning, which are the user's own; and nothing that has Google fetch an address,
which would be a way round the list of allowed hosts.
"""

import re
from typing import Any

import msgspec
from msgspec import UNSET, UnsetType

_MODELS = r"/v1(beta|alpha)?/models"
_NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}"
_PAGING = r"page(Size|Token)=[A-Za-z0-9%=_-]{1,999}"
_TARGETS = {
    "GET": re.compile(rf"{_MODELS}(/{_NAME}|\?{_PAGING}(&{_PAGING})?)?"),
    "POST": re.compile(rf"{_MODELS}/{_NAME}:(generateContent|streamGenerateContent|countTokens)(\?alt=sse)?"),
}


class Refused(ValueError):
    """Its text says why."""


class _Closed(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    pass


class _FunctionResponse(_Closed):
    id: Any = UNSET
    name: Any = UNSET
    response: Any = UNSET


class _Part(_Closed):
    text: Any = UNSET
    thought: Any = UNSET
    thought_signature: Any = UNSET
    function_call: Any = UNSET
    function_response: _FunctionResponse | UnsetType = UNSET


class _Content(_Closed):
    role: Any = UNSET
    parts: list[_Part] | UnsetType = UNSET


class _Tool(_Closed):
    function_declarations: Any = UNSET


class _Request(_Closed):
    contents: list[_Content]
    system_instruction: _Content | UnsetType = UNSET
    tools: list[_Tool] | UnsetType = UNSET
    tool_config: Any = UNSET
    generation_config: Any = UNSET
    safety_settings: Any = UNSET


def vetted(method: str, target: str, body: bytes) -> bytes:
    """The body to send on. It is written afresh, so Google cannot read in it what was not checked here."""
    if method not in _TARGETS or not _TARGETS[method].fullmatch(target):
        raise Refused("it is not a request for a model's reply or for the list of models")
    if method == "GET":
        return b""
    try:
        return msgspec.json.encode(msgspec.json.decode(body, type=_Request))
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Refused(f"only text and function calls are relayed ({error})") from None
