"""Do calls arrive exactly?

    python -m bench.tags CALLS.jsonl

A row has a tag as `text`, and the `name`, `args` and `kwargs` that it means. They are the ground-truth calls
of the Berkeley Function Calling Leaderboard v4 (github.com/ShishirPatil/gorilla), written as tags.
"""

import json
import sys
from pathlib import Path

from outgrow.orchestrator.tags import parse


def main():
    rows = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines()]
    exact = 0
    for row in rows:
        calls = [[call.name, call.args, call.kwargs] for call in parse(row["text"]).calls]
        # As JSON, so that 1, 1.0 and true differ.
        exact += json.dumps(calls) == json.dumps([[row["name"], row["args"], row["kwargs"]]])
    print(f"{exact:,} of {len(rows):,} calls arrive exactly")


if __name__ == "__main__":
    main()
