"""Putting this very outgrow into the guest: the running code, and the libraries that it runs with.

The host gathers them, with its own package index and cache, so a checkout and an installed copy work alike.
"""

import hashlib
import platform
import re
import sys
import tarfile
import tempfile
from importlib import metadata
from pathlib import Path

from outgrow import paths
from outgrow.errors import OutgrowError
from outgrow.vm import data, host, record
from outgrow.vm.ssh import HOME, Ssh

PREFIX = "/opt/outgrow"
STAMP = f"{PREFIX}/fingerprint"


def fingerprint() -> str:
    digest = hashlib.sha256()
    for name, content in sorted(_own_files().items()):
        digest.update(b"%s\0%s\0" % (bytes(name), content))
    return digest.hexdigest()


def install(ssh: Ssh) -> None:
    python = ssh.run("python3 -c 'import sys; print(*sys.version_info[:2], sep=\".\")'")
    if not re.fullmatch(r"3\.(1[1-9]|[2-9][0-9])", python):
        raise OutgrowError("The image has no Python 3.11 or later.", "Use a newer one.")
    site = f"{PREFIX}/lib/python{python}/site-packages"
    with (
        tempfile.TemporaryDirectory(dir=record.folder()) as scratch,
        tempfile.TemporaryFile(dir=scratch) as file,
    ):
        stage = Path(scratch, "site")
        _gather_libraries(stage, python)
        copy_outgrow(stage)
        with tarfile.open(fileobj=file, mode="w", format=tarfile.GNU_FORMAT) as archive:
            archive.add(stage, ".")
        file.seek(0)
        ssh.run(
            f"""set -e
            sudo rm -rf {PREFIX}
            sudo install -d -o agent {PREFIX}
            python3 -m venv --without-pip {PREFIX}
            tar -x -C {site}
            # The sandbox cannot write bytecode. Some libraries ship files that do not compile.
            python3 -m compileall -qq -j0 {site} || true
            mkdir -p {HOME}/work
            OUTGROW_HOME={HOME} outgrow --help >/dev/null
            echo {fingerprint()} >{STAMP}
            sync""",
            stdin=file,
        )


def copy_outgrow(stage: Path) -> None:
    for name, content in _own_files().items():
        (stage / "outgrow" / name).parent.mkdir(parents=True, exist_ok=True)
        (stage / "outgrow" / name).write_bytes(content)
    own = metadata.distribution("outgrow")
    information = stage / f"outgrow-{own.version}.dist-info"
    information.mkdir()
    (information / "METADATA").write_text(own.read_text("METADATA") or "", "utf-8")


def _gather_libraries(stage: Path, python: str) -> None:
    from uv import find_uv_bin

    wanted = [line for line in metadata.requires("outgrow") or () if "extra ==" not in line]
    # Reversed, so that of two copies on the path the one that is imported wins.
    versions = {found.name: found.version for found in reversed(list(metadata.distributions()))}
    pins = stage.with_name("pins.txt")
    pins.write_text("".join(f"{name}=={version}\n" for name, version in versions.items()), "utf-8")
    same_python = platform.python_version().startswith(f"{python}.")
    host.run(
        [
            *(find_uv_bin(), "pip", "install", "--quiet", "--python", sys.executable, "--target", stage.name),
            *(
                "--python-version",
                python,
                "--python-platform",
                "x86_64-manylinux_2_34",
                "--only-binary=:all:",
            ),
            *(["--compile-bytecode"] if same_python else []),  # far quicker here than under emulation
            *("--constraints", pins.name, *wanted),
        ],
        stage.parent,
    )


def _own_files() -> dict[Path, bytes]:
    """The package as a wheel lays it out."""
    names = (path.relative_to(paths.PACKAGE) for path in paths.PACKAGE.rglob("*") if path.is_file())
    code = {
        name: (paths.PACKAGE / name).read_bytes()
        for name in names
        if not any(part.startswith((".", "__pycache__")) for part in name.parts)
    }
    code |= {Path("docs", page.name): page.read_bytes() for page in paths.manual_pages()}
    return code | {data.PACKAGED / name: data.read(name).encode() for name in data.NAMES}
