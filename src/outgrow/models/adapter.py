"""What each provider's adapter is given, what it yields, and how it fails."""

import base64
import math
from collections.abc import Generator
from pathlib import Path
from typing import Any, Literal, Protocol

from msgspec import Struct

from outgrow import limits
from outgrow.errors import OutgrowError
from outgrow.events import NativeCall, Role
from outgrow.images import Image
from outgrow.models.messages import Declaration, Prompt

ErrorKind = Literal[
    "passing",  # the service faltered: ask again, and rest the model if that goes on
    "spoiled",  # the reply was of no use: ask again, with `advice`
    "missing",  # not found, which a working model sometimes is once
    "cramped",  # thinking took up the whole output limit: ask again with more room
    "busy",  # a short-term quota: ask again after `delay`
    "gone",  # retired, or spent for the day: not worth asking for `delay`
    "unfit",  # this model will not take this request; another may
    "offline",  # no connection: ask again, then give up on the provider
    "denied",  # none of this provider's models will answer
    "blocked",  # the content was refused, which is not for a fallback to get around
]
GARBLED = (ValueError, TypeError, AttributeError, RecursionError)  # how the SDKs trip over a strange reply
OTHER_MODEL = "Choose another model with --model, or under models in config.json."


class ProviderError(OutgrowError):
    """An attempt that brought no reply. Its text may quote a server, so it is masked before it is shown."""

    def __init__(
        self,
        kind: ErrorKind,
        message: str,
        hint: str = "",
        delay: float = 0,
        status: int = 0,
        advice: str = "",
    ) -> None:
        super().__init__(message, hint)
        self.kind: ErrorKind = kind
        self.delay = delay
        self.status = status  # HTTP's, where the kind was read from it alone
        self.advice = advice  # to the model, since the same prompt would bring the same reply


class Endpoint(Struct, frozen=True):
    """Where a provider is, and the variables that say so."""

    provider: Literal["gemini", "openai", "ollama"]
    url: str
    url_name: str
    key: str
    key_name: str
    env_file: Path

    @property
    def title(self) -> str:
        title = {"gemini": "the Gemini API", "openai": "the OpenAI API", "ollama": "Ollama"}[self.provider]
        # A URL may hold a password.
        return f"{title} at {self.url.rpartition('@')[2]}" if self.url else title

    def refused(self) -> ProviderError:
        problem = f"The key in {self.key_name} was refused" if self.key else f"{self.key_name} is asked for"
        return ProviderError("denied", f"{problem} by {self.title}.", self.key_hint)

    def unreachable(self, cause: BaseException) -> ProviderError:
        if self.provider == "ollama":
            hint = f"Start it with `ollama serve` (https://ollama.com/download), or correct {self.url_name}."
        else:
            hint = f"Check {self.url_name} and the network." if self.url else "Check the network."
        return ProviderError("offline", f"Cannot reach {self.title}: {cause}", hint)

    @property
    def key_hint(self) -> str:
        source = " from https://aistudio.google.com/apikey" if self.provider == "gemini" else ""
        return f"Set {self.key_name} to a key{source}, in the environment or in {self.env_file}."


class Query(Struct, frozen=True):
    model: str  # without the provider's prefix
    prompt: Prompt
    prompt_tokens: int = 0  # an estimate
    reply_tokens: int = limits.REPLY_TOKENS
    seconds: float = limits.MODEL_STALL_TIME  # for the whole reply
    silence: float = math.inf  # how long a hosted model may send nothing, if less than usual
    role: Role = "orchestrator"


class Piece(Struct, frozen=True):
    """One event of a stream. Counts are totals so far, and zero where the server gave none."""

    text: str = ""
    calls: tuple[NativeCall, ...] = ()
    input_tokens: int = 0
    output_tokens: int = 0
    end: Literal["", "stop", "length"] = ""


class Adapter(Protocol):
    def stream(self, query: Query) -> Generator[Piece, None, None]:
        """The reply, without thoughts. Raises ProviderError. Closing the generator hangs up."""

    def check(self, model: str) -> None:
        """Raise ProviderError unless the model can be used."""

    def sees(self, model: str) -> bool | None:
        """Whether the model takes images. None where only sending one tells."""


def broke_off(model: str, cause: object) -> ProviderError:
    return ProviderError("passing", f"The reply from {model} broke off: {cause}", "Try again in a moment.")


def stalled(model: str) -> ProviderError:
    return broke_off(model, "the server fell silent")


def spoiled(model: str, problem: str, advice: str = "") -> ProviderError:
    return ProviderError("spoiled", f"{model} {problem}.", "Try again, or reword the request.", advice=advice)


def gave_up(model: str, reason: str) -> ProviderError:
    """`reason` is in Google's words."""
    advice = {
        "MALFORMED_FUNCTION_CALL": "held an unreadable call. Use the form that you were given.",
        "RECITATION": "was withheld for reciting published text. Write it in your own way.",
    }.get(reason, "was withheld. Write it differently.")
    return spoiled(model, f"gave up its reply ({reason})", f"Your last reply {advice}")


def blocked(model: str, reason: str) -> ProviderError:
    return ProviderError(
        "blocked",
        f"The content filter of {model} blocked the request ({reason}).",
        "Reword it, or type `clear` if the cause lies earlier in the chat.",
    )


def http_error(endpoint: Endpoint, model: str, status: int, said: str) -> ProviderError:
    """What a status means where the provider has nothing more particular to say."""
    if status == 401:
        return endpoint.refused()
    message = f"{model} answered with error {status}: {said}"
    if status in (408, 429, 499) or status >= 500:
        return ProviderError("passing", message, "Try again in a moment.", status=status)
    return ProviderError("unfit", message, OTHER_MODEL, status=status)


def encoded(image: Image) -> str:
    return base64.b64encode(image.content).decode()


def function(tool: Declaration) -> dict[str, Any]:
    """A declaration as OpenAI spells it, and Ollama too."""
    described = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": described}
