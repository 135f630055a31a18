"""What the stand-in model server records, and the replies and faults that it can be scripted with."""

import json
import struct
import zlib
from dataclasses import dataclass, field

from outgrow.images import Image


@dataclass
class Request:
    """One request for a reply, read the same way whichever API it came through."""

    api: str  # "gemini", "openai" or "ollama"
    model: str
    body: dict
    size: int  # bytes
    headers: dict
    connection: int  # the client's port
    system: str = ""
    messages: list = field(default_factory=list)  # (role, text); a native result is text of the user's
    images: list = field(default_factory=list)  # the bytes of each, in order
    tools: list = field(default_factory=list)  # the names declared for native calls
    status: int = 200  # how it was answered
    delay: float = 0  # and after how many simulated seconds

    @property
    def last(self):
        return self.messages[-1][1]

    @property
    def text(self):
        return "\n".join([self.system, *(text for _, text in self.messages)])


@dataclass
class Call:
    """A native function call. Arguments given as a str go out as they are, on OpenAI's API."""

    name: str
    arguments: dict | str = field(default_factory=dict)

    @property
    def source(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass
class Say:
    """A streamed reply. `end` is stop, length, filtered, blocked, drop, vanish, stall, error or endless,
    or a finish reason in the API's own words."""

    text: str = ""
    calls: tuple = ()
    thought: str = ""
    end: str = "stop"
    pause: float = 0  # before each piece
    message: str = ""  # Gemini's finishMessage


@dataclass
class Refusal:
    """An HTTP error, which each API words in its own way."""

    status: int
    message: str = ""
    kind: str = ""
    delay: int = 0


@dataclass
class Raw:
    """These bytes and no others; `repeat` sends them until the client hangs up."""

    content: bytes
    status: int = 200
    repeat: bool = False


@dataclass
class Late:
    """A reply or a fault that is this long in coming, on the clock of `model_clock.skip_waits`."""

    seconds: float
    reply: object


def picture(red=255):
    """A real PNG, of one colour."""

    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = b"IHDR" + struct.pack(">IIBBBBB", 32, 32, 8, 2, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress((b"\0" + bytes([red, 0, 0]) * 32) * 32)
    return Image("png", b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (header, pixels, b"IEND"))))


def call(name, /, **arguments):
    return Call(name, arguments)


def per_minute_429(delay=0):
    return Refusal(429, kind="minute", delay=delay)


def daily_429():
    return Refusal(429, kind="day", delay=26)


def no_quota_429():
    return Refusal(429, kind="zero", delay=26)


def retired():
    return Refusal(404, kind="retired")


def not_found():
    return Refusal(404, kind="unknown")


def not_found_for_once():
    return Refusal(404, kind="mislaid")


def wrong_location():
    return Refusal(400, kind="location")


def malformed_call(text=""):
    return Say(end="MALFORMED_FUNCTION_CALL", message=f"Malformed function call: {text}")


def server_error(status=500):
    busy = "This model is currently experiencing high demand. Please try again later."
    return Refusal(status, busy if status == 503 else "An internal error has occurred.")


def dropped(text="Half a rep"):
    """The connection is cut after this text."""
    return Say(text, end="drop")


def unfinished(text="Half a rep"):
    """The response ends properly, but no event says that the reply has."""
    return Say(text, end="vanish")


def error_in_stream(text="Half a rep"):
    return Say(text, end="error")


def stall(text=""):
    """Silence after this text, until the client hangs up."""
    return Say(text, end="stall")


def endless(text="again ", pause=0.01):
    return Say(text, end="endless", pause=pause)


def empty():
    return Say()


def only_thoughts(end="stop"):
    return Say(thought="Let me think about that.", end=end)


def cut_short(text):
    return Say(text, end="length")


def blocked():
    return Say(end="blocked")
