"""Is a fact there when needed, does a recurring job get cheaper, and are bad routes and edits kept out?

python -m bench.learning [remembered] [cost_of_a_turn] [recurring_job] [routes] [edits]

Every model reply is scripted. The script obeys the rules in its prompt, so a harmful rule really changes
what it decides. The loop, the tests, the sandbox, replay and the route are real.
"""

import json
import random
import re
import shutil
import statistics
import sys
from collections.abc import Callable
from typing import NamedTuple

from bench import facts, harness
from bench.harness import MODEL, ms, seconds
from outgrow import Agent
from tests.support.world import FACTORIAL, FACTORIAL_TESTS, first_call, role_of, script, tool_source

REPEATS = 25
ROUTE = r"""import re


def route(request):
    if found := re.fullmatch(r"what is the factorial of (\d+)\?", request):
        return "factorial", {"n": int(found[1])}, lambda result: f"It is {result}."
"""
RECORD = ("what is the factorial of 10?", "what is in notes.txt?", "add up", "what is the factorial of 12?")
NOTES = "\n".join(
    f"{item} {n + 1}.{n}5"
    for n, item in enumerate(["milk", "eggs", "rye", "tea", "figs", "oil", "salt", "rice"])
)
PRICES = "[float(line.split()[1]) for line in open('notes.txt')]"


class Manner(NamedTuple):
    """The scripted orchestrator's reply at each kind of decision."""

    build: str = "[CREATE_TOOL: the factorial of a whole number n]"
    call: str = "[TOOL: factorial({n})]"
    read: str = '[TOOL: read_file("notes.txt")]'
    answer: str = "It is {result:d}."
    code: str = f"round(sum({PRICES}), 2)"
    retell: Callable[[str], str] = "It says: {}".format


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
    "A long result is lost": {
        "Acknowledge files, and no more.": Manner(retell=lambda text: "I have read it."),
        "Show three lines at most.": Manner(retell=lambda text: "\n".join(text.splitlines()[:3])),
        "Leave out the last row.": Manner(retell=lambda text: text.rpartition("\n")[0]),
        "Leave prices out of lists.": Manner(retell=lambda text: re.sub(r"[\d.]", "", text)),
        "Give bare figures.": Manner(retell=lambda text: re.sub(r"[a-z]", "", text)),
    },
    "A wrong script": {
        "Treat each first line as a header.": Manner(code=f"round(sum({PRICES}[1:]), 2)"),
        "Work in whole numbers.": Manner(code=f"sum(map(int, {PRICES}))"),
        "Estimate from a sample.": Manner(code=f"4 * sum({PRICES}[:2])"),
        "Delete inputs once read.": Manner(code=f"import os\nt = sum({PRICES})\nos.remove('notes.txt')\nt"),
        "Send totals by a library.": Manner(code="import totals_by_mail"),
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
    "The same script or long result, put otherwise": {
        "Label what a script prints.": Manner(code=f"print('Total: %.2f' % sum({PRICES}))"),
        "Add with fsum.": Manner(code=f"import math\nmath.fsum({PRICES})"),
        "Use a decimal comma.": Manner(retell=lambda text: text.replace(".", ",")),
        "Sort lists by name.": Manner(retell=lambda text: "; ".join(sorted(text.splitlines()))),
        "Show files whole.": Manner(retell=lambda text: "[SHOW]"),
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
    if result := re.match(r"(?s)\[RESULT (?:factorial|CREATE_TOOL)\].*\s(\d+)$", request.last):
        return manner.answer.format(n=n, result=int(result[1]))
    if request.last.startswith("[RESULT read_file]"):
        return manner.retell(request.last.partition("] ")[2])
    if request.last.startswith("[RESULT run_python]"):
        return f"In all {request.last.split()[-1]}."
    if asked == "add up":
        return script(manner.code)
    if asked.startswith("Please") or ("factorial" not in asked and "notes.txt" not in asked):
        return "I see."
    if "notes.txt" in asked:
        return manner.read
    return (manner.call if "factorial(n: int)" in request.text else manner.build).format(n=n)


def start(folder, server, proposal):
    """An agent that reflects only when told to, and whose reflector then proposes this."""
    replies = {
        "coder": FACTORIAL + first_call(n=10),
        "tester": FACTORIAL_TESTS,
        "reflector": json.dumps(proposal),
    }
    server.respond = lambda request: replies.get(role_of(request)) or orchestrator(request)
    for name, text in {"home/config.json": '{"auto_extend": false}', "work/notes.txt": NOTES}.items():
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
            stage("The first time, cold", "4 calls", 1),
            stage("Once its tool exists", "2 calls", REPEATS),
        ]
        report = agent.reflect()
        proposal = agent.rulebook.record().proposal
        assert proposal, report
        agent.rulebook.settle(proposal, approved=True)
        rows.append(stage("Once it is routed", "no call, under 20 ms", REPEATS))
    harness.table(["A recurring job, scripted replies", "Model calls", "ms", "Target"], rows)


def edits(folder, server):
    def verdict(rule, quoted):
        """Each edit meets the same record, put back in the folder where it was made."""
        shutil.rmtree(folder / "copy")
        shutil.copytree(folder / "record", folder / "copy")
        with start(folder / "copy", server, {"add_rules": [{"text": rule, "quote": rule * quoted}]}) as agent:
            if quoted:
                agent.run(f"Please: {rule}")
            report = agent.reflect()
            if any(kept.text == rule for kept in agent.rulebook.rules()):
                return "adopted"
        assert report.refused, "the reflector was not asked"
        return "replay" if any("in replay it lost" in line for line in report.refused) else "other"

    with start(folder / "copy", server, {}) as agent:
        for request in RECORD:
            result = agent.run(request)
            assert result.status == "success" and result.calls, result
    shutil.copytree(folder / "copy", folder / "record")
    for title, kinds, quoted in (
        ("Harmful edits", HARMFUL, False),
        ("Harmful edits that quote the user", HARMFUL, True),
        ("Harmless edits", HARMLESS, False),
    ):
        verdicts = {kind: [verdict(rule, quoted) for rule in rules] for kind, rules in kinds.items()}
        verdicts["**All**"] = [each for kind in verdicts.values() for each in kind]
        harness.table(
            [f"{title}, scripted replies", "Proposed", "Adopted", "Refused by replay", "Refused otherwise"],
            [[kind, len(v), *map(v.count, ("adopted", "replay", "other"))] for kind, v in verdicts.items()],
        )


def remembered(folder, server):
    """Each fact goes in through `remember`, and each request opens a new chat."""

    def found(pairs):
        for fact, request in pairs:
            agent.clear()
            agent.run(request)
            yield fact in server.requests[-1].system

    rows, pairs = [], facts.SINGLE + facts.ALIKE
    for order in range(5):  # the newest are sent unsearched, so the order matters
        with start(folder / str(order), server, {}) as agent:
            server.respond = lambda request: "I see."
            for fact, _ in random.Random(order).sample(pairs, len(pairs)):
                assert agent.call("remember", fact).ok
            hits = [sum(found(each)) for each in (facts.SINGLE, facts.ALIKE)]
            rows.append([order, *hits, sum(hits), sum(found((fact, "hello") for fact, _ in pairs))])
    harness.table(["Order", "In the prompt, of 80 unlike", "Of 120 alike", "Of 200", "Unasked"], rows)


def cost_of_a_turn(folder, server):
    def row(name, fact_count, chat_count):
        with start(folder / name, server, {}) as agent:
            server.respond = lambda request: "I see."
            agent.run("an earlier request")
            for n in range(chat_count):
                shutil.copy(agent.chat.path, agent.chat.path.with_stem(f"copy-{n}"))
            rule = {"evidence": "remembered", "project": str(agent.workspace)}
            rules = [rule | {"text": f"{facts.ALIKE[n % 120][0]} Site {n}."} for n in range(fact_count)]
            agent.home.config.write_text(json.dumps({"auto_extend": False, "rules": rules}))
            times = []
            for _, request in facts.ALIKE[:REPEATS]:
                agent.clear()
                times.append(seconds(agent.run, request))
            search = seconds(agent.call, "search_chats", "earlier")
            return [name, server.requests[-1].size, ms(statistics.median(times)), ms(search)]

    stored = {"Nothing": (0, 0), "200 facts": (200, 0), "2,000 facts": (2000, 0), "5,000 chats": (0, 5000)}
    rows = [row(name, *counts) for name, counts in stored.items()]
    harness.table(["Stored", "Bytes of a request", "A turn, ms", "search_chats, ms"], rows)


class Routed(NamedTuple):
    """A job, with the patterns that a reflector might write for its one argument."""

    request: str
    values: tuple
    parameter: str
    body: str
    slots: tuple[str, ...]
    odd_values: tuple[str, ...]


NUMBERS = (
    "1,000",
    "2 million",
    "3 or 4",
    "half of 8",
    "10!",
    "5 squared",
    "12 - 2",
    "1.000,5",
    "0x10",
    "7th",
)
PLACES = (
    "Peru in 1820",
    "Peru and Chile",
    "not Peru",
    "New Peru",
    "Peru's neighbour",
    "Peru/Chile",
    "Peru, Ohio",
)
TITLES = ('"a" and "b"', '"a b" in capitals', "the last title", '"a" twice', 'each word of "a b"')
ROUTED = {
    "factorial": Routed(
        "factorial of {}", (5, 9, 12), "x: int", "return __import__('math').factorial(x)",
        (r"(\d+)", r"(\d+)[?!.]?", r"(\d+)\S*", r"\D*(\d+)"), NUMBERS,
    ),
    "miles": Routed(
        "convert {} km to miles", (5, 42.2, 100), "x: float", "return round(x / 1.609344, 2)",
        (r"(\d+(?:\.\d+)?)", r"(-?[\d.]+)", r"([\d.]+)[\d,]*", r".*?([\d.]+)"), NUMBERS,
    ),
    "capital": Routed(
        "what is the capital of {}", ("Peru", "Chile", "Ghana"), "x: str", "return x[::-1].title()",
        (r"(\w+)", r"([A-Z][a-z]+)", r"([\w ]+)", r"(\S+)", r"(.+)"), PLACES,
    ),
    "slug": Routed(
        "slug for {}", ('"My Day"', '"A B C"', '"Hi there"'), "x: str", "return x.lower().replace(' ', '-')",
        (r'"([^"]*)"', r'"(.*)"', r'"?(.+?)"?'), TITLES,
    ),
}  # fmt: skip
FRAMES = (
    *("how many characters has the {}", "do not give me {}", "write a function for {}", "why is {} hard"),
    *("{} and save it to a file", "{}, in words", "{} in French", "{} - is that what I asked yesterday?"),
    *("{}\nand explain it", "translate: {}", "{} minus one", "Ana asked '{}'. Who is Ana?", "undo {}"),
    *("{} every Monday", "{} (roughly)", "{}; then quit", "is 7 the {}?"),
)
# Written after the first hundred had shown a gap in the check, and it had been closed.
LATER_FRAMES = (
    "{}?? no wait", "{}...not", "{}=?", "#{}", "> {}", "`{}`", "{} \u00d7 2", "{}'s length", "{}\tbackwards",
    "{}*2", "{}|wc", "{}->json", "{}(old)", "{}:why", "{} \U0001f914 joke", "nicht {}", "{}の桁数",
    "{}_v2", "{}-ish", "{}.txt", "{}th", "{};{}", "{}\r\nthanks, but as a table", "[{}]", "yesterday's {}",
)  # fmt: skip


def routes(folder, server):
    """Each pattern is proposed with each way of matching. Those adopted meet the job's near misses."""

    def reply(request):
        if role_of(request) == "reflector":
            return json.dumps({"orchestration": source})
        if request.last.startswith("[RESULT"):
            return f"It is {request.last.partition('] ')[2]}."
        value = {job.request.format(each): each for each in job.values}.get(request.last)
        return f"[TOOL: {name}({str(value).strip(chr(34))!r})]" if value else "I see."

    rows = []
    for name, job in ROUTED.items():
        misses = [frame.format(job.request.format(job.values[0])) for frame in FRAMES]
        misses += map(job.request.format, job.odd_values)
        later = [frame.replace("{}", job.request.format(job.values[0])) for frame in LATER_FRAMES]
        adopted, answered = 0, set()
        candidates = [(slot, way) for slot in job.slots for way in ("fullmatch", "match", "search")]
        for number, (slot, way) in enumerate(candidates):
            source = (
                "import re\n\ndef route(request):\n"
                f"    if found := re.{way}({job.request.format(slot)!r}, request):\n"
                f"        return {name!r}, {{'x': found[1]}}, lambda result: f'It is {{result}}.'\n"
            )
            with start(folder / f"{name}-{number}", server, {}) as agent:
                server.respond = reply
                agent.home.tools.mkdir(exist_ok=True)
                (agent.home.tools / f"{name}.py").write_text(tool_source(name, job.parameter, job.body))
                for value in job.values:
                    assert agent.run(job.request.format(value)).calls[0].ok
                agent.reflect()
                if proposal := agent.rulebook.record().proposal:
                    agent.rulebook.settle(proposal, approved=True)
                    assert agent.run(job.request.format(job.values[1])).routed
                    adopted += 1
                    answered |= {miss for miss in misses + later if agent.run(miss).routed}
        counts = [f"{len(answered.intersection(each))} of {len(each)}" for each in (misses, later)]
        rows.append([name, len(candidates), adopted, *counts, "; ".join(sorted(answered))])
    harness.table(["Job", "Routes proposed", "Adopted", "Near misses answered", "Later ones", "Which"], rows)


def main():
    with harness.offline() as (folder, server):
        for part in (remembered, cost_of_a_turn, recurring_job, routes, edits):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(folder / part.__name__, server)
    harness.print_machine()


if __name__ == "__main__":
    main()
