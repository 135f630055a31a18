"""Nested data, field by field: JSON, JSON lines and XML."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .columns import Column
from .shapes import counted, is_mapping, shape
from .tables import Findings, named


def fields(values: list[Any], contents: bool, route: str = "", absent: int = 0) -> Iterator[str]:
    """A line for each field, named as in jq: `.orders[].total`."""
    objects = [value for value in values if type(value) is dict and value]
    lists = [value for value in values if type(value) is list and value]
    plain = [value for value in values if not value or type(value) not in (dict, list)]
    facts = [Column(plain, typed=True).described(contents)] if plain else []
    if plain and (objects or lists):
        facts[0] += f" in {len(plain):,} of {len(values):,}"
    if lists:
        least, most = min(map(len, lists)), max(map(len, lists))
        facts.append(f"list of {least:,}" + f" to {most:,}" * (most > least))
    members: dict[str, list[Any]] = defaultdict(list)
    for each in objects:
        for key, value in each.items():
            members[key].append(value)
    mapping = is_mapping(members)
    if mapping:
        facts.append(f"{counted(len(members), 'key')} like {shape(next(iter(members))[:40])}")
    if facts := facts + [f"absent ×{absent:,}"] * bool(absent):
        yield f"{route or '.'}: {'; '.join(facts)}"
    if mapping:
        yield from fields([value for found in members.values() for value in found], contents, f"{route}.*")
    else:
        for key, found in members.items():
            step = f".{key}" if key.isidentifier() else f"[{key[:80]!r}]"
            yield from fields(found, contents, route + step, len(objects) - len(found))
    if lists:
        yield from fields([item for each in lists for item in each], contents, f"{route or '.'}[]")


def json_lines(lines: list[str]) -> tuple[list[Any], list[int]]:
    """The records, and the numbers of the lines that hold none."""
    records, broken = [], []
    for number, line in enumerate(lines, 1):
        try:
            records.append(json.loads(line))
        except ValueError:
            broken += [number] * bool(line.strip())
    return records, broken


def objects_in(pieces: list[str]) -> list[Any]:
    """The records in pieces cut from one long JSON text: the whole objects that are like most others."""
    found = []
    for piece in pieces:
        end = 0
        for opening in re.finditer(r'\{\s*"', piece):
            if opening.start() >= end:
                with suppress(ValueError):
                    value, end = json.JSONDecoder().raw_decode(piece, opening.start())
                    found.append(value)
    keys = Counter(map(frozenset, found))
    usual = max(keys, key=keys.__getitem__, default=frozenset())
    return [value for value in found if 2 * len(usual & value.keys()) > len(usual)]


def xml(text: str, is_whole: bool, contents: bool) -> Findings:
    from xml.etree.ElementTree import XMLPullParser

    parser: Any = XMLPullParser(("start", "end", "start-ns"))
    parser.feed(text)
    if is_whole:
        parser.close()
    facts, route = ["XML"], []
    found: dict[str, list[str]] = defaultdict(list)
    for event, element in parser.read_events():
        if event == "start-ns":
            facts.append(f"xmlns{':' * bool(element[0])}{element[0]}={element[1]}")
        elif event == "start":
            route.append(element.tag.rpartition("}")[2])
            for name, value in element.items():
                found[f"{'/'.join(route)}/@{name}"].append(value)
        else:
            if (inner := (element.text or "").strip()) or not (len(element) or element.attrib):
                found["/".join(route)].append(inner)
            route.pop()
    lines = [
        f"{named(path)} ×{len(values):,}: {Column(values, typed=False).described(contents)}"
        for path, values in found.items()
    ]
    return Findings(list(dict.fromkeys(facts)), lines)
