"""How the core asks for a person's decision without knowing about terminals."""

from typing import Literal, Protocol

from msgspec import Struct

Answer = Literal["once", "chat", "always", "no"]


class Question(Struct, frozen=True):
    text: str
    shown: str = ""  # what is being approved: a diff, a command or a script
    syntax: Literal["diff", "bash", "python", "text"] = "diff"
    code: str = ""  # the tool's source, one key away
    lasting: bool = True  # whether "chat" and "always" make sense


class User(Protocol):
    """Someone who is there to answer. Without one, a request is unattended."""

    def approve(self, question: Question) -> Answer: ...

    def reply(self, question: str) -> str: ...
