"""outgrow beside other agents, in one run, against the same scripted model.

python -m bench.peers --install    put the pinned peers in ~/.cache/outgrow-bench; needs npm
python -m bench.peers [ROW]...     measure all rows, or some of: help prompt request tool python bash
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from bench import harness
from bench.harness import MODEL, OUTGROW, Cost, Meter, Terminal, ms
from tests.support.model_server import KEY, Raw, call

CACHE = Path.home() / ".cache/outgrow-bench"
FROM_PYPI = {"llm": "0.36", "smolagents[openai]": "1.26.0", "mini-swe-agent": "2.4.6", "gptme": "0.35.1"}
FROM_NPM = "@mariozechner/pi-coding-agent@0.73.1"
STEPS = 20
LATENCY = 0.1  # seconds that the model takes over each reply of a job
REQUEST = "say hi in a text"  # "text" matches every tool, so that a large library fills the prompt
GEMINI, OPENAI = "outgrow, Gemini", "outgrow, OpenAI"
PEERS = ("llm", "smolagents", "mini-swe-agent", "pi", "gptme")
# By row: its title, the peers of which the best counts, and the ratio to stay within.
ROWS = {
    "help": ("`--help` or `--version`", PEERS, 0.25),
    "prompt": ("Start to a prompt that takes keys", PEERS, 0.33),
    "request": ("One request, start to exit", PEERS, 0.62),
    "tool": ("Wait for a tool step", PEERS, 0.5),
    "python": ("Wait for a Python script", ["smolagents"], 1),
    "bash": ("Wait for a shell command", ["mini-swe-agent"], 1),
    "memory": (f"Peak memory over {STEPS} tool steps, MiB", PEERS, 0.86),
    "sent": (f"Sent over {STEPS} tool steps, kB", PEERS, None),
}


@dataclass
class Program:
    """How to drive it."""

    help: list
    chat: tuple = ()  # a command, and the text of its prompt
    request: list = field(default_factory=list)
    job: list = field(default_factory=list)  # where steps take other options than `request`
    steps: dict = field(default_factory=dict)  # by row: gives the reply that has it print okNx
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


def outgrow(home, model):
    harness.add_tools(home, 1)
    write_json(home / "config.json", {"auto_extend": False})  # or every fifth run reflects
    return Program(
        help=[OUTGROW, "--help"],
        chat=([OUTGROW, "--model", model], "You:"),
        request=[OUTGROW, "run", "--model", model, REQUEST],
        steps={
            "tool": lambda n: f'[TOOL: echo("ok{n}x")]',
            "python": lambda n: f'[TOOL: run_python()]\n```python\nprint("ok{n}"+"x")\n```',
            "bash": lambda n: f'[TOOL: run_bash("echo ok{n}x")]',
        },
        env={"OUTGROW_HOME": str(home)},
    )


def llm(folder, url):
    model = {"model_id": "mock", "model_name": "gpt-4o", "api_base": url, "supports_tools": True}
    write_json(folder / "extra-openai-models.yaml", [model | {"api_key_name": "mock"}])
    write_json(folder / "keys.json", {"mock": KEY})
    program = CACHE / "llm/bin/llm"
    request = [program, "-m", "mock", REQUEST]
    return Program(
        help=[program, "--version"],
        chat=([program, "chat", "-m", "mock"], "\n> "),
        request=request,
        job=[*request, "--functions", "def echo(text: str): return text", "--cl", "0"],
        steps={"tool": lambda n: call("echo", text=f"ok{n}x")},
        env={"LLM_USER_PATH": str(folder)},
    )


def smolagents(url):
    program = CACHE / "smolagents/bin/smolagent"
    model = ["--model-type", "OpenAIModel", "--model-id", "gpt-4o", "--api-base", url, "--api-key", KEY]
    request = [program, REQUEST, *model, "--tools"]
    return Program(
        help=[program, "--help"],
        request=request,
        steps=dict.fromkeys(("tool", "python"), lambda n: f'<code>print("ok{n}"+"x")</code>'),
        end=lambda asked: streamed_or_whole(asked, '<code>final_answer("hi")</code>'),
    )


def mini_swe_agent():
    program = CACHE / "mini-swe-agent/bin/mini"
    request = [program, "-m", "openai/gpt-4o", "-y", "--exit-immediately", "-t", REQUEST]

    def bash(command):
        function = {"name": "bash", "arguments": json.dumps({"command": command})}
        return whole(None, tool_calls=[{"id": "call_1", "type": "function", "function": function}])

    return Program(
        help=[program, "--help"],
        request=request,
        steps=dict.fromkeys(("tool", "bash"), lambda n: bash(f"echo ok{n}x")),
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
        help=[program, "--version"],
        chat=(chat, "gpt-4o"),
        request=[*chat, "-p", REQUEST],
        steps=dict.fromkeys(("tool", "bash"), lambda n: call("bash", command=f"echo ok{n}x")),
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


def measure(program, rows, server, **place):
    """One of each measurement, as (row, value)."""
    if "help" in rows:
        with Meter() as meter:
            harness.run(program.help, **place)
            yield "help", meter.read()
    if "prompt" in rows and program.chat:
        command, prompt = program.chat
        with Meter() as meter, Terminal(command, **place) as terminal:
            terminal.until_ready(prompt)
            yield "prompt", meter.read()
    if "request" in rows and program.request:
        with Meter() as meter:  # the reply is instant, so outgrow has no wait in which to start its sandbox
            converse(program.request, [program.end], 0, server, place)
            yield "request", meter.read()
    jobs = {}  # a peer with one kind of step runs it once, for both of its rows
    for row, step in program.steps.items():
        if row in rows:
            jobs[step] = jobs.get(step) or job(program, step, server, place)
            wait, memory, sent = jobs[step]
            yield row, wait
            yield from [("memory", memory), ("sent", sent)] * (row == "tool")


def job(program, step, server, place):
    """The mean wait of a step in ms, the first included; the peak memory; and the kB sent."""
    replies = [*map(step, range(1, STEPS + 1)), program.end]
    waits, memory = converse(program.job or program.request, replies, LATENCY, server, place)
    for number, request in enumerate(server.requests[1:], 1):
        if not any(f"ok{number}x" in text for role, text in request.messages[-2:] if role == "user"):
            sys.exit(f"{program.request}: the result of step {number} did not come back: {request.last}")
    return 1000 * statistics.mean(waits), memory, sum(request.size for request in server.requests) / 1000


def converse(command, replies, latency, server, place):
    """The wait from each reply to the next request, and the peak memory."""
    asked, answered = [], []

    def respond(request):
        asked.append(time.perf_counter())
        time.sleep(latency)
        answered.append(time.perf_counter())
        return replies[min(len(asked), len(replies)) - 1]

    server.respond = respond
    server.requests.clear()
    memory = harness.run(command, **place)
    if len(asked) != len(replies):
        sys.exit(f"{command} made {len(asked)} requests, not {len(replies)}.")
    return [request - reply for reply, request in zip(answered, asked[1:], strict=False)], memory


def report(samples):
    """`samples` maps a row, then a program, to its figure in each round."""

    def median(values):
        return harness.median(values) if isinstance(values[0], Cost) else (statistics.median(values),)

    def shown(figure):
        return " / ".join(map(ms, figure)) if isinstance(figure, Cost) else f"{figure[0]:,.1f}"

    def against(ours, theirs, most):
        ratios = [round(mine / min(others), 2) for mine, *others in zip(ours, *theirs, strict=True)]
        return " / ".join(f"{ratio:.2f}" for ratio in ratios) + ", **missed**" * (max(ratios) > most)

    names, figures, ratios = (GEMINI, OPENAI, *PEERS), [], []
    for row, (title, peers, most) in ROWS.items():
        if found := {name: median(values) for name, values in samples[row].items()}:
            figures.append([title, *(shown(found[name]) if name in found else "" for name in names)])
            if most:
                theirs = [found[name] for name in peers if name in found]
                goal = f"{most} of {'the best peer' if peers == PEERS else peers[0]}"
                ratios.append([title, goal, *(against(found[name], theirs, most) for name in names[:2])])
    harness.table(["ms; a pair is CPU / wall", *names], figures)
    harness.table(["Ratio", "Goal: at most", GEMINI, OPENAI], ratios)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", metavar="ROW")
    parser.add_argument("--install", action="store_true")
    parser.add_argument("--rounds", type=int, default=5, help="after one start of each to warm up")
    options = parser.parse_args()
    if options.install:
        return install()
    rows = options.rows or ROWS
    if unknown := set(rows) - ROWS.keys():
        parser.error(f"there is no row {unknown.pop()}")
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
            "gptme": Program(help=[CACHE / "gptme/bin/gptme", "--version"]),
            "mini-swe-agent": mini_swe_agent(),
            "pi": pi(home, url),
        }
        env = {**os.environ, "HOME": str(home), "DO_NOT_TRACK": "1", "HF_HUB_OFFLINE": "1"}
        samples = defaultdict(lambda: defaultdict(list))
        for program in programs.values():
            list(
                measure(program, ["help", "prompt", "request"], server, cwd=workspace, env=env | program.env)
            )
        for _ in range(options.rounds):
            for name, program in programs.items():
                for row, value in measure(program, rows, server, cwd=workspace, env=env | program.env):
                    samples[row][name].append(value)
    report(samples)
    return harness.print_machine()


if __name__ == "__main__":
    main()
