"""Reads a tool from its source by AST, never by running it, and lists every problem at once."""

import ast
import re
import sys
from collections.abc import Iterator
from typing import Any

import msgspec

from outgrow import limits
from outgrow.errors import OutgrowError
from outgrow.library import needs, schemas
from outgrow.library.source import InvalidCode, parse_python
from outgrow.library.tool import Kind, Parameter, Tool
from outgrow.sandbox import packages
from outgrow.text import encodable, one_line

BUILT_IN = (
    *("datetime_now", "list_files", "read_file", "search_files", "write_file", "edit_file"),
    *("run_bash", "fetch_url", "ping", "wait", "search_tools", "ask_user"),
)
ERROR_TEXT = re.compile(r"\s*(an )?(unexpected )?(error|failed)\b", re.IGNORECASE)
_ERROR_LABEL = re.compile(r"Error: ")
_NAME = re.compile(rf"[A-Za-z][A-Za-z0-9_-]{{0,{limits.TOOL_NAME_CHARS - 1}}}")
Function = ast.FunctionDef | ast.AsyncFunctionDef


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
    functions = {node.name: node for node in module.body if isinstance(node, Function)}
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
        tool, needs=needed, requires=requires, timeout=timeout, returns_errors=_returns_errors(module)
    )


def describe(name: str, description: str, function: Function) -> Tool:
    returns = ast.unparse(function.returns) if function.returns else ""
    signature = f"{name}({ast.unparse(function.args)}){returns and ' -> '}{returns}"
    doc = encodable(ast.get_docstring(function) or "")
    return Tool(name, description, signature, tuple(_parameters(function.args)), doc, returns)


def renamed(source: str, name: str) -> str:
    node = assignments(parse_python(source))["tool_name"]
    lines = source.encode().splitlines(keepends=True)  # AST columns count bytes
    before = b"".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
    after = b"".join(lines[(node.end_lineno or node.lineno) - 1 :])[node.end_col_offset :]
    return f'{before.decode()}"{name}"{after.decode()}'


def assignments(module: ast.Module) -> dict[str, ast.expr]:
    found = {}
    for node in module.body:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)) if (
                node.value
            ):
                found[name] = node.value
    return found


def _declaration_problems(
    name: str, description: str, requires: tuple[str, ...], timeout: float
) -> Iterator[str]:
    if not _NAME.fullmatch(name):
        yield (
            f"tool_name must be 1 to {limits.TOOL_NAME_CHARS} letters, digits and underscores, "
            f"starting with a letter, not {one_line(name, 40)!r}"
        )
    if name.lower() in (*BUILT_IN, "manifest", "create_tool"):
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
    def parameter(node: ast.arg, kind: Kind, default: ast.expr | None = None) -> Parameter:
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


def _returns_errors(module: ast.Module) -> bool:
    """Whether it returns "Error: …", or catches every exception only to put it into words."""
    # In a loop, a handler notes one failure among many, or tries again.
    loops = (node for node in ast.walk(module) if isinstance(node, ast.For | ast.While))
    looped = {node for loop in loops for node in ast.walk(loop)}
    for node in ast.walk(module):
        if isinstance(node, ast.Return) and _opens_with(_ERROR_LABEL, node.value):
            return True
        if isinstance(node, ast.ExceptHandler):
            inside = list(ast.walk(node))
            if any(isinstance(each, ast.Return) and _opens_with(ERROR_TEXT, each.value) for each in inside):
                return True
            catches_all = ast.unparse(node.type) in ("Exception", "BaseException") if node.type else True
            retold = any(isinstance(each, ast.Name) and each.id == node.name for each in inside)
            raises = any(isinstance(each, ast.Raise) for each in inside)
            if catches_all and retold and not raises and node not in looped:
                return True
    return False


def _opens_with(pattern: re.Pattern[str], value: ast.expr | None) -> bool:
    match value:
        case ast.Constant(value=str(text)):
            return bool(pattern.match(text))
        case ast.JoinedStr(values=[first, *_]) | ast.BinOp(left=first):
            return _opens_with(pattern, first)
    return False
