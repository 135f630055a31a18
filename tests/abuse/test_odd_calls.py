"""Whatever a model passes to a tool, the request ends with a result, and its chat can be read again."""

import random

import pytest

from outgrow.events import RequestEnded
from outgrow.library.tool import Call
from outgrow.library.validation import BUILT_IN
from tests.support.world import FACTORIAL

TEXTS = [
    *(
        "",
        " ",
        "\0",
        "a\0b",
        "./a\0",
        "cat ./../x\0",
        "\n",
        "\x1b[2J",
        "~",
        "~nobody/x",
        ".",
        "..",
        "-x",
        "(",
        "*",
    ),
    *("x" * 300, "x/" * 3000, "é" * 200, "notes.txt", "notes.txt/x", "loop", "folder", "factorial", "daily"),
]
VALUES = {
    "string": TEXTS,
    "integer": [0, -1, 1, 2**70],
    "number": [0, -1, 1e-9, 1e300],
    "boolean": [True, False],
    "array": [[], [""], ["\0"], ["a b"]],
    "object": [{}, {"n": 3}, {1: 2}, {"request": "\0"}, {"n": 2**70}],
}


@pytest.mark.parametrize("name", sorted(set(BUILT_IN) - {"run_on_machine"}))
def test_odd_arguments_never_crash_a_request(world, name):
    (world.home / "tools/factorial.py").write_text(FACTORIAL)
    world.file("notes.txt", "hello\n")
    world.file("folder/\udcff.txt", "hello\n")
    (world.workspace / "loop").symlink_to("loop")
    world.otherwise["orchestrator"] = "Done."
    world.configure(auto_extend=False)
    chance, agent = random.Random(name), world.agent(allow="write,shell", model="unpaced")
    parameters = agent.toolbox.get(name).parameters
    for first in VALUES[parameters[0].schema["type"]] if parameters else [None]:
        arguments = {each.name: chance.choice(VALUES[each.schema["type"]]) for each in parameters}
        arguments |= {each.name: first for each in parameters[:1]}
        world.script(Call(name, (), arguments).tag)
        result = agent.run("do it")
        assert isinstance(agent.chats.trace(result.trace_id)[-1], RequestEnded)
