"""A trial: one set of blind tests, and the drafts that try to pass it."""

from contextlib import suppress

from msgspec.structs import replace

from outgrow import limits
from outgrow.events import BuildProgressed, Emit
from outgrow.library.history import Version
from outgrow.library.source import InvalidCode
from outgrow.library.tool import Tool
from outgrow.text import counted, truncate_middle
from outgrow.workshop import suites
from outgrow.workshop.brief import fenced
from outgrow.workshop.prover import WHOLE_RUN, Prover, described, failures_in
from outgrow.workshop.tester import Tester


class NoUsableTests(Exception):
    """Its text says why."""


class Trial:
    """Tests that the tool had before, and the user's examples, are settled: no model can change them."""

    def __init__(self, prover: Prover, tester: Tester, tool: Tool, basis: Version, emit: Emit) -> None:
        self.basis = basis  # carries the tests and samples from draft to draft
        self.passed = 0
        self._prover = prover
        self._tester = tester
        self._tool = tool
        self._emit = emit
        self._settled = suites.defined_in(basis.tests)
        self._reworked: set[str] = set()
        self._failed_before: set[str] = set()

    def write_tests(self, instruction: str, users_examples: str = "") -> None:
        self._emit(
            BuildProgressed("testing", f"writing tests for {self._tool.name}, without seeing its code")
        )
        settled = suites.extended(self.basis.tests, users_examples)
        self._settled = suites.defined_in(settled)
        if count := users_examples.count("def test"):
            self._emit(
                BuildProgressed(
                    "testing", f"took {counted(count, 'example')} of yours for tests", users_examples
                )
            )
        problem = ""
        for _ in range(limits.TESTER_ATTEMPTS):
            try:
                written = self._tester.write(
                    instruction + (problem and f"\nYour last file was unusable: {problem}.")
                )
                if not suites.defined_in(written):
                    raise InvalidCode("it defines no test")
                basis = replace(self.basis, tests=suites.extended(settled, written))
                self._prover.check_telling(self._tool, basis)
            except InvalidCode as error:
                problem = str(error)
            else:
                self.basis = basis
                return
        raise NoUsableTests(f"the tester wrote no usable tests: {problem}")

    def candidate(self, source: str, pins: tuple[str, ...]) -> Version:
        return replace(self.basis, source=source, pins=pins, tested=True)

    def failures(self, source: str, pins: tuple[str, ...]) -> dict[str, str]:
        report = self._prover.run(self.candidate(source, pins))
        self.passed = sum(verdict.passed for verdict in report.verdicts)
        return failures_in(report)

    def judge(self, source: str, pins: tuple[str, ...]) -> dict[str, str]:
        """The failures that stand once the tester has had a second look at those which may be its own."""
        failures = self.failures(source, pins)
        failed = set(map(suites.test_of, failures))
        # A tool that fails most tests, or a settled one, is plainly at fault. Otherwise the tests get
        # their second look first, or the coder would be bending right code to a wrong test.
        plausible = len(failures) <= self.passed or failed == self._failed_before
        doubted = sorted(failed - self._reworked)
        self._failed_before = failed
        if doubted and plausible and failed.isdisjoint({*self._settled, WHOLE_RUN}) and self._rework(doubted):
            return self.failures(source, pins)
        return failures

    def feedback(self, failures: dict[str, str]) -> str:
        """For the coder."""
        tests = suites.excerpt(self.basis.tests, set(map(suites.test_of, failures)))
        shown = fenced(truncate_middle(tests, limits.INLINE_CHARS))
        return f"It fails these tests:\n{shown}\n{described(failures)}"

    def _rework(self, doubted: list[str]) -> bool:
        self._emit(BuildProgressed("testing", f"working out {counted(len(doubted), 'failed test')} again"))
        self._reworked.update(doubted)
        with suppress(InvalidCode):
            basis = replace(self.basis, tests=self._tester.rework(self.basis.tests, doubted))
            # A test may be corrected, but not emptied.
            if basis != self.basis and self._prover.demands(basis) >= self._prover.demands(self.basis):
                self._prover.check_telling(self._tool, basis)
                self.basis = basis
                return True
        return False
