"""Masking by form, and the forms that need no name: known prefixes, URLs, cookies and key blocks."""

import re
from collections.abc import Iterator

from outgrow.keys import assignments, commands, looks
from outgrow.keys.scanning import Span, compiled, long_words, shape_of

MASK = "[MASKED_SECRET]"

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
      | eyJ(?P<signed>[\w-]{10,}\.eyJ[\w-]{6,}\.[\w-]{16,})  # a signed JSON web token
      | LS0tLS1CRUdJTiB(?=SU0EgUFJJ|QUklWQVRF|FQyBQUklW|PUEVOU1NI)([\w+/]{40,}=*)  # a key block, in base64
    )"""
_CURSOR = r"""(?i)(?:cursor|(?:next|pag(?:e|ing|ination)|continuation)[-_]?token)[\\"':= ]{1,6}\Z"""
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

_IN_QUERY = {
    "key=": r"key=(?<=[?&]key=)([\w%+/-]{20,}=*)",
    "sig=": r"sig=(?<=[?&]sig=)([\w%+/-]{20,}=*)",
    "appid=": r"appid=(?<=[?&]appid=)([0-9a-f]{32})\b",
}

_COOKIES = (
    r"""(?i)(?P<one>set-)?cookie["']?(?::|,\s{0,40}"value":)[ \t\[]{0,9}f?["']?(?P<rest>[^\n]{0,8192})"""
)
_COOKIE = r"""(?:\A|;[ ]?)[\w.%-]{1,100}+=\\?"?([\w%.:+/|~-]{16,}+=*)"""

_KEY_EDGE = r"(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_KEY_LINE = r"(?<!\\)[A-Za-z0-9+/]{40,}={0,2}"
_LAST_KEY_LINE = r"(?<!\\)([A-Za-z0-9+/]+={0,2})(?:\\[rn]|[^A-Za-z0-9]){1,20}$"
_LONGEST_KEY = 16_000
_BETWEEN_KEY_LINES = 200  # room for headers, quotes, and the file's name before each line of a search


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
    if not (isinstance(name, str) and isinstance(value, str) and looks.kind_of(name[-100:])):
        return value
    opening = f'{name}="'
    return masked(f'{opening}{value}"').removeprefix(opening).removesuffix('"')


def _secrets(text: str) -> list[Span]:
    plain = text.encode("ascii", "replace")  # one byte for each character, so positions carry over
    shape = shape_of(plain)
    return [
        *_tokens(text, shape),
        *_in_urls(text),
        *_in_queries(text),
        *commands.passwords(text),
        *_in_cookies(text),
        *assignments.after_names(text, plain.lower(), shape),
        *assignments.near_names(text, shape),
        *_key_blocks(text),
    ]


def _secrets_behind_unseen(text: str) -> list[Span]:
    spans = _secrets(compiled(_UNSEEN).sub("", text))
    gaps = compiled(_UNSEEN).finditer(text)
    gap, skipped, places = next(gaps, None), 0, {}
    for place in sorted({place for start, end in spans for place in (start, end - 1)}):
        while gap and gap.start() <= place + skipped:
            skipped += len(gap[0])
            gap = next(gaps, None)
        places[place] = place + skipped
    return [(places[start], places[end - 1] + 1) for start, end in spans]


def _tokens(text: str, shape: bytes) -> Iterator[Span]:
    done = 0
    for start in long_words(shape):
        if start >= done and (found := compiled(_TOKEN).match(text, start)):
            secret, done = found.lastindex or 0, found.end()
            is_cursor = found["signed"] and compiled(_CURSOR).search(text, max(0, start - 40), start)
            if _is_drawn(found[secret]) and not is_cursor:
                yield found.span(secret)


def _is_drawn(value: str) -> bool:
    """After a known prefix, less proof is needed than `is_random` asks for."""
    runs = re.split(r"[-_]", value[:200])
    is_varied = any(len(run) >= 16 and not run.islower() and len(set(run)) >= 9 for run in runs)
    is_serial_number = max(map(len, runs)) <= 4
    return (is_varied or looks.is_random(value)) and not (is_serial_number or value.endswith("EXAMPLE"))


def _in_urls(text: str) -> Iterator[Span]:
    for found in compiled(_IN_URL).finditer(text) if "://" in text else ():
        value = found[secret := found.lastindex or 0]
        if found["slashed"]:
            is_secret = looks.is_password(value)
        elif not found["password"]:
            is_secret = _is_drawn(value)
        else:
            is_port = compiled(r"\d+[?#,]").match(value)
            is_secret = not (value == found["user"] or is_port or compiled(_DUMMY).fullmatch(value))
        if is_secret and not looks.is_stand_in(value):
            yield found.span(secret)


def _in_queries(text: str) -> Iterator[Span]:
    for clue, pattern in _IN_QUERY.items():
        for found in compiled(pattern).finditer(text) if clue in text else ():
            if looks.is_random(found[1]) and not looks.is_stand_in(found[1]):
                yield found.span(1)


def _in_cookies(text: str) -> Iterator[Span]:
    """A session's may have any name."""
    for header in compiled(_COOKIES).finditer(text) if "ookie" in text else ():
        pairs = header["rest"].partition(";")[0] if header["one"] else header["rest"]
        for cookie in compiled(_COOKIE).finditer(pairs):
            if looks.is_random(cookie[1]) and not looks.is_stand_in(cookie[1]):
                yield header.start("rest") + cookie.start(1), header.start("rest") + cookie.end(1)


def _key_blocks(text: str) -> Iterator[Span]:
    """Line by line, which keeps the lines' numbers. One edge is enough: text may have been cut."""
    edges = list(compiled(_KEY_EDGE).finditer(text)) if "PRIVATE KEY" in text else []
    for number, edge in enumerate(edges):
        if edge[1] == "BEGIN":
            limit = edges[number + 1].start() if number + 1 < len(edges) else len(text)
            lines = compiled(_KEY_LINE).finditer(text, edge.end(), min(limit, edge.end() + _LONGEST_KEY))
            yield from _adjoining(edge.span(), [line.span() for line in lines])
            continue
        limit = max(edges[number - 1].end() if number else 0, edge.start() - _LONGEST_KEY)
        spans = [line.span() for line in compiled(_KEY_LINE).finditer(text, limit, edge.start())]
        if body := list(_adjoining(edge.span(), spans[::-1])):
            yield from body
            if last := compiled(_LAST_KEY_LINE).search(text, body[0][1], edge.start()):
                yield last.span(1)


def _adjoining(edge: Span, lines: list[Span]) -> Iterator[Span]:
    for line in lines:
        if max(line[0] - edge[1], edge[0] - line[1]) > _BETWEEN_KEY_LINES:
            return
        yield (edge := line)
