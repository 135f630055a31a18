import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from outgrow.sandbox.inside.reading.shapes import form, in_forms, leaves, outline, shape, shortened, unusual

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=6) | st.dictionaries(st.sampled_from("abcdef"), inner),
)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("1.318,51-", "9.999,99-"),
        ("Müller GmbH", "a"),
        ("INV-0042", "A-9999"),
        ("2024-05-01T10:00Z", "9999-99-99T99:99Z"),
        (" 12 €", " 99 €"),
    ],
)
def test_a_shape_keeps_the_format_and_none_of_the_contents(value, expected):
    assert shape(value) == expected


@given(st.lists(st.text()))
def test_forms_in_bulk_are_the_forms_one_by_one(texts):
    assert in_forms(texts) == [form(text) for text in texts]


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        ("tests/test_{word}.py::test_{n} PASSED [{small}%]", "tests/test_a.py::test_1 FAILED [50%]"),
        ("item {n} ok", "item 1500 failed"),
        ("10.0.0.{small} GET /{word} 200 {n}", "10.0.0.7 GET /tea 500 1500"),
        ("{n},{word},{small}.50", "1500,tea"),
        ("compiling {word} {n}", "Segmentation fault"),
    ],
)
def test_the_one_odd_line_among_thousands_is_found(usual, odd):
    pick = random.Random(0)
    words = ["tea", "milk", "rye", "oats"]
    lines = [
        usual.format(n=n + 1000, word=pick.choice(words), small=pick.randrange(100)) for n in range(3000)
    ]
    assert unusual(lines, 3) == []
    lines[1499] = odd
    assert unusual(iter(lines), 3) == [(1500, odd)]


def test_a_line_that_starts_unlike_the_rest_is_found_whatever_follows():
    pick = random.Random(0)
    words = ["parse", "load", "user", "order", "empty", "retry"]
    lines = [f"ok {n} - {' '.join(pick.sample(words, pick.randint(2, 6)))}" for n in range(3000)]
    lines[1499] = "not ok 1500 - user order"
    assert unusual(lines, 3) == [(1500, lines[1499])]


def test_two_fields_that_are_equal_by_chance_are_not_odd():
    lines = [f"GET /tea {(200, 500)[n % 2]} {1000 + n}" for n in range(3000)]
    lines[1499] = "GET /tea 500 500"
    assert unusual(lines, 3) == []


@given(st.lists(st.text("ab1 ,")), st.integers(0, 5))
def test_unusual_lines_keep_their_numbers(lines, count):
    found = unusual(lines, count)
    assert len(found) <= count
    assert all(lines[number - 1] == line for number, line in found)


def test_a_shortened_reply_keeps_its_paging_and_its_odd_items():
    orders = [{"id": n, "total": f"{n}.50", "status": "paid", "note": "x" * 300} for n in range(182)]
    orders[90]["refund"], orders[120]["total"], orders[150]["status"] = {"why": "late"}, None, "void"
    text = shortened(reply := {"orders": orders, "next": "/orders?page=2"}, 1000)
    assert len(text) <= 1000
    assert all(part in text for part in ("182 items", "page=2", '"why"', "null", "void", "300 characters"))
    assert outline(reply) == "{orders: 182 items of {id, total, status, note, refund: {why}}, next}"


def test_keys_that_are_data_are_shortened_like_a_list():
    users = {f"u{n}": {"name": "Ann"} for n in range(5000)}
    assert len(shortened(users, 300)) <= 300
    assert outline(users) == "5,000 keys of {name}"


@given(values, st.integers(0, 200))
def test_shortening_loses_no_key(value, chars):
    def keys(value):
        return {key for route, _ in leaves(value) for key in route}

    assert keys(json.loads(shortened(value, chars))) == keys(value)
    assert json.loads(shortened(value, 10**6)) == value
    assert "\n" not in outline(value)
