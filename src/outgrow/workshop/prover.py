"""Runs tests in the sandbox, against a tool and against one that does nothing."""

import re
from collections import Counter
from collections.abc import Mapping

from msgspec.structs import replace

from outgrow.library.history import Version
from outgrow.library.source import InvalidCode
from outgrow.library.tool import Tool
from outgrow.sandbox import Sandbox
from outgrow.sandbox.tasks import TestReport
from outgrow.text import truncate_middle
from outgrow.tools.confinement import Confinement
from outgrow.workshop import suites

_EMPTY = {"str": "''", "int": "0", "float": "0.0", "bool": "False", "list": "[]", "dict": "{}", "tuple": "()"}
_BROKEN = re.compile(r"NameError|FixtureLookupError|fixture .* not found")
WHOLE_RUN = "the test run"


def failures_in(report: TestReport) -> dict[str, str]:
    """What went wrong, by test. Empty only if there were tests and each one passed."""
    failures = {verdict.name: verdict.message for verdict in report.verdicts if not verdict.passed}
    if report.error or not report.verdicts:
        failures[WHOLE_RUN] = report.error or "there are no tests"
    return failures


def described(failures: Mapping[str, str]) -> str:
    shown = [f"{name}: {truncate_middle(message, 500)}" for name, message in list(failures.items())[:8]]
    return "\n".join(shown + [f"and {len(failures) - 8} more"] * (len(failures) > 8))


class Prover:
    def __init__(self, sandbox: Sandbox, confinement: Confinement) -> None:
        self._sandbox = sandbox
        self._confinement = confinement

    def run(self, version: Version) -> TestReport:
        packages = self._confinement.packages(version.pins)
        return self._sandbox.test(version.source, version.tests, files=version.samples, packages=packages)

    def check_telling(self, tool: Tool, version: Version) -> None:
        """Raise InvalidCode unless some test is failed by every tool that does nothing."""
        mentioned = [nothing for kind, nothing in _EMPTY.items() if re.search(rf"\b{kind}\b", version.tests)]
        kind = tool.returns.partition("[")[0].lower()
        stand_ins = [_EMPTY[kind]] if kind in _EMPTY else dict.fromkeys(["None", "''", *mentioned])
        failed = set.intersection(*(self._failed_by(nothing, version) for nothing in stand_ins))
        if not set(map(suites.test_of, failed)) - suites.only_raising(version.tests):
            raise InvalidCode("a tool that does nothing passes every test. Assert real results")

    def demands(self, version: Version) -> Counter[str]:
        """For each test, how many of its cases can fail at all."""
        return Counter(
            map(suites.test_of, self._failed_by("None", version) | self._failed_by("object()", version))
        )

    def _failed_by(self, result: str, version: Version) -> set[str]:
        report = self.run(replace(version, source=f"def tool_func(*args, **kwargs):\n    return {result}\n"))
        if not report.verdicts:
            raise InvalidCode(
                f"pytest cannot run it: {truncate_middle(report.error or 'it has no tests', 600)}"
            )
        for verdict in report.verdicts:
            if _BROKEN.search(verdict.message):
                raise InvalidCode(f"{verdict.name} cannot run: {truncate_middle(verdict.message, 300)}")
        return {verdict.name for verdict in report.verdicts if not verdict.passed}
