"""`doctor --jobs`, with scripted replies."""

import pytest

from tests.support.world import echo, script, suite, tool_source

VOWELS = tool_source("count_vowels", "text: str", "return sum(c in 'aeiou' for c in text.lower())")
NO_CAPITALS = VOWELS.replace(".lower()", "")
RIGHT_TESTS, LAX_TESTS = suite("tool_func('Ae') == 2"), suite("tool_func('ae') == 2")
TOTAL = "sum(int(line.split(',')[1]) for line in open('sales.csv').readlines()[1:])"


def examined(world, coder, tester, total=None):
    def orchestrator(request):
        jobs = {"door code": script("open('note.txt').read()"), "total": total or script(TOTAL)}
        jobs["vowels"] = '[TOOL: count_vowels("Mississippi Avenue")]'
        reply = next((reply for words, reply in jobs.items() if words in request.messages[0][1]), "ok")
        return echo(request) if len(request.messages) > 1 else reply

    world.otherwise |= {"orchestrator": orchestrator, "coder": coder, "tester": tester}
    return world.cli("doctor", "--jobs", "--model", "unpaced")


def test_working_models_pass_and_the_users_home_is_left_alone(world):
    done = examined(world, VOWELS, RIGHT_TESTS)
    assert done.returncode == 0 and "ok    reflect" in done.stdout, done.stdout
    assert not world.manifest and not (world.home / "chats").exists()


@pytest.mark.parametrize(
    ("replies", "said"),
    [
        ((NO_CAPITALS, RIGHT_TESTS), "FAIL  build a tool: the coder"),
        ((VOWELS, suite("tool_func('Ae') == 3")), "FAIL  build a tool: the tester"),
        ((NO_CAPITALS, LAX_TESTS), "Its tests let in a tool that finds 7 vowels"),
        ((VOWELS, RIGHT_TESTS, "About 500."), "It answered without running a tool."),
    ],
)
def test_the_role_at_fault_is_named_with_why(world, replies, said):
    done = examined(world, *replies)
    assert done.returncode == 1 and said in done.stdout
