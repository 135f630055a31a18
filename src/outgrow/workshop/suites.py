"""Edits to a pytest file that can add and correct tests, but never lose one."""

import ast
import itertools
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping

from msgspec import Struct

from outgrow.library.source import InvalidCode, parse_python
from outgrow.workshop.corrections import is_correction

IMPORT = "from tool import tool_func"
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


class _Statement(Struct, frozen=True):
    """A top-level statement. Its text includes the blank lines and comments above it."""

    node: ast.stmt
    text: str

    @property
    def code(self) -> str:
        return ast.dump(self.node)

    @property
    def name(self) -> str:
        return self.node.name if isinstance(self.node, _Definition) else ""

    @property
    def is_test(self) -> bool:
        return self.name.startswith("test") or (
            isinstance(self.node, ast.ClassDef) and "def test" in self.text
        )

    @property
    def binds(self) -> set[str]:
        if isinstance(self.node, ast.Import | ast.ImportFrom):
            return {alias.asname or alias.name for alias in self.node.names}
        stored = (
            n.id for n in ast.walk(self.node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
        )
        return {self.name} if self.name else set(stored)

    @property
    def uses(self) -> set[str]:
        """The names that it takes from the rest of the file, fixtures among them."""
        names = [n for n in ast.walk(self.node) if isinstance(n, ast.Name)]
        parameters = {n.arg for n in ast.walk(self.node) if isinstance(n, ast.arg)}
        free = {n.id for n in names} - {n.id for n in names if isinstance(n.ctx, ast.Store)}
        return free | parameters if self.is_test or "fixture" in self.mentions else free - parameters

    @property
    def mentions(self) -> set[str]:
        return set(re.findall(r"\w+", self.text))


def test_of(verdict_name: str) -> str:
    """The top-level function or class that a verdict such as `TestSum::test_pairs[1-2]` belongs to."""
    return re.split(r"\[|::", verdict_name)[0]


def tests_in(source: str) -> set[str]:
    return {statement.name for statement in _statements(source) if statement.is_test}


def without(source: str, names: Collection[str]) -> str:
    return "".join(s.text for s in _statements(source) if s.binds.isdisjoint(names))


def resting_on(source: str, is_meant: Callable[[str], object]) -> set[str]:
    """The tests, constants and helpers whose text is meant, and all that use them."""
    statements = [s for s in _statements(source) if not isinstance(s.node, ast.Import | ast.ImportFrom)]
    names = {name for s in statements if is_meant(s.text) for name in s.binds}
    while more := {name for s in statements if s.uses & names for name in s.binds} - names:
        names |= more
    return names


def retiring(source: str, cases: Collection[str]) -> str:
    """With these verdicts marked as not to be run. A table's rows may be computed, so none can be cut out."""
    texts, has_pytest = [], False
    for statement in _statements(source):
        has_pytest = has_pytest or "pytest" in statement.binds
        text = statement.text
        if names := [repr(case) for case in sorted(cases) if test_of(case) == statement.name]:
            mark = f"\n\n@pytest.mark.retired({', '.join(names)})\n"
            text, has_pytest = "import pytest\n" * (not has_pytest) + mark + text.lstrip("\n"), True
        texts.append(text)
    return "".join(texts)


def only_raising(source: str) -> set[str]:
    """The tests that a tool would pass by always raising."""
    return {s.name for s in _statements(source) if "raises" in s.mentions and "assert" not in s.mentions}


def excerpt(source: str, names: Collection[str]) -> str:
    """These tests, with the imports, constants and helpers that they may use."""
    return "".join(s.text for s in _statements(source) if s.name in names or not s.is_test)


def bare(source: str, names: Collection[str]) -> str:
    """These tests and nothing else, for a person to read."""
    return "".join(s.text for s in _statements(source) if s.name in names).strip()


def tidied(source: str, tool_name: str) -> str:
    """A tester's file with its usual slips mended: wrong or missing imports, and a name used twice."""
    texts: list[str] = []
    seen: set[str] = set()
    for statement in _statements(source):
        node, text = statement.node, statement.text
        module = node.module if isinstance(node, ast.ImportFrom) else None
        if module and (
            statement.binds == {"tool_func"}
            or (module in ("tool", tool_name) and statement.binds == {tool_name})
        ):
            text = ""
        elif "tool_func" in statement.binds and module != "tool":
            raise InvalidCode("it defines tool_func. Import that from tool")
        elif statement.is_test and statement.name in seen:
            text = _named(statement, _unused(statement.name, source + "".join(texts)))
        if text:
            seen |= statement.binds
        texts.append(text)
    body = "".join(texts)
    wanted = {"pytest": "import pytest\n", tool_name: f"{IMPORT} as {tool_name}\n"}
    used = {node.id for node in ast.walk(parse_python(body)) if isinstance(node, ast.Name)}
    return "".join(line for name, line in wanted.items() if name in used - seen) + body


def extended(source: str, additions: str) -> str:
    """The source to the letter, then the additions. A name that both define is changed in the additions."""
    source = source or f"{IMPORT}\n"
    old = _statements(source)
    taken, known = {name for s in old for name in s.binds}, {s.code for s in old}
    new = [s for s in _statements(additions) if not s.text.lstrip().startswith("from __future__")]
    if any(s.code not in known and s.binds & taken for s in new):
        shared = {name for s in new if isinstance(s.node, ast.Import | ast.ImportFrom) for name in s.binds}
        clashing = {
            name for s in new for name in s.binds & taken if s.code not in known or name not in shared
        }
        new = _renamed(new, {name: _unused(name, source + additions) for name in clashing - {"tool_func"}})
    added = [s for s in new if s.code not in known]
    if not added:
        return source
    gap = "\n" if isinstance(added[0].node, ast.Import | ast.ImportFrom) and len(old) == 1 else "\n\n\n"
    return source.rstrip("\n") + gap + "".join(s.text for s in added).lstrip("\n")


def corrected(source: str, rework: str, doubted: Collection[str]) -> str:
    """The doubted tests as reworked, where only what they expect has changed. Nothing else is affected."""
    new = _with_their_tables(rework)
    old = {test.name: test.node for test in _with_their_tables(source)}

    def successor(test: _Statement) -> str:
        named_first = sorted(new, key=lambda s: s.name != test.name)
        same = (s for s in named_first if is_correction(old.get(test.name, test.node), s.node))
        return next((_named(statement, test.name) for statement in same), test.text)

    return "".join(successor(s) if s.name in doubted else s.text for s in _statements(source))


def _with_their_tables(source: str) -> list[_Statement]:
    """The tests, each with its own copy of a table of cases that stands apart."""
    statements = _statements(source)
    uses = Counter(name for s in statements if not s.is_test for name in s.mentions)
    assigned = {
        ast.unparse(s.node.targets[0]): s.node.value for s in statements if isinstance(s.node, ast.Assign)
    }
    tables = {name: rows for name, rows in assigned.items() if uses[name] == 1}  # or more may be added to it

    def whole(test: _Statement) -> _Statement:
        before = test.code
        for node in ast.walk(test.node):
            match node:
                case ast.Call(func=ast.Attribute(attr="parametrize"), args=[_, ast.Name(id=name), *_]):
                    node.args[1] = tables.get(name, node.args[1])
        return test if test.code == before else _Statement(test.node, f"{ast.unparse(test.node)}\n")

    return [whole(statement) for statement in statements if statement.is_test]


def _named(test: _Statement, name: str) -> str:
    return "\n\n" + re.sub(rf"(def|class) {test.name}\b", rf"\1 {name}", test.text).lstrip("\n")


def _unused(name: str, text: str) -> str:
    return next(f"{name}_{n}" for n in itertools.count(2) if f"{name}_{n}" not in text)


def _renamed(statements: list[_Statement], names: Mapping[str, str]) -> list[_Statement]:
    fixtures = {s.name for s in statements}
    for statement in statements:
        local = {n.arg for n in ast.walk(statement.node) if isinstance(n, ast.arg)} - fixtures
        here = {old: new for old, new in names.items() if old not in local}
        if isinstance(statement.node, _Definition):
            statement.node.name = names.get(statement.name, statement.name)
        for node in ast.walk(statement.node):
            if isinstance(node, ast.Name):
                node.id = here.get(node.id, node.id)
            elif isinstance(node, ast.arg):
                node.arg = here.get(node.arg, node.arg)
            elif isinstance(node, ast.alias):
                node.asname = here.get(node.asname or node.name, node.asname)
    return [_Statement(s.node, f"\n\n{ast.unparse(s.node)}\n") for s in statements]


def _statements(source: str) -> list[_Statement]:
    lines, done, found = source.split("\n"), 0, []
    for node in parse_python(source).body:
        end = node.end_lineno or done
        found.append(_Statement(node, "".join(f"{line}\n" for line in lines[done:end])))
        done = end
    return found
