"""Some servers leave a model's thoughts at the head of its text, where a tag in them would be run."""

_MARKS = {"<think>": "</think>", "<thought>": "</thought>", "<|channel>thought": "<channel|>"}


class ThoughtFilter:
    """Drops a block of thought that opens a reply, however the reply is cut into pieces."""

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
