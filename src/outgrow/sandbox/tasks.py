"""What is asked of the sandbox, and what it answers."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, field

from outgrow import limits

SandboxFailure = Literal["", "raised", "crashed", "limit", "denied", "missing", "network", "unsent"]


def leads_out(name: str) -> bool:
    """Whether a sample's name would put it outside the tests' workspace."""
    return Path(name).is_absolute() or ".." in Path(name).parts


class Task(Struct, frozen=True, kw_only=True):
    """One call of one function, with all that it may touch."""

    source: str
    function: str = "tool_func"  # with none, the source is a script and its last expression the result
    args: tuple[Any, ...] = ()  # tuples, sets, bytes, paths and dates arrive as they are
    kwargs: dict[str, Any] = field(default_factory=dict)
    directory: str = ""  # its caller's working folder, if another tool calls it
    timeout: float = limits.TOOL_TIME
    write: bool = False  # in the workspace: into the stage, or directly if the call has none
    read: tuple[Path, ...] = ()  # outside it
    write_to: tuple[Path, ...] = ()  # folders outside it, which need not exist
    environment: dict[str, str] = field(default_factory=dict)
    secrets: dict[str, str] = field(default_factory=dict)  # more of those, never shown
    state: Path | None = None  # the tool's private folder, in $TOOL_STATE
    packages: tuple[Path, ...] = ()
    mentions: tuple[str, ...] = ()  # real paths
    uses: tuple[str, ...] = ()  # what it may import from `tools`
    only_reading: bool = False  # it fails as `unsent` rather than send anything but GET or HEAD
    watch: Callable[[bytearray], None] | None = None  # is shown all that it has printed, as it runs


class HttpReply(Struct, frozen=True):
    url: str
    status: int
    body: str
    headers: str = ""  # by which some services page


class Evidence(Struct, frozen=True, omit_defaults=True):
    """What a repair can start from."""

    exception: str = ""  # the nearest built-in type
    traceback: str = ""
    values: str = ""  # the data in hand, among it the record that was being read
    replies: tuple[HttpReply, ...] = ()  # the first and the last


class Outcome(Struct, frozen=True):
    """`raised` is the tool's own fault; every other failure comes from its surroundings or a limit."""

    text: str  # a string result as it is, any other as JSON or else its repr; or what went wrong
    failure: SandboxFailure = ""
    value: Any = None  # the result, where JSON can hold it and it is not a string
    is_repr: bool = False
    inherited: bool = False  # its failure is that of a tool which it called
    picture: bytes = b""
    printed: str = ""  # stdout and stderr
    needs: tuple[str, ...] = ()  # when denied, what would allow it, as `--allow` spells it
    discarded: dict[str, tuple[int, int]] = field(default_factory=dict)  # left in /tmp or ~: size and time
    contents: dict[str, bytes] = field(default_factory=dict)  # of a few small ones of those
    ended: int = 0  # processes that were still running when it returned
    suspended: float = 0  # seconds spent under Ctrl-Z
    unseen: tuple[str, ...] = ()  # of the paths that it `mentions`, those that its sandbox does not show
    sent: bool = False  # it did more on the network than read, for all that is known
    evidence: Evidence = Evidence()


# Given a tool's name, its arguments and a working folder: the value to return, or else the failure's kind,
# exception and text.
CallTool = Callable[[str, list[Any], dict[str, Any], str], tuple[Any, tuple[str, str, str] | None]]


class TestRun(Struct, frozen=True, kw_only=True):
    """A pytest file and a tool, in a scratch workspace."""

    source: str
    tests: str
    samples: dict[str, bytes] = field(default_factory=dict)  # written into that workspace
    linked: dict[str, Path] = field(default_factory=dict)  # the user's own files, whole and read-only
    uses: dict[str, str] = field(default_factory=dict)  # the sources of other tools
    packages: tuple[Path, ...] = ()
    timeout: float = limits.TOOL_TIME  # for each test


class Verdict(Struct, frozen=True):
    name: str  # with its parameters: test_sum[3-4]
    passed: bool
    message: str = ""
    exception: str = ""  # the name of its type


class TestReport(Struct, frozen=True):
    verdicts: tuple[Verdict, ...] = ()  # a skipped or expected-to-fail test has not passed
    error: str = ""  # why the tests could not be collected or finished
