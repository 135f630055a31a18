"""Whether a name or a value looks like a secret's."""

import re
from typing import Literal

SecretKind = Literal[
    "password", "token", "perhaps"
]  # chosen by a person; drawn at random; either or no secret

_PIECE = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+"
_PASSWORD = r"(?:passw(?:or)?d|passphrase|secret)$|^(?:(?:db|admin|root)?pass|pwd|pin)$"
_TOKEN = r"token$|^(?:auth|authorization|credentials?|bearer|pem)$|(?:api|access|secret|private|auth)key$"
_SECRET_KEYS = """
    api access secret private auth signing encryption master app license account subscription client service
    admin shared preshared consumer role
"""
# Before the word: what is published, or has to be passed on to get the next page.
_HARMLESS = """
    public pub publishable page next continuation sync cursor pagination resume csrf xsrf cache idempotency
    gpg hashed encrypted
"""
# After it: what says something about a secret without being one.
_ABOUT = """
    id ids name names file path dir url uri endpoint host port type kind hash digest sha md fingerprint arn
    length len size count limit ttl expiry expires at time timeout version format algorithm method mode prefix
    header field label env var regex pattern chars enabled required user username email address ref
"""
# After it: as often that, as which secret it is.
_SETTINGS = "region hasher encoder backend date template project rate min max policy"
# Before "secret": the name of one that a cluster keeps.
_KEPT = "existing tls pull"
_FIELD = r"\$[{(]|\{\{|\{[\w.]*\}|%\("
_STAND_IN = (
    r"^[$%@&*~/.<\[{(]+[A-Za-z_/.]*\W*$|^\$[A-Z_\d]+$|^(?:~|\.{0,2})/[\w.-]{1,20}/[a-z.]|^\$\w{1,9}\$"
    rf"|^(?:{_FIELD})|^<.*>$|\[[A-Z_\d]{{3,}}\]|://|\.\.\.|…|\*\*\*"
    r"|^0x(?:\w{1,16}|\w{40})$|^[\d.]+$|\(\?:|(?i:xxxx|example|your[-_a-z]{3}|changeme)"
    r"|(?:^[~^v]?|[<>=~]=)\d+\.\d+\.\d+(?:[-+][\w.]+)?$|^\d{4}-\d\d-\d\dT[\d:.+Z-]+$"
    r"|^\$[a-z_]+\d*$|%[YHdm].?%[mMd]|a-zA-Z|a-z0-9|\[\^?(?:a-z|A-Z|0-9)|\\[dws][+*{]"
    r"|^(?i:n?(?:var)?char|string)\(\d+\)$|^(?:workspace|npm|arn):|^[a-z_]+/[\w./-]+\.[a-z]{2,4}$"
    r"|^ ?([+,.]).*\1 ?$"  # the code between two strings
)


def kind_of(name: str) -> SecretKind | None:
    """What a variable, field or option of this name holds, if it may be a secret."""
    words = [word.lower() for word in re.findall(_PIECE, name) if not word.isdigit()]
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
        else:
            continue
        if _any_of(before[-2:], _HARMLESS) or _any_of(after, _ABOUT):
            return None
        return "perhaps" if (after and not name.isupper()) or _any_of(after, _SETTINGS) else kind
    return None


def is_stand_in(value: str) -> bool:
    """A variable, a template's field, a path, a number, a version, a pattern, a hash, or a placeholder."""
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


def _any_of(words: list[str], listed: str) -> bool:
    return not set(words).isdisjoint(listed.split())
