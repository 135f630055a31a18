"""Running recorded work again, where it can change nothing, to judge a script or a tool by it."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from outgrow import limits
from outgrow.errors import Halt
from outgrow.learning.gist import Gist, gist_of
from outgrow.library.tool import Call
from outgrow.text import one_line
from outgrow.tools.grants import Grants
from outgrow.tools.result import ToolResult
from outgrow.tools.run import Run
from outgrow.tools.toolbox import Toolbox
from outgrow.turns import Act, Turn


class NoGrants(Grants):
    """What the user has granted for good was for their own requests."""

    def held(self, subject: str) -> tuple[str, ...]:
        return ()


def rerun(run: Run, toolbox: Toolbox, call: Call) -> ToolResult:
    grants = NoGrants(toolbox.confinement.home, toolbox.access.workspace, toolbox.registry, ())
    # A dry run, since a tool needs no grant to change its own state.
    harmless = replace(run, grants=grants, user=None, sink=lambda event: None, dry_run=True)
    try:
        result = toolbox.call(harmless, call)
    except Halt as halt:
        if halt.status != "human_handoff":
            raise
        return ToolResult(halt.reason, "denied")
    return ToolResult("It changes files.", "denied") if result.changes else result


def yielded(run: Run, toolbox: Toolbox, act: Act, turn: Turn) -> Gist | None:
    """What a call gave, less its own labels. A script is run again, since its input may have changed."""
    text = act.observation
    if act.is_script:
        result = rerun(run, toolbox, Call(act.call.action, (), act.call.arguments))
        if not result.ok:
            return None
        text = f"{result.text}\n{result.printed}"
    facts = gist_of(text)
    labels = gist_of(" ".join(map(str, [turn.start.request, *act.call.arguments.values()]))).words
    return Gist(facts.figures, facts.words - labels) or facts


def disagreement(run: Run, toolbox: Toolbox, name: str, runs: Iterable[tuple[Turn, dict[str, Any]]]) -> str:
    """Why a new tool cannot stand in for these recorded runs, each with the arguments that it would take."""
    confirmed = 0
    for turn, arguments in runs:
        if facts := yielded(run, toolbox, turn.uses[-1], turn):
            result = rerun(run, toolbox, Call(name, (), arguments))
            if not result.ok or facts.share_in(result.text) < 1:
                return f'it does not give what was found for "{one_line(turn.start.request, 60)}"'
            confirmed += 1
    return "" if confirmed >= limits.RECURRENCES - 1 else "too few of its recorded runs can be run again"


def is_evidence(turns: Sequence[Turn]) -> bool:
    worked = {turn.start.trace_id for turn in turns if turn.uses and turn.uses[-1].ok}
    return len(worked) == len(turns) >= limits.RECURRENCES
