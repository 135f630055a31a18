"""Types as JSON Schema: read from annotations without running them, and used to check arguments."""

import ast
import datetime
import decimal
import math
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

Schema = dict[str, Any]  # the extra key "python" names a type that JSON lacks

_TYPES: dict[str, Schema] = {
    "int": {"type": "integer"},
    "float": {"type": "number"},
    "str": {"type": "string"},
    "bool": {"type": "boolean"},
    "none": {"type": "null"},
    **{name: {"type": "array"} for name in ("list", "sequence", "iterable", "collection")},
    **{name: {"type": "object"} for name in ("dict", "mapping")},
    **{name: {"type": "array", "python": name} for name in ("tuple", "set", "frozenset")},
    **{name: {"type": "string", "python": name} for name in ("path", "date", "datetime", "decimal", "bytes")},
}
_MAKERS: dict[str, Callable[[Any], Any]] = {
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "path": Path,
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
    "decimal": decimal.Decimal,
    "bytes": str.encode,
}
_NATIVE: dict[str, tuple[type, ...]] = {
    "integer": (int,),
    "number": (int, float),
    "string": (str,),
    "boolean": (bool,),
    "null": (type(None),),
    "array": (list, tuple, set),
    "object": (dict,),
}
_DECIMAL = re.compile(r"[-+]?(\d++(\.\d*+)?|\.\d++)([eE][-+]?\d+)?")


def of_parameters(source: str) -> dict[str, Schema]:
    """Those of a tool's function that have a name of their own."""
    functions = (n for n in ast.parse(source).body if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef))
    lists = [each.args for each in functions if each.name == "tool_func"]
    named = (each for one in lists for each in (*one.posonlyargs, *one.args, *one.kwonlyargs))
    return {each.arg: of_annotation(each.annotation) for each in named}


def of_annotation(node: ast.expr | None) -> Schema:
    """What is not understood accepts anything."""
    match node:
        case ast.Constant(value=None):
            return _TYPES["none"]
        case ast.Constant(value=str(text)):
            try:
                return of_annotation(ast.parse(text, mode="eval").body)
            except (SyntaxError, ValueError):
                return {}
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return _TYPES.get(name.lower(), {})
        case ast.BinOp(op=ast.BitOr()):
            return _either([node.left, node.right])
        case ast.Subscript(value=ast.Name(id=name) | ast.Attribute(attr=name)):
            inner = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
            return _generic(name.lower(), inner) if inner else {}
    return {}


def _either(nodes: list[ast.expr]) -> Schema:
    options = [option for schema in map(of_annotation, nodes) for option in schema.get("anyOf", [schema])]
    return {"anyOf": options} if all(options) else {}


def _generic(name: str, inner: list[ast.expr]) -> Schema:
    if name in ("optional", "union"):
        return _either([*inner, ast.Constant(None)] if name == "optional" else inner)
    if name == "annotated":
        return of_annotation(inner[0])
    if name == "literal":
        values = [node.value for node in inner if isinstance(node, ast.Constant) and _is_plain(node.value)]
        return {"enum": values} if len(values) == len(inner) else {}
    base = _TYPES.get(name, {})
    if base.get("type") == "object" and len(inner) == 2:
        return base | {"additionalProperties": of_annotation(inner[1]), "keys": of_annotation(inner[0])}
    if base.get("type") == "array" and (name != "tuple" or ast.unparse(inner[-1]) == "..."):
        return base | {"items": of_annotation(inner[0])}
    return base


def _is_plain(value: object) -> bool:
    return value.isprintable() if isinstance(value, str) else isinstance(value, int | None)


def portable(schema: Any) -> Any:
    """The schema without the keys that only this module knows."""
    if isinstance(schema, list):
        return [portable(item) for item in schema]
    if not isinstance(schema, dict) or "properties" in schema:
        return schema
    return {key: portable(value) for key, value in schema.items() if key not in ("python", "keys")}


def takes_text(schema: Schema) -> bool:
    return any(option.get("type") == "string" for option in schema.get("anyOf", [schema]))


def takes_null(schema: Schema) -> bool:
    try:
        return fitted(None, schema) is None
    except ValueError:
        return False


def fitted(value: Any, schema: Any) -> Any:
    """The value as the schema's type, converted only where nothing is lost. Otherwise raises ValueError."""
    if not isinstance(schema, dict):
        return value
    if options := schema.get("anyOf"):
        return _fitted_to_one(value, options)
    if "enum" in schema:
        return schema["enum"][[str(choice) for choice in schema["enum"]].index(str(value))]
    kind, special = _kind(schema), schema.get("python")
    if kind not in _NATIVE or (special == "bytes" and isinstance(value, bytes)):
        return value
    if isinstance(value, Path | datetime.date | decimal.Decimal) or (
        special == "decimal" and type(value) is float
    ):
        value = str(value)
    if type(value) not in _NATIVE[kind]:
        value = _converted(value, kind)
    if kind == "array" and "prefixItems" not in schema:
        value = [fitted(item, schema.get("items")) for item in value]
    elif kind == "object" and "keys" in schema:
        values = schema["additionalProperties"]
        value = {fitted(key, schema["keys"]): fitted(item, values) for key, item in value.items()}
    elif kind == "object":
        value = _fitted_fields(value, schema)
    try:
        return _MAKERS[special](value) if special else value
    except (TypeError, ArithmeticError):
        raise ValueError(value) from None


def _fitted_to_one(value: Any, options: list[Schema]) -> Any:
    fits = []
    for option in sorted(options, key=lambda option: type(value) not in _NATIVE.get(_kind(option), ())):
        with suppress(ValueError):
            fits.append(fitted(value, option))
    if not fits:
        raise ValueError(value)
    # Records of several kinds share one type, so the one that needs no change is the one that was meant.
    return value if isinstance(value, dict) and value in fits else fits[0]


def _fitted_fields(value: dict[Any, Any], schema: Schema) -> dict[Any, Any]:
    fields = schema.get("properties", {})
    is_closed = schema.get("additionalProperties") is False and "patternProperties" not in schema
    if not value.keys() >= set(schema.get("required", ())) or (is_closed and value.keys() - fields.keys()):
        raise ValueError(value)
    return {name: fitted(item, fields.get(name)) for name, item in value.items()}


def _kind(schema: Schema) -> str:
    kind = schema.get("type")
    return kind if isinstance(kind, str) else ""


def _converted(value: Any, kind: str) -> Any:
    text = value.strip().lower() if isinstance(value, str) else ""
    if kind in ("integer", "number") and _DECIMAL.fullmatch(text):
        number = int(text) if text.lstrip("+-").isdigit() else float(text)
        if isinstance(number, int) or math.isfinite(number):
            return fitted(number, {"type": kind})
    if kind == "integer" and isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    # Not a float: 3.10 has already become 3.1.
    if kind == "string" and type(value) is int:
        return str(value)
    if kind == "boolean" and (text in ("true", "false") or (type(value) is int and value in (0, 1))):
        return text == "true" or value == 1
    raise ValueError(value)
