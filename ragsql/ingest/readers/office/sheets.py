"""Telling apart the tables on one sheet. An empty row or column alone does not end a table."""

import re
from collections.abc import Iterator
from itertools import groupby

Grid = list[list[str]]

_FIGURE = re.compile(r"[^\w]*[0-9][^A-Za-z]*|[^\w]*[0-9][0-9:T.+-]*Z?")
_SAMPLE_ROWS = 20


def tables(sheet: Grid) -> Iterator[Grid]:
    for stack in _stacked(sheet):
        sides = _side_by_side(stack)
        yield from sides if len(sides) == 1 else (t for side in sides for t in _stacked(side))


def _stacked(grid: Grid) -> list[Grid]:
    found: list[Grid] = []
    titles: Grid = []  # Rows with one value, which belong to whatever comes next.
    for has_values, group in groupby(grid, key=lambda row: bool(_filled(row))):
        if not has_values:
            continue
        rows = list(group)
        first = next((i for i, row in enumerate(rows) if len(_filled(row)) > 1), len(rows))
        titles += rows[:first]
        if body := rows[first:]:
            if not found or _starts_anew(found[-1], body):
                found.append([])
            found[-1] += titles + body
            titles = []
    return [*found[:-1], (found[-1] if found else []) + titles]


def _starts_anew(table: Grid, rows: Grid) -> bool:
    """Whether the first row names other columns, or has names where there are figures otherwise."""
    above, head = table[-_SAMPLE_ROWS:], rows[0]
    used = {column for row in (*table[:_SAMPLE_ROWS], *above) for column in _filled(row)}
    if min(len(table), len(rows)) < 2 or any(_FIGURE.fullmatch(cell.strip()) for cell in head):
        return False
    return not used.issuperset(_filled(head)) or any(
        _are_figures([row[column] for row in sample if column in _filled(row)])
        for column in _filled(head)
        for sample in (above[1:], rows[1:_SAMPLE_ROWS])
    )


def _side_by_side(grid: Grid) -> list[Grid]:
    """Runs of columns that start or end in different rows."""
    rows_of: dict[int, list[int]] = {}
    for number, row in enumerate(grid):
        if len(filled := _filled(row)) > 1:
            for column in filled:
                rows_of.setdefault(column, [number, number])[1] = number
    runs = [
        [column for _, column in run]
        for _, run in groupby(enumerate(sorted(rows_of)), key=lambda pair: pair[1] - pair[0])
    ]
    cuts, last_extent = [0], None
    for run in runs:
        extent = min(rows_of[c][0] for c in run), max(rows_of[c][1] for c in run)
        if len(run) > 1:
            cuts += [run[0]] if last_extent not in (None, extent) else []
            last_extent = extent
    return [[row[a:b] for row in grid] for a, b in zip(cuts, [*cuts[1:], None], strict=True)]


def _are_figures(cells: list[str]) -> bool:
    return bool(cells) and all(_FIGURE.fullmatch(cell.strip()) for cell in cells)


def _filled(row: list[str]) -> list[int]:
    return [column for column, cell in enumerate(row) if cell.strip()]
