from decimal import Decimal

from hypothesis import given, seed
from hypothesis import strategies as st

from outgrow.learning.gist import gist_of
from outgrow.learning.near_misses import near_misses


@seed(1)
@given(st.integers(-(10**14), 10**14), st.sampled_from([("", "."), (",", "."), (".", ","), (" ", ",")]))
def test_an_amount_is_the_same_in_any_usual_format_and_unlike_its_neighbour(cents, marks):
    def written(cents):
        return f"{Decimal(cents).scaleb(-2):,}".translate({ord(","): marks[0], ord("."): marks[1]})

    facts = gist_of(str(Decimal(cents).scaleb(-2)))
    assert facts.share_in(f"That is {written(cents)} in all.") == 1
    assert facts.share_in(f"That is {written(cents + 1)} in all.") == 0


def test_a_floats_error_is_no_difference_but_the_last_digit_of_a_long_integer_is():
    assert gist_of(str(0.1 + 0.2)).share_in("0.3") == 1
    assert gist_of(str(10**40)).share_in(str(10**40 + 1)) == 0


@seed(1)
@given(st.text() | st.text("0123456789.,-' _e\u0663\u00b2"))
def test_any_text_gives_all_its_own_facts_and_is_no_near_miss_of_itself(text):
    assert gist_of(text).share_in(text) == 1
    assert text not in [miss.request for miss in near_misses(text)]
