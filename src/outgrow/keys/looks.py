"""Whether a name or a value looks like a secret's."""

import re
from functools import cache, lru_cache
from typing import Literal

# Chosen by a person; drawn at random; either or no secret; drawn at random or a record's id.
SecretKind = Literal["password", "token", "perhaps", "key"]

_PIECE = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+"
_PASSWORD = r"(?:passw(?:or)?d|passphrase|secret)$|^(?:(?:db|admin|root)?pass|(?:root)?pw|pwd|pin)$"
_TOKEN = r"token$|^(?:auth|authorization|credentials?|bearer|pem)$|(?:api|access|secret|private|auth)key$"
_SECRET_KEYS = """
    api access secret private auth signing encryption master app license account subscription client service
    admin shared preshared consumer role
"""
# Before the word: what is published, or is of no use as it stands.
_HARMLESS = "public pub publishable hashed encrypted"
# Before "token" or "key": what has to be passed on to get the next page, or to repeat a request.
_PASSED_ON = "page next continuation sync cursor pagination resume csrf xsrf cache idempotency gpg"
# The same, unless in capitals: such a name is a setting's, and its first word may as well be a service.
_OF_REPLIES = """
    nextpage prev previous paging start starting end last after before offset scroll skip delta forward
    backward marker change lock request cart checkout order invoice transaction
"""
# Before "key": what it finds.
_OF_RECORDS = """
    sort primary foreign partition row range hash shard index unique lookup dedup dedupe evaluated cached
    object file blob asset image video media document record entity item product customer payment place
    message event job task issue project group parent node thread correlation trace site host
"""
# First in a name: what is done with a password.
_SWITCHES = "is has use show hide ask require no skip prompt"
# Before "pass": one of several over the same thing, or a ticket.
_ROUNDS = """
    first second third last next final single two multi render compiler forward backward high low
    boarding season day annual bus ski
"""
# After it: what says something about a secret without being one.
_ABOUT = """
    id ids name names file path dir url uri endpoint host port type kind hash digest sha md fingerprint arn
    length len size count limit ttl expiry expires at time timeout version format algorithm method mode prefix
    header field label env var regex pattern chars enabled required user username email address ref
    uuid guid uid sid mint contract request
"""
# After it: as often that, as which secret it is.
_SETTINGS = "region hasher encoder backend date template project rate min max policy"
# Before "secret": the name of one that a cluster keeps.
_KEPT = "existing tls pull"
# What stands under a password's name and is none: its own names, types, states, settings and defaults.
_PROGRAMS_WORDS = f"""{_ABOUT}
    password passwd pass passphrase pwd pw secret token key credential auth login db database admin root
    the a new old current confirm shared test dummy fake sample placeholder wrong bad some change me here todo
    string str text byte bytearray char varchar number integer boolean bool object unknown any value data
    input arg argument option flag parameter param prompt stdin config setting default environment instead
    true false none null nil undefined empty blank unset not set optional disabled always never on create
    hidden masked redacted filtered removed omitted encrypted hashed plain plaintext raw random generated
    invalid incorrect missing expired changed updated unchanged accepted failed success error reset forgot
    keyring vault bcrypt argon compat postgres mysql redis guest app api latest
    too short long weak strong mismatch
"""
_QUALIFIER = "^(?:my|the|test|new|old|bad|wrong|some|user)"
_CONSTANT = r"[A-Z]+(?:_[A-Z]+)+"
_SHORTEST_CHOSEN = 6
_FIELD = r"\$[{(]|#\{[\w.:\[\]]+\}|\{\{|\{[\w.]*\}|%\("
_STAND_IN = (
    r"^[$%@&*~/.<\[{(]+[A-Za-z_/.]*\W*$|^\$[A-Z_\d]+$|^(?:~|\.{0,2})/[\w.-]{1,20}/[a-z.]|^\$\w{1,9}\$"
    rf"|^(?:{_FIELD})|^<.*>$|\[[A-Z_\d]{{3,}}\]|://|\.\.\.|…|\*\*\*"
    r"|^0x(?:\w{1,16}|\w{40})$|^[\d.]+$|\(\?:|(?i:xxxx|example|your[-_a-z]{3}|changeme)"
    r"|(?:^[~^v]?|[<>=~]=)\d+\.\d+\.\d+(?:[-+][\w.]+)?$|^\d{4}-\d\d-\d\dT[\d:.+Z-]+$"
    r"|^\$[a-z_]+\d*$|%[YHdm].?%[mMd]|a-zA-Z|a-z0-9|\[\^?(?:a-z|A-Z|0-9)|\\[dws][+*{]"
    r"|^(?i:n?(?:var)?char|string)\(\d+\)$|^(?:workspace|npm|arn):|^[a-z_]+/[\w./-]+\.[a-z]{2,4}$"
    r"|^(?:required|nullable|sometimes)\||^(?:ch|pi|pm|cus|txn|evt|req|ord|(?:wc_)?order)_[^\W_]+$"
    r"|^ ?([+,.]).*\1 ?$"  # the code between two strings
)


@lru_cache(4_096)
def kind_of(name: str) -> SecretKind | None:
    """What a variable, field or option of this name holds, if it may be a secret."""
    words = _words(re.sub(r"(?<=[a-z])token", "_token", name))
    for at in reversed(range(len(words))):
        word, before, after = words[at], words[:at], words[at + 1 :]
        word = "key" if word == "keys" and before[-1:] == ["api"] else word
        if re.search(_PASSWORD, word) or (word == "psk" and not after):  # within a name, it is a cipher's
            kind: SecretKind = "perhaps" if word == "secret" and _any_of(before[-1:], _KEPT) else "password"
        elif re.search(_TOKEN, word) or (word == "key" and _any_of(before[-1:], _SECRET_KEYS)):
            kind = "password" if word == "key" and before[-1] == "secret" else "token"
        elif before and (
            (word in ("key", "salt") and name.isupper())
            or word == "pat"
            or (word == "keys" and _any_of(before[-1:], _SECRET_KEYS))
        ):
            kind = "perhaps"
        elif word == "key" and not after and not name.isupper() and not kind_of("_".join(before)):
            kind = "key"
        else:
            continue
        if _is_harmless(word, before, name.isupper()) or _any_of(after, _ABOUT):
            return None
        return "perhaps" if (after and not name.isupper()) or _any_of(after, _SETTINGS) else kind
    return None


def _is_harmless(word: str, before: list[str], in_capitals: bool) -> bool:
    if _any_of(before[-2:], _HARMLESS) or (word == "pass" and _any_of(before[-1:], _ROUNDS)):
        return True
    if word not in ("token", "key"):
        return False
    if in_capitals:
        return _any_of(before[-1:], _PASSED_ON)
    is_next = before[:1] == ["next"] and not _any_of(before, _SECRET_KEYS)
    return is_next or _any_of(before[-1:], _PASSED_ON + _OF_REPLIES + (_OF_RECORDS if word == "key" else ""))


@lru_cache(4_096)
def names_a_password(name: str) -> bool:
    """So surely that even a plain word under this name is one."""
    words = _words(name)
    last = words[-2] if words[-2:] == ["secret", "key"] else "".join(words[-1:])
    if _any_of(words[:1], _SWITCHES) or not kind_of(name):
        return False
    return last == "psk" or (last != "pin" and bool(re.search(_PASSWORD, last)))


def is_chosen(value: str, name: str = "") -> bool:
    """Where only a password can stand, all is one but a stand-in, or the words that programs have for it."""
    if len(value) < _SHORTEST_CHOSEN or (is_stand_in(value) and not value.isdigit()):
        return False
    if re.fullmatch(_CONSTANT, value):
        return False
    if value[-2:].isdigit():
        return name.lower() != "pass" or not value.isdigit()  # else a count of tests
    return not all(map(_is_programs_word, set(_words(value)) - set(_words(name))))


def reads_as_a_variable(value: str) -> bool:
    """A name ends in what it holds, as `stored_password` does. A constant has only capitals."""
    words = _words(value)[0 if "." in value else -1 :]
    return "-" not in value and (value.isupper() or any(map(_is_programs_word, words)))


def is_stand_in(value: str) -> bool:
    """A variable, a field, a path, a number, a version, a pattern, a hash, an id or a placeholder."""
    value = value[:200]
    return bool(re.search(_STAND_IN, value) or (re.search(_FIELD, value) and not is_scrambled(value)))


def is_random(value: str, shortest: int = 16) -> bool:
    """Words and names change between letters, capitals and digits far less often than drawn characters."""
    pieces = re.findall(_PIECE, value[:200])
    letters = sum(map(len, pieces))
    if len(value) < shortest or len(pieces) < 4 or len(set(value)) < 7 or not value.isascii():
        return False
    is_one_run = (
        value.isalnum() and sum(map(str.isdigit, pieces)) >= 2 and value in (value.lower(), value.upper())
    )
    return is_one_run or letters <= 3.2 * len(pieces)


def is_scrambled(value: str) -> bool:
    """Drawn from punctuation too. That takes more proof, since code is full of it: there must be no words."""
    pieces = re.findall(_PIECE, value[-50:])  # the start may be a label, as in Django's keys
    odd_marks = set(value) & set("~^@#%|`\\!?*<>;&=")
    is_varied = len(value) >= 40 or value not in (value.lower(), value.upper())
    if len(pieces) < 5 or not is_varied or value.count(" ") > len(value) / 10:
        return False
    return sum(map(len, pieces)) <= 2.3 * (len(pieces) + len(odd_marks))


def is_password(value: str) -> bool:
    """Not just words, and not just a number."""
    has_more = re.search(r"[\d!@#$%^&*+?]", value)
    return bool(len(value) >= 8 and has_more and re.search(r"[A-Za-z]", value)) or is_random(value, 12)


def _is_programs_word(word: str) -> bool:
    return _any_of([word, word.removesuffix("s"), re.sub(_QUALIFIER, "", word)], _PROGRAMS_WORDS)


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(_PIECE, name) if not word.isdigit()]


def _any_of(words: list[str], listed: str) -> bool:
    return not _set_of(listed).isdisjoint(words)


@cache
def _set_of(listed: str) -> set[str]:
    return set(listed.split())
