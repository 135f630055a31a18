"""Decides when a tool is built or repaired, and what the models are told about it."""

import re

from msgspec.structs import replace

from outgrow import limits
from outgrow.errors import OutgrowError
from outgrow.events import Emit, Notice
from outgrow.library import validation
from outgrow.library.history import Version
from outgrow.library.source import InvalidCode, parse_python
from outgrow.library.tool import Tool
from outgrow.questions import Question
from outgrow.sandbox import Sandbox
from outgrow.tools.result import ToolFailure
from outgrow.tools.toolbox import Toolbox
from outgrow.workshop import samples
from outgrow.workshop.admission import Bench, Built
from outgrow.workshop.brief import Ask, Brief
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
    """Serves one request, whose words and attachment go into every brief."""

    def __init__(
        self, ask: Ask, toolbox: Toolbox, sandbox: Sandbox, emit: Emit, request: str = "", attached: str = ""
    ) -> None:
        self._bench = Bench(ask, toolbox, Prover(sandbox, toolbox.confinement), emit)
        self._toolbox = toolbox
        self._registry = toolbox.registry
        self._sandbox = sandbox
        self._request = request
        self._attached = attached
        self._mended: set[str] = set()

    def order(self, description: str) -> Built:
        """What a [CREATE_TOOL:] asks for: a new tool, or "fix NAME: what is wrong"."""
        fix = _FIX.match(description)
        if not fix or not self._registry.is_learned(fix[1]):
            return self.build(description)
        name, permissions = fix[1], self._toolbox.permissions
        if not permissions.user:
            return self._suggest_repair(name)
        mine = self._registry.manifest.get(name).author == "agent"
        if mine or permissions.confirm(Question(f"You wrote or edited {name}. May the agent repair it?")):
            return self.repair(name, fix[2] or self._request)
        return Built(f"The user does not want {name} changed.")

    def mend(self, name: str) -> Built:
        """After a tool has raised."""
        if name in self._mended:
            return Built("")
        self._mended.add(name)
        if self._toolbox.permissions.user and self._registry.manifest.get(name).author == "agent":
            try:
                return self.repair(name)
            except OutgrowError as error:  # the request can go on without it
                self._bench.emit(Notice(f"{name} could not be repaired: {error}"))
        return self._suggest_repair(name)

    def build(self, description: str) -> Built:
        self._prepare()
        return Build(self._bench, self._brief(description)).run()

    def repair(self, name: str, problem: str = "") -> Built:
        """Without a problem, it starts from the tool's last failing call, or else from its failing tests."""
        tool, current = self._current(name)
        fault = problem or self._registry.index.fault(name)
        if not fault and not (current.tests and failures_in(self._bench.prover.run(current))):
            hint = f'Say what is wrong: outgrow build --repair {name} "…"'
            raise OutgrowError(f"No failure of {name} is on record.", hint)
        brief = self._brief(f"Repair the tool {name}. {fault or 'It fails its tests.'}", current, fault)
        return Repair(self._bench, brief, tool, current).run(new_fault=bool(fault))

    def test(self, name: str) -> Built:
        return retest(self._bench, *self._current(name))

    def _prepare(self) -> None:
        self._sandbox.check()  # before a model call is spent on code that could not be tested
        self._sandbox.warm_tests()

    def _brief(self, task: str, old: Version | None = None, fault: str = "") -> Brief:
        words = "\n".join([task, self._request, *self._toolbox.attachments.named_in(self._attached)])
        files, origins = samples.of_files(self._toolbox, words, old.samples if old else {}, fault)
        if self._attached and not files and not old:
            files = {"input.txt": self._attached.encode()[: limits.SAMPLE_CHARS]}
        return Brief(self._request, task, files, samples.of_pages(self._toolbox, words), origins)

    def _current(self, name: str) -> tuple[Tool, Version]:
        current = self._registry.current(name)
        self._prepare()
        tool = validation.read_tool(current.source)
        try:
            parse_python(current.tests)
            return tool, replace(current, pins=self._toolbox.confinement.pins_of(tool, current.source))
        except InvalidCode as error:
            raise OutgrowError(
                f"{self._registry.tests_path(name)}: {error}.", "Correct or delete it."
            ) from None
        except ToolFailure:
            raise OutgrowError(f"{name} cannot be tested without its packages.") from None

    def _suggest_repair(self, name: str) -> Built:
        self._bench.emit(Notice(f"{name} may need a repair: outgrow build --repair {name}"))
        return Built(f"It was not repaired. The user can run: outgrow build --repair {name}")
