"""A new tool, unless the library has one that does the job."""

from functools import cached_property

from outgrow import limits
from outgrow.library.history import Version
from outgrow.library.tool import Tool
from outgrow.text import one_line
from outgrow.tools.result import ToolResult
from outgrow.workshop import examples, tester
from outgrow.workshop.admission import Admission
from outgrow.workshop.coder import Coder, Draft
from outgrow.workshop.trial import Trial


class Build(Admission):
    on_refusal = "No tool was kept"

    def run(self) -> ToolResult:
        return self._rounds(Coder(self._bench.run.ask, self._brief, self._nearest))

    @cached_property
    def _nearest(self) -> list[Tool]:
        self._registry.refresh()
        found = self._registry.index.search(self._brief.task, limits.NEAREST_TOOLS)
        return [tool for tool in found if not tool.server]

    def _trial_for(self, draft: Draft, pins: tuple[str, ...]) -> Trial | Tool:
        brief = self._brief
        basis = Version(source=draft.source, samples=brief.files, pins=pins, reason=one_line(brief.task, 200))
        trial = self._bench.trial(brief, draft.tool, basis)
        trial.write_tests(tester.NEW, examples.tests_for(brief.request, draft.tool))
        return self._twin(trial, draft.tool) or trial

    def _twin(self, trial: Trial, new: Tool) -> Tool | None:
        """An existing tool that passes the new one's tests."""
        for name in dict.fromkeys(tool.name for tool in [new, *self._nearest]):
            if (tool := self._registry.get(name)) and not tool.server and _may_stand_in(tool, new):
                existing = self._registry.current(name)
                if not trial.failures(existing.source, existing.pins):
                    return tool
        return None

    def _keep(self, version: Version, proof: str) -> ToolResult:
        tool = self._registry.add(version)
        return self._admitted(tool, f"Built {tool.name}: {proof}.", version.tests)


def _may_stand_in(tool: Tool, new: Tool) -> bool:
    """Spares a test run where the signatures alone rule it out."""
    for ours, theirs in zip(tool.parameters, new.parameters, strict=False):
        types = {ours.schema.get("type"), theirs.schema.get("type")}
        if len(types - {None}) == 2 and types != {"integer", "number"}:
            return False
    return sum(parameter.required for parameter in tool.parameters) <= len(new.parameters)
