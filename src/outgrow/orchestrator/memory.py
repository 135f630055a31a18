"""What reaches a request from before it. It stays the same size however much has been said or remembered."""

from collections import deque
from pathlib import Path

from outgrow import limits
from outgrow.config import Config, Rule
from outgrow.library.ranking import fitting, ranked
from outgrow.models.messages import estimate_tokens
from outgrow.text import encodable, truncate_middle
from outgrow.turns import Turn
from outgrow.workspace.project import folders_of, project_of


class Memory:
    """Of one chat: the last turns whole, and of the others the user's own messages."""

    def __init__(self) -> None:
        self.recent: deque[Turn] = deque(maxlen=limits.RECENT_TURNS)
        self.length = 0
        self.holds_outside_text = False
        self._said: list[str] = []

    @property
    def last(self) -> Turn | None:
        return self.recent[-1] if self.recent else None

    def add(self, turn: Turn) -> None:
        label = "" if turn.is_typed else "(pasted) "
        self._said.append(f"\n- {label}{' '.join(truncate_middle(turn.words, limits.MESSAGE_CHARS).split())}")
        if len(self._said) > limits.KEPT_MESSAGES:
            del self._said[len(self._said) // 2]
        self.holds_outside_text |= turn.holds_outside_text
        self.recent.append(turn)
        self.length += 1

    def summary(self, turns_shown: int, request: str) -> str:
        """The messages whose turns have no room: the first, those that bear on the request, and the last."""
        said = self._said[: len(self._said) - turns_shown]
        if not said:
            return ""

        def size(place: int) -> int:
            return estimate_tokens(said[place])

        room, places = limits.MESSAGE_TOKENS, range(len(said))
        first, relevant = (fitting(each, size, room // 4) for each in (places, ranked(request, said)))
        kept = sorted(fitting([0, *relevant, *first, *reversed(places)], size, room))
        heading = "Earlier turns are left out; search_chats finds them. The user said, oldest first:"
        return heading + "".join(said[place] for place in kept)

    def tools_in_use(self) -> list[str]:
        """A follow-up such as "and in Paris?" has none of the words that would find its tool."""
        turns = list(self.recent)[:-4:-1]
        return list(dict.fromkeys(act.call.action for turn in turns for act in turn.uses if act.ok))[:4]

    def rules_for(self, config: Config, workspace: Path, request: str) -> list[str]:
        """Oldest first. Where not all have room, what was remembered is chosen by search."""
        rules = rules_in_force(config, workspace)
        texts, places = [rule.text for rule in rules], range(len(rules))
        size = [estimate_tokens(text) + 1 for text in texts].__getitem__
        standing = [place for place in places if not rules[place].is_remembered]
        room = limits.MEMORY_TOKENS + min(sum(map(size, standing)), limits.RULES_TOKENS)
        if sum(map(size, places)) <= room:
            return texts
        relevant = fitting(ranked(request, texts), size, limits.MEMORY_TOKENS // 2)
        if self.last:
            relevant += fitting(ranked(self.last.start.request, texts), size, limits.MEMORY_TOKENS // 8)
        # What holds everywhere is likely to be a wish, such as a language, that no search would find.
        others = sorted(places, key=lambda place: (bool(rules[place].project), -place))
        return [texts[place] for place in sorted(fitting([*relevant, *standing, *others], size, room))]


def rules_in_force(config: Config, workspace: Path) -> list[Rule]:
    if not config.rules:
        return []
    projects = {"", *(encodable(str(folder)) for folder in (project_of(workspace), *folders_of(workspace)))}
    rules = (Rule(rule) if isinstance(rule, str) else rule for rule in config.rules)
    return [rule for rule in rules if rule.project in projects]
