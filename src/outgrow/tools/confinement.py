"""Runs code in the sandbox with what it was granted, and nothing else."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from outgrow.events import BuildProgressed
from outgrow.images import image_in
from outgrow.keys import MODEL_KEYS, Keys
from outgrow.library import needs
from outgrow.library.registry import ToolRegistry
from outgrow.library.source import InvalidCode, read_source
from outgrow.library.tool import Call, Tool
from outgrow.paths import Home
from outgrow.questions import Question
from outgrow.sandbox import Outcome, Sandbox, Task, packages, system
from outgrow.sandbox.packages import Installed
from outgrow.tools.applying import Applier, Writer
from outgrow.tools.nesting import NestedCalls
from outgrow.tools.result import ToolFailure, ToolResult, declined
from outgrow.tools.run import Caller, Run
from outgrow.workspace.places import within
from outgrow.workspace.stage import CannotStage, Stage

# Outside the caches of programs and the fixtures of tests.
_ARCHIVE = re.compile(
    r"(?!.*/(?:\.cache|\.npm|pytest-of-\w+)/).*\.(?:zip|tar|tgz|gz|bz2|xz|zst|7z|gpg|bundle)"
)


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
        self.applier = Applier(sandbox.policy, keys)
        self.write = needs.anchored("write", self.workspace)

    def run_learned(self, run: Run, tool: Tool, call: Call) -> ToolResult:
        draft = run.draft
        subject = draft.subject if draft else tool.name
        source = draft.source if draft else read_source(self._registry.path(tool.name))
        declared = self.needs_of(subject, tool.uses, tool.needs)
        grants = [*declared, *run.grants.stored(subject)]
        question = Question("", code=source)
        if needs.values("write", declared) or self.write in grants or needs.written_paths(grants):
            held = run.caller.grants if run.caller else run.held(subject)
            grants += [self.write, *map(needs.writing, needs.written_paths(held))]
        if run.caller:
            grants = [need for need in grants if any(needs.covers(held, need) for held in run.caller.grants)]
        elif not self.obtain(run, subject, self._asked_first(run, subject, declared), question):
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

        def ask(need: str) -> bool:
            return self.obtain(run, subject, [need], question)

        result = self.run(run, task, grants, ask, Writer(subject, source))
        while run.user and not run.caller and (need := self._given_but_unseen(call, result, grants)):
            if not ask(need):
                raise declined()
            result = self.run(run, task, grants := [*grants, need], ask, Writer(subject, source))
        advice = ""
        if result.evidence.exception == "ModuleNotFoundError":
            advice = ". A tool has only the packages that its tool_requires names."
        elif result.needs and not draft and not needs.values("network", result.needs):
            advice = f" The user can give it with: outgrow tools grant {subject} {','.join(result.needs)}"
        return replace(result, text=result.text + advice, fatal=not result.ok)

    def _given_but_unseen(self, call: Call, result: ToolResult, grants: list[str]) -> str:
        """The need to read a path that the tool was given and failed on. No other is worth a question."""
        given = (value for value in (*call.args, *call.kwargs.values()) if isinstance(value, str))
        places = [os.path.normpath(self.workspace / needs.expanded(path)) for path in given if result.needs]
        unseen = [f"read:{path}" for path in needs.values("read", result.needs) if within(path, places)]
        return next((need for need in unseen if need not in grants), "") * result.repeatable

    def _asked_first(self, run: Run, subject: str, declared: list[str]) -> list[str]:
        """Changes are asked about once seen, unless they are sure to be refused after it has sent."""
        is_futile = not (run.user or run.dry_run or needs.values("write", run.held(subject)))
        waits = not (is_futile and needs.values("network", declared))
        return [need for need in declared if need != self.write or not waits]

    def run(
        self,
        run: Run,
        task: Task,
        grants: Collection[str] = (),
        ask: Callable[[str], bool] = lambda need: False,
        writer: Writer | None = None,
    ) -> ToolResult:
        """`ask` decides on a host that is not among the grants. What the call writes is staged.

        Its changes are applied here, unless they are part of a caller's, or a draft's.
        """
        stage = run.caller.stage if run.caller else Stage(self.home)
        if run.caller or not stage or not writer:
            before = stage.fingerprint() if stage and (self.write in grants or task.state) else None
            try:
                result, _ = self._confined(run, task, grants, ask, stage)
            except CannotStage as why:  # its caller has begun, and must not be run again unstaged
                if run.dry_run or self.write in (run.caller.grants if run.caller else grants):
                    raise ToolFailure(str(why), "denied") from None
                return replace(self._confined(run, task, grants, ask, None)[0], repeatable=False)
            if stage and before is not None and not result.ok and stage.fingerprint() != before:
                stage.spoiled = True
            return result
        try:
            result, outcome = self._confined(run, task, grants, ask, stage)
            if result.ok and stage.layers:
                result = self._settled(run, task, stage, result, outcome, writer)
        except CannotStage as why:
            if self.write in grants and not self.applier.may_write_directly(run, writer, why):
                if not writer.is_script:
                    raise ToolFailure(
                        f"Its changes cannot be staged, so it was not run. {why}", "denied"
                    ) from None
                grants = [need for need in grants if not need.startswith("write:")]
            elif run.dry_run or run.draft:
                raise ToolFailure(f"Its state cannot be staged, so it was not run. {why}", "denied") from None
            # Without a stage, only what `write` covers can be offered: nothing checks the rest afterwards.
            offered = (Path(f) for f in self.applier.own_folders() if within(f, [*map(str, task.write_to)]))
            result, _ = self._confined(run, replace(task, write_to=tuple(offered)), grants, ask, None)
            result = replace(
                result, repeatable=result.repeatable and self.write not in grants and not task.state
            )
        except BaseException:
            stage.discard()
            raise
        if not result.staged:
            stage.discard()
        return result

    def _settled(
        self, run: Run, task: Task, stage: Stage, result: ToolResult, outcome: Outcome, writer: Writer
    ) -> ToolResult:
        try:
            if stage.spoiled:
                raise ToolFailure(
                    "Nothing was changed, since a tool that it uses failed half-way through its changes."
                )
            staged = self.applier.collect(stage, result, f"{task.source}{task.args}{task.kwargs}")
            if lost := _lost(task, outcome, staged):
                return _refused_for(lost[0], task, result)
            if run.budget.is_cancelled():
                raise ToolFailure("The call was cancelled.", "limit")
            applied = staged if run.draft else self.applier.apply(run, replace(staged, note=""), writer)
            return applied if run.draft else replace(applied, note=f"{applied.note}\n{result.note}".strip())
        except ToolFailure as failure:
            note = "[That output is of a trial run, whose changes were discarded]" * bool(result.printed)
            note = f"{note}\n{result.note}".strip()
            return replace(result, text=str(failure), failure=failure.kind, value=None, needs=(), note=note)

    def _confined(
        self, run: Run, task: Task, grants: Collection[str], ask: Callable[[str], bool], stage: Stage | None
    ) -> tuple[ToolResult, Outcome]:
        watched = run.only_reading and bool(needs.values("network", grants))

        def may_reach(host: str) -> bool:
            run.check_real(f"connect to {host}")
            allowed = f"network:{host}" in grants or (watched == run.only_reading and ask(f"network:{host}"))
            return allowed and (not run.caller or run.caller.may_reach(host))

        nested = NestedCalls(run, Caller(tuple(grants), may_reach, stage), self._call)

        def places(paths: Iterable[str]) -> tuple[Path, ...]:
            """A grant is for a real path, and does not follow a link that has since taken its place."""
            found = map(Path, dict.fromkeys(paths))
            return tuple(path for path in found if os.path.realpath(path) == str(path) or path in run.shown)

        task = replace(
            task,
            write=self.write in grants,
            write_to=(*task.write_to, *places(needs.written_paths(grants))) * (self.write in grants),
            read=places(needs.values("read", grants)),
            secrets={secret: self._secret(secret) for secret in needs.values("secret", grants)},
            directory=run.caller.directory if run.caller else "",
            only_reading=watched,
            watch=run.watch,
        )
        outcome = self._sandbox.run(task, may_reach, nested.make, stage, run.budget.is_cancelled)
        run.budget.excuse(outcome.suspended)
        return nested.added_to(_result(task, outcome, stage), outcome.inherited), outcome

    def obtain(self, run: Run, subject: str, wanted: Iterable[str], question: Question) -> bool:
        asked = (need for need in wanted if not asked_upstream(need))
        return run.obtain(
            subject, [n for n in asked if not (run.dry_run and n.startswith("network:"))], question
        )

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
        """Install what the tool requires, if the user agrees. The very same set is not asked about twice."""
        if not tool.requires:
            return ()
        for each in self._installed():
            if each.pins and set(each.requires) == set(tool.requires):
                return each.pins
        run.check_real("install packages")
        question = Question("They run only in the sandbox.", code=source, lasting=False)
        if not run.obtain(tool.name, [f"install:{', '.join(tool.requires)}"], question):
            raise declined()
        run.emit(BuildProgressed("installing", f"installing {', '.join(tool.requires)}"))
        with run.budget.paused():
            return packages.install(self.home, tool.requires)

    def packages(self, pins: tuple[str, ...]) -> tuple[Path, ...]:
        return (packages.folder(self.home, pins),) if pins else ()

    def discard_packages(self, pins: tuple[str, ...]) -> None:
        """Unless a tool or the scripts have them."""
        if pins and all(each.pins != pins for each in self._installed()):
            packages.remove(self.home, pins)

    def _installed(self) -> Iterator[Installed]:
        yield packages.for_scripts(self.home)
        manifest = self._registry.manifest
        for entry in map(manifest.get, manifest.names()):
            yield Installed(entry.requires, entry.pins)

    def _secret(self, name: str) -> str:
        if value := self._keys.secret(name):
            return value
        raise ToolFailure(f"The secret {name} is not set. The user can add it to {self.home.env}.", "missing")


def _result(task: Task, outcome: Outcome, stage: Stage | None) -> ToolResult:
    text, printed = outcome.text, outcome.printed
    returned_nothing = not outcome.failure and text in ("", "null") and outcome.value is None
    if returned_nothing and (printed or not task.function):
        text, printed = printed, ""
    notes = {
        "Not kept, being outside the workspace": _promised(task, outcome),
        "The sandbox does not show": outcome.unseen,
        "Hidden from every tool, so only the user can read or replace": _hidden_in(outcome.printed, stage),
    }
    note = "\n".join(f"[{what}: {', '.join(paths[:5])}]" for what, paths in notes.items() if paths)
    if outcome.ended and outcome.failure != "limit":
        note += "\n[What it left running was ended with the call. Only run_on_machine can leave a server up]"
    image = image_in(outcome.picture)
    return ToolResult(
        text,
        outcome.failure,
        outcome.value,
        images=(image,) if image else (),
        printed=printed.strip("\n"),
        needs=outcome.needs or tuple(f"read:{path}" for path in outcome.unseen if task.function),
        note=note.strip(),
        evidence=outcome.evidence,
        is_repr=outcome.is_repr,
        repeatable=not outcome.sent,
    )


def _hidden_in(printed: str, stage: Stage | None) -> list[str]:
    """The hidden files that a program has named. It will have blamed their modes, or local changes."""
    modes = stage.secrets if stage and printed else {}
    names = {path: Path(path).name for path in modes}
    present = [name for name in {*names.values()} if name in printed]  # far quicker than the pattern
    named = {name for name in present if re.search(rf"(?<![\w.]){re.escape(name)}(?!\.?\w)", printed)}
    return sorted(f"{path} (real mode {modes[path]:03o})" for path, name in names.items() if name in named)


def _promised(task: Task, outcome: Outcome) -> list[str]:
    """Scratch files vanish. One that the call names, or names the folder of, may be meant for the user."""
    given = _given(task)
    return [
        path
        for path in outcome.discarded
        if _is_at_home(path)
        or path in given
        or path in outcome.text
        or any(f"{folder}/" in given for folder in Path(path).parents[:-1] if folder != Path("/dev"))
    ]


def _given(task: Task) -> str:
    return needs.with_tildes(f"{task.args}{task.kwargs}{'' if task.function else task.source}")


def _is_at_home(path: str) -> bool:
    """Where people keep things, as against programs."""
    return path.startswith("~/") and not path.startswith("~/.")


def _lost(task: Task, outcome: Outcome, result: ToolResult) -> list[str]:
    """The scratch files that may be all that is left of what it destroyed: moved, copied or packed up."""
    edits = result.staged.edits if result.staged else []
    deleted = {
        change.path for change in result.changes if change.verb == "deletes" and "/.git/" not in change.path
    }
    moved = {edit.after.slot for edit in edits if edit.after}
    gone = {
        (Path(edit.path).name, old.size, old.modified)
        for edit in edits
        if (old := edit.before) and not old.is_folder and old.slot not in moved
    }
    names, versions = {(name, size) for name, size, _ in gone}, {each[1:] for each in gone}
    lost = [
        path
        for path, (size, modified) in outcome.discarded.items()
        if (size, modified) in versions
        or (deleted and ((Path(path).name, size) in names or _ARCHIVE.fullmatch(path)))
    ]
    if lost or not (gone or deleted):
        return lost
    promised = (path for path in _promised(task, outcome) if not path.endswith("/"))
    return [
        path
        for path in promised
        if _is_at_home(path) or (deleted and not _only_names(outcome.contents.get(path), deleted))
    ]


def _only_names(content: bytes | None, deleted: set[str]) -> bool:
    """Whether a scratch file is empty, or is a list of files that has all the deleted ones among them."""
    if not content:
        return content is not None
    lines = set(os.fsdecode(content).split("\0" if b"\0" in content else "\n")) - {""}
    for start in Path(min(deleted)).parents:
        listed = {os.path.normpath(start / line) for line in lines}
        named = listed & deleted
        if all(within(path, named) for path in deleted) and all(map(os.path.lexists, listed)):
            return True
    return False


def _refused_for(lost: str, task: Task, result: ToolResult) -> ToolResult:
    folder = Path(lost).parent
    # No grant can serve a folder that has a new name each time.
    is_fixed = lost.startswith("~") or folder.is_dir() or folder.name in _given(task)
    wanted = (f"write:{folder}",) * is_fixed
    remedy = (
        f"It needs the grant {wanted[0]}" if wanted else "Put it in a lasting place, or else delete it too"
    )
    text = f"Nothing was changed: {lost} is outside the workspace, and would have been lost. {remedy}."
    return replace(result, text=text, failure="denied", value=None, needs=wanted)


def in_guest() -> bool:
    return os.environ.get("OUTGROW_NETWORK_GATE") == "upstream"


def asked_upstream(need: str) -> bool:
    """In the VM the host's proxy asks about hosts, so that the user is not asked twice."""
    if not in_guest():
        return False
    from outgrow.network import hosts

    # The guest's own loopback, where the relay listens, never passes that proxy.
    return any(not hosts.is_local(host) for host in needs.values("network", [need]))
