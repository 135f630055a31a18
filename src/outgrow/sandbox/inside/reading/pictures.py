"""Pictures in a format and size that every model takes."""

import io
from collections.abc import Iterator
from typing import Any

from .. import libraries
from .sources import signature


def sendable(value: Any, side: int) -> bytes | None:
    """Image bytes, a PIL image or a matplotlib figure as PNG, JPEG or WebP, at most `side` pixels a side."""
    classes = {f"{kind.__module__}.{kind.__name__}" for kind in type(value).__mro__}
    if "matplotlib.figure.Figure" in classes:
        value.savefig(drawn := io.BytesIO(), format="png", bbox_inches="tight")
        value = drawn.getvalue()
    if "PIL.Image.Image" in classes:
        return _encoded(value, side)
    if not isinstance(value, bytes | bytearray) or signature(bytes(value[:16])) != "image":
        return None
    picture = decoded(value)
    fits = max(picture.size) <= side and len(value) <= side * side
    if fits and picture.format in ("PNG", "JPEG", "WEBP") and not picture.getexif():
        picture.load()  # a provider would refuse the whole request for a damaged one
        return bytes(value)
    picture.draft(None, (side, side))
    return _encoded(picture, side)


def decoded(content: bytes | bytearray) -> Any:
    with libraries.borrowed():
        from PIL import Image

        return Image.open(io.BytesIO(content))


def frames(picture: Any) -> Iterator[Any]:
    for number in range(picture.n_frames):
        picture.seek(number)
        yield picture


def _encoded(picture: Any, side: int) -> bytes:
    from PIL import ImageOps  # a picture exists, so its package is loaded

    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith("I;16"):
        picture = picture.point(lambda level: level / 256)
    picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    picture.thumbnail((side, side))
    picture.save(sharp := io.BytesIO(), "PNG", compress_level=3)
    if sharp.tell() <= side * side // 4:
        return sharp.getvalue()
    picture.convert("RGB").save(small := io.BytesIO(), "JPEG", quality=85)
    return small.getvalue()
