"""What a tool may need, in the one spelling that `--allow`, the manifest and messages share."""

import re
import shlex
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from outgrow.errors import OutgrowError
from outgrow.keys import MODEL_KEYS

_HINT = (
    "Use write, write:PATH, shell, install, machine, read:PATH, network:HOST, secret:NAME or mcp:SERVER, "
    "separated by commas."
)
_FOR_ONE_FOLDER = ("write", "shell")


def parse(needs: str | Iterable[str]) -> tuple[str, ...]:
    """From a list, or from one string with commas."""
    items = needs.split(",") if isinstance(needs, str) else needs
    return tuple(dict.fromkeys(normalised(item) for item in items if item.strip()))


def normalised(need: str) -> str:
    kind, _, value = (part.strip() for part in need.partition(":"))
    kind = kind.lower()
    if kind in ("write", "shell", "install", "machine") and not value:
        return kind
    if kind in ("read", "write", "mcp") and value and value.isprintable():
        return f"{kind}:{value}"
    if kind == "network":
        with suppress(ValueError):
            return f"network:{_host_in(value)}"
    if kind == "secret" and value in MODEL_KEYS:
        raise OutgrowError(f"{value} is a model's key.", "It is never given to a tool.")
    if kind == "secret" and value.isascii() and value.isidentifier():
        return f"secret:{value}"
    raise OutgrowError(f"{need.strip()!r} is not a permission.", _HINT)


def _host_in(text: str) -> str:
    """From a name, an address or a URL, spelled as the proxy spells it."""
    from urllib.parse import urlsplit

    from outgrow.network import hosts

    with suppress(ValueError):
        return hosts.normalise(text)
    return hosts.normalise(urlsplit(text if "://" in text else f"//{text}").hostname or "")


def anchored(need: str, workspace: Path) -> str:
    """The need as it is stored: tied to real paths, so that it does not follow the user to other folders."""
    kind, _, value = need.partition(":")
    if need in _FOR_ONE_FOLDER:
        return f"{need}:{workspace}"
    if kind == "read":
        return f"read:{(workspace / expanded(value)).resolve()}"
    if kind == "write":
        return writing(str((workspace / expanded(value)).resolve()))
    return need


def writing(path: str) -> str:
    """`write:PATH`, anchored. The last slash tells it from `write`, which holds in its own workspace only."""
    return f"write:{path.rstrip('/')}/"


def written_paths(needs: Iterable[str]) -> list[str]:
    return [path[:-1] or "/" for path in values("write", needs) if path.endswith("/")]


def expanded(path: str) -> Path:
    return Path.home() / path[2:] if path == "~" or path.startswith("~/") else Path(path)


def with_tildes(command: str) -> str:
    return re.sub(r"""["']?\$(?:HOME\b|\{HOME\})["']?""", "~", command)


def covers(grant: str, need: str) -> bool:
    """Both are anchored."""
    if grant.startswith("read:") and need.startswith("read:"):
        return Path(need[5:]).is_relative_to(grant[5:])
    if grant.startswith("write:") and grant.endswith("/"):
        return f"{need}/".startswith(grant)
    return grant in (need, need.partition(":")[0])


def flag(need: str) -> str:
    """How an anchored need is written after `--allow`."""
    kind = need.partition(":")[0]
    if paths := written_paths([need]):
        return f"write:{paths[0]}"
    return kind if kind in (*_FOR_ONE_FOLDER, "install") else need


def to_allow(needs: Iterable[str]) -> str:
    return f"Allow it with --allow {shlex.quote(','.join(dict.fromkeys(map(flag, needs))))}"


def values(kind: str, needs: Iterable[str]) -> list[str]:
    return [need.partition(":")[2] for need in needs if need.startswith(f"{kind}:")]


def in_words(need: str) -> str:
    kind, _, value = need.partition(":")
    return {
        "write": f"change files in {value}",
        "shell": "run commands",
        "machine": "run commands outside the sandbox",
        "install": f"install {value} from PyPI",
        "read": f"read {value}",
        "network": f"connect to {value}",
        "secret": f"use your secret {value}",
        "mcp": f"call the MCP server {value}, which runs outside the sandbox",
    }.get(kind, need)
