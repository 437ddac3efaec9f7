"""Running on a connection that an app lends, and leaving it as it was."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import psycopg
from psycopg.pq import TransactionStatus

from ragsql import lanes
from ragsql.database.cursors import Bridge, Connection, Cursor
from ragsql.errors import UsageError


class DjangoConnection(Protocol):
    """`django.db.connection`, which stands for another connection in each thread and request."""

    @property
    def connection(self) -> Any: ...

    def ensure_connection(self) -> None: ...


SyncLent = psycopg.Connection[Any] | DjangoConnection
Lent = SyncLent | psycopg.AsyncConnection[Any]

# Clients on one connection take turns, since their savepoints must nest.
_turns: WeakKeyDictionary[object, threading.RLock] = WeakKeyDictionary()


def is_sync(source: object) -> bool:
    return isinstance(source, psycopg.Connection) or hasattr(source, "ensure_connection")


def require_lent(source: object) -> None:
    if not (is_sync(source) or isinstance(source, psycopg.AsyncConnection)):
        raise _unusable(source)


@contextmanager
def borrowed(source: Lent) -> Iterator[Connection]:
    with taken(source) as connection, _left_to_its_owner(connection):
        yield connection


@contextmanager
def taken(source: Lent) -> Iterator[Connection]:
    """The connection in whatever state it is, while no other client of ours uses it."""
    if isinstance(source, psycopg.AsyncConnection):
        if not (lane := lanes.current.get()):
            raise UsageError("this is an async connection", "Use ragsql.connect_async.")
        with _turn(source), lane.borrowing():
            yield Bridge(source, lane)
    else:
        connection = source if isinstance(source, psycopg.Connection) else _beneath(source)
        with _turn(connection):
            yield connection


def _turn(connection: object) -> threading.RLock:
    return _turns.setdefault(connection, threading.RLock())


def _beneath(django: DjangoConnection) -> psycopg.Connection[Any]:
    django.ensure_connection()
    if not isinstance(django.connection, psycopg.Connection):
        raise _unusable(django.connection)
    return django.connection


def _unusable(source: object) -> UsageError:
    return UsageError(
        f"ragsql can't run on a {type(source).__module__}.{type(source).__qualname__}",
        "Pass a connection of psycopg 3, or django.db.connection with that driver. "
        "SQLAlchemy's is session.connection().connection.driver_connection.",
    )


@contextmanager
def _left_to_its_owner(connection: Connection) -> Iterator[None]:
    """Without autocommit, the owner commits what is written. Reading leaves it as it was."""
    if connection.autocommit or connection.info.transaction_status != TransactionStatus.IDLE:
        yield
        return
    cursor = Cursor(connection)
    cursor.execute("select")  # Begins the owner's transaction, in which ours is a savepoint.
    keep = False
    try:
        yield
        keep = cursor.value("select pg_current_xact_id_if_assigned() is not null")
    finally:
        if not (keep or connection.broken):
            connection.rollback()
