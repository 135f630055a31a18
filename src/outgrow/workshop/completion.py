"""Mends those of a coder's slips that can have only one meaning. Each would otherwise cost a round."""

import ast
import json
import re
import symtable
import sys
from collections.abc import Iterator
from contextlib import suppress

from outgrow.library import validation
from outgrow.library.source import InvalidCode, parse_python

_DOCSTRING = re.compile(r'^(def .*:\n)[ \t]+(""".*"""\n\n*)([ \t]+)', re.MULTILINE)


def completed(source: str) -> str:
    """What cannot be mended is left for validation to name."""
    for attempt in (source, _DOCSTRING.sub(r"\1\3\2\3", source)):
        with suppress(InvalidCode, SyntaxError):
            return _with_imports(_with_declarations(attempt))
    return source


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
    """For a module of Python's own that is used as in `math.sqrt`, and never bound."""
    top = symtable.symtable(source, "tool.py", "exec")
    bound = {symbol.get_name() for symbol in top.get_symbols() if symbol.is_local()}
    unbound = {name for name in _globals_read(top) if name not in bound and name in sys.stdlib_module_names}
    # `datetime.now()` could as well mean the class of that name.
    lacking = sorted(name for name in unbound - {"datetime"} if f"{name}." in source)
    return source if "__future__" in source else "".join(f"import {name}\n" for name in lacking) + source


def _globals_read(scope: symtable.SymbolTable) -> Iterator[str]:
    yield from (symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global())
    for inner in scope.get_children():
        yield from _globals_read(inner)
