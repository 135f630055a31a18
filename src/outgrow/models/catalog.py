"""What is known about particular models. Any other is used as it is, with no pacing and no price."""

from msgspec import Struct
from msgspec.structs import replace

from outgrow.events import Role

LOCAL_MODEL = "ollama:gemma4:e4b-it-qat"
_LEVELS = ("minimal", "low", "medium", "high")
# The orchestrator is waited for at every step. Google advises medium or more for writing code.
_THINKING: dict[Role, str] = {
    "orchestrator": "minimal",
    "coder": "medium",
    "tester": "medium",
    "reflector": "low",
}


class Facts(Struct, frozen=True):
    input_price: float = 0  # dollars a million tokens, on a paid key
    output_price: float = 0
    requests_a_minute: int = 0  # on a free key
    tokens_a_minute: int = 0  # input tokens, on a free key
    paced: bool = False  # paying does not raise tokens_a_minute, so every key is held to it
    levels: tuple[str, ...] = ()  # of thinking, lowest first; asking for another is an error
    quick: bool = False  # when it is well, its reply begins within seconds
    sees: bool | None = None  # whether it takes images

    def cost(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * self.input_price + output_tokens * self.output_price) / 1e6

    def thinking(self, role: Role) -> str:
        """Its highest level that is not above the role's, else its lowest. Empty where none is known."""
        allowed = _LEVELS[: _LEVELS.index(_THINKING[role]) + 1]
        return next((level for level in reversed(self.levels) if level in allowed), "".join(self.levels[:1]))


_UNKNOWN = Facts()
_GEMMA = Facts(0, 0, 30, 16_000, paced=True, levels=("minimal", "high"), quick=True, sees=True)
_FLASH_LITE = Facts(0.30, 2.50, 15, 250_000, levels=_LEVELS, quick=True, sees=True)
_KNOWN = {
    "gemma-4-26b-a4b-it": _GEMMA,
    "gemma-4-31b-it": _GEMMA,
    "gemini-3.5-flash-lite": _FLASH_LITE,
    "gemini-3.1-flash-lite": replace(_FLASH_LITE, input_price=0.25, output_price=1.50),
    # Retired: where it still answers, Flash-Lite does. The model of that name took no level.
    "gemini-2.5-flash": replace(_FLASH_LITE, levels=(), quick=False),
    "gemini-3.8-flash": Facts(1.50, 7.50, 5, 250_000, levels=_LEVELS[1:], quick=True, sees=True),
}


def facts(model: str) -> Facts:
    return _KNOWN.get(model.removeprefix("models/"), _UNKNOWN)
