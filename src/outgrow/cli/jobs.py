"""outgrow jobs: saved calls that need no model."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from outgrow.cli.session import EXIT_CODES, Session, pass_session
from outgrow.cli.tools import call_from_words, tool_names
from outgrow.errors import OutgrowError
from outgrow.paths import Home
from outgrow.text import counted, one_line

if TYPE_CHECKING:
    from outgrow.jobs.log import JobLog
    from outgrow.jobs.store import JobStore


def _store() -> "JobStore":
    from outgrow.jobs.store import JobStore

    return JobStore(Home())


def job_names(context: click.Context, parameter: click.Parameter, prefix: str) -> list[str]:
    with suppress(OutgrowError):
        return [job.name for job in _store().all() if job.name.startswith(prefix)]
    return []


name_argument = click.argument("name", shell_complete=job_names)


@click.group(invoke_without_command=True)
@click.pass_context
def jobs(context: click.Context) -> None:
    """Run tools on a timer, with no model. Needs no key."""
    if not context.invoked_subcommand:
        context.invoke(list_)


@jobs.command(context_settings={"ignore_unknown_options": True})
@click.argument("name")
@click.argument("tool", shell_complete=tool_names)
@click.argument("arguments", nargs=-1, metavar="[NAME=VALUE]...")
@click.option(
    "--when", metavar="SPEC", default="", help='Such as "Mon 08:00" or daily. With none, only by hand.'
)
@click.option("--tell-unchanged", is_flag=True, help="Tell of every run, and not only of a changed result.")
@click.option("--allow", metavar="LIST", multiple=True, help="What it may do beyond reading this folder.")
@pass_session
def add(
    session: Session,
    name: str,
    tool: str,
    arguments: tuple[str, ...],
    when: str,
    tell_unchanged: bool,
    allow: tuple[str, ...],
) -> int:
    """Make a job in this folder, or replace the one of that name."""
    from outgrow.library import needs
    from outgrow.tools.result import ToolFailure

    agent, call = session.agent, call_from_words(session, tool, arguments)
    allowed = needs.parse(",".join(allow))
    try:
        session.out(agent.jobs.add(agent.begin(), name, call, when, allowed, tell_unchanged=tell_unchanged))
    except ToolFailure:
        session.out("No job was made.")
        return 1
    return 0


@jobs.command("list")
@pass_session
def list_(session: Session) -> None:
    """List the jobs, each with its next times and its last run."""
    from outgrow.jobs.log import JobLog
    from outgrow.jobs.scheduler import job_summary
    from outgrow.jobs.timers import Timer

    store = _store()
    for job in (found := store.all()):
        lines, log = [job_summary(job)], JobLog(store, job.name)
        if job.when and not (timer := Timer(store.home, job.name)).installed:
            try:
                lines.append(
                    f"  cron  it has no timer, and runs if your crontab has: {timer.cron_line(job.when)}"
                )
            except OutgrowError:
                lines.append("  but   its timer is gone: add the job again")
        session.out("\n".join(lines))
        for number in log.numbers()[-1:]:
            session.tell(f"  last  {one_line(_logged(log, number), 160)}")
    if not found:
        session.tell(
            'There is no job yet. Ask for one ("do that every Monday at 8"), or see `jobs add --help`.'
        )


@jobs.command()
@name_argument
@click.option("--scheduled", is_flag=True, help="As its timer does: print and tell only what is news.")
@pass_session
def run(session: Session, name: str, scheduled: bool) -> int:
    """Run a job now, in its own folder, and print its result."""
    from outgrow.agent import Agent
    from outgrow.jobs.running import JobRun

    show = session.screen.handle if session.attended else None
    job = JobRun(_store(), name, lambda folder: Agent(workspace=folder, on_event=show))
    result, news = job.perform(scheduled=scheduled)
    session.rest()
    if scheduled:
        if news:
            session.out(news)
    elif result.reason:
        session.screen.line(f"{result.status}: {result.reason}", "red")
    else:
        session.out(result.answer.removesuffix("\n"))
    return EXIT_CODES[result.status]


@jobs.command()
@name_argument
@click.option("--last", default=10, type=click.IntRange(1), metavar="N", help="How many runs; by default 10.")
@pass_session
def log(session: Session, name: str, last: int) -> None:
    """Show a job's latest runs, each with its result and the id of its trace."""
    from outgrow.jobs.log import JobLog

    store = _store()
    runs = JobLog(store, store.get(name).name)
    numbers = runs.numbers()
    earlier = [f"({counted(len(numbers) - last, 'earlier run')})"] * (len(numbers) > last)
    session.out(
        "\n".join([*earlier, *(_logged(runs, each) for each in numbers[-last:])]) or "It has not run yet."
    )


@jobs.command()
@name_argument
@pass_session
def remove(session: Session, name: str) -> None:
    """Remove a job, its timer and its log. Its tool stays."""
    session.out(session.agent.jobs.remove(name))


def _logged(log: "JobLog", number: int) -> str:
    from outgrow.events import Notice, RequestEnded

    events = log.events(number)
    result = next((event.result for event in events if isinstance(event, RequestEnded)), None)
    when = time.strftime("%a %Y-%m-%d %H:%M", time.localtime(events[0].at)) if events else ""
    texts = [result.answer or result.reason] if result else []
    texts += [event.text for event in events if isinstance(event, Notice)]
    lines = (f"\n    {line}" for text in texts for line in text.splitlines())
    return f"{when}  {result.status if result else 'unfinished'}  [{log.trace_id(number)}]{''.join(lines)}"
