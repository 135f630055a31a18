"""Takes one job through an agent, and gives its row."""

import json
import os
import re
import subprocess
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from dotenv import dotenv_values

from bench.jobs.job import Desk
from bench.jobs.timerless import without_timers

HERE = Path(__file__).resolve().parent
PROVIDERS = ("GEMINI_", "GOOGLE_", "OPENAI_", "OLLAMA_")


@dataclass(frozen=True)
class Subject:
    """What is measured."""

    agent: str
    python: Path
    model: str

    @contextmanager
    def started(self, desk):
        """Yields a function from a request to its record."""
        command = [self.python, "-P", HERE / f"drivers/with_{self.agent}.py", desk.home, self.model]
        log, pipes = desk.home.with_name("stderr.log"), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        env = environment() | without_timers(desk.home.with_name("machine"), os.environ["PATH"])

        def ask(request):
            print(json.dumps(request), file=process.stdin, flush=True)
            if line := process.stdout.readline():
                return json.loads(line)
            raise ChildProcessError(log.read_text()[-1000:])

        with (
            log.open("a") as errors,
            subprocess.Popen(
                command, cwd=desk.workspace, env=env, stderr=errors, text=True, **pipes
            ) as process,
        ):
            yield ask


def environment():
    """The user's model keys go along in the environment, so that no kept folder holds one."""
    stored = dotenv_values(Path(os.environ.get("OUTGROW_HOME") or HERE.parent.parent).expanduser() / ".env")
    keys = {name: value for name, value in stored.items() if value and name.startswith(PROVIDERS)}
    return keys | dict(os.environ)


def run(job, subject, folder):
    turns, crash, began = [], "", time.monotonic()
    try:
        with Desk(folder, job.name) as desk, ExitStack() as chat:
            for turn in job.turns(desk):
                if turn.restart or not turns:
                    chat.close()
                    ask = chat.enter_context(subject.started(desk))
                turns.append(take(turn, ask, desk))
    except Exception as error:
        crash = f"{type(error).__name__}: {error}"
    return {
        "job": job.name,
        "kind": job.kind,
        "held_out": job.held_out,
        "recurring": job.recurring,
        "agent": subject.agent,
        "python": str(subject.python),
        "model": subject.model,
        "right": not crash and all(turn["right"] for turn in turns),
        "kept": bool(library(folder / "home")),
        "reused": any(turn["reused"] for turn in turns),
        "seconds": round(time.monotonic() - began),
        "crash": crash,
        "turns": turns,
    }


def take(turn, ask, desk):
    before = library(desk.home)
    record = ask(turn.request)
    replies = record.pop("replies")
    # Where a request fails, the reason is what the user reads.
    said = record["answer"] or record["reason"]
    return {
        "request": turn.request,
        "right": turn.check.accepts(said, record["status"]),
        "model_calls": len(replies),
        "by_role": Counter(role for role, _, _ in replies),
        "tokens_in": sum(tokens for _, tokens, _ in replies),
        "tokens_out": sum(tokens for _, _, tokens in replies),
        "built": sorted(library(desk.home) - before),
        "reused": sorted(name for name in before if any(uses(call, name) for call in record["calls"])),
        **record,
    }


def library(home):
    return {path.stem for path in home.glob("tools/*.py") if not path.stem.startswith("_")}


def uses(call, tool):
    code = str(call["arguments"].get("code", ""))
    return call["name"] == tool or bool(re.search(rf"from tools import .*\b{tool}\b", code))
