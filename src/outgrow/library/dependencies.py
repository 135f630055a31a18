"""Which tools a tool uses, however indirectly, and which use it."""

from collections.abc import Callable, Iterable, Sequence

from outgrow import limits
from outgrow.library.source import InvalidCode
from outgrow.library.tool import Tool
from outgrow.sandbox.inside.imports import FILE_TOOLS


def used_by(chain: Sequence[str], uses: Iterable[str], find: Callable[[str], Tool | None]) -> list[Tool]:
    """The learned tools behind these imports, each after those that it uses. `chain` leads here."""
    found: dict[str, Tool] = {}
    for name in uses:
        if name in FILE_TOOLS:
            continue
        path = " -> ".join([*chain, name])
        if name in chain:
            raise InvalidCode(f"tools may not use each other in a circle: {path}")
        if len(chain) > limits.TOOL_DEPTH:
            raise InvalidCode(f"tools may use tools at most {limits.TOOL_DEPTH} deep: {path}")
        if (tool := find(name)) and tool.server:
            raise InvalidCode(
                f"{chain[-1]} imports {name}, but an MCP server's tool can only be called directly"
            )
        if not tool:
            raise InvalidCode(
                f"{chain[-1]} imports {name}, which is neither a learned tool "
                f"nor one of {', '.join(FILE_TOOLS)}"
            )
        found |= {each.name: each for each in [*used_by([*chain, name], tool.uses, find), tool]}
    return list(found.values())


def users_of(name: str, tools: Sequence[Tool]) -> list[str]:
    """The nearest first."""
    found = [name]
    for used in found:
        found += [tool.name for tool in tools if used in tool.uses and tool.name not in found]
    return found[1:]
