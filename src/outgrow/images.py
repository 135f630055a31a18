"""A picture on its way to a model."""

from msgspec import Struct

_SIGNATURES = {"png": (0, b"\x89PNG\r\n\x1a\n"), "jpeg": (0, b"\xff\xd8\xff"), "webp": (8, b"WEBPVP8")}


class Image(Struct, frozen=True):
    format: str  # png, jpeg or webp: those that every provider takes
    content: bytes

    @property
    def mime_type(self) -> str:
        return f"image/{self.format}"


def image_in(content: bytes) -> Image | None:
    formats = (name for name, (at, mark) in _SIGNATURES.items() if content.startswith(mark, at))
    return next((Image(name, content) for name in formats), None)
