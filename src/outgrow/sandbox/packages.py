"""A tool's packages: wheels from the index, pinned, in a folder named for the pins."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from outgrow import files, limits, text
from outgrow.errors import OutgrowError
from outgrow.keys import MODEL_KEYS
from outgrow.paths import Home

# To uv, a name with such an ending is a path.
_ARCHIVE = re.compile(r"\.(whl|zip|tar|gz|tgz|bz2|tbz|xz|txz|lz|tlz|lzma|zst)\b", re.IGNORECASE)


class Installed(Struct, frozen=True):
    requires: tuple[str, ...] = ()
    pins: tuple[str, ...] = ()

    def has(self, requirement: str) -> bool:
        return requirement in self.requires or requirement.lower() in map(_name, self.pins)


def is_plain(requirement: str) -> bool:
    """A name with optional extras and versions: no URL, path, marker or option."""
    from packaging.requirements import InvalidRequirement, Requirement

    if len(requirement) > limits.REQUIREMENT_CHARS or _ARCHIVE.search(requirement):
        return False
    try:
        read = Requirement(requirement.strip())
    except InvalidRequirement:
        return False
    # After === any text may follow.
    return not read.url and not read.marker and all(each.operator != "===" for each in read.specifier)


def check(requirements: Iterable[str]) -> None:
    for requirement in requirements:
        if not is_plain(requirement):
            raise OutgrowError(
                f"{text.one_line(requirement, limits.REQUIREMENT_CHARS)!r} is not a plain package name.",
                "Name packages as in requests or pandas[excel]>=2: no URLs, paths or options.",
            )


def merged(earlier: Iterable[str], later: Iterable[str]) -> tuple[str, ...]:
    """One requirement for each package, the later winning. What Python itself has is left out."""
    wanted = (each for each in (*earlier, *later) if each not in sys.stdlib_module_names)
    return tuple({_name(each): each for each in wanted}.values())


def for_scripts(home: Home) -> Installed:
    return files.read_record(home.state / "script-packages.json", Installed, Installed())


def install_for_scripts(home: Home, requirements: Sequence[str]) -> tuple[str, ...]:
    with files.locked(home.lock("script-packages")):
        requires = merged(for_scripts(home).requires, requirements)
        installed = Installed(requires, install(home, requires))
        files.write_atomically(home.state / "script-packages.json", files.pretty_json(installed))
    return installed.pins


def install(home: Home, requirements: Sequence[str]) -> tuple[str, ...]:
    """Install these and all that they need, and return the exact pins."""
    if not requirements:
        return ()
    resolved = _uv(requirements, "compile", "-", "--no-header", "--no-annotate")
    pins = tuple(sorted(line.strip() for line in resolved.splitlines() if line.strip()))
    folder(home, pins)
    return pins


def folder(home: Home, pins: Sequence[str]) -> Path:
    """Where these pins are installed for this Python, installing them first if need be."""
    import shutil

    target = _place(home, pins)
    if target.is_dir():
        return target
    with files.locked(home.lock("packages")), files.writing(target):
        if not target.is_dir():
            draft = target.with_name("draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            if pins:
                # Copied, not linked: a project's environment that shares uv's cache is writable.
                options = ("--no-deps", "--link-mode=copy", "--compile-bytecode", f"--target={draft}")
                _uv(pins, "install", "-r", "-", *options)
            draft.rename(target)
    return target


def remove(home: Home, pins: Sequence[str]) -> None:
    import shutil

    with files.locked(home.lock("packages")):
        draft = _place(home, pins).with_name("draft")
        shutil.rmtree(draft, ignore_errors=True)
        with suppress(FileNotFoundError):  # renamed first: half a folder must never pass for a whole one
            shutil.rmtree(_place(home, pins).rename(draft))


def _place(home: Home, pins: Sequence[str]) -> Path:
    import hashlib

    identity = "\n".join([str(sys.implementation.cache_tag), os.uname().machine, *sorted(pins)])
    return home.state / "packages" / hashlib.sha256(identity.encode()).hexdigest()[:20]


def _name(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement.strip())[0]).lower()


def _uv(requirements: Sequence[str], *arguments: str) -> str:
    import subprocess
    import tempfile

    from uv import find_uv_bin

    check(requirements)
    command = [find_uv_bin(), "pip", *arguments, "--only-binary=:all:", f"--python={sys.executable}"]
    environment = {name: value for name, value in os.environ.items() if name not in MODEL_KEYS}
    problem = f"it took more than {limits.INSTALL_TIME} s"
    # An empty project stops uv's search for settings, so only the user's and the system's apply.
    with tempfile.TemporaryDirectory() as empty:
        Path(empty, "uv.toml").touch()
        try:
            done = subprocess.run(
                [*command, "--quiet", "--color=never"],
                input="\n".join(requirements),
                capture_output=True,
                text=True,
                cwd=empty,
                env=environment,
                timeout=limits.INSTALL_TIME,
                check=False,
            )
            if done.returncode == 0:
                return done.stdout
            problem = text.one_line(done.stderr, 600)
        except subprocess.TimeoutExpired:
            pass
    raise OutgrowError(
        f"Cannot install {', '.join(requirements)}: {problem}",
        "Check the names and the network. Only packages that have wheels can be installed.",
    )
