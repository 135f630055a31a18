"""The project that a workspace is part of: its repository, or else the folder itself."""

import os
import stat
from pathlib import Path

INSTRUCTIONS = "AGENTS.md"
SKILLS = (".agents/skills", ".claude/skills")


def folders_of(workspace: Path) -> list[Path]:
    """The workspace, then each folder above it whose rules and instructions hold there too.

    They end at the top of the repository, below the user's home, and before any that others can write to.
    """
    folders, home = [workspace], os.path.realpath(os.path.expanduser("~"))
    for folder in workspace.parents[:-1]:
        if _is_repository(folders[-1]) or home in (str(folder), str(workspace)) or not _is_own(folder):
            break
        folders.append(folder)
    return folders


def project_of(workspace: Path) -> Path:
    top = folders_of(workspace)[-1]
    return top if _is_repository(top) else workspace


def _is_repository(folder: Path) -> bool:
    return os.path.exists(folder / ".git")


def _is_own(folder: Path) -> bool:
    try:
        status = folder.stat()
    except OSError:
        return False
    return status.st_uid == os.getuid() and not status.st_mode & stat.S_IWOTH
