import json
import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


def tool_func(command: str) -> int:
    """The exit code. The shell's exit ends the wait, not its output's: `server &` keeps that open."""
    hidden = json.loads(os.environ.pop("OUTGROW_HIDDEN", "[]"))
    ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
    with _kept_from_git(hidden if "git" in command else []):
        shell = os.posix_spawn("/bin/bash", ["bash", "-c", command], os.environ, setsigdef=ignored_by_python)
        code = os.waitstatus_to_exitcode(os.waitpid(shell, 0)[1])
    return code if code >= 0 else 128 - code


@contextmanager
def _kept_from_git(hidden: list[str]) -> Iterator[None]:
    """Git cannot read a hidden file, so for this command it takes one as unchanged, or else as ignored."""
    repositories: dict[str, list[str]] = {}
    for path in hidden:
        top = os.path.dirname(path)
        while top != "/" and not os.path.exists(f"{top}/.git"):
            top = os.path.dirname(top)
        if top != "/":
            repositories.setdefault(top, []).append(os.path.relpath(path, top))
    with ExitStack() as afterwards:
        for top, paths in repositories.items():
            listed = _git(top, "ls-files", "-zt", "--", *paths).split(b"\0")
            if tracked := [os.fsdecode(line[2:]) for line in listed if line.startswith(b"H ")]:
                _git(top, "update-index", "--skip-worktree", "--", *tracked)
                afterwards.callback(_git, top, "update-index", "--no-skip-worktree", "--", *tracked)
        if repositories:
            with open("/dev/shm/.hidden-from-git", "w", errors="surrogateescape") as ignored:
                names = (path for paths in repositories.values() for path in paths)
                ignored.writelines(
                    f"/{''.join(c if c.isalnum() or c == '/' else chr(92) + c for c in name)}\n"
                    for name in names
                )
            os.environ.update(
                GIT_CONFIG_COUNT="1", GIT_CONFIG_KEY_0="core.excludesFile", GIT_CONFIG_VALUE_0=ignored.name
            )
        yield


def _git(top: str, *arguments: str) -> bytes:
    import subprocess

    try:
        return subprocess.run(
            ["git", "--literal-pathspecs", "-C", top, *arguments], capture_output=True, check=False
        ).stdout
    except OSError:
        return b""
