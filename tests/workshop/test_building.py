import textwrap

import pytest

from outgrow import Halt
from outgrow.events import BuildProgressed
from outgrow.workshop import examples
from tests.support.wheels import local_index, publish
from tests.support.world import FACTORIAL, FACTORIAL_TESTS, OFF_BY_ONE, Person, suite, tool_source


def build(world, coder, tester, request="the factorial of n", **options):
    world.script(coder=coder, tester=tester)
    return world.agent(**options).build(request)


def test_the_common_case_costs_two_model_calls_and_the_tester_never_sees_the_body(world):
    assert build(world, [FACTORIAL], [FACTORIAL_TESTS]).tool
    assert len(world.server.requests) == 2
    (asked,) = world.asked("tester")
    assert "factorial(n: int) -> int" in asked.last and "Return n!." in asked.last
    assert "product" not in asked.text
    assert [event.stage for event in world.seen(BuildProgressed)] == [
        "coding",
        "checking",
        "testing",
        "admitted",
    ]
    assert (world.home / "tools/tests/test_factorial.py").read_text() == FACTORIAL_TESTS


@pytest.mark.parametrize(
    "reply",
    [
        f"Here you go:\n```python\n{FACTORIAL}```\nUse it like so:\n```python\ntool_func(3)\n```",
        f"Install nothing:\n```sh\ntrue\n```\nThen:\n~~~\n{FACTORIAL}~~~",
        f"Sure! Here it is.\n\n{FACTORIAL}\nThis multiplies the numbers.",
        f"```python\n{FACTORIAL}".replace("\n", "\r\n"),
        f'```python\n{FACTORIAL}NOTE = """\n```\ncode\n```\n"""\n```',
        f"A draft:\n```python\n{OFF_BY_ONE}```\nCorrected:\n```python\n{FACTORIAL.rstrip()}```",
        "1. The module:\n" + textwrap.indent(f"```python\n{FACTORIAL}```", "    "),
        f"tool_permissions = None\ntool_requires = ['math']\n{FACTORIAL}",
        FACTORIAL.replace("tool_name =", "tool_name: str ="),
    ],
)
def test_a_module_is_found_in_prose_and_fences(world, reply):
    assert build(world, [reply], [f"Tests:\n```python\n{FACTORIAL_TESTS}```"]).tool


@pytest.mark.parametrize("name", ["../main", "list_files", "manifest", "", "x" * 300])
def test_a_bad_name_goes_back_to_the_coder(world, name):
    assert build(world, [FACTORIAL.replace('"factorial"', repr(name)), FACTORIAL], [FACTORIAL_TESTS]).tool
    assert "tool_name" in world.asked("coder")[1].last.partition("It was refused")[2]
    assert list(world.manifest) == ["factorial"]


def test_code_that_is_off_by_one_goes_back_to_the_coder(world):
    assert build(world, [OFF_BY_ONE, FACTORIAL], [FACTORIAL_TESTS]).tool
    assert "assert 24 == 120" in world.asked("coder")[1].last
    assert (world.home / "tools/factorial.py").read_text() == FACTORIAL


def test_what_never_passes_is_not_kept_and_the_user_is_told_why(world):
    world.otherwise |= {"coder": OFF_BY_ONE, "tester": FACTORIAL_TESTS}
    built = build(world, [], [])
    assert not built.tool and "test_five" in built.text
    assert len(world.asked("coder")) == 2  # unchanged code ends the rounds
    assert not list(world.home.rglob("*.py"))


def test_a_wrong_test_is_worked_out_again_without_the_body_or_the_output(world):
    wrong = FACTORIAL_TESTS.replace("120", "121")
    assert build(world, [FACTORIAL], [wrong, "def test_five():\n    assert tool_func(5) == 120"]).tool
    second = world.asked("tester")[1].last
    assert (
        "== 121" in second and "120" not in second and "product" not in second and "test_three" not in second
    )
    assert (world.home / "tools/tests/test_factorial.py").read_text() == FACTORIAL_TESTS


@pytest.mark.parametrize(
    "rework",
    [
        "def test_three():\n    assert tool_func(3) == 6",
        "def test_four():\n    assert tool_func(4) == 24",
        "def test_five():\n    assert tool_func(3) == 6",
        "def test_five():\n    assert tool_func(5) > 0",
        "def test_five():\n    tool_func(5)\ndef test_two():\n    assert tool_func(2) == 2",
        "import pytest\n@pytest.mark.skip\ndef test_five():\n    assert tool_func(5) == 120",
        "def test_five():\n    assert tool_func(5) == pytest.approx(120, rel=0.5)",
        "def test_five():\n    assert tool_func(5) == tool_func(5)",
        "def test_five():\n    assert tool_func(5) == 120 or True",
    ],
    ids=["dropped", "replaced", "eased", "loosened", "emptied", "skipped", "widened", "circular", "excused"],
)
def test_a_failing_test_cannot_be_got_rid_of(world, rework):
    world.otherwise["coder"] = FACTORIAL.replace("return product", "return min(product, 100)")
    built = build(world, [], [FACTORIAL_TESTS, rework])
    assert not built.tool and "test_five" in built.text


@pytest.mark.parametrize(
    "idle", [suite("True"), suite("isinstance(tool_func(3), int)"), "import nothing\n" + FACTORIAL_TESTS]
)
def test_tests_that_prove_nothing_admit_nothing(world, idle):
    built = build(world, [OFF_BY_ONE], [idle, idle])
    assert not built.tool and "no usable tests" in built.text


def test_the_users_example_is_a_test_that_no_model_can_change(world):
    agreeable = suite("tool_func(3) == 2")
    world.otherwise |= {"coder": OFF_BY_ONE, "tester": agreeable}
    built = build(world, [], [], "a factorial tool, so that factorial(4) == 24")
    assert not built.tool and "test_the_users_example_1" in built.text


@pytest.mark.parametrize(
    ("request_", "calls"),
    [
        ("factorial(4) = 24, and factorial(5) should be 120.", ["tool_func(4), 24", "tool_func(5), 120"]),
        (">>> fact(3)\n6\n>>> fact(0)\n1\n", ["tool_func(3), 6", "tool_func(0), 1"]),
        ("like so: >>> fact(\n  ...   3)\n  6", ["tool_func(3), 6"]),
        (">>> fact(3) + 1\n7\n>>> \n>>> fact(2)\n", []),
        ("e.g. 5 -> 120, 3 -> 6", ["tool_func(5), 120", "tool_func(3), 6"]),
        ('def fact(n):\n    """It\'s n!.\n    >>> fact(3)\n    6\n    """', ["tool_func(3), 6"]),
        ("fact(1) == 1 and fact(2) == 2", ["tool_func(1), 1", "tool_func(2), 2"]),
        ("what is the factorial of 10?", []),
        ("factorial(n) = n * factorial(n - 1), and factorial(3) = 3 * 2", []),
        ("My son says factorial(5) = 100. Is he right?", []),
        ("rename: 'a.txt' -> 'b.txt', then go on", []),
        ("unlike abs(3) == 3, it multiplies", []),
        ("multiplying 2 and 3 gives 6", []),
        ("factorial(3) gives 2 but that is wrong", []),
        (
            "Examples:\n- 5 -> 120\n- 3 -> 6\n1) 4 -> 24",
            ["tool_func(5), 120", "tool_func(3), 6", "tool_func(4), 24"],
        ),
        *(
            (f"{whole} -> 7", [])
            for whole in ("2024-11-15", "12:30", "3/4", "1,250", "2 + 3", "$5", "1 2 3", "A-4")
        ),
        ("2 * factorial(3) == 12", []),
        (">= 90 -> 1, >= 80 -> 2, below 80 -> 3, < 60 -> 4, so 85 -> 2", ["tool_func(85), 2"]),
        ("up to 5 -> 4.90, over 5 -> 9.90", []),
        ("**fact(2) == 2**, and **3 -> 6**", ["tool_func(2), 2", "tool_func(3), 6"]),
        ("2**fact(2) == 4**1", []),
        ("```\n>>> print(fact(3))\n6\n```", ["tool_func(3), '6'"]),
        (">>> print(fact(3) + 1)\n7\n>>> print(fact(3))\n6\nThanks", []),
    ],
)
def test_examples_are_taken_only_where_they_are_plain(request_, calls):
    tests = examples.tests_for(request_, FACTORIAL)
    assert [line.partition("said(")[2][:-1] for line in tests.splitlines() if "tool_func" in line] == calls


def test_code_that_returns_its_errors_is_sent_back(world):
    swallowing = tool_source(
        "factorial", "n", "try:\n    return 1 / n\nexcept Exception as e:\n    return f'Error: {e}'"
    )
    assert build(world, [swallowing, FACTORIAL], [FACTORIAL_TESTS]).tool
    assert "Tools must raise" in world.asked("coder")[1].last


def test_a_new_tool_with_a_taken_name_leaves_the_old_one_untouched(world):
    world.build()
    other = tool_source("factorial", "n: int", "return -n")
    assert build(world, [other], [suite("tool_func(2) == -2")]).tool.name == "factorial_2"
    agent = world.agent()
    assert (agent.call("factorial", 3).text, agent.call("factorial_2", 3).text) == ("6", "-3")


def test_the_coder_may_name_a_tool_that_does_the_job(world):
    world.build()
    assert build(world, ["USE: factorial"], [], "n! of a whole number").tool.name == "factorial"
    assert "factorial(n: int)" in world.asked("coder")[-1].last


def test_a_tool_whose_tests_an_existing_one_passes_is_not_kept(world):
    world.build()
    again = FACTORIAL.replace('"factorial"', '"product_up_to"')
    assert (
        build(world, [again], [FACTORIAL_TESTS], "multiply the whole numbers up to n").tool.name
        == "factorial"
    )
    assert list(world.manifest) == ["factorial"]


@pytest.mark.parametrize("allow", ["network:api.test", ""])
def test_a_url_is_sampled_only_once_it_is_approved(world, allow):
    world.web.page("/rates", {"eur": 1.07})
    build(world, [FACTORIAL], [FACTORIAL_TESTS], "read http://api.test/rates.", allow=allow)
    assert [('"eur": 1.07' in request.last) for request in world.server.requests] == [bool(allow)] * 2


def test_a_secret_file_is_never_a_sample(world):
    world.file(".env", "TOKEN=hunter2")
    build(world, [FACTORIAL], [FACTORIAL_TESTS], "parse .env")
    assert not any("hunter2" in request.text for request in world.server.requests)


def test_a_package_is_named_approved_pinned_and_kept_apart(world, tmp_path, monkeypatch):
    publish(local_index(tmp_path, monkeypatch), "tinypkg", "1.2")
    source = tool_source("answer", "", "import tinypkg\nreturn tinypkg.VERSION", requires=["tinypkg"])
    world.otherwise |= {"coder": source, "tester": suite("tool_func() == '1.2'")}
    with pytest.raises(Halt, match=r"tinypkg.*--allow install"):
        build(world, [], [])
    assert not build(world, [], [], user=Person("no")).tool
    assert build(world, [], [], user=Person("once")).tool
    assert world.manifest["answer"]["pins"] == ["tinypkg==1.2"]
    world.tool("other", "", "import tinypkg")
    agent = world.agent()
    assert agent.call("answer").text == "1.2"
    assert "ModuleNotFoundError" in agent.call("other").text


def test_the_very_same_packages_are_shared_unasked_and_others_are_not(world, tmp_path, monkeypatch):
    publish(index := local_index(tmp_path, monkeypatch), "tinypkg", "1.2")
    assert world.agent(allow="install").call("run_python", "import tinypkg", ["tinypkg"]).ok
    publish(index, "tinypkg", "1.3")
    world.tool("same", "", "import tinypkg\nreturn tinypkg.VERSION", requires=["tinypkg"])
    world.tool("newer", "", "return 1", requires=["tinypkg>1.2"])
    assert world.agent().call("same").text == "1.2"
    with pytest.raises(Halt, match="--allow install"):
        world.agent().call("newer")


@pytest.mark.parametrize(
    "idle",
    [
        suite("isinstance(tool_func(3), int)"),
        "import pytest\ndef test_it():\n    with pytest.raises(TypeError):\n        tool_func('x')",
    ],
)
def test_neither_a_type_nor_an_exception_alone_is_proof(world, idle):
    assert "no usable tests" in build(world, [OFF_BY_ONE.replace(" -> int", "")], [idle, idle]).text


def test_a_wrong_test_can_be_corrected_to_an_empty_value(world):
    even = tool_source("is_even", "n: int", "return n % 2 == 0").replace("):", ") -> bool:")
    tests = [suite("tool_func(2) is True", f"tool_func(3) is {expected}") for expected in (True, False)]
    assert build(world, [even], tests).tool


def test_a_test_file_that_was_there_first_is_set_aside(world):
    (world.home / "tools/tests").mkdir()
    (world.home / "tools/tests/test_factorial.py").write_text("# mine")
    world.build()
    assert next(world.home.glob("tools/tests/*.kept")).read_text() == "# mine"


@pytest.mark.parametrize(
    "tests",
    [
        "def test_a():\n    assert tool_func(5) == pytest.approx(120)",
        "from factorial import tool_func\ndef test_a():\n    assert tool_func(5) == 120",
        "from math import factorial\ndef test_a():\n    assert tool_func(5) == factorial(5)",
        "from tool import factorial\ndef test_a():\n    assert factorial(5) == 120",
        "def test_a():\n    assert tool_func(5) == 120\ndef test_a():\n    assert tool_func(1) == 1",
        "import unittest\nclass Cases(unittest.TestCase):\n def test_a(self): assert tool_func(5) == 120",
    ],
)
def test_a_slip_of_the_testers_loses_no_test(world, tests):
    world.otherwise["tester"] = tests
    assert build(world, [OFF_BY_ONE, FACTORIAL], []).tool
    assert (world.home / "tools/factorial.py").read_text() == FACTORIAL


@pytest.mark.parametrize("broken", ["def test_b(no_fixture):\n    pass", "def tool_func(n):\n    return n"])
def test_a_broken_test_file_goes_back_to_the_tester_not_the_coder(world, broken):
    assert build(world, [FACTORIAL], [FACTORIAL_TESTS + broken, FACTORIAL_TESTS]).tool


def test_a_tool_that_the_coder_names_must_pass_the_users_examples(world):
    world.build()
    cube = tool_source("cube", "n: int", "return n**3")
    built = build(
        world, ["USE: factorial", cube], [suite("tool_func(2) == 8")], "cube a number: cube(3) == 27"
    )
    assert built.tool.name == "cube"


def test_the_coder_can_dispute_a_test_which_the_tester_then_works_out_again(world):
    wrong = suite("tool_func(3) == 7", "tool_func(4) == 25", "tool_func(5) == 120")
    right = wrong.replace("== 7", "== 6").replace("== 25", "== 24")
    assert build(world, [FACTORIAL, "DISPUTE: test_0, test_1: it gives 24"], [wrong, right]).tool
    assert "24" not in world.asked("tester")[1].last.partition("The task")[2]


def test_an_arrow_about_the_data_is_no_example_of_the_call(world):
    source = tool_source("clean", "path: str", "return open(path).read().replace('N/A', '0')")
    test = (
        "def test_a(tmp_path):\n    (p := tmp_path / 'a').write_text('N/A')\n    assert tool_func(p) == '0'"
    )
    assert build(world, [source], [test], "Clean my files: 'N/A' -> '0'").tool


def test_an_arrow_about_the_call_binds():
    source = tool_source("slug", "title: str", "return title")
    assert "tool_func('a b'), 'a-b'" in examples.tests_for('a slug: "a b" -> "a-b"', source)


@pytest.mark.parametrize(
    ("request_", "call"),
    [
        ("it's \u201ca b\u201d -> \u201ca-b\u201d, isn't it", "tool_func('a b'), 'a-b'"),
        ("slug(\u2018a b\u2019) == \u2018a-b\u2019", "tool_func('a b'), 'a-b'"),
        ("'\u201ca\u201d **b**' -> 'a-b'", "tool_func('\u201ca\u201d **b**'), 'a-b'"),
    ],
)
def test_curly_quotes_make_a_string_unless_they_are_in_one(request_, call):
    assert call in examples.tests_for(request_, tool_source("slug", "title: str", "return title"))


def test_an_arrow_that_the_tester_takes_for_a_rule_is_dropped_before_the_coder_bends_to_it(world):
    verdict = "WRONG: test_the_users_example_1_by_arrow"
    assert build(world, [FACTORIAL], [FACTORIAL_TESTS, verdict], "port my n! from Python 2 -> 3").tool
    assert any("dropped 1 example" in event.summary for event in world.seen(BuildProgressed))


def test_an_arrow_that_the_tester_upholds_binds_whatever_the_coder_says(world):
    world.otherwise["coder"] = f"DISPUTE: test_the_users_example_1_by_arrow\n{OFF_BY_ONE}"
    built = build(world, [], [suite("tool_func(3) == 2"), "NONE"], "n!, as in 4 -> 24")
    assert not built.tool and "test_the_users_example_1" in built.text


@pytest.mark.parametrize("said", ["my old f(3) == 3, which is wrong", "n!, not Fibonacci's F(3) = 2"])
def test_a_call_that_is_named_in_passing_binds_only_if_the_tester_upholds_it(world, said):
    assert not build(world, [FACTORIAL] * 2, [FACTORIAL_TESTS, "NONE"], said).tool
    assert build(
        world, [FACTORIAL], [FACTORIAL_TESTS, "WRONG: test_the_users_example_1_in_passing"], said
    ).tool


@pytest.mark.parametrize(("answer", "kept"), [("once", True), ("no", False)])
def test_the_user_says_once_whether_an_example_that_alone_fails_was_meant(world, answer, kept):
    user = Person(answer)
    built = build(world, [FACTORIAL] * 2, [FACTORIAL_TESTS], "n! anew. It was buggy: f(3) == 3", user=user)
    (question,) = user.questions
    assert bool(built.tool) == kept
    assert "tool_func(3), 3)" in question.shown and "got 6, expected 3" in question.shown


def test_no_example_is_put_in_doubt_by_code_that_fails_other_tests_too(world):
    user = Person()
    assert build(world, [OFF_BY_ONE, FACTORIAL], [FACTORIAL_TESTS], "n!, so f(3) == 6", user=user).tool
    assert not user.questions


def test_examples_are_read_with_windows_line_ends_and_never_with_a_swallowed_backslash():
    assert examples.tests_for("f(3) == 6\r\nf(5) == 120\r\n", FACTORIAL).count("def test") == 2
    source = tool_source("wsl", "path: str", "return path")
    assert not examples.tests_for(r'wsl("C:\temp\file") == "/mnt/c/temp/file"', source)


def test_tests_in_several_blocks_all_count(world):
    blocks = [f"def test_{n}():\n    assert tool_func({n}) == {result}" for n, result in ((5, 120), (1, 1))]
    reply = "Basics:\n```python\n{}\n```\nEdge cases:\n```python\n{}\n```".format(*blocks)
    assert "passes 2 tests" in build(world, [FACTORIAL], [reply]).text


def test_a_module_is_told_from_the_blocks_that_follow_it(world):
    blocks = (FACTORIAL, FACTORIAL_TESTS, "tool_first_call = {'n': 4}\n")
    reply = "And:\n".join(f"```python\n{block}```\n" for block in blocks)
    assert build(world, [reply], [FACTORIAL_TESTS]).text == "24"
