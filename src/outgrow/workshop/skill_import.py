"""Takes in a plain Agent Skill: its folder is copied to the home, and nothing in it is run."""

import os
import shutil
import tempfile
from pathlib import Path

from outgrow import files, limits
from outgrow.errors import OutgrowError
from outgrow.library import skills
from outgrow.text import counted, one_line
from outgrow.tools.result import ToolResult
from outgrow.tools.toolbox import Toolbox
from outgrow.workspace.key_files import is_secret_name

_LITTER = (".git", "__pycache__")


def import_skill(folder: Path, toolbox: Toolbox) -> ToolResult:
    folder = folder.resolve()
    names, left_out = _contents(folder)
    if skills.CARD not in names:
        raise OutgrowError(f"its {skills.CARD} is a link that leads out of it.")
    target = toolbox.skills.kept_in / skills.read_header(folder).name
    if not target.exists():
        with files.writing(target), tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
            for name in names:
                (copy := Path(scratch, "skill", name)).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(folder / name, copy)
                copy.chmod(0o755 if (folder / name).stat().st_mode & 0o100 else 0o644)
            Path(scratch, "skill").rename(target)
        said = (
            f"Imported the skill {target.name} to {target}: {counted(len(names), 'file')}, none of them run."
        )
    elif _contents(target)[0] == names and all(_is_same(folder / name, target / name) for name in names):
        said = f"The skill {target.name} is in the library already."
    else:
        raise OutgrowError(f"{target} holds another skill of that name.", "Delete that folder to replace it.")
    note = f" Left out, as secrets or links: {one_line(', '.join(left_out), 300)}" * bool(left_out)
    tools = (skill.tool for skill in toolbox.skills.all().values() if skill.folder == target.resolve())
    return ToolResult(said + note, tools=tuple(tools))


def _contents(folder: Path) -> tuple[list[str], list[str]]:
    """The files to copy, and those not to: a link could bring one of the user's own files along."""
    names, left_out, size = [], [], 0
    for parent, folders, found in os.walk(folder):
        skipped = [name for name in folders if is_secret_name(name) or Path(parent, name).is_symlink()]
        folders[:] = [name for name in folders if name not in (*_LITTER, *skipped)]
        left_out += skipped
        for path in (Path(parent, name) for name in found):
            real = Path(os.path.realpath(path))
            inside = real.is_file() and real.is_relative_to(folder)
            if inside and not any(map(is_secret_name, (path.name, *real.relative_to(folder).parts))):
                names.append(str(path.relative_to(folder)))
                size += real.stat().st_size
            else:
                left_out.append(path.name)
            if len(names) > limits.SKILL_FILES or size > limits.SKILL_SIZE:
                most = f"{limits.SKILL_FILES:,} files or {limits.SKILL_SIZE:,} bytes"
                raise OutgrowError(f"it has more than {most}.", "Put it in ~/.agents/skills instead.")
    return sorted(names), sorted(left_out)


def _is_same(one: Path, other: Path) -> bool:
    return one.read_bytes() == other.read_bytes()
