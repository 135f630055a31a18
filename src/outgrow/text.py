"""Making untrusted text safe to show and short enough to send."""

import io
import re

# Control characters but tabs and line ends, the marks that reorder or hide text, and lone surrogates.
_INVISIBLE = re.compile("(?!\r\n)[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_CONTEXT = 3  # lines around a change


def visible(text: str) -> str:
    """Spell out whatever a terminal would obey instead of print."""
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text)


def encodable(text: str) -> str:
    """Spell out lone surrogates, which undecodable file names and arguments leave behind."""
    return text.encode(errors="backslashreplace").decode()


def python_bytes(source: str) -> bytes:
    """Python source, in the encoding that it declares."""
    import tokenize

    return source.encode(tokenize.detect_encoding(io.BytesIO(source.encode()).readline)[0])


def truncate_middle(text: str, limit: int) -> str:
    """At most `limit` characters, with the cut in the middle and marked."""
    if len(text) <= limit:
        return text
    half = max(1, (limit - 40) // 2)
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters cut …]\n{text[-half:]}"


def one_line(text: str, limit: int) -> str:
    line = " ".join(text[: 4 * limit].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def digest(*texts: str) -> str:
    import hashlib  # it loads OpenSSL, which `--help` should not wait for

    return hashlib.sha256("\0".join(texts).encode(errors="replace")).hexdigest()[:12]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def diff(old: str, new: str, name: str) -> str:
    import difflib

    before, after = (text.replace("\r\n", "\n").split("\n") for text in (old, new))
    if before[-1] == after[-1] == "":  # otherwise a last line end has come or gone, and that should show
        del before[-1], after[-1]
    # difflib is quadratic on repetitive text, so it gets only the part that differs.
    head = max(0, _alike(before, after) - _CONTEXT)
    tail = max(0, _alike(before[head:][::-1], after[head:][::-1]) - 2 * _CONTEXT)
    before, after = before[head : len(before) - tail], after[head : len(after) - tail]
    lines = difflib.unified_diff(before if old else [], after, f"a/{name}", f"b/{name}", lineterm="")
    return "\n".join(_shifted(line, head) if line.startswith("@@") else line for line in lines)


def _alike(one: list[str], other: list[str]) -> int:
    """How many lines they begin with in common."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((place for place, (a, b) in pairs if a != b), min(len(one), len(other)))


def _shifted(hunk_header: str, lines: int) -> str:
    return re.sub(r"(?<=[-+])\d+", lambda start: str(int(start[0]) + lines), hunk_header)


def fenced(text: str) -> str:
    """As a block of Markdown that nothing in the text can end."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}"
