"""Does outgrow stay fast as its library, chats, workspace, files and replies grow? Replies are scripted.

python -m bench.scale [tools] [chats] [workspace] [files] [replies]
"""

import itertools
import json
import shutil
import statistics
import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack

from bench import harness
from bench.harness import MODEL, OUTGROW, Terminal, ms, seconds
from outgrow import Agent, limits
from tests.support.world import FACTORIAL, FACTORIAL_TESTS, role_of

ROUNDS = 3
REPEATS = 15  # of what takes only milliseconds, in each round
REQUEST = "repeat a text"  # "text" matches every tool, which is the search's worst case
ROUTE = 'def route(request):\n    return ("echo", {"text": request}) if request == "routed" else None\n'
STRICTER = FACTORIAL.replace("    product = 1", "    if n < 0:\n        raise ValueError(n)\n    product = 1")
STRICTER_TESTS = """\
import pytest
from tool import tool_func


def test_negative():
    with pytest.raises(ValueError):
        tool_func(-1)
"""


def scripted(request):
    """One tool step for each request but a greeting, and a factorial for each build."""
    if request.last == "hello":
        return "Hello."
    role, repairing = role_of(request), "Repair the tool" in request.text
    return {
        "orchestrator": "Done." if request.last.startswith("[RESULT echo]") else '[TOOL: echo("ok")]',
        "coder": STRICTER if repairing else FACTORIAL,
        "tester": STRICTER_TESTS if repairing else FACTORIAL_TESTS,
        "reflector": "{}",
    }[role]


class Site:
    """A home and a workspace. Each timing checks that the work was done, and gives seconds."""

    def __init__(self, folder, tools=10):
        self.folder, self.home, self.workspace = folder, folder / "home", folder / "workspace"
        self.workspace.mkdir(parents=True)
        harness.add_tools(self.home, tools)
        self._outgrow = ["env", f"OUTGROW_HOME={self.home}", OUTGROW, "--model", MODEL]

    def command(self, line, expect="", **more):
        return seconds(harness.run, [*self._outgrow, *line.split()], expect, cwd=self.workspace, **more)

    def terminal(self, *options):
        return Terminal([*self._outgrow, *options], cwd=self.workspace)

    def prompt(self, *options):
        with ExitStack() as held:
            return seconds(lambda: held.enter_context(self.terminal(*options)).until_ready("You:"))

    def mcp_listing(self):
        hello = {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "", "version": ""},
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        with subprocess.Popen([*self._outgrow, "mcp"], cwd=self.workspace, **pipes) as server:
            for message in (
                {"id": 1, "method": "initialize", "params": hello},
                {"method": "notifications/initialized"},
                {"id": 2, "method": "tools/list"},
            ):
                print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin)
                reply = server.stdout.readline() if "id" in message else ""
            assert '"echo"' in reply, reply

    def agent(self, **options):
        return Agent(home=self.home, workspace=self.workspace, model=MODEL, **options)


def call(agent, name, *args, expect=""):
    seen = agent.call(name, *args)
    assert (seen.ok or expect) and expect in seen.text, seen.text


def ask(agent, request=REQUEST):
    result = agent.run(request)
    assert result.status == "success" and result.calls and result.routed == (request == "routed"), result


def typical(work, *args, **kwargs):
    return statistics.median(seconds(work, *args, **kwargs) for _ in range(REPEATS))


def compare(title, sites, measure):
    """Sizes take turns. `measure` yields (row, seconds); the table has medians, and ratios to the first."""
    times = defaultdict(lambda: defaultdict(list))
    for _, (size, site) in itertools.product(range(ROUNDS), sites.items()):
        for row, time in measure(site):
            times[row][size].append(time)
    rows = []
    for row, by_size in times.items():
        least, *others = map(statistics.median, by_size.values())
        rows.append([row, ms(least), *(f"{ms(time)} (x{time / least:,.1f})" for time in others)])
    harness.table([f"{title}, ms", *sites], rows)


def tools(folder, server):
    def measure(site):
        shutil.rmtree(site.home / "state", ignore_errors=True)
        (site.home / "tools/manifest.json").unlink(missing_ok=True)
        yield "First start, with no index or manifest", site.prompt()
        yield "Start to the prompt", site.prompt()
        for line, expect in {
            "run repeat a text": "Done.",
            "tools list": "echo",
            "tools show echo": "tool_func",
            "tools search repeat a text": "echo",
            "tools call echo text=ok": "ok",
            "build a factorial": "factorial(",
            "build --repair factorial it takes negatives": "factorial(",
            "tools test factorial": "passes",
            "tools history factorial": "Version 2",
            "tools undo factorial": "is as it was",
            "tools grant factorial write": "may now",
            "tools revoke factorial": "no grants",
            "tools export factorial": "factorial",
            "tools remove factorial": "Removed",
            "tools import factorial": "factorial",
            "rules add be brief": "Added",
            "rules list": "be brief",
            "rules undo": "Undone",
            "reflect": "",
            "undo": "nothing to undo",
        }.items():
            yield f"`{line}`", site.command(line, expect)
        yield "`mcp`, to its list of tools", seconds(site.mcp_listing)
        shutil.rmtree(site.workspace / "factorial")
        (site.home / "orchestration.py").unlink(missing_ok=True)
        yield "`Agent()`", typical(lambda: site.agent().close())
        with site.agent() as agent:
            agent.registry.remove("factorial")
        with site.agent() as agent:
            yield "`agent.call`, the first", seconds(call, agent, "echo", "ok")
            yield "`agent.call`, warm", typical(call, agent, "echo", "ok")
            yield "`search_tools`", typical(call, agent, "search_tools", REQUEST, expect="echo")
            yield "`agent.run`, one tool step", typical(ask, agent)
            (site.home / "orchestration.py").write_text(ROUTE)
            yield "`agent.run`, routed", typical(ask, agent, "routed")
            (site.home / "orchestration.py").unlink()
            harness.add_tools(site.home, 1)
            yield "`agent.call`, after its file is edited", seconds(call, agent, "echo", "ok")

    compare(
        "Tools", {f"{count:,}": Site(folder / str(count), count) for count in (10, 1000, 10_000)}, measure
    )


def chats(folder, server):
    def talk(agent, turns):
        for turn in range(turns):
            assert agent.run("hello" if turn % 5 else REQUEST).status == "success"
            server.requests.clear()

    def measure(site):
        yield "`--continue`, to the prompt", site.prompt("--continue")
        for line in ("trace", "chats list", "chats show", "reflect"):
            yield f"`{line}`", site.command(line)

    sites = {f"{turns:,}": Site(folder / str(turns)) for turns in (5, 500, 5000)}
    for turns, site in zip((5, 500, 5000), sites.values(), strict=True):
        with site.agent() as agent:
            talk(agent, turns)
    compare("Turns in the chat", sites, measure)
    with ExitStack() as held:
        agents = {f"Turn {size}": held.enter_context(site.agent()) for size, site in sites.items()}
        for agent in agents.values():
            agent.resume()
        talk(short := agents.pop("Turn 5"), 15)
        compare("Going on from", {"Turn 20": short, **agents}, lambda a: [("One turn", typical(ask, a))])

    crowded = Site(folder / "crowded")
    shutil.copytree(sites["5"].home, crowded.home, dirs_exist_ok=True)
    (chat,) = (crowded.home / "chats").glob("*.jsonl")
    for number in range(4999):
        shutil.copy(chat, chat.with_stem(f"copy-{number}"))
    compare("Saved chats", {"1": sites["5"], "5,000": crowded}, measure)


def workspace(folder, server):
    def measure(site):
        yield "Start to the prompt", site.prompt()
        yield "`run`, one tool step", site.command(f"run {REQUEST}", "Done.")
        yield "`tools call`", site.command("tools call echo text=ok", "ok")
        with site.agent(allow="shell,write") as agent:
            yield "`agent.call`, the first", seconds(call, agent, "echo", "ok")
            yield "`agent.call`, warm", typical(call, agent, "echo", "ok")
            yield "`run_bash`, warm, free to write", typical(call, agent, "run_bash", "true")
            yield "`list_files`, recursive", seconds(call, agent, "list_files", ".", True)
            yield (
                "`search_files`, no match",
                seconds(call, agent, "search_files", "absent", expect="no match"),
            )

    sites = {}
    for count in (20, 100_000):
        site = sites[f"{count:,}"] = Site(folder / str(count))
        for number in range(count):
            path = site.workspace / f"{number // 1000}/{number // 20}/{number}.txt"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("a line\n")
    compare("Files in the workspace", sites, measure)


def files(folder, server):
    def measure(sized):
        site, lines = sized
        with site.agent(allow="write") as agent:
            yield "`read_file`, the first page", typical(call, agent, "read_file", "log")
            yield "`read_file`, the last", seconds(call, agent, "read_file", "log", lines + 1, expect="END")
            yield (
                "`search_files`, for the last line",
                seconds(call, agent, "search_files", "END", expect="END"),
            )
            editable = (site.workspace / "log").stat().st_size <= limits.EDITABLE_FILE_SIZE
            edit = ("edit_file", "log", "END", "END.")
            time = seconds(call, agent, *edit, expect="Changed" if editable else "limit")
            yield "`edit_file`, which refuses over 10 MiB", time
        with subprocess.Popen(["cat", site.workspace / "log"], stdout=subprocess.PIPE) as cat:
            yield "`cat log \\| outgrow run`", site.command(f"run {REQUEST}", "Done.", stdin=cat.stdout)

    sites = {}
    for size, lines in {"1 kB": 20, "10 MB": 200_000, "200 MB": 4_000_000}.items():
        site = Site(folder / str(lines))
        (site.workspace / "log").write_text(
            "2027-01-01 12:00:00 INFO all is well, as expected\n" * lines + "END"
        )
        sites[size] = site, lines
    compare("Size of the file", sites, measure)


def replies(folder, server):
    def measure(length):
        paragraph = "A **long** reply, with `code` in it, goes on for quite a while. " * 3 + "Next.\n\n"
        text = paragraph * (length // len(paragraph) - 1) + "FINIS"
        server.pieces, server.respond = length // 20, lambda r: text if r.last == "talk" else scripted(r)
        yield "`run`, Gemini", site.command("run talk", "FINIS")
        yield "`run`, OpenAI", site.command(f"run --model openai:{MODEL} talk", "FINIS")
        with site.terminal() as terminal:
            terminal.until("You:")
            terminal.until("Done", typing="warm up\r")
            terminal.until("You:")
            yield "Drawn in the chat, Gemini", seconds(terminal.until, "FINIS", typing="talk\r")

    site = Site(folder)
    compare("Characters, streamed 20 at a time", {f"{n:,}": n for n in (2000, 20_000, 200_000)}, measure)


def main():
    parts = {part.__name__: part for part in (tools, chats, workspace, files, replies)}
    if not set(sys.argv[1:]) <= parts.keys():
        sys.exit(__doc__)
    with harness.offline() as (folder, server):
        for name in sys.argv[1:] or parts:
            server.pieces, server.respond = 1, scripted
            parts[name](folder / name, server)
    harness.print_machine()


if __name__ == "__main__":
    main()
