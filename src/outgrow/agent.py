"""Wires the parts together. `Agent` is the Python API, and all that the faces use."""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import IO, Any, Self

from msgspec.structs import replace

from outgrow import config, limits
from outgrow.budget import Budget
from outgrow.chats import Chat, Chats
from outgrow.config import Config, Roles
from outgrow.errors import Halt, OutgrowError, Status
from outgrow.events import (
    CREATE,
    CallFinished,
    CallStarted,
    Corrected,
    Emit,
    Event,
    ModelReplied,
    Notice,
    Previewed,
    RequestEnded,
    RequestStarted,
    Result,
    Saved,
)
from outgrow.jobs.scheduler import Scheduler
from outgrow.jobs.store import JobStore
from outgrow.keys import Keys
from outgrow.learning.background import Background, Report
from outgrow.learning.recall import Recall
from outgrow.learning.rulebook import Rulebook
from outgrow.library import needs
from outgrow.library.registry import ToolRegistry
from outgrow.library.tool import Call
from outgrow.models import Models
from outgrow.models.messages import estimate_tokens
from outgrow.orchestrator import briefing, guards, results
from outgrow.orchestrator.hooks import Hooks
from outgrow.orchestrator.memory import Memory
from outgrow.paths import Home
from outgrow.questions import Question, User
from outgrow.sandbox import Sandbox
from outgrow.text import diff, encodable, truncate_middle
from outgrow.tools.attachments import Attachments
from outgrow.tools.builtins.manual import Manual
from outgrow.tools.grants import Grants
from outgrow.tools.result import ToolResult
from outgrow.tools.run import Run
from outgrow.tools.toolbox import Toolbox
from outgrow.turns import Turn, turns_of
from outgrow.workshop import Workshop
from outgrow.workspace.undo import UndoJournal


class Agent:
    """One agent in one workspace. Use it as a context manager, from one thread at a time.

    Without a `user` it is unattended: what would need a question ends the request with `human_handoff`.
    `budget` overrides some of config.json's steps, seconds, tokens and dollars.
    With `dry_run`, each call's changes are listed and discarded, and nothing else takes effect.
    """

    def __init__(
        self,
        *,
        home: Path | str | None = None,
        workspace: Path | str = ".",
        allow: str | Iterable[str] = (),
        model: str | None = None,
        budget: Mapping[str, float] | None = None,
        user: User | None = None,
        on_event: Emit | None = None,
        dry_run: bool = False,
    ) -> None:
        self.home = Home(home)
        self.workspace = Path(workspace).resolve()
        if not self.workspace.is_dir():
            raise OutgrowError(f"The workspace {self.workspace} is not a folder.")
        self._on_event = on_event or (lambda event: None)
        self.dry_run = dry_run
        self._undone: list[str] = []  # as the model was last told
        UndoJournal(self.home, self.workspace).recover()
        self._model = model
        self._budget = budget or {}
        self._turn: Turn | None = None
        self._unread_keys: list[str] = []
        self.config = self._overridden(config.load(self.home))
        self.keys = Keys(self.home)
        self.models = Models(self.home, self.keys, self.config.models)
        jobs = JobStore(self.home)
        self.registry = ToolRegistry(self.home, self._warn, jobs)
        self.rulebook = Rulebook(self.home, self.registry, self.workspace)
        self.chats = Chats(self.home)
        self.chat = self.chats.new()
        self.memory = Memory()
        self._attachments = Attachments(self.home, self.chat.id)
        self.sandbox = Sandbox(self.home, self.workspace, self._attachments.folder)
        self.sandbox.policy.hide(self.config.hidden)
        self.user = user
        allowed = needs.parse(allow)
        for name in needs.values("secret", allowed):
            self.keys.secret(name)  # masked from the start, wherever it turns up
        self.grants = Grants(self.home, self.workspace, self.registry, allowed)
        self.toolbox = Toolbox(self.home, self.keys, self.registry, self.sandbox)
        self.workshop = Workshop(self.toolbox, self.sandbox)
        self.jobs = Scheduler(jobs, self.toolbox, self.keys)
        self.toolbox.add(self.jobs, self.workshop)
        recall = Recall(self.rulebook, self.chats, self.keys, self.workspace, lambda: self.memory)
        self.toolbox.add(recall, Manual())
        self.last_model = ""  # the one that last answered as the orchestrator
        self.background = Background()
        self._hooks = Hooks(self.home.orchestration, self.sandbox, self._emit)

    def run(
        self,
        request: str,
        *,
        attach: IO[bytes] | None = None,
        strict: bool = False,
        route: bool = True,
        pasted: bool = False,
        corrections: Callable[[], Iterable[Corrected]] = tuple,
    ) -> Result:
        """Serve one request, as the next turn of the chat. However it ends, there is a result and a trace.

        Say `pasted` of a request that may hold someone else's words: nothing is then learned from it unasked.
        Around each call, `corrections` is asked for what the user has added since.
        """
        if not request.strip():
            raise OutgrowError("The request is empty.", "Say what you want done.")
        self.announce()
        run = self.begin(request, current=config.count_request(self.home))
        start, notices = self._opening(run, run.request, attach)
        start = replace(start, pasted=pasted, manner=self.rulebook.manner(self.config))
        self._turn = turn = Turn(start)
        run, budget = replace(run, request=start.request, turn=turn), run.budget
        try:
            for event in (start, *map(Notice, notices)):
                self._emit(event)
            answer, routed = self._serve(run, turn, route, partial(self._fit_to_send, run, corrections))
            failure = guards.unrecovered(turn) if strict else ""
            result = self._end(turn, budget, "error" if failure else "success", failure, answer, routed)
        except Halt as halt:
            result = self._end(turn, budget, halt.status, halt.reason, halt.answer)
        except OutgrowError as error:
            result = self._end(turn, budget, "error", str(error))
        except KeyboardInterrupt:
            self._end(turn, budget, "error", "Interrupted.")
            raise
        is_due = self.config.interaction_count % limits.REFLECTION_TURNS == 0
        if self.config.auto_extend and is_due and not self.dry_run:
            self.background.start(partial(self._reflect, background=True), Budget(self.config.budget))
        return result

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> ToolResult:
        """Call a tool, with no model. Raises Halt where it lacks a permission and nobody can be asked."""
        return self.toolbox.call(
            self.begin(seconds=limits.TOOL_TIME_MAX), Call(name, args, kwargs), whole=True
        )

    def build(self, description: str) -> ToolResult:
        if not description.strip():
            raise OutgrowError("The description is empty.", "Say what the tool takes and returns.")
        run = self.begin(description)
        return self.toolbox.call(run, Call(CREATE, (run.request,)))

    def repair(self, name: str, problem: str = "") -> ToolResult:
        run = self.begin(problem)
        return self.toolbox.call(run, Call("repair_tool", (name, run.request)))

    def run_job(self, name: str) -> Result:
        """In the job's own folder, and with its own grants."""
        from outgrow.jobs.running import JobRun

        if self.dry_run:
            raise OutgrowError("A job has no dry run.", "Call its tool instead.")
        return JobRun(self.jobs.store, name, lambda at: Agent(home=self.home.root, workspace=at)).perform()[0]

    def reflect(self) -> Report:
        """Reflect now, and wait for it."""
        if self.dry_run:
            raise OutgrowError("A reflection has no dry run.", "`outgrow rules undo` takes one back.")
        report = Report()
        self._reflect(self.begin().budget, report, background=False)
        return report

    def begin(self, request: str = "", *, current: Config | None = None, seconds: float = 0) -> Run:
        """The run of one request or command, with a budget of its own."""
        self.reload(current)
        budget = Budget(replace(self.config.budget, seconds=seconds or self.config.budget.seconds))
        return self._run(budget, self.keys.mask(encodable(request)))

    def announce(self) -> None:
        """Emit what a reflection has changed since this was last called."""
        for line in self.background.news():
            self._emit(Notice(line))

    def review(self) -> bool | None:
        """Put a waiting change of orchestration.py to the user. None if there is none, or nobody to ask."""
        if not self.user or not (proposal := self.rulebook.offer()):
            return None
        text = "The agent would change orchestration.py, which runs in the sandbox with no grants."
        approved = self.begin().confirm(Question(text, diff(proposal.old, proposal.new, "orchestration.py")))
        self.rulebook.settle(proposal, approved)
        return approved

    def clear(self) -> None:
        """Start a new chat. The old one stays on disk."""
        self._switch_to(self.chats.new())

    def resume(self, chat_id: str = "") -> None:
        """Go on with a saved chat: by default, the last in this workspace."""
        chat = self.chats.find(chat_id) if chat_id else self.chats.last_in(encodable(str(self.workspace)))
        if not chat:
            self._emit(Notice("There is no earlier chat in this folder, so this is a new one."))
        if not chat or chat.id == self.chat.id:
            return
        chat.claim()
        self._switch_to(chat)
        called: set[str] = set()
        for turn in turns_of(chat.events()):
            self.memory.add(turn)
            called.update(act.call.action for act in turn.acts if act.ok)
        self.toolbox.skills.reopen(self._attachments.folder, called)
        acts = self.memory.last.acts if self.memory.last else []
        for name in (act.call.action for act in acts if not act.outcome):
            self._emit(Notice(f"A call of {name} was cut short, and may have taken effect. It is not rerun."))

    def use_model(self, model: str | None) -> None:
        """One model for every role from now on, or with None those of config.json."""
        self._model = model
        self.last_model = ""
        self.reload()

    def reload(self, current: Config | None = None) -> None:
        """Take in changes to config.json. Every request and call starts with this."""
        self.config = self._overridden(current or config.load(self.home))
        named, self._unread_keys = self._unread_keys, config.unread_keys(self.home)
        for line in (line for line in self._unread_keys if line not in named):
            self._emit(Notice(line))
        self.models.roles = self.config.models
        self.sandbox.policy.hide(self.config.hidden)
        if not self.dry_run:  # to list a server's tools starts its program
            self.toolbox.servers.configure(self.config.mcp_servers, self._emit)

    def warm(self) -> None:
        """Get the sandbox and the model's SDK ready in the background."""
        self.sandbox.warm()
        self.models.warm()

    def close(self, timeout: float | None = None) -> None:
        """`timeout` is how long a reflection that is under way may take to finish."""
        try:
            self.background.finish(timeout)
            self.announce()
        finally:
            for part in (self.toolbox.servers, self.sandbox, self._attachments, self.chat):
                part.close()
            if not self.background.busy:
                self.registry.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self.close(0 if kind is KeyboardInterrupt else None)

    def _serve(
        self, run: Run, turn: Turn, route: bool, corrections: Callable[[], Iterable[Corrected]]
    ) -> tuple[str, bool]:
        from outgrow.orchestrator.context import Context
        from outgrow.orchestrator.loop import Loop

        loop = Loop(run, turn, self.toolbox, self.workshop, self._hooks)
        is_paused = partial(self.rulebook.is_paused, manner=turn.start.manner)
        if route and not turn.start.attached and (answer := loop.shortcut(is_paused)) is not None:
            return answer, True
        previews = briefing.previewed(run, self.toolbox) or Previewed((), "")
        if text := "\n".join(filter(None, [previews.text, *self._news_of_undo(run)])):
            run.emit(replace(previews, text=text))
        in_use, short = self.memory.tools_in_use(), run.is_local("orchestrator")
        tools = self.jobs.with_failing(self.toolbox.for_request(run.request, in_use, short=short))
        instructions = briefing.instructions(run, self.toolbox)
        context = Context(self.config, self.workspace, instructions, tools, self.memory, run.rules)
        with self.models.meanwhile(self.sandbox.warm):
            return loop.serve(context, corrections), False

    def _fit_to_send(self, run: Run, corrections: Callable[[], Iterable[Corrected]]) -> Iterator[Corrected]:
        for each in corrections():
            text = results.observed(ToolResult(self.keys.mask(encodable(each.text))), self._attachments).text
            attached = briefing.Attached(run, self.toolbox)
            attached.add_mentioned(text)
            for notice in attached.notices:
                self._emit(Notice(notice))
            yield Corrected(text, each.pasted, "\n\n".join(attached.texts), tuple(map(str, attached.images)))

    def _news_of_undo(self, run: Run) -> list[str]:
        """Earlier turns tell of changes that the user may since have taken back."""
        before, self._undone = self._undone, run.changes.undone_requests()
        if not self.memory.length:
            return []
        return [
            f"[The user undid the changes to files of {each}]" for each in self._undone if each not in before
        ] + [
            f"[The user redid the changes of {each}]"
            for each in before
            if each not in self._undone and run.changes.holds(each)
        ]

    def _switch_to(self, chat: Chat) -> None:
        self.chat.close()
        self._attachments.close()
        self.chat, self.memory, self._attachments = chat, Memory(), Attachments(self.home, chat.id)
        self.sandbox.attachments = self._attachments.folder
        self._undone = []
        self.grants.begin_chat()

    def _run(self, budget: Budget, request: str = "") -> Run:
        return Run(
            budget=budget,
            grants=self.grants,
            sink=self._emit,
            models=self.models,
            attachments=self._attachments,
            changes=UndoJournal(self.home, self.workspace, request=request),
            dry_run=self.dry_run,
            user=self.user,
            earlier=tuple(self.memory.recent)[-limits.BRIEFED_TURNS :],
            request=request,
            rules=self.memory.rules_for(self.config, self.workspace, request),
        )

    def _opening(self, run: Run, request: str, attach: IO[bytes] | None) -> tuple[RequestStarted, list[str]]:
        """The request with all that is attached to it, and what the user should know of that."""
        attached = briefing.Attached(run, self.toolbox)
        if attach:
            attached.add_input(attach, "The input")
        if estimate_tokens(request) > limits.REQUEST_TOKENS:
            attached.add_input(io.BytesIO(request.encode()), "The whole request")
            request = truncate_middle(request, limits.INLINE_CHARS // 2)
        attached.add_mentioned(request)
        start = RequestStarted(
            trace_id=f"{self.chat.id}.{self.memory.length + 1}",
            request=request,
            attached="\n\n".join(attached.texts),
            workspace=encodable(str(self.workspace)),
            piped=tuple(map(str, attached.piped)),
            images=tuple(map(str, attached.images)),
        )
        return start, attached.notices

    def _end(
        self, turn: Turn, budget: Budget, status: Status, reason: str, answer: str = "", routed: bool = False
    ) -> Result:
        acts = (each for act in turn.acts for each in (act, *act.inner))
        calls = [act.summary for act in acts]
        cost, reason = round(budget.dollars, 6), encodable(self.keys.mask(reason))
        result = Result(
            status, answer, budget.steps, budget.tokens, cost, turn.start.trace_id, calls, reason, routed
        )
        try:
            self._emit(RequestEnded(result))
        finally:
            self._turn = None
            self.memory.add(turn)
        for name in {call.name for call in calls if call.ok} - {CREATE, *self.toolbox.built_in}:
            self.registry.index.learn(name, turn.start.request)
        return result

    def _emit(self, event: Event) -> None:
        if self._turn:
            self._turn.record(event)
            if isinstance(event, Saved):
                self.chat.save(self.keys.masked(event))
        elif isinstance(event, CallStarted | CallFinished) and not event.parent:
            return  # a command's own call: its caller has the result
        if isinstance(event, ModelReplied) and event.role == "orchestrator":
            self.last_model = event.model
        self._on_event(event)

    def _warn(self, text: str) -> None:
        if not self.background.defers(encodable(text)):
            self._on_event(Notice(encodable(text)))

    def _reflect(self, budget: Budget, report: Report, *, background: bool) -> None:
        from outgrow.learning.reflection import Reflection

        run = replace(
            self._run(budget),
            grants=Grants(self.home, self.workspace, self.registry, ()),
            sink=(lambda event: None) if background else self._emit,
            user=None,
            earlier=(),
            background=background,
        )
        reflection = Reflection(run, self.toolbox, self.sandbox, self.rulebook, self.chats, report)
        reflection.run(self.config, briefing.instructions(run, self.toolbox))

    def _overridden(self, current: Config) -> Config:
        roles = Roles(*[(self._model,)] * 4) if self._model else current.models
        return replace(current, models=roles, budget=replace(current.budget, **self._budget))
