"""What is known about particular models. Any other is used as it is, with no pacing and no price."""

from msgspec import Struct

LOCAL_MODEL = "ollama:gemma4:e4b-it-qat"


class Facts(Struct, frozen=True):
    input_price: float = 0  # dollars a million tokens, on a paid key
    output_price: float = 0
    requests_a_minute: int = 0  # on a free key
    tokens_a_minute: int = 0  # input tokens, on a free key
    paced: bool = False  # paying does not raise tokens_a_minute, so every key is held to it
    thinking: str = ""  # the level to ask for; one that a model lacks is an error
    sees: bool | None = None  # whether it takes images

    def cost(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * self.input_price + output_tokens * self.output_price) / 1e6


_UNKNOWN = Facts()
_GEMMA = Facts(requests_a_minute=30, tokens_a_minute=16_000, paced=True, thinking="minimal", sees=True)
_FLASH_LITE = Facts(0.30, 2.50, requests_a_minute=15, tokens_a_minute=250_000, sees=True)
_FLASH = Facts(1.50, 7.50, requests_a_minute=5, tokens_a_minute=250_000, thinking="low", sees=True)
_KNOWN = {
    "gemma-4-26b-a4b-it": _GEMMA,
    "gemma-4-31b-it": _GEMMA,
    "gemini-3.5-flash-lite": _FLASH_LITE,
    "gemini-2.5-flash": _FLASH_LITE,  # retired: where it still answers, Flash-Lite does
    "gemini-3.8-flash": _FLASH,
}


def facts(model: str) -> Facts:
    return _KNOWN.get(model.removeprefix("models/"), _UNKNOWN)
