"""Takes a task through its steps: plan the mounts, find a worker, run the call, explain the outcome."""

import os
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

from outgrow import limits
from outgrow.sandbox import outcomes, remedies, testing
from outgrow.sandbox.execution import Execution
from outgrow.sandbox.guards import Watch
from outgrow.sandbox.layout import Layout
from outgrow.sandbox.mounts import Planner
from outgrow.sandbox.tasks import Outcome, Task, TestReport, TestRun
from outgrow.sandbox.worker import Gone, Pool
from outgrow.workspace.policy import Policy


class Executor:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._planner = Planner(policy)
        self._pool = Pool(policy.workspace)
        self._layout_with = lru_cache(limits.WARM_WORKERS)(partial(testing.layout, policy))

    def run(self, execution: Execution, attachments: Path) -> Outcome:
        return self._execute(execution, lambda: self._planner.layout(execution.task, attachments))

    def test(self, run: TestRun) -> TestReport:
        execution = Execution(testing.task(run), None)
        return testing.report(execution, self._execute(execution, lambda: self._test_layout(run)))

    def warm(self, attachments: Path) -> None:
        self._pool.give(self._pool.take(self._planner.layout(Task(source=""), attachments)))

    def warm_tests(self) -> None:
        self._pool.give(self._pool.take(self._test_layout(TestRun(source="", tests=""))))

    def _test_layout(self, run: TestRun) -> Layout:
        packages = dict.fromkeys(map(os.path.realpath, run.packages), "read")
        return self._layout_with(tuple((packages | self._planner.showing(run.linked.values())).items()))

    def close(self) -> None:
        self._pool.close()
        self._planner.close()

    def _execute(self, execution: Execution, plan: Callable[[], Layout]) -> Outcome:
        fresh_failures = 0
        while True:
            worker = self._pool.take(plan())
            watch = Watch(worker.layout.watched)
            try:
                execution.run(worker)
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
                set_aside = watch.set_aside()
            return outcomes.explain(execution, worker.layout, self._policy, set_aside)
