"""What came of a call, as data."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct

from outgrow.events import Change
from outgrow.images import Image
from outgrow.library.tool import Tool
from outgrow.sandbox.tasks import Evidence, SandboxFailure

if TYPE_CHECKING:
    from outgrow.workspace.collecting import Staged

Failure = SandboxFailure | Literal["unknown", "arguments", "declined", "refused", "failed"]


class ToolResult(Struct, frozen=True):
    text: str
    failure: Failure = ""
    value: Any = None  # the result as data, where it is not a string
    is_repr: bool = False  # it is not a string either, and JSON cannot hold it
    images: tuple[Image, ...] = ()
    tools: tuple[Tool, ...] = ()  # those that it built or found
    heading: str = ""  # what the model is told before it
    whole: bool = False  # the text is of a bounded length, and the model is shown all of it
    outcome: str = ""  # what it comes to, where the text holds details that differ at every call
    printed: str = ""  # beside what it returned
    stored: tuple[Path, ...] = ()  # the files in which a long text and the images are kept
    needs: tuple[str, ...] = ()  # when denied, what would allow it
    evidence: Evidence = Evidence()
    culprit: str = ""  # the tool that it uses, where it failed because that one raised
    changes: tuple[Change, ...] = ()  # to files: made, unless the run is dry or they are still `staged`
    staged: "Staged | None" = None  # a draft's, until it is admitted
    note: str = ""  # on its changes and its sandbox, for the model
    repeatable: bool = False  # it can have changed nothing, here or elsewhere
    kept: bool = False  # the library has changed
    fatal: bool = False  # a request whose last call this is has failed

    @property
    def ok(self) -> bool:
        return not self.failure

    @property
    def tool(self) -> Tool | None:
        """Of a build or a repair: the tool that does the job, if there is one."""
        return self.tools[0] if self.tools else None

    @property
    def is_fault(self) -> bool:
        """The tool's own doing: not a refusal, a missing file, the network or a limit."""
        return self.failure in ("raised", "crashed")


class ToolFailure(Exception):
    """Ends a call from any depth. Its text goes to the model."""

    def __init__(self, text: str, kind: Failure = "failed") -> None:
        super().__init__(text)
        self.kind: Failure = kind


def refuse_masks(labels: set[str]) -> None:
    if labels:
        raise ToolFailure(f"{min(labels)} only masks a secret, and is not written. Work around it instead.")


def declined(outcome: str = "") -> ToolFailure:
    return ToolFailure(f"The user said no. {outcome}".strip(), "declined")
