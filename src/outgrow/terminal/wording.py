"""Events as calm single lines, the same on every screen."""

from collections import Counter
from collections.abc import Iterator

from outgrow.events import (
    CREATE,
    BuildProgressed,
    CallFinished,
    CallStarted,
    CallSummary,
    Corrected,
    Decided,
    Event,
    ModelReplied,
    Notice,
    Previewed,
    RequestEnded,
    RequestStarted,
    Result,
)
from outgrow.literals import spelled_call
from outgrow.text import counted, one_line


def what_ran(result: Result) -> str:
    """The program's own account, whatever the answer claims."""
    tally = Counter(
        ("the tool builder" if call.name == CREATE else call.name, mark(call)) for call in result.calls
    )
    ran = ", ".join(name + f" x{times}" * (times > 1) + ending for (name, ending), times in tally.items())
    if result.routed:
        return f"Routed to {ran} with no model. /ask, or --no-route, asks the model instead."
    return f"Ran {ran}." if ran else "No tool ran."


def mark(call: CallSummary) -> str:
    return "" if call.ok else " (declined)" if call.declined else " (failed)"


def call_in_brief(call: CallStarted) -> str:
    """A script begins with its imports. Its last line says more of what it is for."""
    lines = str(call.arguments.get("code", "")).strip().splitlines()
    if call.action == "run_python" and len(lines) > 1:
        return f"run_python, {len(lines)} lines: … {one_line(lines[-1], 200)}"
    if call.action in ("run_bash", "run_on_machine") and "command" in call.arguments:
        return f"{call.action}: {one_line(str(call.arguments['command']), 200)}"
    return call.in_brief(200)


def outcome(event: CallFinished, gist: str) -> str:
    """What halts a call ends its request, whose last lines give the reason."""
    brief = {"interrupted": "-> stopped", "halted": "-> stopped", "declined": "-> declined"}
    return brief.get(event.failure, f"-> {gist}" if event.ok else f"-> failed: {gist}")


def spending(result: Result) -> str:
    return f"{counted(result.steps, 'step')}, {counted(result.tokens, 'token')}, ${result.cost_usd:.4f}"


def trace_tree(events: list[Event], whole: bool) -> Iterator[str]:
    """A request as a tree of steps. What happens within a call hangs under it."""
    depth = 0

    def text(*parts: str) -> str:
        content = "\n".join(filter(None, parts))
        return content.replace("\n", "\n│      ") if whole else one_line(content, 200)

    for event in events:
        branch, when = "│  " * depth + "├─", f"+{event.at - events[0].at:.2f} s"
        match event:
            case RequestStarted():
                yield f"{event.trace_id}  {text(event.request)}"
            case ModelReplied(remaining=left):
                yield (
                    f"{branch} {when}  {event.role} ({event.model}): {event.latency:.2f} s, "
                    f"{event.input_tokens:,} tokens in, {event.output_tokens:,} out; "
                    f"left: {counted(left.steps, 'step')}, {left.seconds:.0f} s, "
                    f"{left.tokens:,} tokens, ${left.dollars:.2f}"
                )
            case Decided() if event.thought or event.problem:
                yield f"│    {text(event.thought, event.problem)}"
            case CallStarted():
                depth += 1
                spelled = spelled_call(event.action, (), event.arguments) if whole else event.in_brief(200)
                yield f"{branch} {when}  {spelled}"
            case CallFinished():
                verdict = "ok" if event.ok else "failed"
                yield f"{'│  ' * depth}└─ {verdict} in {event.latency:.3f} s: {text(event.observation)}"
                depth -= 1
            case Corrected():
                yield f"{branch} {when}  You: {text(event.text)}"
            case Previewed():
                yield f"{branch} {text(event.text)}"
            case BuildProgressed():
                yield f"{branch} {text(event.summary, event.detail if whole else '')}"
            case Notice():
                yield f"{branch} {text(event.text)}"
            case RequestEnded(result=result):
                yield f"└─ {when}  {result.status}: {spending(result)}. {text(result.reason)}".strip()
    if not isinstance(events[-1], RequestEnded):
        yield "└─ unfinished: the program was stopped"
