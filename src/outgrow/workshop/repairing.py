"""A new version of a tool, which must pass tests of the fault and every test that it had before."""

from msgspec.structs import replace

from outgrow.library.history import Version
from outgrow.library.tool import Tool
from outgrow.text import diff, one_line
from outgrow.tools.result import ToolResult
from outgrow.workshop import examples, tester
from outgrow.workshop.admission import Admission, Bench
from outgrow.workshop.brief import Brief
from outgrow.workshop.coder import Coder, Draft
from outgrow.workshop.trial import NoUsableTests, Trial


class Repair(Admission):
    def __init__(self, bench: Bench, brief: Brief, tool: Tool, current: Version) -> None:
        super().__init__(bench, brief)
        self.on_refusal = f"{tool.name} is left as it was"
        self._tool = tool
        self._current = current
        self._approved[tool.requires] = current.pins
        samples, reason = current.samples | brief.files, one_line(brief.task, 200)
        self._trial = bench.trial(
            brief, tool, replace(current, samples=samples, author="agent", reason=reason)
        )

    def run(self, *, new_fault: bool) -> ToolResult:
        """Without a new fault to turn into tests, it only has to pass those that it has."""
        if new_fault:
            instruction = tester.REPAIR + tester.ORDINARY_USE * (not self._current.tests)
            wishes = examples.tests_for(self._brief.request, self._tool, complaint=True)
            try:
                self._trial.write_tests(instruction, wishes)
            except NoUsableTests as error:
                return self._refused(str(error))
        if not (failures := self._trial.failures(self._current.source, self._current.pins)):
            return self._refused("tests of that input find that it does what its description says")
        coder = Coder(self._bench.run.ask, self._brief, repairing=Draft(self._tool, self._current.source))
        return self._rounds(coder, self._trial.feedback(failures))

    def _trial_for(self, draft: Draft, pins: tuple[str, ...]) -> Trial:
        return self._trial

    def _keep(self, version: Version, proof: str) -> ToolResult:
        name, before = self._tool.name, self._current.source
        tool = self._registry.revise(name, version, before)
        self._registry.index.note_fault(name, "")
        return self._admitted(tool, f"Repaired {name}: {proof}.", diff(before, version.source, f"{name}.py"))
