"""Admission: the coder drafts, each draft faces the gates in turn, and the one that passes them all is kept.

The gates are its form, blind tests, the tests of the tools that use it, and its first call on the real input.
"""

import ast
from abc import ABC, abstractmethod
from collections.abc import Sequence

from msgspec.structs import replace

from outgrow import limits
from outgrow.errors import OutgrowError
from outgrow.events import BuildProgressed
from outgrow.library import needs, validation
from outgrow.library.history import Version
from outgrow.library.index import Fault
from outgrow.library.source import InvalidCode, parse_python
from outgrow.library.tool import Tool
from outgrow.questions import Question
from outgrow.sandbox.tasks import HttpReply
from outgrow.text import counted, diff, one_line
from outgrow.tools.result import ToolFailure, ToolResult
from outgrow.tools.run import NEW_TOOL, Draft, Run
from outgrow.tools.toolbox import Toolbox
from outgrow.workshop import examples, suites, tester
from outgrow.workshop.brief import Brief
from outgrow.workshop.coder import Attempt, Coder
from outgrow.workshop.first_call import FirstCall
from outgrow.workshop.prover import Prover, described, failures_in
from outgrow.workshop.trial import NoUsableTests, Trial

_FOUND_NOTHING = (
    "On the real input it gives only zeros and blanks. If that is right, reply with it unchanged."
)


class _SentBack(Exception):
    """A draft has failed a gate."""

    def __init__(self, why: str, detail: str, feedback: str = "") -> None:
        self.why = why
        self.detail = detail
        self.feedback = feedback or detail


class Admission(ABC):
    subject: str
    on_refusal: str  # what the user is told has become of the library

    def __init__(self, run: Run, toolbox: Toolbox, prover: Prover, brief: Brief) -> None:
        self._run = run
        self._toolbox = toolbox
        self._registry = toolbox.registry
        self._prover = prover
        self._brief = brief
        self._first_call = FirstCall(run, toolbox)
        self._trial: Trial | None = None
        self._pins: dict[frozenset[str], tuple[str, ...]] = {}  # by what was required
        self._tried: set[str] = set()  # the code of each draft that has been sent back

    @abstractmethod
    def _judged(self, attempt: Attempt, insisting: bool) -> dict[str, str] | Tool:
        """The tests that it fails, or an existing tool that makes it needless."""

    @abstractmethod
    def _keep(self, version: Version) -> tuple[Tool, str, str]:
        """The tool, the verb for what was done, and the detail to show."""

    def _rounds(self, coder: Coder, feedback: str = "") -> ToolResult:
        try:
            for attempt in range(1, limits.BUILD_ROUNDS + 1):
                self._run.emit(
                    BuildProgressed("coding", "writing the code" + f", attempt {attempt}" * (attempt > 1))
                )
                known = len(self._tried)
                try:
                    return self._round(coder, feedback)
                except InvalidCode as error:
                    back, known = (
                        _SentBack(f"the code was refused: {error}", "", f"It was refused: {error}."),
                        -1,
                    )
                except _SentBack as error:
                    back = error
                self._run.emit(BuildProgressed("failed", back.why, back.detail))
                if len(self._tried) == known:  # the coder stands by its code
                    break
                feedback = back.feedback
            return self._refused(f"after {counted(attempt, 'attempt')} {back.why}", back.detail)
        except NoUsableTests as error:
            return self._refused(str(error))
        except ToolFailure:
            return self._refused("the user declined its packages")
        finally:
            for pins in self._pins.values():
                self._toolbox.confinement.discard_packages(pins)

    def _round(self, coder: Coder, feedback: str) -> ToolResult:
        attempt = self._written(coder, feedback)
        if isinstance(attempt, Attempt) and (replies := self._unseen_replies(attempt.draft)):
            self._brief.replies = replies
            self._run.emit(
                BuildProgressed("looking", f"showing the coder and the tester a reply from {replies[0].url}")
            )
            attempt = self._written(coder, "It was written before the real reply, above, was known.")
        if isinstance(attempt, Tool):
            return self._reused(attempt)
        draft, code = (
            attempt.draft,
            ast.dump(parse_python(attempt.draft.source)) + repr(attempt.draft.first_call),
        )
        insisting = code in self._tried
        self._tried.add(code)
        if isinstance(verdict := self._judged(attempt, insisting), Tool):
            return self._reused(verdict)
        version = self._proven(draft, verdict)
        if broken := self._prover.broken_users(self.subject, version):
            raise _SentBack(
                "it breaks a tool that uses it",
                described(broken),
                f"Tools that import it now fail:\n{described(broken)}",
            )
        if problem := self._first_call.problem(draft, self._brief.replies):
            raise _SentBack("its first call failed", problem)
        if self._is_suspiciously_empty() and len(self._tried) == 1 and not insisting:
            raise _SentBack(
                "its first call found nothing",
                "",
                _FOUND_NOTHING,
            )
        return self._admitted(version)

    def _written(self, coder: Coder, feedback: str) -> Attempt | Tool:
        attempt = coder.write(feedback)
        if isinstance(attempt, Tool):
            self._check_stand_in(attempt)
            return attempt
        draft = attempt.draft
        self._run.emit(BuildProgressed("checking", f"checked {draft.tool.signature}", draft.source))
        self._registry.check_uses(self.subject, draft.tool)
        if (requires := frozenset(draft.tool.requires)) not in self._pins:
            try:
                self._pins[requires] = self._toolbox.confinement.approved_pins(
                    self._run, draft.tool, draft.source
                )
            except OutgrowError as error:
                raise InvalidCode(
                    f"its packages cannot be installed: {one_line(error.message, 400)}"
                ) from None
        return replace(attempt, draft=replace(draft, pins=self._pins[requires]))

    def _unseen_replies(self, draft: Draft) -> tuple[HttpReply, ...]:
        """Where the address, or the way to sign in, was the coder's to supply."""
        seen = any(reply.status < 300 for reply in self._brief.replies)
        if seen or self._trial or not needs.values("network", draft.tool.needs):
            return ()
        return self._first_call.look(draft)

    def _proven(self, draft: Draft, failures: dict[str, str]) -> Version:
        trial = self._trial
        assert trial
        version = None if failures else trial.proven(draft)
        if not failures and not version:
            trial.write_tests(tester.OWN_FILES)
            if not (failures := trial.judge(draft)) and not (version := trial.proven(draft)):
                raise NoUsableTests("the tester wrote no test that counts without your files")
        if not version:
            why = f"it failed {len(failures)} of {counted(len(failures) + trial.passed, 'test')}"
            raise _SentBack(why, described(failures), trial.feedback(failures))
        return version

    def _is_suspiciously_empty(self) -> bool:
        result = self._first_call.result
        has_input = bool(self._brief.files or self._brief.replies)
        return bool(has_input and result and result.repeatable and self._first_call.found_nothing)

    def _check_stand_in(self, tool: Tool) -> None:
        """The coder's word that a tool does the job does not outweigh the user's examples."""
        current = self._registry.current(tool.name)
        tests = examples.tests_for(self._run.request, current.source)
        if tests and failures_in(self._prover.run(replace(current, tests=suites.extended("", tests)))):
            raise InvalidCode(f"{tool.name} fails the user's examples. Write the module")

    def _admitted(self, version: Version) -> ToolResult:
        assert self._trial
        tool, verb, detail = self._keep(version)
        self._run.hand_over(
            self.subject, tool.name, self._toolbox.confinement.needs_of(tool.name, tool.uses, tool.needs)
        )
        first = self._first_call
        summary = f"{verb} {tool.name}: it passes {counted(self._trial.passed, 'test')}."
        self._run.emit(
            BuildProgressed("admitted", f"{summary} {'' if first.result else first.remark}".strip(), detail)
        )
        if not first.result:
            text = "\n".join(
                filter(None, [summary, first.remark, first.warning or "Call it now:", tool.line])
            )
            return ToolResult(text, tools=(tool,), kept=True)
        self._registry.index.count_call(tool.name, ok=True)
        heading = f"{summary}\n{tool.line}\n{first.remark}"
        return replace(first.result, heading=heading, tools=(tool,), kept=True)

    def _reused(self, tool: Tool) -> ToolResult:
        text = f"Nothing new was built: {tool.name} already does this."
        self._run.emit(BuildProgressed("reused", text))
        return ToolResult(f"{text} Call it now:\n{tool.line}", tools=(tool,))

    def _refused(self, why: str, detail: str = "", *, fatal: bool = True) -> ToolResult:
        summary = f"{self.on_refusal}: {why}."
        self._run.emit(BuildProgressed("refused", summary, detail))
        return ToolResult(
            "\n".join(filter(None, [summary, detail, self._first_call.warning])), "refused", fatal=fatal
        )


class Build(Admission):
    """A new tool, unless the library has one that does the job."""

    subject = NEW_TOOL
    on_refusal = "No tool was kept"

    def run(self, nearest: Sequence[Tool]) -> ToolResult:
        self._nearest = nearest
        return self._rounds(Coder(self._run, self._brief, nearest))

    def _judged(self, attempt: Attempt, insisting: bool) -> dict[str, str] | Tool:
        draft = attempt.draft
        if not self._trial:
            basis = Version(source=draft.source, pins=draft.pins, reason=one_line(self._brief.task, 200))
            self._trial = Trial(self._run, self._prover, self._brief, draft.tool, basis)
            self._trial.add_examples(examples.tests_for(self._run.request, draft.source))
            self._trial.write_tests(tester.NEW)
            if twin := self._twin(self._trial, draft.tool):
                return twin
        return self._trial.judge(draft, attempt.disputed, insisting)

    def _twin(self, trial: Trial, new: Tool) -> Tool | None:
        """An existing tool that passes the new one's tests."""
        for name in dict.fromkeys(tool.name for tool in self._nearest):
            if (tool := self._registry.get(name)) and not tool.server and _may_stand_in(tool, new):
                existing = self._registry.current(name)
                if not trial.failures(Draft(tool, existing.source, pins=existing.pins)):
                    return tool
        return None

    def _written(self, coder: Coder, feedback: str) -> Attempt | Tool:
        if isinstance(attempt := super()._written(coder, feedback), Tool):
            return attempt
        draft = attempt.draft
        if (name := self._registry.free_name(draft.tool.name)) != draft.tool.name:
            self._nearest = [*filter(None, [self._registry.get(draft.tool.name)]), *self._nearest]
            source = validation.declaring(draft.source, "tool_name", name)
            draft = replace(draft, tool=validation.read_tool(source), source=source)
        return replace(attempt, draft=draft)

    def _keep(self, version: Version) -> tuple[Tool, str, str]:
        return self._registry.add(version), "Built", version.tests


class Repair(Admission):
    """A new version, which must pass tests of the fault and every test that it had before."""

    def run(
        self, current: Draft, version: Version, nearest: Sequence[Tool], complaint: str, fault: Fault | None
    ) -> ToolResult:
        self.subject, self.on_refusal = current.subject, f"{current.subject} is left as it was"
        self._before = current.source
        self._may_retire = bool(complaint)
        self._pins[frozenset(current.tool.requires)] = current.pins
        self._first_call = FirstCall(self._run, self._toolbox, fault.call if fault else None)
        basis = replace(version, author="agent", reason=one_line(self._brief.task, 200))
        self._trial = trial = Trial(self._run, self._prover, self._brief, current.tool, basis)
        if complaint or fault:
            trial.add_examples(examples.tests_for(self._run.request, current.source, complaint=True))
            try:
                trial.write_tests(tester.REPAIR + tester.ORDINARY_USE * (not version.tests))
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
        return self._rounds(Coder(self._run, self._brief, nearest, current), feedback)

    def _judged(self, attempt: Attempt, insisting: bool) -> dict[str, str]:
        trial = self._trial
        assert trial
        failures = trial.judge(attempt.draft, attempt.disputed, insisting)
        conflicting = sorted(set(map(suites.test_of, failures)))
        if not (self._may_retire and failures and trial.earlier.issuperset(conflicting)):
            return failures
        name, count = self.subject, counted(len(conflicting), "earlier test")
        if not self._run.user:
            self.on_refusal = f"{name} is left as it was (on a terminal you can retire the tests in its way)"
            return failures
        self._may_retire = False
        text = f"The repair of {name} goes against {count}. Retire to its history what is shown here?"
        if not self._run.confirm(Question(text, trial.shown(failures), "python", code=attempt.draft.source)):
            return failures
        trial.retire(conflicting)
        trial.basis = replace(trial.basis, reason=f"{trial.basis.reason} (retired: {', '.join(conflicting)})")
        return trial.failures(attempt.draft)

    def _keep(self, version: Version) -> tuple[Tool, str, str]:
        tool = self._registry.revise(self.subject, version, self._before)
        self._registry.index.note_fault(self.subject, None)
        return tool, "Repaired", diff(self._before, version.source, f"{self.subject}.py")


def _may_stand_in(tool: Tool, new: Tool) -> bool:
    """Spares a test run where the signatures alone rule it out."""
    for ours, theirs in zip(tool.parameters, new.parameters, strict=False):
        types = {ours.schema.get("type"), theirs.schema.get("type")}
        if len(types - {None}) == 2 and types != {"integer", "number"}:
            return False
    return sum(parameter.required for parameter in tool.parameters) <= len(new.parameters)
