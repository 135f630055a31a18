"""Takes a task through its steps: plan the mounts, find a worker, run the call, explain the outcome."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from functools import lru_cache, partial
from pathlib import Path

from outgrow import limits
from outgrow.sandbox import outcomes, remedies, system, testing
from outgrow.sandbox.execution import Execution
from outgrow.sandbox.layout import Layout
from outgrow.sandbox.mounts import Planner
from outgrow.sandbox.overlays import Overlays
from outgrow.sandbox.tasks import Outcome, Task, TestReport, TestRun
from outgrow.sandbox.worker import Gone, Mounts, Pool
from outgrow.workspace.places import outermost, parent, spread, within
from outgrow.workspace.policy import Policy
from outgrow.workspace.stage import Stage


class Executor:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._planner = Planner(policy)
        self._pool = Pool(policy.workspace)
        self._overlays = Overlays(str(policy.workspace))
        self._layout_with = lru_cache(limits.WARM_WORKERS)(partial(testing.layout, policy))

    def run(self, execution: Execution, attachments: Path) -> Outcome:
        task, stage = execution.task, execution.stage
        staging = stage is not None and bool(task.write or task.state or stage.layers)
        plan = partial(self._planner.layout, task, attachments, staging)
        outcome = self._execute(execution, plan)
        is_direct = task.write and not staging  # so a new secret may be its own
        if is_direct or not _may_have_seen_a_secret(execution, plan()):
            return outcome
        said = "A hidden file was saved while it ran, so its result is withheld. Run it again."
        return Outcome(said, "denied", suspended=outcome.suspended, sent=outcome.sent)

    def test(self, run: TestRun) -> TestReport:
        execution = Execution(testing.task(run), None)
        return testing.report(execution, self._execute(execution, lambda: self._test_layout(run)))

    def warm(self, attachments: Path) -> None:
        for staging in (False, True):
            self._pool.give(self._pool.take(self._planner.layout(Task(source=""), attachments, staging)))
        self._overlays.warm()

    def warm_tests(self) -> None:
        self._pool.give(self._pool.take(self._test_layout(TestRun(source="", tests=""))))

    def _test_layout(self, run: TestRun) -> Layout:
        packages = dict.fromkeys(map(os.path.realpath, run.packages), "read")
        return self._layout_with(tuple((packages | self._planner.showing(run.linked.values())).items()))

    def close(self) -> None:
        self._pool.close()
        self._overlays.close()
        self._planner.close()

    def _execute(self, execution: Execution, plan: Callable[[], Layout]) -> Outcome:
        fresh_failures = 0
        while True:
            worker = self._pool.take(layout := plan())
            execution.hidden = _masked(layout)
            with ExitStack() as lent:
                try:
                    mounts = self._mounts(execution, layout, lent)
                except BaseException:
                    self._pool.give(worker)
                    raise
                try:
                    execution.run(worker, mounts)
                except Gone as gone:
                    # A worker that has served is merely stale. A new one is retried: a file may have moved.
                    fresh_failures += not worker.calls
                    if fresh_failures == 2:
                        raise remedies.not_started(str(gone)) from None
                    continue
                finally:
                    if execution.status is None:
                        worker.close()
                    else:
                        self._pool.give(worker)
            return outcomes.explain(execution, layout, self._policy)

    def _mounts(self, execution: Execution, layout: Layout, lent: ExitStack) -> Mounts:
        """A tool that may not write still sees what its caller has staged."""
        task, stage = execution.task, execution.stage
        if not stage or not layout.staging:
            return ()
        overlays: dict[str, int] = {}
        roots = self._staged_folders(task, stage, layout)
        state = [os.path.realpath(task.state)] if task.state else []
        for root in (*roots, *state):
            inside = (
                path for path in execution.hidden if within(parent(path), [root]) and self._may_move(path)
            )
            layer = stage.layer(root, inside, private=root in state)
            overlays[root] = self._overlays.lend(layer, root, writable=task.write or root in state)
            lent.callback(os.close, overlays[root])
        inner = (
            path for path, _ in layout.mounts if within(parent(path), roots) and path not in stage.covered
        )
        paths = sorted({*overlays, *outermost(inner)}, key=lambda path: path.split("/"))
        return [(path, overlays.get(path)) for path in paths]

    def _staged_folders(self, task: Task, stage: Stage, layout: Layout) -> list[str]:
        workspace = str(self._policy.workspace)
        if not task.write:
            staged = [layer.root for layer in stage.layers if not layer.private]
            shown = (path for path, mode in layout.mounts if mode == "read" and within(path, staged))
            return outermost([*shown, *(root for root in staged if layout.mode(root) == "read")])
        folders = [workspace]
        for path in map(str, task.write_to):
            while not os.path.isdir(path) and layout.mode(parent(path)) == "read":
                path = parent(path)
            if (path, "empty") in layout.mounts or (os.path.isdir(path) and layout.mode(path) == "read"):
                folders += [path] * (not self._policy.hidden(path))
        return [folder for folder in spread(folders) if folder not in (*system.FOLDERS, "/etc")]

    def _may_move(self, hidden: str) -> bool:
        """What is hidden for where it stands, such as a browser's profile, is not even listed."""
        return hidden not in self._policy.hidden_places or os.path.isfile(hidden)


def _masked(layout: Layout) -> list[str]:
    return [path for path, mode in layout.mounts if mode in ("closed", "empty")]


def _may_have_seen_a_secret(execution: Execution, now: Layout) -> bool:
    before, doubled = set(execution.hidden), execution.stage.covered if execution.stage else set()
    is_new = any(os.path.isfile(path) or os.path.isdir(path) for path in set(_masked(now)) - before)
    return is_new or (execution.remounted and not before <= doubled)
