"""Whether what follows a password's name is the password, where it could be a variable or a label.

The value cannot tell: `hunter_two` is either. The way it is written and the lines around it can.
"""

import re
from typing import NamedTuple

from outgrow.keys import looks
from outgrow.keys.scanning import Span, compiled, ends_line

_AROUND = 400  # characters on each side
_WORD = r"[^\W_][\w.!@\#À-ÿ-]{5,63}+"
_PHRASE = r"[a-z]{2,20}+(?:[ ][a-z]{2,20}){2,7}"
_WORDS = rf"""(?xa)
    b? (?P<quote>\\?["']) (?P<quoted>{_WORD} | {_PHRASE}) (?P=quote)
    | (?P<bare> (?<==[ ]){_PHRASE}(?=\r?\n|\Z) | {_WORD}) (?<!\.) (?=[\s;&,"'<]|\\[rn]|\Z)
"""
# Lines that no file of settings has: a keyword, a call or a subscript.
_CODE = r"""(?xm) ^ [-+\d:|\t ]*+
    (?: (?:import|def|class|return|const|let|var|val|func|fn|interface|struct) [ ] [A-Za-z_{]
      | from[ ][\w.]+[ ]import | local[ ]\w+[ ]= | (?:if|elif|while)[ ][^\[\n]*: | (?:self|this)\.
      | [\w.@ =]*\w\( (?!\)[ ]?\{|s\)) | \w+[ ]=[ ]\w+\[ )"""
_FOUND_IN_FILE = r"[^\s:]+\.(\w+)(?::|-\d+-)"
_SOURCE_FILES = "py js mjs cjs jsx ts tsx vue rb go rs java kt swift cs php lua dart c cpp tf"
_GOES_ON = r"\s{0,80}+(?:[)}]|,(?!\w+=))|[ ](?:if|or|and)[ ]"
_INDENTED = r"(?:[-+]| *\d+[\t:|] ?)?+(?: {2}|\t)"
_SECTION = r"(?m)^\W?\[[^\n\[\]]+\]\r?$"
_LIKE_A_NAME = r"\D*[^\d!]\d?"  # code seldom has digits but one at the end


class Assignment(NamedTuple):
    text: str
    start: int
    name: str
    sign: str  # without the spaces after it
    value_start: int

    def before(self) -> str:
        return self.text[max(0, self.start - _AROUND) : self.start]

    def line_before(self) -> str:
        return self.before().rpartition("\n")[2]

    def after(self, value_end: int) -> str:
        return self.text[value_end : value_end + _AROUND]

    def is_of_environment(self) -> bool:
        return self.name.isupper() and self.text[self.value_start - 1] == self.sign == "="


def plain_password(at: Assignment) -> Span | None:
    """One that is only words, or is short."""
    if not looks.names_a_password(at.name) or not (found := compiled(_WORDS).match(at.text, at.value_start)):
        return None
    group = "quoted" if found["quoted"] else "bare"
    value, after = found[group], at.after(found.end())
    if not looks.is_chosen(value, at.name) or _is_a_label(at, value, after):
        return None
    if at.sign == ">":
        is_literal = after.startswith("</")
    elif at.name.isupper() and (at.sign.endswith("value:") or at.line_before() == "ENV "):
        is_literal = ends_line(after, 0)
    else:
        is_literal = is_setting(at, value) if group == "bare" else _is_given(at, value)
    return found.span(group) if is_literal else None


def is_setting(at: Assignment, value: str) -> bool:
    """Whether a value with no quotes is written as a shell or a file of settings has it, and not as code."""
    sign, line, after = at.sign.strip(), at.line_before(), at.after(at.value_start + len(value))
    is_tight = at.text[at.value_start - 1] == at.sign == "="
    if at.is_of_environment() and ends_line(after, 0):  # even if the next line closes a block
        return True
    if sign not in ("=", ":") or compiled(_GOES_ON).match(after):
        return False
    if at.is_of_environment() or (is_tight and (at.name[0] == "-" or re.search(r"\w[;?&=]\Z", line[-2:]))):
        return True
    if not (is_tight or ends_line(after, 0)) or re.search(r"\b(?:var|val|let) \Z", line[-5:]):
        return False
    if "." in value and looks.reads_as_a_variable(value) and not value[-2:].isdigit():
        return False
    if not re.fullmatch(_LIKE_A_NAME, value) and (sign == ":" or re.fullmatch(r"[A-Z][a-z]+\w*", value)):
        return True
    if sign == ":" and at.name.lower() in ("pass", "secret") and re.search(r"\w \Z", line[-2:]):
        return False  # the end of a sentence
    if file := compiled(_FOUND_IN_FILE).match(line):
        return file[1] not in _SOURCE_FILES.split()
    if sign == "=" and not compiled(_SECTION).search(at.before()):
        is_expression = re.search("[ .]", value) or looks.reads_as_a_variable(value)
        if (is_expression or compiled(_INDENTED).match(line)) and not is_tight:
            return False
    return not compiled(_CODE).search(at.before() + at.text[at.start : at.value_start] + value + after)


def _is_given(at: Assignment, value: str) -> bool:
    """Whether a value in quotes belongs to the name, and is no message, type or other choice beside it."""
    line = at.line_before()
    if at.sign.endswith(","):  # a definition or a default, and not a list of names
        return at.name.isupper() and line.rstrip("\"' ").endswith("(")
    if "=" in at.sign:
        return not at.sign.startswith(('":', "':"))
    return ":" in at.sign and not re.search("[ .]", value) and not re.search(r"\bdef |\? .\Z", line)


def _is_a_label(at: Assignment, value: str, after: str) -> bool:
    """The name of a secret that a cluster keeps, or a capitalised word among others, as in a translation."""
    if at.name.lower().endswith("secret") and ":" in at.sign and "-" in value:
        return not looks.is_password(value)
    if not (value.isalpha() and value.istitle()) or at.is_of_environment():
        return False
    initials = re.findall(r"""[:=>] ?["']?(\w)""", at.before() + after)
    return value.startswith("Pass") or 2 * sum(map(str.isupper, initials)) > len(initials)
