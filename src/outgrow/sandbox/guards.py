"""Keeps protected files as they are while a call may write in the workspace."""

import os
import stat
from collections.abc import Iterable, Iterator

from outgrow.sandbox import system
from outgrow.sandbox.layout import Mode
from outgrow.workspace.places import outermost, parent, resolve, spread, within
from outgrow.workspace.policy import GIT_CONTROLS


def git_controls(repositories: Iterable[str]) -> Iterator[str]:
    for repository in repositories:
        if os.path.islink(repository) or not os.path.isdir(repository):
            yield repository  # it says where the real one is
        if os.path.isdir(repository):
            yield from (f"{os.path.realpath(repository)}/{name}" for name in GIT_CONTROLS)


def open_workspace(
    workspace: str, protected: list[str], masks: dict[str, Mode]
) -> tuple[dict[str, Mode], list[str]]:
    """The mounts that leave all else writable, and the places that no mount can protect, for a `Watch`."""
    writable = spread([workspace])
    if workspace == "/":
        writable = [folder for folder in writable if folder not in (*system.FOLDERS, "/etc")]
    targets = resolve(filter(os.path.islink, protected)).values()
    places = outermost(place for place in (*protected, *targets) if within(place, writable))
    places = [place for place in places if not within(parent(place), masks)]
    mounts: dict[str, Mode] = dict.fromkeys(writable, "write")
    watched = []
    for place in places:
        if os.path.islink(place) or not os.path.exists(place):
            watched.append(place)
        else:
            mounts[place] = "read"
        # A mount point cannot be renamed, so pin the folders that give the place its name.
        top = max(place.rpartition("/.git/")[0], workspace, key=len)
        while len(place := parent(place)) > len(top):
            if os.path.isdir(place) and not os.path.islink(place):
                mounts[place] = "write"
    return mounts | masks, watched


class Watch:
    """For places that are missing, or are links. Made before a call, and asked once it has ended."""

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
    for name in place.split("/")[1:]:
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
