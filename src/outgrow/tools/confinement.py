"""Runs code in the sandbox with what it was granted, and nothing else."""

import os
from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from outgrow.errors import Halt
from outgrow.keys import Keys
from outgrow.library import needs, validation
from outgrow.library.registry import ToolRegistry
from outgrow.library.source import read_source
from outgrow.library.tool import Call, Tool
from outgrow.paths import Home
from outgrow.questions import Question
from outgrow.sandbox import Sandbox, packages
from outgrow.sandbox.tasks import Task
from outgrow.tools.result import ToolFailure, ToolResult, declined
from outgrow.tools.run import Run


class Confinement:
    def __init__(self, home: Home, keys: Keys, registry: ToolRegistry, sandbox: Sandbox) -> None:
        self._home = home
        self._keys = keys
        self._registry = registry
        self._sandbox = sandbox
        self.workspace = sandbox.policy.workspace

    def run_learned(self, run: Run, tool: Tool, call: Call) -> ToolResult:
        source = read_source(self._registry.path(tool.name))
        declared = [needs.anchored(need, self.workspace) for need in tool.needs]
        asked = [need for need in declared if not _asked_upstream(need)]
        if not run.obtain(tool.name, asked, Question("", code=source)):
            raise declined()
        task = Task(
            source=source,
            args=call.args,
            kwargs=call.kwargs,
            timeout=run.budget.clamp(tool.timeout),
            state=self._registry.private_folder(tool.name) if "TOOL_STATE" in source else None,
            packages=self.packages(self.pins_of(run, tool, source)),
        )
        seen = self.run(run, tool.name, task, [*declared, *run.grants.stored(tool.name)])
        if seen.text.startswith("ModuleNotFoundError") and not seen.ok:
            return replace(
                seen, text=f"{seen.text}. A tool has only the packages that its tool_requires names."
            )
        if tool.returns_errors and seen.ok and _reports_an_error(seen):
            return ToolResult(seen.text, "failed")
        return seen

    def run(self, run: Run, name: str, task: Task, grants: Collection[str]) -> ToolResult:
        handoffs: list[Halt] = []
        hosts: list[str] = []

        def may_reach(host: str) -> bool:
            hosts.append(host)
            try:
                return f"network:{host}" in grants or self.may_reach(
                    run, name, f"network:{host}", code=task.source
                )
            except Halt as halt:
                handoffs.append(halt)
                return False

        task = replace(
            task,
            write=needs.anchored("write", self.workspace) in grants,
            read=tuple(map(Path, dict.fromkeys(needs.values("read", grants)))),
            secrets={secret: self._secret(secret) for secret in needs.values("secret", grants)},
        )
        outcome = self._sandbox.run(task, may_reach)
        if handoffs:
            raise handoffs[0]
        text = outcome.text
        if not outcome.failure and text in ("", "null") and outcome.printed:
            text = outcome.printed  # a tool that prints its answer
        if outcome.needs and not needs.values("network", outcome.needs):
            text += f" The user can give it with: outgrow tools grant {name} {','.join(outcome.needs)}"
        # Scratch files vanish. One that the call names may be what the user was promised.
        if promised := [path for path in outcome.discarded if path in f"{task.args}{task.kwargs}{text}"]:
            text += f"\n[Not kept, being outside the workspace: {', '.join(promised)}]"
        return ToolResult(
            text, outcome.failure, outcome.value, repeatable=not (task.write or task.state or hosts)
        )

    def may_reach(self, run: Run, name: str, need: str, *, shown: str = "", code: str = "") -> bool:
        question = Question("", shown, "text", code=code if self._registry.is_learned(name) else "")
        return _asked_upstream(need) or run.obtain(name, [need], question)

    def pins_of(self, run: Run, tool: Tool, source: str) -> tuple[str, ...]:
        """A kept tool's packages, approved anew if it has come to require others."""
        entry = self._registry.manifest.get(tool.name)
        if entry.requires == tool.requires:
            return entry.pins
        pins = self.approved_pins(run, tool, source)
        self._registry.update(tool.name, lambda old: replace(old, requires=tool.requires, pins=pins))
        return pins

    def approved_pins(self, run: Run, tool: Tool, source: str) -> tuple[str, ...]:
        """Install what the tool requires, if the user agrees."""
        if not tool.requires:
            return ()
        question = Question("Only this tool will see them.", code=source, lasting=False)
        if not run.obtain(tool.name, [f"install:{', '.join(tool.requires)}"], question):
            raise declined()
        with run.budget.paused():
            return packages.install(self._home, tool.requires)

    def packages(self, pins: tuple[str, ...]) -> Path | None:
        return packages.folder(self._home, pins) if pins else None

    def _secret(self, name: str) -> str:
        if value := self._keys.secret(name):
            return value
        raise ToolFailure(
            f"The secret {name} is not set. The user can add it to {self._home.env}.", "missing"
        )


def _asked_upstream(need: str) -> bool:
    """In the VM the host's proxy asks about hosts, so that the user is not asked twice."""
    if os.environ.get("OUTGROW_NETWORK_GATE") != "upstream":
        return False
    from outgrow.network import hosts

    # The guest's own loopback, where the relay listens, never passes that proxy.
    return any(not hosts.is_local(host) for host in needs.values("network", [need]))


def _reports_an_error(seen: ToolResult) -> bool:
    if isinstance(seen.value, dict):
        return bool(seen.value.get("error")) or seen.value.get("status") == "error"
    return bool(validation.ERROR_TEXT.match(seen.text))
