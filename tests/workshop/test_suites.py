"""Test files are generated with clashing names, edited, and then really run to see what they still check."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from outgrow.workshop import examples, suites
from tests.support.world import tool_source


@st.composite
def files(draw, numbers):
    table, helper, direct, indirect = (
        draw(st.sampled_from([name, f"{name}_2"])) for name in ("cases", "ask", "test_a", "test_b")
    )
    first, second = draw(numbers), draw(numbers)
    return (
        f"{suites.IMPORT}\n{table}{draw(st.sampled_from(['', ': list']))} = [{first}, 'cases.csv']\n"
        f"def {helper}(n):\n    tool_func(n)\n"
        f"def {indirect}():\n    for n in {table}:\n        {helper}(n)\n"
        f"def {direct}():\n    tool_func({second})\n"
    )


def checked(source):
    """The calls that each test makes."""
    calls, found = [], {}
    exec(source.replace(suites.IMPORT, ""), scope := {"tool_func": calls.append})
    for name in (name for name in scope if name.startswith("test")):
        scope[name]()
        found[name], calls[:] = calls[:], []
    return found


@given(files(st.integers(0, 2)), files(st.integers(1, 3)))
def test_extending_keeps_every_test_of_both_files(old, new):
    both = checked(suites.extended(old, new))
    assert checked(old).items() <= both.items()
    assert all(calls in both.values() for calls in checked(new).values())


@given(files(st.integers(0, 2)), files(st.integers(1, 3)))
def test_a_correction_changes_no_call_and_no_other_test(old, rework):
    doubted = [name for name in checked(old) if name.startswith("test_a")]
    assert checked(suites.corrected(old, rework, doubted)) == checked(old)


@given(
    st.lists(
        st.sampled_from(["f(", ")", "'", '"', "1", "[", "]", " -> ", " == ", ", ", "\n", ">>> ", "a", "."])
    )
)
def test_any_request_gives_examples_that_are_valid_python(pieces):
    tests = examples.tests_for("".join(pieces), tool_source("f", "x", "return x"))
    assert compile(tests, "examples", "exec").co_names or not tests


TABLE = """
@pytest.mark.parametrize('n, expected', [({}, {})])
def test_a(n, expected):
    assert tool_func(n) == expected
"""
NAMED = """
def test_a():
    n = {}
    expected = {}
    assert tool_func(n) == pytest.approx(expected, abs=1)
"""
INLINE = "def test_a():\n    assert tool_func({})['x'] == {{'y': [pytest.approx({})]}}\n"


@pytest.mark.parametrize("form", [TABLE, NAMED, INLINE])
@given(st.integers(-3, 3), st.integers(-3, 3))
def test_only_what_a_test_expects_can_be_corrected(form, given_, expected):
    old, rework = form.format(1, 1), form.format(given_, expected)
    assert suites.corrected(old, rework, ["test_a"]).strip() == (rework if given_ == 1 else old).strip()


@pytest.mark.parametrize(
    ("form", "old", "honest", "weaker"),
    [
        ("assert abs(tool_func(3) - {}", "27.27) < 0.01", "28.27) < 0.01", "27.27) < 2"),
        ("assert math.isclose(tool_func(3), {})", "3.1, abs_tol=0.1", "3.3, abs_tol=0.1", "3.1, abs_tol=1"),
        ("assert {!r} in tool_func(3)", "Total: 15", "Total: 6", "Total: 1"),
        ("assert {!r} in tool_func(3)", "Total: 5", "Total: 60", "l: 6"),
        ("assert {} tool_func(3)", "5 in", "6 in", "6 not in"),
        ("assert {}", "not tool_func(4)", "tool_func(4)", "tool_func(5)"),
        ("x = tool_func(4); ok = x == 1; assert {}", "x; assert ok", "not x; assert ok", "x; assert not ok"),
        ("assert {}", "tool_func(4) == 1", "tool_func(4) == 2", "not tool_func(4) == 1"),
        (
            "assert tool_func({}",
            "date(1, 2, 3)) == date(1, 2, 4)",
            "date(1, 2, 3)) == date(1, 2, 5)",
            "date(1, 2, 2)) == date(1, 2, 4)",
        ),
        (
            "assert round(tool_func(3), {}",
            "2) == Decimal('1.5')",
            "2) == Decimal('1.6')",
            "0) == Decimal('1.5')",
        ),
    ],
)
def test_an_expected_value_is_corrected_in_any_usual_form_but_never_weakened(form, old, honest, weaker):
    old, honest, weaker = (f"def test_a():\n    {form.format(each)}" for each in (old, honest, weaker))
    assert suites.corrected(old, honest, ["test_a"]).strip() == honest
    assert suites.corrected(old, weaker, ["test_a"]).strip() == old


def test_what_rests_on_a_constant_is_found_through_fixtures_and_not_by_a_like_name():
    source = (
        "rows = 'private'\n@pytest.fixture\ndef path(): return rows\ndef test_a(path): pass\n"
        "def made(rows): return rows\ndef test_b():\n    rows = made(1)\n"
    )
    assert suites.resting_on(source, lambda code: "private" in code) == {"rows", "path", "test_a"}


@pytest.mark.parametrize(
    "form",
    [
        "@pytest.mark.parametrize('n, e', (pytest.param({}, {}, id='a'),))\n"
        "def test_a(n, e): assert tool_func(n) == e",
        "ROWS = [({}, {})]\n@pytest.mark.parametrize('n, e', ROWS)\n"
        "def test_a(n, e): assert tool_func(n) == e",
        "def test_a():\n    for n, e in [({}, {})]: assert tool_func(n) == e",
        "def test_a(): assert tool_func({}) == sorted([{}])",
    ],
)
def test_a_table_in_any_form_can_have_its_results_corrected_and_not_its_inputs(form):
    assert "120" in suites.corrected(form.format(5, 121), form.format(5, 120), ["test_a"])
    assert "120" not in suites.corrected(form.format(5, 121), form.format(6, 120), ["test_a"])


def test_a_check_cannot_be_turned_round_by_its_truth_value():
    old = "def test_a():\n    assert ('120' in tool_func(5)) is True\n"
    assert suites.corrected(old, old.replace("True", "False"), ["test_a"]) == old


def test_a_rework_cannot_lose_the_rows_that_were_added_to_a_table():
    test = "@pytest.mark.parametrize('n, e', ROWS)\ndef test_a(n, e): assert tool_func(n) == e\n"
    old = f"ROWS = [(0, 1)]\nROWS += [(5, 120)]\n{test}"
    assert "'n, e', ROWS" in suites.corrected(old, old, ["test_a"])


def test_a_yes_or_no_within_a_result_can_be_corrected():
    old = "def test_a():\n    assert tool_func(4).get('prime') is True\n"
    assert "False" in suites.corrected(old, old.replace("True", "False"), ["test_a"])
