"""The tools that an MCP server lists, as tools of ours: names that a tag can hold, and shapes spelled out."""

import re
import zlib
from collections import Counter, defaultdict, deque
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from outgrow import limits
from outgrow.library.foreign_schemas import self_contained, spelled
from outgrow.library.tool import Parameter, Tool
from outgrow.sandbox.inside import schemas
from outgrow.text import encodable, one_line

_LISTED_CHARS = 400  # of a signature
_SHAPE_CHARS = 1_500  # of one parameter, in the error on a wrong call
_DEPTHS = (6, 4, 3, 2, 1, 0)
_OTHERS = Parameter("others", "**")


class Offered(NamedTuple):
    name: str
    description: str
    schema: schemas.Schema


def tools_of(server: str, offered: Sequence[Offered], taken: Container[str]) -> list[Tool]:
    names = _distinct({each.name: f"{server}__{each.name}" for each in offered}, taken, "mcp_")
    return [_tool(server, names[each.name], each) for each in offered]


def arguments_for(offered: Offered, given: Mapping[str, object]) -> dict[str, object]:
    """Under the server's own names, and without a None that only says that an argument is left out."""
    schema = self_contained(offered.schema)
    properties = _properties(schema)
    keys = {name: key for key, name in _parameter_names(properties).items()}
    named = {keys.get(name, name): value for name, value in given.items()}
    return {
        key: value
        for key, value in named.items()
        if value is not None
        or key in schema.get("required", ())
        or schemas.takes_null(properties.get(key, {}))
    }


def identifier(text: str) -> str:
    return re.sub(r"\W", "_", text, flags=re.ASCII)


def _tool(server: str, name: str, offered: Offered) -> Tool:
    schema = self_contained(offered.schema)
    properties = _properties(schema)
    names = _parameter_names(properties)
    parameters = [
        Parameter(
            names[key],
            annotation=_first_within(_SHAPE_CHARS, (spelled(each, depth) for depth in _DEPTHS)),
            schema=each,
            default="" if key in schema.get("required", ()) else repr(each.get("default")),
        )
        for key, each in properties.items()
    ]
    if schema.get("additionalProperties", False) is not False or schema.keys() & {
        "anyOf",
        "patternProperties",
    }:
        parameters.append(_OTHERS)
    signatures = (f"{name}({', '.join(_spelled(each, depth) for each in parameters)})" for depth in _DEPTHS)
    # A schema that names no argument may mean none or any, so none is shown and the server is left to judge.
    is_open = "properties" not in schema or not properties.keys() >= set(schema.get("required", ()))
    unlisted = [_OTHERS] if is_open and _OTHERS not in parameters else []
    return Tool(
        name,
        encodable(offered.description.strip()) or offered.name,
        _first_within(_LISTED_CHARS, signatures),
        (*parameters, *unlisted),
        doc=encodable("\n".join(_notes(parameters))),
        needs=(f"mcp:{server}",),
        server=server,
        remote_name=offered.name,
    )


def _notes(parameters: Iterable[Parameter]) -> Iterator[str]:
    """What the server says of each parameter and of its parts. The outermost lead, as the end may be cut."""
    waiting, said = deque((each.name, each.schema) for each in parameters), set()
    while waiting:
        path, schema = waiting.popleft()
        if (note := schema.get("description")) and (key := f"{path.rpartition('.')[2]} {note}") not in said:
            said.add(key)
            yield f"{path}: {note}"
        waiting += [(f"{path}.{name}", part) for name, part in schema.get("properties", {}).items()]
        waiting += [(path, schema[key]) for key in ("items", "additionalProperties") if schema.get(key)]
        for option in schema.get("anyOf", ()):
            waiting.append((f"{path}={spelled(option, 1)}" if option.get("enum") else path, option))


def _properties(schema: schemas.Schema) -> schemas.Schema:
    """Those of its alternatives too, which are optional in the whole."""
    variants = defaultdict(list)
    for part in schema.get("anyOf", ()):
        for key, each in part.get("properties", {}).items():
            variants[key].append(each)
    either = {key: self_contained({"anyOf": each}) for key, each in variants.items()}
    own = schema.get("properties", {})
    return {**own, **either, **own}


def _spelled(parameter: Parameter, depth: int) -> str:
    shape, default = spelled(parameter.schema, depth), one_line(parameter.default, 40)
    return (
        "**" * (parameter.kind == "**")
        + parameter.name
        + (shape and f": {shape}")
        + (default and f"={default}")
    )


def _first_within(chars: int, texts: Iterable[str]) -> str:
    """Or else the last."""
    for text in texts:
        if len(text) <= chars:
            break
    return text


def _parameter_names(keys: Iterable[str]) -> dict[str, str]:
    usable = {key: key for key in keys if re.fullmatch(r"[^\W\d][\w-]*", key)}
    return usable | _distinct({key: key.lstrip("$@") for key in keys if key not in usable}, usable, "arg_")


def _distinct(wanted: Mapping[str, str], taken: Container[str], prefix: str) -> dict[str, str]:
    """An identifier for each key. A checksum settles a clash, since a count would shift as lists change."""
    plain = {key: identifier(text) for key, text in wanted.items()}
    plain = {
        key: (prefix * (not text[:1].isalpha()) + text)[: limits.TOOL_NAME_CHARS]
        for key, text in plain.items()
    }
    counts = Counter(plain.values())
    return {
        key: f"{name[: limits.TOOL_NAME_CHARS - 9]}_{zlib.crc32(ascii(wanted[key] + key).encode()):08x}"
        if name in taken or (counts[name] > 1 and not name.endswith(key))
        else name
        for key, name in plain.items()
    }
