"""Runs a kept tool's tests, writing them first if it has none, and records the verdict."""

from msgspec.structs import replace

from outgrow.library.history import Version
from outgrow.library.source import InvalidCode
from outgrow.library.tool import Tool
from outgrow.text import counted
from outgrow.tools.result import ToolResult
from outgrow.workshop import tester
from outgrow.workshop.admission import Bench
from outgrow.workshop.brief import Brief
from outgrow.workshop.prover import described
from outgrow.workshop.trial import NoUsableTests


def retest(bench: Bench, tool: Tool, current: Version) -> ToolResult:
    registry, name = bench.toolbox.registry, tool.name
    trial = bench.trial(Brief("", tool.description), tool, current)
    try:
        if current.tests:
            bench.prover.check_telling(tool, current)
            failures = trial.failures(current.source, current.pins)
        else:
            trial.write_tests(tester.NEW)
            failures = trial.judge(current.source, current.pins)
    except (NoUsableTests, InvalidCode) as error:
        registry.update(name, lambda entry: replace(entry, tested=False))
        return ToolResult(f"{name} is not proven: {error}.")
    if current.tests and current.number:
        registry.update(name, lambda entry: replace(entry, tested=not failures))
    else:
        reason = current.reason if current.tests else "tests written"
        registry.revise(name, replace(trial.basis, tested=not failures, reason=reason), current.source)
    if failures:
        return ToolResult(f"{name} fails {counted(len(failures), 'test')}:\n{described(failures)}")
    return ToolResult(f"{name} passes {counted(trial.passed, 'test')}.", tools=(tool,))
