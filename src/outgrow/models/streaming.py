"""One attempt's stream, gathered into a whole reply or into none."""

import time
from collections.abc import Generator
from contextlib import closing

from outgrow import limits
from outgrow.budget import Budget
from outgrow.events import NativeCall
from outgrow.models.adapter import OTHER_MODEL, Piece, ProviderError, broke_off, spoiled
from outgrow.models.messages import Listener, Reply, estimate_tokens
from outgrow.models.thoughts import ThoughtFilter
from outgrow.text import encodable

_LONGEST_REFRAIN = 200
_COLLAPSE_ADVICE = "Your last reply fell into repetition. Leave text that must repeat to code."
_PIECES_BETWEEN_LOOKS = 128


class ReplyCollector:
    """Outlives a failure, since what had come by then was still counted by the server."""

    def __init__(self, model: str, thoughts: ThoughtFilter) -> None:
        self._model = model
        self._thoughts = thoughts
        self._tail = ""  # of all that came, thoughts included
        self._text: list[str] = []
        self._calls: list[NativeCall] = []
        self._end = ""
        self.began: float | None = None  # when the first piece came
        self.input_tokens = 0
        self.output_tokens = 0

    def collect(
        self, pieces: Generator[Piece, None, None], estimate: int, budget: Budget, listener: Listener | None
    ) -> Reply:
        self.input_tokens = estimate  # until the server gives its count
        try:
            with closing(pieces):
                self._gather(pieces, budget, listener)
            return self._reply()
        except ProviderError:
            if listener and self._text:
                listener.restart()
            raise
        finally:
            if not self.output_tokens:
                self.output_tokens = estimate_tokens("".join(self._text) + "".join(map(repr, self._calls)))

    def _gather(
        self, pieces: Generator[Piece, None, None], budget: Budget, listener: Listener | None
    ) -> None:
        room = limits.REPLY_CHARS
        for count, piece in enumerate(pieces, 1):
            self.began = self.began or time.time()
            self.input_tokens = piece.input_tokens or self.input_tokens
            self.output_tokens = piece.output_tokens or self.output_tokens
            self._calls += piece.calls
            self._end = piece.end or self._end
            self._tail = (self._tail + piece.text)[-limits.COLLAPSE_CHARS :]
            if piece.end or not count % _PIECES_BETWEEN_LOOKS:
                self._refuse_collapse()
            text, afresh = self._thoughts.feed(piece.text, bool(piece.end))
            if afresh:
                self._text, room = [], limits.REPLY_CHARS
                if listener:
                    listener.restart()
            if text := encodable(text)[:room]:
                self._text.append(text)
                room -= len(text)
                if listener and not listener.feed(text):
                    self._end = "stop"
                    return
            room -= sum(len(repr(call)) for call in piece.calls)
            if room <= 0:
                self._end = "length"
                return
            if not self._end:
                budget.check("seconds")

    def _reply(self) -> Reply:
        if not self._end:
            raise broke_off(self._model, "the stream ended early")
        text = "".join(self._text)
        if text.strip() or self._calls:
            return Reply(text, tuple(self._calls), cut_short=self._end == "length")
        if self._end == "length":
            raise ProviderError(
                "cramped", f"{self._model} spent its whole output limit on thinking.", OTHER_MODEL
            )
        raise spoiled(self._model, "gave an empty reply")

    def _refuse_collapse(self) -> None:
        tail = self._tail
        if len(tail) == limits.COLLAPSE_CHARS and any(
            tail[n:] == tail[:-n] for n in range(1, _LONGEST_REFRAIN + 1)
        ):
            raise spoiled(self._model, "fell into repeating itself", _COLLAPSE_ADVICE)
