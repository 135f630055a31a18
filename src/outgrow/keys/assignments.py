"""Secrets that are known by the name that they are assigned to."""

import re
from collections.abc import Iterator

from outgrow.keys import literals, looks
from outgrow.keys.literals import Assignment
from outgrow.keys.scanning import Span, compiled, ends_line, long_words

_NAME_PARTS = b"key token secret pass pw psk auth credential bearer _salt _pat".split()
_SIGN = rb"""(?x)
    (?P<rest>[\w-]{0,40}+)
    (?P<sign> \\?["'] ,? \s{0,40}+ \\?["']? value \\?["']? [ ]?[:=]  # the name is itself a field's value
      | ["']? [ ]?[:=] \r?\n
      | \\?["'`]? \]? \*{0,2} [ \t]{0,40}+ (?: :[ ]?[\w\[\]]{1,20}[ ]= | := | => | = | :\*{0,2} )
      | ["'], (?=[ ]{0,40}+["']) | > | [ ] | ["']?\r?\n[ ]{0,40}value: )
    [ \t]{0,40}+ (?=\S{5}|["'].{16}|\w{3,4}[ ]\S{16})"""
# An atomic group, since before Python 3.11.5 a possessive group goes wrong after a failed lookahead.
_SCHEME = r"(?i:Bearer|Basic|Token|Bot|Api-?Key|OAuth|SSWS)[ ]"
_VALUE = rf"""(?xa)
    [bur]? (?P<quote>\\?["'`]) (?P<scheme>{_SCHEME})?
      (?P<quoted>[^\s"'`\\]{{8,}}+) (?P=quote)
    | (?P<bare_scheme>{_SCHEME})?
      (?P<bare> (?> (?: [^\s"'`\\<,;(){{}}\[\]&] | &(?![\w.-]{{1,40}}=) ){{8,}} ) ) (?P<next>.?)
"""
# A value with all its punctuation, where quotes, the line's end or another setting show how far it goes.
_WHOLE_VALUE = r"""(?xa)
    (?P<quote>["'`]) (?P<quoted> (?> (?:(?!(?P=quote))[ -~]){0,128} ) ) (?P=quote) (?![\w\\@\#$%^~])
    | (?P<bare> (?> (?: (?!(?:\\n|[;&,])\w{3,40}=) [!-~] ){8,128} ) ) (?!\S)
"""
# In any other syntax: a type, a default, a call or a tag may stand between a name and the next drawn value.
_SET_OFF = r"""(?:(?<=["'>])|(?<=\?= )|(?<=:-))[\w+/=-]{20,200}+(?=["'<}\r\n]|\Z)"""
_LEADING_NAME = r"""(?<![\w-])(?:[\w-]++["']?[^"'\n,;]{0,40}?)(?:(?<=[(\[{>])\s++[^"'\n,;]{0,12}?)?["']?\Z"""
_NO_NAME = r"(?i)(?<![\w-])(?:auth\b|token(?=\.| \w))"  # an object, or a word in a sentence
_IN_SENTENCE = r"(?i)\bpassword \w+ \w+ \w"
_CALL = r"[\w.:!?&*]+[(\[].*[)\]]"
_VARIABLE = r"[-*&!@$]*[A-Za-z_]\w*+(?:[?!]?(?:\.|->|::)[A-Za-z_]\w*+)+[?!]?|(?=.*_)\w+"
# What makes the next name part of an address, or that of a cursor.
_HARMLESS_LEAD = r"""(?:arn:aws[\w:/-]*|(?:paging|pagination)["']?):\s*+\{?\s*+["']?\Z"""
_MARKED_WORDS = r"[^\W\d_]+[!?*]"  # a label, an outcry, or an optional type
_UUID = r"(?i)[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"
_FINGERPRINT = r"[\dA-F]{40}"  # of a public key, as GPG writes it
_OF_A_RECORD = r"""["']id\\?["']:|\[\s*+\{"""  # a field beside an id, or in a list of objects
_ENCODED = r"(?![a-z]{3,}/)(?:base64:)?[\w+/-]+=*"
_LONGEST_REREAD = 100  # of a value that is no secret, in search of a name inside it


def after_names(text: str, lowered: bytes, shape: bytes) -> Iterator[Span]:
    for part in _NAME_PARTS:
        done = 0
        for named in re.finditer(_SIGN.replace(b"(?x)", b"(?x)" + part), lowered) if part in lowered else ():
            if named.start() < done:
                continue
            earliest = max(0, named.start() - 60)
            start = max(earliest, shape.rfind(b" ", earliest, named.start()) + 1)
            at = Assignment(text, start, text[start : named.end("rest")], named["sign"].decode(), named.end())
            if not (kind := _kind_at(at)) or compiled(_HARMLESS_LEAD).search(text, earliest, start):
                continue
            span = _whole_secret(at, kind) or (literals.plain_password(at) if kind == "password" else None)
            found = None if span else compiled(_VALUE).match(text, at.value_start)
            if span := span or (found and _secret_in(found, at, kind)):
                yield span
                done = span[1]
            elif found and len(found[0]) > _LONGEST_REREAD:
                done = found.end() - 1


def _kind_at(at: Assignment) -> looks.SecretKind | None:
    kind = looks.kind_of(at.name)
    if at.name.lower() in ("key", "pass") and (word := re.search(r"\w+([. ])\Z", at.before()[-20:])):
        # These say little without the word before: `maps.key`, `API key`, `first pass`.
        fuller = looks.kind_of(word[0] + at.name)
        kind = kind if (fuller, word[1]) == ("key", " ") else fuller
        if word[1] == "." and kind == "key":
            return kind
    if kind == "key" and at.name.lower() in ("key", "data-key") and at.sign != " =":  # most often a record's
        return None
    if kind and (at.sign.endswith("\n") or (at.name, at.sign) == ("PASS", ":")):  # a block's start, a verdict
        return "key" if kind == "key" else "perhaps"
    return kind


def near_names(text: str, shape: bytes) -> Iterator[Span]:
    """Only the little that comes before each long word is read."""
    for start in long_words(shape):
        if not (value := compiled(_SET_OFF).match(text, start)) or not looks.is_random(value[0], 20):
            continue
        before = text[max(0, start - 120) : start]
        if not compiled(b"|".join(_NAME_PARTS)).search(before.encode("ascii", "replace").lower()):
            continue
        lead = compiled(_LEADING_NAME).search(before)
        if not lead or compiled(_HARMLESS_LEAD).search(before, 0, lead.start()):
            continue
        if compiled(_UUID).fullmatch(value[0]) and re.search(_IN_SENTENCE, lead[0]):  # whose it is, in a log
            continue
        kinds = set(map(looks.kind_of, re.findall(r"[\w-]+", re.sub(_NO_NAME, "", lead[0]))))
        if kinds & {"password", "token"} and not looks.is_stand_in(value[0]):
            yield value.span()


def _whole_secret(at: Assignment, kind: looks.SecretKind) -> Span | None:
    """One that holds what would otherwise end a value: a bracket, a comma, a quote or a space."""
    text, name, sign = at.text, at.name, at.sign
    if text.endswith(tuple("(,;{?&"), 0, at.start):
        return None
    if not (name.isupper() or kind == "password") or sign in (" ", ">") or sign.endswith("\n"):
        return None
    if not (found := compiled(_WHOLE_VALUE).match(text, at.value_start)):
        return None
    if found["quote"]:
        value, start = found["quoted"], found.start("quoted")
        is_secret = len(value) >= 16 and (name.isupper() or sign[-1] != ",") and looks.is_scrambled(value)
    else:
        value, start = found["bare"].rstrip("\"'`,;.:"), at.value_start
        is_setting = at.is_of_environment()
        if not (is_setting or ends_line(text, found.end())) or compiled(_CALL).fullmatch(value):
            return None
        if compiled(_VARIABLE).fullmatch(value) or not re.search(r"[^\w+/=-]", value):
            return None  # an ordinary reading finds its end
        is_chosen = is_setting and kind == "password" and not re.search(r"^\$|[\\\"'`<]|[,;)]$", found[0])
        is_secret = looks.is_scrambled(value) or (is_chosen and looks.is_password(value))
    return (start, start + len(value)) if is_secret and not looks.is_stand_in(value) else None


def _secret_in(found: re.Match[str], at: Assignment, kind: looks.SecretKind) -> Span | None:
    name, sign = at.name, at.sign
    group = "quoted" if found["quoted"] else "bare"
    value, start = found[group], found.start(group)
    if sign == " " and kind == "key" and not name.startswith("--"):
        return None
    if sign == " " and not name.startswith("--") and not (name.isupper() and group == "quoted"):
        kind = "token"
        if name != "Bearer" and not ("_" in name and re.fullmatch(r"[A-Za-z0-9+/]+", value)):
            return None
    if (sign.endswith(",") and not name.isupper()) or (sign == ">" and found["next"] != "<"):
        return None
    if group == "bare":
        if found["next"] in ("(", "[", "{") and not (name.isupper() and sign == "="):
            return None
        value = value.rstrip(".:")
    if looks.is_stand_in(value):
        return None
    may_be_code = group == "bare" and not (kind == "password" and _is_literal(found, at))
    if found["scheme"] or found["bare_scheme"]:
        is_secret = looks.is_random(value, 12)
    elif may_be_code and kind != "key" and compiled(_VARIABLE).fullmatch(value):
        is_secret = len(value) >= 20 and any(looks.is_random(part, 14) for part in re.split(r"[\W_]", value))
    elif kind == "key":
        is_secret = _is_key(value, at) and (group == "quoted" or len(value) >= 24)
    elif kind != "password":
        is_secret = looks.is_random(value, 16 if kind == "token" else 24)
    elif compiled(_MARKED_WORDS).fullmatch(value) and (may_be_code or value[1:].islower()):
        is_secret = looks.is_random(value, 12)
    else:
        is_numbered = re.fullmatch(r"\D+\d", value) and looks.reads_as_a_variable(value)  # as `password2` is
        is_variable = (is_numbered and not literals.is_setting(at, value)) or found["next"] in (",", ")")
        is_code = may_be_code and is_variable and value.isidentifier()
        is_secret = looks.is_random(value) if is_code else looks.is_password(value)
    return (start, start + len(value)) if is_secret else None


def _is_key(value: str, at: Assignment) -> bool:
    """Where the name leaves open whether it is a key to a service or to a record."""
    if compiled(_UUID).fullmatch(value):  # in a reply or a log, that is an id
        return at.sign == " =" and at.name != "key"
    if compiled(_FINGERPRINT).fullmatch(value):
        return False
    if at.sign[0] in "\\\"'" and compiled(_OF_A_RECORD).search(at.before() + at.after(at.value_start)):
        return False
    has_drawn_run = any(looks.is_random(run, 12) for run in re.split("[-_]", value[:200]))
    return has_drawn_run and looks.is_random(value) and bool(compiled(_ENCODED).fullmatch(value))


def _is_literal(found: re.Match[str], at: Assignment) -> bool:
    value = found["bare"]
    if found["next"].strip() or value.startswith(("$", "*", "&")):
        return False
    if "." in value and looks.kind_of(value.rpartition(".")[2][-100:]):  # as in `form.password2`
        return False
    return literals.is_setting(at, value)
