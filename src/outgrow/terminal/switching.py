"""/model and /resume: going on with another model, or another chat."""

import itertools
import sys
from datetime import datetime

from msgspec.structs import asdict

from outgrow import config, limits
from outgrow.agent import Agent
from outgrow.errors import OutgrowError
from outgrow.models import LOCAL_MODEL
from outgrow.terminal.screen import Screen, ask_line, tell
from outgrow.text import counted, one_line

_RECAP_LINES, _RECAP_CHARS = 15, 1_500


def known_models(agent: Agent) -> list[str]:
    chains = asdict(config.load(agent.home).models).values()
    return list(dict.fromkeys([*itertools.chain(*chains), LOCAL_MODEL]))


def model(agent: Agent, name: str) -> None:
    if len(name.split()) > 1:
        raise OutgrowError("A model's name is one word.", f"Such as: /model {known_models(agent)[0]}")
    if name:
        agent.use_model(None if name == "default" else name)
    else:
        agent.reload()
    if name not in ("", "default"):
        tell(f"Every role uses {name} until you leave, or type /model default.")
        return
    for role, chain in asdict(agent.config.models).items():
        tell(f"{role:14}{', then '.join(chain)}")
    if not name:
        tell("/model NAME uses another: a Gemini API model, ollama:NAME or openai:NAME.")


def resume(agent: Agent, screen: Screen, chat_id: str) -> None:
    if chat_id := chat_id or _chosen_chat(agent):
        agent.resume(chat_id)
        recap(agent, screen)


def recap(agent: Agent, screen: Screen) -> None:
    """The last request, and the beginning of its answer."""
    if last := agent.memory.last:
        length = counted(agent.memory.length, "request")
        tell(f"Resumed {agent.chat.id}, {length}. The last: {one_line(last.start.request, 300)}")
        if last.result and last.result.answer:
            answer = last.result.answer
            beginning = "\n".join(answer[:_RECAP_CHARS].split("\n")[:_RECAP_LINES])
            screen.markdown(beginning)
            if beginning != answer:
                tell("… /chats show has the rest.")


def _chosen_chat(agent: Agent) -> str:
    others = (chat for chat in agent.chats.of_project(agent.workspace) if chat.id != agent.chat.id)
    chats = dict(zip(map(str, range(1, limits.OFFERED_CHATS + 1)), others, strict=False))
    if not chats:
        tell("There is no other chat in this project. /chats lists them all.")
        return ""
    if not sys.stdin.isatty():
        raise OutgrowError("Nobody is here to choose a chat.", "Give its id: /resume ID")
    for number, chat in chats.items():
        used, length = datetime.fromtimestamp(chat.path.stat().st_mtime), counted(chat.length(), "request")
        tell(f"{number}  {used:%b %d %H:%M}  {length:>12}  {one_line(chat.opening().request, 48)}")
    choice = ask_line("Its number, or Enter to stay here: ")
    if choice and choice not in chats:
        raise OutgrowError(f"{one_line(choice, 40)} is not a number of that list.", "/resume ID takes an id.")
    return chats[choice].id if choice else ""
