"""Runs code that is not trusted, confined by the kernel. docs/security.md says what that protects."""

from outgrow.sandbox.sandbox import Sandbox
from outgrow.sandbox.tasks import Outcome, Task, TestReport, TestRun, Verdict

__all__ = ["Outcome", "Sandbox", "Task", "TestReport", "TestRun", "Verdict"]
