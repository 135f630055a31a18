"""What the agent asks of this package, with answers that JSON can carry out of the sandbox."""

from base64 import b64encode
from typing import Any

from .sources import Unreadable, opened


def look(what: str, path: str, *args: Any, scan: int, **room: Any) -> dict[str, Any]:
    """A "page" or a "preview" of a file."""
    try:
        with opened(path, scan) as source:
            if what == "page":
                from .pages import page

                text, pictures = page(source, *args, **room)
            else:
                from .previews import preview

                text, pictures = preview(source, *args, **room)
    except Unreadable as error:
        return {"error": str(error)}
    return {"text": text, "pictures": [b64encode(picture).decode() for picture in pictures]}


def find(pattern: str, path: str, *args: Any) -> dict[str, Any]:
    from .search import search

    try:
        hits, failed, ignored, timed_out = search(pattern, path, *args)
    except Unreadable as error:
        return {"error": str(error)}
    except ValueError as error:
        return {"error": str(error), "kind": "arguments"}
    return {"hits": hits, "skipped": failed + [(name, "") for name in ignored], "timed_out": timed_out}
