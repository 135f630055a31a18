"""Builds and repairs: the coder drafts, a trial judges, and only what passes is kept."""

import re
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from outgrow import limits
from outgrow.errors import OutgrowError
from outgrow.events import BuildProgressed, Emit, Notice
from outgrow.library import validation
from outgrow.library.history import Version
from outgrow.library.observation import ToolFailure
from outgrow.library.source import InvalidCode, parse_python
from outgrow.library.tool import Tool
from outgrow.library.toolbox import Toolbox
from outgrow.questions import Question
from outgrow.sandbox import Sandbox
from outgrow.text import both_ends, counted, diff, one_line
from outgrow.workshop import examples, samples, suites, tool_tester
from outgrow.workshop.admission import NoUsableTests, Trial
from outgrow.workshop.brief import Ask, Brief, fenced
from outgrow.workshop.proving import Prover, described, failures_in
from outgrow.workshop.tool_coder import Coder, Draft
from outgrow.workshop.tool_tester import Tester

_FIX = re.compile(r"(?:fix|repair)\s+(?:the\s+)?(?:tool\s+)?`?([\w-]+)`?\W*(.*)", re.IGNORECASE | re.DOTALL)
_NEAREST = 5


class Built(Struct, frozen=True):
    text: str
    tool: Tool | None = None  # none where nothing was kept


class Workshop:
    """Serves one request, whose words and attachment go into every brief."""

    def __init__(
        self, ask: Ask, toolbox: Toolbox, sandbox: Sandbox, emit: Emit, request: str = "", attached: str = ""
    ) -> None:
        self._ask = ask
        self._toolbox = toolbox
        self._registry = toolbox.registry
        self._sandbox = sandbox
        self._prover = Prover(sandbox, toolbox.runner)
        self._emit = emit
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
            return self.repair(name)
        return self._suggest_repair(name)

    def build(self, description: str) -> Built:
        self._prepare()
        brief = self._brief(description)
        self._registry.refresh()
        nearest = [tool for tool in self._registry.index.search(description, _NEAREST) if not tool.server]

        def begin_trial(draft: Draft, pins: tuple[str, ...]) -> Trial | Tool:
            basis = Version(
                source=draft.source, samples=brief.files, pins=pins, reason=one_line(description, 200)
            )
            trial = self._trial(brief, draft.tool, basis)
            trial.write_tests(tool_tester.NEW, examples.tests_for(self._request, draft.tool))
            return self._twin(trial, draft.tool, nearest) or trial

        return self._rounds(Coder(self._ask, brief, nearest), begin_trial, self._registry.add, "")

    def repair(self, name: str, problem: str = "") -> Built:
        """Without a problem, it starts from the tool's failing tests, or else from its last failing call."""
        self._prepare()
        current, tool = self._current(name)
        fault = "" if problem else self._registry.index.fault(name)
        failing = failures_in(self._prover.run(current)) if current.tests and not problem else {}
        if not (problem or fault or failing):
            hint = f'Say what is wrong: outgrow build --repair {name} "…"'
            raise OutgrowError(f"No failure of {name} is on record.", hint)
        task = f"Repair the tool {name}. {problem or fault or 'It fails its tests.'}"
        brief = self._brief(task, current, fault)
        basis = replace(
            current, samples=current.samples | brief.files, author="agent", reason=one_line(task, 200)
        )
        trial = self._trial(brief, tool, basis)
        if problem or fault:
            instruction = tool_tester.REPAIR + (
                "" if current.tests else " Add tests of its ordinary use too."
            )
            try:
                trial.write_tests(instruction, examples.tests_for(self._request, tool, complaint=True))
            except NoUsableTests as error:
                return self._refused(f"{name} was not repaired: {error}.")
            failing = trial.failures(current.source, current.pins)
        if not failing:
            return self._refused(f"{name} is left as it is: on that input it does what its description says.")

        def keep(version: Version) -> Tool:
            self._registry.index.note_fault(name, "")
            return self._registry.revise(name, version, current.source)

        coder = Coder(self._ask, brief, repairing=Draft(tool, current.source))
        return self._rounds(coder, lambda draft, pins: trial, keep, _feedback(trial, failing), current)

    def test(self, name: str) -> Built:
        """Run a tool's tests, writing them first if it has none, and record the verdict."""
        self._prepare()
        current, tool = self._current(name)
        brief = Brief("", tool.description)
        try:
            trial = self._trial(brief, tool, current)
            if current.tests:
                self._prover.telling_tests(tool, current)
            else:
                trial.write_tests(tool_tester.NEW)
            failures = trial.judge(current.source, current.pins)
        except (NoUsableTests, InvalidCode) as error:
            self._registry.update(name, lambda entry: replace(entry, tested=False))
            return Built(f"{name} is not proven: {error}.")
        if trial.basis.tests != current.tests or not current.number:
            reason = current.reason if current.tests else "tests written"
            self._registry.revise(
                name, replace(trial.basis, tested=not failures, reason=reason), current.source
            )
        else:
            self._registry.update(name, lambda entry: replace(entry, tested=not failures))
        if failures:
            return Built(f"{name} fails {counted(len(failures), 'test')}:\n{described(failures)}")
        return Built(f"{name} passes {counted(trial.passed, 'test')}.", tool)

    def _rounds(
        self,
        coder: Coder,
        begin_trial: Callable[[Draft, tuple[str, ...]], Trial | Tool],
        keep: Callable[[Version], Tool],
        feedback: str,
        old: Version | None = None,
    ) -> Built:
        trial: Trial | Tool | None = None
        approved = {validation.read_tool(old.source).requires: old.pins} if old else {}
        why = ""
        for attempt in range(1, limits.BUILD_ROUNDS + 1):
            self._emit(BuildProgressed("coding", "writing the code" + f", attempt {attempt}" * (attempt > 1)))
            try:
                draft = coder.write(feedback)
                if isinstance(draft, Tool):
                    return self._reused(draft)
                self._emit(BuildProgressed("checking", f"checked {draft.tool.signature}", draft.source))
                if draft.tool.requires not in approved:
                    approved[draft.tool.requires] = self._pins(draft)
                pins = approved[draft.tool.requires]
                trial = trial or begin_trial(draft, pins)
            except InvalidCode as error:
                why, feedback = f"the code was refused: {error}", f"It was refused: {error}."
                self._emit(BuildProgressed("failed", why, coder.last_source))
                continue
            except (NoUsableTests, ToolFailure) as error:
                return self._refused(f"No tool was kept: {error}")
            if isinstance(trial, Tool):
                return self._reused(trial)
            if not (failures := trial.judge(draft.source, pins)):
                return self._admitted(keep(trial.candidate(draft.source, pins)), trial, old)
            why = f"it failed {len(failures)} of {counted(len(failures) + trial.passed, 'test')}"
            self._emit(BuildProgressed("failed", why, described(failures)))
            why, feedback = f"{why}:\n{described(failures)}", _feedback(trial, failures)
        outcome = "The tool is left as it was" if old else "No tool was kept"
        return self._refused(f"{outcome}. After {limits.BUILD_ROUNDS} attempts {why}")

    def _twin(self, trial: Trial, new: Tool, nearest: list[Tool]) -> Tool | None:
        """An existing tool that passes the new one's tests."""
        namesake = self._registry.get(new.name)
        for tool in {tool.name: tool for tool in [namesake, *nearest] if tool and not tool.server}.values():
            if _may_stand_in(tool, new):
                existing = self._registry.current(tool.name)
                if not trial.failures(existing.source, existing.pins):
                    return tool
        return None

    def _prepare(self) -> None:
        self._sandbox.check()  # before a model call is spent on code that could not be tested
        self._sandbox.warm_tests()

    def _brief(self, task: str, old: Version | None = None, fault: str = "") -> Brief:
        words = "\n".join([task, self._request, self._attached[:300]])
        files = samples.of_files(self._toolbox, words, old.samples if old else {}, fault)
        if self._attached and not files and not old:
            files = {"input.txt": self._attached.encode()[: limits.SAMPLE_CHARS]}
        return Brief(self._request, task, files, samples.of_pages(self._toolbox, f"{task}\n{self._request}"))

    def _trial(self, brief: Brief, tool: Tool, basis: Version) -> Trial:
        return Trial(self._prover, Tester(self._ask, brief, tool), tool, basis, self._emit)

    def _current(self, name: str) -> tuple[Version, Tool]:
        current = self._registry.current(name)
        tool = validation.read_tool(current.source)
        try:
            parse_python(current.tests)
            return replace(current, pins=self._toolbox.runner.pins_of(tool, current.source)), tool
        except InvalidCode as error:
            raise OutgrowError(
                f"{self._registry.tests_path(name)}: {error}.", "Correct or delete it."
            ) from None
        except ToolFailure:
            raise OutgrowError(f"{name} cannot be tested without its packages.") from None

    def _pins(self, draft: Draft) -> tuple[str, ...]:
        try:
            return self._toolbox.runner.approved_pins(draft.tool, draft.source)
        except OutgrowError as error:
            raise InvalidCode(f"its packages cannot be installed: {one_line(error.message, 400)}") from None

    def _admitted(self, tool: Tool, trial: Trial, old: Version | None) -> Built:
        text = f"{'Repaired' if old else 'Built'} {tool.name}: it passes {counted(trial.passed, 'test')}."
        new = self._registry.current(tool.name)
        self._emit(
            BuildProgressed("admitted", text, diff(old.source, new.source, tool.name) if old else new.tests)
        )
        return Built(text, tool)

    def _reused(self, tool: Tool) -> Built:
        text = f"Nothing new was built: {tool.name} already does this."
        self._emit(BuildProgressed("reused", text))
        return Built(text, tool)

    def _refused(self, text: str) -> Built:
        summary, _, detail = text.partition("\n")
        self._emit(BuildProgressed("refused", summary, detail))
        return Built(text)

    def _suggest_repair(self, name: str) -> Built:
        self._emit(Notice(f"{name} may need a repair: outgrow build --repair {name}"))
        return Built(f"It was not repaired. The user can run: outgrow build --repair {name}")


def _may_stand_in(tool: Tool, new: Tool) -> bool:
    """Spares a test run where the signatures alone rule it out."""
    needed = sum(parameter.required for parameter in tool.parameters)
    types = [
        (a.schema.get("type"), b.schema.get("type"))
        for a, b in zip(tool.parameters, new.parameters, strict=False)
    ]
    clash = any(a and b and a != b and {a, b} != {"integer", "number"} for a, b in types)
    return needed <= len(new.parameters) and not clash


def _feedback(trial: Trial, failures: dict[str, str]) -> str:
    tests = both_ends(
        suites.excerpt(trial.basis.tests, set(map(suites.test_of, failures))), limits.INLINE_CHARS
    )
    return f"It fails these tests:\n{fenced(tests)}\n{described(failures)}"
