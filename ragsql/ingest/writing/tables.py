"""Storing the tables of a document, with the parents that hold each row."""

import json
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, islice, pairwise

from psycopg.types.json import Jsonb

from ragsql.aliases import Json
from ragsql.database.cursors import Cursor
from ragsql.ingest.readers.document import Section, Table
from ragsql.ingest.readers.outline import line_starts
from ragsql.ingest.writing.chunking import Span
from ragsql.storage import statements as sql

_CELLS_AT_ONCE = 50_000


def write(
    cursor: Cursor, collection: str | sql.Pin, document_id: int, parents: Sequence[Span]
) -> None:
    """`parents` are all the document's, and are stored already."""
    names, position = Counter[str | None](), 1
    for _, group in groupby(parents, key=lambda parent: id(parent.section)):
        own = list(group)
        if table := own[0].section.table:
            [added] = cursor.rows(
                *sql.add_data_table(
                    c=collection,
                    document_id=document_id,
                    first_parent=position,
                    name=_name(own[0].section, table, names),
                    columns=Jsonb(_columns(table)),
                    row_count=len(table.rows) - len(table.totals),
                )
            )
            rows, size = _rows(table, own, position), max(map(len, table.rows))
            while some := list(islice(rows, _CELLS_AT_ONCE // size + 1)):
                cursor.execute(
                    *sql.add_data_rows(
                        c=collection,
                        document_id=document_id,
                        table_id=added["id"],
                        data_rows=Jsonb(some),
                    )
                )
        position += len(own)


def _name(section: Section, table: Table, taken: Counter[str | None]) -> str | None:
    """As `Prices`, `Prices (2)` for a sheet's second table, or `offer.xlsx > Prices` in a mail."""
    name = first = " > ".join(dict.fromkeys(filter(None, (*section.headings, table.name)))) or None
    while taken[name]:
        taken[first] += 1
        name = f"{first or 'table'} ({taken[first]})"
    taken[name] += 1
    return name


def _columns(table: Table) -> list[Json]:
    columns = {column.name: column for column in table.columns}
    filled, untyped = Counter[str](), Counter[str]()
    days = defaultdict[str, Counter[str]](Counter)
    for number, row in enumerate(table.rows):
        for name, cell in row.items() if number not in table.totals else ():
            value, fits = columns[name].value(cell), columns[name].fits(cell)
            filled[name] += value is not None
            untyped[name] += not fits
            if value and fits and columns[name].type in ("date", "timestamp"):
                days[name][value[:10]] += 1
    described = (
        {
            "unit": column.unit,
            "doubt": column.doubt,
            "empty": len(table.rows) - len(table.totals) - filled[name],
            "untyped": untyped[name],
            "period": days[name] and _period(days[name]),
        }
        for name, column in columns.items()
    )
    return [
        {"name": column.name, "type": column.type} | {k: v for k, v in more.items() if v}
        for column, more in zip(table.columns, described, strict=True)
    ]


def _period(days: Counter[str]) -> Json:
    last = max(days)
    return {"first": min(days), "last": last, "on_last": days[last]}


def _rows(table: Table, parents: list[Span], first_parent: int) -> Iterator[Json]:
    starts, ends = [parent.start for parent in parents], [parent.end for parent in parents]
    lines = pairwise(line_starts(parents[0].section.text))
    for number, (row, values, (start, end)) in enumerate(
        zip(table.rows, table.values(), lines, strict=True)
    ):
        written = {
            name: cell
            for name, cell in row.items()
            if cell != values[name] and cell != json.dumps(values[name])
        }
        yield {
            "position": number + 1,
            "first_parent": first_parent + bisect_right(ends, start),
            "last_parent": first_parent + bisect_left(starts, end) - 1,
            "is_total": number in table.totals,
            "cells": {name: value for name, value in values.items() if value is not None},
            "written": written or None,
        }
