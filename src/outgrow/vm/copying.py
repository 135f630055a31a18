"""Copying work into the guest and results out. No folder is ever shared."""

import mmap
import os
import shlex
import tarfile
import tempfile
from pathlib import Path, PurePosixPath

from outgrow import config, files, limits
from outgrow.errors import OutgrowError
from outgrow.keys import MODEL_KEYS, Keys
from outgrow.paths import Home
from outgrow.vm import archive, record
from outgrow.vm.ssh import HOME, Ssh
from outgrow.workspace.policy import Policy


def put(ssh: Ssh, source: Path, home: Home) -> tuple[str, list[str]]:
    """Where it now is in the guest, and what was left out as secret."""
    source = source.resolve()
    policy, keys = Policy(home, source if source.is_dir() else source.parent), Keys(home)
    policy.hide(config.load(home).hidden)
    secrets = [os.fsencode(key) for key in map(keys.get, MODEL_KEYS) if len(key) >= limits.SHORTEST_MASKED]
    left_out: list[str] = []

    def unless_secret(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        path = source.parent / member.name
        has_content = member.isfile() and member.size > 0
        if (
            policy.hidden(path)
            or (member.islnk() and member.linkname in left_out)
            or (has_content and _holds(path, secrets))
        ):
            left_out.append(member.name)
            return None
        return member

    target = f"work/{source.name}"
    if not source.name or policy.hidden(source):
        raise OutgrowError(f"{source} holds secrets, so it stays on the host.")
    if ssh.run(f"if [ -e {shlex.quote(f'{HOME}/{target}')} ]; then echo taken; fi"):
        raise OutgrowError(
            f"The guest already has {target}, which is left as it is.",
            f"Remove it first: outgrow vm shell rm -r {shlex.quote(target)}",
        )
    with tempfile.TemporaryFile(dir=record.folder()) as file:
        try:
            with tarfile.open(fileobj=file, mode="w", format=tarfile.GNU_FORMAT) as packed:
                packed.add(source, source.name, filter=unless_secret)
        except OSError as error:
            raise OutgrowError(f"Cannot copy {error.filename or source}: {error.strerror}.") from None
        if source.name in left_out:
            raise OutgrowError(f"{source} holds a model's key, so it stays on the host.")
        file.seek(0)
        ssh.run(f"mkdir -p {HOME}/work && tar -x -C {HOME}/work", stdin=file)
    return target, left_out


def get(ssh: Ssh, source: str, target: Path) -> list[str]:
    """Copy to a place that does not exist yet, whole or not at all. Returns what was left out.

    That is all but plain files and folders; and .git, whose settings a shell's prompt alone can run.
    """
    if os.path.lexists(target):
        raise OutgrowError(
            f"{target} exists, and nothing from the guest replaces a file.", "Name a new place."
        )
    inside = PurePosixPath(os.path.normpath(PurePosixPath(HOME, source)))
    script = f"cd {shlex.quote(str(inside.parent))} && {archive.COMMAND} {shlex.quote(f'./{inside.name}')}"
    left_out: dict[str, None] = {}
    with tempfile.TemporaryFile(dir=record.folder()) as file:
        if not ssh.download(script, file, limits.COPIED_SIZE):
            raise OutgrowError(
                f"Cannot read {inside} in the guest.", "`outgrow vm shell ls work` lists the work."
            )
        members = archive.members(file)
        with (
            files.writing(target),
            tempfile.TemporaryDirectory(dir=target.parent, prefix=".outgrow-") as draft,
        ):
            for member in members:
                folded = [part.lower() for part in member.path.parts]
                if ".git" in folded:
                    left_out["/".join(member.path.parts[: folded.index(".git") + 1])] = None
                elif member.kind == "other":
                    left_out[str(member.path)] = None
                elif member.kind == "folder":
                    Path(draft, member.path).mkdir(exist_ok=True)
                else:
                    Path(draft, member.path).touch(0o777 if member.executable else 0o666, exist_ok=False)
                    with Path(draft, member.path).open("wb") as copy:
                        copy.writelines(archive.content(file, member))
            if not inside.name or not Path(draft, inside.name).exists():
                raise OutgrowError(f"{inside} is not a plain file or folder.")
            Path(draft, inside.name).rename(target)
    return list(left_out)


def _holds(path: Path, secrets: list[bytes]) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        return any(content.find(secret) >= 0 for secret in secrets)
