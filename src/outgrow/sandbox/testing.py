"""The sandbox in which a tool's tests run, the task that runs them, and their report."""

import os

from outgrow import limits, text
from outgrow.sandbox import bytecode, outcomes, system
from outgrow.sandbox.execution import Execution
from outgrow.sandbox.layout import Layout, Mode, build
from outgrow.sandbox.tasks import Outcome, Task, TestReport, TestRun, Verdict, leads_out
from outgrow.text import python_bytes
from outgrow.workspace.places import links_to, outermost, resolve, within
from outgrow.workspace.policy import Policy

_WORKSPACE, _STATE, _PROOF = "/sandbox/workspace", "/sandbox/state", "/sandbox/proof"


def layout(policy: Policy, added: tuple[tuple[str, Mode], ...]) -> Layout:
    """The system, and what is added to it: packages, and any file of the user's."""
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
    mounts.update(added)
    bytecode.save(".", "pytest")
    return build(mounts, links_to(shown, roots), _WORKSPACE, pytest=True)


def task(run: TestRun) -> Task:
    files = run.samples | {name: str(path) for name, path in run.linked.items() if not leads_out(name)}
    return Task(
        source="from inside.verdicts import prove",
        function="prove",
        args=(python_bytes(run.source), python_bytes(run.tests), files, run.uses, run.timeout),
        timeout=run.timeout * limits.SLOW_TESTS,
        environment={"TOOL_STATE": _STATE},
        packages=run.packages,
    )


def report(execution: Execution, outcome: Outcome) -> TestReport:
    names: list[str] = []
    judged: dict[str, Verdict] = {}
    for record in outcomes.records(execution):
        if isinstance(record, outcomes.Collected):
            names = record.names
        elif isinstance(record, outcomes.Judged):
            name, problem = text.encodable(record.name), text.encodable(record.problem)
            judged[record.name] = Verdict(name, not problem, problem, record.exception)
    error = outcome.text or ("" if names else "No tests were found.")
    verdicts = [judged[name] for name in names if name in judged]
    if unfinished := [text.encodable(name) for name in names if name not in judged]:
        error = error or "The run was cut short."
        verdicts += [Verdict(name, False, "Not run." if n else error) for n, name in enumerate(unfinished)]
    return TestReport(tuple(verdicts), error)
