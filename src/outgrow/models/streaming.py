"""One attempt's stream, gathered into a whole reply or into none."""

import time
from collections.abc import Generator
from contextlib import closing

from outgrow import limits
from outgrow.budget import Budget
from outgrow.events import NativeCall
from outgrow.models.adapter import OTHER_MODEL, Piece, ProviderError, broke_off
from outgrow.models.messages import Listener, Reply, estimate_tokens
from outgrow.text import encodable

_MARKS = {"<think>": "</think>", "<thought>": "</thought>", "<|channel>thought": "<channel|>"}


class ReplyCollector:
    """Outlives a failure, since what had come by then was still counted by the server."""

    def __init__(self, model: str) -> None:
        self._model = model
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
            raise ProviderError(
                "cramped", f"{self._model} spent its whole output limit on thinking.", OTHER_MODEL
            )
        raise ProviderError(
            "passing", f"{self._model} gave an empty reply.", "Try again, or reword the request."
        )


class ThoughtFilter:
    """Drops a block of thought that opens a reply, however the reply is cut into pieces.

    Some servers leave thoughts in the text, where a tag in them would be run.
    """

    def __init__(self) -> None:
        self._held = ""
        self._closing = ""  # the mark that is awaited
        self._answering = False

    def feed(self, text: str, last: bool) -> str:
        """What can be shown so far."""
        if self._answering:
            return text
        self._held += text
        if not self._closing:
            head = self._held.lstrip()
            self._closing = next((end for start, end in _MARKS.items() if head.startswith(start)), "")
            if not self._closing:
                self._answering = last or not any(start.startswith(head) for start in _MARKS)
                return self._held if self._answering else ""
        _, closed, answer = self._held.partition(self._closing)
        self._answering = bool(closed)
        self._held = self._held[-len(self._closing) :]
        return answer
