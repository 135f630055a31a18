"""Decides when a tool is built or repaired, and what the models are told about it."""

import re

from msgspec.structs import replace

from outgrow import limits
from outgrow.errors import OutgrowError
from outgrow.events import Notice
from outgrow.library import validation
from outgrow.library.history import Version
from outgrow.library.source import InvalidCode, parse_python
from outgrow.library.tool import Call, Tool
from outgrow.questions import Question
from outgrow.sandbox import Sandbox
from outgrow.tools.result import ToolFailure, ToolResult
from outgrow.tools.run import Run
from outgrow.tools.toolbox import Toolbox
from outgrow.workshop import samples
from outgrow.workshop.admission import Bench
from outgrow.workshop.brief import Brief
from outgrow.workshop.building import Build
from outgrow.workshop.prover import Prover, failures_in
from outgrow.workshop.repairing import Repair
from outgrow.workshop.retesting import retest

_FIX = re.compile(
    r"""(?:fix|repair) (?:the )?(?:tool )?["'`]?([\w-]+)["'`]?"""
    r"(?:\(\))?(?: tool)?(?:\s*[:,.]| - | so |\Z)\s*(.*)",
    re.IGNORECASE | re.DOTALL,
)


class Workshop:
    def __init__(self, toolbox: Toolbox, sandbox: Sandbox) -> None:
        self._prover = Prover(sandbox, toolbox.confinement)
        self._toolbox = toolbox
        self._registry = toolbox.registry
        self._sandbox = sandbox

    def create_tool(self, run: Run, description: str) -> ToolResult:
        fix = _FIX.match(description)
        if not run.turn or not fix or not self._registry.is_learned(fix[1]):
            self._prepare()
            return _usable(run, Build(self._bench(run), self._brief(run, description)).run())
        name = fix[1]
        if not run.user:
            return self._suggest_repair(run, name)
        mine = self._registry.manifest.get(name).author == "agent"
        if mine or run.confirm(Question(f"You wrote or edited {name}. May the agent repair it?")):
            return _usable(run, self.repair(run, name, fix[2] or run.request))
        return ToolResult(f"The user does not want {name} changed.", "declined")

    def mend(self, run: Run, call: Call, failed: ToolResult) -> ToolResult:
        """After a tool has raised."""
        mended = None
        if run.user and self._registry.manifest.get(call.name).author == "agent":
            try:
                mended = self.repair(run, call.name)
            except OutgrowError as error:  # the request can go on without it
                run.emit(Notice(f"{call.name} could not be repaired: {error}"))
        mended = mended or self._suggest_repair(run, call.name)
        if mended.tool and failed.repeatable:
            return self._toolbox.call(run, call)
        return replace(failed, text=f"{failed.text}\n{mended.text}")

    def _bench(self, run: Run) -> Bench:
        return Bench(run, self._toolbox, self._prover)

    def repair(self, run: Run, name: str, problem: str = "") -> ToolResult:
        """Without a problem, it starts from the tool's last failing call, or else from its failing tests."""
        tool, current = self._current(run, name)
        fault = problem or self._registry.index.fault(name)
        if not fault and not (current.tests and failures_in(self._prover.run(current))):
            hint = f'Say what is wrong: outgrow build --repair {name} "…"'
            raise OutgrowError(f"No failure of {name} is on record.", hint)
        brief = self._brief(run, f"Repair the tool {name}. {fault or 'It fails its tests.'}", current, fault)
        return Repair(self._bench(run), brief, tool, current).run(new_fault=bool(fault))

    def test(self, run: Run, name: str) -> ToolResult:
        return retest(self._bench(run), *self._current(run, name))

    def _prepare(self) -> None:
        self._sandbox.check()  # before a model call is spent on code that could not be tested
        self._sandbox.warm_tests()

    def _brief(self, run: Run, task: str, old: Version | None = None, fault: str = "") -> Brief:
        attached = run.turn.start.attached if run.turn else ""
        words = "\n".join([task, run.request, *run.attachments.named_in(attached)])
        files, origins = samples.of_files(run, self._toolbox, words, old.samples if old else {}, fault)
        if attached and not files and not old:
            files = {"input.txt": attached.encode()[: limits.SAMPLE_CHARS]}
        return Brief(run.request, task, files, samples.of_pages(run, self._toolbox, words), origins)

    def _current(self, run: Run, name: str) -> tuple[Tool, Version]:
        current = self._registry.current(name)
        self._prepare()
        tool = validation.read_tool(current.source)
        try:
            parse_python(current.tests)
            return tool, replace(current, pins=self._toolbox.confinement.pins_of(run, tool, current.source))
        except InvalidCode as error:
            raise OutgrowError(
                f"{self._registry.tests_path(name)}: {error}.", "Correct or delete it."
            ) from None
        except ToolFailure:
            raise OutgrowError(f"{name} cannot be tested without its packages.") from None

    def _suggest_repair(self, run: Run, name: str) -> ToolResult:
        run.emit(Notice(f"{name} may need a repair: outgrow build --repair {name}"))
        return ToolResult(f"It was not repaired. The user can run: outgrow build --repair {name}", "failed")


def _usable(run: Run, built: ToolResult) -> ToolResult:
    if not run.turn or not built.tool:
        return built
    return replace(built, text=f"{built.text} You can call it now:\n{built.tool.line}")
