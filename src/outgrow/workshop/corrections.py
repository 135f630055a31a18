"""Tells a corrected test from a loosened one: only the literals that it expects may differ."""

import ast
import copy

_VALUE_PARTS = (ast.Constant, ast.List, ast.Tuple, ast.Set, ast.Dict, ast.BinOp, ast.UnaryOp)
_ANY = ast.Name("EXPECTED")


def is_correction(old: ast.stmt, new: ast.stmt) -> bool:
    return _skeleton(old) == _skeleton(new)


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
    compared = [
        node for check in ast.walk(test) if isinstance(check, ast.Assert) for node in _equalities(check.test)
    ]
    sides = [_unwrapped(side) for node in compared for side in (node.left, *node.comparators)]
    read = [node for node in ast.walk(test) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)]
    only_expected = {node.id for node in read} - {node.id for node in read if node not in sides}
    for node in compared:
        node.left, node.comparators = _masked(node.left), [_masked(node.comparators[0])]
    for node in ast.walk(test):
        match node:
            case ast.Assign(targets=[ast.Name(id=name)]) if name in only_expected:
                node.value = _masked(node.value)
            case ast.Call(func=ast.Attribute(attr="parametrize"), args=[names, ast.List(elts=rows), *_]):
                _mask_columns(rows, [name in only_expected for name in _column_names(names)])
    return ast.dump(test)


def _equalities(check: ast.expr) -> list[ast.Compare]:
    match check:
        case ast.Compare(ops=[ast.Eq() | ast.Is()]):
            return [check]
        case ast.BoolOp(op=ast.And()):
            return [found for part in check.values for found in _equalities(part)]
    return []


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
        if isinstance(row, ast.Tuple | ast.List) and len(row.elts) == len(expected) > 1:
            row.elts = [
                _masked(cell) if mask else cell for cell, mask in zip(row.elts, expected, strict=True)
            ]
