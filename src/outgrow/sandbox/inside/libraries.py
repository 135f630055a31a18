"""outgrow's own packages, which are in every sandbox but on no tool's path."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

FOLDER = "/sandbox/libraries"


@contextmanager
def borrowed() -> Iterator[None]:
    """For the imports of our own code. Outside a sandbox they are on the path already."""
    before = sys.path[:]
    if os.path.isdir(FOLDER):
        sys.path += [f"{FOLDER}/{name}" for name in sorted(os.listdir(FOLDER))]
    try:
        yield
    finally:
        sys.path[:] = before
