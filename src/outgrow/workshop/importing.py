"""Takes in tools from elsewhere. Their tests are rerun here, and no grant comes with them."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from outgrow import limits
from outgrow.errors import OutgrowError
from outgrow.library import dependencies, validation
from outgrow.library.exporting import SAMPLES, SOURCE, TESTS, USES
from outgrow.library.history import History, Version
from outgrow.library.registry import ToolRegistry
from outgrow.library.skills import CARD
from outgrow.library.source import InvalidCode, read_source
from outgrow.library.tool import Tool
from outgrow.sandbox.tasks import leads_out
from outgrow.text import counted
from outgrow.tools.result import ToolFailure, ToolResult
from outgrow.tools.run import Run
from outgrow.tools.toolbox import Toolbox
from outgrow.workshop.prover import Prover, failure_list, failures_in
from outgrow.workshop.skill_import import import_skill


def import_from(run: Run, path: Path, toolbox: Toolbox, prover: Prover) -> Iterator[ToolResult]:
    """From a skill, a tool file, a folder of either, or a home. One failure does not stop the rest."""
    path = path.parent if path.name == CARD else path
    library = path / "tools" if (path / "tools").is_dir() else path
    single = path.is_file() or (path / CARD).is_file()
    cards = (card for within in ("", "skills/") for card in sorted(path.glob(f"{within}[!.]*/{CARD}")))
    found = [path] if single else [*sorted(library.glob("[!._]*.py")), *(card.parent for card in cards)]
    if not found:
        raise OutgrowError(
            f"{path} holds no tool or skill.", "Name a tool file, a skill folder or a library."
        )
    for each in found:
        try:
            if each.is_dir() and not _is_export(each):
                yield import_skill(each, toolbox)
                continue
            version, beside = (_skill(each), each / USES) if each.is_dir() else (_file(each), each.parent)
            for used in _used(version, beside, toolbox.registry):
                yield _admitted(run, used, toolbox, prover)
            yield _admitted(run, version, toolbox, prover)
        except (InvalidCode, ToolFailure, OutgrowError) as error:
            yield ToolResult(f"{each} is not imported: {error}", "refused")


def _used(version: Version, folder: Path, registry: ToolRegistry) -> list[Version]:
    """The tools that come along with it, and that the library lacks."""
    along: dict[str, Version] = {}

    def find(name: str) -> Tool | None:
        if not (path := folder / f"{name}.py").is_file() or not _within(path, folder):
            return registry.get(name)
        theirs = _file(path)
        if not registry.get(name):
            along[name] = theirs
        elif registry.current(name).source != theirs.source:
            raise InvalidCode(f"it uses {name}, and the library has another tool of that name")
        return validation.read_tool(theirs.source)

    tool = validation.read_tool(version.source)
    return [
        along[each.name] for each in dependencies.used_by([tool.name], tool.uses, find) if each.name in along
    ]


def _admitted(run: Run, version: Version, toolbox: Toolbox, prover: Prover) -> ToolResult:
    tool, registry = validation.read_tool(version.source), toolbox.registry
    for name in (name for name in registry.index.origins() if re.fullmatch(rf"{tool.name}(_\d+)?", name)):
        renamed = validation.declaring(version.source, "tool_name", name)
        if registry.is_learned(name) and registry.current(name).source in (version.source, renamed):
            return ToolResult(f"{name} is in the library already.", tools=(tool,))
    if any(map(leads_out, version.samples)):
        raise InvalidCode("the name of one of its samples leads out of the workspace")
    version = replace(version, author="user", reason="imported", tested=bool(version.tests))
    version = replace(version, pins=toolbox.confinement.approved_pins(run, tool, version.source))
    try:
        proof, kept = _proof(version, prover), registry.add(version)
    finally:
        toolbox.confinement.discard_packages(version.pins)
    return ToolResult(
        f"Imported {tool.name}{f' as {kept.name}' if kept.name != tool.name else ''}: {proof}.", tools=(kept,)
    )


def _proof(version: Version, prover: Prover) -> str:
    if not version.tests:
        return "it has no tests, and is marked untested"
    report = prover.run(version)
    if failures := failures_in(report):
        raise InvalidCode(f"it fails its tests.\n{failure_list(failures)}")
    prover.check_telling(version)
    return f"it passes {counted(len(report.verdicts), 'test')}"


def _is_export(folder: Path) -> bool:
    """Any skill may have a script of that name."""
    return (
        (folder / SOURCE).is_file()
        and b"tool_name" in (folder / SOURCE).read_bytes()
        and (folder / "scripts/run.py").is_file()
    )


def _skill(folder: Path) -> Version:
    samples = [path for path in (folder / SAMPLES).rglob("*") if path.is_file() and _within(path, folder)]
    if sum(path.stat().st_size for path in samples) > limits.TOOL_SOURCE_SIZE:
        raise InvalidCode(f"its samples are larger than the limit of {limits.TOOL_SOURCE_SIZE:,} bytes")
    contents = {str(path.relative_to(folder / SAMPLES)): path.read_bytes() for path in samples}
    return Version(
        source=read_source(folder / SOURCE), tests=_tests(folder / TESTS, folder), samples=contents
    )


def _file(path: Path) -> Version:
    source = read_source(path)
    name = validation.read_tool(source).name
    known = History(path.parent / "history").versions(name)
    tests = _tests(path.parent / "tests" / f"test_{name}.py", path.parent)
    return Version(source=source, tests=tests, samples=known[-1].samples if known else {})


def _tests(path: Path, folder: Path) -> str:
    return read_source(path) if path.is_file() and _within(path, folder) else ""


def _within(path: Path, folder: Path) -> bool:
    """A link in a stranger's folder could otherwise bring one of the user's own files into the sandbox."""
    return path.resolve().is_relative_to(folder.resolve())
