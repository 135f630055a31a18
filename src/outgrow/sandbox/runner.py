"""Takes a job through its steps: plan the mounts, find a worker, run the call, explain the outcome."""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

from outgrow.sandbox import outcomes, proving, remedies
from outgrow.sandbox.call import Call
from outgrow.sandbox.guards import Watch
from outgrow.sandbox.jobs import Job, Outcome, TestReport
from outgrow.sandbox.layout import Layout
from outgrow.sandbox.mounts import Planner
from outgrow.sandbox.policy import Policy
from outgrow.sandbox.worker import Gone, Pool


class Runner:
    def __init__(self, policy: Policy, attachments: Path) -> None:
        self._policy = policy
        self._planner = Planner(policy, attachments)
        self._pool = Pool(policy.workspace)
        self._test_layout = cache(lambda packages: proving.layout(policy, packages))

    def run(self, job: Job, may_reach: Callable[[str], bool]) -> Outcome:
        return self._execute(Call(job, may_reach), lambda: self._planner.layout(job))

    def test(self, source: str, tests: str, files: Mapping[str, bytes], packages: Path | None) -> TestReport:
        call = Call(proving.job(source, tests, files, packages), None)
        return proving.report(call, self._execute(call, lambda: self._test_layout(packages)))

    def warm(self) -> None:
        self._pool.give(self._pool.take(self._planner.layout(Job(source=""))))

    def warm_tests(self) -> None:
        self._pool.give(self._pool.take(self._test_layout(None)))

    def close(self) -> None:
        self._pool.close()
        self._planner.close()

    def _execute(self, call: Call, plan: Callable[[], Layout]) -> Outcome:
        fresh_failures = 0
        while True:
            worker = self._pool.take(plan())
            watch = Watch(worker.layout.watched)
            try:
                call.run(worker)
            except Gone as gone:
                # A worker that has served is merely stale. A new one is retried: a file may have moved.
                fresh_failures += not worker.calls
                if fresh_failures == 2:
                    raise remedies.not_started(str(gone)) from None
                continue
            finally:
                if call.status is None:
                    worker.close()
                else:
                    self._pool.give(worker)
                set_aside = watch.set_aside()
            return outcomes.explain(call, worker.layout, self._policy, set_aside)
