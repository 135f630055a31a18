"""Which files and folders hold secrets, by their names and, where a name leaves doubt, their content."""

import os
import re
import stat
from functools import lru_cache

# Hidden at any depth, as files or as folders, like `.env` and `.env.*`.
SECRET_NAMES = frozenset(
    {".ssh", ".gnupg", ".aws", ".azure", ".kube", ".password-store"}
    | {".netrc", ".git-credentials", ".pgpass", ".pypirc", ".vault-token", ".envrc"}
)
_SAMPLE_WORDS = frozenset({"example", "sample", "template", "dist", "tpl", "tmpl"})

_COPY = r"(?:\.(?:bak|backup|old|orig|save|sw[op]|local|\d+))*[~\#]?"
_KEY_FILE = r"""[.\#]?(?:
    [._](?:env(?:rc|[-_.].*)?|npmrc|netrc|pypirc|pgpass|git-credentials|htpasswd|dockercfg|secrets|s3cfg|boto)
    | \.dev\.vars | \.my\.cnf | kubeconfig | master\.key | id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)?
    | (?:credentials|secrets)\.(?:json|ya?ml|toml|ini) | client_secret.*\.json | token\.(?:json|pickle)
    | application_default_credentials\.json
    | .*\.(?:env|tfvars|tfvars\.json|tfstate|p12|pfx|jks|keystore|kdbx|ppk|keytab)
)"""
# Certificates and public keys go by such names too.
_PERHAPS = r"""
    .*(?:\.(?:pem|p8|pk8|asc|ovpn) | key | _(?:rsa|dsa|ecdsa|ed25519) | (?:key|account|adminsdk).*\.json)
    | id_[^.]*
"""
_NAMES = rf"(?xsi)(?:(?P<sure>{_KEY_FILE})|{_PERHAPS}){_COPY}"
_SOURCE = (".py", ".js", ".ts", ".c", ".h", ".go", ".rs", ".java", ".rb", ".md", ".html", ".pyc", ".pyi")
_SEARCHED_BYTES = 1 << 20


def is_secret_name(name: str) -> bool:
    """Whether it is a file's or a folder's."""
    name = name.lower()
    if name.startswith(".env."):
        return not _is_sample(name)
    return name == ".env" or name in SECRET_NAMES


def may_be_key_file(name: str) -> bool:
    """Quick enough to ask of every file in a tree."""
    return not name.endswith(_SOURCE) and bool(_names().fullmatch(name))


def is_key_file(path: str, source: str = "") -> bool:
    """With a `source`: whether that file would be one, once it is moved to the path."""
    folder, _, name = path.rpartition("/")
    if name.endswith(_SOURCE) or not (found := _names().fullmatch(name)):
        return False
    if found["sure"]:
        is_helm_source = folder.endswith("/templates") and name.endswith(("yaml", "yml"))
        return not (_is_sample(name.lower()) or is_helm_source or os.path.isdir(path))
    try:
        status = os.stat(source or path)
    except (OSError, ValueError):
        return False
    version = (status.st_ino, status.st_size, status.st_ctime_ns)
    return stat.S_ISREG(status.st_mode) and _holds_private_key(source or path, version)


def _is_sample(name: str) -> bool:
    return not _SAMPLE_WORDS.isdisjoint(re.split(r"[-_.~]", name))


@lru_cache(1)
def _names() -> re.Pattern[str]:
    return re.compile(_NAMES)


@lru_cache(4_096)
def _holds_private_key(path: str, version: tuple[int, ...]) -> bool:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            content = file.read(_SEARCHED_BYTES)
    except OSError:
        return False  # nor can a tool read it
    return bool(re.search(rb"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----", content))
