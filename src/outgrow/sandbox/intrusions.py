"""Protects what cannot be mounted over: a protected file that does not exist yet, or is a link."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path


class Watch:
    """Made before a call that may write, and asked once all its processes have ended."""

    def __init__(self, places: Iterable[str]) -> None:
        self._links = {place: os.readlink(place) if os.path.islink(place) else None for place in places}

    def set_aside(self) -> list[str]:
        """Rename what was put there. It is kept, since the user may have made it at that very moment."""
        moved = []
        for place, link in self._links.items():
            path = _first_obstacle(place)
            if link is not None and path and os.path.islink(path) and os.readlink(path) == link:
                continue
            if path:
                _open_up(os.path.dirname(path))
                os.rename(path, f"{path}.refused-{os.urandom(3).hex()}")
            if link is not None and not os.path.lexists(place):
                _open_up(os.path.dirname(place))
                os.symlink(link, place)
            if path or link is not None:
                moved.append(place)
        return moved


def _first_obstacle(place: str) -> str | None:
    """The place, or a link on the way to it, which must not be followed."""
    path = ""
    for name in Path(place).parts[1:]:
        folder, path = path, f"{path}/{name}"
        if folder and not os.access(folder, os.X_OK):
            _open_up(folder)
        if not os.path.lexists(path):
            return None
        if os.path.islink(path):
            break
        if path != place and not os.path.isdir(path):
            return None
    return path


def _open_up(folder: str) -> None:
    status = os.stat(folder)
    if status.st_uid == os.getuid() and ~status.st_mode & stat.S_IRWXU:
        os.chmod(folder, stat.S_IMODE(status.st_mode) | stat.S_IRWXU)
