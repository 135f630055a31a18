"""What goes to a model and what comes back, the same for every provider."""

from typing import Any, Literal, Protocol

from msgspec import Struct

from outgrow.events import NativeCall
from outgrow.images import Image

IMAGE_TOKENS = 1_120  # for one image, on the high side: what Gemini 3 counts. Gemma counts about 260


class Declaration(Struct, frozen=True):
    """A tool, for native function calling."""

    name: str
    description: str
    parameters: dict[str, Any]  # JSON Schema


class Message(Struct, frozen=True):
    role: Literal["user", "model"]
    text: str
    calls: tuple[NativeCall, ...] = ()
    results: tuple[str, ...] = ()  # one for each call of the message before
    images: tuple[Image, ...] = ()  # in the user's messages only


class Prompt(Struct, frozen=True):
    """Messages alternate, and the first and the last are the user's."""

    system: str
    messages: list[Message]
    tools: tuple[Declaration, ...] = ()
    schema: dict[str, Any] | None = None  # of JSON that the reply is held to, where the provider can

    @property
    def images(self) -> list[Image]:
        return [image for message in self.messages for image in message.images]


class Reply(Struct, frozen=True):
    """Never empty: it has text, calls or both."""

    text: str
    calls: tuple[NativeCall, ...] = ()
    cut_short: bool = False  # it ran into the limit on output


class Listener(Protocol):
    """Hears a reply as it streams."""

    def feed(self, text: str) -> bool:
        """Take the next piece. False means that the rest is not wanted."""

    def restart(self) -> None:
        """Forget what was fed: it proved to be thought, or the reply broke off."""


def estimate_tokens(text: str) -> int:
    """On the high side for prose and code. A digit is a token of its own in Gemma's vocabulary."""
    data = text.encode(errors="replace")
    digits = len(data) - len(data.translate(None, b"0123456789"))
    return (len(data) - digits) // 3 + digits + 1
