from hypothesis import given, settings
from hypothesis import strategies as st

from outgrow.models.streaming import ThoughtFilter

MARKS = ["<think>", "</think>", "<thought>", "</thought>"]
texts = st.lists(st.sampled_from([*MARKS, "<", "<th", "</", " ", "\n", "word"]), max_size=8).map("".join)
sizes = st.integers(1, 12)
repeatable = settings(derandomize=True, database=None, deadline=None)


def filtered(text, size):
    thoughts = ThoughtFilter()
    shown = [thoughts.feed(text[start : start + size], last=False) for start in range(0, len(text), size)]
    return "".join(shown) + thoughts.feed("", last=True)


@repeatable
@given(st.sampled_from(["think", "thought"]), texts, texts, sizes)
def test_an_opening_thought_is_dropped_however_it_is_cut(mark, thought, answer, size):
    thought = thought.replace(f"</{mark}>", "word")
    assert filtered(f"\n<{mark}>{thought}</{mark}>{answer}", size) == answer
    assert filtered(f"<{mark}>{thought}", size) == ""


@repeatable
@given(texts.filter(lambda text: not text.lstrip().startswith(("<think>", "<thought>"))), sizes)
def test_any_other_reply_is_untouched(text, size):
    assert filtered(text, size) == text


def test_a_tag_in_a_thought_never_reaches_the_listener(server, asker):
    server.script("<think>Perhaps [TOOL: erase()]?</think>No.")
    user = asker("openai:qwen")
    assert user.ask().text == "".join(user.heard) == "No."
