"""Says what became of a call: its result, or which wall it met and what would open it."""

import errno
import json
import os
import signal
import socket
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import cast

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from outgrow import limits, text
from outgrow.literals import as_json
from outgrow.sandbox.execution import Execution
from outgrow.sandbox.layout import HOME, Layout
from outgrow.sandbox.tasks import Evidence, HttpReply, Outcome, SandboxFailure
from outgrow.workspace.places import NEVER_SHOWN, within
from outgrow.workspace.policy import Policy


class Returned(Struct, tag_field="kind", tag="result"):
    text: str
    json: bool = False
    is_repr: bool = False
    picture: bytes = b""


class Raised(Struct, tag_field="kind", tag="failure"):
    text: str
    errno: int
    paths: list[str]
    writing: bool
    memory: bool
    network: bool
    inherited: str  # the kind of failure, where it came from a tool that this one called
    exception: str
    traceback: str
    values: str


class Traffic(Struct, tag_field="kind", tag="traffic"):
    reads: int = 0
    sent: bool = False
    stopped: bool = False
    replies: tuple[HttpReply, ...] = ()


class Collected(Struct, tag_field="kind", tag="collected"):
    names: list[str]


class Judged(Struct, tag_field="kind", tag="verdict"):
    name: str
    problem: str
    exception: str


Record = Returned | Raised | Traffic | Collected | Judged

_NO_ROUTE = (errno.ENETUNREACH, socket.EAI_AGAIN, socket.EAI_NONAME)
_FILE_ERRORS = (errno.ENOENT, errno.EROFS, errno.EACCES, errno.EPERM, errno.EBUSY, errno.EXDEV)
_SLOW_ANSWER = 1  # seconds


def records(execution: Execution) -> Iterator[Record]:
    for line in execution.reported.split(b"\n")[:-1]:
        with suppress(ValueError, RecursionError, msgspec.ValidationError):
            yield msgspec.convert(json.loads(line), Record)


def explain(execution: Execution, layout: Layout, policy: Policy) -> Outcome:
    reported = list(records(execution))
    ending = next((record for record in reported if isinstance(record, Returned | Raised)), None)
    traffic = next((record for record in reported if isinstance(record, Traffic)), Traffic())
    outcome = _denial(execution)
    if outcome and isinstance(ending, Returned):  # a command may have done much else
        outcome = replace(outcome, text=f"{outcome.text}\nIt went on, and returned: {ending.text}")
    if traffic.stopped:
        outcome = Outcome("It does more on the network than read, so it was stopped.", "unsent")
    outcome = outcome or _stop(execution, ending)
    if outcome is None and isinstance(ending, Raised):
        outcome = replace(_failure(ending, execution, layout, policy), inherited=bool(ending.inherited))
    if outcome is None and isinstance(ending, Returned):
        outcome = Outcome(ending.text, value=_value(ending), picture=ending.picture, is_repr=ending.is_repr)
    assert outcome
    evidence = Evidence(replies=traffic.replies)
    if isinstance(ending, Raised):
        # A value may be a secret in another encoding, which no mask would find.
        values = "" if execution.task.secrets else text.encodable(ending.values)
        evidence = Evidence(ending.exception, ending.traceback, values, traffic.replies)
    return replace(
        outcome,
        text=text.encodable(outcome.text),
        printed=(printed := execution.printed.decode(errors="replace")),
        needs=outcome.needs
        or tuple(f"write:{path}" for path in _unwritable(printed, execution, layout, policy)),
        discarded={
            text.encodable(path.replace(HOME, "~")): size for path, size in execution.discarded.items()
        },
        contents=execution.contents,
        ended=execution.ended,
        suspended=execution.suspended,
        unseen=tuple(path for path in execution.task.mentions if _is_unseen(path, layout, policy)),
        sent=any(execution.answers.values()) and (traffic.sent or traffic.reads < execution.connections),
        evidence=evidence,
    )


def _unwritable(printed: str, execution: Execution, layout: Layout, policy: Policy) -> Iterator[str]:
    """The folders of the user's that a command names, and has complained of as read-only."""
    if execution.task.mentions and (complaint := os.strerror(errno.EROFS)) in printed:
        lines = " ".join(line for line in printed.splitlines() if complaint in line)
        for path in execution.task.mentions:
            is_shown = within(path, [*map(str, execution.task.read)]) and layout.mode(path) == "read"
            is_new = not os.path.lexists(path) and not within(path, [str(policy.workspace), *NEVER_SHOWN])
            if (is_shown or is_new) and os.path.basename(path) in lines and not policy.protected(path):
                yield path if os.path.isdir(path) else os.path.dirname(path)


def _is_unseen(path: str, layout: Layout, policy: Policy) -> bool:
    is_shown = layout.mode(path) not in ("empty", "scratch", None) or path in layout.arguments
    is_own = path in ("/tmp", "/dev/shm") or within(path, NEVER_SHOWN)
    return (
        (not is_shown or layout.mode(path) == "empty")
        and not is_own
        and not policy.hidden(path)
        and os.path.exists(path)
    )


def _value(result: Returned) -> object:
    try:
        return msgspec.json.decode(result.text) if result.json else None
    except UnicodeEncodeError:  # it holds a file's name that is not UTF-8
        with suppress(ValueError, RecursionError):
            return as_json(json.loads(result.text))
        return None
    except (ValueError, RecursionError, msgspec.DecodeError):
        return None


def _denial(execution: Execution) -> Outcome | None:
    """Refusals that are known out here, and count even if the tool made nothing of them."""
    if hosts := [host for host, allowed in execution.answers.items() if not allowed]:
        return _needing(f"Reaching {', '.join(hosts)}", *(f"network:{host}" for host in hosts))
    if execution.proxy and (
        reasons := [why for host, why in execution.proxy.refused.copy().items() if host in execution.answers]
    ):
        return Outcome(f"{'. '.join(reasons)}.", "denied")
    return None


def _stop(execution: Execution, ending: Record | None) -> Outcome | None:
    if execution.limit:
        return _limit(execution.limit, execution)
    if ending and execution.status is not None:
        return None
    if execution.status is None:
        return Outcome("The sandbox ended while the tool was running.", "crashed")
    if execution.status < 0:
        return Outcome(
            f"The tool was ended by signal {-execution.status} ({signal.strsignal(-execution.status)}).",
            "crashed",
        )
    return Outcome(f"The tool exited with status {execution.status} and no result.", "crashed")


def _failure(failure: Raised, execution: Execution, layout: Layout, policy: Policy) -> Outcome:
    said = failure.text
    if failure.inherited in ("denied", "missing", "network", "limit", "unsent"):
        return Outcome(said, cast(SandboxFailure, failure.inherited))
    if failure.memory or failure.errno == errno.ENOMEM:
        return _limit("memory", execution)
    if "can't start new thread" in failure.text:
        return _limit("threads", execution)
    if failure.errno in _FILE_ERRORS:
        for path in reversed(failure.paths):
            with suppress(ValueError):  # not a path at all
                if refusal := _refusal(path, failure, execution, layout, policy):
                    return replace(refusal, text=f"{said}\n{refusal.text}")
    if not execution.task.write and os.strerror(errno.EROFS) in failure.text + execution.printed.decode(
        errors="replace"
    ):
        refusal = _needing("Writing in the workspace", "write")  # it was a child process that was refused
        return replace(refusal, text=f"{said}\n{refusal.text}")
    if failure.errno in _NO_ROUTE:
        advice = "No grant allows a direct connection: use an HTTP client that honours HTTPS_PROXY."
        return Outcome(f"{said}\n{advice}", "denied")
    if failure.errno == errno.EAFNOSUPPORT:
        return Outcome(f"{said}\nNo grant allows this kind of socket.", "denied")
    if failure.network or (execution.proxy and execution.proxy.unreachable):
        if execution.paused > _SLOW_ANSWER:
            said += "\nThe tool may have timed out while the user was being asked: call it again."
        return Outcome(said, "network")
    return Outcome(said, "missing" if failure.errno in (errno.ENOENT, errno.EACCES) else "raised")


def _refusal(
    path: str, failure: Raised, execution: Execution, layout: Layout, policy: Policy
) -> Outcome | None:
    if within(path, [HOME]):
        path = str(Path.home()) + path.removeprefix(HOME)
    real = os.path.realpath(path or "/proc")
    mode, workspace = layout.mode(real), [str(policy.workspace)]
    writing = failure.writing or failure.errno in (errno.EROFS, errno.EBUSY, errno.EXDEV)
    if mode in ("closed", "empty", None) and (mode == "closed" or policy.hidden(real)):
        return Outcome(f"{path} is hidden from tools, and no grant uncovers it.", "denied")
    if writing and not within(real, workspace) and mode != "write" and mode != "scratch":
        if not execution.task.write or policy.protected(real) or within(real, NEVER_SHOWN):
            return Outcome(f"{real} is outside the workspace, and no grant allows writing there.", "denied")
        folder = real if os.path.isdir(real) else os.path.dirname(real)
        return _needing(f"Writing {real}, outside the workspace,", f"write:{folder}")
    if writing and within(real, workspace) and policy.protected(real):
        return Outcome(f"{real} is protected, and no grant allows writing it.", "denied")
    if writing and within(real, workspace) and not execution.task.write:
        return _needing("Writing in the workspace", "write")
    unseen = mode in ("empty", "scratch", None) and not within(real, ["/proc", "/dev"])
    if unseen and failure.errno == errno.ENOENT and os.path.exists(real):
        wanted = real if within(path, workspace) else os.path.normpath(path)
        return _needing(f"Reading {wanted}, outside the workspace,", f"read:{wanted}")
    return None


def _needing(what: str, *grants: str) -> Outcome:
    return Outcome(f"{what} was not granted. It needs the grant {','.join(grants)}.", "denied", needs=grants)


def _limit(name: str, execution: Execution) -> Outcome:
    if name == "cancelled":
        return Outcome("The call was cancelled.", "limit")
    memory = f"{limits.TOOL_MEMORY // limits.MIB:,} MiB of memory"
    amounts = {
        "time": f"{execution.timeout:g} s of time",
        "memory": memory,
        "threads": f"the threads that fit in {memory}",
        "output": f"{limits.TOOL_OUTPUT // limits.MIB:,} MiB of output",
        "processes": f"{limits.TOOL_PROCESSES:,} processes",
        "staged": f"{limits.STAGED_SIZE // limits.MIB:,} MiB of staged files",
        "scratch": f"{limits.TOOL_SCRATCH_SIZE // limits.MIB:,} MiB of temporary files",
    }
    return Outcome(f"The tool was stopped at the limit of {amounts[name]}.", "limit")
