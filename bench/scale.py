"""Does outgrow stay fast as what it works on grows? Replies are scripted, and come at once.

python -m bench.scale [features] [tools] [chats] [search] [previews] [replies]
"""

import itertools
import json
import random
import shlex
import shutil
import statistics
import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from functools import partial

from bench import harness
from bench.harness import MODEL, OUTGROW, Terminal, ms, seconds
from outgrow import Agent
from outgrow.library.tool import Call
from tests.reading.samples import pdf
from tests.support.world import FACTORIAL, FACTORIAL_TESTS, role_of, tool_source

ROUNDS = 3
REPEATS = 7  # of what takes only milliseconds, in each round
REQUEST = "repeat a text"  # "text" matches every tool, which is the search's worst case
FILL = tool_source(
    "fill",
    "count: int",
    """
    import os, pathlib
    for number in range(count):
        pathlib.Path(f"out/{number}").write_text(os.urandom(50).hex())
    return "wrote them"
    """,
    permissions={"write": True},
)
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stderr=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def scripted(request):
    """One tool step for REQUEST, none for any other, and a factorial for each build."""
    is_step = request.last.startswith(REQUEST)
    return {
        "orchestrator": '[TOOL: echo("ok")]' if is_step else "Done.",
        "coder": FACTORIAL,
        "tester": FACTORIAL_TESTS,
        "reflector": "{}",
    }[role_of(request)]


class Site:
    """A home and a workspace. Each timing checks that the work was done, and gives seconds."""

    def __init__(self, folder, tools=10):
        self.home, self.workspace = folder / "home", folder / "workspace"
        self.workspace.mkdir(parents=True)
        harness.add_tools(self.home, tools)
        (self.home / "config.json").write_text('{"auto_extend": false}')  # or every fifth request reflects
        self._outgrow = ["env", f"OUTGROW_HOME={self.home}", OUTGROW, "--model", MODEL, "--allow", "write"]

    def run(self, line, expect=""):
        harness.run([*self._outgrow, *shlex.split(line)], expect, cwd=self.workspace)

    def peak_memory(self, line):
        """In MiB. A child of this process would be charged with this process's own peak."""
        command = [sys.executable, "-S", "-c", PEAK, *self._outgrow, *shlex.split(line)]
        printed = subprocess.check_output(command, stdin=subprocess.DEVNULL, cwd=self.workspace)
        return int(printed.split()[-1]) / 1024

    def command(self, line, expect=""):
        return seconds(self.run, line, expect)

    def terminal(self, *options):
        return Terminal([*self._outgrow, *options], cwd=self.workspace)

    def prompt(self, *options):
        with ExitStack() as held:
            return seconds(lambda: held.enter_context(self.terminal(*options)).until_ready("You:"))

    def agent(self):
        return Agent(home=self.home, workspace=self.workspace, model=MODEL, allow="write")

    @contextmanager
    def mcp(self):
        """Yields a function that sends a request, and checks its reply."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        with subprocess.Popen([*self._outgrow, "mcp"], cwd=self.workspace, **pipes) as server:

            def send(**message):
                print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin)

            def ask(method, expect, **params):
                send(id=1, method=method, params=params)
                assert expect in (reply := server.stdout.readline()), reply

            client = {"name": "", "version": ""}
            ask("initialize", "outgrow", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
            send(method="notifications/initialized")
            yield ask

    def add_files(self, count):
        """Twenty to a folder, each of 1 kB of words. One holds a needle."""
        text = "the quick brown fox jumps over the lazy dog, twice\n" * 20
        for number in range(count):
            path = self.workspace / f"{number // 1000}/{number // 20}/{number}.txt"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text + "needle\n" * (number == count - 1))


def call(agent, name, expect, **arguments):
    result = agent.call(name, **arguments)
    assert result.ok and expect in result.text, result.text


def ask(agent, request=REQUEST):
    result = agent.run(request)
    assert result.answer == "Done." and [each.ok for each in result.calls] == [True] * (request == REQUEST)


def typical(work, *args, **kwargs):
    return statistics.median(seconds(work, *args, **kwargs) for _ in range(REPEATS))


def medians(cases, measure, rounds=ROUNDS):
    """Cases take turns. `measure` yields (row, figure); this maps each row, then each case, to the median."""
    found = defaultdict(lambda: defaultdict(list))
    for _, (name, case) in itertools.product(range(rounds), cases.items()):
        for row, figure in measure(case):
            found[row][name].append(figure)
    return {row: {name: statistics.median(each) for name, each in by.items()} for row, by in found.items()}


def compare(title, cases, measure):
    rows = [[row, *map(ms, by_case.values())] for row, by_case in medians(cases, measure).items()]
    harness.table([f"{title}, ms", *cases], rows)


def features(folder, server):
    """Large is 100,000 files; 1,000 tools, chats and changed files; and 100 jobs, facts and skills."""

    def prepared(count):
        site, few = Site(folder / str(count), count), max(1, count // 10)
        site.add_files(count * few)
        (site.workspace / "out").mkdir()
        (site.home / "tools/fill.py").write_text(FILL)
        for number in range(few):
            card = site.home / f"skills/s{number}/SKILL.md"
            card.parent.mkdir(parents=True)
            card.write_text(f"---\nname: s{number}\ndescription: Style {number}\n---\nWrite plainly.\n")
        with site.agent() as agent:
            for number in range(count):
                ask(agent, f"the invoice of client {number} is overdue")
                agent.clear()
            for number in range(few):
                call(agent, "remember", "Remembered", text=f"Client {number} pays by cheque")
                agent.jobs.add(agent.begin(), f"j{number}", Call("echo", (), {"text": "ticked"}), "", ())
        server.requests.clear()
        return site, count

    def uses(count):
        """Each feature's title, its command line, and what that prints."""
        yield "A request with one tool step", f"run {REQUEST}", "Done."
        yield "Call a tool", "tools call count_dates text=ok", "OK"
        yield "A tool writes files", f"tools call fill count={count}", "wrote"
        yield "`changes`", "changes", "out/"
        yield "`undo`", "undo", "Undid"
        yield "`jobs run`", "jobs run j0", "ticked"
        yield "`jobs list`", "jobs list", "ticked"
        yield "`remember`", f"tools call remember text=Fact{random.random()}", "this project."
        yield "Search the chats", "chats search invoice client 0", "overdue"
        yield "Open a skill", "tools call skill_s0", "plainly"

    def by_command(site, count):
        return ((row, site.command(line, expect)) for row, line, expect in uses(count))

    def in_chat(site, count):
        with site.terminal() as terminal:
            terminal.until("You:")
            terminal.say(REQUEST, "Done.")
            for row, line, expect in uses(count):
                yield row, seconds(terminal.say, f"/{line}".removeprefix("/run "), expect)

    def over_mcp(site, count):
        with site.mcp() as send:
            use = partial(send, "tools/call")
            yield "Call a tool", typical(use, "OK", name="count_dates", arguments={"text": "ok"})
            use("wrote", name="fill", arguments={"count": 0})
            yield "A tool writes files", seconds(use, "wrote", name="fill", arguments={"count": count})

    def in_python(site, count):
        with site.agent() as agent:
            use = partial(call, agent)
            yield "A request with one tool step", typical(ask, agent)
            yield "Call a tool", typical(use, "count_dates", "OK", text="ok")
            use("fill", "wrote", count=0)
            yield "A tool writes files", seconds(use, "fill", "wrote", count=count)
            yield (
                "`jobs run`",
                seconds(lambda: agent.run_job("j0").answer == "ticked" or sys.exit("j0 failed")),
            )
            yield "`remember`", seconds(use, "remember", "Remembered", text=f"Fact{random.random()}")
            yield "Search the chats", seconds(use, "search_chats", "overdue", query="invoice client 0")
            yield "Open a skill", seconds(use, "skill_s0", "plainly")

    faces = {"Command line": by_command, "Chat": in_chat, "MCP": over_mcp, "Python": in_python}
    sites = [prepared(1), prepared(1000)]
    for site, _ in sites:
        (site.home / "tools/count_dates.py").write_text(
            tool_source("count_dates", "text", "return text.upper()")
        )
    cases = {(face, count): partial(way, site, count) for face, way in faces.items() for site, count in sites}
    rows = [
        [row, *(f"{ms(by[face, 1])} / {ms(by[face, 1000])}" if (face, 1) in by else "" for face in faces)]
        for row, by in medians(cases, lambda measure: measure()).items()
    ]
    harness.table(["Small / large, ms", *faces], rows)


def tools(folder, server):
    def list_over_mcp(site):
        with site.mcp() as send:
            send("tools/list", '"echo"')

    def measure(site):
        shutil.rmtree(site.home / "state", ignore_errors=True)
        (site.home / "tools/manifest.json").unlink(missing_ok=True)
        yield "The very first start, which reads them all", site.prompt()
        yield "Start to the prompt", site.prompt()
        yield "`run`, one tool step", site.command(f"run {REQUEST}", "Done.")
        yield "`tools search`", site.command(f"tools search {REQUEST}", "echo")
        yield "`build`", site.command("build a factorial", "factorial(")
        site.run("tools remove factorial")
        yield "`mcp`, to its list of tools", seconds(list_over_mcp, site)

    compare("Tools", {f"{count:,}": Site(folder / str(count), count) for count in (10, 10_000)}, measure)


def chats(folder, server):
    def prepared(turns):
        site = Site(folder / str(turns))
        with site.agent() as agent:
            for turn in range(turns):
                ask(agent, "hello" if turn % 5 else REQUEST)
                server.requests.clear()
        return site

    def measure(site):
        yield "`--continue`, to the prompt", site.prompt("--continue")
        yield "`trace`", site.command("trace", "Done.")
        with site.agent() as agent:
            agent.resume()
            yield "One more turn, with a tool step", typical(ask, agent)

    compare("Turns in the chat", {f"{turns:,}": prepared(turns) for turns in (20, 2000)}, measure)


def search(folder, server):
    def ripgrep(pattern):
        command = ["rg", "--no-config", "--line-number", pattern, "."]
        found = subprocess.run(command, cwd=site.workspace, capture_output=True)
        assert found.returncode == (pattern != "needle"), found.stderr

    def ours(pattern):
        call(agent, "search_files", "99999.txt" if pattern == "needle" else "no match", pattern=pattern)

    def measure(find):
        return ((row, seconds(find, pattern)) for row, pattern in patterns.items())

    patterns = {
        "One match": "needle",
        "No match": "absent",
        "No match, with wildcards": r"absent.*\w+",
        "No match, not ASCII": "Müller",
        "The same, as a regex": "M[üö]ller",
    }
    site = Site(folder)
    site.add_files(100_000)
    with site.agent() as agent:
        ours("needle")
        found = medians({"ours": ours, "rg": ripgrep}, measure, rounds=5)
    rows = [[row, ms(by["ours"]), ms(by["rg"]), f"{by['ours'] / by['rg']:.2f}"] for row, by in found.items()]
    harness.table(["100,000 files, ms", "`search_files`", "ripgrep", "Ratio; the goal is 1.5"], rows)


def previews(folder, server):
    def write_table(path, blocks):
        with path.open("w") as table:
            table.write("id,day,customer,total,note\n")
            for _ in range(blocks):
                table.write(block)

    def previewed(agent, request, expect):
        ask(agent, request)
        assert expect in server.requests[-1].last, server.requests[-1].last

    def measure(case):
        name, expect = case
        with site.agent() as agent:
            ask(agent, "hello")
            yield "first", seconds(previewed, agent, f"describe {name}", expect)
            yield "named", seconds(previewed, agent, f"describe {name}", expect)
            yield "attached", seconds(previewed, agent, f"describe @{name}", expect)
        yield "memory", site.peak_memory(f"run describe @{name}")

    site, rng = Site(folder), random.Random(0)
    block = "".join(
        f"{n},2026-{rng.randint(1, 12):02}-{rng.randint(1, 28):02},Client {rng.randrange(999)},"
        f'{rng.uniform(1, 9999):.2f},"paid, late"\n'
        for n in range(1000)
    )
    write_table(site.workspace / "small.csv", 1)
    write_table(site.workspace / "large.csv", 10**9 // len(block) + 1)
    page = "\n".join(
        f"Line {n} of the yearly report says that sales rose in every region." for n in range(50)
    )
    for name, pages in (("small.pdf", 1), ("large.pdf", 500)):
        (site.workspace / name).write_bytes(pdf(*[page] * pages))
    cases = {
        "A table of 1,000 rows": ("small.csv", "customer"),
        "A table of 1 GB": ("large.csv", "customer"),
        "A PDF of 1 page": ("small.pdf", "page"),
        "A PDF of 500 pages": ("large.pdf", "page"),
    }
    found = medians(cases, measure)
    times = ("first", "named", "attached")
    rows = [
        [case, *(ms(found[row][case]) for row in times), f"{found['memory'][case]:.0f}"] for case in cases
    ]
    harness.table(
        ["A request that names", "With a cold sandbox, ms", "Warm", "Warm, with `@`", "Peak MiB"], rows
    )


def replies(folder, server):
    def measure(length):
        paragraph = "A **long** reply, with `code` in it, goes on for quite a while. " * 3 + "{:05}\n\n"
        text = "".join(map(paragraph.format, range(length // len(paragraph) - 1))) + "FINIS"
        server.pieces, server.respond = length // 20, lambda r: text if r.last == "talk" else scripted(r)
        yield "`run`", site.command("run talk", "FINIS")
        with site.terminal() as terminal:
            terminal.until("You:")
            terminal.say("hello", "Done")
            yield "Drawn in the chat", seconds(terminal.say, "talk", "FINIS")

    site = Site(folder)
    compare("Characters, streamed 20 at a time", {f"{n:,}": n for n in (2000, 200_000)}, measure)


def main():
    parts = {part.__name__: part for part in (features, tools, chats, search, previews, replies)}
    if not set(sys.argv[1:]) <= parts.keys():
        sys.exit(__doc__)
    with harness.offline() as (folder, server):
        for name in sys.argv[1:] or parts:
            server.pieces, server.respond = 1, scripted
            parts[name](folder / name, server)
            shutil.rmtree(folder / name)
    harness.print_machine()


if __name__ == "__main__":
    main()
