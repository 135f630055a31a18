"""All that an MCP tool returned, as one result."""

import base64
import json
import mimetypes
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from mcp import types

from outgrow import limits
from outgrow.images import Image, image_in
from outgrow.tools.result import ToolFailure, ToolResult

Keep = Callable[[bytes, str], Path]  # stores content under a suffix, where tools can open it


def result_of(returned: types.CallToolResult, keep: Keep) -> ToolResult:
    """Structured content is the value. Text that says something else comes beside it."""
    parts = [part for block in returned.content for part in _parts(block, keep)]
    texts = [part for part in parts if isinstance(part, str)]
    text, value, beside = "\n".join(texts), returned.structured_content, ""
    # Servers wrap a value that is no object, as in {"result": "12 pens"}.
    inside = next(iter(value.values())) if isinstance(value, dict) and len(value) == 1 else value
    if value is None or (isinstance(inside, str) and inside == text):
        value = None
    else:
        said = [value, inside, *(inside if isinstance(inside, list) and len(inside) == len(texts) else ())]
        others = [
            each for at, each in enumerate(texts) if not _repeats(each, [*said[:2], *said[2 + at : 3 + at]])
        ]
        text, beside = json.dumps(value, ensure_ascii=False), "\n".join(others)
    if len(text) + len(beside) > limits.TOOL_OUTPUT:
        raise ToolFailure(
            f"It ran, but its result is over the limit of {limits.TOOL_OUTPUT:,} bytes.", "limit"
        )
    images = tuple(part for part in parts if isinstance(part, Image))
    if returned.is_error:
        return ToolResult(f"{beside}\n{text}".strip(), "failed", images=images)
    return ToolResult(text, value=value, images=images, printed=beside)


def known_block(block: Any) -> Any:
    """As it came if the protocol has such a block, and otherwise as a text that holds its JSON."""
    try:
        types.CallToolResult.model_validate({"content": [block]})
    except ValueError:
        return {"type": "text", "text": json.dumps(block, ensure_ascii=False)}
    return block


def _parts(block: types.ContentBlock, keep: Keep) -> list[str | Image]:
    match block:
        case types.TextContent():
            return [block.text]
        case types.ResourceLink():
            about = filter(None, [block.title or block.name, block.mime_type, block.description])
            return [f"[A link to {block.uri}: {', '.join(about)}]"]
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return [f"[{resource.uri}]", resource.text]
        case types.EmbeddedResource(resource=types.BlobResourceContents() as blob):
            return [f"[{blob.uri}]", *_decoded(blob.blob, blob.mime_type, keep)]
        case types.ImageContent() | types.AudioContent():
            return _decoded(block.data, block.mime_type, keep)
    return [block.model_dump_json()]


def _decoded(data: str, mime_type: str | None, keep: Keep) -> list[str | Image]:
    try:
        content = base64.b64decode(data)
    except ValueError:
        return [f"[Content that should be base64, and is not:] {data}"]
    if (image := image_in(content)) and len(content) <= limits.PROMPT_IMAGES_SIZE:
        return [f"[An image, {image.mime_type}]", image]
    if b"\0" not in content:
        with suppress(UnicodeDecodeError):
            return [content.decode()]
    path = keep(content, (mimetypes.guess_extension(mime_type or "") or ".bin")[1:])
    return [f"[{len(content):,} bytes of {mime_type or 'data'}, kept in the file {path}]"]


def _repeats(text: str, values: list[Any]) -> bool:
    with suppress(ValueError, RecursionError):
        return text in values or json.loads(text) in values
    return False
