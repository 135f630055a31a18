"""One request: ask the model, do what it decided, tell it what happened, until it answers."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from outgrow import limits
from outgrow.errors import Halt
from outgrow.events import CREATE, Corrected, Decided, Forestalled, Notice, TextStreamed
from outgrow.library.tool import Call
from outgrow.orchestrator import results, tags
from outgrow.orchestrator.context import Context
from outgrow.orchestrator.guards import Guards
from outgrow.orchestrator.hooks import Hooks
from outgrow.orchestrator.slips import call_schema
from outgrow.orchestrator.stream import Stream
from outgrow.orchestrator.tags import Decision
from outgrow.text import fenced, one_line
from outgrow.tools.result import ToolResult
from outgrow.tools.run import Run
from outgrow.tools.toolbox import Toolbox
from outgrow.turns import Turn
from outgrow.workshop import Workshop

_SHORT_RESULT = 80
_TAG_FORM = "Write [TOOL: name(arguments)], with literals as arguments: nothing is evaluated."


class Loop:
    """Everything that happens is emitted, and `turn` grows from those events."""

    def __init__(self, run: Run, turn: Turn, toolbox: Toolbox, workshop: Workshop, hooks: Hooks) -> None:
        self._run = run
        self._turn = turn
        self._toolbox = toolbox
        self._workshop = workshop
        self._hooks = hooks
        self._mended: set[str] = set()
        self._last = ToolResult("")  # whole, whatever the model was shown of it
        self._failure = ""  # of the last attempt at the job

    def serve(self, context: Context, corrections: Callable[[], Iterable[Corrected]]) -> str:
        """The answer. Any other ending is a Halt."""
        guards = Guards()
        while True:
            decision = self._decide(context)
            if not decision.calls and not decision.problem:
                return self._ending(decision.thought)
            guards.after_reply(decision.problem)
            has_answered = False
            for made, call in enumerate(decision.calls):
                # A call that was decided on before the user spoke must not be made.
                if self._corrected(corrections()) or (has_answered and call.name != "ask_user"):
                    self._run.emit(Forestalled(len(decision.calls) - made))
                    break
                result = self._act(call)
                guards.after_call(call, result.text + result.printed, result.ok)
                context.offer(result.tools)
                has_answered |= result.failure == "declined" or (call.name == "ask_user" and result.ok)
            self._corrected(corrections())

    def shortcut(self, is_paused: Callable[[str], bool]) -> str | None:
        """The answer without a model, where orchestration.py has a route for the request and it works."""
        if not (call := self._hooks.route(self._run.request)):
            return None
        if why := self._toolbox.why_not_routed(self._run, call):
            self._run.emit(Notice(f"The route is passed over, so the model answers: {why}."))
            return None
        if is_paused(call.name):
            self._run.emit(
                Notice("The rules have changed, so the model answers until the route is proven again.")
            )
            return None
        self._run.emit(Decided("", call.tag))
        result = self._act(call)
        tool = self._toolbox.get(call.name)
        return self._hooks.answer(self._run.request, tool, result.text) if result.ok else None

    def _decide(self, context: Context) -> Decision:
        run = self._run
        cues = tags.Cues.of(self._toolbox, tags.quoted_from(self._turn, run.request))
        prompt = context.prompt(self._turn)
        if run.is_local("orchestrator") and self._turn.steps and not prompt.tools:
            cues = replace(cues, mends_script=self._last.fatal and self._last_name == "run_python")
            if self._turn.steps[-1].decision.problem:  # it wants to call, and now cannot get the form wrong
                prompt = replace(prompt, schema=call_schema(context.tool_names))
        stream = Stream(run.emit, cues)
        reply = run.ask("orchestrator", prompt, stream)
        decision = tags.decided(reply, cues)
        decision = tags.unless_copied(decision, tags.quoted_from(context.last_turn, run.request))
        stream.finish(self._expanded(decision.thought, fenced))
        problem = decision.problem and f"[FAILED] A call was not run: {decision.problem}. {_TAG_FORM}"
        run.emit(Decided(decision.thought, decision.kept, problem, reply.calls))
        if reply.cut_short and not decision.calls and not decision.problem:
            reason = f"The answer was cut off at {limits.REPLY_TOKENS:,} tokens. Ask for less."
            raise Halt("error", reason, decision.thought)
        return decision

    def _corrected(self, added: Iterable[Corrected]) -> bool:
        lines = list(added)
        for line in lines:
            self._run.emit(line)
        return bool(lines)

    def _act(self, call: Call) -> ToolResult:
        self._run.budget.check("seconds")
        self._toolbox.call(self._run, call, self._review)
        return self._last

    def _review(self, run: Run, call: Call, result: ToolResult) -> ToolResult:
        """What the model is told of a call, once a tool that raised has had its chance of a repair."""
        if result.is_fault and self._toolbox.registry.is_learned(call.name) and call.name not in self._mended:
            self._mended.add(call.name)
            result = self._workshop.mend(run, call, result)
        self._last = result
        # What was never begun says nothing of the job, and leaves an earlier failure standing.
        is_idle = result.failure in ("unknown", "arguments") or (call.name == "repair_tool" and not result.ok)
        if result.fatal and result.failure != "declined":
            cause = one_line(" ".join(result.text.split("\n", 2)[:2]), 200)
            self._failure = f"{call.name} failed: " * (call.name != CREATE) + cause
        elif not is_idle:
            self._failure = ""
        if (
            result.ok
            and not result.tools
            and (shaped := self._hooks.shape(call.name, result.text)) != result.text
        ):
            result = replace(result, text=shaped, value=None)
        return results.observed(result, run.attachments)

    @property
    def _last_name(self) -> str:
        return self._turn.acts[-1].call.action

    def _ending(self, thought: str) -> str:
        """Whatever the answer claims, a request has failed if its last attempt at the job did."""
        answer, last = self._expanded(thought), self._last
        figure = last.text.split()[-1:] if last.ok and len(last.text) <= _SHORT_RESULT else []
        if figure and figure[0] not in answer.replace(",", "") and self._run.is_local("orchestrator"):
            self._run.emit(TextStreamed(given := f"\n(The result: {last.text.strip()})"))
            answer += given  # a small model often forgets to say it, or miscopies it
        if self._failure:
            raise Halt("error", self._failure, answer)
        return answer

    def _expanded(self, thought: str, wrap: Callable[[str], str] = str) -> str:
        earlier = (act.outcome.observation for turn in self._run.earlier for act in turn.acts if act.outcome)
        last = self._last.text if self._turn.acts else ["", *earlier][-1]
        is_by_chance = self._last.is_repr or isinstance(self._last.value, int)  # as a last `write()` gives
        if is_by_chance and self._last.printed and self._last_name == "run_python":
            last = f"{self._last.printed}\n{last}"
        return results.expanded(thought, last, self._run.attachments.folder, wrap)
