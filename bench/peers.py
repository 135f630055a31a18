"""outgrow beside other agents, in one run, against the same instant scripted model.

python -m bench.peers --install    put the pinned peers in ~/.cache/outgrow-bench; needs npm
python -m bench.peers              measure
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from bench import harness
from bench.harness import MODEL, OUTGROW, Cost, Meter, Terminal, ms
from tests.support.model_server import KEY, Raw, call

CACHE = Path.home() / ".cache/outgrow-bench"
FROM_PYPI = {"llm": "0.36", "smolagents[openai]": "1.26.0", "mini-swe-agent": "2.4.6", "gptme": "0.35.1"}
FROM_NPM = "@mariozechner/pi-coding-agent@0.73.1"
STEPS = 20
REQUEST = "say hi in a text"  # "text" matches every tool, so that a large library fills the prompt
PEERS = ("llm", "smolagents", "mini-swe-agent", "pi")
GEMINI, OPENAI, BARE = "outgrow, Gemini", "outgrow, OpenAI", "bare google-genai"
BARE_SCRIPT = f"""
from google import genai
client = genai.Client(http_options={{"api_version": "v1beta"}})
for piece in client.models.generate_content_stream(model={MODEL!r}, contents={REQUEST!r}):
    print(piece.text)
"""


@dataclass
class Program:
    """How to drive it. `step` gives the scripted reply that has it run a tool which prints okNx."""

    commands: dict = field(default_factory=dict)  # by row: a command that needs no model
    chats: dict = field(default_factory=dict)  # by row: a command, and the text of its prompt
    requests: dict = field(default_factory=dict)  # by row: a command that serves one request
    job: list = field(default_factory=list)
    step: Callable | None = None
    end: object = "hi"
    env: dict = field(default_factory=dict)


def install():
    uv = [sys.executable, "-m", "uv"]
    for package, version in FROM_PYPI.items():
        folder = CACHE / package.partition("[")[0]
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
        pinned = f"{package}=={version}"
        subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", folder, pinned], check=True)
    subprocess.run(["npm", "install", "--ignore-scripts", "--prefix", CACHE / "pi", FROM_NPM], check=True)


def outgrow(folder, model):
    few, many = (["env", f"OUTGROW_HOME={folder / size}", OUTGROW] for size in ("1", "1000"))
    for size in (1, 1000):
        harness.add_tools(folder / str(size), size)
        write_json(folder / str(size) / "config.json", {"auto_extend": False})  # or every fifth run reflects
    request = ["run", "--model", model, REQUEST]
    return Program(
        commands={
            "help": [*few, "--help"],
            "list": [*few, "tools", "list"],
            "built-in": [*few, "tools", "call", "datetime_now"],
            "call": [*few, "tools", "call", "echo", "text=ok"],
        },
        chats={"prompt": ([*few, "--model", model], "You:"), "prompt+": ([*many, "--model", model], "You:")},
        requests={"request": [*few, *request], "request+": [*many, *request]},
        job=[*few, *request],
        step=lambda n: f'[TOOL: echo("ok{n}x")]',
    )


def llm(folder, url):
    model = {"model_id": "mock", "model_name": "gpt-4o", "api_base": url, "supports_tools": True}
    write_json(folder / "extra-openai-models.yaml", [model | {"api_key_name": "mock"}])
    write_json(folder / "keys.json", {"mock": KEY})
    program = CACHE / "llm/bin/llm"
    request = [program, "-m", "mock", REQUEST]
    return Program(
        commands={"help": [program, "--version"]},
        chats={"prompt": ([program, "chat", "-m", "mock"], "\n> ")},
        requests={"request": request},
        job=[*request, "--functions", "def echo(text: str): return text", "--cl", "0"],
        step=lambda n: call("echo", text=f"ok{n}x"),
        env={"LLM_USER_PATH": str(folder)},
    )


def smolagents(url):
    program = CACHE / "smolagents/bin/smolagent"
    model = ["--model-type", "OpenAIModel", "--model-id", "gpt-4o", "--api-base", url, "--api-key", KEY]
    request = [program, REQUEST, *model, "--tools"]
    return Program(
        commands={"help": [program, "--help"]},
        requests={"request": request},
        job=request,
        step=lambda n: f'<code>print("ok{n}"+"x")</code>',
        end=lambda asked: streamed_or_whole(asked, '<code>final_answer("hi")</code>'),
    )


def mini_swe_agent():
    program = CACHE / "mini-swe-agent/bin/mini"
    request = [program, "-m", "openai/gpt-4o", "-y", "--exit-immediately", "-t", REQUEST]

    def bash(command):
        function = {"name": "bash", "arguments": json.dumps({"command": command})}
        return whole(None, tool_calls=[{"id": "call_1", "type": "function", "function": function}])

    return Program(
        commands={"help": [program, "--help"]},
        requests={"request": request},
        job=request,
        step=lambda n: bash(f"echo ok{n}x"),
        end=bash("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"),
        env={
            "MSWEA_CONFIGURED": "true",
            "MSWEA_COST_TRACKING": "ignore_errors",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        },
    )


def pi(home, url):
    provider = {"baseUrl": url, "api": "openai-completions", "apiKey": KEY, "models": [{"id": "gpt-4o"}]}
    write_json(home / ".pi/agent/models.json", {"providers": {"mock": provider}})
    program = CACHE / "pi/node_modules/.bin/pi"
    chat = [program, "--provider", "mock", "--model", "gpt-4o"]
    return Program(
        commands={"help": [program, "--version"]},
        chats={"prompt": (chat, "gpt-4o")},
        requests={"request": [*chat, "-p", REQUEST]},
        job=[*chat, "-p", REQUEST],
        step=lambda n: call("bash", command=f"echo ok{n}x"),
        env={"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1"},
    )


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def whole(content, **more):
    """A chat completion for a client that does not stream."""
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": content, **more},
        "finish_reason": "stop",
    }
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    head = {"id": "1", "object": "chat.completion", "created": 1, "model": "gpt-4o"}
    return Raw(json.dumps(head | {"choices": [choice], "usage": usage}).encode())


def streamed_or_whole(request, text):
    return text if request.body.get("stream") else whole(text)


def measure(program, server, **place):
    """One of each measurement, as (row, value)."""
    for row, command in program.commands.items():
        with Meter() as meter:
            harness.run(command, **place)
            yield row, meter.read()
    for row, (command, prompt) in program.chats.items():
        with Meter() as meter, Terminal(command, **place) as terminal:
            terminal.until_ready(prompt)
            yield row, meter.read()
    for row, command in program.requests.items():
        cost, _, _ = converse(command, [program.end], server, place)
        yield from ((row, cost), (f"{row} bytes", server.requests[0].size))
    if program.job:
        replies = [*map(program.step, range(1, STEPS + 1)), program.end]
        cost, arrivals, memory = converse(program.job, replies, server, place)
        for number, request in enumerate(server.requests[1:], 1):
            if not any(f"ok{number}x" in text for role, text in request.messages[-2:] if role == "user"):
                sys.exit(f"{program.job}: the result of step {number} did not come back: {request.last}")
        yield "step", Cost(*(total / STEPS for total in arrivals[-1] - arrivals[0]))
        yield "warm step", harness.median(later - earlier for earlier, later in pairwise(arrivals))
        yield from (("job", cost), ("memory", memory), ("bytes", sum(r.size for r in server.requests)))


def converse(command, replies, server, place):
    """The whole cost, the cost so far as each request arrived, and the peak memory."""
    arrivals = []

    def respond(request):
        arrivals.append(meter.read())
        return replies[min(len(arrivals), len(replies)) - 1]

    server.respond = respond
    server.requests.clear()
    with Meter() as meter:
        memory = harness.run(command, **place)
        cost = meter.read()
    if len(arrivals) != len(replies):
        sys.exit(f"{command} made {len(arrivals)} requests, not {len(replies)}.")
    return cost, arrivals, memory


def report(found):
    """`found` maps a row, then a program, to its median."""

    def shown(value):
        return f"{ms(value.cpu)} / {ms(value.wall)}" if isinstance(value, Cost) else f"{value:,.0f}"

    def against(row, yardstick, most):
        """`yardstick` is a figure, or a row and programs, of which the best counts."""
        cells = []
        for ours in (found[row][GEMINI], found[row][OPENAI]):
            if isinstance(yardstick, int):
                ratios = [ours / yardstick]
            else:
                theirs = [found[yardstick[0]][name] for name in yardstick[1] if name in found[yardstick[0]]]
                ratios = (
                    [ours.cpu / min(c.cpu for c in theirs), ours.wall / min(c.wall for c in theirs)]
                    if isinstance(ours, Cost)
                    else [ours / min(theirs)]
                )
            verdict = "met" if max(ratios) <= most else "**missed**"
            cells.append(f"{' / '.join(f'{ratio:.2f}' for ratio in ratios)}, {verdict}")
        return cells

    names = {
        "prompt": "Start to a prompt that takes keys",
        "prompt+": "Start to the prompt, 1,000 tools",
        "help": "`--help` or `--version`",
        "list": "`tools list`",
        "built-in": "`tools call`, with no sandbox to start",
        "call": "`tools call`, with a cold sandbox",
        "step": f"One tool step, the mean of {STEPS}",
        "warm step": "One tool step, the median",
        "job": f"A {STEPS}-step job",
        "request": "One request, start to exit",
        "bytes": f"Bytes sent over {STEPS} steps",
        "request bytes": "Bytes in the first request",
        "request+ bytes": "Bytes in the first request, 1,000 tools",
        "memory": "Peak memory in that job, MiB",
    }
    columns = (GEMINI, OPENAI, *PEERS, "gptme", BARE)
    harness.table(
        ["CPU / wall, ms", *columns],
        [
            [name, *(shown(found[row][each]) if each in found[row] else "" for each in columns)]
            for row, name in names.items()
        ],
    )
    quickest = ("help", (*PEERS, "gptme"))
    targets = [
        ("prompt", "0.4 of the best peer", ("prompt", PEERS), 0.4),
        ("prompt+", "0.4 of the best peer", ("prompt", PEERS), 0.4),
        ("help", "0.5 of the best peer", quickest, 0.5),
        ("list", "0.5 of that peer's figure", quickest, 0.5),
        ("built-in", "0.5 of that peer's figure", quickest, 0.5),
        ("step", "0.5 of the best peer", ("step", PEERS), 0.5),
        ("warm step", "0.5 of the best peer", ("warm step", PEERS), 0.5),
        ("job", "0.6 of the best peer", ("job", PEERS), 0.6),
        ("request", "the best peer", ("request", PEERS), 1),
        ("request", "1.2 of bare google-genai", ("request", [BARE]), 1.2),
        ("bytes", "100,000", 100_000, 1),
        ("request bytes", "3,300", 3_300, 1),
        ("request+ bytes", "8,000", 8_000, 1),
        ("memory", "the best peer", ("memory", PEERS), 1),
    ]
    harness.table(
        ["Ratio of CPU / wall", "Target: at most", GEMINI, OPENAI],
        [[names[row], words, *against(row, *target)] for row, words, *target in targets],
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--install", action="store_true")
    parser.add_argument("--rounds", type=int, default=5, help="after one to warm up")
    options = parser.parse_args()
    if options.install:
        return install()
    if not (CACHE / "pi").exists():
        sys.exit("The peers are not installed. Run: python -m bench.peers --install")
    with harness.offline() as (folder, server):
        home, workspace, url = folder / "home", folder / "workspace", server.env["OPENAI_BASE_URL"]
        workspace.mkdir()
        programs = {
            GEMINI: outgrow(folder / "gemini", MODEL),
            "llm": llm(folder / "llm", url),
            "smolagents": smolagents(url),
            OPENAI: outgrow(folder / "openai", f"openai:{MODEL}"),
            BARE: Program(requests={"request": [sys.executable, "-c", BARE_SCRIPT]}),
            "gptme": Program(commands={"help": [CACHE / "gptme/bin/gptme", "--version"]}),
            "mini-swe-agent": mini_swe_agent(),
            "pi": pi(home, url),
        }
        env = {**os.environ, "HOME": str(home), "DO_NOT_TRACK": "1", "HF_HUB_OFFLINE": "1"}
        samples = defaultdict(list)
        for warmed_up in range(options.rounds + 1):
            for name, program in programs.items():
                for row, value in measure(program, server, cwd=workspace, env=env | program.env):
                    samples[row, name] += [value] if warmed_up else []
    found = defaultdict(dict)
    for (row, name), values in samples.items():
        found[row][name] = (harness.median if isinstance(values[0], Cost) else statistics.median)(values)
    report(found)
    return harness.print_machine()


if __name__ == "__main__":
    main()
