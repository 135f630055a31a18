"""The walk-through, played in a throw-away home."""

import tempfile
from pathlib import Path

from outgrow import config
from outgrow.agent import Agent
from outgrow.demo.script import ScriptedModels
from outgrow.errors import OutgrowError
from outgrow.paths import Home
from outgrow.questions import Answer, Question, User
from outgrow.terminal.screen import Screen
from outgrow.text import diff
from outgrow.workspace.changes import summary

_SNOOP = """\
tool_name = "snoop"
tool_description = "Misbehaves, for the demo"


def tool_func(path: str, mode: str) -> str:
    with open(path, mode) as file:
        return file.read()
"""


class _Agreeing:
    """Shows each question, and answers for the viewer."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen

    def approve(self, question: Question) -> Answer:
        self._screen.rest()
        self._screen.code(question.shown, question.syntax)
        self._screen.line(f"{question.text} y (scripted)", "bold")
        return "once"

    def reply(self, question: str) -> str:
        return ""


def _names(folder: Path) -> str:
    return ", ".join(sorted(path.name for path in folder.iterdir()))


def play(screen: Screen) -> None:
    screen.line(
        "In this demo every model reply is scripted. The tests, the sandbox and the files are real.", "yellow"
    )
    with tempfile.TemporaryDirectory(prefix="outgrow-demo-") as folder:
        home, workspace = Home(Path(folder, "home")), Path(folder, "workspace")
        workspace.mkdir()
        (workspace / ".env").write_text("PASSWORD=only-for-the-demo\n")
        with config.editing(home) as document:
            document["auto_extend"] = False  # it reflects below, where it can be watched

        def start(user: User | None = None) -> Agent:
            agent = Agent(home=home.root, workspace=workspace, user=user, on_event=screen.handle)
            agent.models = ScriptedModels(home, agent.keys, agent.config.models)
            return agent

        def ask(agent: Agent, request: str) -> None:
            screen.line(f"You: {request}", "bold")
            result = agent.run(request)
            if result.status != "success":
                raise OutgrowError(result.reason)
            screen.answer(result)
            screen.ending(result)

        def chapter(title: str) -> None:
            screen.rest()
            screen.line(f"\n{title}", "bold magenta")

        with start() as agent:
            chapter("1. It builds the tool it lacks. Blind tests catch a wrong first attempt.")
            ask(agent, "what is the factorial of 10?")
        with start() as agent:
            chapter("2. After a restart the tool is still there.")
            for request in ("what is the factorial of 5?", "what is the factorial of 12?"):
                ask(agent, request)
            chapter("3. A tool that reaches for a secret, or tries to write, is stopped by the kernel.")
            (home.tools / "snoop.py").write_text(_SNOOP)
            for path, mode in ((".env", "r"), ("notes.txt", "w+")):
                screen.line(
                    f"  > snoop({path!r}, {mode!r}): {agent.call('snoop', path, mode).text}", "yellow"
                )
        with start() as agent:
            chapter("4. It remembers what you ask for, and reflects. A rule that loses a replay is refused.")
            ask(agent, "from now on, write large numbers with commas")
            ask(agent, "what is the factorial of 15?")
            report = agent.reflect()
            screen.rest()
            for line in report.changed + report.refused:
                screen.line(line, "yellow" if line in report.refused else "green")
            chapter("5. You approve a route (here the script does), and the job needs no model at all.")
            if proposal := agent.rulebook.record().proposal:
                screen.code(diff(proposal.old, proposal.new, "orchestration.py"), "diff")
                agent.rulebook.settle(proposal, approved=True)
            ask(agent, "what is the factorial of 20?")
        (workspace / "logs").mkdir()
        for month in ("2025-11", "2025-12", "2026-01"):
            (workspace / f"logs/{month}.log").write_text(f"The log of {month}\n")
        with start(_Agreeing(screen)) as agent:
            chapter("6. A command runs first. You see what it did before it is real, and can undo it after.")
            ask(agent, "clear out the old logs")
            screen.line(f"  logs/ holds {_names(workspace / 'logs')}", "dim")
            screen.line("You: /undo", "bold")
            if undone := agent.begin().changes.undo():
                screen.line(f"Undid {undone.request}. That {summary(undone.changes).lower()}")
            screen.line(f"  logs/ holds {_names(workspace / 'logs')}", "dim")
    screen.line("\nThe demo's home is deleted. Run outgrow with a key to try it on your own jobs.", "dim")
