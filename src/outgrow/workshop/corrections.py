"""Tells a corrected test from a loosened one: only the literals that it expects may differ."""

import ast
import copy
import re

_VALUE_PARTS = (ast.Constant, ast.List, ast.Tuple, ast.Set, ast.Dict, ast.BinOp, ast.UnaryOp)
_VALUE_TYPES = ("date", "datetime", "time", "timedelta", "Decimal", "Fraction")
_CONTAINERS = ("list", "tuple", "set", "dict", "sorted")
_PREDICATES = ("all", "any", "isinstance", "hasattr", "startswith", "endswith")
_ANY = ast.Name("EXPECTED")


def is_correction(old: ast.stmt, new: ast.stmt) -> bool:
    sought = zip(_sought(old), _sought(new), strict=False)
    return _skeleton(old) == _skeleton(new) and not any(_is_vaguer(a.value, b.value) for a, b in sought)


def _skeleton(test: ast.stmt) -> str:
    """The test without its name, its remarks and what it expects."""
    test = copy.deepcopy(test)
    if isinstance(test, ast.FunctionDef | ast.ClassDef):
        test.name = ""
    for node in ast.walk(test):
        if isinstance(node, ast.Assert):
            node.msg = None
        elif isinstance(node, ast.FunctionDef):
            node.body = [
                s for s in node.body if not (isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant))
            ]
    sides = [side for check in _checks(test) for side in _sides(check) if not _is_verdict(check)]
    read = [node for node in ast.walk(test) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)]
    only_expected = {node.id for node in read} - {node.id for node in read if node not in sides}
    _Masker([*sides, *_sought(test)]).visit(test)
    for node in ast.walk(test):
        match node:
            case ast.Assert(test=ast.UnaryOp(op=ast.Not(), operand=result)) if _is_result(result, test):
                node.test = result
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
            ) if name in only_expected:
                node.value = _masked(value)
            case ast.Call(
                func=ast.Attribute(attr="parametrize"),
                args=[names, ast.List(elts=rows) | ast.Tuple(elts=rows), *_],
            ):
                _mask_columns(rows, [name in only_expected for name in _column_names(names)])
            case ast.For(target=ast.Tuple(elts=targets), iter=ast.List(elts=rows) | ast.Tuple(elts=rows)):
                _mask_columns(rows, [ast.unparse(target) in only_expected for target in targets])
    return ast.dump(test)


class _Masker(ast.NodeTransformer):
    def __init__(self, places: list[ast.expr]) -> None:
        self._places = places

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.expr) and node in self._places:
            return _masked(node)
        return self.generic_visit(node)


def _checks(test: ast.stmt) -> list[ast.expr]:
    """All that must hold by itself."""

    def parts(check: ast.expr) -> list[ast.expr]:
        if isinstance(check, ast.BoolOp) and isinstance(check.op, ast.And):
            return [part for value in check.values for part in parts(value)]
        return [check]

    return [part for node in ast.walk(test) if isinstance(node, ast.Assert) for part in parts(node.test)]


def _sides(check: ast.expr) -> list[ast.expr]:
    """The two values that it takes to be equal, or nearly so."""
    match check:
        case (
            ast.Compare(left=one, ops=[ast.Eq() | ast.Is()], comparators=[other])
            | ast.Compare(
                left=ast.Call(func=ast.Name(id="abs"), args=[ast.BinOp(left=one, op=ast.Sub(), right=other)]),
                ops=[ast.Lt() | ast.LtE()],
            )
            | ast.Call(func=ast.Attribute(attr="isclose") | ast.Name(id="isclose"), args=[one, other])
        ):
            return [_unwrapped(one), _unwrapped(other)]
    return []


def _is_verdict(check: ast.expr) -> bool:
    """As in `("a" in result) is True`, where the literal belongs to a check and is not what is expected."""
    return any(
        isinstance(side, ast.Compare | ast.BoolOp)
        or (isinstance(side, ast.UnaryOp) and isinstance(side.op, ast.Not))
        or (isinstance(side, ast.Call) and ast.unparse(side.func).rpartition(".")[2] in _PREDICATES)
        for side in _sides(check)
    )


def _sought(test: ast.stmt) -> list[ast.Constant]:
    """The literals that it looks for, as in `"Total: 5" in result`."""
    compared = (check for check in _checks(test) if isinstance(check, ast.Compare))
    found = (check.left for check in compared if [type(op) for op in check.ops] == [ast.In])
    return [literal for literal in found if isinstance(literal, ast.Constant)]


def _is_vaguer(old: object, new: object) -> bool:
    """A shorter text is found more easily, but a number within it may be of any length."""
    if not (isinstance(old, str) and isinstance(new, str)):
        return type(old) is not type(new) or (isinstance(new, bytes) and new != old)
    before, after = (len(re.sub(r"\d+", "9", text)) for text in (old, new))
    return new != old and (new in old or after < before)


def _is_result(value: ast.expr, test: ast.stmt) -> bool:
    """Only the tool's own yes or no may be turned round. The opposite of a check says next to nothing."""
    match value:
        case ast.Subscript(value=whole):
            return _is_result(whole, test)
        case ast.Name(id=name):
            assigned = (node for node in ast.walk(test) if isinstance(node, ast.Assign))
            values = [node.value for node in assigned if ast.unparse(node.targets[0]) == name]
            return bool(values) and all(map(_is_call, values))
    return _is_call(value)


def _is_call(value: ast.expr) -> bool:
    return isinstance(value, ast.Call) and ast.unparse(value.func) == "tool_func"


def _unwrapped(side: ast.expr) -> ast.expr:
    match side:
        case ast.Call(func=ast.Attribute(attr="approx") | ast.Name(id="approx"), args=[value, *_]):
            return value
    return side


def _masked(value: ast.expr) -> ast.expr:
    """Any literal becomes the same one. What stands around it, such as a tolerance, is kept."""
    if all(isinstance(node, _VALUE_PARTS) for node in ast.walk(value) if isinstance(node, ast.expr)):
        return _ANY
    match value:
        case ast.Call() if _unwrapped(value) is not value:
            value.args[0] = _masked(value.args[0])
        case ast.Call() if ast.unparse(value.func).rpartition(".")[2] in (*_VALUE_TYPES, *_CONTAINERS):
            value.args = list(map(_masked, value.args))
            value.keywords = [ast.keyword(each.arg, _masked(each.value)) for each in value.keywords]
        case ast.Dict():
            value.values = list(map(_masked, value.values))
        case ast.List() | ast.Tuple():
            value.elts = list(map(_masked, value.elts))
    return value


def _column_names(names: ast.expr) -> list[str]:
    texts = (str(node.value) for node in ast.walk(names) if isinstance(node, ast.Constant))
    return [name.strip() for text in texts for name in text.split(",")]


def _mask_columns(rows: list[ast.expr], expected: list[bool]) -> None:
    for row in rows:
        is_param = isinstance(row, ast.Call) and ast.unparse(row.func).endswith("param")
        cells = getattr(row, "args" if is_param else "elts", [])
        if len(cells) == len(expected) > 1:
            cells[:] = [_masked(cell) if mask else cell for cell, mask in zip(cells, expected, strict=True)]
