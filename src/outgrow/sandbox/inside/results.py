"""How a tool's result becomes JSON."""

from typing import Any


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
