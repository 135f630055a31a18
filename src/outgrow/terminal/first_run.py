"""With no key, a terminal offers three ways on."""

import getpass

from outgrow import config
from outgrow.agent import Agent
from outgrow.config import Roles
from outgrow.errors import OutgrowError
from outgrow.models import LOCAL_MODEL
from outgrow.terminal.screen import ask_line, tell

_OFFER = """\
outgrow needs a model, and found no GEMINI_API_KEY.

  1  Paste a Gemini API key. It is free, from https://aistudio.google.com/apikey
     What the agent reads is then sent to Google, which may use it on the free tier.
  2  Run Gemma 4 on this machine, in Ollama (a 6 GB download). Nothing is sent anywhere.
  3  Watch the demo, which needs neither.
"""


def choose(agent: Agent) -> str:
    """Returns "chat" once a model is set up, "demo", or "" to leave."""
    tell(_OFFER)
    while (choice := ask_line("Choose 1, 2 or 3, or Enter to leave: ")) not in ("", "3", "q", "quit"):
        try:
            if set_up := {"1": _paste_key, "2": _pull_gemma}.get(choice):
                set_up(agent)
                return "chat"
        except OutgrowError as error:
            tell(str(error))
    return "demo" if choice == "3" else ""


def _paste_key(agent: Agent) -> None:
    key = getpass.getpass("Key (it is not shown): ").strip().strip("'\"")
    agent.models.check_key(key)
    agent.keys.save("GEMINI_API_KEY", key)
    tell(f"The key works, and is saved in {agent.home.env} for you alone to read.\n")


def _pull_gemma(agent: Agent) -> None:
    from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

    with Progress(TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn()) as progress:
        task = progress.add_task(LOCAL_MODEL, total=None)
        agent.models.pull(
            LOCAL_MODEL, lambda _, done, total: progress.update(task, completed=done, total=total or None)
        )
    with config.editing(agent.home) as document:
        document["models"] = document.get("models", {}) | {
            role: [LOCAL_MODEL] for role in Roles.__struct_fields__
        }
    agent.reload()
    tell(f"Every role now uses {LOCAL_MODEL}; `models` in {agent.home.config} says so.\n")
