"""What a local model is given and forgiven that a hosted one is not."""

import pytest

from outgrow import prompts
from outgrow.orchestrator.tags import Cues, parse
from tests.support.world import FACTORIAL, FACTORIAL_TESTS, echo, script

LOCAL = "ollama:gemma4"


def test_only_a_local_model_is_shown_worked_examples_and_a_short_list(world):
    for model in (LOCAL, "gemma-4-26b-a4b-it"):
        world.run("ok", model=model)
    local, hosted = world.asked()
    assert len(local.messages) > 10 and len(hosted.messages) == 1
    assert "ping(…)" in local.system and "ping(host" in hosted.system


def test_every_call_in_the_examples_is_well_formed():
    cues = Cues(text_lacking=lambda call: "code" * (call.name == "run_python"))
    decisions = [parse(reply, cues) for reply in prompts.examples("orchestrator")[1::2]]
    assert not any(decision.problem for decision in decisions) and sum(bool(d.calls) for d in decisions) > 5


def test_the_coders_and_the_testers_examples_would_be_admitted(world):
    for module, tests in zip(*(prompts.examples(role)[1::2] for role in ("coder", "tester")), strict=True):
        world.build(module, tests, model=LOCAL)
    assert len(world.asked("coder")[0].messages) == len(world.asked("tester")[0].messages) == 5


def test_after_a_malformed_call_a_local_model_is_held_to_a_form(world):
    held = '{"name": "run_python", "arguments": {"code": "6 * 7"}}'
    assert world.run("[TOOL: run_python(6 * 7)]", held, echo, model=LOCAL).answer.endswith("42")
    formats = [request.body.get("format") for request in world.asked()]
    assert (formats[0], formats[2]) == (None, None) and "run_python" in formats[1]["properties"]["name"][
        "enum"
    ]


@pytest.mark.parametrize(("model", "status"), [(LOCAL, "success"), ("gemma-4-26b-a4b-it", "error")])
def test_a_script_that_a_local_model_corrects_without_a_tag_runs(world, model, status):
    assert (
        world.run(script("1 / 0"), "It should be:\n```python\n1 / 1\n```", echo, model=model).status == status
    )


def test_the_proof_is_as_strict_for_a_local_model(world):
    world.otherwise |= {"coder": FACTORIAL.replace("n + 1", "n"), "tester": FACTORIAL_TESTS}
    assert not world.agent(model=LOCAL).build("n!").tool


def test_a_result_that_a_local_model_leaves_out_is_given_all_the_same(world):
    assert world.run(script("6 * 7"), "That is correct.", model=LOCAL).answer.endswith("(The result: 42)")
    assert world.run(script("6 * 7"), "It is 42.", model=LOCAL).answer == "It is 42."
