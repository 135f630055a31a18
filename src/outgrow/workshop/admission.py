"""The rounds that building and repairing share: the coder drafts, a trial judges, and what passes is kept."""

from abc import ABC, abstractmethod

from msgspec import Struct
from msgspec.structs import replace

from outgrow import limits
from outgrow.errors import OutgrowError
from outgrow.events import BuildProgressed
from outgrow.library.history import Version
from outgrow.library.source import InvalidCode
from outgrow.library.tool import Tool
from outgrow.text import counted, one_line
from outgrow.tools.result import ToolFailure, ToolResult
from outgrow.tools.run import Run
from outgrow.tools.toolbox import Toolbox
from outgrow.workshop import examples, suites
from outgrow.workshop.brief import Brief
from outgrow.workshop.coder import Coder, Draft
from outgrow.workshop.prover import Prover, described, failures_in
from outgrow.workshop.tester import Tester
from outgrow.workshop.trial import NoUsableTests, Trial


class Bench(Struct, frozen=True):
    """What all work on a tool needs."""

    run: Run
    toolbox: Toolbox
    prover: Prover

    def trial(self, brief: Brief, tool: Tool, basis: Version) -> Trial:
        return Trial(self.prover, Tester(self.run.ask, brief, tool), tool, basis, self.run.emit)


class Admission(ABC):
    on_refusal: str  # what the user is told has become of the library

    def __init__(self, bench: Bench, brief: Brief) -> None:
        self._bench = bench
        self._brief = brief
        self._registry = bench.toolbox.registry
        self._approved: dict[tuple[str, ...], tuple[str, ...]] = {}  # pins, by what was required

    @abstractmethod
    def _trial_for(self, draft: Draft, pins: tuple[str, ...]) -> Trial | Tool:
        """The trial that this draft and all later ones face, or an existing tool that makes it needless."""

    @abstractmethod
    def _keep(self, version: Version, proof: str) -> ToolResult: ...

    def _rounds(self, coder: Coder, feedback: str = "") -> ToolResult:
        trial: Trial | Tool | None = None
        why = detail = ""
        for attempt in range(1, limits.BUILD_ROUNDS + 1):
            self._bench.run.emit(
                BuildProgressed("coding", "writing the code" + f", attempt {attempt}" * (attempt > 1))
            )
            try:
                draft = coder.write(feedback)
                if isinstance(draft, Tool):
                    self._check_stand_in(draft)
                    return self._reused(draft)
                self._bench.run.emit(
                    BuildProgressed("checking", f"checked {draft.tool.signature}", draft.source)
                )
                pins = self._pins(draft)
                trial = trial or self._trial_for(draft, pins)
            except InvalidCode as error:
                why, detail, feedback = f"the code was refused: {error}", "", f"It was refused: {error}."
            except NoUsableTests as error:
                return self._refused(str(error))
            except ToolFailure:
                return self._refused("the user declined its packages")
            else:
                if isinstance(trial, Tool):
                    return self._reused(trial)
                if not (failures := trial.judge(draft.source, pins)):
                    return self._keep(
                        trial.candidate(draft.source, pins), f"it passes {counted(trial.passed, 'test')}"
                    )
                why = f"it failed {len(failures)} of {counted(len(failures) + trial.passed, 'test')}"
                detail, feedback = described(failures), trial.feedback(failures)
            self._bench.run.emit(BuildProgressed("failed", why, detail))
        return self._refused(f"after {limits.BUILD_ROUNDS} attempts {why}", detail)

    def _check_stand_in(self, tool: Tool) -> None:
        """The coder's word that a tool does the job does not outweigh the user's examples."""
        if tests := examples.tests_for(self._brief.request, tool):
            version = replace(self._registry.current(tool.name), tests=suites.extended("", tests))
            if failures_in(self._bench.prover.run(version)):
                raise InvalidCode(f"{tool.name} fails the user's examples. Write the module")

    def _pins(self, draft: Draft) -> tuple[str, ...]:
        requires = draft.tool.requires
        if requires not in self._approved:
            try:
                self._approved[requires] = self._bench.toolbox.confinement.approved_pins(
                    self._bench.run, draft.tool, draft.source
                )
            except OutgrowError as error:
                raise InvalidCode(
                    f"its packages cannot be installed: {one_line(error.message, 400)}"
                ) from None
        return self._approved[requires]

    def _admitted(self, tool: Tool, text: str, detail: str) -> ToolResult:
        self._bench.run.emit(BuildProgressed("admitted", text, detail))
        return ToolResult(text, value={"changed": True}, tools=(tool,))

    def _reused(self, tool: Tool) -> ToolResult:
        text = f"Nothing new was built: {tool.name} already does this."
        self._bench.run.emit(BuildProgressed("reused", text))
        return ToolResult(text, tools=(tool,))

    def _refused(self, why: str, detail: str = "") -> ToolResult:
        summary = f"{self.on_refusal}: {why}."
        self._bench.run.emit(BuildProgressed("refused", summary, detail))
        return ToolResult(f"{summary}\n{detail}".strip(), "refused")
