"""Edits to a pytest file that can add and correct tests, but never lose one."""

import ast
import re
from collections.abc import Collection

from outgrow.library.source import parse_python

IMPORT = "from tool import tool_func"


def test_of(verdict_name: str) -> str:
    """The top-level function or class that a verdict such as `TestSum::test_pairs[1-2]` belongs to."""
    return re.split(r"\[|::", verdict_name)[0]


def tests_in(source: str) -> list[str]:
    return list(filter(_is_test, _statements(source)))


def excerpt(source: str, names: Collection[str]) -> str:
    """These tests, with the imports, constants and helpers that they may use."""
    return _joined(
        {key: text for key, text in _statements(source).items() if key in names or not _is_test(key)}
    )


def extended(source: str, additions: str) -> str:
    """Both files as one. A new name that clashes is changed, so the earlier tests mean what they did."""
    old, new = _statements(source), _statements(additions)
    for key in new:
        if key.isidentifier() and old.get(key, new[key]) != new[key]:
            fresh = next(f"{key}_{n}" for n in range(2, 10_000) if f"{key}_{n}" not in old | new)
            additions = re.sub(rf"\b{key}\b", fresh, additions)
    return _joined(old | _statements(additions))


def corrected(source: str, rework: str, doubted: Collection[str]) -> str:
    """The doubted tests as reworked. Every other test stays, and so does a doubted one with no successor."""
    old, new = _statements(source), _statements(rework)
    renamed = [key for key in new if _is_test(key) and key not in old]
    for gone, _ in zip([name for name in doubted if name not in new], renamed, strict=False):
        old.pop(gone, None)
    return _joined(
        old
        | {key: text for key, text in new.items() if key in doubted or key not in old or not _is_test(key)}
    )


def _is_test(key: str) -> bool:
    return key.isidentifier() and key.startswith(("test", "Test"))


def _statements(source: str) -> dict[str, str]:
    """Each top-level statement with the comments above it, by the name it defines or else by its code."""
    lines, done, found = source.split("\n"), 0, {}
    for node in parse_python(source).body:
        match node:
            case ast.FunctionDef(name=key) | ast.ClassDef(name=key) | ast.Assign(targets=[ast.Name(id=key)]):
                pass
            case _:
                key = f"{ast.unparse(node)} "
        found[key], done = "\n".join(lines[done : node.end_lineno]).strip("\n"), node.end_lineno or done
    return found


def _joined(statements: dict[str, str]) -> str:
    """Opens with the import of the tool. Tests come last, after all that they may refer to."""
    statements = {
        key: text for key, text in statements.items() if text and not key.startswith("from __future__")
    }
    statements.pop(f"{IMPORT} ", None)
    imports = [key for key in statements if key.startswith(("import ", "from "))]
    rest = sorted((key for key in statements if key not in imports), key=_is_test)
    head = "\n".join([IMPORT, *(statements[key] for key in imports)])
    return "\n\n\n".join([head, *(statements[key] for key in rest)]) + "\n"
