"""A few small real jobs on the user's own models, in a throw-away home."""

import random
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from outgrow import files
from outgrow.agent import Agent
from outgrow.config import Config
from outgrow.errors import Halt, OutgrowError
from outgrow.events import BuildProgressed, Decided, Emit, Event, ModelAsked, ModelReplied, Role
from outgrow.paths import Home
from outgrow.text import one_line

_WORD, _VOWELS = "Mississippi Avenue", 8
_BUILD = "count_vowels(text): how many of the letters a, e, i, o and u a text has, in either case"


class Finding(Struct, frozen=True):
    job: str
    role: Role  # the one at fault, or else the last that was asked
    model: str
    problem: str  # empty if the job was done right
    calls: int
    seconds: float


class _Wrong(Exception):
    def __init__(self, role: Role, problem: str) -> None:
        self.role: Role = role
        self.problem = problem


def findings(home: Home, config: Config, on_event: Emit) -> Iterator[Finding]:
    """`home` gives only its keys, and `config` its models, budget and way of calling."""
    with tempfile.TemporaryDirectory(prefix="outgrow-doctor-") as folder:
        scratch, workspace = Home(Path(folder, "home")), Path(folder, "workspace")
        workspace.mkdir()
        kept = {"models": config.models, "budget": config.budget, "tool_calling": config.tool_calling}
        files.write_atomically(scratch.config, msgspec.json.encode(kept | {"auto_extend": False}))
        scratch.env.symlink_to(home.env)
        checkup = _Checkup(scratch, workspace, on_event)
        with checkup.agent:
            yield checkup.tried("read a file", checkup.read_a_file)
            yield checkup.tried("total a column", checkup.total_a_column)
            yield (built := checkup.tried("build a tool", checkup.build_a_tool))
            if not built.problem:
                yield checkup.tried("use that tool", checkup.use_the_tool)
            yield checkup.tried("reflect", checkup.agent.reflect)


class _Checkup:
    def __init__(self, home: Home, workspace: Path, on_event: Emit) -> None:
        self._events: list[Event] = []
        self._on_event = on_event
        self.agent = Agent(home=home.root, workspace=workspace, on_event=self._note)

    def tried(self, job: str, do: Callable[[], object]) -> Finding:
        self.agent.clear()
        self._events.clear()
        began, role, problem = time.monotonic(), None, ""
        try:
            do()
        except _Wrong as wrong:
            role, problem = wrong.role, wrong.problem
        except (Halt, OutgrowError) as error:
            problem = str(error)
        asked = [e for e in self._events if isinstance(e, ModelAsked) and role in (None, e.role)]
        last = asked[-1] if asked else ModelAsked(role or "orchestrator", "no model was asked")
        calls = sum(isinstance(event, ModelReplied) for event in self._events)
        return Finding(job, last.role, last.model, problem, calls, time.monotonic() - began)

    def read_a_file(self) -> None:
        code = random.randrange(1000, 10_000)
        (self.agent.workspace / "note.txt").write_text(f"The door code is {code}.\n")
        self._expect("What door code is written in note.txt?", code)

    def total_a_column(self) -> None:
        amounts = random.choices(range(1, 5), k=200)
        rows = "".join(f"item {number},{amount}\n" for number, amount in enumerate(amounts))
        (self.agent.workspace / "sales.csv").write_text(f"item,amount\n{rows}")
        self._expect(
            "Just this once, and without pandas: total the amount column of sales.csv.", sum(amounts)
        )

    def build_a_tool(self) -> None:
        """A draft that is refused is tried on a case whose answer we know: that tells coder from tester."""
        built = self.agent.build(_BUILD)
        drafts = [e.detail for e in self._events if isinstance(e, BuildProgressed) and e.stage == "checking"]
        gave = self.agent.call("run_python", f"{drafts[-1]}\ntool_func({_WORD!r})") if drafts else None
        is_right = gave is not None and gave.value == _VOWELS
        if gave and not is_right and built.tool:
            raise _Wrong("tester", f"Its tests let in a tool that finds {gave.text} vowels in {_WORD!r}.")
        if not built.tool:
            verdict = "The code was right. " if is_right else ""
            raise _Wrong("tester" if is_right else "coder", verdict + one_line(built.text, 400))

    def use_the_tool(self) -> None:
        self._expect(f"Use your tool to count the vowels in {_WORD!r}.", _VOWELS)

    def _expect(self, request: str, figure: int) -> None:
        result = self.agent.run(request)
        ran = [call.name for call in result.calls if call.ok]
        if result.status == "success" and ran and str(figure) in result.answer.replace(",", ""):
            return
        replies = [event.reply for event in self._events if isinstance(event, Decided)]
        cause = result.reason or (
            f"Its answer lacks {figure}." if ran else "It answered without running a tool."
        )
        raise _Wrong("orchestrator", cause + "".join(f"\nIt wrote: {one_line(r, 200)}" for r in replies[-2:]))

    def _note(self, event: Event) -> None:
        self._events.append(event)
        self._on_event(event)
