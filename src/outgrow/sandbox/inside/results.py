"""How a tool's result becomes JSON."""

import json
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

NOT_JSON = "its result cannot pass as JSON, which has no NaN, no bytes, and only text for keys"


def finished(value: Any) -> Any:
    """What a coroutine or an iterator comes to."""
    if isinstance(value, CoroutineType | AsyncGeneratorType):
        import asyncio

        value = asyncio.run(_awaited(value))
    return list(value) if isinstance(value, GeneratorType | map | filter | zip) else value


async def _awaited(value: Any) -> object:
    return await value if isinstance(value, CoroutineType) else [item async for item in value]


def json_text(value: Any) -> str | None:
    """None for what JSON cannot hold, such as NaN, bytes, or a date as a key."""
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False, default=plain)
    except (TypeError, ValueError, RecursionError):
        return None


def plain(value: Any) -> Any:
    """For json.dumps' `default`. The repr of an array or a table would leave its middle out."""
    for method in ("isoformat", "to_dict", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if hasattr(value, "__dataclass_fields__"):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    if any(kind.__name__ in ("Decimal", "Fraction", "PurePath", "UUID") for kind in type(value).__mro__):
        return str(value)
    raise TypeError(value)
