"""Finding a table's rows of totals. Only the arithmetic, or a sheet's own word, shows one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce

from ragsql.ingest.readers.data import cells
from ragsql.ingest.readers.data.heads import Row
from ragsql.ingest.readers.document import Summary
from ragsql.ingest.readers.outline import label

_WORD = (
    r"(?:\b(?:grand |sub-? ?|sous-|zwischen|gesamt)?"
    r"(?:tota+l[es]?|sum(?:me|ma|a)?|somme|gesamt|insgesamt|ergebnis|итого?|всего)\b"
    r"|[合小総集]計|[合小总]计|汇总)"
)
_ANYWHERE = re.compile(_WORD, re.IGNORECASE)
_LABEL = re.compile(rf"^{_WORD}|{_WORD}\W{{0,3}}$", re.IGNORECASE)
_ROUNDING = 0.005  # Of each amount, as it is shown.
_MOST_GROUPS = 200  # That one subtotal may span. It bounds the time for a row that fits nothing.


def find(body: list[Row]) -> tuple[frozenset[int], str | None]:
    """The places of those that add up some groups above or below them, or the whole table.

    And a warning, if the last row adds up but has a name that could be any item's.
    """
    found = {n for n, row in enumerate(body) if any(isinstance(c, Summary) for c in row.cells)}
    labels = {n: body[n].filled[0] for n in found} | dict(_labels(body))
    last, doubt = len(body) - 1, None
    is_unnamed = last > 1 and last not in labels and _lacks_only_key(body[-1], body[:-1])
    if is_unnamed:
        labels[last] = body[0].filled[0]
    for mark in ("point", "comma") if labels else ():
        found.update(_adding_up(body, labels, mark))
    if is_unnamed and last in found and _words(body[-1]):
        found.remove(last)
        doubt = (
            f'the last row, "{label(body[-1].words)}", adds up the others but is kept as data'
            ' (if it is their total, start it with "Total")'
        )
    return frozenset(found), doubt


def _labels(body: list[Row]) -> Iterator[tuple[int, int]]:
    """Rows, each with the column of its label. One that a row beside it has too is a value."""
    for n, row in enumerate(body):
        if _ANYWHERE.search("\n".join(row.cells)):
            beside = [*body[max(n - 1, 0) : n], *body[n + 1 : n + 2]]
            for column in reversed(row.filled):
                is_repeated = any(other.at(column) == row.at(column) for other in beside)
                if _LABEL.search(row.at(column)) and (_leads(row, column) or not is_repeated):
                    yield n, column


def _leads(row: Row, column: int) -> bool:
    """Whether the row starts with the word. Elsewhere, it may well be a part of a name."""
    return column <= row.filled[0] and (not row.at(column) or bool(_ANYWHERE.match(row.at(column))))


def _lacks_only_key(row: Row, above: list[Row]) -> bool:
    key = above[0].filled[0]
    return not row.at(key) and _words(row) < 2 and all(other.at(key) for other in above)


def _words(row: Row) -> int:
    lettered = (cell for cell in row.cells if any(map(str.isalpha, cell)))
    return sum(cells.type_of(cell) != "number" and not cells.is_blank(cell) for cell in lettered)


@dataclass(frozen=True, slots=True)
class _Sums:
    rows: int = 0
    by_column: dict[int, float] = field(default_factory=dict)

    def plus(self, figures: dict[int, float]) -> "_Sums":
        added = {c: self.by_column.get(c, 0) + figure for c, figure in figures.items()}
        return _Sums(self.rows + 1, self.by_column | added)


@dataclass(frozen=True, slots=True)
class _Claim:
    """What a labelled row must fit to be a total."""

    figures: dict[int, float]
    fewest_rows: int
    share: float  # Of its figures.

    def fits(self, before: _Sums, after: _Sums) -> bool:
        """The rows that were added between the two."""
        rows = after.rows - before.rows
        room = min(_ROUNDING * (rows + 1), 0.5)
        fitting = sum(
            abs(after.by_column.get(c, 0) - before.by_column.get(c, 0) - figure) <= room
            for c, figure in self.figures.items()
        )
        return rows >= self.fewest_rows and fitting >= max(self.share * len(self.figures), 1)


def _adding_up(body: list[Row], labels: dict[int, int], mark: str) -> Iterator[int]:
    columns = {c for n in labels for c in _figures(body[n], body[n].filled, mark)}
    figures = [_figures(row, columns, mark) for row in body]
    whole = reduce(_Sums.plus, (f for n, f in enumerate(figures) if n not in labels), _Sums())
    for order in (range(len(body)), range(len(body))[::-1]):
        sums, beside, follows_total = _Sums(), body[order[-1]], False
        starts = [sums]  # Of the groups that no total of a higher level has closed yet.
        for n in order:
            level = None
            if n in labels:
                claim = _claim(body[n], labels[n], figures[n], beside, follows_total)
                levels = [*range(len(starts))[:-_MOST_GROUPS:-1], 0]
                level = next((at for at in levels if claim.fits(starts[at], sums)), None)
                if level is not None or claim.fits(_Sums(), whole):
                    level = len(starts) - 1 if level is None else level
                    starts[level + 1 :] = [sums]
                    yield n
            beside, follows_total = body[n], level is not None
            sums = sums if follows_total else sums.plus(figures[n])


def _claim(
    row: Row, column: int, figures: dict[int, float], beside: Row, follows_total: bool
) -> _Claim:
    """`column` has its label. A figure to the left of that is a group's year, or an item's id."""
    is_last = not any(map(str.isdigit, "".join(row.cells[column + 1 :])))
    own = {c: figure for c, figure in figures.items() if c > column or is_last}
    leads, has_gaps = _leads(row, column), len(row.filled) < len(beside.filled)
    has_own_number = any(row.at(c) != beside.at(c) for c in figures.keys() - own)
    stated = {} if has_own_number and not has_gaps else {c: own[c] for c in own if own[c]}
    name = _LABEL.sub("", row.at(column)).strip(" :-(")
    is_of_group = bool(name) and name in beside.cells
    # Two rows may well have the same amount, so the total of one must show in some other way.
    may_be_of_one = is_of_group or follows_total or (has_gaps and (leads or not name))
    # Some of a total's figures may be averages, so half will do if it is plainly one.
    is_plain = leads or has_gaps or is_of_group or not name
    return _Claim(stated, 1 if may_be_of_one else 2, 0.5 if is_plain else 1)


def _figures(row: Row, columns: set[int] | list[int], mark: str) -> dict[int, float]:
    return {
        column: figure
        for column in columns
        if row.at(column) and (figure := cells.number(row.at(column), mark)) is not None
    }
