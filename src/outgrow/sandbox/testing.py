"""The sandbox in which a tool's tests run, the task that runs them, and their report."""

import importlib.util
import os
import subprocess
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from outgrow import limits, text
from outgrow.sandbox import outcomes, system
from outgrow.sandbox.execution import Execution
from outgrow.sandbox.layout import Layout, Mode, build
from outgrow.sandbox.tasks import Outcome, Task, TestReport, Verdict
from outgrow.text import python_bytes
from outgrow.workspace.places import links_to, outermost, resolve, within
from outgrow.workspace.policy import Policy

_WORKSPACE, _STATE, _PROOF = "/sandbox/workspace", "/sandbox/state", "/sandbox/proof"
_SHARE_OF_ONE_TEST = 0.2  # of the time for the whole run


def layout(policy: Policy, packages: Path | None) -> Layout:
    shown = resolve(system.essentials())
    roots = outermost(shown.values())
    mounts: dict[str, Mode] = dict.fromkeys(roots, "read")
    # The workspace or the home may lie in a system folder, as /usr/src/app does.
    private = (str(policy.workspace), str(policy.home.root))
    inner = (
        path for path in private if within(os.path.dirname(path), roots) and not within(system.PYTHON, [path])
    )
    mounts |= dict.fromkeys(outermost(filter(os.path.isdir, inner)), "empty")
    mounts |= dict.fromkeys((_WORKSPACE, _STATE, _PROOF), "scratch")
    if packages:
        mounts[os.path.realpath(packages)] = "read"
    _compile_pytest()
    return build(mounts, links_to(shown, roots), _WORKSPACE, pytest=True)


def task(source: str, tests: str, files: Mapping[str, bytes], packages: Path | None) -> Task:
    return Task(
        source="from inside.verdicts import prove",
        function="prove",
        args=(python_bytes(source), python_bytes(tests), dict(files), limits.TEST_TIME * _SHARE_OF_ONE_TEST),
        timeout=limits.TEST_TIME,
        secrets={"TOOL_STATE": _STATE},
        packages=packages,
    )


def report(execution: Execution, outcome: Outcome) -> TestReport:
    names: list[str] = []
    problems: dict[str, str] = {}
    for record in outcomes.records(execution):
        if isinstance(record, outcomes.Collected):
            names = record.names
        elif isinstance(record, outcomes.Judged):
            problems[record.name] = record.problem
    error = outcome.text
    if not error and not names:
        error = "No tests were found."
    if unfinished := [name for name in names if name not in problems]:
        error = error or "The run was cut short."
        problems |= dict.fromkeys(unfinished, "Not run.") | {unfinished[0]: error}
    verdicts = (
        Verdict(text.encodable(name), not problems[name], text.encodable(problems[name])) for name in names
    )
    return TestReport(tuple(verdicts), error)


@cache
def _compile_pytest() -> None:
    """uv installs no bytecode, and a sandbox cannot save any: compiling would slow every start."""
    spec = importlib.util.find_spec("pytest")
    if spec and spec.cached and not os.path.exists(spec.cached):
        subprocess.run([sys.executable, "-I", "-c", "import pytest"], capture_output=True, check=False)
