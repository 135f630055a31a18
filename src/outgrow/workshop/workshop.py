"""What may be done to the library, and on whose word."""

from msgspec.structs import replace

from outgrow import limits
from outgrow.errors import OutgrowError
from outgrow.events import BuildProgressed, Notice
from outgrow.library import validation
from outgrow.library.history import Version
from outgrow.library.index import Fault
from outgrow.library.registry import named_jobs
from outgrow.library.source import InvalidCode, parse_python
from outgrow.library.tool import Call
from outgrow.literals import spelled_call
from outgrow.questions import Question
from outgrow.sandbox import Sandbox
from outgrow.text import counted, diff, fenced, one_line, truncate_middle
from outgrow.tools.result import ToolFailure, ToolResult, declined
from outgrow.tools.run import NEW_TOOL, Run
from outgrow.tools.toolbox import Toolbox
from outgrow.workshop.prover import Prover, failure_list, failures_in


class Workshop:
    """Three of its methods are built-in tools. Outside a request, calling one is the user's own word.

    What builds and repairs loads late: most requests do neither.
    """

    def __init__(self, toolbox: Toolbox, sandbox: Sandbox) -> None:
        self.prover = Prover(sandbox, toolbox)
        self._toolbox = toolbox
        self._registry = toolbox.registry
        self._sandbox = sandbox

    def create_tool(self, run: Run, description: str) -> ToolResult:
        """have a reusable tool written, tested and run on the job at hand"""
        from outgrow.workshop import brief
        from outgrow.workshop.admission import Build

        run = self._prepared(run)
        try:
            told = brief.gather(run, self._toolbox, description, NEW_TOOL)
            return Build(run, self._toolbox, self.prover, told).run()
        finally:
            run.lent.pop(NEW_TOOL, None)

    def repair_tool(self, run: Run, name: str, problem: str) -> ToolResult:
        """when a learned tool is wrong, or should change"""
        if run.turn:
            self._check_learned(name)
            if not run.user:
                raise ToolFailure(_repair_suggested(run, name))
            reasons = [f"You wrote or edited {name}."] * (self._registry.manifest.get(name).author != "agent")
            if jobs := self._registry.jobs_needing(name):
                reasons.append(f"{name} is needed by {named_jobs(jobs)}.")
            cause = f"{name}: {_cause(problem.strip(), self._registry.index.fault(name))}"
            if reasons and not run.confirm(
                Question(f"{' '.join(reasons)} May the agent repair it?", cause, "text")
            ):
                raise declined()
        return self._repair(run, name, problem.strip())

    def remove_tool(self, run: Run, name: str) -> str:
        """if the user asks"""
        self._check_learned(name)
        try:
            self._registry.check_unused(name)
        except OutgrowError as error:
            raise ToolFailure(str(error)) from None
        if not run.user:
            raise ToolFailure(_suggested(run, f"The agent would remove {name}", f"tools remove {name}"))
        if not run.confirm(
            Question(f"May the agent remove {name}?", code=self._registry.current(name).source)
        ):
            raise declined()
        self._registry.remove(name)
        return f"Removed {name}. `outgrow tools undo {name}` brings it back."

    def mend(self, run: Run, call: Call, failed: ToolResult) -> ToolResult:
        """What comes of a call in which a learned tool raised, once it has had its chance of a repair."""
        name = failed.culprit or call.name
        if not run.user or self._registry.manifest.get(name).author != "agent":
            return replace(failed, text=f"{failed.text}\n{_repair_suggested(run, name)}")
        try:
            mended = self._toolbox.call(run, Call("repair_tool", (name, "")))
        except OutgrowError as error:  # the request can go on without it
            run.emit(Notice(f"{name} could not be repaired: {error}"))
            return failed
        if mended.heading and name == call.name:  # the failing call was its last gate
            return replace(
                mended, heading=f"{name} raised {one_line(failed.text, 100)}, and was repaired. It now gives:"
            )
        if mended.tool and failed.repeatable:
            again = self._toolbox.call(run, call)
            return replace(again, note=f"{again.note}\n{mended.note}".strip())
        caution = "The call may have taken effect, so ask the user before making it again."
        outcome = f"Repaired {name}. {caution}\n{mended.note}" if mended.tool else mended.text
        return replace(failed, text=f"{failed.text}\n{outcome}")

    def test(self, run: Run, name: str) -> ToolResult:
        """Rerun a tool's tests, writing them first if it has none, and record the verdict."""
        from outgrow.workshop import brief, tester
        from outgrow.workshop.trial import NoUsableTests, Trial, kept_draft

        current = self._current(self._prepared(run), name)
        draft = kept_draft(current)
        trial = Trial(run, self.prover, brief.Brief(draft.tool.description), current)
        try:
            if current.tests:
                self.prover.check_telling(current)
            else:
                trial.write_tests(draft, tester.NEW)
            failures = trial.judge(draft)
        except (NoUsableTests, InvalidCode) as error:
            self._registry.update(name, lambda entry: replace(entry, tested=False))
            return ToolResult(f"{name} is not proven: {error}.", "refused")
        if current.tests and current.number:
            self._registry.update(name, lambda entry: replace(entry, tested=not failures))
        else:
            reason = current.reason if current.tests else "tests written"
            self._registry.revise(
                name, replace(trial.basis, tested=not failures, reason=reason), current.source
            )
        if failures:
            return ToolResult(
                f"{name} fails {counted(len(failures), 'test')}:\n{failure_list(failures)}", "refused"
            )
        return ToolResult(f"{name} passes {counted(trial.passed, 'test')}.", tools=(draft.tool,))

    def undo(self, name: str) -> Version | None:
        """Go back one version, unless that would break a tool that uses this one."""
        earlier = self._registry.is_learned(name) and self._registry.before(name)
        if earlier and (broken := self.prover.broken_users(name, earlier)):
            message = f"{name} is left as it is: going back would break a tool that uses it."
            raise OutgrowError(f"{message}\n{failure_list(broken)}", "Undo or remove that tool first.")
        return self._registry.undo(name)

    def _repair(self, run: Run, name: str, complaint: str) -> ToolResult:
        """From the complaint, the tool's last failing call or its failing tests."""
        from outgrow.workshop import brief
        from outgrow.workshop.admission import Repair

        run = self._prepared(run)
        current = self._current(run, name)
        fault = self._fault(run, name, complaint)
        if not complaint and not fault and not (current.tests and failures_in(self.prover.run(current))):
            if run.turn:
                raise ToolFailure(f"No failure of {name} is on record. Say what is wrong.", "arguments")
            hint = f'Say what is wrong: outgrow build --repair {name} "…"'
            raise OutgrowError(f"No failure of {name} is on record.", hint)
        run.emit(BuildProgressed("repairing", f"repairing {name}: {_cause(complaint, fault)}"))
        task = "\n".join(filter(None, [f"Repair the tool {name}.", complaint, _failed_call(fault)]))
        told = brief.gather(run, self._toolbox, task, name, fetch=not (fault and fault.evidence.replies))
        if fault:
            told.show_replies(run, fault.evidence.replies)
            told.context.append(brief.evidence_shown(fault.evidence, told.replies))
            told.for_coder.append(
                fault.evidence.traceback and f"It failed at:\n{fenced(fault.evidence.traceback)}"
            )
        repaired = Repair(run, self._toolbox, self.prover, told, current).run(
            complained=bool(complaint), fault=fault
        )
        if repaired.kept and fault and self._registry.jobs:
            self._registry.jobs.mended(fault)
        if repaired.kept and run.turn:  # so that the model can tell the user what is different now
            lines = diff(current.source, self._registry.current(name).source, name).splitlines()[2:]
            changed = "\n".join(line for line in lines if line.startswith(("+", "-")))
            changed = truncate_middle(changed, limits.SAMPLE_CHARS)
            repaired = replace(repaired, note=f"{repaired.note}\n[The repair:]\n{changed}".strip())
        if repaired.heading and fault:
            jobs = self._registry.jobs_needing(name)
            cause = f"It had raised {one_line(fault.error, 150)}."
            cause += f" From now on {named_jobs(jobs)} will use the new version." if jobs else ""
            return replace(repaired, heading=f"{cause}\n{repaired.heading}")
        return repaired

    def _fault(self, run: Run, name: str, complaint: str) -> Fault | None:
        """The one that this request has just met, else a job's, else the last."""
        last = self._registry.index.fault(name)
        if last and last.latest and run.turn and any(act.call.action == name for act in run.turn.acts):
            return last
        of_jobs = self._registry.jobs.faults_of(name) if self._registry.jobs else {}
        if here := of_jobs.get(self._toolbox.access.workspace):
            return here
        if of_jobs and not complaint:
            raise OutgrowError(f"{name} raised in a job in {min(of_jobs)}.", "Repair it in that folder.")
        return last if last and (last.latest or not complaint) else None

    def _prepared(self, run: Run) -> Run:
        self._sandbox.check()  # before a model call is spent on code that could not be tested
        self._sandbox.warm_tests()
        return replace(run, building=True)

    def _check_learned(self, name: str) -> None:
        if not self._registry.is_learned(name):
            built_in = f"{name} is not a learned tool, and cannot be changed."
            raise ToolFailure(
                built_in if self._toolbox.get(name) else self._toolbox.not_found(name), "unknown"
            )

    def _current(self, run: Run, name: str) -> Version:
        current = self._registry.current(name)
        tool = validation.read_tool(current.source)
        try:
            parse_python(current.tests)
            pins = self._toolbox.confinement.pins_of(run, tool, current.source)
        except InvalidCode as error:
            raise OutgrowError(
                f"{self._registry.tests_path(name)}: {error}.", "Correct or delete it."
            ) from None
        except ToolFailure:
            raise OutgrowError(f"{name} cannot be tested without its packages.") from None
        return replace(current, pins=pins)


def _cause(complaint: str, fault: Fault | None) -> str:
    return one_line(complaint or (f"it raised {fault.error}" if fault else "it may fail its tests"), 300)


def _failed_call(fault: Fault | None) -> str:
    if not fault or not fault.call:
        return fault.error if fault else ""
    call = truncate_middle(spelled_call("tool_func", fault.call.args, fault.call.kwargs), limits.SAMPLE_CHARS)
    return f"{call} failed with: {fault.error}"


def _repair_suggested(run: Run, name: str) -> str:
    return _suggested(run, f"{name} may need a repair", f"build --repair {name}")


def _suggested(run: Run, what: str, command: str) -> str:
    run.emit(Notice(f"{what}: outgrow {command}"))
    return f"It was not changed, since only the user may decide that. They can run: outgrow {command}"
