"""An entry of `mcpServers`, with its variables filled in."""

import json
import os
import re
from pathlib import Path

from msgspec.structs import replace

from outgrow.config import McpServer
from outgrow.keys import MODEL_KEYS, Keys
from outgrow.tools.result import ToolFailure

_VARIABLE = r"\$\{(?:env:)?(?P<braced>\w+)(?::-(?P<default>[^}]*))?\}|\$(?P<bare>[A-Za-z_]\w*)"


def filled(name: str, server: McpServer, keys: Keys) -> McpServer:
    """Values come from the environment or the home's `.env`, so that config.json need hold no secret."""

    def fill(text: str, is_argument: bool = False) -> str:
        def value(found: re.Match[str]) -> str:
            variable = found["braced"] or found["bare"]
            if variable in MODEL_KEYS:
                problem = "which is a model's key, and is given to no server. Store it under another name too"
            elif known := keys.secret(variable):
                return known
            elif found["default"] is not None:
                return found["default"]
            elif os.environ.get(variable) == "":
                return ""
            elif _is_left(found, is_argument, server):
                return found[0]
            else:
                problem = "which is not set. Add it to the home's .env"
            raise ToolFailure(f"The MCP server {name} needs {found[0]}, {problem}.", "missing")

        return re.sub(_VARIABLE, value, text)

    return replace(
        server,
        command=_from_home(fill(server.command)),
        args=tuple(fill(str(argument), is_argument=True) for argument in server.args),
        env={key: fill(v if isinstance(v, str) else json.dumps(v)) for key, v in (server.env or {}).items()},
        cwd=_from_home(fill(server.cwd)),
        url=fill(server.url),
        http_url=fill(server.http_url),
        headers={key: fill(value) for key, value in server.headers.items()},
    )


def _from_home(path: str) -> str:
    return f"{Path.home()}{path[1:]}" if f"{path}/".startswith("~/") else path


def _is_left(unset: re.Match[str], is_argument: bool, server: McpServer) -> bool:
    """The command may fill it in itself, or the `$` may be just a character, as in a password."""
    if unset["braced"]:
        return is_argument and unset["braced"] in (server.env or {})
    return is_argument or not unset["bare"].isupper() or unset.string[: unset.start()][-1:].isalnum()
