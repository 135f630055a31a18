"""The calls that one script or tool makes of others, and what of them belongs in its own result."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from outgrow import limits
from outgrow.images import Image
from outgrow.library.tool import Call
from outgrow.sandbox.inside.results import NOT_JSON
from outgrow.sandbox.tasks import HttpReply
from outgrow.tools.result import ToolResult
from outgrow.tools.run import Caller, Run


class NestedCalls:
    def __init__(self, run: Run, caller: Caller, call: Callable[[Run, Call], ToolResult]) -> None:
        self._run = replace(run, draft=None)
        self._caller = caller
        self._call = call
        self._count = 0
        self._repeatable = True
        self._printed: dict[str, None] = {}
        self._images: tuple[Image, ...] = ()
        self._replies: tuple[HttpReply, ...] = ()
        self._culprit = ""  # of the last call

    def make(self, tool: str, args: list[Any], kwargs: dict[str, Any], directory: str) -> Any:
        """The sandbox's `CallTool`."""
        self._run.budget.check("seconds")
        if self._count == limits.NESTED_CALLS:
            return None, ("limit", "RuntimeError", f"One call may make {limits.NESTED_CALLS:,} others.")
        run = replace(self._run, caller=replace(self._caller, directory=directory))
        self._note(tool, result := self._call(run, Call(tool, tuple(args), kwargs)))
        if not result.ok:
            return None, (result.failure, result.evidence.exception, f"{tool} failed: {result.text}")
        if result.is_repr:
            return None, ("raised", "TypeError", f"{tool} failed: {NOT_JSON}")
        return result.text if result.value is None else result.value, None

    def added_to(self, result: ToolResult, inherited: bool) -> ToolResult:
        replies = result.evidence.replies or self._replies
        return replace(
            result,
            printed="\n".join(filter(None, [*self._printed, result.printed])),
            images=(*result.images, *self._images),
            evidence=replace(result.evidence, replies=replies),
            culprit=self._culprit if inherited else "",
            repeatable=result.repeatable and self._repeatable,
        )

    def _note(self, tool: str, result: ToolResult) -> None:
        self._count += 1
        self._repeatable &= result.repeatable
        self._culprit = (result.culprit or tool) if result.is_fault else ""
        self._replies = result.evidence.replies or self._replies
        self._images = (*self._images, *result.images)[: limits.IMAGES_IN_PROMPT]
        # Whole, since a secret that was cut would not be masked.
        if result.printed and sum(map(len, self._printed)) < limits.NESTED_OUTPUT_CHARS:
            self._printed[f"{tool}: {result.printed}"] = None
