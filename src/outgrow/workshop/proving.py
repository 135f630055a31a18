"""Runs tests in the sandbox, against a tool and against one that does nothing."""

from collections.abc import Mapping

from outgrow.library.history import Version
from outgrow.library.runner import Runner
from outgrow.library.source import InvalidCode
from outgrow.library.tool import Tool
from outgrow.sandbox import Sandbox
from outgrow.sandbox.jobs import TestReport
from outgrow.text import both_ends

_EMPTY = {"str": "''", "int": "0", "float": "0.0", "bool": "False", "list": "[]", "dict": "{}", "tuple": "()"}
WHOLE_RUN = "the test run"


def failures_in(report: TestReport) -> dict[str, str]:
    """What went wrong, by test. Empty only if there were tests and each one passed."""
    failures = {verdict.name: verdict.message for verdict in report.verdicts if not verdict.passed}
    if report.error or not report.verdicts:
        failures[WHOLE_RUN] = report.error or "there are no tests"
    return failures


def described(failures: Mapping[str, str]) -> str:
    shown = [f"{name}: {both_ends(message, 500)}" for name, message in list(failures.items())[:8]]
    return "\n".join(shown + [f"and {len(failures) - 8} more"] * (len(failures) > 8))


class Prover:
    def __init__(self, sandbox: Sandbox, runner: Runner) -> None:
        self._sandbox = sandbox
        self._runner = runner

    def run(self, version: Version) -> TestReport:
        packages = self._runner.packages(version.pins)
        return self._sandbox.test(version.source, version.tests, files=version.samples, packages=packages)

    def telling_tests(self, tool: Tool, version: Version) -> int:
        """How many tests a do-nothing tool fails. Only those count, and there must be one."""
        returns = tool.signature.rpartition(") -> ")[2].partition("[")[0].lower()
        failed: set[str] | None = None
        for nothing in [_EMPTY[returns]] if returns in _EMPTY else ["None", "''"]:
            idle = f"def tool_func(*args, **kwargs):\n    return {nothing}\n"
            report = self.run(
                Version(source=idle, tests=version.tests, samples=version.samples, pins=version.pins)
            )
            if not report.verdicts:
                raise InvalidCode(
                    f"pytest cannot run it: {both_ends(report.error or 'it has no tests', 600)}"
                )
            names = {verdict.name for verdict in report.verdicts if not verdict.passed}
            failed = names if failed is None else failed & names
        if not failed:
            raise InvalidCode("a tool that does nothing passes every test. Assert real results")
        return len(failed)
