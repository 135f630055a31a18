"""The last gate: a draft meets the real input, where it can do no harm."""

import re
import shutil

from msgspec.structs import replace

from outgrow.errors import Halt
from outgrow.events import BuildProgressed
from outgrow.library.tool import Call
from outgrow.literals import spelled_call
from outgrow.sandbox.inside.reading import shapes
from outgrow.sandbox.tasks import HttpReply
from outgrow.text import fenced, one_line, truncate_middle
from outgrow.tools.applying import Writer
from outgrow.tools.result import ToolFailure, ToolResult
from outgrow.tools.run import Draft, Run
from outgrow.tools.toolbox import Toolbox
from outgrow.workshop.brief import evidence_shown

_NOT_THE_REQUESTS_FAULT = (408, 429)
_ONLY_ZEROS = re.compile(r"(?=\D*0)[^1-9]{1,80}")


class FirstCall:
    """One for all the drafts of a build, so that what may have had effects is never done twice."""

    def __init__(self, run: Run, toolbox: Toolbox, required: Call | None = None) -> None:
        self.result: ToolResult | None = None  # of the last draft's call, if it worked
        self.remark = ""  # on that call, or on why there was none
        self.replies: tuple[HttpReply, ...] = ()  # that the last call got, if it failed
        self._run = run
        self._toolbox = toolbox
        self._required = required
        # Only a request's own job is done for real, and not one that was done before.
        self._only_reading = run.turn is None or required is not None
        self._had_effects = False

    def look(self, draft: Draft) -> tuple[HttpReply, ...]:
        """What the service says to a draft that is not tested yet, and so may only read."""
        call = self._required or draft.first_call
        return self._made(draft, call, self._run.without_sending()).evidence.replies if call else ()

    def problem(self, draft: Draft, known: tuple[HttpReply, ...]) -> str:
        """For the coder, if the call fails by the draft's own fault. One that cannot be made is skipped."""
        self.result, self.remark, self.replies = None, "", ()
        if not (call := self._required or draft.first_call):
            return ""
        spelled = one_line(spelled_call(draft.tool.name, call.args, call.kwargs), 300)
        self._run.emit(BuildProgressed("trying", f"trying {spelled}"))
        reading = self._only_reading or self._had_effects
        result = self._made(draft, call, self._run.without_sending() if reading else self._run)
        if result.ok:
            self.result, self.remark = result, f"It was run: {spelled}"
            return ""
        self._had_effects = self._had_effects or not result.repeatable
        if not _is_its_fault(result):
            self.remark = f"{spelled} could not be tried: {one_line(result.text, 300)}"
            return ""
        evidence, self.replies = result.evidence, result.evidence.replies
        parts = [
            f"The real call {spelled} failed: {truncate_middle(result.text, 600)}",
            evidence.traceback and fenced(evidence.traceback),
            evidence_shown(evidence, known),
        ]
        return "\n".join(filter(None, parts))

    def apply(self, draft: Draft, name: str) -> None:
        """Make its call's changes, now that it is kept under that name. Only a request does."""
        if not self.result or not self.result.staged:
            return
        if self._only_reading:
            self.result, self.remark = None, f"{self.remark}, and its changes were discarded."
            return
        try:
            applier = self._toolbox.confinement.applier
            self.result = applier.apply(self._run, self.result, Writer(name, draft.source))
        except ToolFailure as failure:
            self.result = replace(
                self.result, text=str(failure), failure=failure.kind, value=None, staged=None
            )

    @property
    def warning(self) -> str:
        repeat = "A draft's call may have taken effect, so ask the user before making it again."
        return repeat if self._had_effects and not self.result else ""

    def found_nothing(self, draft: Draft) -> bool:
        """Whether it gave only zeros, blanks and its own arguments, as when no line was understood."""
        result, call = self.result, self._required or draft.first_call
        if not (result and call and result.repeatable) or result.staged:
            return False
        value = result.text if result.value is None else result.value
        leaves = [leaf for _, leaf in shapes.leaves(value) if not isinstance(leaf, bool)]
        given = [each for each in call.kwargs.values() if isinstance(each, str)]
        found = [leaf for leaf in leaves if leaf not in given]
        return bool(found) and all(not leaf or _ONLY_ZEROS.fullmatch(str(leaf)) for leaf in found)

    def _made(self, draft: Draft, call: Call, run: Run) -> ToolResult:
        tool, registry = draft.tool, self._toolbox.registry
        if tool.keeps_state and not registry.get(tool.name):  # what is there is a removed namesake's
            shutil.rmtree(registry.private_folder(tool.name), ignore_errors=True)
        try:
            return self._toolbox.call(replace(run, draft=draft), replace(call, name=tool.name))
        except Halt as halt:
            if halt.status != "human_handoff":
                raise
            return ToolResult(halt.reason, "denied", repeatable=True)


def _is_its_fault(result: ToolResult) -> bool:
    status = result.evidence.replies[-1].status if result.evidence.replies else 0
    asked_wrongly = (
        result.failure == "network" and 400 <= status < 500 and status not in _NOT_THE_REQUESTS_FAULT
    )
    return result.is_fault or asked_wrongly or result.failure in ("limit", "arguments")
