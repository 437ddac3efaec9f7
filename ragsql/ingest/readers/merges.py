"""Merged cells in the tables of pages and Word files, which Markdown has no way to write."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Generic, TypeVar

T = TypeVar("T")

_LONGEST_REPEATED = 200  # Characters.


@dataclass(eq=False)
class Cell(Generic[T]):
    node: T
    text: str
    is_head: bool


def span(written: str | None) -> int:
    """The number of rows or columns that an attribute gives."""
    count = (written or "").strip()[:3]
    return max(int(count), 1) if count.isdecimal() else 1


def resolved(grid: list[list[Cell[T]]]) -> list[list[list[Cell[T]]]]:
    """For each place, the cells whose words belong there. A merged cell is in all that it covers.

    A head of several rows becomes its last, and leaves the rows above that with no places.
    """
    top = last = next((n for n, row in enumerate(grid) if len({*row}) > 1), 0)  # Below any title.
    while last < len(grid) - 2 and _continues(grid[last], grid[last + 1]):
        last += 1
    head = [[*dict.fromkeys(column)] for column in zip(*grid[top : last + 1], strict=True)]
    # Cells of uneven widths also span places, but those are no columns of the head.
    starts = {n for n, names in enumerate(head) if not n or names != head[n - 1]}
    rows = [[*_places(row, starts)] for row in grid]
    rows[top:last] = [[] for _ in range(top, last)]
    rows[last] = [names if n in starts else [] for n, names in enumerate(head)]
    seen = set[Cell[T]]()
    for place in (place for row in rows for place in row):
        place[:] = [c for c in place if c not in seen or len(c.text) <= _LONGEST_REPEATED]
        seen.update(place)
    return rows


def _places(row: list[Cell[T]], starts: set[int]) -> Iterator[list[Cell[T]]]:
    """A value is repeated under each name that it spans, and a row's own name is not."""
    firsts: dict[Cell[T], int] = {}
    for n, cell in enumerate(row):
        first = firsts.setdefault(cell, n)
        yield [cell] if first == n or (first and {first, n} <= starts) else []


def _continues(upper: list[Cell[T]], lower: list[Cell[T]]) -> bool:
    """Whether the lower row names the columns that the upper one's names span."""
    if len(upper) != len(lower):
        return False
    pairs = [*zip(upper, lower, strict=True)]
    groups = {a for (a, one), (b, other) in pairwise(pairs) if a is b and one is not other}
    rest = [a is b or not (a.text and b.text) for a, b in pairs if a not in groups]
    is_marked = all(cell.is_head or not cell.text for cell in lower)
    return bool(groups) and (is_marked or (bool(rest) and all(rest)))
