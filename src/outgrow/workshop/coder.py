"""The coder: writes a module, or names a tool that does the job already."""

import re
from collections.abc import Sequence

from msgspec import Struct

from outgrow import limits
from outgrow.library import validation
from outgrow.library.source import InvalidCode
from outgrow.library.tool import Tool
from outgrow.text import truncate_middle
from outgrow.workshop.brief import Ask, Brief, code_in, fenced

_USE = re.compile(r"^[ \t`*_>-]*+USE:[\s`*]*([\w-]+)", re.MULTILINE)


class Draft(Struct, frozen=True):
    tool: Tool
    source: str


class Coder:
    """Each attempt is shown the one before and what was wrong with it, so the prompt does not grow."""

    def __init__(
        self, ask: Ask, brief: Brief, nearest: Sequence[Tool] = (), repairing: Draft | None = None
    ) -> None:
        self.last_source = repairing.source if repairing else ""
        self._ask = ask
        self._brief = brief
        self._told_to_raise = False
        self._nearest = {tool.name: tool for tool in nearest}
        self._name = repairing.tool.name if repairing else ""

    def write(self, feedback: str) -> Draft | Tool:
        """A draft, or an existing tool. Raises InvalidCode."""
        existing = "\n".join(tool.line for tool in self._nearest.values())
        previous = fenced(truncate_middle(self.last_source, 4 * limits.INLINE_CHARS))
        reply = self._ask(
            "coder",
            self._brief.prompt(
                "coder",
                existing and f"Existing tools:\n{existing}",
                feedback and f"The module so far:\n{previous}\n\n{feedback}",
                feedback
                and "Mend the cause, not just these cases. Keep the signature. Reply with the whole module.",
            ),
        )
        if "def tool_func" not in reply.text and (use := _USE.search(reply.text)):
            if use[1] not in self._nearest:
                raise InvalidCode(f"{use[1]} is not among the existing tools. Write the module")
            return self._nearest[use[1]]
        self.last_source = code_in(reply.text, "tool_name")
        if reply.cut_short and reply.text.count("```") < 2:
            raise InvalidCode("the reply was cut off. Write a shorter module")
        tool = validation.read_tool(self.last_source)
        # Said once: a validator, say, rightly returns what it caught, and its tests can decide.
        if tool.returns_errors and not self._told_to_raise:
            self._told_to_raise = True
            raise InvalidCode(
                "it catches an exception and returns an error message. Tools must raise, "
                "unless reporting errors is their very job"
            )
        if self._name and tool.name != self._name:
            self.last_source = validation.renamed(self.last_source, self._name)
            tool = validation.read_tool(self.last_source)
        return Draft(tool, self.last_source)
