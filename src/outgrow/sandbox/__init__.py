"""Runs code that is not trusted, confined by the kernel. docs/security.md says what that protects."""

from outgrow.sandbox.jobs import Job, Outcome, TestReport, Verdict
from outgrow.sandbox.policy import Policy
from outgrow.sandbox.sandbox import Sandbox

__all__ = ["Job", "Outcome", "Policy", "Sandbox", "TestReport", "Verdict"]
