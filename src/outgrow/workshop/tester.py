"""The tester: writes tests from a tool's outside. Nothing here is ever handed a body or an output."""

import re
from collections.abc import Collection

from outgrow.library.tool import Tool
from outgrow.text import fenced
from outgrow.tools.run import Run
from outgrow.workshop import suites
from outgrow.workshop.brief import Brief
from outgrow.workshop.extraction import suite_in

NEW = "Write the tests."
REPAIR = (
    "The task describes a fault in this tool, or a change to it, and wins over the docstring. Write one to "
    "three tests that show it and assert the right result. An input whose format has changed must come to "
    "work. Only if the failing input is plainly invalid, assert with pytest.raises that it raises."
)
OWN_FILES = (
    "Write tests that make their own input. None may open the user's files, which will not be there, "
    "nor copy a line of them that has a number or an address: invent other values."
)
ORDINARY_USE = " Add tests of its ordinary use too."
OUTDATED = (
    "These tests were written before the change that the task asks for. "
    "A case is wrong only if that change itself calls for another result."
)
MISREAD = (
    "A program made these tests from the user's words. One is wrong only if those words state a rule, "
    "a range, a change within the data, another function or a mistake to be mended, and that very call "
    "should give another result."
)
_WRONG = re.compile(r"^[ \t`*_>#-]*+WRONG:(.*)", re.MULTILINE)


class Tester:
    def __init__(self, run: Run, brief: Brief, tool: Tool) -> None:
        self._run = run
        self._brief = brief
        self._name = tool.name
        self._outside = (
            f"The tool, imported as tool_func:\n{tool.signature}\n{tool.description}\n\n"
            f"Its docstring:\n{tool.doc or '(none)'}"
        )

    def write(self, instruction: str) -> str:
        """Raises InvalidCode."""
        reply = self._run.ask("tester", self._brief.prompt("tester", self._outside, instruction))
        return suites.tidied(suite_in(reply.text), self._name)

    def wrong_among(self, tests: str, cases: Collection[str], doubt: str) -> set[str]:
        """Those of the cases that, for this reason, the user's words do not bear out."""
        question = (
            f"{doubt}\n{fenced(suites.excerpt(tests, set(map(suites.test_of, cases))))}\n"
            "Write no tests. For each of the cases below that is wrong, reply with a line `WRONG: its name`, "
            "copied exactly. If all are right, reply `NONE`.\n" + "\n".join(cases)
        )
        reply = self._run.ask("tester", self._brief.prompt("tester", self._outside, question))
        named = " ".join(_WRONG.findall(reply.text))
        return {case for case in cases if re.search(rf"\b{re.escape(case)}(?!\w)", named)}

    def rework(self, tests: str, doubted: Collection[str]) -> str:
        """The same file, with these tests worked out a second time."""
        rework = self.write(
            f"These tests are in doubt: either they or the tool may be wrong.\n"
            f"{fenced(suites.excerpt(tests, doubted))}\n"
            "Work each expected value out again from the description, step by step in comments. "
            "Only the literal that a test expects may change, and only if it is wrong. "
            "Reply with just these tests, otherwise unchanged. Drop none."
        )
        return suites.corrected(tests, rework, doubted)
