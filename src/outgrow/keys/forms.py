"""Secrets that are known by their form alone.

A regular expression is slow to search with, so each finder lets `bytes.find` lead it to the few places worth
a look, and looks only a bounded way from there. Patterns are compiled when first needed.
"""

import re
import string
from collections.abc import Iterator
from functools import cache, lru_cache

from outgrow.keys import looks

MASK = "[MASKED_SECRET]"
Span = tuple[int, int]

_WORD = (string.ascii_letters + string.digits + "_-").encode()
_SHAPE = bytes(ord("w" if byte in _WORD else " ") for byte in range(256))
_LONG_WORD = b"w" * 20
# A reader sees through these: a terminal's colours, and the zeros of UTF-16 that was read as UTF-8.
_UNSEEN = r"\x1b\[[\d;]{0,30}[mK]|\x00(?:(?=[^\x00]\x00)|(?<=\x00[^\x00]\x00))"

# The one group of each is the secret. Its prefix stays, and tells what kind it is.
_TOKEN = r"""(?xa)
    # First an option's dash, an escape, a colour or a name.
    (?: -+ | (?<=\\)[nrt] | (?<=%)[0-9A-F]{2} | (?<=[\[;])\d*m | [A-Z][A-Z0-9_]{0,40}_ )??
    (?: (?: gh[pousr]_ | npm_ | hf_ | gsk_ | r8_ | pplx- | xai- | whsec_ | [sr]k_(?:live|test)_ | lin_api_
          | ntn_ | do[opr]_v1_ | shp(?:at|ca|pa|ss)_ | sbp_ | secret_ | pul- | rubygems_
          | tvly-(?:dev-|prod-)?
        ) ([A-Za-z0-9]{20,})(?![\w-])
      | (?: github_pat_ | gl(?:pat|rt|dt|ptt)- | glsa_ | sk-(?:ant-|proj-|svcacct-|admin-|or-)? | xapp-
          | xox[abeoprs]- | GOCSPX- | pypi-(?=AgE) | dckr_pat_ | sq0(?:atp|csp)- | PMAK- | figd_ | nvapi-
          | lsv2_ | tskey- | sb_secret_ | sntry[su]_ | xkeysib- | AGE-SECRET-KEY- | ATATT
          | (?<=ya29\.) | (?<=hv[sb]\.)
        ) ([\w-]{20,})
      | AIza([\w-]{35})(?![\w-]) | A[KS]IA([A-Z0-9]{16})\b | dapi([0-9a-f]{32})\b | key-([0-9a-f]{32})\b
      | (?<=SG\.)([\w-]{22}\.[\w-]{43})
      | (?<=\d{8}:)(AA[\w-]{33})(?![\w-])  # Telegram
      | eyJ([\w-]{10,}\.eyJ[\w-]{6,}\.[\w-]{16,})  # a signed JSON web token
      | LS0tLS1CRUdJTiB(?=SU0EgUFJJ|QUklWQVRF|FQyBQUklW|PUEVOU1NI)([\w+/]{40,}=*)  # a key block, in base64
    )"""
_IN_URL = r"""(?xa) ://
    (?: (?P<user>[^\s:/?\#"'<>\\]{0,200}) : (?P<password>[^\s/"'<>\\]{1,300}) @ (?!sha256:) [\w\[{$]
      | [\w.-]{0,200}+ : (?!\d+/|[$%{:]|(?i:port)/)  # what follows a host and its port is a path
        (?P<slashed> (?:[^\s/"'<>\\@]{1,100}+/){1,4} [^\s/"'<>\\@]{1,100}+ ) @ \w
      | ([\w-]{20,300}) @
      | hooks\.slack\.com/services/\w{1,20}/\w{1,20}/(\w{20,})
      | discord(?:app)?\.com/api/webhooks/\d{1,30}/([\w-]{40,})
    )"""
_DUMMY = (
    r"(?i)(?:my|the|test)?[-_]?(?:pass(?:w(?:or)?d)?|pwd?|secret|token|postgres|.{1,3})|[A-Z]+(?:_[A-Z]+)+"
)

# Where the place tells what no name does. A command's match takes in all that it has passed, even with no
# password at its end, so that nothing is read twice.
_ARGUMENT = r"""["']?((?<=')[^\s']{8,200}|(?<=")[^\s"]{8,200}|[^\s"'`;|)\\]{8,200})"""
_PASSWORD_PLACES = {
    "mysql": rf"mysql(?:(?! -p)[^\n|;]){{0,300}}(?: -p{_ARGUMENT})?",
    "mariadb": rf"mariadb(?:(?! -p)[^\n|;]){{0,300}}(?: -p{_ARGUMENT})?",
    "sshpass": rf"sshpass -p ?{_ARGUMENT}",
    "curl ": r"curl(?:(?! -u| --user\b)(?:\\\n|[^\n|;])){0,300}"
    rf"""(?: (?:-u ?|--user[ =])["']?[^\s:]{{0,100}}:{_ARGUMENT})?""",
    "IDENTIFIED BY": rf"IDENTIFIED BY (?=['\"]){_ARGUMENT}",
    "identified by": rf"identified by (?=['\"]){_ARGUMENT}",
    "requirepass": rf"requirepass {_ARGUMENT}",
    "masterauth": rf"masterauth {_ARGUMENT}",
    "@tcp(": r":([^\s:\"'`]{8,100})@tcp\(",
}
_TOKEN_PLACES = {f"{name}=": rf"{name}=(?<=[?&]{name}=)([\w%+/-]{{20,}}=*)" for name in ("key", "sig")}

_COOKIES = (
    r"""(?i)(?P<one>set-)?cookie["']?(?::|,\s{0,40}"value":)[ \t\[]{0,9}f?["']?(?P<rest>[^\n]{0,8192})"""
)
_COOKIE = r"""(?:\A|;[ ]?)[\w.%-]{1,100}+=\\?"?([\w%.:+/|~-]{16,}+=*)"""

_NAME_PARTS = b"key token secret pass pwd psk auth credential bearer _salt _pat".split()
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
_LEADING_NAME = r"""(?:[\w-]++["']?[^"'\n,;]{0,40}?)(?:(?<=[(\[{>])\s++[^"'\n,;]{0,12}?)?["']?\Z"""
_NO_NAME = r"(?i)(?<![\w-])(?:auth\b|token(?=\.| \w))"  # an object, or a word in a sentence
_LINE_END = r"(?m)[ \t]{0,40}(?:[ \t]\#|\r?$)"
_CALL = r"[\w.:!?&*]+[(\[].*[)\]]"
_VARIABLE = r"[-*&!@$]*[A-Za-z_]\w*+(?:[?!]?(?:\.|->|::)[A-Za-z_]\w*+)+[?!]?|(?=.*_)\w+"
_UNLIKE_A_VARIABLE = r"[A-Z][a-z]+\w*"  # a constant has only capitals, and a class is called
_IN_ARN = r"arn:aws[\w:/-]*:\Z"
_MARKED_WORDS = r"[^\W\d_]+[!?*]"  # a label, an outcry, or an optional type
_LONGEST_REREAD = 100  # of a value that is no secret, in search of a name inside it

_KEY_EDGE = r"(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_KEY_LINE = r"(?<!\\)[A-Za-z0-9+/]{40,}={0,2}"
_LAST_KEY_LINE = r"(?<!\\)([A-Za-z0-9+/]+={0,2})(?:\\[rn]|[^A-Za-z0-9]){1,20}$"
_LONGEST_KEY = 16_000
_BETWEEN_KEY_LINES = 200  # room for headers, quotes, and the file's name before each line of a search

_compiled = cache(re.compile)
_kind_of = lru_cache(4_096)(looks.kind_of)


def masked(text: str) -> str:
    has_unseen = "\x1b" in text or "\0" in text
    parts: list[str] = []
    done = 0
    for start, end in sorted(_secrets_behind_unseen(text) if has_unseen else _secrets(text)):
        if start >= done:
            parts += text[done:start], MASK
        done = max(done, end)
    return "".join([*parts, text[done:]])


def masked_field(name: object, value: object) -> object:
    """In a dictionary, a name and its value are two texts."""
    if not (isinstance(name, str) and isinstance(value, str) and _kind_of(name[-100:])):
        return value
    opening = f'{name}="'
    return masked(f'{opening}{value}"').removeprefix(opening).removesuffix('"')


def _secrets(text: str) -> list[Span]:
    plain = text.encode("ascii", "replace")  # one byte for each character, so positions carry over
    shape = plain.translate(_SHAPE)
    return [
        *_tokens(text, shape),
        *_in_urls(text),
        *_in_places(text),
        *_in_cookies(text),
        *_assigned(text, plain.lower(), shape),
        *_nearby(text, shape),
        *_key_blocks(text),
    ]


def _secrets_behind_unseen(text: str) -> list[Span]:
    spans = _secrets(_compiled(_UNSEEN).sub("", text))
    gaps = _compiled(_UNSEEN).finditer(text)
    gap, skipped, places = next(gaps, None), 0, {}
    for place in sorted({place for start, end in spans for place in (start, end - 1)}):
        while gap and gap.start() <= place + skipped:
            skipped += len(gap[0])
            gap = next(gaps, None)
        places[place] = place + skipped
    return [(places[start], places[end - 1] + 1) for start, end in spans]


def _tokens(text: str, shape: bytes) -> Iterator[Span]:
    end = 0
    while end >= 0 and (start := shape.find(_LONG_WORD, end)) >= 0:
        end = shape.find(b" ", start)
        if found := _compiled(_TOKEN).match(text, start):
            secret = found.lastindex or 0
            if _is_drawn(found[secret]):
                yield found.span(secret)
            end = end if end < 0 else max(end, found.end())


def _is_drawn(value: str) -> bool:
    """After a known prefix, less proof is needed than `is_random` asks for."""
    runs = (run for run in re.split(r"[-_]", value[:200]) if len(run) >= 16)
    is_varied = any(not run.islower() and len(set(run)) >= 9 for run in runs)
    return (is_varied or looks.is_random(value)) and not value.endswith("EXAMPLE")


def _in_urls(text: str) -> Iterator[Span]:
    for found in _compiled(_IN_URL).finditer(text) if "://" in text else ():
        value = found[secret := found.lastindex or 0]
        if found["slashed"]:
            is_secret = looks.is_password(value)
        elif not found["password"]:
            is_secret = _is_drawn(value)
        else:
            is_port = _compiled(r"\d+[?#,]").match(value)
            is_secret = not (value == found["user"] or is_port or _compiled(_DUMMY).fullmatch(value))
        if is_secret and not looks.is_stand_in(value):
            yield found.span(secret)


def _in_places(text: str) -> Iterator[Span]:
    for places, is_secret in ((_PASSWORD_PLACES, looks.is_password), (_TOKEN_PLACES, looks.is_random)):
        for clue, pattern in places.items():
            for found in _compiled(pattern).finditer(text) if clue in text else ():
                if found[1] and is_secret(found[1]) and not looks.is_stand_in(found[1]):
                    yield found.span(1)


def _in_cookies(text: str) -> Iterator[Span]:
    """A session's may have any name."""
    for header in _compiled(_COOKIES).finditer(text) if "ookie" in text else ():
        pairs = header["rest"].partition(";")[0] if header["one"] else header["rest"]
        for cookie in _compiled(_COOKIE).finditer(pairs):
            if looks.is_random(cookie[1]) and not looks.is_stand_in(cookie[1]):
                yield header.start("rest") + cookie.start(1), header.start("rest") + cookie.end(1)


def _assigned(text: str, lowered: bytes, shape: bytes) -> Iterator[Span]:
    for part in _NAME_PARTS:
        done = 0
        for named in re.finditer(_SIGN.replace(b"(?x)", b"(?x)" + part), lowered) if part in lowered else ():
            if (at := named.start()) < done:
                continue
            earliest = max(0, at - 60)
            start = max(earliest, shape.rfind(b" ", earliest, at) + 1)
            name, sign = text[start : named.end("rest")], named["sign"].decode()
            if not (kind := _kind_of(name)) or _compiled(_IN_ARN).search(text, earliest, start):
                continue
            if sign.endswith("\n") or (name, sign) == ("PASS", ":"):  # often a block's start, or a verdict
                kind = "perhaps"
            stands_alone = not text.endswith(tuple("(,;{?&"), 0, start)
            span = _whole_secret(text, named.end(), name, sign, kind) if stands_alone else None
            found = None if span else _compiled(_VALUE).match(text, named.end())
            if span := span or (found and _secret_in(found, name, sign, kind)):
                yield span
                done = span[1]
            elif found and len(found[0]) > _LONGEST_REREAD:
                done = found.end() - 1


def _nearby(text: str, shape: bytes) -> Iterator[Span]:
    """Only the little that comes before each long word is read."""
    end = 0
    while (start := shape.find(_LONG_WORD, end)) >= 0:
        end = shape.find(b" ", start) % (len(shape) + 1)
        if not (value := _compiled(_SET_OFF).match(text, start)) or not looks.is_random(value[0], 20):
            continue
        before = text[max(0, start - 120) : start]
        if not _compiled(b"|".join(_NAME_PARTS)).search(before.encode("ascii", "replace").lower()):
            continue
        lead = _compiled(_LEADING_NAME).search(before)
        names = re.findall(r"[\w-]+", re.sub(_NO_NAME, "", lead[0])) if lead else ()
        kinds = set(map(_kind_of, names))
        if kinds & {"password", "token"} and not looks.is_stand_in(value[0]):
            yield value.span()


def _whole_secret(text: str, at: int, name: str, sign: str, kind: looks.SecretKind) -> Span | None:
    """One that holds what would otherwise end a value: a bracket, a comma, a quote or a space."""
    if not (name.isupper() or kind == "password") or sign in (" ", ">") or sign.endswith("\n"):
        return None
    if not (found := _compiled(_WHOLE_VALUE).match(text, at)):
        return None
    if found["quote"]:
        value, start = found["quoted"], found.start("quoted")
        is_secret = len(value) >= 16 and (name.isupper() or sign[-1] != ",") and looks.is_scrambled(value)
    else:
        value, start = found["bare"].rstrip("\"'`,;.:"), at
        is_setting = name.isupper() and text[at - 1] == sign == "="
        if not (is_setting or _ends_line(text, found.end())) or _compiled(_CALL).fullmatch(value):
            return None
        if _compiled(_VARIABLE).fullmatch(value) or not re.search(r"[^\w+/=-]", value):
            return None  # an ordinary reading finds its end
        is_chosen = is_setting and kind == "password" and not re.search(r"^\$|[\\\"'`<]|[,;)]$", found[0])
        is_secret = looks.is_scrambled(value) or (is_chosen and looks.is_password(value))
    return (start, start + len(value)) if is_secret and not looks.is_stand_in(value) else None


def _secret_in(found: re.Match[str], name: str, sign: str, kind: looks.SecretKind) -> Span | None:
    group = "quoted" if found["quoted"] else "bare"
    value, start = found[group], found.start(group)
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
    may_be_code = group == "bare" and not (kind == "password" and _is_literal(found, name, sign))
    if found["scheme"] or found["bare_scheme"]:
        is_secret = looks.is_random(value, 12)
    elif may_be_code and _compiled(_VARIABLE).fullmatch(value):
        is_secret = len(value) >= 20 and any(looks.is_random(part, 14) for part in re.split(r"[\W_]", value))
    elif kind != "password":
        is_secret = looks.is_random(value, 16 if kind == "token" else 24)
    elif _compiled(_MARKED_WORDS).fullmatch(value) and (may_be_code or value[1:].islower()):
        is_secret = looks.is_random(value, 12)
    else:
        is_code = may_be_code and found["next"] in (",", ")") and value.isidentifier()
        is_secret = looks.is_random(value) if is_code else looks.is_password(value)
    return (start, start + len(value)) if is_secret else None


def _is_literal(found: re.Match[str], name: str, sign: str) -> bool:
    """Whether a value with no quotes is written as a shell or YAML would have it, and not as code would."""
    text, value = found.string, found["bare"]
    if found["next"].strip() or value.startswith(("$", "*", "&")):
        return False
    if "." in value and _kind_of(value.rpartition(".")[2][-100:]):  # as in `form.password2`
        return False
    if name.isupper() and text[found.start() - 1] == sign == "=":
        return True
    is_declared = re.search(r"\b(?:var|val|let) \w+: $", text[max(0, found.start() - 80) : found.start()])
    is_name = re.fullmatch(r"\D*[^\d!]\d?", value)  # code seldom has digits but one at the end
    is_setting = sign == ":" or (sign.strip() == "=" and re.fullmatch(_UNLIKE_A_VARIABLE, value))
    return bool(is_setting) and _ends_line(text, found.end("bare")) and not (is_declared or is_name)


def _ends_line(text: str, at: int) -> bool:
    return bool(_compiled(_LINE_END).match(text, at))


def _key_blocks(text: str) -> Iterator[Span]:
    """Line by line, which keeps the lines' numbers. One edge is enough: text may have been cut."""
    edges = list(_compiled(_KEY_EDGE).finditer(text)) if "PRIVATE KEY" in text else []
    for number, edge in enumerate(edges):
        if edge[1] == "BEGIN":
            limit = edges[number + 1].start() if number + 1 < len(edges) else len(text)
            lines = _compiled(_KEY_LINE).finditer(text, edge.end(), min(limit, edge.end() + _LONGEST_KEY))
            yield from _adjoining(edge.span(), [line.span() for line in lines])
            continue
        limit = max(edges[number - 1].end() if number else 0, edge.start() - _LONGEST_KEY)
        spans = [line.span() for line in _compiled(_KEY_LINE).finditer(text, limit, edge.start())]
        if body := list(_adjoining(edge.span(), spans[::-1])):
            yield from body
            if last := _compiled(_LAST_KEY_LINE).search(text, body[0][1], edge.start()):
                yield last.span(1)


def _adjoining(edge: Span, lines: list[Span]) -> Iterator[Span]:
    for line in lines:
        if max(line[0] - edge[1], edge[0] - line[1]) > _BETWEEN_KEY_LINES:
            return
        yield (edge := line)
