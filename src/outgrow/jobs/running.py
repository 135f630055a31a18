"""One run of a job: a single call, unattended, with the job's grants and no others."""

import hashlib
import html
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from outgrow import config, files, limits
from outgrow.errors import Halt, OutgrowError, Status
from outgrow.events import (
    CallSummary,
    Emit,
    Event,
    FilesChanged,
    Notice,
    Printing,
    RequestEnded,
    RequestStarted,
    Result,
)
from outgrow.jobs.log import JobLog
from outgrow.jobs.programs import failure_of
from outgrow.jobs.scheduler import in_folder, job_command
from outgrow.jobs.store import Job, JobStore, Standing
from outgrow.keys import Keys
from outgrow.library import needs
from outgrow.library.index import Fault
from outgrow.literals import spelled_call
from outgrow.text import encodable, truncate_middle, visible
from outgrow.tools.grants import Grants
from outgrow.tools.run import Run
from outgrow.tools.toolbox import Toolbox
from outgrow.workspace.undo import UndoJournal


class JobAgent(Protocol):
    """An agent in the job's folder."""

    toolbox: Toolbox
    keys: Keys

    def begin(self, *, seconds: float) -> Run: ...


class _Ending(NamedTuple):
    status: Status
    text: str  # the result, or what went wrong
    cause: str = ""  # what it comes to, without the details that differ from run to run
    fault: Fault | None = None


class _JobGrants(Grants):
    def __init__(self, store: JobStore, job: Job, toolbox: Toolbox) -> None:
        super().__init__(store.home, Path(job.folder), toolbox.registry, ())
        self._job = job

    def stored(self, subject: str) -> tuple[str, ...]:
        return self._job.grants


class JobRun:
    def __init__(
        self, store: JobStore, name: str, agent_in: Callable[[Path], AbstractContextManager[JobAgent]]
    ) -> None:
        self._store = store
        self._job = store.get(name)
        self._agent_in = agent_in

    def perform(self, *, scheduled: bool = False) -> tuple[Result, str]:
        """How it ended and, of a scheduled run, its news. Who runs it by hand has seen how it went."""
        job, log = self._job, JobLog(self._store, self._job.name)
        with self._alone():
            before = self._store.standing(job.name)
            number = max([before.runs, *log.numbers()]) + 1  # a run that was killed is in the log alone
            with log.writing(number) as file:
                call = spelled_call(job.call.name, job.call.args, job.call.kwargs)
                file.save(RequestStarted(log.trace_id(number), call, workspace=job.folder))
                ending = self._ending(file.save)
                failing = ending.status != "success"
                outcome = hashlib.sha256((ending.cause or ending.text).encode()).hexdigest()
                changed = (failing, outcome) != (before.failing, before.outcome)
                news = (
                    _news(job, ending, before, changed)
                    if scheduled and (changed or job.tell_unchanged)
                    else ""
                )
                if news or (changed and not scheduled):  # what waits for a chat is out of date
                    self._store.leave_news(job.name, news)
                due = (news or before.undelivered) if scheduled else ""
                if problem := due and self._tell(due):
                    file.save(Notice(f"notify failed, and is tried again at the next run: {problem}."))
                # A host that is down this week says nothing of last week's fault.
                fault = ending.fault or (before.fault if failing else None)
                self._store.note(job.name, Standing(number, failing, outcome, due if problem else "", fault))
                answer, reason = ("", ending.text) if failing else (ending.text, "")
                made = CallSummary(job.call.name, job.call.kwargs, not failing)
                result = Result(ending.status, answer, 0, 0, 0.0, log.trace_id(number), [made], reason)
                file.save(RequestEnded(replace(result, answer=truncate_middle(answer, limits.JOB_LOG_CHARS))))
        return result, news

    def _ending(self, save: Emit) -> _Ending:
        try:
            with self._agent_in(Path(self._job.folder)) as agent:
                return self._called(agent, save)
        except Halt as halt:
            remedy = "\nA job has only the grants that it was made with: `outgrow jobs add` makes it anew."
            text = halt.reason + remedy * (halt.status == "human_handoff")
            return _Ending(halt.status, encodable(text), halt.status)
        except (OutgrowError, OSError) as error:
            return _Ending("error", encodable(str(error)), type(error).__name__)

    def _called(self, agent: JobAgent, save: Emit) -> _Ending:
        job, toolbox = self._job, agent.toolbox

        def sink(event: Event) -> None:
            save(event)
            if isinstance(event, Printing | FilesChanged):
                hosts_sink(event)

        for secret in needs.values("secret", job.grants):
            agent.keys.secret(secret)  # masked, wherever it turns up
        run = agent.begin(seconds=limits.TOOL_TIME_MAX)
        hosts_sink = run.sink
        changes = UndoJournal(self._store.home, toolbox.access.workspace, scope=job.name)
        grants = _JobGrants(self._store, job, toolbox)
        run = replace(run, grants=grants, sink=sink, user=None, changes=changes, unpaged=True)
        result = toolbox.call(run, job.call)
        if result.ok:
            if result.note:
                save(Notice(result.note))
            return _Ending("success", result.text, result.outcome)
        text, fault = f"{job.call.name} failed: {result.text}", None
        if result.needs:
            raise Halt("human_handoff", text)
        if result.is_fault and toolbox.registry.is_learned(culprit := result.culprit or job.call.name):
            fault = toolbox.registry.index.fault(culprit)
            text += (
                f"\nIf its input has changed: {in_folder(job.folder, f'outgrow build --repair {culprit}')}"
            )
        return _Ending("error", text, f"{result.failure} {result.evidence.exception}", fault)

    def _tell(self, news: str) -> str:
        """Through `notify`, else the desktop. Returns why `notify` failed, if it did."""
        command: Sequence[str] = ()
        with suppress(OutgrowError):  # a faulty config.json is then the news
            command = config.load(self._store.home).notify
        problem = failure_of(*command, given=news + "\n") if command else ""
        if problem or not command:
            title, _, body = visible(truncate_middle(news, limits.DESKTOP_NEWS_CHARS)).partition("\n")
            # The body is read as markup, after its backslashes.
            body = html.escape(body, quote=False).replace("\\", "\\\\")
            failure_of("notify-send", "--app-name=outgrow", "--", title, body, workspace=self._job.folder)
        return problem

    def _alone(self) -> AbstractContextManager[None]:
        """Waiting instead would let the runs of a slow job pile up."""
        name = self._job.name
        hint = f"`{job_command('log', name)}` will show how it went."
        taken = OutgrowError(f"The job {name} is running already.", hint)
        return files.locked(self._store.place(name) / "lock", taken)


def _news(job: Job, ending: _Ending, before: Standing, changed: bool) -> str:
    # An unchanged result is not called the same: the user may have missed the run that changed it.
    worked = "works again" if before.failing else "has a new result" if changed else "has run"
    what = worked if ending.status == "success" else "failed"
    return f"The job {job.name} {what}:\n{truncate_middle(ending.text.rstrip(), limits.JOB_LOG_CHARS)}"
