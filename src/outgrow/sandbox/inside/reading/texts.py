"""The preview of a text file, which may be a table, JSON, XML, a log or prose."""

import json
import re
from collections import Counter

from . import records, tables
from .shapes import counted, cut, in_forms, roughly, shape, shortened, unusual
from .sources import Source
from .tables import Findings

_TABLES = (".csv", ".tsv", ".tab", ".psv")
_UNTELLING = ("", ".txt", ".dat", ".xls")  # names that a table may have too
_LINE_ENDS = {"\r\n": "CRLF", "\r": "CR", "\n": "LF"}
_COMPARED = 30_000  # lines: looking for odd ones among more would take over a second


def findings(source: Source, contents: bool, chars: int) -> Findings:
    pieces, share = source.sample()
    text = _whole_lines(pieces)
    found = _parsed(source, pieces, text, share, contents, chars)
    found.facts[1:1] = [f"encoding {source.encoding}"] * (source.encoding != "utf-8")
    ends = [_LINE_ENDS[end] for end in sorted(set(re.findall(r"\r\n?|\n", text[:100_000])))]
    found.facts += [f"{' and '.join(ends)} line ends"] * (ends not in ([], ["LF"]))
    if share < 1:
        extent = f"its first {source.scan >> 20} MiB, which the counts are for" * bool(source.packer)
        found.facts.append(f"only {share:.2%} was read, in samples from {extent or 'all over it'}")
    elif contents and len(text) <= chars - sum(map(len, [*found.facts, *found.fields])) - 200:
        found.contents = ["All of it:", text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\n")]
    return found


def _whole_lines(pieces: list[str]) -> str:
    if len(pieces) == 1:
        return pieces[0]
    end = "\n" if "\n" in pieces[0] else "\r"
    first, *middle, last = pieces
    starts = [first, *(piece.partition(end)[2] for piece in middle)]
    return "".join(piece[: piece.rfind(end) + 1] for piece in starts) + last.partition(end)[2] or first


def _parsed(
    source: Source, pieces: list[str], text: str, share: float, contents: bool, chars: int
) -> Findings:
    start, flaws = pieces[0][:1000].lstrip(), []
    try:
        if source.suffix == ".json" or re.match(r'\{\s*"|\[\s*([\[{"]|[\d.-]+\s*,)', start):
            return _json(pieces, text, share, contents, chars)
        if source.suffix == ".xml" or start.startswith("<?xml"):
            found = records.xml(pieces[0].lstrip(), share == 1, contents)
            found.facts += ["the fields are those of its start"] * (share < 1)
            found.contents = ["It starts:", start] * contents
            return found
    except (ValueError, SyntaxError, RecursionError) as error:
        flaws.append(f"not valid {'XML' if isinstance(error, SyntaxError) else 'JSON'}: {error}")
    if source.suffix in _TABLES + _UNTELLING:
        mark, fit = tables.separator(text)
        if source.suffix in _TABLES or (fit >= 0.9 and text.count("\n") > 2):
            table = tables.delimited(text, mark, share)
            if table.has_header or source.suffix in _TABLES:
                found = table.findings(contents)
                found.facts.insert(0, "CSV" + f", separator {mark!r}" * (mark != ","))
                return found
    found = _lines(text, share, contents, chars)
    found.facts += flaws
    return found


def _json(pieces: list[str], text: str, share: float, contents: bool, chars: int) -> Findings:
    lines = text.rstrip().split("\n")
    if len(lines) > 1 and records.json_lines(lines[:1])[0]:
        values, broken = records.json_lines(lines)
        facts = ["JSON lines", "about " * (share < 1) + counted(round(len(values) / share), "record")]
        if broken:
            facts.append(f"{counted(len(broken), 'line')} not JSON" + f", as line {broken[0]}" * (share == 1))
        shown = _excerpts(lines, share) if contents else []
        return Findings(facts, list(records.fields(values, contents)), shown)
    if share < 1:
        values = records.objects_in(pieces)
        lead = pieces[0][: pieces[0].find("{", pieces[0].find("[")) + 1][:2000]
        keys = ", ".join(re.findall(r'"([^"\\]{1,40})"\s*:', lead)[:20])
        facts = ["JSON", f"about {counted(round(len(values) / share), 'record')}, with the fields below"]
        facts += [f"the keys before the first: {keys}"] * bool(keys)
        return Findings(facts, list(records.fields(values, contents)), ["It starts:", text[:600]] * contents)
    value = json.loads(text)
    shown = ["Shortened:", shortened(value, chars // 2)] if contents else []
    return Findings(["JSON"], list(records.fields([value], contents)), shown)


def _lines(text: str, share: float, contents: bool, chars: int) -> Findings:
    lines = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n") if text else []
    facts = ["text", "about " * (share < 1) + counted(round(len(lines) / share), "line")]
    if (shapes := _common_shapes(lines)) and not contents and share == 1:
        shapes += [
            f"line {n}, and maybe others, like {shape(line[:200])[:100]}" for n, line in _odd(lines, 4)
        ]
    # In prose and code, every line is unlike the rest.
    first, odd_lines = (5, 6) if shapes else (max(1, text.count("\n", 0, chars * 2 // 3)), 2)
    return Findings(facts, shapes, _excerpts(lines, share, first, odd_lines) if contents else [])


def _common_shapes(lines: list[str]) -> list[str]:
    """Of whole lines or, where those hold free text, of their starts. Prose and code have none to tell."""
    some = [line[:200] for line in lines[:: len(lines) // 2000 + 1] if line.strip()]
    for verb, words in (("are", None), ("start", 2)):
        parts = [" ".join(line.split()[:words]) for line in some]
        forms = in_forms(parts)
        common = [
            (each, n) for each, n in Counter(forms).most_common(4) if "9" in each and n > len(some) / 50
        ]
        if common and common[0][1] > 1 and sum(n for _, n in common) > len(some) * (0.6 if words else 0.8):
            return [
                f"about {n / len(some):.0%} of lines {verb} like {shape(some[forms.index(each)])[:100]}"
                for each, n in common
                if n > 1
            ]
    return []


def _odd(lines: list[str], count: int) -> list[tuple[int, str]]:
    """Of a long file, the lines with the rarest outlines are compared with a sample of all."""
    if len(lines) <= _COMPARED:
        return unusual(lines, count)
    squeezed = re.sub(rb"(?<=9)9+", b"", "\n".join(roughly(lines)).encode()).split(b"\n")
    counts = Counter(squeezed)
    stride = len(lines) // (_COMPARED // 2)
    rarest = {key for key, _ in counts.most_common()[-_COMPARED // 10 :] if counts[key] <= 3}
    places = [place for place, key in enumerate(squeezed) if key in rarest or not place % stride]
    return [(places[nth - 1] + 1, line) for nth, line in unusual([lines[place] for place in places], count)]


def _excerpts(lines: list[str], share: float, first: int = 3, odd_lines: int = 6) -> list[str]:
    odd = [(number, line) for number, line in _odd(lines, odd_lines) if number > first]
    return [
        "It starts:",
        *(cut(line, 300) for line in lines[:first]),
        *["Unlike the rest, one of each kind:"] * bool(odd),
        *(f"line {number}: " * (share == 1) + cut(line, 200) for number, line in odd),
        "It ends:",
        *(cut(line, 200) for line in lines[-1:]),
    ]
