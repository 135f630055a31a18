"""Admission: the coder drafts, each draft faces the gates in turn, and one that passes them all is kept.

The gates are its form, blind tests, the tests of the tools that use it, and a first call on the real input.
"""

from abc import ABC, abstractmethod

from msgspec.structs import replace

from outgrow import limits
from outgrow.errors import OutgrowError
from outgrow.events import BuildProgressed, Syntax
from outgrow.library import needs
from outgrow.library.history import Version
from outgrow.library.index import Fault
from outgrow.library.source import InvalidCode
from outgrow.library.tool import Call, Tool
from outgrow.questions import Question
from outgrow.text import counted, diff, one_line
from outgrow.tools.result import ToolFailure, ToolResult
from outgrow.tools.run import NEW_TOOL, Draft, Run
from outgrow.tools.toolbox import Toolbox
from outgrow.workshop import examples, suites, tester
from outgrow.workshop.brief import Brief
from outgrow.workshop.coder import Attempt, Coder
from outgrow.workshop.first_call import FirstCall
from outgrow.workshop.prover import Prover, failure_list, failures_in
from outgrow.workshop.trial import NoUsableTests, Trial, kept_draft

_FOUND_NOTHING = "On the real input it gives only zeros and blanks. If that is right, reply with it as it is."
_WRITTEN_BLIND = "It was written before the real reply, above, was known."


class _SentBack(Exception):
    """A draft has failed a gate: `why` and `detail` are for the user, `feedback` for the coder."""

    def __init__(self, why: str, detail: str = "", feedback: str = "") -> None:
        self.why = why
        self.detail = detail
        self.feedback = feedback or f"It was sent back: {why}.\n{detail}".strip()


class Admission(ABC):
    """What building and repairing share. `basis` is the version that a draft would replace."""

    def __init__(self, run: Run, toolbox: Toolbox, prover: Prover, brief: Brief, basis: Version) -> None:
        self._run = run
        self._toolbox = toolbox
        self._registry = toolbox.registry
        self._prover = prover
        self._brief = brief
        self._basis = replace(basis, author="agent", reason=one_line(brief.task, 200))
        self._trial = Trial(run, prover, brief, self._basis)
        self._first_call = FirstCall(run, toolbox)
        self._pins: dict[frozenset[str], tuple[str, ...]] = {}  # by what was required
        self._outcome = "No tool was kept"  # should it be refused
        self._doubted_zeros = False

    @abstractmethod
    def _tested(self, attempt: Attempt) -> dict[str, str] | Tool:
        """The tests that it fails, or an existing tool that makes it needless."""

    @abstractmethod
    def _keep(self, version: Version) -> tuple[Tool, str, str, Syntax]:
        """The tool, the verb for what was done, and the detail to show, with its syntax."""

    def _rounds(self, coder: Coder, feedback: str = "") -> ToolResult:
        try:
            for number in range(1, limits.BUILD_ROUNDS + 1):
                self._run.emit(
                    BuildProgressed("coding", "writing the code" + f", attempt {number}" * (number > 1))
                )
                try:
                    return self._round(coder, feedback, is_last=number == limits.BUILD_ROUNDS)
                except _SentBack as sent:
                    why, detail, feedback = sent.why, sent.detail, sent.feedback
                self._run.emit(BuildProgressed("failed", why, detail))
                if coder.insists:
                    break
            return self._refused(f"after {counted(number, 'attempt')} {why}", detail)
        except NoUsableTests as error:
            return self._refused(str(error))
        except ToolFailure:
            return self._refused("the user declined its packages")
        finally:
            for pins in self._pins.values():
                self._toolbox.confinement.discard_packages(pins)

    def _round(self, coder: Coder, feedback: str, is_last: bool) -> ToolResult:
        attempt = self._written(coder, feedback)
        if isinstance(attempt, Attempt) and self._learned_of_its_service(attempt.draft):
            coder.forget_drafts()
            attempt = self._written(coder, _WRITTEN_BLIND)
        if isinstance(attempt, Tool):
            return self._reused(attempt)
        if isinstance(failures := self._tested(attempt), Tool):
            return self._reused(failures)
        draft, trial = attempt.draft, self._trial
        if failures := failures or trial.stand_alone(draft):
            why = f"it failed {len(failures)} of {counted(len(failures) + trial.passed, 'test')}"
            raise _SentBack(why, failure_list(failures), trial.feedback(failures))
        if broken := self._prover.broken_users(draft.subject, trial.to_store(draft)):
            raise _SentBack("it breaks the tests of a tool that uses it", failure_list(broken))
        if problem := self._first_call.problem(draft, self._brief.replies):
            self._forget_invented_replies()
            raise _SentBack("its first call failed", problem)
        may_ask = not (self._doubted_zeros or is_last or coder.insists)
        if may_ask and (self._brief.files or self._brief.replies) and self._first_call.found_nothing(draft):
            self._doubted_zeros = True
            raise _SentBack("its first call found nothing", feedback=_FOUND_NOTHING)
        return self._admitted(draft)

    def _written(self, coder: Coder, feedback: str) -> Attempt | Tool:
        """A draft of the right form, with its packages, or the tool that the coder names instead."""
        try:
            if isinstance(attempt := coder.write(feedback), Tool):
                return self._vouched_for(attempt)
            draft = attempt.draft
            self._run.emit(
                BuildProgressed("checking", f"checked {draft.tool.signature}", draft.source, "python")
            )
            self._registry.check_uses(draft.subject, draft.tool)
            return replace(attempt, draft=replace(draft, pins=self._installed(draft)))
        except InvalidCode as error:
            self._run.emit(BuildProgressed("checking", "refused a draft", coder.source, "python"))
            raise _SentBack(f"the code was refused: {error}", feedback=f"It was refused: {error}.") from None

    def _vouched_for(self, tool: Tool) -> Tool:
        """The coder's word that a tool does the job does not outweigh the user's examples."""
        current = self._registry.current(tool.name)
        tests = examples.tests_for(self._run.request, current.source)
        if tests and failures_in(self._prover.run(replace(current, tests=suites.extended("", tests)))):
            raise InvalidCode(f"{tool.name} fails the user's examples. Write the module")
        return tool

    def _installed(self, draft: Draft) -> tuple[str, ...]:
        if (requires := frozenset(draft.tool.requires)) not in self._pins:
            try:
                self._pins[requires] = self._toolbox.confinement.approved_pins(
                    self._run, draft.tool, draft.source
                )
            except OutgrowError as error:
                raise InvalidCode(
                    f"its packages cannot be installed: {one_line(error.message, 400)}"
                ) from None
        return self._pins[requires]

    def _learned_of_its_service(self, draft: Draft) -> bool:
        """Where the coder had to supply the address or the way to sign in, its draft fetches the reply."""
        hosts = needs.values("network", draft.tool.needs)
        known = self._trial.basis.tests or all(map(self._brief.has_heard_from, hosts))
        if known or not (replies := self._first_call.look(draft)):
            return False
        self._brief.show_replies(self._run, replies)
        return True

    def _forget_invented_replies(self) -> None:
        """A new tool's tests start afresh if its failed call has brought the first real reply."""
        replies, brief = self._first_call.replies, self._brief
        has_data = any(
            reply.status < 300 and reply.body.lstrip().startswith(("{", "[", "<")) for reply in replies
        )
        if has_data and not (self._basis.source or brief.has_heard_from("")):
            brief.show_replies(self._run, replies)
            self._trial = Trial(self._run, self._prover, brief, self._basis)

    def _admitted(self, draft: Draft) -> ToolResult:
        tool, verb, detail, syntax = self._keep(self._trial.to_store(draft))
        declared = self._toolbox.confinement.needs_of(tool.name, tool.uses, tool.needs)
        self._run.hand_over(draft.subject, tool.name, declared)
        first, trial = self._first_call, self._trial
        summary = f"{verb} {tool.name}: it passes {counted(trial.passed, 'test')}."
        summary += f" Tests of the real data are not stored: {trial.unstored} here." * bool(trial.unstored)
        if retired := one_line(", ".join(sorted(trial.retired)), 200):
            summary += f" Dropped by consent, as they went against the change: {retired}."
        self._run.emit(
            BuildProgressed(
                "admitted", summary if first.result else f"{summary} {first.remark}".strip(), detail, syntax
            )
        )
        first.apply(draft, tool.name)
        if first.result:
            self._registry.index.count_call(tool.name, ok=True)
            return replace(
                first.result, heading=f"{summary}\n{tool.line}\n{first.remark}", tools=(tool,), kept=True
            )
        text = _lines(summary, first.remark, first.warning or "Call it now:", tool.line)
        return ToolResult(text, tools=(tool,), kept=True)

    def _reused(self, tool: Tool) -> ToolResult:
        text = f"Nothing new was built: {tool.name} already does this."
        self._run.emit(BuildProgressed("reused", text))
        return ToolResult(f"{text} Call it now:\n{tool.line}", tools=(tool,))

    def _refused(self, why: str, detail: str = "", *, fatal: bool = True) -> ToolResult:
        summary = f"{self._outcome}: {why}."
        self._run.emit(BuildProgressed("refused", summary, detail))
        return ToolResult(_lines(summary, detail, self._first_call.warning), "refused", fatal=fatal)


class Build(Admission):
    """A new tool, unless the library has one that does the job."""

    def __init__(self, run: Run, toolbox: Toolbox, prover: Prover, brief: Brief) -> None:
        super().__init__(run, toolbox, prover, brief, Version(source=""))
        self._registry.refresh()
        found = self._registry.index.search(brief.task, limits.NEAREST_TOOLS)
        self._nearest = [tool for tool in found if self._registry.is_learned(tool.name)]

    def run(self) -> ToolResult:
        return self._rounds(Coder(self._run, self._brief, self._nearest, NEW_TOOL, self._registry.free_name))

    def _tested(self, attempt: Attempt) -> dict[str, str] | Tool:
        draft, trial = attempt.draft, self._trial
        if not trial.basis.tests:
            trial.add_examples(examples.tests_for(self._run.request, draft.source))
            trial.write_tests(draft, tester.NEW)
            if twin := self._twin(attempt):
                return twin
        return trial.judge(draft, attempt.disputed, attempt.insists)

    def _twin(self, attempt: Attempt) -> Tool | None:
        """An existing tool that passes the new one's tests, and can read the user's files."""
        for name in dict.fromkeys([attempt.wanted_name, *(tool.name for tool in self._nearest)]):
            tool = self._registry.get(name)
            fits = tool and self._registry.is_learned(name) and _may_stand_in(tool, attempt.draft.tool)
            if fits and not self._trial.failures(twin := kept_draft(self._registry.current(name))):
                return None if self._stumbles(twin, attempt.draft) else tool
        return None

    def _stumbles(self, twin: Draft, draft: Draft) -> bool:
        if not (self._brief.files and draft.first_call):
            return False
        names = {a.name: b.name for a, b in zip(draft.tool.parameters, twin.tool.parameters, strict=False)}
        arguments = {names.get(name, name): value for name, value in draft.first_call.kwargs.items()}
        return bool(FirstCall(self._run, self._toolbox, Call(twin.subject, (), arguments)).problem(twin, ()))

    def _keep(self, version: Version) -> tuple[Tool, str, str, Syntax]:
        return self._registry.add(version), "Built", version.tests, "python"


class Repair(Admission):
    """A new version, which must pass tests of the fault and every test that it had before."""

    def __init__(self, run: Run, toolbox: Toolbox, prover: Prover, brief: Brief, current: Version) -> None:
        super().__init__(run, toolbox, prover, brief, current)
        self._current = kept_draft(current)
        self._name = self._current.subject
        self._pins[frozenset(self._current.tool.requires)] = current.pins
        self._outcome = f"{self._name} is left as it was"
        self._may_retire = False

    def run(self, *, complained: bool, fault: Fault | None) -> ToolResult:
        """With neither a complaint nor a fault, it only has to pass the tests that it has."""
        current, trial = self._current, self._trial
        self._may_retire = complained
        self._first_call = FirstCall(self._run, self._toolbox, fault.call if fault else None)
        if complained or fault:
            trial.add_examples(examples.tests_for(self._run.request, current.source, complaint=True))
            try:
                trial.write_tests(current, tester.REPAIR + tester.ORDINARY_USE * (not trial.earlier))
            except NoUsableTests as error:
                return self._refused(str(error))
        if failures := trial.failures(current):
            feedback = trial.feedback(failures)
        elif fault and suites.only_raising(trial.basis.tests) - trial.earlier:
            return self._refused(
                "its description does not cover that input, so it is right to raise", fatal=False
            )
        elif not (feedback := self._first_call.problem(current, self._brief.replies)):
            return self._refused("could not reproduce the fault", self._first_call.remark, fatal=False)
        used = [tool for tool in map(self._registry.get, current.tool.uses) if tool]
        coder = Coder(self._run, self._brief, used, self._name, lambda wanted: self._name, current.source)
        return self._rounds(coder, feedback)

    def _tested(self, attempt: Attempt) -> dict[str, str]:
        """Where only earlier tests stand against a correction, the user is asked, once, which is right."""
        draft, trial = attempt.draft, self._trial
        failures = trial.judge(draft, attempt.disputed, attempt.insists)
        if not (self._may_retire and failures and set(map(suites.test_of, failures)) <= trial.earlier):
            return failures
        self._may_retire = False
        if not self._run.user:
            self._outcome += " (on a terminal you can retire the tests in its way)"
            return failures
        conflicting = trial.outdated(draft, failures)
        listed = "".join(f"\n# To drop: {one_line(f'{c}: {failures[c]}', 150)}" for c in sorted(conflicting))
        earlier = counted(len(conflicting), "earlier test")
        which = "that test" if len(conflicting) == 1 else "those tests"
        text = f"The repair of {self._name} goes against {earlier}, shown above. Drop {which}?"
        question = Question(text, trial.shown(conflicting) + listed, "python", draft.source)
        if not self._run.confirm(question):
            return failures
        trial.retire(conflicting)
        return trial.failures(draft)

    def _keep(self, version: Version) -> tuple[Tool, str, str, Syntax]:
        before = self._current.source
        tool = self._registry.revise(self._name, version, before)
        self._registry.index.note_fault(self._name, None)
        return tool, "Repaired", diff(before, version.source, f"{self._name}.py"), "diff"


def _lines(*texts: str) -> str:
    return "\n".join(filter(None, texts))


def _may_stand_in(tool: Tool, new: Tool) -> bool:
    """Spares a test run where the signatures alone rule it out."""
    for ours, theirs in zip(tool.parameters, new.parameters, strict=False):
        types = {ours.schema.get("type"), theirs.schema.get("type")}
        if len(types - {None}) == 2 and types != {"integer", "number"}:
            return False
    return sum(parameter.required for parameter in tool.parameters) <= len(new.parameters)
