"""One attempt's stream, gathered into a whole reply or into none."""

import time
from collections.abc import Generator
from contextlib import closing

from outgrow import limits
from outgrow.budget import Budget
from outgrow.events import NativeCall
from outgrow.models.adapter import OTHER_MODEL, Failure, Piece, broke_off
from outgrow.models.messages import Listener, Reply, estimate_tokens
from outgrow.models.thoughts import ThoughtFilter
from outgrow.text import encodable


class Reading:
    """Outlives a failure, since what had come by then was still counted by the server."""

    def __init__(self, model: str, prompt_tokens: int) -> None:
        self._model = model
        self._text: list[str] = []
        self._calls: list[NativeCall] = []
        self._end = ""
        self.began: float | None = None  # when the first piece came
        self.input_tokens = prompt_tokens  # the estimate stands until the server gives its count
        self.output_tokens = 0

    def read(self, pieces: Generator[Piece, None, None], budget: Budget, listener: Listener | None) -> Reply:
        try:
            with closing(pieces):
                self._gather(pieces, budget, listener)
            return self._reply()
        except Failure:
            if listener and self._text:
                listener.restart()
            raise
        finally:
            if not self.output_tokens:
                self.output_tokens = estimate_tokens("".join(self._text) + "".join(map(repr, self._calls)))

    def _gather(
        self, pieces: Generator[Piece, None, None], budget: Budget, listener: Listener | None
    ) -> None:
        room, thoughts = limits.REPLY_CHARS, ThoughtFilter()
        for piece in pieces:
            self.began = self.began or time.time()
            self.input_tokens = piece.input_tokens or self.input_tokens
            self.output_tokens = piece.output_tokens or self.output_tokens
            self._calls += piece.calls
            self._end = piece.end or self._end
            if text := encodable(thoughts.feed(piece.text, bool(piece.end)))[:room]:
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
            raise Failure("cramped", f"{self._model} spent its whole output limit on thinking.", OTHER_MODEL)
        raise Failure("passing", f"{self._model} gave an empty reply.", "Try again, or reword the request.")
