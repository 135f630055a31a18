"""What a folder holds."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from .shapes import counted, in_forms, shape

NOT_ENTERED = (".git", ".hg", ".venv", "node_modules", "__pycache__", ".mypy_cache", ".ruff_cache", ".tox")
_KINDS = 10
_ROTATED_OR_PACKED = re.compile(r"\.[A-Za-z]\w*(\.\d+|(\.\d+)?\.(gz|bz2|xz|zst))$")


def walk(folder: str, recursive: bool, is_hidden: Callable[[str], bool]) -> Iterator[str]:
    """Shallowest first, in order of name. A folder's path ends in "/". Links are listed but not followed."""
    folders = [folder]
    for current in folders:
        try:
            with os.scandir(current) as found:
                entries = sorted(found, key=lambda entry: entry.name)
        except OSError:
            if current is folder:
                raise
            continue
        for entry in entries:
            if not is_hidden(entry.path):
                is_folder = entry.is_dir(follow_symlinks=False)
                yield entry.path + "/" * is_folder
                if recursive and is_folder and entry.name not in NOT_ENTERED:
                    folders.append(entry.path)


def _parted(name: str) -> tuple[str, str]:
    """A rotated or packed file keeps what it is: `app.log.2.gz` ends in `.log.N.gz`."""
    if found := _ROTATED_OR_PACKED.search(name, 1):
        return name[: found.start()], re.sub(r"\.\d+\b", ".N", found[0])
    return os.path.splitext(name)


def by_kind(paths: list[str]) -> list[str]:
    """A line for each extension, with the shapes of the names that have it."""
    stems: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        stem, ending = _parted(os.path.basename(path))
        stems["folders" if path.endswith("/") else ending or "no extension"].append(stem)
    kinds = sorted(stems, key=lambda kind: -len(stems[kind]))
    lines = []
    for kind in kinds[:_KINDS]:
        forms = in_forms(stems[kind])
        common = Counter(forms).most_common(3)
        shapes = ", ".join(f"{shape(stems[kind][forms.index(form)])} ×{times:,}" for form, times in common)
        lines.append(f"{kind}: {len(forms):,}" + f", named like {shapes}" * ("9" in shapes))
    others = sum(len(stems[kind]) for kind in kinds[_KINDS:])
    return lines + [f"{counted(len(kinds) - _KINDS, 'other kind')}: {others:,}"] * bool(others)
