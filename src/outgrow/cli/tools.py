"""outgrow tools: inspect, run and share the library."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from outgrow.cli.session import Session, agent_options, allow_option, dry_run_option, pass_session
from outgrow.errors import OutgrowError
from outgrow.text import counted, diff, one_line

if TYPE_CHECKING:
    from outgrow.library.tool import Call, Tool
    from outgrow.tools.skills import Skill


def tool_names(context: click.Context, parameter: click.Parameter, prefix: str) -> list[str]:
    with suppress(OutgrowError):
        names = context.ensure_object(Session).agent.toolbox.names()
        return sorted(name for name in names if name.startswith(prefix))
    return []


name_argument = click.argument("name", shell_complete=tool_names)


@click.group(invoke_without_command=True)
@click.pass_context
def tools(context: click.Context) -> None:
    """Inspect, run and share the library. Needs no key."""
    if not context.invoked_subcommand:
        context.invoke(list_)


@tools.command("list")
@pass_session
def list_(session: Session) -> None:
    """Name the built-in tools, and list the others with version, test state, grants, calls and failures."""
    agent = session.agent
    agent.reload()
    agent.registry.refresh()
    usage = agent.registry.index.usage()
    built_in = agent.toolbox.built_in
    granted = (tool for tool in built_in.values() if agent.grants.stored(tool.name))
    entries = [_entry(session, tool, usage) for tool in (*granted, *agent.registry.index.all())]
    skills = map(_skill_entry, agent.toolbox.skills.all().values())
    session.tell("\n".join([f"Built in: {', '.join(built_in)}", *entries, *skills]))


@tools.command()
@name_argument
@pass_session
def show(session: Session, name: str) -> None:
    """Show a tool, with its code and its tests."""
    registry = session.agent.registry
    if skill := session.agent.toolbox.skills.get(name):
        session.out(f"{_skill_entry(skill)}\n\n{session.agent.call(name).text}")
        return
    session.tell(_entry(session, _known(session, name), registry.index.usage()))
    if registry.is_learned(name):
        current = registry.current(name)
        session.out(f"\n# {registry.path(name)}\n{current.source.rstrip()}", "python")
        if current.tests:
            session.out(f"\n# {registry.tests_path(name)}\n{current.tests.rstrip()}", "python")


@tools.command()
@click.argument("words", nargs=-1, required=True)
@pass_session
def search(session: Session, words: tuple[str, ...]) -> None:
    """Find learned tools, MCP tools and skills by what they do."""
    session.agent.registry.refresh()
    session.tell(session.agent.call("search_tools", " ".join(words)).text)


@tools.command(context_settings={"ignore_unknown_options": True})
@name_argument
@click.argument("arguments", nargs=-1, metavar="[NAME=VALUE]...")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON, with every character exact.")
@dry_run_option
@allow_option
@pass_session
def call(session: Session, name: str, arguments: tuple[str, ...], as_json: bool) -> None:
    """Run a tool, and print only its result."""
    made = call_from_words(session, name, arguments)
    seen = session.agent.call(name, *made.args, **made.kwargs)
    if seen.failure == "arguments":
        raise click.UsageError(seen.text)
    if not seen.ok:
        repairable = seen.is_fault and session.agent.registry.is_learned(name)
        hint = f"\nIf that input should work: outgrow build --repair {name}" if repairable else ""
        raise OutgrowError(f"{name} failed: {seen.text}{hint}\n{seen.note}")
    if beside := "\n".join(filter(None, [seen.printed, "" if session.agent.dry_run else seen.note])):
        session.screen.line(beside, "dim")
    if as_json:
        session.out_json(seen.text if seen.value is None else seen.value)
    else:
        session.out(seen.text.removesuffix("\n"))


@tools.command()
@click.argument("names", nargs=-1, shell_complete=tool_names)
@agent_options
@pass_session
def test(session: Session, names: tuple[str, ...]) -> int:
    """Rerun tests: of these tools, or of all. A tool that has none gets them written, which needs a model."""
    failed = False
    for name in names or [tool.name for tool in session.agent.registry.learned()]:
        verdict = session.agent.workshop.test(session.agent.begin(), name)
        session.tell(verdict.text)
        failed = failed or not verdict.tool
    return int(failed)


@tools.command()
@name_argument
@pass_session
def history(session: Session, name: str) -> None:
    """Show every version of a tool, with diffs."""
    registry = session.agent.registry
    versions = registry.history.versions(name)
    if (registry.is_learned(name) or not versions) and not (current := registry.current(name)).number:
        versions.append(current)
    for number, (before, version) in enumerate(zip([None, *versions], versions, strict=False), start=1):
        state = "tested" if version.tested else "untested"
        session.tell(
            f"Version {number}, {version.created}, by the {version.author}, {state}: {version.reason}"
        )
        if changes := diff(before.source if before else "", version.source, f"{name}.py"):
            session.out(changes + "\n", "diff")


@tools.command()
@name_argument
@pass_session
def undo(session: Session, name: str) -> None:
    """Go back one version, or bring a removed tool back."""
    version = session.agent.workshop.undo(name)
    removed = f"{name} had no earlier version, so it is removed. `outgrow tools undo {name}` brings it back."
    session.tell(f"{name} is as it was in version {version.number}." if version else removed)
    _mention_jobs(session, name, "The next run uses this version.")


@tools.command()
@name_argument
@pass_session
def remove(session: Session, name: str) -> None:
    """Remove a tool and its grants."""
    if skill := session.agent.toolbox.skills.get(name):
        raise OutgrowError(
            f"{name} is a skill, of which no history is kept.", f"Delete {skill.folder} yourself."
        )
    session.agent.registry.remove(name)
    session.tell(f"Removed {name}. `outgrow tools undo {name}` brings it back.")


@tools.command()
@name_argument
@click.argument("permissions", nargs=-1)
@pass_session
def grant(session: Session, name: str, permissions: tuple[str, ...]) -> None:
    """Grant permissions, spelled as for --allow; with none named, all that the tool declares."""
    from outgrow.library import needs

    tool = _known(session, name)
    granted = _anchored(session, permissions or tool.needs)
    if not granted:
        raise click.UsageError(f"{name} declares no permissions. Name those to grant.")
    if name not in ("run_bash", "run_python") and needs.values("shell", granted):
        raise click.UsageError("Only run_bash and run_python take the grant shell.")
    session.agent.grants.grant(name, granted)
    session.tell(f"{name} may now {' and '.join(map(needs.in_words, granted))}.")


@tools.command()
@name_argument
@click.argument("permissions", nargs=-1)
@pass_session
def revoke(session: Session, name: str, permissions: tuple[str, ...]) -> None:
    """Take permissions back; with none named, all."""
    _known(session, name)
    held = session.agent.grants
    held.revoke(name, _anchored(session, permissions))
    session.tell(f"{name} now has {', '.join(held.stored(name)) or 'no grants'}.")
    _mention_jobs(session, name, "A job keeps its own grants: `outgrow jobs list` shows them.")


@tools.command()
@name_argument
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), required=False)
@pass_session
def export(session: Session, name: str, folder: Path | None) -> None:
    """Write a tool and its tests as an Agent Skill, inside FOLDER (by default, here)."""
    from outgrow.library import exporting

    version, skill = session.agent.registry.current(name), exporting.skill_name(name)
    target = folder if folder and folder.name == skill else (folder or Path()) / skill
    exporting.export(session.agent.registry, name, target)
    session.out(str(target))
    if version.samples and version.tests:
        session.screen.line(f"Its tests hold samples of your files: {', '.join(version.samples)}", "yellow")


@tools.command("import")
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@allow_option
@pass_session
def import_(session: Session, path: Path) -> int:
    """Take in a skill, a tool file, or a folder of them. Tests are rerun; no grant comes along."""
    from outgrow.workshop.importing import import_from

    failed = False
    for outcome in import_from(
        session.agent.begin(), path, session.agent.toolbox, session.agent.workshop.prover
    ):
        session.tell(outcome.text)
        failed = failed or not outcome.tool
    return int(failed)


def call_from_words(session: Session, name: str, words: tuple[str, ...]) -> "Call":
    from outgrow.library.tool import BadArguments, Call

    try:
        args, kwargs = _known(session, name).from_words(words)
    except BadArguments as error:
        raise click.UsageError(str(error)) from None
    return Call(name, tuple(args), kwargs)


def _mention_jobs(session: Session, name: str, consequence: str) -> None:
    from outgrow.library.registry import named_jobs

    if jobs := session.agent.registry.jobs_needing(name):
        session.tell(f"It is needed by {named_jobs(jobs)}. {consequence}")


def _known(session: Session, name: str) -> "Tool":
    session.agent.reload()
    if tool := session.agent.toolbox.get(name):
        return tool
    raise OutgrowError(session.agent.toolbox.not_found(name))


def _anchored(session: Session, permissions: tuple[str, ...]) -> list[str]:
    from outgrow.library import needs

    return [needs.anchored(need, session.agent.workspace) for need in needs.parse(",".join(permissions))]


def _entry(session: Session, tool: "Tool", usage: dict[str, Any]) -> str:
    agent = session.agent
    if tool.server or tool.name in agent.toolbox.built_in:
        facts = [f"from the MCP server {tool.server}" if tool.server else "built in"]
        grants = agent.grants.stored(tool.name)
    else:
        entry = agent.registry.manifest.get(tool.name)
        facts, grants = (
            [f"version {entry.version}", "tested" if entry.tested else "untested", *entry.pins],
            entry.grants,
        )
    calls, failures = usage.get(tool.name, (0, 0))
    facts += [
        f"grants: {' '.join(grants)}" if grants else "no grants",
        counted(calls, "call"),
        counted(failures, "failure"),
    ]
    return _laid_out(tool, ", ".join(facts))


def _skill_entry(skill: "Skill") -> str:
    whose = "this project's skill" if skill.of_project else "your skill"
    return _laid_out(skill.tool, f"{whose}, in {skill.folder}")


def _laid_out(tool: "Tool", facts: str) -> str:
    return f"{tool.signature}\n    {one_line(tool.description, 200)}\n    {facts}"
