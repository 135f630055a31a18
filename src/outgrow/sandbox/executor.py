"""Takes a task through its steps: plan the mounts, find a worker, run the call, explain the outcome."""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

from outgrow.sandbox import outcomes, remedies, testing
from outgrow.sandbox.execution import Execution
from outgrow.sandbox.guards import Watch
from outgrow.sandbox.layout import Layout
from outgrow.sandbox.mounts import Planner
from outgrow.sandbox.tasks import Outcome, Task, TestReport
from outgrow.sandbox.worker import Gone, Pool
from outgrow.workspace.policy import Policy


class Executor:
    def __init__(self, policy: Policy, attachments: Path) -> None:
        self._policy = policy
        self._planner = Planner(policy, attachments)
        self._pool = Pool(policy.workspace)
        self._test_layout = cache(lambda packages: testing.layout(policy, packages))

    def run(self, task: Task, may_reach: Callable[[str], bool]) -> Outcome:
        return self._execute(Execution(task, may_reach), lambda: self._planner.layout(task))

    def test(self, source: str, tests: str, files: Mapping[str, bytes], packages: Path | None) -> TestReport:
        execution = Execution(testing.task(source, tests, files, packages), None)
        return testing.report(execution, self._execute(execution, lambda: self._test_layout(packages)))

    def warm(self) -> None:
        self._pool.give(self._pool.take(self._planner.layout(Task(source=""))))

    def warm_tests(self) -> None:
        self._pool.give(self._pool.take(self._test_layout(None)))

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
