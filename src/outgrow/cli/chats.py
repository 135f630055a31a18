"""outgrow chats and outgrow trace: what happened."""

import click

from outgrow.cli.session import Session, pass_session
from outgrow.text import counted, one_line


@click.group(invoke_without_command=True)
@click.pass_context
def chats(context: click.Context) -> None:
    """List, search and read saved chats."""
    if not context.invoked_subcommand:
        context.invoke(list_)


@chats.command("list")
@pass_session
def list_(session: Session) -> None:
    """List the chats, the last used first."""
    found = session.agent.chats.all()
    for chat in found:
        session.tell(
            f"{chat.id}  {counted(chat.length(), 'request'):>14}  {one_line(chat.opening().request, 70)}"
        )
    if not found:
        session.tell("There is no saved chat yet.")


@chats.command()
@click.argument("words", nargs=-1, required=True)
@pass_session
def search(session: Session, words: tuple[str, ...]) -> None:
    """Find what was said, in every project's chats."""
    from outgrow.learning import recall

    found = recall.search(session.agent.chats.all(), " ".join(words))
    session.tell("\n\n".join(found) or "No chat has those words.")


@chats.command()
@click.argument("chat_id", metavar="[ID]", default="")
@pass_session
def show(session: Session, chat_id: str) -> None:
    """Print a chat: by default, this one or the last."""
    from outgrow.terminal import wording
    from outgrow.turns import turns_of

    for turn in turns_of(session.agent.chats.find(chat_id or _current(session)).events()):
        lines = [f"[{turn.start.trace_id}]", f"You: {turn.start.request}"]
        for step in turn.steps:
            lines += [f"  > {act.call.in_brief(100)}{wording.mark(act.summary)}" for act in step.acts]
            lines += [f"You: {correction.text}" for correction in step.corrections]
        result = turn.result
        ending = (result.answer or f"{result.status}: {result.reason}") if result else "(unfinished)"
        session.out("\n".join([*lines, f"{ending}\n"]))


@click.command()
@click.argument("trace_id", metavar="[ID]", default="")
@click.option("--full", is_flag=True, help="Cut nothing: whole results, code and tests.")
@click.option("--json", "as_json", is_flag=True, help="Print its events as JSON.")
@pass_session
def trace(session: Session, trace_id: str, full: bool, as_json: bool) -> None:
    """Show a request as a tree of steps: by default, the last."""
    import msgspec

    from outgrow.jobs import log
    from outgrow.terminal import wording

    agent = session.agent
    if trace_id.startswith(log.TRACE_PREFIX):
        events = log.trace(agent.jobs.store, trace_id)
    else:
        events = agent.chats.trace(trace_id or _current(session))
    if as_json:
        session.out_json(msgspec.to_builtins(events))
    else:
        (session.out if full else session.tell)("\n".join(wording.trace_tree(events, full)))


def _current(session: Session) -> str:
    return session.agent.chat.id if session.agent.memory.length else ""
