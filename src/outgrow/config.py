"""config.json: read into typed records, and changed without touching what the program does not know."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from outgrow import files, limits
from outgrow.errors import OutgrowError
from outgrow.events import Allowance
from outgrow.paths import Home
from outgrow.text import one_line

Verbosity = Literal["quiet", "normal", "verbose"]
Preference = Annotated[tuple[Annotated[str, Meta(min_length=1)], ...], Meta(min_length=1)]

_LITE = ("gemini-3.5-flash-lite", "gemini-3.1-flash-lite")  # each has a free quota of its own
_LITE_FIRST = (*_LITE, "gemma-4-26b-a4b-it", "gemma-4-31b-it")
_WRITTEN_AT_FIRST = ("system_prompt", "verbosity", "auto_extend", "interaction_count", "rules")
# For what other programs let an MCP server's entry say.
_INSTEAD = {
    **dict.fromkeys(
        ("trust", "autoApprove", "alwaysAllow"), " To skip the questions, use --allow mcp:SERVER."
    ),
    **dict.fromkeys(("oauth", "authProviderType"), " outgrow cannot sign in: give a token in headers."),
}
_HINT = "Correct it, or delete the file to start from the defaults. It has not been changed."


class Roles(Struct, frozen=True):
    """Each role's models, in order of preference."""

    orchestrator: Preference = ("gemma-4-26b-a4b-it", *_LITE, "gemma-4-31b-it")
    coder: Preference = _LITE_FIRST
    tester: Preference = _LITE_FIRST
    reflector: Preference = _LITE_FIRST


class Rule(Struct, frozen=True):
    text: str
    id: str = ""
    origin: Literal["user", "learned"] = "user"
    evidence: str = ""
    project: str = ""  # the folder in which it holds; with none, it holds everywhere

    @property
    def is_remembered(self) -> bool:
        """From a chat: a rule that the user has typed has no evidence."""
        return self.origin == "user" and bool(self.evidence)


class McpServer(Struct, frozen=True, rename="camel"):
    """As Gemini CLI and Claude Desktop write it."""

    command: str = ""
    args: tuple[str | int | float, ...] = ()
    env: dict[str, str | int | float | bool] | None = field(default_factory=dict)
    cwd: str = ""
    url: str = ""
    http_url: str = ""
    type: str = ""  # the transport
    headers: dict[str, str] = field(default_factory=dict)
    timeout: Annotated[float, Meta(ge=0)] = 0  # of one call, in milliseconds
    include_tools: tuple[str, ...] | None = None
    exclude_tools: tuple[str, ...] = ()
    description: str = ""  # for the reader of the file
    disabled: bool = False


class Config(Struct, frozen=True):
    system_prompt: str = "You are a helpful assistant that extends itself.\n{tool_list}"
    # Any word, since people write "concise" or "Detailed": see `level`.
    verbosity: str = "normal"
    auto_extend: bool = True
    interaction_count: Annotated[int, Meta(ge=0)] = 0
    models: Roles = Roles()
    budget: Allowance = Allowance()
    tool_calling: Literal["tags", "native"] = "tags"
    rules: tuple[Rule | str, ...] = ()
    hidden: tuple[str, ...] = ()  # globs that tools cannot see
    notify: tuple[str, ...] = ()
    mcp_servers: dict[str, McpServer] = field(default_factory=dict, name="mcpServers")

    @property
    def level(self) -> Verbosity:
        word = self.verbosity.strip().lower()
        if word in ("quiet", "concise", "brief", "terse", "minimal", "low"):
            return "quiet"
        return "verbose" if word in ("verbose", "detailed", "high") else "normal"


def load(home: Home) -> Config:
    return _with_facts(home, _checked(home, _read(home)))


def unread_keys(home: Home) -> list[str]:
    """A line on each key of the file that is no setting."""
    document = _read(home)
    return list(_unread(document, msgspec.to_builtins(_checked(home, document)), ""))


def count_request(home: Home) -> Config:
    with editing(home) as document:
        document["interaction_count"] = document.get("interaction_count", 0) + 1
    return _with_facts(home, _checked(home, document))


@contextmanager
def editing(home: Home) -> Iterator[dict[str, Any]]:
    """The file as it stands now, saved on leaving. Other instances wait meanwhile."""
    with files.locked(home.lock("config")):
        document = _read(home)
        _checked(home, document)
        yield document
        _checked(home, document)
        files.write_atomically(home.config, files.pretty_json(document))


@contextmanager
def editing_rules(home: Home) -> Iterator[dict[str, Any]]:
    """As `editing`, with the remembered facts in their places among the rules."""
    with editing(home) as document:
        written = document.get("rules", [])
        document["rules"] = _interleaved(written, msgspec.to_builtins(before := _facts(home)))
        yield document
        rules = document["rules"]
        facts = {
            place: rule
            for place, rule in enumerate(_checked(home, document).rules)
            if isinstance(rule, Rule) and rule.is_remembered and rules[place] not in written
        }
        document["rules"] = [rule for place, rule in enumerate(rules) if place not in facts]
        if facts != before:
            files.write_atomically(_facts_file(home), msgspec.json.encode(facts), mode=files.PRIVATE)


def _facts_file(home: Home) -> Path:
    """Apart from config.json, which tools can read, and which git tracks where a checkout is the home."""
    return home.state / "remembered.json"


def _facts(home: Home) -> dict[int, Rule]:
    """Each by its place among all the rules, since a later one outweighs an earlier."""
    return files.read_record(_facts_file(home), dict[int, Rule], {})


def _with_facts(home: Home, config: Config) -> Config:
    return replace(config, rules=tuple(_interleaved(config.rules, _facts(home))))


def _interleaved(rules: Iterable[Any], facts: dict[int, Any]) -> list[Any]:
    together = list(rules)
    for place, fact in facts.items():
        together.insert(place, fact)
    return together


def _read(home: Home) -> Any:
    try:
        document = json.loads(files.read_text(home.config, limits.CONFIG_SIZE), object_pairs_hook=_once_each)
        json.dumps(document, ensure_ascii=False, allow_nan=False).encode()  # what could not be saved again
        return document
    except FileNotFoundError:
        return {key: msgspec.to_builtins(getattr(Config(), key)) for key in _WRITTEN_AT_FIRST}
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise OutgrowError(f"{home.config}, {place}: {error.msg}.", _HINT) from None
    except KeyError as error:
        raise OutgrowError(f"{home.config} has the key {error} twice.", _HINT) from None
    except (RecursionError, ValueError):
        raise OutgrowError(
            f"{home.config} holds a value that is too deep, too long or not valid.", _HINT
        ) from None


def _unread(written: Any, read: Any, place: str) -> Iterator[str]:
    if written == read:
        return
    if isinstance(written, list):
        for number, pair in enumerate(zip(written, read, strict=True)):
            yield from _unread(pair[0], pair[1], f"{place}{number}.")
    for key in written if isinstance(written, dict) else ():
        if key in read:
            yield from _unread(written[key], read[key], f"{place}{key}.")
            continue
        from difflib import get_close_matches

        guesses = [f" Did you mean {near}?" for near in get_close_matches(key[:100], read, 1, 0.7)]
        advice = _INSTEAD.get(key, "") if place.startswith("mcpServers.") else ""
        name = one_line(place + key, 100)
        yield f"config.json: {name} is no setting, and has no effect.{advice or ''.join(guesses)}"


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Otherwise saving the file would drop the first of the two."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise KeyError(key)
        found[key] = value
    return found


def _checked(home: Home, document: Any) -> Config:
    try:
        return msgspec.convert(document, Config)
    except msgspec.ValidationError as error:
        # msgspec writes [...] for a key that the user chose, such as a server's name.
        place = f" ({one_line('.'.join(_keys_to_fault(document)), 200)})" if "[...]" in str(error) else ""
        raise OutgrowError(f"{home.config}: {error}{place}.", _HINT) from None


def _keys_to_fault(part: Any, keys: tuple[str, ...] = ()) -> tuple[str, ...]:
    """The way to the first value that would be refused if the file held nothing else."""
    for key, value in part.items() if isinstance(part, dict) else ():
        try:
            msgspec.convert(reduce(lambda inner, outer: {outer: inner}, keys[::-1], {key: value}), Config)
        except msgspec.ValidationError:
            return _keys_to_fault(value, (*keys, key))
    return keys
