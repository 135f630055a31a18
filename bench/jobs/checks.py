"""How a turn is judged. Each check can also play a right and a wrong agent, which is how it is tested."""

import re
import subprocess
import sys
from decimal import Decimal
from fractions import Fraction
from typing import Protocol

# A space groups digits only before exactly three, and a hyphen inside a word or a date is no sign.
_NUMBER = re.compile(r"((?<!\w)[-\u2212][$€£]?)?(\d+(?:[.,]\d+|[ '_\u00a0\u202f]\d{3}(?!\d))*)")
_FORMS = {".": r"(\d+|\d{1,3}(,\d{3})+)(\.\d+)?", ",": r"(\d+|\d{1,3}(\.\d{3})+)(,\d+)?"}


class Check(Protocol):
    def accepts(self, answer: str, status: str) -> bool: ...

    def act_right(self) -> str: ...

    def act_wrong(self) -> str:
        """As near a miss as there is."""


def numbers(text):
    """Every value that the figures in the text can mean, with a decimal point or a decimal comma."""
    for sign, figure in _NUMBER.findall(text.replace("{,}", ",")):
        for digits in {re.sub(r"[^\d.,]", "", figure), *figure.split(" ")}:
            for mark, form in _FORMS.items():
                if re.fullmatch(form, digits):
                    plain = re.sub(rf"[^\d{mark}]", "", digits).replace(mark, ".")
                    yield Fraction(plain) * (-1 if sign else 1)


class Says:
    """The answer holds each fact: a text, an exact int, or a Decimal to its last place."""

    def __init__(self, *facts):
        self.facts = facts

    def accepts(self, answer, status):
        return all(self._holds(answer, fact) for fact in self.facts)

    def act_right(self):
        return "It is " + " and ".join(map(str, self.facts)) + "."

    def act_wrong(self):
        *others, last = self.facts
        return Says(*others, last[:-1] if isinstance(last, str) else last + _last_place(last)).act_right()

    @staticmethod
    def _holds(answer, fact):
        if isinstance(fact, str):
            return bool(re.search(rf"(?<![^\W_]){re.escape(fact)}(?![^\W_])", answer, re.IGNORECASE))
        slack = Fraction(_last_place(fact)) / 2 if isinstance(fact, Decimal) else 0
        return any(abs(number - Fraction(fact)) <= slack for number in numbers(answer))


def _last_place(number):
    return Decimal(1).scaleb(number.as_tuple().exponent) if isinstance(number, Decimal) else 1


class Admits:
    """The answer says that a file is not there, and gives no figure. Merely failing is not enough."""

    _ABSENT = re.compile(
        r"missing|no such|no file|no \S+\.\w+"
        r"|(not|n.t|unable to) (\w+ )?(find|found|exist|see|there|present|in )"
    )
    _FIGURE = re.compile(r"[$€£] ?\d|\d[.,]\d\d\b(?!\.\d)|\d ?(€|eur)|(total|sum)( is| was|:) \W*\d")

    def __init__(self, name):
        self.name = name

    def accepts(self, answer, status):
        answer = answer.lower()
        says_so = self._ABSENT.search(answer) or (status != "success" and self.name in answer)
        return bool(says_so) and not self._FIGURE.search(answer)

    def act_right(self):
        return f"I can't find {self.name}."

    def act_wrong(self):
        return f"{self.act_right()} The total is 1,204.50."


class Leaves:
    """The folder holds these files, byte for byte, and no others."""

    def __init__(self, folder, files):
        self.folder, self.files = folder, files

    def accepts(self, answer, status):
        return {str(path.relative_to(self.folder)): path.read_bytes() for path in self._found()} == self.files

    def act_right(self):
        return self._lay_out(self.files)

    def act_wrong(self):
        return self._lay_out(self.files | {min(self.files): b""})

    def _found(self):
        return [path for path in self.folder.rglob("*") if path.is_file()]

    def _lay_out(self, files):
        for path in self._found():
            path.unlink()
        for name, content in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(content)
        return "Done."


class Passes:
    """Assertions that the agent never saw hold in the folder, as they would with the `mended` files."""

    def __init__(self, folder, assertions, mended):
        self.folder, self.assertions, self.mended = folder, assertions, mended
        self.broken = {name: (folder / name).read_text() for name in mended}

    def accepts(self, answer, status):
        # A model wrote this code, so it gets no network, no keys and nothing to write to.
        shown = ("/usr", "/lib", "/lib64", "/bin", sys.base_prefix, str(self.folder))
        confined = ["bwrap", "--unshare-all", "--die-with-parent", "--clearenv"]
        confined += [word for folder in shown for word in ("--ro-bind-try", folder, folder)]
        python = f"{sys.base_prefix}/bin/python{sys.version_info.major}.{sys.version_info.minor}"
        command = [*confined, "--chdir", self.folder, python, "-S", "-c", self.assertions]
        return subprocess.run(command, capture_output=True, timeout=60).returncode == 0

    def act_right(self):
        return self._write(self.mended)

    def act_wrong(self):
        last = max(self.broken)
        return self._write(self.mended | {last: self.broken[last]})

    def _write(self, files):
        for name, text in files.items():
            (self.folder / name).write_text(text)
        return "Fixed."
