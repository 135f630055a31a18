"""Mends those of a coder's slips that can have only one meaning. Each would otherwise cost a round."""

import ast
import json
import re
import symtable
import sys
import typing
from collections.abc import Iterator
from contextlib import suppress

from outgrow.library import validation
from outgrow.library.source import InvalidCode, parse_python

_DOCSTRING = re.compile(r'^(def .*:\n)[ \t]+(""".*"""\n\n*)([ \t]+)', re.MULTILINE)
_SETTINGS = ("tool_name", "tool_description", "tool_permissions", "tool_requires", "tool_first_call")
_SPELLINGS = {"true": "True", "false": "False", "null": "None"} | {name.upper(): name for name in _SETTINGS}


def completed(source: str) -> str:
    """What cannot be mended is left for validation to name."""
    for attempt in (source, _DOCSTRING.sub(r"\1\3\2\3", source)):
        with suppress(InvalidCode, SyntaxError):
            return _with_imports(_with_declarations(_respelled(attempt)))
    return source


def _respelled(source: str) -> str:
    """JSON's constants, and settings in capitals. Each is as long as its right spelling, so nothing moves."""
    names = [node for node in ast.walk(parse_python(source)) if isinstance(node, ast.Name)]
    unbound, used = _unbound(source), {node.id for node in names}
    lines = source.encode().splitlines(keepends=True)  # AST columns count bytes
    for node in names:
        right = _SPELLINGS.get(node.id)
        if right and right not in used and (node.id in unbound or right in _SETTINGS):
            line, start = lines[node.lineno - 1], node.col_offset
            lines[node.lineno - 1] = line[:start] + line[start:].replace(node.id.encode(), right.encode(), 1)
    return b"".join(lines).decode()


def _with_declarations(source: str) -> str:
    """Which function is the tool, and its name and description, as far as its one function tells."""
    module = parse_python(source)
    assigned = validation.assignments(module)
    name = str(getattr(assigned.get("tool_name"), "value", ""))
    if re.fullmatch(r"\w+( \w+)+", name):
        return _with_declarations(validation.declaring(source, "tool_name", name.lower().replace(" ", "_")))
    functions = {node.name: node for node in module.body if isinstance(node, validation.FunctionNode)}
    if not (main := _main(functions, name)):
        return source
    summary = (ast.get_docstring(functions[main]) or (name or main).replace("_", " ")).partition("\n")[0]
    known = {"tool_description": json.dumps(summary)}
    if main != "tool_func":
        known |= {"tool_name": json.dumps(main), "tool_func": main}
    lacking = "".join(f"{key} = {value}\n" for key, value in known.items() if key not in assigned)
    return f"{source.rstrip()}\n\n\n{lacking}" if lacking else source


def _main(functions: dict[str, validation.FunctionNode], tool_name: str) -> str:
    if len(functions) > 1 and tool_name != "main" and "main" in functions and not functions["main"].args.args:
        # A script's way in only shows the tool off.
        return _main({name: node for name, node in functions.items() if name != "main"}, tool_name)
    called = {
        node.id
        for function in functions.values()
        for node in ast.walk(function)
        if isinstance(node, ast.Name) and node.id != function.name
    }
    outermost = [name for name in functions if name not in called and name[0] != "_"]
    only = outermost[0] if len(outermost) == 1 else ""
    return next((name for name in ("tool_func", tool_name) if name in functions), only)


def _with_imports(source: str) -> str:
    """For a name of `typing`, or a module of Python's own that is used as in `math.sqrt`."""
    unbound = _unbound(source)
    # `datetime.now()` could as well mean the class of that name.
    modules = unbound & sys.stdlib_module_names - {"datetime"}
    lacking = [f"import {name}\n" for name in sorted(modules) if f"{name}." in source]
    lacking += [f"from typing import {name}\n" for name in sorted(unbound.intersection(typing.__all__))]
    return source if "__future__" in source else "".join(lacking) + source


def _unbound(source: str) -> set[str]:
    top = symtable.symtable(source, "tool.py", "exec")
    return set(_globals_read(top)) - {symbol.get_name() for symbol in top.get_symbols() if symbol.is_local()}


def _globals_read(scope: symtable.SymbolTable) -> Iterator[str]:
    yield from (symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global())
    for inner in scope.get_children():
        yield from _globals_read(inner)
