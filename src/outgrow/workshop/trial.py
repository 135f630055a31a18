"""A trial: one set of blind tests, and the drafts that try to pass it."""

from collections.abc import Collection
from contextlib import suppress

from msgspec.structs import replace

from outgrow import limits
from outgrow.events import BuildProgressed
from outgrow.library.history import Version
from outgrow.library.source import InvalidCode
from outgrow.library.tool import Tool
from outgrow.text import counted, fenced, truncate_middle
from outgrow.tools.run import Draft, Run
from outgrow.workshop import suites, tester
from outgrow.workshop.brief import Brief
from outgrow.workshop.prover import WHOLE_RUN, Prover, described, failures_in


class NoUsableTests(Exception):
    """Its text says why."""


class Trial:
    """Tests that the tool had before, and the user's examples, are settled: no model can change them."""

    def __init__(self, run: Run, prover: Prover, brief: Brief, tool: Tool, basis: Version) -> None:
        self.basis = basis  # carries the tests from draft to draft
        self.earlier = suites.tests_in(basis.tests)
        self.passed = 0
        self._run = run
        self._prover = prover
        self._tester = tester.Tester(run, brief, tool)
        self._files = brief.files
        self._settled = set(self.earlier)
        self._on_real_files: set[str] = set()  # those that pass only where the user's files are
        self._reworked: set[str] = set()

    def add_examples(self, tests: str) -> None:
        if count := len(suites.tests_in(tests)):
            self._run.emit(
                BuildProgressed("testing", f"took {counted(count, 'example')} of yours for tests", tests)
            )
            self.basis = replace(self.basis, tests=suites.extended(self.basis.tests, tests))
            self._settled = suites.tests_in(self.basis.tests)

    def write_tests(self, instruction: str) -> None:
        self._run.emit(
            BuildProgressed("testing", f"writing tests for {self._tester.name}, without seeing its code")
        )
        problem = ""
        for _ in range(limits.TESTER_ATTEMPTS):
            try:
                written = self._tester.write(
                    instruction + (problem and f"\nYour last file was unusable: {problem}.")
                )
                if not suites.tests_in(written):
                    raise InvalidCode("it defines no test")
                self._prover.check_runnable(
                    replace(self.basis, tests=suites.extended("", written)), self._files
                )
                basis = replace(self.basis, tests=suites.extended(self.basis.tests, written))
                self._prover.check_telling(basis, self._files)
            except InvalidCode as error:
                problem = str(error)
            else:
                self.basis = basis
                return
        raise NoUsableTests(f"the tester wrote no usable tests: {problem}")

    def failures(self, draft: Draft) -> dict[str, str]:
        """A test has passed if it does so by itself, or else beside the user's files."""
        version = replace(self.basis, source=draft.source, pins=draft.pins)
        report = self._prover.run(version)
        alone = failures = failures_in(report)
        if alone and self._files:
            report = self._prover.run(version, self._files)
            beside = failures_in(report)
            failures = (
                beside if WHOLE_RUN in alone else {name: beside[name] for name in alone if name in beside}
            )
        self._on_real_files = suites.tests_in(version.tests) if WHOLE_RUN in alone else _tests(alone)
        self.passed = sum(verdict.name not in failures for verdict in report.verdicts)
        return failures

    def judge(self, draft: Draft, disputed: Collection[str] = (), insisting: bool = False) -> dict[str, str]:
        """The failures that stand once the tester has had a second look at those which may be its own."""
        failures = self.failures(draft)
        failed = _tests(failures)
        # A tool that fails most tests, or a settled one, is plainly at fault. Otherwise the tests get
        # their second look first, or the coder would be bending right code to a wrong test.
        plausible = (len(failures) <= self.passed or insisting) and failed.isdisjoint(self._settled)
        doubted = (failed - self._reworked if plausible else set()) | failed.intersection(disputed)
        if WHOLE_RUN not in failed and self._rework(sorted(doubted - self._settled)):
            return self.failures(draft)
        return failures

    def retire(self, names: Collection[str]) -> None:
        self.basis = replace(self.basis, tests=suites.without(self.basis.tests, names))
        self.earlier -= set(names)

    def proven(self, draft: Draft) -> Version | None:
        """A draft that has just passed, with the tests to store; none if those alone would prove nothing."""
        version = replace(self.basis, source=draft.source, pins=draft.pins, tested=True)
        if not self._on_real_files:
            return version
        version = replace(version, tests=suites.without(version.tests, self._on_real_files))
        with suppress(InvalidCode):
            self._prover.check_telling(version)
            return version
        self.basis = replace(self.basis, tests=version.tests if suites.tests_in(version.tests) else "")
        return None

    def shown(self, failures: Collection[str]) -> str:
        return truncate_middle(suites.excerpt(self.basis.tests, _tests(failures)), limits.INLINE_CHARS)

    def feedback(self, failures: dict[str, str]) -> str:
        """For the coder."""
        return (
            f"It fails these tests:\n{fenced(self.shown(failures))}\n{described(failures)}\n"
            "If a test's expected value is wrong, add the line `DISPUTE: its_name` before the module."
        )

    def _rework(self, doubted: list[str]) -> bool:
        if not doubted:
            return False
        self._run.emit(
            BuildProgressed("testing", f"working out {counted(len(doubted), 'failed test')} again")
        )
        self._reworked.update(doubted)
        with suppress(InvalidCode):
            basis = replace(self.basis, tests=self._tester.rework(self.basis.tests, doubted))
            if basis != self.basis:
                self._prover.check_telling(basis, self._files)
                self.basis = basis
                return True
        return False


def _tests(failures: Collection[str]) -> set[str]:
    return set(map(suites.test_of, failures))
