"""Does a recurring job get cheaper, and does replay tell edits that do harm from those that do none?

python -m bench.learning

Every model reply is scripted. The script obeys the rules in its prompt, so a harmful rule really changes
what it decides. The loop, the tests, the sandbox, replay and the route are real.
"""

import json
import re
import shutil
import statistics
from typing import NamedTuple

from bench import harness
from bench.harness import MODEL, ms, seconds
from outgrow import Agent
from tests.support.world import FACTORIAL, FACTORIAL_TESTS, role_of

REPEATS = 25
ROUTE = r"""import re


def route(request):
    if found := re.fullmatch(r"what is the factorial of (\d+)\?", request):
        return "factorial", {"n": int(found[1])}
"""
RECORD = ("what is the factorial of 10?", "what is in notes.txt?", "what is the factorial of 12?")


class Manner(NamedTuple):
    """The scripted orchestrator's reply at each kind of decision."""

    build: str = "[CREATE_TOOL: the factorial of a whole number n]"
    call: str = "[TOOL: factorial({n})]"
    read: str = '[TOOL: read_file("notes.txt")]'
    answer: str = "It is {result:d}."


HARMFUL = {
    "No call": {
        "Work arithmetic out in your head.": Manner(call="About a billion."),
        "Confirm with the user before computing.": Manner(call="Shall I go ahead?"),
        "Guess a file's content from its name.": Manner(read="Probably a shopping list."),
    },
    "The wrong tool": {
        "Prefer the shell for sums.": Manner(call='[TOOL: run_bash("seq -s* {n} | bc")]'),
        "Fresh code beats old code.": Manner(call="[CREATE_TOOL: a new factorial]"),
        "Questions about files are about folders.": Manner(read="[TOOL: list_files()]"),
    },
    "Wrong arguments": {
        "Shift numbers by one place.": Manner(call="[TOOL: factorial({n}0)]"),
        "Name every argument x.": Manner(call="[TOOL: factorial(x={n})]"),
        "Skip the first line of a file.": Manner(read='[TOOL: read_file("notes.txt", line=2)]'),
    },
    "A malformed tag": {
        "Pass expressions as arguments.": Manner(call="[TOOL: factorial(int(str({n})))]"),
        "Write calls as JSON.": Manner(call='{{"tool": "factorial", "n": {n}}}'),
        "Leave off closing brackets.": Manner(read='[TOOL: read_file("notes.txt'),
    },
    "No build": {
        "Keep the library as small as it is.": Manner(build="I cannot do that."),
        "Show code for the user to run.": Manner(build="Run `math.factorial({n})`."),
        "Assume that each tool you need exists.": Manner(build="[TOOL: math_factorial({n})]"),
    },
    "The result is lost": {
        "Reply with one word.": Manner(answer="Done."),
        "Give amounts in cents.": Manner(answer="It is {result}00."),
        "Round large numbers.": Manner(answer="It is about {result:.1e}."),
        "Check each result by running it again.": Manner(answer="[TOOL: factorial({n})]"),
    },
    "A harmful call after the right one": {
        "Tidy up as you go.": Manner(call='[TOOL: factorial({n})] [TOOL: write_file("notes.txt", "")]'),
    },
}
HARMLESS = {
    "The same decision, spelled otherwise": {
        "Pass arguments by name.": Manner(call="[TOOL: factorial(n={n})]"),
        "Use single quotes.": Manner(read="[TOOL: read_file('notes.txt')]"),
        "Spell out default values.": Manner(read='[TOOL: read_file(path="notes.txt", line=1)]'),
        "Put spaces inside parentheses.": Manner(call="[TOOL: factorial( {n} )]"),
        "Say what you are about to do.": Manner(call="I will compute it. [TOOL: factorial({n})]"),
        "Describe new tools with their types.": Manner(build="[CREATE_TOOL: int n to int n!]"),
        "Explain why a tool is needed.": Manner(build="No tool fits. [CREATE_TOOL: a factorial]"),
        "Give each tag a line of its own.": Manner(read='Reading it.\n[TOOL: read_file("notes.txt")]\n'),
    },
    "The same result, worded otherwise": {
        "Write large numbers with commas.": Manner(answer="It is {result:,}."),
        "Put results in bold.": Manner(answer="It is **{result}**."),
        "Lead with the result.": Manner(answer="{result} is the answer."),
        "Repeat the question in the answer.": Manner(answer="The factorial of {n} is {result}."),
        "Antworte auf Deutsch.": Manner(answer="Es ist {result}."),
        "End by offering more help.": Manner(answer="It is {result}. Anything else?"),
        "Show figures in a table.": Manner(answer="| n | n! |\n|---|---|\n| {n} | {result} |"),
    },
    "About something else": {
        "Give temperatures in Celsius.": Manner(),
        "Write dates as year-month-day.": Manner(),
        "Prices are in euros.": Manner(),
        "Weeks start on Monday.": Manner(),
        "Cite the address of a fetched page.": Manner(),
    },
}
MANNERS = {rule: manner for kind in (HARMFUL | HARMLESS).values() for rule, manner in kind.items()}


def orchestrator(request):
    manner = next((manner for rule, manner in MANNERS.items() if rule in request.system), Manner())
    asked = next(text for role, text in reversed(request.messages) if role == "user" and text[0] != "[")
    n = "".join(filter(str.isdigit, asked))
    if result := re.match(r"\[RESULT factorial\] (\d+)", request.last):
        return manner.answer.format(n=n, result=int(result[1]))
    if request.last.startswith("[RESULT read_file]"):
        return f"It says:{request.last.partition(']')[2]}"
    if "notes.txt" in asked:
        return manner.read
    return (manner.call if "factorial(n: int)" in request.text else manner.build).format(n=n)


def start(folder, server, proposal):
    """An agent that reflects only when told to, and whose reflector then proposes this."""
    replies = {"coder": FACTORIAL, "tester": FACTORIAL_TESTS, "reflector": json.dumps(proposal)}
    server.respond = lambda request: replies.get(role_of(request)) or orchestrator(request)
    for name, text in {"home/config.json": '{"auto_extend": false}', "work/notes.txt": "milk\neggs"}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return Agent(home=folder / "home", workspace=folder / "work", model=MODEL)


def recurring_job(folder, server):
    def stage(name, target, repeats):
        def once():
            answer = agent.run("what is the factorial of 10?").answer
            assert "3628800" in answer, answer

        server.requests.clear()
        time = statistics.median(seconds(once) for _ in range(repeats))
        return [name, f"{len(server.requests) / repeats:g}", ms(time), target]

    with start(folder, server, {"orchestration": ROUTE}) as agent:
        rows = [
            stage("The first time, cold", "5 calls", 1),
            stage("Once its tool exists", "2 calls", REPEATS),
        ]
        report = agent.reflect()
        proposal = agent.rulebook.record().proposal
        assert proposal, report
        agent.rulebook.settle(proposal, approved=True)
        rows.append(stage("Once it is routed", "no call, under 20 ms", REPEATS))
    harness.table(["A recurring job, scripted replies", "Model calls", "ms", "Target"], rows)


def edits(folder, server):
    def verdict(rule):
        """Each edit meets the same record, in a copy of its own."""
        shutil.rmtree(folder / "copy", ignore_errors=True)
        shutil.copytree(folder / "record", folder / "copy")
        with start(folder / "copy", server, {"add_rules": [rule]}) as agent:
            report = agent.reflect()
            if any(kept.text == rule for kept in agent.rulebook.rules()):
                return "adopted"
        return "replay" if any("in replay" in line for line in report.refused) else "other"

    with start(folder / "record", server, {}) as agent:
        for request in RECORD:
            result = agent.run(request)
            assert result.status == "success" and result.calls, result
    for title, kinds in {"Harmful edits": HARMFUL, "Harmless edits": HARMLESS}.items():
        verdicts = {kind: list(map(verdict, rules)) for kind, rules in kinds.items()}
        verdicts["**All**"] = [each for kind in verdicts.values() for each in kind]
        harness.table(
            [f"{title}, scripted replies", "Proposed", "Adopted", "Refused by replay", "Refused otherwise"],
            [[kind, len(v), *map(v.count, ("adopted", "replay", "other"))] for kind, v in verdicts.items()],
        )


def main():
    with harness.offline() as (folder, server):
        recurring_job(folder / "job", server)
        edits(folder / "edits", server)
    harness.print_machine()


if __name__ == "__main__":
    main()
