"""Runs tests in the sandbox, against a tool and against one that does nothing."""

import re
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from outgrow.library import validation
from outgrow.library.history import Version
from outgrow.library.source import InvalidCode
from outgrow.sandbox import Sandbox, TestReport, TestRun
from outgrow.text import truncate_middle
from outgrow.tools.toolbox import Toolbox
from outgrow.workshop import suites

WHOLE_RUN = "the test run"
_EMPTY = {"str": "''", "int": "0", "float": "0.0", "bool": "False", "list": "[]", "dict": "{}", "tuple": "()"}
_TRIPWIRE = "class Reached(BaseException): ...\ndef tool_func(*args, **kwargs):\n    raise Reached\n"


def failures_in(report: TestReport) -> dict[str, str]:
    """What went wrong, by test. Empty only if there were tests and each one passed."""
    failures = {verdict.name: verdict.message for verdict in report.verdicts if not verdict.passed}
    if report.error or not report.verdicts:
        failures[WHOLE_RUN] = report.error or "there are no tests"
    return failures


def failure_list(failures: Mapping[str, str]) -> str:
    shown = [f"{name}: {truncate_middle(message, 500)}" for name, message in list(failures.items())[:8]]
    return "\n".join(shown + [f"and {len(failures) - 8} more"] * (len(failures) > 8))


class Prover:
    """`files` are the user's own, which tests meet whole and read-only."""

    def __init__(self, sandbox: Sandbox, toolbox: Toolbox) -> None:
        self._sandbox = sandbox
        self._registry = toolbox.registry
        self._confinement = toolbox.confinement

    def run(self, version: Version, files: Mapping[str, Path] = {}) -> TestReport:
        return self._sandbox.test(self._prepared(version, files))

    def broken_users(self, name: str, version: Version) -> dict[str, str]:
        """The failures that this version would bring about in the tools that use it."""
        failures: dict[str, str] = {}
        for user in self._registry.users_of(name):
            current = self._registry.current(user)
            if current.tests and (
                after := failures_in(self._sandbox.test(self._prepared(current, {}, {name: version})))
            ):
                before = failures_in(self.run(current))
                failures |= {f"{user}, {test}": why for test, why in after.items() if test not in before}
        return failures

    def check_runnable(self, version: Version, files: Mapping[str, Path] = {}) -> None:
        """Raise InvalidCode for a test that fails before it has so much as called the tool."""
        stuck = self._stuck(version, {})  # the file itself must load where the user's files are not
        if stuck and files:
            stuck = {name: why for name, why in self._stuck(version, files).items() if name in stuck}
        for name, why in stuck.items():
            raise InvalidCode(f"{name} cannot run: {truncate_middle(why, 300)}")

    def check_telling(self, version: Version, files: Mapping[str, Path] = {}) -> None:
        """Raise InvalidCode unless some test is failed by every tool that does nothing."""
        mentioned = [nothing for kind, nothing in _EMPTY.items() if re.search(rf"\b{kind}\b", version.tests)]
        kind = validation.read_tool(version.source).returns.partition("[")[0].lower()
        stand_ins = [_EMPTY[kind]] if kind in _EMPTY else dict.fromkeys(["None", "''", *mentioned])
        failed = set.intersection(*(self._failed_by(nothing, version, files) for nothing in stand_ins))
        if not set(map(suites.test_of, failed)) - suites.only_raising(version.tests):
            raise InvalidCode("a tool that does nothing passes every test. Assert real results")

    def _stuck(self, version: Version, files: Mapping[str, Path]) -> dict[str, str]:
        verdicts = self._against(_TRIPWIRE, version, files).verdicts
        return {
            each.name: each.message for each in verdicts if not each.passed and each.exception != "Reached"
        }

    def _failed_by(self, result: str, version: Version, files: Mapping[str, Path]) -> set[str]:
        report = self._against(f"def tool_func(*args, **kwargs):\n    return {result}\n", version, files)
        for verdict in report.verdicts:
            if verdict.exception == "NameError":
                raise InvalidCode(f"{verdict.name} cannot run: {truncate_middle(verdict.message, 300)}")
        return {verdict.name for verdict in report.verdicts if not verdict.passed}

    def _against(self, source: str, version: Version, files: Mapping[str, Path]) -> TestReport:
        report = self._sandbox.test(replace(self._prepared(version, files), source=source))
        if not report.verdicts:
            raise InvalidCode(
                f"pytest cannot run it: {truncate_middle(report.error, 600)}. Open files only inside tests"
            )
        return report

    def _prepared(
        self, version: Version, files: Mapping[str, Path], changed: Mapping[str, Version] = {}
    ) -> TestRun:
        tool = validation.read_tool(version.source)
        used: dict[str, Version] = {}
        names = list(tool.uses)
        for name in names:
            if name not in used and self._registry.is_learned(name):
                used[name] = changed.get(name) or self._registry.current(name)
                names += validation.read_tool(used[name].source).uses
        pins = dict.fromkeys(each.pins for each in (version, *used.values()))
        return TestRun(
            source=version.source,
            tests=version.tests,
            samples=version.samples,
            linked=dict(files),
            uses={name: each.source for name, each in used.items()},
            packages=tuple(folder for each in pins for folder in self._confinement.packages(each)),
            timeout=tool.timeout,
        )
