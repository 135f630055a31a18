"""Telling what data looks like in few words, and finding the part that looks different."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

FEW = 12  # distinct values in a field that is a choice, such as a status

_LETTERS = re.compile(r"[^\W\d_]+")
_WORDS = re.compile(r"[aA](?:[ _'-][aA])+")
_CODE = re.compile("[9aA]{2,}")
_TOKENS = re.compile(r"[^\s,;|]+")
_LOOKED_AT = 400  # characters of a line or a value
_CUTS = ((50, 2000), (20, 500), (10, 200), (6, 120), (4, 80), (3, 60), (2, 40), (1, 20))  # items, characters

Route = tuple[str, ...]  # keys, with "[]" for any item of a list and "*" for any key of a mapping


def shape(text: str) -> str:
    """Each digit as 9, a word in capitals as A, other words as a: `1.318,51-` is `9.999,99-`."""

    def word(found: re.Match[str]) -> str:
        if found[0] in ("T", "Z") and text[: found.start()][-1:].isdigit():  # as in 2024-05-01T10:00Z
            return found[0]
        return "A" if found[0].isupper() else "a"

    return _WORDS.sub("a", re.sub(r"\d", "9", _LETTERS.sub(word, text)))


def form(text: str) -> str:
    """The shape, whatever the length of its numbers and the order of letters and digits in its codes."""
    return _CODE.sub("a9", re.sub("9+", "9", shape(text[:_LOOKED_AT])))


def cut(text: str, chars: int) -> str:
    return text if len(text) <= chars else f"{text[:chars]}… ({len(text):,} characters)"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def unusual(lines: Iterable[str], count: int) -> list[tuple[int, str]]:
    """Up to `count` lines that are unlike the rest, no two in the same way, numbered from 1."""
    numbered = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    split = [_TOKENS.findall(line, 0, _LOOKED_AT) for _, line in numbered]
    rare = max(1, len(split) // 100)
    # A frequent token stands for itself. Any other is a name or a number, of which only the form matters.
    tokens = Counter(chain.from_iterable(split))
    forms = dict(zip(tokens, in_forms(list(tokens)), strict=True))
    variable = {token: forms[token] for token, times in tokens.items() if times <= 2 * rare}
    templates = [tuple([variable.get(token, token) for token in line]) for line in split]
    frequency = Counter(templates)
    traits = {template: _traits(template, forms) for template in frequency}
    spread: Counter[tuple[str, int]] = Counter()
    for template, times in frequency.items():
        spread.update(dict.fromkeys(traits[template], times))
    usual = {trait for trait, times in spread.items() if times >= len(split) - rare > rare}
    oddities: dict[frozenset[tuple[str, int]], tuple[int, str]] = {}
    for template, line in dict(zip(reversed(templates), reversed(numbered), strict=True)).items():
        odd = {trait for trait in traits[template] if spread[trait] <= rare} | (usual - traits[template])
        if odd and len(split) > 2:
            oddities[frozenset(odd)] = min(line, oddities.get(frozenset(odd), line))

    def surprise(odd: frozenset[tuple[str, int]]) -> float:
        return sum(1 / min(spread[trait], len(split) - spread[trait]) for trait in odd)

    return sorted(oddities[odd] for odd in sorted(oddities, key=surprise, reverse=True)[:count])


def _traits(tokens: tuple[str, ...], forms: dict[str, str]) -> set[tuple[str, int]]:
    """The first token, each frequent one, and how many have each form. Two alike, as `500 500`, is chance."""
    counts = Counter(forms.get(token, token) for token in tokens)
    frequent = {(token, -1) for token in tokens if token not in counts}
    first = {(token, -2) for token in tokens[:1]}
    return first | frequent | {(each, nth) for each in counts for nth in range(counts[each])}


_ROUGHLY = bytes.maketrans(
    b"012345678bcdefghijklmnopqrstuvwxyzBCDEFGHIJKLMNOPQRSUVWXY", b"9" * 9 + b"a" * 25 + b"A" * 23
)


def roughly(texts: list[str]) -> list[str]:
    """Stand-ins of the same shapes, made at the speed of a copy. Few differ, so few need a closer look."""
    joined = "\0".join(texts).encode(errors="replace").translate(_ROUGHLY).decode().split("\0")
    return joined if len(joined) == len(texts) else texts


def in_forms(texts: list[str]) -> list[str]:
    rough = roughly(texts)
    return list(map({text: form(text) for text in set(rough)}.__getitem__, rough))


def is_mapping(value: dict[Any, Any]) -> bool:
    """Whether its keys are data, such as ids or dates, and not the names of fields."""
    if len(value) <= FEW:
        return False
    forms = set(in_forms(list(map(str, islice(value, 200)))))
    return len(value) > 200 or (len(forms) <= 2 and all("9" in each for each in forms))


def leaves(value: Any, route: Route = ()) -> Iterator[tuple[Route, Any]]:
    """All that holds nothing further, with the way to it."""
    if isinstance(value, dict) and value:
        mapping = is_mapping(value)
        for key, item in value.items():
            yield from leaves(item, (*route, "*" if mapping else str(key)))
    elif isinstance(value, list | tuple) and value:
        for item in value:
            yield from leaves(item, (*route, "[]"))
    else:
        yield route, value


def outline(value: Any, depth: int = 3) -> str:
    """Keys and counts on one short line, such as `{orders: 182 of {id, total}, next}`."""
    if isinstance(value, dict) and not is_mapping(value):
        inner = {key: outline(item, depth - 1) for key, item in value.items() if _nests(item) and depth > 1}
        names = [
            " ".join(str(key).split())[:40] + (f": {inner[key]}" if key in inner else "")
            for key in islice(value, FEW)
        ]
        text = "{" + ", ".join(names + [f"… {len(value):,} keys"] * (len(value) > FEW)) + "}"
        return text if len(text) <= 300 or depth <= 1 else outline(value, depth - 1)
    if not _nests(value):
        return counted(len(value), "character") if isinstance(value, str) else type(value).__name__
    items = value.values() if isinstance(value, dict) else value
    fields = {key: each for item in items if isinstance(item, dict) for key, each in item.items()}
    size = counted(len(items), "key" if isinstance(value, dict) else "item")
    return f"{size} of {outline(fields, depth)}" if fields else size


def _nests(value: Any) -> bool:
    return isinstance(value, dict | list | tuple)


def shortened(value: Any, chars: int) -> str:
    """As JSON, with lists and strings cut to fit. No field is lost, so fields alone can make it longer."""
    ranks: dict[int, tuple[list[int], int]] = {}

    def smaller(value: Any, items: int, length: int, mappings: bool) -> Any:
        if isinstance(value, str):
            return cut(value, length)
        if not _nests(value):
            return value
        keyed = isinstance(value, dict)
        members = list(value.values() if keyed else value)
        kept: Iterable[int] = range(len(members))
        if len(members) > items and (not keyed or (mappings and is_mapping(value))):
            if id(value) not in ranks:
                ranks[id(value)] = _by_novelty(members)
            order, needed = ranks[id(value)]
            kept = sorted(order[: max(items, needed)])
        shown = {place: smaller(members[place], items, length, mappings) for place in kept}
        partial = len(shown) < len(members)
        if not keyed:
            return [*shown.values(), *[f"… picked from this list's {len(members):,} items"] * partial]
        keys = list(value)
        more = {"…": f"{len(members):,} keys in all"} if partial else {}
        return {str(keys[place]): item for place, item in shown.items()} | more

    text = json.dumps(value, ensure_ascii=False, default=str)
    for mappings in (False, True):
        for items, length in _CUTS:
            if len(text) > chars:
                text = json.dumps(smaller(value, items, length, mappings), ensure_ascii=False, default=str)
    return text


def _by_novelty(items: list[Any]) -> tuple[list[int], int]:
    """Places, first of those with a new key, then type, choice or form; and how many have a new key."""
    firsts: dict[Route, dict[Any, int]] = defaultdict(dict)
    for place, item in enumerate(items):
        for route, leaf in leaves(item):
            firsts[route].setdefault(leaf if isinstance(leaf, str) else type(leaf), place)
    keys, types, choices, forms = (list[int]() for _ in range(4))
    for found in firsts.values():
        texts = {leaf: place for leaf, place in found.items() if isinstance(leaf, str)}
        keys.append(min(found.values()))
        types += [place for leaf, place in found.items() if leaf not in texts] + [*texts.values()][:1]
        if len(texts) <= min(FEW, len(items) // 2):
            choices += reversed(texts.values())
        else:
            pairs = list(zip(in_forms(list(texts)), texts.values(), strict=True))
            forms += islice(dict(reversed(pairs)).values(), FEW)
    return list(dict.fromkeys(chain(keys, types, choices, forms, range(len(items))))), len(set(keys))
