import json
import os
import re
import signal
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress


def tool_func(command: str) -> int:
    """The exit code. The shell's exit ends the wait, not its output's: `server &` keeps that open."""
    hidden = json.loads(os.environ.pop("OUTGROW_HIDDEN", "[]"))
    os.environ["PYTHONUNBUFFERED"] = "1"  # or a script would show nothing until it ends
    ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
    with ExitStack() as afterwards:
        if settings := os.environ.pop("OUTGROW_GIT", ""):
            afterwards.enter_context(_git_configured(*json.loads(settings)))
            afterwards.enter_context(_kept_from_git(hidden, command))
        shell = os.posix_spawn("/bin/bash", ["bash", "-c", command], os.environ, setsigdef=ignored_by_python)
        code = os.waitstatus_to_exitcode(os.waitpid(shell, 0)[1])
    return code if code >= 0 else 128 - code


@contextmanager
def _git_configured(settings: dict[str, str], texts: dict[str, str]) -> Iterator[None]:
    """As global settings, so that a repository's own come first."""

    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n") + '"'

    lines = []
    for key, value in (settings | {key: _saved(f"own.{key}", text) for key, text in texts.items()}).items():
        section, *middle, name = key.split(".")
        heading = f"{section} {quoted('.'.join(middle))}" if middle else section
        lines.append(f"[{heading}]\n{name} = {quoted(value)}\n")
    path = os.environ["GIT_CONFIG_GLOBAL"] = _saved("own.gitconfig", "".join(lines))
    os.utime(path, (0, 0))
    yield
    if os.path.exists(path) and os.path.getmtime(path):
        print("[git's global settings changed for this command only. run_on_machine can change the user's]")


def _saved(name: str, text: str) -> str:
    with open(f"/dev/shm/.{name}", "w", errors="surrogateescape") as file:
        file.write(text)
    return file.name


@contextmanager
def _kept_from_git(hidden: list[str], command: str) -> Iterator[None]:
    """Git cannot read a hidden file, so for this command it takes one as unchanged, or else as ignored."""
    repositories: dict[str, list[str]] = {}
    for path in hidden:
        top = os.path.dirname(path)
        while top != "/" and not os.path.exists(f"{top}/.git"):
            top = os.path.dirname(top)
        top = os.getcwd() if top == "/" else top  # where the command may yet make a repository
        if path.startswith(f"{top}/"):
            repositories.setdefault(top, []).append(os.path.relpath(path, top))
    with ExitStack() as afterwards:
        for top, paths in repositories.items():
            if re.search(r"check-ignore|--ignored|--exclude-standard", command) and (
                exposed := _git(top, "ls-files", "--others", "--exclude-standard", "--", *paths)
            ):
                names = ", ".join(os.fsdecode(exposed).splitlines()[:5])
                afterwards.callback(
                    print, f"[Ignored only here, as hidden. The user's git would add: {names}]"
                )
            if tracked := _listed(top, b"H", *paths):
                afterwards.callback(_unmark, top, tracked, set(_listed(top, b"S")))
                afterwards.callback(_say_if_rewound, top, tracked, _versions(top, tracked))
                afterwards.callback(_say_if_left_behind, top, _present(top, tracked))
                _git(top, "update-index", "--skip-worktree", "--", *tracked)
        if repositories:
            _tell_git([path for paths in repositories.values() for path in paths])
        yield


def _say_if_rewound(top: str, tracked: list[str], before: dict[bytes, bytes]) -> None:
    """As by `git reset`, after which `git add` cannot put a hidden file's changes back."""
    after = _versions(top, tracked).items()
    if names := ", ".join(os.fsdecode(path) for path, version in after if version != before.get(path)):
        print(f"[Git now has another version of what is hidden, and only the user can add theirs: {names}]")


def _say_if_left_behind(top: str, before: set[str]) -> None:
    """As by a plain `mv`, after which git would have to read a hidden file to know it again."""
    gone = before - _present(top, before)
    if gone and (names := ", ".join(_listed(top, b"S", *gone)[:5])):
        print(f"[Git follows what is hidden only through `git mv`. If this was moved, move it back: {names}]")


def _present(top: str, paths: Iterable[str]) -> set[str]:
    return {path for path in paths if os.path.lexists(f"{top}/{path}")}


def _versions(top: str, paths: list[str]) -> dict[bytes, bytes]:
    lines = _git(top, "ls-files", "-zs", "--", *paths).split(b"\0")[:-1]
    return {path: version for version, _, path in (line.partition(b"\t") for line in lines)}


def _unmark(top: str, marked: list[str], users_own: set[str]) -> None:
    """By name, since the command may have moved some of them, or taken them out of the index."""
    names = set(map(os.path.basename, marked))
    ours = [path for path in _listed(top, b"S") if path not in users_own and os.path.basename(path) in names]
    _git(top, "update-index", "--no-skip-worktree", "--", *ours)


def _tell_git(hidden: list[str]) -> None:
    """To ignore them, and to leave what was once committed of them out of diffs and searches."""
    escaped = ("".join(c if c.isalnum() or c == "/" else f"\\{c}" for c in path) for path in hidden)
    patterns = [f"/{pattern}" for pattern in escaped]
    unspaced = (pattern.replace("\\ ", "?") for pattern in patterns)
    settings = {
        "core.excludesFile": patterns,
        "core.attributesFile": [f"{each}{inside} -diff" for each in unspaced for inside in ("", "/**")],
    }
    listed = os.fsdecode(_git(".", "config", "-z", "--path", "--get-regexp", r"^core\..*file$"))
    in_force = dict(setting.partition("\n")[::2] for setting in listed.split("\0"))
    for number, (key, lines) in enumerate(settings.items()):
        # Git reads one file of each kind, so this one takes in the user's.
        with suppress(OSError), open(in_force.get(key.lower(), ""), errors="surrogateescape") as file:
            lines = [file.read(), *lines]
        path = _saved(key, "\n".join(lines))
        os.environ.update({f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": path})
    os.environ["GIT_CONFIG_COUNT"] = str(len(settings))


def _listed(top: str, tag: bytes, *paths: str) -> list[str]:
    lines = _git(top, "ls-files", "-zt", "--", *paths).split(b"\0")
    return [os.fsdecode(line[2:]) for line in lines if line.startswith(tag)]


def _git(top: str, *arguments: str) -> bytes:
    import subprocess

    try:
        return subprocess.run(
            ["git", "--literal-pathspecs", "-C", top, *arguments], capture_output=True, check=False
        ).stdout
    except OSError:
        return b""
