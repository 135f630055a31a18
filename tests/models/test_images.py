"""Images reach the model, or else both the model and the user are told."""

import json

import pytest

from outgrow import limits
from outgrow.events import NativeCall, Notice, Waiting
from outgrow.images import Image
from outgrow.models.messages import IMAGE_TOKENS, Message, Prompt
from outgrow.vm import relay
from tests.support.model_script import picture
from tests.support.model_server import Refusal, server_error

pytestmark = pytest.mark.usefixtures("clock")

RED, BLACK = picture(), picture(0)
DAMAGED = Image("png", RED.content[:8])
GEMMA, OTHER_GEMMA = "gemma-4-26b-a4b-it", "gemma-4-31b-it"
LEFT_OUT = "An image was left out"


def showing(*images):
    return Prompt("", [Message("user", "What is this?", images=images)])


def then(prompt, *images):
    return Prompt("", [*prompt.messages, Message("model", "Red"), *showing(*images).messages])


def returning(image):
    call = Message("model", "", (NativeCall("plot", {}),))
    return Prompt(
        "", [Message("user", "Plot"), call, Message("user", "", results=("Drawn",), images=(image,))]
    )


def sent(server):
    return [len(request.images) for request in server.requests]


@pytest.fixture(autouse=True)
def answering(server):
    server.respond = "Fine"


@pytest.fixture(params=["unlisted", "openai:unlisted", "ollama:unlisted"])
def unlisted(request):
    return request.param


def test_images_reach_the_model_in_order(server, asker, model):
    user = asker(model)
    user.ask(then(showing(RED, BLACK), RED))
    (request,) = server.requests
    assert request.images == [RED.content, BLACK.content, RED.content]
    assert request.last == "What is this?"
    assert not user.seen(Notice)


def test_an_image_goes_beside_a_native_result(server, asker, model):
    asker(model).ask(returning(RED))
    (request,) = server.requests
    assert (request.images, request.last) == ([RED.content], "Drawn")


def test_the_relay_passes_images_as_the_sdk_sends_them(server, asker):
    asker(GEMMA).ask(then(returning(RED), BLACK))
    body, target = server.requests[0].body, f"/v1beta/models/{GEMMA}:streamGenerateContent?alt=sse"
    assert json.loads(relay.vetted("POST", target, json.dumps(body).encode())) == body


@pytest.mark.parametrize("prompt", [showing(RED), returning(RED)], ids=["request", "result"])
def test_a_blind_model_answers_without_the_image_and_both_are_told(server, asker, unlisted, prompt):
    server.blind = {"unlisted"}
    user = asker(unlisted)

    assert user.ask(prompt).text == "Fine"

    assert sent(server) == ([0] if unlisted.startswith("ollama") else [1, 0])
    assert LEFT_OUT in server.requests[-1].last
    (notice,) = user.seen(Notice)
    assert f"{unlisted} cannot see images" in notice.text


@pytest.mark.parametrize("blind", [True, False])
def test_ollama_behind_the_openai_api_is_asked_whether_its_model_sees(server, asker, blind):
    server.openai_is_ollama, server.blind = True, {"unlisted"} if blind else set()
    user = asker("openai:unlisted")
    user.ask(showing(RED))
    assert (sent(server), len(user.seen(Notice))) == (([0], 1) if blind else ([1], 0))


def test_blindness_is_found_and_announced_once(server, asker, unlisted):
    server.blind = {"unlisted"}
    user = asker(unlisted)
    user.ask(showing(RED))
    server.requests.clear()

    user.ask(then(showing(RED), BLACK))

    assert sent(server) == [0]
    assert server.requests[0].text.count(LEFT_OUT) == 2
    assert len(user.seen(Notice)) == 1


def test_a_refusal_with_another_cause_leaves_the_model_its_sight(server, asker):
    server.script(*[Refusal(400, "Too long")] * 2)
    user = asker("openai:unlisted")
    assert "Too long" in user.error(showing(RED)).message
    user.ask(showing(RED))
    assert sent(server) == [1, 0, 1]
    assert not user.seen(Notice)


def test_the_next_model_gets_the_images_that_the_first_refused(server, asker):
    server.script(*[Refusal(400, "No")] * 2, model="unlisted")
    asker("unlisted", GEMMA).ask(showing(RED))
    assert sent(server) == [1, 0, 1]


def test_a_server_that_fails_on_every_image_is_asked_without(server, asker):
    server.respond = lambda request: server_error() if request.images else "Fine"
    user = asker("openai:unlisted")
    assert user.ask(showing(RED)).text == "Fine"
    assert "cannot see images" in user.seen(Notice)[0].text


@pytest.mark.parametrize(("name", "status"), [(GEMMA, 500), ("openai:unlisted", 503)])
def test_an_outage_is_not_taken_for_blindness(server, asker, name, status):
    server.script(*[server_error(status)] * limits.MODEL_ATTEMPTS)
    asker(name, OTHER_GEMMA).ask(showing(RED))
    assert sent(server) == [1] * (limits.MODEL_ATTEMPTS + 1)


def test_a_damaged_image_costs_a_model_no_other(server, asker, model):
    user = asker(model)
    user.ask(showing(RED))
    user.ask(then(showing(RED), DAMAGED))
    user.ask(then(then(showing(RED), DAMAGED), BLACK))

    assert sent(server) == [1, 2, 1, 2]
    assert server.requests[-1].images == [RED.content, BLACK.content]
    (notice,) = user.seen(Notice)
    assert "error 400" in notice.text


@pytest.mark.parametrize("name", [GEMMA, "ollama:unlisted"])
def test_a_model_known_to_see_keeps_its_sight_when_its_first_image_is_damaged(server, asker, name):
    user = asker(name)
    user.ask(showing(DAMAGED))
    user.ask(showing(RED))
    assert sent(server) == [1, 0, 1]


def test_of_too_many_bytes_of_images_the_latest_are_sent(server, asker):
    old, new = (Image("png", image.content.ljust(limits.PROMPT_IMAGES_SIZE)) for image in (RED, BLACK))
    user = asker(GEMMA)

    user.ask(then(showing(old), new))

    (request,) = server.requests
    assert request.images == [new.content]
    assert LEFT_OUT in request.messages[0][1]
    assert "MiB" in user.seen(Notice)[0].text


def test_images_count_towards_pacing(server, asker):
    user = asker(GEMMA)
    user.ask("word" * 8_000)
    user.ask(showing(*[RED] * (8_000 // IMAGE_TOKENS + 1)))
    assert user.seen(Waiting)
