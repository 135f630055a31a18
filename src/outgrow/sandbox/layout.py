"""A sandbox's file system as a value, and bubblewrap's words for it."""

import os
import sys
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from outgrow.sandbox.inside.libraries import FOLDER
from outgrow.workspace.places import within

# "empty" masks a folder and "closed" a file; "scratch" is private, and cleared after every call.
Mode = Literal["read", "write", "empty", "closed", "scratch"]

HOME = "/sandbox/home"
CODE = "/sandbox/code"
INSIDE = os.path.join(os.path.dirname(__file__), "inside")


class Layout(Struct, frozen=True):
    """Two tasks with equal layouts can share a worker."""

    arguments: tuple[str, ...]
    mounts: tuple[tuple[str, Mode], ...]  # outermost first
    home: str
    shortcuts: tuple[tuple[str, str], ...]  # links in the private home
    staging: bool  # each call attaches overlays
    pytest: bool

    def mode(self, path: str) -> Mode | None:
        return next((mode for folder, mode in reversed(self.mounts) if within(path, [folder])), None)


def build(
    mounts: Mapping[str, Mode],
    links: Mapping[str, str],
    directory: str,
    *,
    home: str = HOME,
    shortcuts: Mapping[str, str] = {},
    staging: bool = False,
    pytest: bool = False,
) -> Layout:
    modes: dict[str, Mode] = {"/tmp": "scratch", "/dev/shm": "scratch", HOME: "scratch", **mounts}
    sources = {f"{CODE}/inside": INSIDE} | {f"{FOLDER}/{n}": path for n, path in enumerate(_libraries())}
    modes |= dict.fromkeys(sources, "read")
    # The folders that lead to a mount in one of these are not scratch: a write there is refused, not lost.
    for scratch in (folder for folder in ("/tmp", "/dev/shm") if modes[folder] == "scratch"):
        for path in [*modes, *links]:
            first, deeper, _ = path.removeprefix(f"{scratch}/").partition("/")
            if first and deeper:
                modes.setdefault(f"{scratch}/{first}", "empty")
    ordered = tuple(sorted(modes.items(), key=lambda mount: mount[0].split("/")))
    arguments = ["--proc", "/proc", "--dev", "/dev"]
    for path, mode in ordered:
        if mode in ("empty", "scratch"):
            arguments += ["--tmpfs", path]
        else:
            source = os.devnull if mode == "closed" else sources.get(path, path)
            arguments += ["--bind" if mode == "write" else "--ro-bind", source, path]
    for path, real in links.items():
        arguments += ["--symlink", real, path]
    for path in ("/proc", "/dev", "/", *(path for path, mode in ordered if mode == "empty")):
        arguments += ["--remount-ro", path]
    temporary = "/tmp" if modes["/tmp"] == "scratch" else "/dev/shm"
    arguments += ["--setenv", "HOME", home, "--setenv", "TMPDIR", temporary, "--chdir", directory]
    return Layout(tuple(arguments), ordered, home, tuple(shortcuts.items()), staging, pytest)


def _libraries() -> list[str]:
    installed = (path for path in sys.path if path.endswith(("/site-packages", "/dist-packages")))
    return [os.path.realpath(path) for path in installed if os.path.isdir(path)]
