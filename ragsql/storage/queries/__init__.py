"""Running SQL that nobody vouches for, such as a model's, over what a caller may see.

`catalog` names the tables, `reading` turns a query into PostgreSQL's dialect, and `guard` makes of
that a text that can reach nothing else. Only the last is trusted. A `request` has `collection`, and
any of the filters of `find`.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import psycopg
from psycopg.types.json import Jsonb

from ragsql.aliases import Json
from ragsql.database.connection import Database
from ragsql.database.cursors import Cursor
from ragsql.errors import UsageError, require, require_within
from ragsql.storage import statements as sql
from ragsql.storage.queries import catalog, guard, overlaps
from ragsql.storage.queries.catalog import CHUNKS, DOCUMENTS, ROW_NUMBER, Column, Part, Table
from ragsql.text import storable

__all__ = [
    "CHUNKS",
    "DOCUMENTS",
    "ROW_NUMBER",
    "Column",
    "Part",
    "Result",
    "Table",
    "run",
    "tables",
]

SECONDS = 5.0
LONGEST_CELL = 1000  # Characters: a paragraph. Whole texts are read in other ways.
_MOST_ROWS = 10_000
_LONGEST_MESSAGE = 300  # PostgreSQL's may quote a whole document.
_QUERY_FAULTS = ("0A", "21", "22", "42", "54")  # The classes of error that a query can mend.
_LIMITS = """select set_config('transaction_read_only', 'on', true), set_config(
                 name, least(nullif(setting::integer, 0), %s)::text, true)
             from pg_catalog.pg_settings where name = 'statement_timeout'"""


@dataclass(frozen=True, slots=True)
class Result:
    query: str  # As it was understood, for people to read.
    columns: list[str]
    rows: list[list[Any]]  # A number is an int or a Decimal, and a date is ISO text.
    is_cut: bool  # There were more rows.
    tables: tuple[Table, ...]  # Those that it read.
    mixed: tuple[Table, ...]  # Those whose series it added up with no word of them.


def tables(database: Database, request: Json) -> list[Table]:
    """The tables of the files in scope. A query can also read DOCUMENTS and CHUNKS."""
    return catalog.named(database.rows(*sql.stored_tables(request=storable(request))))


def run(database: Database, request: Json, query: str, most: int = 50) -> Result:
    """The first `most` rows of one SELECT. A transaction that it runs in is left as it was."""
    from ragsql.storage.queries.reading import read

    require(str, query=query)
    require_within(range(1, _MOST_ROWS + 1), most=most)
    reading = read(storable(query), [*tables(database, request), DOCUMENTS, CHUNKS])
    request, confined = storable(request), guard.confined(reading.exact)
    with _confinement(database) as cursor, _explained(reading.tables):
        used = tuple(overlaps.settled(cursor, request, t, reading.columns) for t in reading.tables)
        [found] = cursor.rows(
            *sql.run_query(
                request=request,
                relations=Jsonb([*map(catalog.relation, used)]),
                prefix=guard.PREFIX,
                query=confined,
                most=most + 1,
                longest_cell=LONGEST_CELL,
            )
        )
    rows = json.loads(found["cells"], parse_float=_number, parse_int=_number)
    columns = [name.removeprefix(guard.PREFIX) for name in found["names"]]
    return Result(reading.readable, columns, rows[:most], len(rows) > most, used, reading.mixed)


class _Undo(Exception):
    pass


@contextmanager
def _confinement(database: Database) -> Iterator[Cursor]:
    """Read-only and bounded in time. It is always rolled back, which takes those settings away."""
    with suppress(_Undo), database.transaction() as cursor:
        cursor.execute(_LIMITS, [round(SECONDS * 1000)])
        yield cursor
        raise _Undo


@contextmanager
def _explained(read: Sequence[Table]) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        message = (error.diag.message_primary or "")[:_LONGEST_MESSAGE]
        if isinstance(error, psycopg.errors.QueryCanceled) and "timeout" in message:
            raise UsageError("the query took too long", "Write a simpler one.") from error
        is_refusal = isinstance(error, psycopg.errors.InsufficientPrivilege)
        if is_refusal or not (error.sqlstate or "").startswith(_QUERY_FAULTS):
            raise
        message = message.replace(guard.PREFIX, "").replace("pg_catalog.", "")
        raise UsageError(message, catalog.listed(read) if read else None) from error


def _number(spelt: str) -> int | Decimal:
    """PostgreSQL pads a quotient to 16 digits, and those zeros say nothing."""
    if len(spelt.partition(".")[2]) > 8 and "e" not in spelt:
        spelt = spelt.rstrip("0").removesuffix(".")
    return int(spelt) if spelt.removeprefix("-").isdigit() else Decimal(spelt)
