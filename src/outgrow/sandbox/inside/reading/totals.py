"""The rows of a table that add up others, known by arithmetic and so in any language."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

_STRAY_ROWS = 2  # such as units above, or a note below
_LONGEST_GROUP = 5_000  # rows
_AMOUNT = re.compile(r"\D{0,5}?(\d[\d.,'\s]*?)(?:[.,](\d\d?))?\D{0,5}")


def totals(rows: Sequence[Sequence[Any]]) -> list[int]:
    """Their places: each holds the sum of the rows since the one before it, or of all."""
    columns = range(max(map(len, rows[:10]), default=0))
    return max((_totals_in(rows, column) for column in columns), key=len, default=[])


def _totals_in(rows: Sequence[Sequence[Any]], column: int) -> list[int]:
    sums: dict[int, float] = {}
    parts: list[float] = []
    group = whole = 0.0
    summed = 0  # how many parts the last sum came after
    for place, row in enumerate(rows):
        value = _amount(row[column]) if column < len(row) else 0
        if (place > _STRAY_ROWS and value is None and not parts) or len(parts) - summed > _LONGEST_GROUP:
            break
        if value and math.isclose(value, group if len(parts) > summed else whole, abs_tol=1e-6):
            sums[place], group, summed = value, 0, len(parts)
        elif value:
            parts.append(value)
            group, whole = group + value, whole + value
    # Small numbers add up by chance, but not all the way down, nor to numbers that no other row has.
    is_tiled = summed > max(2, 1.5 * len(sums)) and len(parts) - summed <= _STRAY_ROWS * (len(sums) > 1)
    return list(sums) if is_tiled and len({*sums.values()} - {*parts}) > len(sums) / 2 else []


def _amount(cell: Any) -> float | None:
    """As in `-1,250.5`, `1.250,50-` or `($1,250)`."""
    with suppress(ValueError, TypeError, OverflowError):
        return float(cell or 0)
    if not (found := isinstance(cell, str) and len(cell) < 40 and _AMOUNT.fullmatch(cell)):
        return None
    units = re.sub(r"\D", "", found[1])
    return float(f"{units}.{found[2] or 0}") * (-1 if re.search("[-(\u2212]", cell) else 1)
