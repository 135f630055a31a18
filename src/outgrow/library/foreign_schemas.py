"""JSON Schema that others wrote: brought into the form that `schemas` checks, and spelled for a model."""

import json
from typing import Any
from urllib.parse import unquote

from outgrow.sandbox.inside.schemas import Schema

_MOST_REFERENCES = 500  # each copies a part, so a small schema could otherwise grow without bound
_DEEPEST = 24
_HOLDS_ONE = ("items", "additionalProperties", "propertyNames", "not", "contains", "if", "then", "else")
_HOLDS_A_LIST = ("anyOf", "oneOf", "allOf", "prefixItems")
_HOLDS_NAMED = ("properties", "patternProperties")
_DROPPED = ("$ref", "$defs", "definitions", "$schema", "$id", "discriminator", "python", "keys")
_PYTHON = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_PYTHON |= {"array": "list", "object": "dict"}
_FORMS = {"date": "str (YYYY-MM-DD)", "date-time": "str (YYYY-MM-DDThh:mm:ssZ)"}


def self_contained(root: Schema) -> Schema:
    """With references written out, and one spelling for each idea. What is not understood takes anything."""
    references = iter(range(_MOST_REFERENCES))

    def copied(node: Any, depth: int, within: tuple[str, ...]) -> Schema:
        if not isinstance(node, dict) or depth > _DEEPEST:
            return {}

        def inner(part: Any) -> Schema:
            return copied(part, depth + 1, within)

        schema: Schema = {}
        for key, value in node.items():
            if key in _HOLDS_ONE:
                schema[key] = value if value is False and key == "additionalProperties" else inner(value)
            elif key in _HOLDS_A_LIST and isinstance(value, list):
                schema["anyOf" if key == "oneOf" else key] = list(map(inner, value))
            elif key in _HOLDS_NAMED and isinstance(value, dict):
                schema[key] = {name: inner(part) for name, part in value.items()}
            elif key in ("enum", "required") and isinstance(value, list):
                schema[key] = [each for each in value if key == "enum" or isinstance(each, str)]
            elif key not in (*_DROPPED, *_HOLDS_A_LIST, *_HOLDS_NAMED, "enum", "required"):
                schema[key] = value
        parts = schema.pop("allOf", [])
        if isinstance(pointer := node.get("$ref"), str):
            target = _pointed_at(root, pointer)
            if pointer in within or next(references, None) is None:  # the server checks what lies deeper
                target = {"type": target["type"]} if "type" in target else {}
            parts.append(copied(target, depth + 1, (*within, pointer)))
        return _plainly(_merged([*parts, schema]))

    return copied(root, 0, ())


def spelled(schema: Schema, depth: int) -> str:
    """Such as `list[{"sku": str, "size"?: "S"|"M"}]`, so many levels deep. Empty where anything fits."""

    def inner(part: Schema) -> str:
        return spelled(part, depth - 1) or "Any"

    if schema.get("enum") and depth:
        return "|".join(
            json.dumps(each, ensure_ascii=False) if isinstance(each, str) else repr(each)
            for each in schema["enum"]
        )
    if schema.get("properties") and depth:
        required = schema.get("required", ())
        fields = (
            f"{json.dumps(name, ensure_ascii=False)}{'?' * (name not in required)}: {inner(part)}"
            for name, part in schema["properties"].items()
        )
        return f"{{{', '.join(fields)}}}"
    if all(options := [spelled(option, depth) for option in schema.get("anyOf", ())]) and options:
        return "|".join(dict.fromkeys(options))
    if schema.get("prefixItems") and depth:
        return f"[{', '.join(map(inner, schema['prefixItems']))}]"
    if schema.get("items"):
        return f"list[{spelled(schema['items'], depth) or 'Any'}]"
    if schema.get("additionalProperties") and depth:
        return f"dict[str, {inner(schema['additionalProperties'])}]"
    if schema.get("type") == "string" and depth and (form := _FORMS.get(str(schema.get("format")))):
        return form
    return _PYTHON.get(str(schema.get("type")), "")


def _pointed_at(root: Schema, pointer: str) -> Schema:
    node: Any = root if pointer == "#" or pointer.startswith("#/") else {}
    for step in unquote(pointer).split("/")[1:]:
        named = {str(number): part for number, part in enumerate(node)} if isinstance(node, list) else node
        node = named.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(named, dict) else None
    return node if isinstance(node, dict) else {}


def _merged(parts: list[Schema]) -> Schema:
    merged = {key: value for part in parts for key, value in part.items()}
    if "properties" in merged:
        merged["properties"] = {
            name: each for part in parts for name, each in part.get("properties", {}).items()
        }
    if "required" in merged:
        merged["required"] = list(dict.fromkeys(name for part in parts for name in part.get("required", ())))
    return merged


def _plainly(schema: Schema) -> Schema:
    if "const" in schema:
        schema["enum"] = [schema.pop("const")]
    kinds = schema.get("type")
    if schema.pop("nullable", False) is True and isinstance(kinds, str):
        kinds = [kinds, "null"]
    if not isinstance(kinds, list):
        return schema
    del schema["type"]
    if "enum" in schema or "anyOf" in schema:
        return schema
    notes = {key: schema.pop(key) for key in ("title", "description", "default") if key in schema}
    own: dict[str, Schema] = {
        "array": {key: schema.pop(key) for key in ("items", "prefixItems") if key in schema},
        "object" if "object" in kinds else "string": schema,
    }
    return notes | {"anyOf": [own.get(kind, {}) | {"type": kind} for kind in _PYTHON if kind in kinds]}
