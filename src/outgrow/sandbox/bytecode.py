"""uv installs no bytecode and a sandbox can save none, so there each import would compile its module anew."""

import os
import subprocess
import sys
from functools import cache
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path

from outgrow.sandbox.layout import INSIDE


@cache
def save(folder: str, *libraries: str) -> None:
    """That of one folder of the code that runs inside, and of the libraries that it imports there."""
    if sys.dont_write_bytecode:
        return
    for path in Path(INSIDE, folder).glob("*.py"):
        SourceFileLoader(path.stem, str(path)).get_code(path.stem)
    if uncompiled := ", ".join(filter(_can_be_compiled, libraries)):
        subprocess.run([sys.executable, "-I", "-c", f"import {uncompiled}"], capture_output=True, check=False)


def _can_be_compiled(library: str) -> bool:
    spec = PathFinder.find_spec(library.partition(".")[0])
    if not (spec and spec.origin and spec.cached):
        return False
    return not os.path.exists(spec.cached) and os.access(os.path.dirname(spec.origin), os.W_OK)
