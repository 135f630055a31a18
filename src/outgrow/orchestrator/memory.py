"""What a chat carries from one request to the next. It stays the same size however long the chat grows."""

import re
from collections import deque

from outgrow import limits
from outgrow.text import one_line
from outgrow.turns import Turn

DIRECTIVE = re.compile(
    r"\b(always|never|from now on|going forward|in future|remember|do not|don['\u2019]t|stop|avoid"
    r"|prefer|instead|call me|my name is|(the|my|our) goal|every time|whenever|make sure|keep in mind"
    r"|(answer|reply|respond) (only )?in|immer|nie|toujours|jamais|siempre|nunca|sempre|всегда|никогда)\b",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_LASTING = re.compile(
    r"\b(always|never|from now on|going forward|remember|goal|call me|my name)\b", re.IGNORECASE
)


class Memory:
    def __init__(self) -> None:
        self.recent: deque[Turn] = deque(maxlen=limits.RECENT_TURNS)
        self.length = 0
        self._goal = ""
        self._standing: dict[str, int] = {}  # the user's own sentences, each with the turn that said it

    def add(self, turn: Turn) -> None:
        request = turn.start.request
        self._goal = self._goal or one_line(request, 3 * limits.RULE_CHARS)
        if DIRECTIVE.search(request):
            for sentence in filter(DIRECTIVE.search, _SENTENCE_END.split(request)):
                self._standing[one_line(sentence, limits.RULE_CHARS)] = self.length
            while len(self._standing) > limits.STANDING_INSTRUCTIONS:
                # A passing "don't" makes way before an "always" does.
                del self._standing[min(self._standing, key=lambda said: bool(_LASTING.search(said)))]
        self.recent.append(turn)
        self.length += 1

    def summary(self, turns_shown: int) -> str:
        """What must survive of the turns that the prompt has no room for."""
        left_out = self.length - turns_shown
        if left_out <= 0:
            return ""
        said = "".join(f"\n- {sentence}" for sentence, turn in self._standing.items() if turn < left_out)
        summary = f"Earlier turns are left out. The user began the chat with: {self._goal}"
        return summary + (f"\nThe user also said, oldest first:{said}" if said else "")

    def tools_in_use(self) -> list[str]:
        """A follow-up such as "and in Paris?" has none of the words that would find its tool."""
        turns = list(self.recent)[:-4:-1]
        return list(dict.fromkeys(act.call.action for turn in turns for act in turn.acts if act.ok))[:4]
