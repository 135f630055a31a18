"""How the core asks for a person's decision without knowing about terminals."""

from typing import Literal, Protocol

from msgspec import Struct

from outgrow.events import Syntax

Answer = Literal["once", "chat", "always", "no"]


class Question(Struct, frozen=True):
    text: str
    shown: str = ""  # what is being approved: a diff, a command or a script
    syntax: Syntax = "diff"
    code: str = ""  # the tool's source, one key away
    lasting: bool = True  # whether "chat" and "always" make sense
    diff: str = ""  # of the changes that `shown` lists, one key away
    storable: bool = True  # whether "always" does


class Refusal(Struct, frozen=True):
    """A "no" with a reason, which the model is told."""

    reason: str


class User(Protocol):
    """Someone who is there to answer. Without one, a request is unattended."""

    def approve(self, question: Question) -> Answer | Refusal: ...

    def reply(self, question: str) -> str: ...
