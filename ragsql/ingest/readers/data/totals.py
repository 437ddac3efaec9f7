"""Finding a table's rows of totals. Only the arithmetic, or a sheet's own word, shows one."""

import re
from collections import defaultdict
from collections.abc import Iterator

from ragsql.ingest.readers.data import cells
from ragsql.ingest.readers.data.heads import Row
from ragsql.ingest.readers.document import Summary
from ragsql.ingest.readers.outline import label

_LABEL = re.compile(
    r"(?:grand |sub-? ?|sous-|zwischen|gesamt)?"
    r"(?:tota+l[es]?|sum(?:me|ma|a)?|somme|gesamt|insgesamt|итого|всего|合計|合计|总计)\b",
    re.IGNORECASE,
)
_ROUNDING = 0.005  # Of each amount, as it is shown.


def find(body: list[Row]) -> tuple[frozenset[int], str | None]:
    """The places of those that add up a group above them, all above them, or the whole table.

    And a warning, if the last row adds up but has a name that could be any item's.
    """
    found = {n for n, row in enumerate(body) if any(isinstance(c, Summary) for c in row.cells)}
    labelled = {n for n, row in enumerate(body) if _LABEL.match(next(filter(None, row.cells)))}
    labelled |= found
    last, doubt = len(body) - 1, None
    unnamed = {last} - labelled if last > 1 and _lacks_only_key(body[-1], body[:-1]) else set()
    for mark in ("point", "comma") if labelled | unnamed else ():
        found.update(_adding_up(body, labelled | unnamed, mark))
    if found & unnamed and _words(body[-1]):
        found.remove(last)
        doubt = (
            f'the last row, "{label(body[-1].words)}", adds up the others but is kept as data'
            ' (if it is their total, start it with "Total")'
        )
    return frozenset(found), doubt


def _lacks_only_key(row: Row, above: list[Row]) -> bool:
    key = above[0].filled[0]
    return not row.at(key) and _words(row) < 2 and all(other.at(key) for other in above)


def _words(row: Row) -> int:
    lettered = (cell for cell in row.cells if any(map(str.isalpha, cell)))
    return sum(cells.type_of(cell) != "number" and not cells.is_blank(cell) for cell in lettered)


class _Sums:
    def __init__(self) -> None:
        self.rows, self.by_column = 0, defaultdict[int, float](float)

    def add(self, figures: dict[int, float]) -> None:
        self.rows += 1
        for column, figure in figures.items():
            self.by_column[column] += figure

    def fit(self, figures: dict[int, float], fewest_rows: int) -> bool:
        """Some of a total's figures may be averages, so half of them will do."""
        room = min(_ROUNDING * (self.rows + 1), 0.5)
        fits = [abs(self.by_column[c] - figure) <= room for c, figure in figures.items() if figure]
        return self.rows >= fewest_rows and any(fits) and 2 * sum(fits) >= len(fits)


def _adding_up(body: list[Row], labelled: set[int], mark: str) -> Iterator[int]:
    columns = {c for n in labelled for c in _figures(body[n], body[n].filled, mark)}
    group, above, whole = _Sums(), _Sums(), _Sums()
    for n, row in enumerate(body):
        if n not in labelled:
            whole.add(_figures(row, columns, mark))
    for n, row in enumerate(body):
        figures = _figures(row, columns, mark)
        # Two rows may well have the same amount, so the total of one must have gaps too.
        if n in labelled and any(
            sums.fit(figures, 1 if len(row.filled) < len(body[n - 1].filled) else 2)
            for sums in (group, above, whole)
        ):
            yield n
            group = _Sums()
        else:
            group.add(figures)
            above.add(figures)


def _figures(row: Row, columns: set[int] | list[int], mark: str) -> dict[int, float]:
    return {
        column: figure
        for column in columns
        if row.at(column) and (figure := cells.number(row.at(column), mark)) is not None
    }
