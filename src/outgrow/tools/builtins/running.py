"""run_python and run_bash: one-off code, in the sandbox."""

import ast
import errno
import os
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from outgrow import limits
from outgrow.errors import OutgrowError
from outgrow.library import imports, needs
from outgrow.library.source import InvalidCode, parse_python
from outgrow.questions import Question
from outgrow.sandbox import Task, packages
from outgrow.sandbox.programs import program
from outgrow.tools.confinement import Confinement, asked_upstream
from outgrow.tools.result import ToolFailure, ToolResult, declined
from outgrow.tools.run import Run

_READ_ONLY = os.strerror(errno.EROFS)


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
        )
        texts = " ".join(str(node.value) for node in ast.walk(module) if isinstance(node, ast.Constant))
        wanted = [
            *self._confinement.needs_of("run_python", uses),
            *self._confinement.secrets_named(run, "run_python", texts),
        ]
        result = self._run_script(run, task, wanted)
        if result.evidence.exception == "ModuleNotFoundError":
            result = replace(result, text=f'{result.text}. Name its package: run_python(requires=["…"])')
        return replace(result, fatal=not result.ok)

    def run_bash(self, run: Run, command: str, timeout: float = limits.COMMAND_TIME) -> ToolResult:
        """run a shell command"""
        if not 0 < timeout <= limits.TOOL_TIME_MAX:
            raise ToolFailure(f"timeout must be above 0 and at most {limits.TOOL_TIME_MAX}.", "arguments")
        grants = list(run.held("run_bash"))
        if self._shell not in grants:
            wanted = [self._shell, self._write] if run.user else [self._shell]
            if not run.obtain("run_bash", wanted, Question(_warning(grants), command, "bash")):
                raise declined()
            grants += wanted
        identity = _git_identity() if "git" in command else {}
        task = Task(
            source=program("run_bash"),
            args=(command,),
            timeout=run.budget.clamp(timeout),
            environment=identity,
        )
        result = self._confinement.run(
            run, task, grants, lambda need: self._confinement.obtain(run, "run_bash", [need], Question(""))
        )
        ending = f"exit code {result.value}" if result.ok else result.text
        unwritable = result.value and self._write not in grants and _READ_ONLY in result.printed
        lines = [
            ending,
            result.printed,
            "Writing in the workspace needs --allow write." if unwritable else "",
        ]
        return ToolResult(
            "\n".join(filter(None, lines)), result.failure or ("failed" if result.value else "")
        )

    def _run_script(self, run: Run, task: Task, wanted: list[str]) -> ToolResult:
        """With nothing granted at first. Where it meets a wall, having changed nothing, it is asked about."""

        def ask(*more: str) -> bool:
            asked = [need for need in more if not asked_upstream(need)]
            warning = "Its changes cannot be undone." if self._write in more else ""
            question = Question(warning, task.source, "python")
            return not asked or run.obtain("run_python", [*asked, self._shell], question, named=asked)

        grants = list(run.held("run_python")) if run.holds("run_python", self._shell) else []
        while True:
            if not ask(*wanted):
                raise declined()
            grants += wanted
            result = self._confinement.run(run, task, grants, ask)
            walls = [*result.needs, *["write"] * (_READ_ONLY in result.text + result.printed and result.ok)]
            wanted = [
                needs.anchored(need, self._workspace) for need in walls if not need.startswith("network:")
            ]
            if set(wanted) <= set(grants) or not result.repeatable:
                return result

    def _pins(self, run: Run, requires: Sequence[str], code: str) -> tuple[str, ...]:
        """Scripts share one set of packages, so each is asked about once."""
        if not requires:
            return ()
        home = self._confinement.home
        before = packages.for_scripts(home)
        if not (new := [each for each in requires if not before.has(each)]):
            return before.pins
        question = Question("Only scripts will see them.", code=code, lasting=False)
        try:
            packages.check(new)
            if not run.obtain("run_python", [f"install:{', '.join(new)}"], question):
                raise declined()
            with run.budget.paused():
                pins = packages.install_for_scripts(home, new)
        except OutgrowError as error:
            raise ToolFailure(str(error), "missing") from None
        self._confinement.discard_packages(before.pins)
        return pins

    def _is_local(self, name: str) -> bool:
        return any((self._workspace / path).is_file() for path in (f"{name}.py", f"{name}/__init__.py"))


def _git_identity() -> dict[str, str]:
    """Who the user is, and no more of ~/.gitconfig, which can hold tokens."""
    import subprocess

    found: dict[str, str] = {}
    for key, variables in (
        ("user.name", ("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME")),
        ("user.email", ("EMAIL",)),
    ):
        with suppress(OSError, subprocess.CalledProcessError):
            value = subprocess.check_output(["git", "config", "--global", "--includes", key], cwd="/")
            found |= dict.fromkeys(variables, os.fsdecode(value).strip())
    return found


def _warning(grants: list[str]) -> str:
    more = [needs.in_words(grant) for grant in grants if grant.startswith(("network:", "read:", "secret:"))]
    reach = f"It may also {', '.join(more)}; any other host" if more else "Any host that it reaches for"
    return f"Its changes cannot be undone. {reach} is asked about first."
