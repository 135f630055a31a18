"""What an exception says about a call: whose fault it was, where, and on which record."""

import builtins
import os
import re
import reprlib
import traceback
from types import FrameType
from typing import Any

_NETWORK_ERRORS = frozenset(
    {"URLError", "HTTPException", "SSLError", "ConnectionError", "TimeoutError", "gaierror"}  # the library's
    | {"RequestException", "HTTPError", "ClientError"}  # requests, httpx and urllib3, aiohttp
)
_MISTAKES = frozenset({"InvalidURL", "MissingSchema", "JSONDecodeError"})  # filed among those by the clients
_FRAMES = 4
_FIELDS = 40  # a longer collection is the whole input, not one record of it
_VALUES_CHARS = 1_500


def describe(error: BaseException, file: str, source: str, last_written: Any) -> dict[str, Any]:
    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    types = {kind.__name__ for cause in causes for kind in type(cause).__mro__}
    refusal = next((cause for cause in reversed(causes) if isinstance(cause, OSError) and cause.errno), None)
    paths = [_absolute(name) for name in (refusal.filename, refusal.filename2) if name] if refusal else []
    lines = dict(enumerate(source.split("\n"), 1))
    steps = (step for cause in reversed(causes) for step in traceback.walk_tb(cause.__traceback__))
    frames = [(frame, n) for frame, n in steps if frame.f_code.co_filename == file][-_FRAMES:]
    return {
        "kind": "failure",
        "text": "".join(traceback.format_exception_only(error)).strip().replace(file, "tool.py"),
        "errno": refusal.errno if refusal and isinstance(refusal.errno, int) else 0,
        "paths": paths,
        "writing": paths[-1:] == [_absolute(last_written)],
        "memory": "MemoryError" in types,
        "network": bool(types & _NETWORK_ERRORS and not types & _MISTAKES),
        "inherited": next((cause.failure for cause in causes if hasattr(cause, "failure")), ""),
        "exception": next(k.__name__ for k in type(error).__mro__ if vars(builtins).get(k.__name__) is k),
        "traceback": "\n".join(
            {n: f"line {n}: {lines.get(n, '').strip()[:200]}" for _, n in frames}.values()
        ),
        "values": _values([(frame, lines.get(n, "")) for frame, n in reversed(frames)]),
    }


def _values(frames: list[tuple[FrameType, str]]) -> str:
    """The data in hand: first what each failing line names, then what was last taken up."""
    short = reprlib.Repr()
    short.maxstring = short.maxother = 300
    short.maxlist = short.maxtuple = short.maxdict = _FIELDS
    short.maxlevel = 3
    found: dict[str, str] = {}
    for frame, line in frames:
        for name in [*re.findall(r"\w+", line), *reversed(list(frame.f_locals))]:
            value = frame.f_locals.get(name)
            is_record = isinstance(value, list | tuple | dict) and len(value) <= _FIELDS
            if (is_record or isinstance(value, str | bytes | int | float)) and not name.startswith("_"):
                found.setdefault(name, f"{name} = {short.repr(value)[: _VALUES_CHARS // 3]}")
    return "\n".join(found.values())[:_VALUES_CHARS]


def _absolute(path: Any) -> str:
    try:
        return os.path.join(os.getcwd(), os.fsdecode(path))
    except (TypeError, OSError):  # a descriptor, or a working directory that is gone
        return ""
