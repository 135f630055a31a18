"""One request: ask the model, do what it decided, tell it what happened, until it answers."""

import time

from outgrow import limits
from outgrow.budget import Budget
from outgrow.errors import Halt
from outgrow.events import CREATE, CallFinished, CallStarted, Decided, Emit
from outgrow.literals import as_json
from outgrow.models import Models
from outgrow.orchestrator.context import Context
from outgrow.orchestrator.decision import decided, quoted_from, unless_copied
from outgrow.orchestrator.guards import Guards
from outgrow.orchestrator.hooks import Hooks
from outgrow.orchestrator.stream import Stream
from outgrow.orchestrator.tags import Call, Decision
from outgrow.tools.result import ToolResult
from outgrow.tools.toolbox import Toolbox
from outgrow.turns import Turn
from outgrow.workshop import Workshop

_TAG_FORM = "Write [TOOL: name(arguments)], with literals as arguments: nothing is evaluated."


class Loop:
    """Everything that happens is emitted, and `turn` grows from those events."""

    def __init__(
        self,
        turn: Turn,
        models: Models,
        toolbox: Toolbox,
        workshop: Workshop,
        hooks: Hooks,
        budget: Budget,
        emit: Emit,
    ) -> None:
        self._turn = turn
        self._models = models
        self._toolbox = toolbox
        self._workshop = workshop
        self._hooks = hooks
        self._budget = budget
        self._emit = emit

    def serve(self, context: Context) -> str:
        """The answer. Any other ending is a Halt."""
        guards = Guards()
        while True:
            decision = self._decide(context)
            if not decision.calls and not decision.problem:
                return decision.thought
            guards.after_reply(decision.problem)
            for call in decision.calls:
                seen = self._act(call)
                guards.after_call(call, seen.text, len(decision.calls))
                if call.name in (CREATE, "search_tools"):
                    context.offer(self._toolbox.listed_in(seen.text))

    def shortcut(self) -> str | None:
        """The answer without a model, where orchestration.py has a route for the request and it works."""
        call = self._hooks.route(self._turn.start.request)
        if not call or not self._toolbox.may_route(call.name, call.kwargs):
            return None
        self._emit(Decided("", call.tag))
        seen = self._act(call)
        return seen.text if seen.ok else None

    def _decide(self, context: Context) -> Decision:
        request = self._turn.start.request
        is_quoted = quoted_from(self._turn, request)
        stream = Stream(self._emit, is_quoted)
        reply = self._models.ask("orchestrator", context.prompt(self._turn), self._budget, self._emit, stream)
        decision = unless_copied(decided(reply, is_quoted), quoted_from(context.last_turn, request))
        stream.finish(decision.thought)
        problem = decision.problem and f"[FAILED] A call was not run: {decision.problem}. {_TAG_FORM}"
        self._emit(Decided(decision.thought, decision.kept, problem, reply.calls))
        if reply.cut_short and not decision.calls and not decision.problem:
            reason = f"The answer was cut off at {limits.REPLY_TOKENS:,} tokens. Ask for less."
            raise Halt("error", reason, decision.thought)
        return decision

    def _act(self, call: Call) -> ToolResult:
        self._budget.check("seconds")
        tool = self._toolbox.get(call.name)
        arguments = tool.named(call.args, call.kwargs) if tool else call.kwargs
        self._emit(CallStarted(call.name, as_json(arguments)))
        began = time.monotonic()
        try:
            seen = self._perform(call)
        except Halt as halt:
            self._emit(CallFinished(call.name, False, halt.reason, time.monotonic() - began, "halted"))
            raise
        text = self._hooks.shape(call.name, seen.text) if tool and seen.ok else seen.text
        text = self._toolbox.attachments.of_text(text, "result")
        self._emit(CallFinished(call.name, seen.ok, text, time.monotonic() - began, seen.failure))
        return seen

    def _perform(self, call: Call) -> ToolResult:
        if call.name == CREATE:
            built = self._workshop.order(str(call.kwargs.get("description", "")))
            if not built.tool:
                return ToolResult(built.text, "failed")
            return ToolResult(f"{built.text} You can call it now:\n{built.tool.line}")
        seen = self._toolbox.call(call.name, call.args, call.kwargs)
        if not seen.is_fault or not self._toolbox.registry.is_learned(call.name):
            return seen
        mended = self._workshop.mend(call.name)
        if mended.tool and seen.repeatable:
            return self._toolbox.call(call.name, call.args, call.kwargs)
        return ToolResult(f"{seen.text}\n{mended.text}".strip(), seen.failure)
