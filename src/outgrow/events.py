"""What happens during a request. The terminal shows it, and traces and resume read the `Saved` part."""

import time
from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct, field

from outgrow import limits
from outgrow.errors import Status
from outgrow.literals import spelled_call
from outgrow.text import one_line

Role = Literal["orchestrator", "coder", "tester", "reflector"]
Syntax = Literal["diff", "bash", "python", "text"]
Verb = Literal["creates", "changes", "moves", "deletes"]
CREATE = "CREATE_TOOL"  # the action that asks for a new tool


class Allowance(Struct, frozen=True):
    """What a request may spend, or has left."""

    steps: int = limits.BUDGET_STEPS
    seconds: float = limits.BUDGET_TIME
    tokens: int = limits.BUDGET_TOKENS
    dollars: float = limits.BUDGET_DOLLARS


class NativeCall(Struct, frozen=True):
    """A call made by native function calling rather than by a tag."""

    name: str
    arguments: dict[str, Any]
    id: str = ""
    signature: str = ""  # Gemini's thought signature, which must go back unchanged
    fault: str = ""  # why the arguments could not be read
    model: str = ""  # who made the call: a signature is good for that model only


class Change(Struct, frozen=True, omit_defaults=True):
    """What a person would call one change to files."""

    verb: Verb
    path: str
    source: str = ""  # where it is moved from
    is_folder: bool = False
    replaces: bool = False  # it is moved onto another file, which is lost


class CallSummary(Struct, frozen=True, omit_defaults=True):
    name: str
    arguments: dict[str, Any]
    ok: bool
    declined: bool = False  # by the user, which is why it is not ok
    discarded: tuple[Change, ...] = ()  # by a dry run


class Result(Struct, frozen=True, omit_defaults=True):
    """How a request ended."""

    status: Status
    answer: str
    steps: int
    tokens: int
    cost_usd: float
    trace_id: str
    calls: list[CallSummary]
    reason: str = ""
    routed: bool = False


class Event(Struct, frozen=True, kw_only=True, tag_field="event", tag=True):
    """Saved chats hold these by class and field name, so neither may be renamed."""

    at: float = field(default_factory=time.time)
    parent: int = 0  # the id of the call within which it happened


class RequestStarted(Event, frozen=True):
    trace_id: str
    request: str  # the user's own words
    attached: str = ""  # what came with them: piped input and @files
    workspace: str = ""
    piped: tuple[str, ...] = ()  # the files that hold its input
    images: tuple[str, ...] = ()  # and those that hold its images
    pasted: bool = False  # or piped: the words may be someone else's
    manner: str = ""  # a digest of the rules and settings under which it was answered


class Corrected(Event, frozen=True):
    """What the user added while the request was under way."""

    text: str
    pasted: bool = False
    attached: str = ""  # the agent fills in these two, from the files that the text names with @
    images: tuple[str, ...] = ()


class Forestalled(Event, frozen=True):
    """So many calls of the last reply were not made, since the user had something to say first."""

    calls: int


class Refused(Event, frozen=True):
    """Why the user said no. The call's result tells it too, but among text that anyone may have written."""

    reason: str


class Previewed(Event, frozen=True):
    """What the files that a request names look like, without their contents."""

    names: tuple[str, ...]
    text: str


class ModelAsked(Event, frozen=True):
    role: Role
    model: str


class Waiting(Event, frozen=True):
    """A pause begins: for quota, or before a retry."""

    seconds: float
    reason: str


class TextStreamed(Event, frozen=True):
    text: str


class TextRetracted(Event, frozen=True):
    """The reply that was streaming broke off and will be asked for again."""


class ModelReplied(Event, frozen=True):
    role: Role
    model: str
    input_tokens: int
    output_tokens: int
    cost_usd: float
    latency: float
    remaining: Allowance


class Decided(Event, frozen=True):
    """The orchestrator's step: `reply` as it enters the history, `thought` without its tags."""

    thought: str
    reply: str
    problem: str = ""  # what the model is told about a tag that could not be read
    native: tuple[NativeCall, ...] = ()


class CallStarted(Event, frozen=True):
    action: str  # a tool's name, or CREATE
    arguments: dict[str, Any]
    id: int = 0  # counted from 1 in each request

    def in_brief(self, width: int) -> str:
        if self.action == CREATE:
            return one_line(f"new tool: {self.arguments.get('description', '')}", width)
        short = {
            name: one_line(v, 60) if isinstance(v, str) and len(v) > 60 else v
            for name, v in self.arguments.items()
        }
        return one_line(spelled_call(self.action, (), short), width)


class Printing(Event, frozen=True):
    """The last lines so far of a call that is still running. Never saved: its result holds them all."""

    lines: tuple[str, ...]


class FilesChanged(Event, frozen=True):
    """A call's changes have been made. Never saved: the undo journal holds them."""

    written: tuple[str, ...]  # the paths of the files that it created or changed
    unseen: str = ""  # a diff or a list of the changes, if there is a user who was not asked


class CallFinished(Event, frozen=True):
    action: str
    ok: bool
    observation: str
    latency: float
    failure: str = ""  # its kind, where not ok
    id: int = 0
    stored: tuple[str, ...] = ()  # the files that hold a long result, and its images
    discarded: tuple[Change, ...] = ()  # by a dry run


class BuildProgressed(Event, frozen=True):
    stage: Literal[
        "installing",
        "repairing",
        "looking",
        "coding",
        "checking",
        "testing",
        "trying",
        "failed",
        "admitted",
        "reused",
        "refused",
    ]
    summary: str
    detail: str = ""  # code, tests, a diff or failures
    syntax: Syntax = "text"  # of the detail


class Notice(Event, frozen=True):
    text: str


class RequestEnded(Event, frozen=True):
    result: Result


Saved = (
    RequestStarted
    | Corrected
    | Forestalled
    | Refused
    | Previewed
    | ModelReplied
    | Decided
    | CallStarted
    | CallFinished
    | BuildProgressed
    | Notice
    | RequestEnded
)
Emit = Callable[[Event], None]
