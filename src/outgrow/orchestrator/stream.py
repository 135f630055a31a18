"""Shows a reply as it arrives, without ever showing a tag or what follows one."""

import re

from outgrow.events import Emit, TextRetracted, TextStreamed
from outgrow.orchestrator import tags

_LONGEST_OPENER = len("[ CREATE_TOOL :")
_TAG_AHEAD = re.compile(rf"\[SHOW|\[[Tt]ool:|\[TOOL |{tags.OPENER.pattern}")
_MAYBE_TAG = re.compile(r"[\[<][\w |]*\Z")
_NEXT_LINE_BEGUN = re.compile(r"\n\s*+.{30}", re.DOTALL)


class Stream:
    """A model's listener. From the first thing that looks like a tag, text waits for the whole reply."""

    def __init__(self, emit: Emit, cues: tags.Cues) -> None:
        self._emit = emit
        self._cues = cues
        self._shown: list[str] = []
        self._held = ""
        self._next_look = 0  # not zero once a tag has been seen

    def feed(self, text: str) -> bool:
        self._held += text
        if not self._next_look:
            self._release()
        if not self._next_look or len(self._held) < self._next_look:
            return True
        # Looking at growing intervals keeps the work linear in a long argument.
        self._next_look = len(self._held) * 5 // 4
        decision = tags.parse("".join(self._shown) + self._held, self._cues)
        # The line must be over, since a closing backtick would turn the call into text.
        return not _NEXT_LINE_BEGUN.search(decision.dropped)

    def restart(self) -> None:
        if self._shown:
            self._emit(TextRetracted())
        self._shown, self._held, self._next_look = [], "", 0

    def finish(self, thought: str) -> None:
        """Show what was held back and proved to be text."""
        if rest := thought[len("".join(self._shown)) :]:
            self._emit(TextStreamed(rest))

    def _release(self) -> None:
        held = self._held
        tag = _TAG_AHEAD.search(held)
        self._next_look = 1 if tag else 0
        suspect = tag or _MAYBE_TAG.search(held, max(0, len(held) - _LONGEST_OPENER))
        safe = held[: suspect.start() if suspect else None].rstrip()
        if self._shown or not (tags.LEADING_FENCE.fullmatch(safe) or safe.strip() in ("", "~", "~~")):
            self._held = held[len(safe) :]
            if safe:
                self._shown.append(safe if self._shown else safe.lstrip())
                self._emit(TextStreamed(self._shown[-1]))
