"""How often is the tool that a request needs in the prompt?

    python -m bench.retrieval TOOLS.jsonl REQUESTS.jsonl

A row of TOOLS has `name`, `description` and `parameters`; a row of REQUESTS has `request` and `tool`. Both
come from the "live" sets of the Berkeley Function Calling Leaderboard v4 (github.com/ShishirPatil/gorilla).
"""

import json
import keyword
import os
import re
import statistics
import sys
import tempfile
from pathlib import Path

from outgrow import Agent
from tests.support.model_server import ModelServer

FOLDS = 5


def identifier(name):
    name = re.sub(r"\W", "_", name, flags=re.ASCII)
    return f"{name}_" if keyword.iskeyword(name) else name


def stock(home, tools):
    (home / "tools").mkdir(parents=True)
    for tool in tools:
        parameters = ", ".join(f"{identifier(name)}: str" for name in tool["parameters"])
        (home / "tools" / f"{identifier(tool['name'])}.py").write_text(
            f"tool_name = {identifier(tool['name'])!r}\ntool_description = {tool['description']!r}\n"
            f"def tool_func({parameters}) -> str: ...\n"
        )


def hits(tools, asked, served):
    with tempfile.TemporaryDirectory() as folder, Agent(home=f"{folder}/home", workspace=folder) as agent:
        stock(agent.home.root, tools)
        agent.registry.refresh()
        for row in served:
            agent.registry.index.learn(identifier(row["tool"]), row["request"])
        prompts = ({tool.name for tool, _ in agent.toolbox.for_request(row["request"])} for row in asked)
        return sum(identifier(row["tool"]) in names for row, names in zip(asked, prompts, strict=True))


def first_requests(tools, requests):
    """The bytes that each sends to a scripted server, less its own words."""
    with tempfile.TemporaryDirectory() as folder, ModelServer() as server:
        os.environ.update(server.env)
        server.respond = "Done."
        stock(home := Path(folder, "home"), tools)
        (home / "config.json").write_text('{"auto_extend": false}')
        with Agent(home=home, workspace=folder, model="scripted") as agent:
            for row in requests:
                agent.run(row["request"])
                agent.clear()
        return [request.size - len(json.dumps(request.last)) for request in server.requests]


def main():
    tools, requests = (
        [json.loads(line) for line in Path(path).read_text().splitlines()] for path in sys.argv[1:]
    )
    print(f"{len(tools)} tools, {len(requests)} requests")
    print(f"With nothing served yet: {hits(tools, requests, []) / len(requests):.1%}")
    sizes = first_requests(tools, requests)
    print(f"The first request, bytes: median {statistics.median(sizes):,.0f}, at most {max(sizes):,}")
    found = 0
    for fold in range(FOLDS):
        asked = requests[fold::FOLDS]
        texts = {row["request"] for row in asked}
        found += hits(tools, asked, [row for row in requests if row["request"] not in texts])
    print(f"Once the other requests have been served, in {FOLDS} folds: {found / len(requests):.1%}")


if __name__ == "__main__":
    main()
