import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from outgrow import literals
from outgrow.events import CREATE, NativeCall, TextStreamed
from outgrow.library.tool import Call
from outgrow.models.messages import Reply
from outgrow.orchestrator.stream import Stream
from outgrow.orchestrator.tags import Cues, decided, parse

scalars = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
)
json_values = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8
)
values = st.recursive(
    scalars | st.binary() | st.sets(st.integers(), min_size=1),
    lambda inner: (
        st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(st.text() | st.integers(), inner)
    ),
    max_leaves=8,
)
names = st.from_regex(r"[a-z_][a-z0-9_]{0,8}", fullmatch=True)
FRAGMENTS = [
    *(
        "[TOOL: f(1)]",
        '[TOOL: g(a="]")]',
        "[TOOL:",
        "[Tool: f(2)]",
        "[CREATE_TOOL: a [b] c]",
        "[CREATE_TOOL:",
    ),
    *(
        "<|tool_call>",
        "call:f{a:1}",
        "<tool_call|>",
        '<|"|>',
        "`",
        "```",
        "```python\n",
        "~~~",
        "\n",
        "\n\n",
        " ",
    ),
    *(
        "[",
        "]",
        "(",
        ")",
        "{",
        "}",
        '"',
        "'",
        '"""',
        "\\",
        ",",
        "=",
        "f",
        "1",
        "Some words of ordinary prose. " * 2,
    ),
]
replies = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=14).map("".join)


def only_call(reply):
    decision = parse(reply)
    assert not decision.problem
    (call,) = decision.calls
    return call


@pytest.mark.parametrize(
    ("reply", "args", "kwargs"),
    [
        ('[TOOL: f(rows=[[1], [2]], note="a]b)")]', (), {"rows": [[1], [2]], "note": "a]b)"}),
        (
            "[TOOL: f('''def g():\n    return \"[TOOL: x()]\"\n''')]",
            ('def g():\n    return "[TOOL: x()]"\n',),
            {},
        ),
        ("[TOOL: f(true, null, on=False)]", (True, None), {"on": False}),
        ('[TOOL: f("two\nlines", r"\\d+", "\\d")]', ("two\nlines", r"\d+", r"\d"), {}),
        ('[TOOL:f(from="a", n=-1.5e3,)]', (), {"from": "a", "n": -1500.0}),
        ("[TOOL: f]", (), {}),
        (
            '<|tool_call>call:f{k:<|"|>a "b"<|"|>,n:2,o:{p:[true]}}<tool_call|>',
            (),
            {"k": 'a "b"', "n": 2, "o": {"p": [True]}},
        ),
        ("```\n[TOOL: f(1)]\n```", (1,), {}),
        ("```tool_code\r\n[TOOL: f('```')]\r\n```\r\n", ("```",), {}),
        ("`[TOOL: f(1)]`", (1,), {}),
        ("[TOOL f(1)]", (1,), {}),
        ("```\n[TOOL: f(1)]\n```\n[RESULT f] 99\nIt is 99.", (1,), {}),
        ("It's a stray ` tick. [TOOL: f(1)]", (1,), {}),
    ],
)
def test_a_call_arrives_with_exactly_its_values(reply, args, kwargs):
    assert only_call(reply) == Call("f", args, kwargs)


@pytest.mark.parametrize(
    "reply",
    [
        "Write `[TOOL: f(1)]` to call a tool.",
        "`[TOOL: f(1)]` is how a tool is called.",
        "Like this:\n```\n[TOOL: f(1)]\n```\nThat is all.",
        "```\n[TOOL: f(1)]\n```\nThat is how it looks.",
        "See [Tool: grep(1)](man.html).",
        "Hermes writes:\n```\n<tool_call>\n{}\n```",
        "You need a [Tool: hammer] for that.",
    ],
)
def test_a_tag_that_is_being_explained_is_text(reply):
    decision = parse(reply)
    assert (decision.calls, decision.problem, decision.thought) == ((), "", reply)


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ('[TOOL: f(open("x").read())]', "literal"),
        ("[TOOL: f(1 + 2)]", "literal"),
        ('[TOOL: f(f"{x}")]', "literal"),
        ('[TOOL: f("never closed)]', "unfinished"),
        ("[TOOL: f(1", "unfinished"),
        ("[TOOL: f(a=1, a=2)]", "twice"),
        ("[TOOL: f(zip=01234)]", "leading zero"),
        ("[TOOL: f(" + "[" * 100_000, "nested"),
        ("[TOOL: f(" + "9" * 100_000 + ")]", "limit"),
        ("[CREATE_TOOL: ]", "describe"),
        ("call:f{path:a.txt}", "not written as a tag"),
        ("Let me see.\n```tool_code\nx = f(1)\n```", "not written as a tag"),
    ],
    ids=lambda value: value[:30],
)
def test_a_malformed_tag_says_what_is_wrong(reply, said):
    decision = parse(reply)
    assert not decision.calls
    assert said in decision.problem


@pytest.mark.parametrize("wish", ["the user's [a, b] pairs", "a number in [0, 1)", "two\nlines"])
def test_a_description_is_prose(wish):
    assert only_call(f"[CREATE_TOOL: {wish}]") == Call(CREATE, kwargs={"description": wish})


@given(st.lists(values, max_size=3), st.dictionaries(names, values, max_size=3))
def test_any_python_literals_come_through(args, kwargs):
    call = Call("f", tuple(args), kwargs)
    assert only_call(call.tag) == call


@given(json_values, st.booleans())
def test_any_json_comes_through(value, ascii_only):
    assert literals.parse(json.dumps(value, ensure_ascii=ascii_only)) == value


@given(replies)
def test_what_is_kept_of_any_reply_means_the_same_again(reply):
    decision = parse(reply)
    if decision.calls and not decision.problem and "`" not in reply and "~" not in reply:
        assert parse(decision.kept).calls == decision.calls


@given(replies, st.lists(st.integers(1, 12), min_size=1))
def test_a_reply_streamed_in_any_pieces_shows_and_does_the_same(reply, sizes):
    events, heard = [], ""
    stream = Stream(events.append, Cues())
    for size in sizes * len(reply):
        piece, heard = reply[len(heard) : len(heard) + size], reply[: len(heard) + size]
        if not piece or not stream.feed(piece):
            break
    streamed, whole = parse(heard), parse(reply)
    stream.finish(streamed.thought)
    assert streamed.calls == whole.calls
    assert "".join(event.text for event in events if isinstance(event, TextStreamed)) == whole.thought


@pytest.mark.parametrize(
    "text", [r"\bword\b", r"sed 's/(a)/\1/'", "#define A \\\n  1", r"C:\Users\me", r"printf '\033[0m'"]
)
def test_a_backslash_that_is_no_escape_is_kept_as_written(text):
    assert only_call(f'[TOOL: f("{text}")]').args == (text,)


@pytest.mark.parametrize(
    "text",
    [
        r"cd D:\backup\new",
        r"C:\temp",
        r"c:\temp\new",
        r"docs\notes\table.txt",
        r"\textbf{x} \newline",
        r"\\server\share",
        r"\d+\n",
        r"cd .\tests",
        r"cd src\resources",
        r"copy src\new.txt out\temp.txt",
        r"%USERPROFILE%\temp",
        r"\\nas\temp",
        r"$\theta + \nu$",
        r"So $a \times b$.",
    ],
)
def test_backslashes_that_could_mean_either_are_sent_back(text):
    decision = parse(f'[TOOL: f("{text}")]')
    assert not decision.calls and "backslash" in decision.problem


def native(source):
    return decided(Reply("", (NativeCall("f", json.loads(f'{{"rows": [{{"text": "{source}"}}]}}')),)), Cues())


@pytest.mark.parametrize(
    "source", [r"cd D:\backup\new", r"\bword\b", r"\frac{a}{b}", r"C:\temp", r"cd .\tests"]
)
def test_a_native_call_whose_backslash_became_a_control_character_is_sent_back(source):
    decision = native(source)
    assert not decision.calls and "backslash" in decision.problem


@pytest.mark.parametrize(
    "text",
    [
        "a\tb\n",
        "name\ttotal\r\nnina\tten\r\n",
        "all: $(OBJ)\n\tgcc -o $@ $^\n\ttouch done.txt",
        "git add .\ngit commit",
        "echo %PATH%\npause",
        "echo $a \necho $b",
        "import sys\nsys.path\nprint(1)",
        "\t\tsize = 1\n\\text{a}",
        "\\item one\n\\ref one\ntwo",
        "cd .\\tests\\resources",
    ],
)
def test_escapes_that_are_meant_come_through(text):
    source = json.dumps(text)
    assert only_call(f"[TOOL: f({source})]").args == (text,)
    assert native(source[1:-1]).calls


WRITING = Cues(text_lacking=lambda call: "" if "content" in call.kwargs else "content")


@given(replies)
def test_a_fenced_block_arrives_byte_for_byte(content):
    fence = "`" * 50
    decision = parse(
        f"Here.\n[TOOL: write('a')]\n{fence}text\n{content}\n{fence}\n[TOOL: f(content=1)]", WRITING
    )
    assert decision.calls == (
        Call("write", ("a",), {"content": f"{content}\n"}),
        Call("f", (), {"content": 1}),
    )


def test_a_block_may_hold_blocks_that_name_their_language():
    content = "Run:\n```sh\nmake\n```\nDone.\n"
    assert parse(f"[TOOL: write()]\n```md\n{content}```", WRITING).calls[0].kwargs == {"content": content}


@pytest.mark.parametrize("block", ["```\nnever closed", "```\nRun:\n```\nmake\n```\nDone.\n```"])
def test_a_block_whose_end_is_unclear_is_sent_back(block):
    decision = parse(f"[TOOL: write()]\n{block}", WRITING)
    assert not decision.calls and "where its block ends" in decision.problem


KNOWING = Cues(is_tool=lambda name: name == "f", takes=lambda name, argument: argument == "a")


@pytest.mark.parametrize(
    "slip",
    [
        "TOOL: f(a=1)",
        "call:f{a:1}",
        "```tool_code\nprint(default_api.f(a=1))\n```",
        '{"name": "f", "arguments": {"a": 1}}',
        '```json\n[{"function": {"name": "f", "arguments": "{\\"a\\": 1}"}}]\n```',
        '<tool_call>\n{"name": "f", "arguments": {"a": 1}}\n</tool_call>',
    ],
)
@pytest.mark.parametrize("before", ["", "Let me see.\n"])
def test_a_call_in_another_syntax_runs_and_enters_the_history_as_a_tag(slip, before):
    decision = parse(before + slip, KNOWING)
    assert (decision.calls, decision.kept) == ((Call("f", (), {"a": 1}),), f"{before}[TOOL: f(a=1)]")
    quoting = Cues(is_quoted=lambda text: text in slip, is_tool=KNOWING.is_tool)
    assert parse(before + slip, quoting).problem


@pytest.mark.parametrize(
    "answer", ['{"name": "Ada", "arguments": {}}', '{"name": "f"}', "g(1)", "Call it so:\nf(1)", "f(1) is 2."]
)
def test_an_answer_that_only_looks_like_a_call_is_an_answer(answer):
    assert parse(answer, KNOWING).thought == answer and not parse(answer, KNOWING).calls


@given(replies | json_values.map(json.dumps))
def test_any_reply_is_an_answer_a_call_or_a_problem(reply):
    decision = parse(reply, KNOWING)
    assert decision.calls or decision.problem or decision.thought == reply.strip()


@pytest.mark.parametrize("slip", ['<tool_call>{"name": "f", "params": {"a": 1}}</tool_call>', "call:f{a:1}"])
def test_a_marked_call_runs_after_a_sentence_on_the_same_line(slip):
    assert parse(f"I will look. {slip}", KNOWING).kept == "I will look.\n[TOOL: f(a=1)]"


JSON_CALL = '{"name": "f", "arguments": {"a": 1}}'
ATTEMPTS = [
    "Let me look. call:f{a:b.txt}",
    "Let me look.\nf(a=1)",
    "[f(a=1), f(a=2)]",
    "<tool_code>\nprint(f(1))\n</tool_code>",
    "<function=f>\n<parameter=a>1</parameter>\n</function>",
    '<invoke name="f">',
    '[TOOL_CALLS]f[ARGS]{"a": 1}',
    f"[TOOL_CALLS] [{JSON_CALL}]",
    f"<|python_tag|>{JSON_CALL}",
    'Action: f\nAction Input: {"a": 1}',
    "[TOOL_CALL: f(1)]",
    "**TOOL:** f(1)",
    f"[\n{JSON_CALL},\n{JSON_CALL}\n]",
    f"Both. <tool_call>{JSON_CALL}</tool_call><tool_call>{JSON_CALL}</tool_call>",
    f'{{"tool_calls": [{{"function": {JSON_CALL}}}]}}',
    '{"tool": "f", "a": 1}',
    JSON_CALL[:-1],
    f"{JSON_CALL}\nThen I will sum it up.",
]


@pytest.mark.parametrize(
    "reply",
    [*ATTEMPTS, "```python\nprint(default_api.f(a=1))\n```", f"```json\n[{JSON_CALL}, {JSON_CALL}]\n```"],
)
def test_an_attempt_at_a_real_tool_that_cannot_be_run_is_sent_back(reply):
    decision = parse(reply, KNOWING)
    assert not decision.calls and "not written as a tag" in decision.problem


@pytest.mark.parametrize(
    "answer",
    [
        *(f"Some write it so.\n```\n{attempt}\n```\nOthers do not." for attempt in ATTEMPTS),
        "Gemma writes `call:f{a:1}`",
        "Hermes puts <tool_call> around a call of f.",
        f"A call such as {JSON_CALL} has two keys.",
        "I built it.\nf(a: int)",
        "Done.\nf(10) = 55 (exactly)",
        "Use it like this.\n```python\nf(1)\n```",
        "Call it so:\nf(1)",
        "Like this:\n```\n[TOOL: f(1)]\n```",
        "It printed <function f at 0x7f>.",
        "Action: f\nOwner: Ada",
        '[{"tool": "f", "uses": 3}, {"name": "f", "description": "Adds"}]',
        "<function=g>",
    ],
)
def test_an_answer_that_explains_or_shows_a_call_is_not_sent_back(answer):
    decision = parse(answer, KNOWING)
    assert (decision.calls, decision.problem, decision.thought) == ((), "", answer)
