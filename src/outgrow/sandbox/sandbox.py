"""The sandbox as the rest of the program sees it. Its machinery loads at first use."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from outgrow.errors import OutgrowError
from outgrow.paths import Home
from outgrow.sandbox.tasks import CallTool, Outcome, Task, TestReport, TestRun, leads_out
from outgrow.workspace.policy import Policy
from outgrow.workspace.stage import Stage, await_removals

if TYPE_CHECKING:
    from outgrow.sandbox.executor import Executor


def _refuse(host: str) -> bool:
    return False


class Sandbox:
    """Any thread may use it, and several at once."""

    def __init__(self, home: Home, workspace: Path, attachments: Path) -> None:
        self.policy = Policy(home, workspace)
        self.attachments = attachments  # the folder of the chat at hand, which every task may read
        self._lock = threading.Lock()
        self._started: Executor | None = None
        self._warming: dict[str, threading.Thread] = {}

    def run(
        self,
        task: Task,
        may_reach: Callable[[str], bool] = _refuse,
        call_tool: CallTool | None = None,
        stage: Stage | None = None,
        is_cancelled: Callable[[], bool] = lambda: False,
    ) -> Outcome:
        """Both are called on this thread, while the task's clock stands still; `may_reach` once a host.

        With a `stage`, what it writes goes there. Raises CannotStage where that cannot be.
        """
        from outgrow.sandbox.execution import Execution

        execution = Execution(task, may_reach, call_tool, stage, is_cancelled)
        return self._executor("tools").run(execution, self.attachments)

    def test(self, run: TestRun) -> TestReport:
        for name in filter(leads_out, run.samples):
            return TestReport(error=f"The sample file {name!r} must have a path inside the workspace.")
        return self._executor("tests").test(run)

    def check(self) -> None:
        """Raise OutgrowError, with the remedy, unless tools can run here."""
        outcome = self.run(Task(source="tool_func = str"))
        if outcome.failure:
            raise OutgrowError(f"The sandbox does not work: {outcome.text}")

    def check_staging(self) -> None:
        """Raise OutgrowError, with the cause, unless changes to this workspace can be staged."""
        stage = Stage(self.policy.home)
        try:
            outcome = self.run(Task(source="tool_func = str", write=True), stage=stage)
        finally:
            stage.discard()
        if outcome.failure:
            raise OutgrowError(f"An overlay cannot be attached: {outcome.printed or outcome.text}")

    def warm(self) -> None:
        self._in_background("tools", lambda: self._executor().warm(self.attachments))

    def warm_tests(self) -> None:
        self._in_background("tests", lambda: self._executor().warm_tests())

    def close(self) -> None:
        """End the workers. A later call starts afresh."""
        if self._warming:
            self._executor().close()
            for thread in list(self._warming.values()):
                thread.join()
        with self._lock:
            executor, self._started, self._warming = self._started, None, {}
        if executor:
            executor.close()
        await_removals()

    def _executor(self, after: str = "") -> "Executor":
        if thread := self._warming.get(after):
            thread.join()
        with self._lock:
            if not self._started:
                from outgrow.sandbox.executor import Executor

                self._started = Executor(self.policy)
            return self._started

    def _in_background(self, name: str, work: Callable[[], None]) -> None:
        def quietly() -> None:
            with suppress(OutgrowError, OSError):  # the call that needs the worker will meet the same error
                work()

        with self._lock:
            if name not in self._warming:
                thread = threading.Thread(target=quietly, name=f"warm {name}", daemon=True)
                thread.start()
                self._warming[name] = thread
