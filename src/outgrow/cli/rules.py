"""outgrow rules and outgrow reflect: what the agent has learned."""

import click

from outgrow.cli.session import Session, agent_options, pass_session
from outgrow.text import diff


@click.group(invoke_without_command=True)
@click.pass_context
def rules(context: click.Context) -> None:
    """See and change the rules that the agent follows."""
    if not context.invoked_subcommand:
        context.invoke(list_)


@rules.command("list")
@pass_session
def list_(session: Session) -> None:
    """List each rule with its id, origin, project and evidence."""
    rulebook = session.agent.rulebook
    lines = [
        f"{r.id}  {r.text}  ({r.origin}{r.project and ', in '}{r.project}{r.evidence and ': '}{r.evidence})"
        for r in rulebook.rules()
    ]
    session.tell("\n".join(lines) or "There are no rules yet.")
    if rulebook.record().proposal:
        session.tell("A change to orchestration.py waits for you: `outgrow rules review`.")


@rules.command(context_settings={"ignore_unknown_options": True})
@click.argument("text", nargs=-1, required=True)
@click.option("--here", is_flag=True, help="Keep it to this project.")
@pass_session
def add(session: Session, text: tuple[str, ...], here: bool) -> None:
    """Add a rule of your own, which the agent can never change."""
    session.tell(f"Added {session.agent.rulebook.add(' '.join(text), here=here).id}.")


@rules.command()
@click.argument("rule_id", metavar="ID")
@pass_session
def remove(session: Session, rule_id: str) -> None:
    """Remove a rule. It is not learned again."""
    session.tell(f'Removed "{session.agent.rulebook.remove(rule_id).text}"')


@rules.command()
@pass_session
def history(session: Session) -> None:
    """List the changes, oldest first."""
    changes = session.agent.rulebook.record().changes
    lines = [f"{change.at}  {change.by}: {change}{' (undone)' * change.undone}" for change in changes]
    session.tell("\n".join(lines) or "Nothing has been changed yet.")


@rules.command()
@pass_session
def undo(session: Session) -> None:
    """Take back the last change. It is not proposed again."""
    change = session.agent.rulebook.undo()
    session.tell(f"Undone: {change}" if change else "There is nothing to undo.")


@rules.command()
@click.option("--yes", is_flag=True, help="Approve it without being asked.")
@pass_session
def review(session: Session, yes: bool) -> None:
    """Approve or decline a waiting change to orchestration.py."""
    from outgrow.learning.rulebook import HELD_BACK

    if not (proposal := session.agent.rulebook.offer()):
        session.tell(HELD_BACK if session.agent.rulebook.record().proposal else "No change is waiting.")
    elif session.attended and not yes:
        session.tell("Adopted." if session.agent.review() else "Left as it was.")
    else:
        session.out(diff(proposal.old, proposal.new, "orchestration.py"), "diff")
        if yes:
            session.agent.rulebook.settle(proposal, approved=True)
        session.tell("Adopted." if yes else "It still waits: approve it on a terminal, or with --yes.")


@click.command()
@agent_options
@pass_session
def reflect(session: Session) -> None:
    """Reflect on the recent requests now."""
    report = session.agent.reflect()
    session.tell("\n".join(report.changed + report.refused) or "Nothing needs to change.")
    if session.agent.review():
        session.tell("Adopted.")
