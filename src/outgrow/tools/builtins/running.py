"""run_python and run_bash: one-off code, in the sandbox."""

import ast
import errno
import itertools
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from outgrow import limits
from outgrow.errors import OutgrowError
from outgrow.events import BuildProgressed
from outgrow.library import imports, needs
from outgrow.library.source import InvalidCode, parse_python
from outgrow.questions import Question
from outgrow.sandbox import Task, packages, system
from outgrow.sandbox.programs import program
from outgrow.tools.applying import Writer
from outgrow.tools.confinement import Confinement, asked_upstream
from outgrow.tools.result import ToolFailure, ToolResult, declined
from outgrow.tools.run import Run
from outgrow.workspace import git, git_settings

_OUTSIDE = re.compile(r"(?<![^\s'\"=<(])(?:/[\w.]|~/|\.\.(?![^/\s;|&)]))[^\s'\";|&<>()*?]*")
# Within quotes and in =~, a lone ~ is an operator.
_HOME = re.compile(r"""'[^'\n]*'|(?:(?<![^\s(])|(?<=\w=))(~)(?![^\s;|&)])|(\$\{?HOME\b)[}"]*+(?!/)""")
_INSIDE = re.compile(r"(?<![^\s'\"=<(])(?:\./)?([\w-][\w.-]{0,60}+)(?![\w.-])[^\s'\";|&<>()*?]*")
_MAY_RUN_GIT = re.compile(r"\b(?:git|make|just|npm|yarn|pre-commit)\b|\.sh\b")
_MENTIONS = 100


class RunningTools:
    def __init__(self, confinement: Confinement) -> None:
        self._confinement = confinement
        self._workspace = confinement.workspace
        self._shell, self._write = (needs.anchored(need, self._workspace) for need in ("shell", "write"))

    def run_python(self, run: Run, code: str, requires: list[str] = []) -> ToolResult:  # noqa: B006
        """gives what it printed, or its last expression"""
        try:
            module = parse_python(code)
        except InvalidCode as error:
            return ToolResult(f"SyntaxError: {error}", "raised", fatal=True)
        uses = () if self._is_local("tools") else imports.tools_used(module)
        known = [
            name for imported, name in imports.well_known(module).items() if not self._is_local(imported)
        ]
        task = Task(
            source=code,
            function="",
            timeout=run.budget.clamp(limits.SCRIPT_TIME),
            packages=self._confinement.packages(self._pins(run, packages.merged(known, requires), code)),
            uses=uses,
            environment={"COLUMNS": "1000"},  # in a narrow terminal pandas would leave columns out
        )
        if run.shown and task.packages:  # a skill's script, which it starts, needs them too
            task = replace(task, environment={"PYTHONPATH": ":".join(map(os.path.realpath, task.packages))})
        constants = [str(node.value) for node in ast.walk(module) if isinstance(node, ast.Constant)]
        paths = [
            text for text in constants if _OUTSIDE.match(text) and text.strip("./") and text.isprintable()
        ]
        named = [path for text in paths[:_MENTIONS] for path in self._paths_in(text)]
        named += [Path.home()] * (".home()" in code)
        task = replace(task, mentions=_real(named))  # an empty glob raises nothing
        wanted = [
            *self._confinement.needs_of("run_python", uses),
            *self._confinement.secrets_named(run, "run_python", " ".join(constants)),
        ]
        result = self._run_script(run, task, wanted, "run_python", code)
        if result.evidence.exception == "ModuleNotFoundError":
            result = replace(result, text=f'{result.text}. Name its package: run_python(requires=["…"])')
        return replace(result, fatal=not result.ok)

    def run_bash(self, run: Run, command: str, timeout: float = limits.COMMAND_TIME) -> ToolResult:
        """run a shell command"""
        if not 0 < timeout <= limits.TOOL_TIME_MAX:
            raise ToolFailure(f"timeout must be above 0 and at most {limits.TOOL_TIME_MAX}.", "arguments")
        variables = " ".join(re.findall(r"\$\{?(\w+)", command))
        wanted = self._confinement.secrets_named(run, "run_bash", variables)
        names_home = any(map(any, _HOME.findall(command)))
        task = Task(
            source=program("run_bash"),
            args=(command,),
            timeout=run.budget.clamp(timeout),
            mentions=_real(self._paths_in(needs.with_tildes(command)) + [Path.home()] * names_home),
        )
        if _MAY_RUN_GIT.search(command):
            workspace = str(self._workspace)
            settings = git_settings.passed_on(system.program("git", workspace), workspace)
            task = replace(task, environment={"OUTGROW_GIT": json.dumps(settings)})
        if re.search(r"(?<![\w.-])git\s", command):
            # Git takes what it cannot see of its working tree as deleted.
            top = git.enclosing(str(self._workspace))
            wanted += [f"read:{top}"] * bool(top)
            folders = (top, git.shared_folder(top or str(self._workspace)))
            task = replace(task, write_to=tuple(map(Path, filter(None, folders))))
        result = self._run_script(run, task, wanted, "run_bash", command)
        ending = f"exit code {result.value}" if result.ok else result.text
        return ToolResult(
            "\n".join(filter(None, [ending, result.printed])),
            result.failure or ("failed" if result.value else ""),
            changes=result.changes,
            note=result.note,
        )

    def _run_script(self, run: Run, task: Task, wanted: list[str], subject: str, code: str) -> ToolResult:
        """With nothing granted at first. Where it meets a wall, having changed nothing, it is asked about."""

        def ask(*more: str) -> bool:
            asked = [need for need in more if not asked_upstream(need) and need != self._write]
            asked = [need for need in asked if not (run.dry_run and need.startswith("network:"))]
            question = Question("", code, "bash" if task.function else "python")
            return not asked or run.obtain(subject, [*asked, self._shell], question, named=asked)

        held = run.held(subject) if run.holds(subject, self._shell) else [f"read:{p}" for p in run.shown]
        grants = [self._write, *held]
        if not ask(*wanted):
            raise declined()
        while True:
            grants += wanted
            result = self._confinement.run(run, task, grants, ask, Writer(subject, code, is_script=True))
            walls = (need for need in result.needs if not need.startswith("network:"))
            wanted = [needs.anchored(need, self._workspace) for need in walls]
            if set(wanted) <= set(grants) or not result.repeatable or result.failure == "declined":
                return result
            if result.ok and not (run.user and self._missed(result, wanted)):
                return result
            if not ask(*wanted):
                if result.ok:
                    return result
                raise declined()

    def _paths_in(self, code: str) -> list[Path]:
        """The words that may lead out of the workspace, also through a link in it."""
        words = itertools.islice(_INSIDE.finditer(code), _MENTIONS)
        linked = [word[0] for word in words if (self._workspace / word[1]).is_symlink()]
        named = (*_OUTSIDE.findall(code), *linked)[:_MENTIONS]
        return [self._workspace / needs.expanded(word) for word in named]

    def _missed(self, result: ToolResult, wanted: list[str]) -> bool:
        """Whether a command that names paths outside went wrong without them, or saw only a part of one."""
        is_above = any(map(self._workspace.is_relative_to, needs.values("read", wanted)))
        return bool(result.value) or is_above or os.strerror(errno.ENOENT) in result.printed

    def _pins(self, run: Run, requires: Sequence[str], code: str) -> tuple[str, ...]:
        """Scripts share one set of packages, so each is asked about once."""
        if not requires:
            return ()
        home = self._confinement.home
        before = packages.for_scripts(home)
        if not (new := [each for each in requires if not before.has(each)]):
            return before.pins
        run.check_real("install packages")
        question = Question("They run only in the sandbox.", code=code, lasting=False)
        try:
            packages.check(new)
            if not run.obtain("run_python", [f"install:{', '.join(new)}"], question):
                raise declined()
            run.emit(BuildProgressed("installing", f"installing {', '.join(new)}"))
            with run.budget.paused():
                pins = packages.install_for_scripts(home, new)
        except OutgrowError as error:
            raise ToolFailure(str(error), "missing") from None
        self._confinement.discard_packages(before.pins)
        return pins

    def _is_local(self, name: str) -> bool:
        return any((self._workspace / path).is_file() for path in (f"{name}.py", f"{name}/__init__.py"))


def _real(paths: Sequence[Path]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(os.path.realpath, paths[:_MENTIONS])))
