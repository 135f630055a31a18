import pytest

from tests.support.world import FACTORIAL, FACTORIAL_TESTS, echo, first_call

NAMED = FACTORIAL.replace("def tool_func", "def factorial")
BARE = NAMED[NAMED.index("def ") :]


@pytest.mark.parametrize(
    "module",
    [
        NAMED,
        BARE,
        f"Sure:\n```python\n{BARE}```\nUse it so:\n```python\nfactorial(3)\n```",
        "def times(a, b):\n    return a * b\n"
        + BARE.replace("product *= factor", "product = times(product, factor)"),
        FACTORIAL.replace('    """', '     """'),
        FACTORIAL.replace("return product", "return math.factorial(n)"),
        FACTORIAL.replace("tool_description", "# tool_description"),
        *(
            f"Here it is:{opening}\n{FACTORIAL}```\nDone."
            for opening in ("\n```python:tool.py", "\n``` python", '\n```python title="a.py"', " ```python")
        ),
        BARE + "def main():\n    print(factorial(3))\nif __name__ == '__main__':\n    main()\n",
        FACTORIAL + 'tool_permissions = {"network": [], "write": false}\n',
        FACTORIAL.replace("tool_name", "TOOL_NAME").replace("tool_description", "TOOL_DESCRIPTION"),
        FACTORIAL.replace("-> int", "-> Optional[int]"),
    ],
)
def test_a_slip_of_the_coders_that_has_one_meaning_costs_no_round(world, module):
    assert world.build(module, FACTORIAL_TESTS).name == "factorial"
    assert world.agent().call("factorial", 4).value == 24


def test_a_name_of_two_words_is_joined(world):
    assert world.build(FACTORIAL.replace('"factorial"', '"Factorial finder"')).name == "factorial_finder"


def test_a_draft_that_cannot_even_be_read_is_in_the_trace(world):
    world.script(coder=["def broken(:", FACTORIAL], tester=[FACTORIAL_TESTS])
    world.run("[CREATE_TOOL: n!]", "Done.")
    assert "def broken(:" in world.cli("trace", "--full").stdout


def test_two_functions_of_which_either_could_be_the_tool_go_back(world):
    world.script(coder=[BARE + "def other(n):\n    return n\n"])
    assert world.build().name == "factorial" and len(world.asked("coder")) == 2


@pytest.mark.parametrize(
    ("line", "drafts"), [("dict(n=5)", 1), ("{'n': FIVE}", 1), ("{'n': int('5')}", 2), ("tool_func(5)", 2)]
)
def test_a_first_call_is_read_however_it_is_plain_and_never_dropped_in_silence(world, line, drafts):
    modules = [f"FIVE = 5\n{FACTORIAL}\ntool_first_call = {line}", FACTORIAL + first_call(n=5)]
    world.script(coder=modules[:drafts], tester=[FACTORIAL_TESTS])
    assert world.run("[CREATE_TOOL: n!]", echo).answer.endswith("120") and len(world.asked("coder")) == drafts
