"""Makes and removes jobs, on the user's word. `schedule` is a built-in tool."""

import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from outgrow import limits
from outgrow.errors import Halt, OutgrowError
from outgrow.events import Notice
from outgrow.jobs.store import Job, JobStore
from outgrow.keys import Keys
from outgrow.library import needs
from outgrow.library.tool import BadArguments, Call, Tool
from outgrow.literals import as_json, spelled_call
from outgrow.questions import Question
from outgrow.text import encodable
from outgrow.tools.result import ToolFailure, declined, refuse_masks
from outgrow.tools.run import Run
from outgrow.tools.toolbox import Listed, Toolbox
from outgrow.workspace.undo import UndoJournal

_PLAIN_BUILT_INS = ("list_files", "read_file", "search_files", "fetch_url", "ping")
_GRANTABLE = ("write", "read", "network", "secret", "mcp")


class Scheduler:
    """The modules for times and timers load late: most requests make no job."""

    def __init__(self, store: JobStore, toolbox: Toolbox, keys: Keys) -> None:
        self.store = store
        self._toolbox = toolbox
        self._keys = keys
        self._folder = toolbox.access.workspace

    def schedule(
        self,
        run: Run,
        name: str,
        tool: str,
        arguments: dict,  # type: ignore[type-arg]
        when: str,
        tell_unchanged: bool = False,
    ) -> str:
        """run a learned tool at "Mon..Fri 8:00", "*-*-1 9:00", "*-*~1" (last day); told if changed, or if
        tell_unchanged. With a model: tool="", arguments={"request":…}"""
        refuse_masks(self._keys.labels_in(str(arguments)))
        try:
            if not tool:
                return self._for_cron(run, arguments, when)
            job = self.planned(run, name, Call(tool, (), arguments), when, tell_unchanged)
            run.check_real("make a job")
            if not run.user:
                wish = f"The agent would make a job of {tool}, which only you can approve."
                raise Halt("human_handoff", f"{wish} To make it: {self._command_for(job)}")
            self._approve(run, job)
            left_to_do = self.keep(job)
        except OutgrowError as error:
            raise ToolFailure(str(error)) from None
        if left_to_do:
            run.emit(Notice(left_to_do))
        seen = left_to_do and f"The user has already been shown this: {left_to_do}"
        return "\n".join(filter(None, [job_summary(job), seen]))

    def add(
        self,
        run: Run,
        name: str,
        call: Call,
        when: str,
        allowed: Iterable[str],
        *,
        tell_unchanged: bool = False,
    ) -> str:
        """The user's own command: only what neither it nor an earlier grant allows is asked about."""
        given = [needs.anchored(need, self._folder) for need in allowed]
        if refused := [needs.flag(need) for need in given if need.partition(":")[0] not in _GRANTABLE]:
            raise OutgrowError(f"A job cannot have {refused[0]}.", f"It can have {', '.join(_GRANTABLE)}.")
        job, before = self.planned(run, name, call, when, tell_unchanged, given), self.store.find(name)
        if lacking := [need for need in job.grants if not (need in given or run.holds(call.name, need))]:
            if not run.user:
                wish = f"The job would {' and '.join(map(needs.in_words, lacking))}."
                raise Halt("human_handoff", f"{wish} {needs.to_allow(lacking)}")
            self._approve(run, job)
        replaced = f"It replaces: {self._command_for(before)}" if before else ""
        return "\n".join(filter(None, [job_summary(job), replaced, self.keep(job)]))

    def planned(
        self, run: Run, name: str, call: Call, when: str, tell_unchanged: bool, given: Sequence[str] = ()
    ) -> Job:
        """A job that could run, with all that it would need."""
        from outgrow.jobs.timers import Timer

        if not (name.isprintable() and name == name.strip() and 0 < len(name) <= limits.JOB_NAME_CHARS):
            hint = f"Use 1 to {limits.JOB_NAME_CHARS} characters that print, with no space at either end."
            raise OutgrowError(f"{name[: 2 * limits.JOB_NAME_CHARS]!r} cannot be a job's name.", hint)
        if encodable(folder := str(self._folder)) != folder:
            raise OutgrowError("This folder's name is not UTF-8.", "Rename it.")
        tool = self._fit_tool(call.name)
        call = Call(tool.name, tuple(as_json(call.args)), as_json(call.kwargs))
        try:
            tool.bind(call.args, call.kwargs)
        except BadArguments as error:
            raise OutgrowError(f"{error}.", f"The signature is {tool.signature}") from None
        wanted = dict.fromkeys([*given, *self._needed(run, tool, call)])
        anywhere_here = self._toolbox.confinement.write
        if needs.written_paths(wanted) and anywhere_here not in (*given, *run.grants.stored(tool.name)):
            wanted.pop(anywhere_here, None)  # those paths are all that it is to change
        job = Job(name, call, folder, tuple(wanted), when.strip(), tell_unchanged)
        if job.when:
            Timer(self.store.home, name).check(job.when)
            for secret in needs.values("secret", job.grants):
                if not self._keys.stored(secret):
                    hint = f"Put it in {self.store.home.env}: a timer does not see your shell's variables."
                    raise OutgrowError(f"The job needs the secret {secret}.", hint)
        return job

    def keep(self, job: Job) -> str:
        """What is left for the user to do. Where its timer fails to start, all is as it was."""
        from outgrow.jobs.timers import Timer

        timer, before = Timer(self.store.home, job.name), self.store.find(job.name)
        timer.remove()
        self.store.put(job)
        try:
            return timer.install(job.when) if job.when else ""
        except OutgrowError:
            timer.remove()
            self.store.put(before) if before else self.store.remove(job.name)
            if before and before.when:
                with suppress(OutgrowError):
                    timer.install(before.when)
            raise

    def remove(self, name: str) -> str:
        from outgrow.jobs.timers import Timer

        job, timer = self.store.get(name), Timer(self.store.home, name)
        in_cron = job.when and not timer.installed
        timer.remove()
        self.store.remove(name)
        said = f"Removed the job {name}, and its log. To make it again: {self._command_for(job)}"
        if UndoJournal(self.store.home, Path(job.folder), name).history():
            undo = in_folder(job.folder, f"outgrow undo {shlex.quote(f'--job={name}')}")
            said += f"\nIts changes to files stay. To take back the last: {undo}"
        return said + "\nIf `crontab -e` has a line for it, take that out." * bool(in_cron)

    def with_failing(self, listed: list[Listed]) -> list[Listed]:
        """The tools for a prompt, among them any that has raised in a job in this folder, marked so."""
        marked = {each.tool.name: each for each in listed}
        for job, fault in self.store.faults():
            if (
                job.folder == str(self._folder)
                and fault.call
                and (tool := self._toolbox.get(fault.call.name))
            ):
                note = f" (It raised in the job {job.name}. If asked, repair_tool mends it from that run.)"
                marked[tool.name] = Listed(
                    replace(tool, description=tool.description + note), tool.line + note
                )
        return list(marked.values())

    def _approve(self, run: Run, job: Job) -> None:
        registry, name = self._toolbox.registry, job.call.name
        verb = "Replace the job of that name with this" if self.store.find(job.name) else "Make this job"
        code = registry.current(name).source if registry.is_learned(name) else ""
        if not run.confirm(
            Question(f"{verb}? It runs with no model, and unasked.", job_summary(job), "text", code)
        ):
            raise declined()

    def _command_for(self, job: Job) -> str:
        call = job.call
        tool = self._toolbox.get(call.name) or Tool(call.name, "", "")
        words = [job.name, call.name, *tool.as_words(call.args, call.kwargs)]
        words += ["--when", job.when] * bool(job.when) + ["--tell-unchanged"] * job.tell_unchanged
        words += ["--allow", ",".join(dict.fromkeys(map(needs.flag, job.grants)))] * bool(job.grants)
        return in_folder(job.folder, f"outgrow jobs add {shlex.join(words)}")

    def _fit_tool(self, name: str) -> Tool:
        if not (tool := self._toolbox.get(name)):
            raise OutgrowError(self._toolbox.not_found(name))
        if not self._toolbox.registry.get(name) and name not in _PLAIN_BUILT_INS:
            hint = "Have a tool built that does the whole job and returns the finished text."
            raise OutgrowError(f"{name} cannot be a job.", hint)
        return tool

    def _needed(self, run: Run, tool: Tool, call: Call) -> list[str]:
        """What it declares or was granted, and what its arguments point at."""
        try:
            declared = self._toolbox.confinement.needs_of(tool.name, tool.uses, tool.needs)
        except ToolFailure as failure:
            raise OutgrowError(str(failure)) from None
        stored = run.grants.stored(tool.name)
        granted = [need for need in stored if need.startswith(("read:", "secret:"))]
        granted += map(needs.writing, needs.written_paths(stored))
        granted += [need for need in run.held(tool.name) if need.startswith("network:")]
        pointed_at = []
        for parameter, value in tool.named(call.args, call.kwargs).items():
            is_address = tool.name in ("fetch_url", "ping") and parameter in ("url", "host")
            if isinstance(value, str) and (is_address or value.startswith(("http://", "https://"))):
                with suppress(OutgrowError):
                    pointed_at.append(needs.normalised(f"network:{value}"))
        return [*declared, *granted, *pointed_at, *[f"mcp:{tool.server}"] * bool(tool.server)]

    def _for_cron(self, run: Run, arguments: dict[str, Any], when: str) -> str:
        from outgrow.jobs.timers import cron_line, outgrow_command

        if not isinstance(request := arguments.get("request"), str) or not request.strip():
            raise ToolFailure(
                'With no tool, give arguments={"request": "what to ask each time"}.', "arguments"
            )
        command = outgrow_command(self.store.home, "run", "--", request)
        line = cron_line(when, ["cd", str(self._folder)], command)
        advice = "It needs a model each time, so no job was made. It runs once `crontab -e` has this line"
        run.emit(Notice(said := f"{advice}, with --allow after `run` for what it may do:\n{line}"))
        return f"The user was told: {said}"


def job_summary(job: Job) -> str:
    from outgrow.jobs.times import Times

    tells = (
        "of every run" if job.tell_unchanged else "of a changed result or a failure, and is otherwise silent"
    )
    facts = {
        "calls": spelled_call(job.call.name, job.call.args, job.call.kwargs),
        "in": job.folder,
        "may": ", ".join(["read that folder", *map(needs.in_words, job.grants)]),
        "when": job.when or f"only by hand: {job_command('run', job.name)}",
        "next": job.when and Times(job.when),
        "tells": job.when and tells,
        "via": job.when and "the desktop or your `notify` command, and your next chat",
    }
    return "\n".join([f"Job {job.name}", *(f"  {label:6}{fact}" for label, fact in facts.items() if fact)])


def job_command(verb: str, name: str) -> str:
    return shlex.join(["outgrow", "jobs", verb, *["--"] * name.startswith("-"), name])


def in_folder(folder: Path | str, command: str) -> str:
    return f"cd {shlex.quote(str(folder))} && {command}"
