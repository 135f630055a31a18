"""A trial: one set of blind tests, and the drafts that try to pass it."""

from collections.abc import Collection
from contextlib import suppress

from msgspec.structs import replace

from outgrow import limits
from outgrow.events import BuildProgressed
from outgrow.library import validation
from outgrow.library.history import Version
from outgrow.library.source import InvalidCode
from outgrow.questions import Question
from outgrow.text import counted, fenced, one_line, truncate_middle
from outgrow.tools.run import Draft, Run
from outgrow.workshop import examples, records, suites
from outgrow.workshop.brief import Brief
from outgrow.workshop.prover import WHOLE_RUN, Prover, failure_list, failures_in
from outgrow.workshop.tester import MISREAD, OUTDATED, OWN_FILES, Tester


class NoUsableTests(Exception):
    """Its text says why."""


class Trial:
    """Tests that the tool had before, and the user's examples, are settled: no model can change them.

    Only a bare arrow, or a call that is named in passing, is dropped if the tester finds it no example.
    Any other example takes the user's own word.
    """

    def __init__(self, run: Run, prover: Prover, brief: Brief, basis: Version) -> None:
        self.basis = basis  # carries the tests from draft to draft
        self.earlier = suites.tests_in(basis.tests)
        self.passed = self.unstored = 0
        self.retired: set[str] = set()
        self._run = run
        self._prover = prover
        self._brief = brief
        self._files = brief.files
        self._settled = set(self.earlier)
        self._on_real_files: set[str] = set()  # those that need the user's files, or hold a part of them
        self._known = f"{basis.tests} {run.request}"  # and so no news to the library
        self._reworked: set[str] = set()
        self._cases: set[str] = set()  # of the last run: each method of a class, and each row of a table

    def add_examples(self, tests: str) -> None:
        if count := len(suites.tests_in(tests)):
            self._run.emit(
                BuildProgressed("testing", f"took {counted(count, 'example')} of yours for tests", tests)
            )
            self.basis = replace(self.basis, tests=suites.extended(self.basis.tests, tests))
            self._settled = suites.tests_in(self.basis.tests)

    def write_tests(self, draft: Draft, instruction: str) -> None:
        self._run.emit(
            BuildProgressed("testing", f"writing tests for {draft.tool.name}, without seeing its code")
        )
        self.basis, problem = replace(self.basis, source=draft.source, pins=draft.pins), ""
        for _ in range(limits.TESTER_ATTEMPTS):
            try:
                written = Tester(self._run, self._brief, draft.tool).write(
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
        """A new test may need the user's files. One that the tool had before must pass without them."""
        version = replace(self.basis, source=draft.source, pins=draft.pins)
        report = self._prover.run(version)
        failures, self._cases = failures_in(report), {each.name for each in report.verdicts}
        private = self._brief.records - records.held_by(self._known, self._brief.records)
        copies = suites.resting_on(version.tests, lambda code: records.held_by(code, private))
        self._on_real_files = (_tests(failures) | copies) - self.earlier
        if self._files and WHOLE_RUN not in failures and (failures or self._names_a_file(version.tests)):
            for verdict in self._prover.run(version, self._files).verdicts:
                test = suites.test_of(verdict.name)
                if test in self.earlier:
                    continue
                if verdict.passed:
                    failures.pop(verdict.name, None)
                # One that asserts only where the file exists has passed without meeting it.
                elif verdict.name in failures or (
                    verdict.exception == "AssertionError"
                    and self._names_a_file(suites.excerpt(version.tests, [test]))
                ):
                    failures[verdict.name] = verdict.message
        passed = [suites.test_of(each.name) for each in report.verdicts if each.name not in failures]
        self.passed, self.unstored = len(passed), sum(test in self._on_real_files for test in passed)
        return failures

    def judge(self, draft: Draft, disputed: Collection[str] = (), insisting: bool = False) -> dict[str, str]:
        """The failures that stand once the tester has had a second look at those which may be its own."""
        failures = self.failures(draft)
        for find_misread in (self._misread_by_tester, self._misread_by_user):
            if misread := find_misread(draft, failures):
                self._drop(misread)
                failures = self.failures(draft)
        failed = _tests(failures)
        # A tool that fails most tests, or a settled one, is plainly at fault. Otherwise the tests get
        # their second look first, or the coder would be bending right code to a wrong test.
        plausible = (len(failures) <= self.passed or insisting) and failed.isdisjoint(self._settled)
        doubted = (failed - self._reworked if plausible else set()) | failed.intersection(disputed)
        if WHOLE_RUN not in failed and self._rework(draft, sorted(doubted - self._settled)):
            return self.failures(draft)
        return failures

    def outdated(self, draft: Draft, failed: Collection[str]) -> set[str]:
        """The cases that a correction goes against. The draft may simply have broken the others."""
        tester = Tester(self._run, self._brief, draft.tool)
        return (len(failed) > 1 and tester.wrong_among(self.basis.tests, failed, OUTDATED)) or set(failed)

    def retire(self, cases: set[str]) -> None:
        """Other cases of the same test stay. The earlier version, in the history, still has them all."""
        emptied = _tests(cases) - _tests(self._cases - cases)
        tests = suites.retiring(suites.without(self.basis.tests, emptied), cases)
        reason = f"{self.basis.reason} (retired: {', '.join(sorted(cases))})"
        self.basis = replace(self.basis, tests=tests, reason=reason)
        self.earlier -= emptied
        self.retired |= cases

    def to_store(self, draft: Draft) -> Version:
        """A draft that has just passed, without the tests that need the user's files."""
        tests = (
            suites.without(self.basis.tests, self._on_real_files) if self._on_real_files else self.basis.tests
        )
        return replace(self.basis, source=draft.source, pins=draft.pins, tests=tests, tested=True)

    def stand_alone(self, draft: Draft) -> dict[str, str]:
        """See that the tests to store count by themselves. Gives the failures of any that this adds."""
        if self._counts_alone(draft):
            return {}
        self.write_tests(draft, OWN_FILES)
        if not (failures := self.judge(draft)) and not self._counts_alone(draft):
            raise NoUsableTests("the tester wrote no test that counts without your files")
        return failures

    def shown(self, failures: Collection[str]) -> str:
        return truncate_middle(suites.excerpt(self.basis.tests, _tests(failures)), limits.INLINE_CHARS)

    def feedback(self, failures: dict[str, str]) -> str:
        """For the coder."""
        return (
            f"It fails these tests:\n{fenced(self.shown(failures))}\n{failure_list(failures)}\n"
            "If a test's expected value is wrong, add the line `DISPUTE: its_name` before the module."
        )

    def _names_a_file(self, tests: str) -> bool:
        return any(name in tests for name in self._files)

    def _counts_alone(self, draft: Draft) -> bool:
        try:
            if self._on_real_files:
                self._prover.check_telling(self.to_store(draft))
        except InvalidCode:
            return False
        return True

    def _misread_by_tester(self, draft: Draft, failed: Collection[str]) -> set[str]:
        """Before the coder hears of such a failure, or it would bend right code to it."""
        passes_the_rest = _tests(failed) <= self._settled
        doubts = (examples.BY_ARROW, examples.IN_PASSING) if passes_the_rest else (examples.BY_ARROW,)
        doubted = {name for name in failed if name.endswith(doubts)} - self.earlier - self._reworked
        self._reworked |= doubted
        tester = Tester(self._run, self._brief, draft.tool)
        return tester.wrong_among(self.basis.tests, sorted(doubted), MISREAD) if doubted else set()

    def _misread_by_user(self, draft: Draft, failures: dict[str, str]) -> set[str]:
        """The tester is told to test every example. If it left one out, that may be what once went wrong."""
        failed = _tests(failures)
        if self.earlier or not (self._run.user and failed and failed <= self._settled - self._reworked):
            return set()
        self._reworked |= failed
        which = "that example" if len(failed) == 1 else "those examples"
        text = f"The code passes every test but the above, which was taken from your words. Drop {which}?"
        got = "".join(f"\n# {one_line(message, 150)}" for message in failures.values())
        question = Question(text, suites.bare(self.basis.tests, failed) + got, "python", draft.source)
        return failed if self._run.confirm(question) else set()

    def _drop(self, misread: set[str]) -> None:
        basis = replace(self.basis, tests=suites.without(self.basis.tests, misread))
        try:
            self._prover.check_telling(basis, self._files)
        except InvalidCode as error:
            raise NoUsableTests(f"the tester wrote no usable tests: {error}") from None
        summary = f"dropped {counted(len(misread), 'example')}, misread from your words"
        self._run.emit(BuildProgressed("testing", summary, self.shown(misread)))
        self.basis = basis

    def _rework(self, draft: Draft, doubted: list[str]) -> bool:
        if not doubted:
            return False
        self._run.emit(
            BuildProgressed("testing", f"working out {counted(len(doubted), 'failed test')} again")
        )
        self._reworked.update(doubted)
        with suppress(InvalidCode):
            basis = replace(
                self.basis, tests=Tester(self._run, self._brief, draft.tool).rework(self.basis.tests, doubted)
            )
            if basis != self.basis:
                self._prover.check_telling(basis, self._files)
                self.basis = basis
                return True
        return False


def kept_draft(version: Version) -> Draft:
    """A tool of the library's, to be tried like a draft."""
    tool = validation.read_tool(version.source)
    return Draft(tool, version.source, tool.name, version.pins)


def _tests(failures: Collection[str]) -> set[str]:
    return set(map(suites.test_of, failures))
