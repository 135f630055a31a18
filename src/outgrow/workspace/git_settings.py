"""What git in the sandbox is told of the user's own settings, which can also hold tokens."""

import os
import re
from contextlib import suppress
from pathlib import Path

from outgrow.workspace import git
from outgrow.workspace.places import within

_FILES = {"core.excludesfile": "ignore", "core.attributesfile": "attributes"}
_FILTER = re.compile(r"filter\.(.+)\.(clean|smudge|process)")
_LFS = re.compile(r"git[- ]lfs (clean|smudge|filter-process)( --skip| --| %f)*")
_REFUSAL = "echo 'This filter is set outside the repository, so only the user can run it.' >&2; false"


def passed_on(program: str, workspace: str) -> tuple[dict[str, str], dict[str, str]]:
    """Settings, and for those that name a file, its text."""
    own = _listed(program, workspace) or _listed(program, "/")  # the repository's may be damaged
    settings = {key: value for key, value in own.items() if re.fullmatch(git.PREFERENCES, key, re.VERBOSE)}
    texts = {}
    folder = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    for key, name in _FILES.items():
        named = os.path.expanduser(own.get(key, f"{folder}/git/{name}"))
        path = Path(git.enclosing(workspace) or workspace, named)
        with suppress(OSError):
            if path.is_file():
                settings[key] = os.path.realpath(path)
                if not _can_be_diverted(path, workspace):
                    texts[key] = os.fsdecode(path.read_bytes())
    return settings | _filters(own), texts


def _listed(program: str, folder: str) -> dict[str, str]:
    """The system's and the user's, with what they include for that folder. To list them runs no hook."""
    import subprocess

    command = [program, "config", "--list", "--null", "--show-scope"]
    try:
        listed = subprocess.check_output(command, cwd=folder, stderr=subprocess.DEVNULL, timeout=10)
    except (OSError, subprocess.SubprocessError):
        return {}
    fields = os.fsdecode(listed).split("\0")
    pairs = zip(fields[::2], fields[1::2], strict=False)
    found = (setting.partition("\n") for scope, setting in pairs if scope in ("system", "global"))
    return {key: value if has_value else "true" for key, has_value, value in found}


def _filters(own: dict[str, str]) -> dict[str, str]:
    """Any command but Git LFS's may hold a password. It fails instead, so nothing is committed unfiltered."""
    found: dict[str, str] = {}
    for name in {match[1] for key, value in own.items() if value and (match := _FILTER.fullmatch(key))}:
        commands = {step: own.get(f"filter.{name}.{step}", "") for step in ("clean", "smudge", "process")}
        if all(map(_LFS.fullmatch, filter(None, commands.values()))):
            steps = {step: command for step, command in commands.items() if command}
        else:
            steps = {step: _REFUSAL for step in ("clean", "smudge") if commands[step] or commands["process"]}
        steps = {"clean": "cat", "smudge": "cat", "required": "true"} | steps
        found |= {f"filter.{name}.{step}": value for step, value in steps.items()}
    return found


def _can_be_diverted(path: Path, workspace: str) -> bool:
    """Whether a link that a tool could have made leads to it. The sandbox then reads it, if it may."""
    return any(
        within(os.path.realpath(link.parent), [workspace])
        or _can_be_diverted(link.parent / link.readlink(), workspace)
        for link in filter(os.path.islink, (path, *path.parents))
    )
