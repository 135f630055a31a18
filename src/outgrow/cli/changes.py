"""undo, redo and changes."""

from typing import TYPE_CHECKING

import click

from outgrow import limits
from outgrow.cli.session import Session, pass_session

if TYPE_CHECKING:
    from outgrow.workspace.undo import Revision, UndoJournal

_IN_OVERVIEW = 5  # changes of each request

job_option = click.option("--job", metavar="NAME", help="That job's runs, which are apart from requests.")


@click.command()
@job_option
@pass_session
def undo(session: Session, job: str | None) -> None:
    """Take back the last request that changed files."""
    revision = (journal := _journal(session, job)).undo()
    session.tell(
        _told("Undid", revision, journal, joint=". That")
        if revision
        else f"There is nothing to undo {_where(job)}."
    )


@click.command()
@job_option
@pass_session
def redo(session: Session, job: str | None) -> None:
    """Put back what was last undone."""
    revision = (journal := _journal(session, job)).redo()
    session.tell(
        _told("Redid", revision, journal) if revision else f"There is nothing to redo {_where(job)}."
    )


@click.command()
@click.argument("number", type=click.IntRange(1), required=False)
@click.option(
    "--diff", "as_diff", is_flag=True, help="Show that request's diff; by default, the newest one's."
)
@job_option
@pass_session
def changes(session: Session, number: int | None, as_diff: bool, job: str | None) -> None:
    """List what each request changed, newest first, or show all that one did."""
    from datetime import datetime

    from outgrow.workspace.changes import listing

    history = (journal := _journal(session, job)).history()
    if not history:
        session.tell(f"No changes are on record {_where(job)}.")
        return
    if (number := number or as_diff) > len(history):
        raise click.UsageError(f"There is no number {number}: the list ends at {len(history)}.")
    for place, revision in enumerate(history, 1):
        when = f"{place}. {datetime.fromtimestamp(revision.time):%Y-%m-%d %H:%M}"
        state = " (undone)" * revision.undone + f" (cannot be undone: {revision.lost})" * bool(revision.lost)
        if not number:
            session.tell(_told(when, revision, journal, state, most=_IN_OVERVIEW))
        elif place == number:
            listed = listing(revision.changes, str(journal.workspace), None)
            session.tell(f"{when} {revision.request}{state}\n{listed}")
            if diff := journal.diff(place - 1).strip():
                session.out(diff, "diff")


def _journal(session: Session, job: str | None) -> "UndoJournal":
    from pathlib import Path

    from outgrow.workspace.undo import UndoJournal

    agent = session.agent
    here = UndoJournal(agent.home, agent.workspace, job or "")
    # What a job changed here outlasts its removal.
    if job is None or (job and not agent.jobs.store.find(job) and here.history()):
        return here
    return UndoJournal(agent.home, Path(agent.jobs.store.get(job).folder), job)


def _told(
    lead: str,
    revision: "Revision",
    journal: "UndoJournal",
    state: str = "",
    joint: str = ":",
    most: int = limits.LISTED_CHANGES,
) -> str:
    from textwrap import indent

    from outgrow.workspace.changes import listing, summary

    listed = indent(listing(revision.changes, str(journal.workspace), most), "  ")
    what = f"{joint} {summary(revision.changes).lower()}" * bool(revision.changes)
    return f"{lead} {revision.request}{what}{state}\n{listed}".rstrip()


def _where(job: str | None) -> str:
    return "in this folder" if job is None else f"for the job {job}"
