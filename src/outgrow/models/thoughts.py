"""Takes out the thoughts that some servers leave in a reply's text, where a tag in them would be run."""

import re

_CLOSING = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "[THINK]": "[/THINK]",
    "<|channel>": "<channel|>",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
}
_MARKS = (*_CLOSING, *_CLOSING.values())
_MARK = re.compile(f"(?P<mark>{'|'.join(map(re.escape, _MARKS))})")
_LONGEST_MARK = max(map(len, _MARKS))
_BEGUN = {mark[:length] for mark in _MARKS for length in range(1, len(mark))}
_CALL = re.compile(r"TOOL ?:|<\|tool_call>")
# In code and in strings a mark is text: a file that is being written may hold one.
_QUOTED_OR_MARK = re.compile(
    r"^[ \t]*+(?P<fence>`{3,}+(?=[^`\n]*$)|~{3,}+)(?s:.*?)(?:^[ \t]*+(?P=fence)[`~]*+[ \t\r]*+$|(?P<open>\Z))"
    r"|(?<!`)(?P<ticks>`{1,9}+)[^\n]*?(?P=ticks)"
    r"|(?P<long>\"{3}|'{3}|<\|\"\|>)(?s:.*?)(?P=long)"
    # An argument may run over several lines. Any other quotation ends on its own.
    r"|(?:(?<=[(=])|(?<=[\"'], ))(?P<argument>[\"'])(?>(?s:\\.|(?!(?P=argument))[^\\])*)(?P=argument)"
    # A quote that follows a word opens nothing, as in 5", and one that a word follows closes nothing.
    r"|(?<![\\\w])[bfr]?(?P<quote>[\"'])(?>(?:\\.|(?!(?P=quote))[^\\\n])*)(?P=quote)(?!\w)"
    rf"|{_MARK.pattern}",
    re.MULTILINE,
)


class ThoughtFilter:
    """Gives the same answer however the reply is cut into pieces."""

    def __init__(self, unmarked: bool = False) -> None:
        self.unmarked = unmarked  # its thoughts have no opening mark: the server's template wrote it
        self._shown: list[str] = []
        self._held = ""
        self._closing = ""  # the mark that would end the block which opened the reply
        self._waiting = unmarked  # for the whole reply, since only that tells what is thought

    def feed(self, text: str, last: bool) -> tuple[str, bool]:
        """What can be shown now, and whether what was shown before has to be taken back."""
        self._held += text
        if not self._shown and not self._waiting and not self._past_opening_thoughts(last):
            return "", False
        self._waiting = self._waiting or bool(_MARK.search(self._held))
        if self._waiting:
            return self._rest() if last else ("", False)
        end = len(self._held)
        begun = (at for at in range(max(0, end - _LONGEST_MARK), end) if self._held[at:] in _BEGUN)
        cut = end if last else next(begun, end)
        text, self._held = self._held[:cut], self._held[cut:]
        self._shown += [text] if text else []
        return text, False

    def _past_opening_thoughts(self, last: bool) -> bool:
        while True:
            if not self._closing:
                head = self._held.lstrip()
                self._closing = next((end for start, end in _CLOSING.items() if head.startswith(start)), "")
                if not self._closing:
                    return last or not any(start.startswith(head) for start in _CLOSING)
            _, closed, answer = self._held.partition(self._closing)
            if not closed:
                self._held = self._held[-_LONGEST_MARK:]
                return False
            self._held, self._closing = answer, ""

    def _rest(self) -> tuple[str, bool]:
        shown = "".join(self._shown)
        answer = self._answer_in(shown + self._held)
        self._shown, self._held, self._waiting = [answer], "", False
        return (answer[len(shown) :], False) if answer.startswith(shown) else (answer, True)

    def _answer_in(self, text: str) -> str:
        kept: list[str] = []
        mentioned = set()  # closing marks that belong to an opening one in a sentence
        start = position = 0
        while found := _QUOTED_OR_MARK.search(text, position):
            if found["open"] is not None:  # a fence that is never closed ends with the thought it is in
                found = _MARK.search(text, found.start()) or found
            mark, position = found["mark"], found.end()
            if mark not in _CLOSING:
                if mark and mark not in mentioned:
                    kept, start, self.unmarked = [], position, True
                continue
            is_apart = mark.startswith("<|") or found.start() == start or text[found.start() - 1] == "\n"
            if is_apart or _closes_on_a_call(text, found):
                kept.append(text[start : found.start()])
                end = text.find(_CLOSING[mark], position)
                start = position = len(text) if end < 0 else end + len(_CLOSING[mark])
            else:
                mentioned.add(_CLOSING[mark])
        return "".join(kept) + text[start:]


def _closes_on_a_call(text: str, opening: re.Match[str]) -> bool:
    """A mark within a line is most often only mentioned, but what could run must not be left to chance."""
    following = _MARK.search(text, opening.end())
    if not following or following[0] != _CLOSING[opening[0]]:
        return False
    return bool(_CALL.search(text, opening.end(), following.start()))
