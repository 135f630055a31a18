"""What staging costs, by the size of the workspace, beside a snapshot by git: python -m bench.staging"""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from outgrow import Agent
from tests.support.world import tool_source

ROUNDS = 60
TOOLS = {
    "plain": tool_source("plain", "n", "return n"),
    "idle": tool_source("idle", "n", "return n", permissions={"write": True}),
    "save": tool_source("save", "n", "return open('0/0', 'w').write(str(n))", permissions={"write": True}),
}
LABELS = {
    "plain": "a tool without `write`",
    "idle": "a staged call that changes nothing",
    "save": "a staged write, applied and journalled",
    "git": "`git add -A` after one write",
}


def workspace_of(folder, count):
    workspace = folder / f"workspace-{count}"
    for number in range(count):
        path = workspace / str(number // 100) / str(number % 100)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(number % 100))
    return workspace


def steps_in(folder, workspace, agent):
    """The snapshot goes to a repository outside the workspace, which already holds every file."""
    git = ["git", f"--git-dir={folder}/{workspace.name}.git", f"--work-tree={workspace}"]
    subprocess.run([*git, "init", "-q"], check=True)

    def call(name):
        def step(number):
            result = agent.call(name, number)
            assert result.ok and bool(result.changes) == (name == "save"), result.text

        return step

    return {name: call(name) for name in TOOLS} | {
        "git": lambda _: subprocess.run([*git, "add", "-A"], check=True)
    }


def main():
    with tempfile.TemporaryDirectory(prefix="outgrow-bench-") as scratch:
        folder = Path(scratch)
        (folder / "home/tools").mkdir(parents=True)
        for name, source in TOOLS.items():
            (folder / f"home/tools/{name}.py").write_text(source)
        sizes = {count: workspace_of(folder, count) for count in (20, 100_000)}
        agents = {
            count: Agent(home=folder / "home", workspace=at, allow="write") for count, at in sizes.items()
        }
        steps = {count: steps_in(folder, sizes[count], agents[count]) for count in sizes}
        times = {(name, count): [] for name in LABELS for count in sizes}
        for number in range(1000, 1005 + ROUNDS):  # in turn, so that other load falls on all alike
            for (name, count), taken in times.items():
                began = time.perf_counter()
                steps[count][name](number)
                taken.append(time.perf_counter() - began)
        for agent in agents.values():
            agent.close()
    print(f"| Median of {ROUNDS}, warm | Among 20 files | Among 100,000 |\n|---|---|---|")
    for name, label in LABELS.items():
        cells = (f"{1000 * statistics.median(times[name, count][5:]):.1f} ms" for count in sizes)
        print(f"| {label} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
