"""Runs code in the sandbox with what it was granted, and nothing else."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from outgrow import limits
from outgrow.images import image_in
from outgrow.keys import MODEL_KEYS, Keys
from outgrow.library import needs
from outgrow.library.registry import ToolRegistry
from outgrow.library.source import InvalidCode, read_source
from outgrow.library.tool import Call, Tool
from outgrow.paths import Home
from outgrow.questions import Question
from outgrow.sandbox import Outcome, Sandbox, Task, packages, system
from outgrow.tools.result import ToolFailure, ToolResult, declined
from outgrow.tools.run import Caller, Run


class Confinement:
    """`call` is the toolbox's: a tool that is imported is called like any other."""

    def __init__(
        self,
        home: Home,
        keys: Keys,
        registry: ToolRegistry,
        sandbox: Sandbox,
        call: Callable[[Run, Call], ToolResult],
    ) -> None:
        self.home = home
        self.workspace = sandbox.policy.workspace
        self._keys = keys
        self._registry = registry
        self._sandbox = sandbox
        self._call = call

    def run_learned(self, run: Run, tool: Tool, call: Call) -> ToolResult:
        draft = run.draft
        subject = draft.subject if draft else tool.name
        source = draft.source if draft else read_source(self._registry.path(tool.name))
        declared = self.needs_of(subject, tool.uses, tool.needs)
        grants = [*declared, *run.grants.stored(subject)]
        question = Question("", code=source)
        if run.caller:
            grants = [need for need in grants if any(needs.covers(held, need) for held in run.caller.grants)]
        elif not self.obtain(run, subject, declared, question):
            raise declined()
        task = Task(
            source=source,
            args=call.args,
            kwargs=call.kwargs,
            timeout=run.budget.clamp(tool.timeout),
            state=self._registry.private_folder(tool.name) if tool.keeps_state else None,
            packages=self.packages(draft.pins if draft else self.pins_of(run, tool, source)),
            uses=tool.uses,
        )
        result = self.run(run, task, grants, lambda need: self.obtain(run, subject, [need], question))
        advice = ""
        if result.evidence.exception == "ModuleNotFoundError":
            advice = ". A tool has only the packages that its tool_requires names."
        elif result.needs and not draft and not needs.values("network", result.needs):
            advice = f" The user can give it with: outgrow tools grant {subject} {','.join(result.needs)}"
        return replace(result, text=result.text + advice, fatal=not result.ok)

    def run(
        self,
        run: Run,
        task: Task,
        grants: Collection[str] = (),
        ask: Callable[[str], bool] = lambda need: False,
    ) -> ToolResult:
        """`ask` decides on a host that is not among the grants."""
        watched = run.only_reading and bool(needs.values("network", grants))
        nested: list[ToolResult] = []

        def may_reach(host: str) -> bool:
            allowed = f"network:{host}" in grants or (watched == run.only_reading and ask(f"network:{host}"))
            return allowed and (not run.caller or run.caller.may_reach(host))

        inner = replace(run, caller=Caller(tuple(grants), may_reach), draft=None)

        def call_tool(tool: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
            run.budget.check("seconds")
            if len(nested) == limits.NESTED_CALLS:
                return None, ("limit", "RuntimeError", f"One call may make {limits.NESTED_CALLS:,} others.")
            result = self._call(inner, Call(tool, tuple(args), kwargs))
            nested.append(ToolResult("", repeatable=result.repeatable))
            if result.ok:
                return result.text if result.value is None else result.value, None
            return None, (result.failure, result.evidence.exception, f"{tool} failed: {result.text}")

        task = replace(
            task,
            write=needs.anchored("write", self.workspace) in grants,
            read=tuple(map(Path, dict.fromkeys(needs.values("read", grants)))),
            secrets={secret: self._secret(secret) for secret in needs.values("secret", grants)},
            only_reading=watched,
        )
        outcome = self._sandbox.run(task, may_reach, call_tool)
        effects = task.write or task.state or outcome.sent or not all(each.repeatable for each in nested)
        return replace(_result(task, outcome), repeatable=not effects)

    def obtain(self, run: Run, subject: str, wanted: Iterable[str], question: Question) -> bool:
        return run.obtain(subject, [need for need in wanted if not asked_upstream(need)], question)

    def needs_of(self, name: str, uses: Sequence[str], own: Sequence[str] = ()) -> list[str]:
        """Importing a tool declares its needs."""
        try:
            theirs = [need for tool in self._registry.used_by(name, uses) for need in tool.needs]
        except InvalidCode as error:
            raise ToolFailure(f"{error}.", "unknown") from None
        return [needs.anchored(need, self.workspace) for need in dict.fromkeys([*own, *theirs])]

    def secrets_named(self, run: Run, subject: str, text: str) -> list[str]:
        """As needs: the variables in the text that are set, and that a sandbox does not have anyway."""
        offered = {*self._keys.names(), *needs.values("secret", run.held(subject))}
        words = dict.fromkeys(re.findall(r"[A-Za-z_]\w*", text, re.ASCII))
        found = (w for w in words if w in offered or (w.isupper() and "_" in w and self._keys.is_set(w)))
        return [f"secret:{name}" for name in found if name not in (*MODEL_KEYS, *system.environment())]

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
            return packages.install(self.home, tool.requires)

    def packages(self, pins: tuple[str, ...]) -> tuple[Path, ...]:
        return (packages.folder(self.home, pins),) if pins else ()

    def discard_packages(self, pins: tuple[str, ...]) -> None:
        """Unless a tool or the scripts have them."""
        manifest = self._registry.manifest
        in_use = (
            packages.for_scripts(self.home).pins,
            *(manifest.get(name).pins for name in manifest.names()),
        )
        if pins and pins not in in_use:
            packages.remove(self.home, pins)

    def _secret(self, name: str) -> str:
        if value := self._keys.secret(name):
            return value
        raise ToolFailure(f"The secret {name} is not set. The user can add it to {self.home.env}.", "missing")


def _result(task: Task, outcome: Outcome) -> ToolResult:
    text, printed = outcome.text, outcome.printed
    returned_nothing = not outcome.failure and text in ("", "null") and outcome.value is None
    if returned_nothing and (printed or not task.function):
        text, printed = printed, ""
    # Scratch files vanish. One that the call names may be what the user was promised.
    named = f"{task.args}{task.kwargs}{text}{'' if task.function else task.source}"
    if promised := [path for path in outcome.discarded if path in named]:
        printed += f"\n[Not kept, being outside the workspace: {', '.join(promised)}]"
    image = image_in(outcome.picture)
    return ToolResult(
        text,
        outcome.failure,
        outcome.value,
        images=(image,) if image else (),
        printed=printed.strip("\n"),
        needs=outcome.needs,
        evidence=outcome.evidence,
    )


def asked_upstream(need: str) -> bool:
    """In the VM the host's proxy asks about hosts, so that the user is not asked twice."""
    if os.environ.get("OUTGROW_NETWORK_GATE") != "upstream":
        return False
    from outgrow.network import hosts

    # The guest's own loopback, where the relay listens, never passes that proxy.
    return any(not hosts.is_local(host) for host in needs.values("network", [need]))
