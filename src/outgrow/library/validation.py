"""Reads a tool from its source by AST, never by running it, and lists every problem at once."""

import ast
import json
import re
import sys
from collections.abc import Iterator
from typing import Any

import msgspec

from outgrow import limits
from outgrow.errors import OutgrowError
from outgrow.library import imports, needs
from outgrow.library.source import InvalidCode, parse_python
from outgrow.library.tool import Parameter, ParameterKind, Tool
from outgrow.sandbox import packages
from outgrow.sandbox.inside import schemas
from outgrow.text import encodable, one_line

RESERVED = (
    *("datetime_now", "list_files", "read_file", "search_files", "write_file", "edit_file"),
    *("run_bash", "fetch_url", "ping", "wait", "search_tools", "ask_user"),
)
# A library of format 1 may hold a tool under one of the later names. That tool then keeps it.
BUILT_IN = (
    *RESERVED,
    "run_python",
    "run_on_machine",
    "repair_tool",
    "remove_tool",
    "give_up",
    "remember",
    "search_chats",
    "search_manual",
    "schedule",
)
_NAME = re.compile(rf"[A-Za-z][A-Za-z0-9_-]{{0,{limits.TOOL_NAME_CHARS - 1}}}")
FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef


class _Permissions(msgspec.Struct, forbid_unknown_fields=True):
    network: list[str] = []
    read: list[str] = []
    write: bool = False
    secrets: list[str] = []


_DECLARATIONS: dict[str, tuple[Any, Any]] = {
    "tool_name": (str, ""),
    "tool_description": (str, ""),
    "tool_permissions": (_Permissions, _Permissions()),
    "tool_requires": (tuple[str, ...], ()),
    "tool_timeout": (float, limits.TOOL_TIME),
}


def read_tool(source: str) -> Tool:
    module = parse_python(source)
    problems: list[str] = []
    declared = {name: default for name, (_, default) in _DECLARATIONS.items()}
    assigned = assignments(module)
    for name, node in assigned.items():
        if name in _DECLARATIONS and ast.dump(node) != ast.dump(ast.Constant(None)):
            try:
                declared[name] = msgspec.convert(ast.literal_eval(node), _DECLARATIONS[name][0])
            except msgspec.ValidationError as error:
                problems.append(f"{name}: {error}")
            except (ValueError, TypeError, RecursionError, ArithmeticError):
                problems.append(f"{name} must be a plain literal")
    name, description, permissions, requires, timeout = declared.values()
    requires = tuple(each for each in requires if each not in sys.stdlib_module_names)
    problems += _declaration_problems(name, description, requires, timeout)
    try:
        needed = needs.parse(_spelled(permissions))
    except OutgrowError as error:
        problems.append(f"tool_permissions: {error.message}")
    functions = {node.name: node for node in module.body if isinstance(node, FunctionNode)}
    alias = assigned.get("tool_func")
    function = functions.get(alias.id if isinstance(alias, ast.Name) else "tool_func")
    if not function:
        problems.append("there is no top-level `def tool_func`")
    if problems or not function:
        raise InvalidCode(encodable("; ".join(problems)))
    try:
        tool = describe(name, encodable(description.strip()), function)
    except (RecursionError, ValueError):
        raise InvalidCode("its signature is nested too deeply") from None
    return msgspec.structs.replace(
        tool,
        needs=needed,
        requires=requires,
        timeout=timeout,
        uses=imports.tools_used(module),
        keeps_state="TOOL_STATE" in source,
    )


def describe(name: str, description: str, function: FunctionNode) -> Tool:
    returns = ast.unparse(function.returns) if function.returns else ""
    signature = f"{name}({ast.unparse(function.args)}){returns and ' -> '}{returns}"
    doc = encodable(ast.get_docstring(function) or "")
    return Tool(name, description, signature, tuple(_parameters(function.args)), doc, returns)


def declaring(source: str, name: str, value: object) -> str:
    """The source with one declaration set, or with None taken out."""
    statements = {target: node for node in parse_python(source).body if (target := _target(node))}
    place = statements.get(name) or statements["tool_name"]
    lines = source.encode().splitlines(keepends=True)  # AST columns count bytes
    before = b"".join(lines[: place.lineno - 1]) + lines[place.lineno - 1][: place.col_offset]
    after = b"".join(lines[(place.end_lineno or place.lineno) - 1 :])[place.end_col_offset :]
    if value is None:
        return f"{before.decode()}{after.decode().lstrip('; ')}".rstrip() + "\n"
    line = f"{name} = {json.dumps(value)}"
    kept = "" if name in statements else f"{ast.get_source_segment(source, place)}\n"
    return f"{before.decode()}{kept}{line}{after.decode()}"


def assignments(module: ast.Module) -> dict[str, ast.expr]:
    statements = (node for node in module.body if isinstance(node, ast.Assign | ast.AnnAssign))
    return {target: node.value for node in statements if (target := _target(node)) and node.value}


def _target(node: ast.stmt) -> str:
    match node:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return ""


def _declaration_problems(
    name: str, description: str, requires: tuple[str, ...], timeout: float
) -> Iterator[str]:
    if not _NAME.fullmatch(name):
        yield (
            f"tool_name must be 1 to {limits.TOOL_NAME_CHARS} letters, digits and underscores, "
            f"starting with a letter, not {one_line(name, 40)!r}"
        )
    if name.lower() in (*RESERVED, "manifest", "create_tool"):
        yield f"the tool_name {name!r} is reserved, so choose another"
    if not description.strip():
        yield "tool_description must be a string that says what the tool does"
    for requirement in requires:
        if not packages.is_plain(requirement):
            yield f"tool_requires: {one_line(requirement, 40)!r} is not the name of a PyPI package"
    if not 0 < timeout <= limits.TOOL_TIME_MAX:
        yield f"tool_timeout must be above 0 and at most {limits.TOOL_TIME_MAX} seconds"


def _spelled(permissions: _Permissions) -> list[str]:
    return [
        *(f"network:{host}" for host in permissions.network),
        *(f"read:{path}" for path in permissions.read),
        *(["write"] if permissions.write else []),
        *(f"secret:{name}" for name in permissions.secrets),
    ]


def _parameters(arguments: ast.arguments) -> Iterator[Parameter]:
    def parameter(node: ast.arg, kind: ParameterKind, default: ast.expr | None = None) -> Parameter:
        annotation, shown = (ast.unparse(part) if part else "" for part in (node.annotation, default))
        return Parameter(node.arg, kind, annotation, schemas.of_annotation(node.annotation), shown)

    ordered = arguments.posonlyargs + arguments.args
    defaults = [None] * (len(ordered) - len(arguments.defaults)) + list(arguments.defaults)
    for place, (node, default) in enumerate(zip(ordered, defaults, strict=True)):
        yield parameter(node, "positional" if place < len(arguments.posonlyargs) else "either", default)
    if arguments.vararg:
        yield parameter(arguments.vararg, "*")
    for node, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        yield parameter(node, "keyword", default)
    if arguments.kwarg:
        yield parameter(arguments.kwarg, "**")
