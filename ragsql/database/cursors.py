"""Running one statement, on a sync connection or on an async one."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import psycopg
from psycopg import postgres
from psycopg.adapt import AdaptersMap
from psycopg.rows import DictRow, dict_row
from psycopg.types.array import register_all_arrays
from psycopg.types.json import set_json_dumps, set_json_loads

from ragsql.database.askers import Asker, Parameters, Query
from ragsql.database.halfvecs import MatrixDumper

if TYPE_CHECKING:
    from ragsql.lanes import Lane


@cache
def _adapters() -> AdaptersMap:
    """psycopg's defaults, made afresh, since an app may have changed a connection's or everyone's.

    Django, for one, loads jsonb as text.
    """
    adapters = AdaptersMap(types=postgres.types)
    postgres.register_default_adapters(adapters)
    register_all_arrays(adapters)
    set_json_dumps(json.dumps, adapters)
    set_json_loads(json.loads, adapters)
    adapters.register_dumper("numpy.ndarray", MatrixDumper)
    return adapters


class _SyncCursor(psycopg.Cursor[DictRow]):
    adapters = property(lambda _: _adapters())


class _AsyncCursor(psycopg.AsyncCursor[DictRow]):
    adapters = property(lambda _: _adapters())


class Bridge:
    """An async connection, as a lane's thread may use it."""

    def __init__(self, connection: psycopg.AsyncConnection[Any], lane: "Lane") -> None:
        self._connection, self._lane = connection, lane
        self.autocommit, self.info = connection.autocommit, connection.info

    @property
    def broken(self) -> bool:
        return self._connection.broken

    def rows(self, query: Query, params: Parameters) -> list[DictRow]:
        cursor = _AsyncCursor(self._connection, row_factory=dict_row)
        self._lane.wait(cursor.execute(query, params, prepare=False))
        return [] if cursor.description is None else self._lane.wait(cursor.fetchall())

    def rollback(self) -> None:
        self._lane.wait(self._connection.rollback())

    @contextmanager
    def transaction(self) -> Iterator[None]:
        block = self._connection.transaction()
        self._lane.wait(block.__aenter__())
        try:
            yield
        except BaseException as error:
            self._lane.wait(block.__aexit__(type(error), error, error.__traceback__))
            raise
        self._lane.wait(block.__aexit__(None, None, None))


Connection = psycopg.Connection[Any] | Bridge


class Cursor:
    """Its connection may be borrowed or pooled, so it prepares and registers nothing there, and
    uses none of its adapters or factories."""

    def __init__(self, connection: Connection, asker: Asker | None = None) -> None:
        self.connection, self._asker = connection, asker or Asker()

    def rows(self, query: Query, params: Parameters = None) -> list[DictRow]:
        query, params = self._asker.signed(query, params)
        if isinstance(self.connection, Bridge):
            return self.connection.rows(query, params)
        with _SyncCursor(self.connection, row_factory=dict_row) as cursor:
            cursor.execute(query, params, prepare=False)
            return [] if cursor.description is None else cursor.fetchall()

    def value(self, query: Query, params: Parameters = None) -> Any:
        """The first column of the first row, or None."""
        return next((value for row in self.rows(query, params) for value in row.values()), None)

    def execute(self, query: Query, params: Parameters = None) -> None:
        self.rows(query, params)
