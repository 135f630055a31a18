"""The project that a workspace is part of: its repository, or else the folder itself."""

import os
import stat
from pathlib import Path

from outgrow.workspace.places import entries, parent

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


def instruction_files(workspace: Path) -> list[Path]:
    """Each AGENTS.md that holds in the workspace, the nearest first."""
    return [path for folder in folders_of(workspace) if os.path.isfile(path := folder / INSTRUCTIONS)]


def linked_instructions(workspace: Path, skills: Path) -> set[str]:
    """Where instructions and skills really lie, if a link leads there. `skills` holds the user's own."""
    folders = folders_of(workspace)
    shelves = [str(skills), os.path.expanduser(f"~/{SKILLS[0]}")]
    shelves += (f"{folder}/{name}" for folder in folders for name in SKILLS)
    each = [skill for shelf in shelves for skill in entries(shelf)]
    named = (*(f"{f}/{INSTRUCTIONS}" for f in folders), *shelves, *each, *(f"{s}/SKILL.md" for s in each))
    return set(map(os.path.realpath, filter(os.path.islink, (*named, *map(parent, shelves[1:])))))


def project_of(workspace: Path) -> Path:
    """The worktrees of one repository are one project."""
    top = folders_of(workspace)[-1]
    if os.path.isfile(top / ".git"):
        from outgrow.workspace.git import shared_folder

        return Path(shared_folder(str(top)).removesuffix("/.git") or top)
    return top if _is_repository(top) else workspace


def _is_repository(folder: Path) -> bool:
    return os.path.exists(folder / ".git")


def _is_own(folder: Path) -> bool:
    try:
        status = folder.stat()
    except OSError:
        return False
    return status.st_uid == os.getuid() and not status.st_mode & stat.S_IWOTH
