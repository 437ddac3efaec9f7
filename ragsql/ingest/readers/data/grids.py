"""From a grid of cells, as a sheet or a CSV file has, to its tables and the notes around them.

An empty row or column alone does not end a table.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, islice, pairwise, takewhile

from ragsql.ingest.readers.data import cells, heads, rows, totals
from ragsql.ingest.readers.data.heads import SAMPLE_ROWS, Parts, Row
from ragsql.ingest.readers.document import Column, Section, Table

Grid = list[Row]

_PREAMBLE_ROWS = 20


def of_csv(grid: Grid, has_semicolons: bool) -> list[Section]:
    return [*_sections(_stacked(grid), None, has_semicolons)]


def of_sheet(grid: Grid, name: str) -> list[Section]:
    blocks = [block for stack in _stacked(grid) for block in _side_by_side(stack)]
    return [*_sections(blocks, name, has_semicolons=False)]


def _sections(blocks: list[Grid], name: str | None, has_semicolons: bool) -> Iterator[Section]:
    preamble = [*takewhile(_is_preamble, blocks[:-1])]
    yield from (_notes([row for row in block if row.filled]) for block in preamble)
    blocks = blocks[len(preamble) :]
    name = name or ("table" if blocks[1:] else None)  # One of several must be asked for by name.
    for parts in map(heads.split, blocks):
        table = replace(_table(parts), name=name, has_semicolons=has_semicolons)
        # Rows name only the columns that they fill.
        unused = {column.name for column in table.columns if column.label}
        unused.difference_update(*table.rows)
        found = (
            _notes(parts.above + parts.head if unused else parts.above),
            Section(rows.of_table(table), line=_first_line(parts.body), table=table),
            _notes(parts.below),
        )
        yield from (section for section in found if section.text)


def _is_preamble(block: Grid) -> bool:
    """A few names with their values, as a bank's export has its account and period."""
    pairs = [row for row in block if len(row.filled) > 1]
    if not 0 < len(pairs) <= _PREAMBLE_ROWS or len(pairs[0].filled) > 2:
        return False
    if 2 * sum(len(row.filled) > 2 for row in pairs) >= len(pairs):  # A sum may have its currency.
        return False
    names, values = zip(*([row.cells[c] for c in row.filled[:2]] for row in pairs), strict=True)
    if 2 * sum(name.endswith(":") for name in names) > len(names):
        return True
    types = Counter(cells.type_of(value) for value in values[1:] if not cells.is_blank(value))
    if len(types) > 2 and 2 * max(types.values()) <= types.total():  # No column is so mixed.
        return True
    has_head = heads.stands_out(pairs[0], pairs[1:]) or (pairs[2:] and {*types} == {"number"})
    return not has_head and (":" in pairs[0].words or any(map(str.isdigit, pairs[0].words)))


def _side_by_side(stack: Grid) -> list[Grid]:
    if not (cuts := _cuts(stack)):
        return [stack]
    sides = ([Row(row.cells[a:b]) for row in stack] for a, b in pairwise([0, *cuts, None]))
    return [block for side in sides for block in _stacked(side)]


def _table(parts: Parts) -> Table:
    """No value is lost to a name that is missing or repeated."""
    names = dict(enumerate(parts.names))
    used = {place for place, name in names.items() if name}
    used.update(place for row in parts.body for place in row.filled)
    columns: dict[int, Column] = {}
    taken, margin = set[str](), min(used, default=0)
    for place in sorted(used):
        name, numbered, unit = names.get(place), f"column {place + 1 - margin}", parts.unit(place)
        name = name or numbered
        while name in taken:
            name = f"{name} ({numbered})"
        taken.add(name)
        columns[place] = Column(name, rows.with_unit(name, unit) if parts.head else "", unit)
    records = [{columns[c].name: row.cells[c] for c in row.filled} for row in parts.body]
    sums, doubt = totals.find(parts.body)
    return Table([*columns.values()], records, sums, doubt=doubt)


def _notes(notes: Grid) -> Section:
    return Section("\n".join(row.words for row in notes), line=_first_line(notes))


def _first_line(part: Grid) -> int | None:
    """Lines are counted on from a section's first, which is only true if no row is out of step."""
    first = part[0].line if part else None
    return first if first and part[-1].line == first + len(part) - 1 else None


def _stacked(grid: Grid) -> list[Grid]:
    found: list[Grid] = []
    waiting: Grid = []  # Rows with one value or none, which belong to whatever comes next.
    for has_values, group in groupby(grid, key=lambda row: any(row.cells)):
        block = list(islice(group, None if has_values else 1))
        first = next((n for n, row in enumerate(block) if len(row.filled) > 1), len(block))
        waiting += block[:first]
        if body := block[first:]:
            if not found or _starts_anew(found[-1], body):
                found.append([])
            found[-1] += waiting + body
            waiting = []
    return [*found[:-1], (found[-1] if found else []) + waiting]


def _starts_anew(table: Grid, block: Grid) -> bool:
    """Whether the first row names other columns, or has names where there are figures otherwise."""
    head, below, above = block[0], block[1:SAMPLE_ROWS], table[-SAMPLE_ROWS:][1:]
    if not below or heads.has_figures(head):
        return False
    if not above:  # A lone row is a title if a head follows.
        return heads.stands_out(head, below)
    used = {column for row in (*table[:SAMPLE_ROWS], *above) for column in row.filled}
    return (
        not used.issuperset(head.filled)
        or heads.stands_out(head, below)
        or (heads.stands_out(head, above) and not any(map(heads.has_figures, below)))
    )


def _cuts(grid: Grid) -> list[int]:
    """Where a run of columns begins that starts or ends in other rows than the run before."""
    rows_of: dict[int, list[int]] = {}
    for number, row in enumerate(grid):
        if len(filled := row.filled) > 1:
            for column in filled:
                rows_of.setdefault(column, [number, number])[1] = number
    runs = [
        [column for _, column in run]
        for _, run in groupby(enumerate(sorted(rows_of)), key=lambda pair: pair[1] - pair[0])
    ]
    extents = {
        run[0]: (min(rows_of[c][0] for c in run), max(rows_of[c][1] for c in run))
        for run in runs
        if len(run) > 1
    }
    return [right for left, right in pairwise(extents) if extents[left] != extents[right]]
