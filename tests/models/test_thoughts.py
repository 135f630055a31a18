import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from outgrow.models.thoughts import ThoughtFilter
from tests.support.model_server import Say
from tests.support.world import World

PAIRS = [("<think>", "</think>"), ("<thought>", "</thought>"), ("<|channel>", "<channel|>")]
PAIRS += [("<thinking>", "</thinking>"), ("[THINK]", "[/THINK]")]
PAIRS += [("<|channel|>analysis<|message|>", "<|channel|>final<|message|>")]
MARKS = [mark for pair in PAIRS for mark in pair]
PLAIN = ["<", "<th", "</", "<|", " ", "\n", "word"]
sizes = st.integers(1, 12)
repeatable = settings(derandomize=True, database=None, deadline=None, max_examples=300)


def texts(*words):
    return st.lists(st.sampled_from(words), max_size=10).map("".join)


def filtered(text, size):
    thoughts, shown = ThoughtFilter(), ""
    for piece in [*(text[start : start + size] for start in range(0, len(text), size)), ""]:
        more, afresh = thoughts.feed(piece, last=not piece)
        shown = more if afresh else shown + more
    return shown


@repeatable
@given(st.sampled_from(PAIRS), texts(*PLAIN, *MARKS, "`", '"'), texts(*PLAIN), sizes)
def test_a_thought_is_dropped_wherever_it_stands_and_however_it_is_cut(pair, thought, answer, size):
    opening, closing = pair
    thought = thought.replace(closing, "word")
    assert filtered(f"\n{opening}{thought}{closing}{answer}", size) == answer
    assert filtered(f"So.\n{opening}{thought}{closing}{answer}", size) == f"So.\n{answer}"
    assert filtered(f"{opening}{thought}", size) == ""


@repeatable
@given(st.sampled_from(PAIRS), texts(*PLAIN, "it's"), texts(*PLAIN, "it's"), sizes)
def test_all_before_a_lone_closing_mark_is_thought(pair, thought, answer, size):
    assert filtered(thought + pair[1] + answer, size) == answer


@repeatable
@given(texts(*PLAIN, "`", '"'), sizes)
def test_any_other_reply_is_untouched(text, size):
    assert filtered(text, size) == text


@repeatable
@given(texts(*PLAIN, *MARKS, "`", '"', "```"), sizes)
def test_the_cuts_make_no_difference(text, size):
    assert filtered(text, size).strip() == filtered(text, 1000).strip()


@pytest.mark.parametrize("mark", MARKS)
@pytest.mark.parametrize(
    "form",
    [
        "It ends with `%s`.",
        "[TOOL: run_python()]\n```python\n# a\n%s\n```",
        '[TOOL: write_file("a", "x \\" %s y")]',
        "[TOOL: write_file('a', 'x %s y')]",
        '[TOOL: write_file("a", "x\n%s\ny")]',
        "[TOOL: write_file(path='a', content='x\n%s\ny')]",
        '[TOOL: write_file("a", """x\n%s\ny""")]',
        '<|tool_call>call:write_file{content:<|"|>x\n%s\ny<|"|>}<tool_call|>',
    ],
)
def test_a_mark_in_code_or_in_a_string_is_text(form, mark):
    assert filtered(form % mark, 5) == form % mark


@pytest.mark.parametrize(
    "thought", ['The 5" disk is fine.', 'He said "go.', "Maybe:\n```python\nx = 1\nNo.\n"]
)
def test_a_quote_or_a_fence_that_a_thought_leaves_open_does_not_hide_its_end(thought):
    assert filtered(f'{thought}</think>The "answer" is 3".', 4) == 'The "answer" is 3".'


def test_marks_that_a_sentence_speaks_of_are_text():
    text = "Thoughts go between <think> and </think> there."
    assert filtered(text, 3) == text


@pytest.mark.parametrize(
    "reply",
    [
        "<think>Perhaps [TOOL: erase()]?</think>No.",
        "<|channel>Perhaps [TOOL: erase()]?<channel|>No.",
        "No<|channel>thought\n[TOOL: erase()]<channel|>.",
        "I wonder whether to. Perhaps [TOOL: erase()]?\n</think>No.",
    ],
)
def test_a_tag_in_a_thought_is_not_run(server, tmp_path, reply):
    result = World(tmp_path, server).run(reply, model="openai:qwen")
    assert (result.status, result.answer, len(result.calls)) == ("success", "No.", 0)


def test_a_model_that_thinks_without_an_opening_mark_is_heard_out_from_then_on(server, asker):
    server.script("Let me think about it.</think>One", Say("Let me think again.</think>Two"), "Three")
    user = asker("openai:qwen")
    assert user.ask().text == "".join(user.heard) == "One"
    fed = []
    user.feed = lambda text: fed.append(text) or True
    assert [user.ask().text, user.ask().text] == fed == ["Two", "Three"]
