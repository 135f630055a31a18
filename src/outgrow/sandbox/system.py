"""The parts of the host that every sandbox may read, and the variables that it inherits."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from outgrow.workspace.places import within

FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
APPLICATIONS = ("/usr/src", "/usr/local/src", "/usr/local/etc")  # where people put their own, with secrets
PYTHON = os.path.realpath(sys.executable)  # not the environment's link to it, which would bring its packages

_SETTINGS = """
    alternatives ld.so.cache localtime passwd group hosts os-release mime.types services protocols fonts
    ssl/certs ssl/cert.pem ssl/openssl.cnf pki/tls/certs pki/tls/cert.pem pki/tls/openssl.cnf
    pki/tls/openssl.d pki/ca-trust pki/java ca-certificates crypto-policies java* python3*
"""
_MANAGERS = frozenset(
    {".pyenv", ".nvm", ".rbenv", ".nodenv", ".goenv", ".asdf", ".volta", ".sdkman", ".rye", ".linuxbrew"}
    | {"mise", "fnm"}
)
_COMPANIONS = {
    ".cargo/bin": (".rustup",),
    ".local/bin": (".local/share/uv/python", ".local/share/uv/tools", ".local/share/pipx", ".local/pipx"),
}
_CERTIFICATES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("GIT_SSL_CAINFO", "PIP_CERT", "NODE_EXTRA_CA_CERTS"),
)
_INHERITED = (
    *("PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME"),
    *("VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "PYENV_VERSION", "NVM_DIR", "JAVA_HOME"),
    *_CERTIFICATES,
)


def environment() -> dict[str, str]:
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    own = {
        "PATH": os.defpath,
        "LANG": "C.UTF-8",
        "TERM": "dumb",
        "NODE_USE_ENV_PROXY": "1",
        # Or `npm test` and `pip list` would bring a question about the network.
        "npm_config_update_notifier": "false",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    }
    # A .pyc hides an edit of the same size that is made within the same second.
    return own | {"PYTHONDONTWRITEBYTECODE": "1"} | inherited


def essentials() -> list[str]:
    """What Python and the system's own programs need."""
    settings = (path for name in _SETTINGS.split() for path in _matching(Path("/etc"), name))
    certificates = (os.environ.get(name, "") for name in _CERTIFICATES)
    wanted = (
        *FOLDERS,
        PYTHON,
        *_parts(Path(sys.base_prefix)),
        *settings,
        *filter(os.path.isabs, certificates),
    )
    return [str(path) for path in wanted]


def search_path(workspace: str) -> list[str]:
    """PATH, less the folders in which a tool could have planted something."""
    folders = dict.fromkeys(filter(os.path.isabs, os.get_exec_path()))
    return [
        folder
        for folder in folders
        if folder in os.defpath.split(os.pathsep)
        or not any(within(path, [workspace]) for path in (folder, os.path.realpath(folder)))
    ]


def program(name: str, workspace: str) -> str:
    """Where to find one that is to run outside the sandbox."""
    return shutil.which(name, path=os.pathsep.join(search_path(workspace))) or f"/usr/bin/{name}"


def toolchains(workspace: str) -> Iterator[str]:
    """The user's own interpreters: the folders on PATH, and what the programs in them need."""
    for folder in map(Path, search_path(workspace)):
        if within(str(folder), FOLDERS) or folder.name not in ("bin", "sbin", "shims", "condabin"):
            continue
        prefix = folder.parent
        if manager := next((parent for parent in folder.parents if parent.name in _MANAGERS), None):
            yield str(manager)
        elif os.path.exists(prefix / "conda-meta") or os.path.exists(prefix / "pyvenv.cfg"):
            yield from (str(prefix), *base_of(str(prefix)))
        else:
            yield from map(str, (folder, *_parts(prefix)))
            yield from (str(prefix.parent / name) for name in _COMPANIONS.get(f"{prefix.name}/bin", ()))


def base_of(environment: str) -> list[str]:
    """The installation behind a virtual environment. A tool can forge the link, so it must be a real one."""
    python = Path(environment, "bin/python")
    real = Path(os.path.realpath(python)).parent.parent
    if not any(real.glob("lib*/*/os.py")):
        return []
    prefixes = {real}
    for _ in range(8):  # uv links through a folder named for the minor version
        if not os.path.islink(python):
            break
        python = Path(os.path.normpath(python.parent / python.readlink()))
        if os.path.realpath(python.parent.parent) == str(real):
            prefixes.add(python.parent.parent)
    return sorted(str(part) for prefix in prefixes for part in _parts(prefix))


def _parts(prefix: Path) -> list[Path]:
    """Not the whole prefix, which may be the user's home or a project."""
    return [prefix / name for name in ("bin", "lib", "lib64", "libexec", "include")]


def _matching(folder: Path, name: str) -> list[Path]:
    return sorted(folder.glob(name)) if "*" in name else [folder / name]
