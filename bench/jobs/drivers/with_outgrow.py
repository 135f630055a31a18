"""Runs in the interpreter that is measured: reads a request a line, and writes its record a line.

It uses only the documented API, so that every release can run it.
"""

import json
import sys
from pathlib import Path

from outgrow import Agent
from outgrow.events import CallStarted, ModelReplied


class User:
    def approve(self, question):
        record["questions"].append(question.text)
        # Only the question about a command outside the sandbox cannot be stored. 0.1 has none.
        return "once" if getattr(question, "storable", True) else "no"

    def reply(self, question):
        record["questions"].append(question)
        return "Use your best judgement."


def note(event):
    if isinstance(event, ModelReplied):
        record["replies"].append((event.role, event.input_tokens, event.output_tokens))
    elif isinstance(event, CallStarted):
        record["calls"].append({"name": event.action, "arguments": event.arguments})


if __name__ == "__main__":
    home, model = Path(sys.argv[1]), sys.argv[2] or None
    config = home / "config.json"  # it may hold a job's servers, or what was remembered before a restart
    settings = json.loads(config.read_text()) if config.exists() else {}
    config.write_text(json.dumps({"auto_extend": False} | settings))
    with Agent(
        home=home, workspace=".", model=model, budget={"seconds": 3600}, user=User(), on_event=note
    ) as agent:
        for line in sys.stdin:
            record = {"replies": [], "questions": [], "calls": []}
            result = agent.run(json.loads(line))
            record |= {"status": result.status, "answer": result.answer, "reason": result.reason}
            print(json.dumps(record, default=repr), flush=True)
