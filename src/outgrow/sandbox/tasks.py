"""What is asked of the sandbox, and what it answers."""

from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, field

from outgrow import limits

SandboxFailure = Literal["", "raised", "crashed", "limit", "denied", "missing", "network"]


def leads_out(name: str) -> bool:
    """Whether a sample's name would put it outside the tests' workspace."""
    return Path(name).is_absolute() or ".." in Path(name).parts


class Task(Struct, frozen=True, kw_only=True):
    """One call of one function, with all that it may touch."""

    source: str
    function: str = "tool_func"
    args: tuple[Any, ...] = ()  # tuples, sets, bytes, paths and dates arrive as they are
    kwargs: dict[str, Any] = field(default_factory=dict)
    timeout: float = limits.TOOL_TIME
    write: bool = False  # in the workspace
    read: tuple[Path, ...] = ()  # outside it
    environment: dict[str, str] = field(default_factory=dict)
    secrets: dict[str, str] = field(default_factory=dict)  # more of those, never shown
    state: Path | None = None  # the tool's private folder, in $TOOL_STATE
    packages: Path | None = None


class Outcome(Struct, frozen=True):
    """`raised` is the tool's own fault; every other failure comes from its surroundings or a limit."""

    text: str  # a string result as it is, any other as JSON or else its repr; or what went wrong
    failure: SandboxFailure = ""
    value: Any = None  # the result, where JSON can hold it and it is not a string
    printed: str = ""  # both ends of stdout and stderr
    needs: tuple[str, ...] = ()  # when denied, what would allow it, as `--allow` spells it
    discarded: tuple[str, ...] = ()  # files that it left in the private /tmp or HOME, which are not kept


class Verdict(Struct, frozen=True):
    name: str  # with its parameters: test_sum[3-4]
    passed: bool
    message: str = ""


class TestReport(Struct, frozen=True):
    verdicts: tuple[Verdict, ...] = ()  # a skipped or expected-to-fail test has not passed
    error: str = ""  # why the tests could not be collected or finished
