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
_DUPLICATE = r"(?i) (?:\(\d+\)|(?:- )?copy(?: \d+)?|\d+)(?=\.|$)"  # as browsers and file managers name them
_STAGE = r"[-_.](?:local|dev|development|test|stage|staging|prod|production)"
_KEY_FILE = rf"""[.\#]?(?:
    [._](?:env(?:rc|[-_.].*)?|npmrc|netrc|pypirc|pgpass|git-credentials|htpasswd|dockercfg|secrets|s3cfg|boto)
    | \.dev\.vars | \.my\.cnf | kubeconfig | master\.key | id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)?
    | (?:credentials|secrets)(?:{_STAGE})?\.(?:json|ya?ml|toml|ini) | env(?=\.){_STAGE}
    | client_secret.*\.json | token\.(?:json|pickle) | application_default_credentials\.json
    | local\.settings\.json | rclone\.conf | .*accesskeys\.csv | rootkey\.csv | kaggle\.json
    | .*\.(?:env|tfvars|tfvars\.json|tfstate|p12|pfx|jks|keystore|kdbx|ppk|keytab)
)"""
_KEY_BLOCK = rb"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_ONE_WORD = rb"\A\s*(?![\[{])(?=\S*\d)(?=\S*[A-Za-z])[!-~]{8,500}\s*\Z"
# Names that ordinary files go by too, each with the content that tells a key file from those.
_PERHAPS = {
    "word": (  # or notes, or a slide show
        r".*\.key | (?:.*[-_.])? (?: (?:api|master)?key | token | secret | pass(?:w(?:or)?d)? ) (?:\.txt)?",
        _KEY_BLOCK + b"|" + _ONE_WORD,
    ),
    "key": (  # or a certificate, or a public key
        r""".*(?:\.(?:pem|p8|pk8|asc|ovpn) | key | _(?:rsa|dsa|ecdsa|ed25519)
            | (?:key|account|adminsdk).*\.json) | id_[^.]*""",
        _KEY_BLOCK,
    ),
    "settings": (  # or a script, or Flask's public settings
        r"credentials | \.flaskenv",
        rb"(?is)\A(?!#!|\x7fELF).*?(?:passw|secret|token|key|://[^\s/@]{1,200}@)",
    ),
    "table": (r"(?:.*[-_])?credentials\.csv", rb"(?i)\A.*(?:passw|secret|token)"),  # or one of diplomas
    "logins": (  # or a translation
        r"auth\.json",
        rb"""(?ix) "(?:auths|http-basic|git(?:hub|lab)-(?:oauth|token))" \s*:\s*\{
            | (?:token|key|secret|access|refresh)" \s*:\s* "(?=[^"]{0,40}\d)[\w.+/=-]{20}""",
    ),
    "docker": (r"config\.json", rb'"auths"'),
}
_DOUBTFUL = "|".join(f"(?P<{kind}>{names})" for kind, (names, _) in _PERHAPS.items())
_NAMES = rf"(?xsi)(?:(?P<sure>{_KEY_FILE})|{_DOUBTFUL}){_COPY}"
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
    return bool(_kind_of(name))


def is_key_file(path: str, source: str = "") -> bool:
    """With a `source`: whether that file would be one, once it is moved to the path."""
    folder, _, name = path.rpartition("/")
    if not (kind := _kind_of(name)) or (kind == "docker" and not folder.endswith("/.docker")):
        return False
    if kind == "sure":
        is_helm_source = folder.endswith("/templates") and name.endswith(("yaml", "yml"))
        return not (_is_sample(name.lower()) or is_helm_source or os.path.isdir(path))
    try:
        status = os.stat(source or path)
    except (OSError, ValueError):
        return False
    version = (status.st_ino, status.st_size, status.st_ctime_ns)
    return stat.S_ISREG(status.st_mode) and _holds(_PERHAPS[kind][1], source or path, version)


def _kind_of(name: str) -> str | None:
    if name.endswith(_SOURCE):
        return None
    found = _names().fullmatch(re.sub(_DUPLICATE, "", name) if " " in name else name)
    return found.lastgroup if found else None


def _is_sample(name: str) -> bool:
    return not _SAMPLE_WORDS.isdisjoint(re.split(r"[-_.~]", name))


@lru_cache(1)
def _names() -> re.Pattern[str]:
    return re.compile(_NAMES)


@lru_cache(4_096)
def _holds(pattern: bytes, path: str, version: tuple[int, ...]) -> bool:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            content = file.read(_SEARCHED_BYTES)
    except OSError:
        return False  # nor can a tool read it
    return bool(re.search(pattern, content))
