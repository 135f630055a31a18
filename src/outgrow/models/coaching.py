"""A small model does what it is shown more surely than what it is told."""

from itertools import cycle
from typing import Literal

from msgspec.structs import replace

from outgrow import prompts
from outgrow.events import Role
from outgrow.models.messages import Message, Prompt


def coached(role: Role, prompt: Prompt) -> Prompt:
    """With the role's worked examples as its first turns, in place of one that is only described."""
    speakers: cycle[Literal["user", "model"]] = cycle(("user", "model"))
    turns = [] if prompt.tools else list(map(Message, speakers, prompts.examples(role)))
    return replace(
        prompt,
        system=prompt.system.replace(f"\n\n{prompts.prompt('tags_example')}", ""),
        messages=[*turns, *prompt.messages],
        schema={"type": "object"} if role == "reflector" else prompt.schema,
    )
