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
QUESTION = re.compile(r"\W*(what|who|where|which|why|how|is|are|does|did)\b", re.IGNORECASE)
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

    @property
    def last(self) -> Turn | None:
        return self.recent[-1] if self.recent else None

    def add(self, turn: Turn) -> None:
        request = turn.start.request
        self._goal = self._goal or one_line(request, 3 * limits.RULE_CHARS)
        if DIRECTIVE.search(request):
            for sentence in filter(DIRECTIVE.search, _SENTENCE_END.split(request)):
                if not QUESTION.match(sentence):
                    self._standing[one_line(sentence, limits.RULE_CHARS)] = self.length
            while len(self._standing) > limits.STANDING_INSTRUCTIONS:
                # The least lasting go first, and of those neither the oldest nor the newest.
                least = min(map(_weight, self._standing))
                weakest = [said for said in self._standing if _weight(said) == least]
                del self._standing[weakest[len(weakest) // 2]]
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
        return list(dict.fromkeys(act.call.action for turn in turns for act in turn.uses if act.ok))[:4]


def _weight(sentence: str) -> int:
    """An opening `always` outlasts one in mid-sentence, which outlasts a passing `don't`."""
    found = _LASTING.search(sentence)
    return 0 if not found else 2 if found.start() <= len("Please ") + 1 else 1
