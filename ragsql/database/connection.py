"""One way to run SQL, on a pool of our own or on a connection that the caller lends."""

import copy
import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from itertools import takewhile
from typing import Any, Self

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg.rows import DictRow
from psycopg_pool import ConnectionPool, PoolTimeout

from ragsql import lanes
from ragsql.database.askers import Asker, Parameters, Query
from ragsql.database.cursors import Connection, Cursor
from ragsql.database.explanations import explanation
from ragsql.database.lending import Lent, borrowed, require_lent, taken
from ragsql.errors import Error, UnavailableError, UsageError
from ragsql.local.postgres import Server

log = logging.getLogger(__name__)

_NO_TIME_LIMITS = dict.fromkeys(
    ("statement_timeout", "transaction_timeout", "idle_in_transaction_session_timeout"), "0"
)
_SET_LOCALLY = """select set_config(name, value, true)
                  from unnest(%s::text[], %s::text[]) as setting(name, value)
                  where current_setting(name, true) is not null  -- Not all are in each version."""

_UNHURRIED = "select *, set_config('synchronous_commit', 'off', true) from ({}) as aside"
_POOL_WAIT = 0.05  # Seconds for which an app's transaction may wait for a connection of ours.


class Database:
    """Safe across threads. It keeps no state in a session, so it works through a pooler."""

    def __init__(self, source: str | Server | Lent) -> None:
        self._source = _checked(source) if isinstance(source, str) else source
        self.asker = Asker()
        self._is_original = True  # Only that closes the pool, which its copies share.
        self._told: set[str | None] = set()
        self._settings: dict[str, str] = {}
        self._pool: ConnectionPool | None = None
        self._pool_beside: ConnectionPool | None = None  # That of the client which borrowed.
        if isinstance(source, str | Server):
            self._pool = self._open_pool()

    @property
    def server(self) -> Server | None:
        return self._source if isinstance(self._source, Server) else None

    @property
    def is_pooled(self) -> bool:
        return self._pool is not None

    @property
    def commits_at_once(self) -> bool:
        """Whether a statement is a transaction of its own, and no part of a caller's."""
        if isinstance(self._source, str | Server):
            return True
        with self._explained(), taken(self._source) as lent:
            return lent.autocommit and lent.info.transaction_status == TransactionStatus.IDLE

    @property
    def url(self) -> str:
        self.require_pool()
        return self._source.start() if isinstance(self._source, Server) else str(self._source)

    def require_pool(self) -> None:
        if not isinstance(self._source, str | Server):
            raise UsageError("this needs a connection of its own", "Pass ragsql.connect a URL.")

    def using(self, connection: Lent) -> "Database":
        """For the same asker, on a connection that the caller lends."""
        require_lent(connection)
        other = Database(connection)
        other._pool_beside = self._pool or self._pool_beside
        return other.asked_by(self.asker)

    def asked_by(self, asker: Asker) -> Self:
        other = copy.copy(self)
        other.asker, other._is_original = asker, False  # noqa: SLF001
        return other

    def for_upkeep(self, **settings: str) -> Self:
        """The same database, for long work: the server's time limits are lifted.

        A borrowed connection keeps its owner's settings.
        """
        other = copy.copy(self)
        if self._pool:
            other._settings = self._settings | _NO_TIME_LIMITS | settings  # noqa: SLF001
        return other

    def rows(self, query: Query, params: Parameters = None) -> list[DictRow]:
        with self._cursor(atomic=self._pool is None or bool(self._settings)) as cursor:
            return cursor.rows(query, params)

    def column(self, query: Query, params: Parameters = None) -> list[Any]:
        """The first column of each row."""
        return [next(iter(row.values())) for row in self.rows(query, params)]

    def value(self, query: Query, params: Parameters = None) -> Any:
        """The first column of the first row, or None."""
        return next(iter(self.column(query, params)), None)

    def aside(self, query: str, params: dict[str, Any], role: str | None = None) -> bool:
        """A small write that is no part of the caller's work, and selects whether it was made.

        It is committed at once, without waiting for the disk. Where a borrowed connection would not
        do that, it goes by a pool that has the same `role`. Failing that, it is a transaction of
        its own, or a savepoint if the caller's is open.
        """
        unhurried = _UNHURRIED.format(query)
        if isinstance(self._source, str | Server) or self.commits_at_once:
            return bool(self.value(unhurried, params))
        if self._pool_beside and role:
            with suppress(psycopg.Error), self._pool_beside.connection(_POOL_WAIT) as own:
                as_role = f"{unhurried} where current_user = %(_role)s"
                if Cursor(own, self.asker).value(as_role, params | {"_role": role}):
                    return True
        with self._explained(), taken(self._source) as lent:
            is_idle = lent.info.transaction_status == TransactionStatus.IDLE
            with lent.transaction():
                return bool(Cursor(lent, self.asker).value(unhurried if is_idle else query, params))

    @contextmanager
    def transaction(self) -> Iterator[Cursor]:
        """All or nothing. Inside a caller's own transaction, it is a savepoint."""
        with self._cursor(atomic=True) as cursor:
            yield cursor

    @contextmanager
    def snapshot(self) -> Iterator[Cursor]:
        """A transaction that only reads, and sees the database as it was at its start."""
        with self._cursor(atomic=True, mode="isolation level repeatable read, read only") as cursor:
            yield cursor

    @contextmanager
    def savepoint(self, cursor: Cursor) -> Iterator[None]:
        with self._explained(), cursor.connection.transaction():
            yield

    def vacuum(self, tables: Sequence[str], full: bool = False) -> None:
        """It can't run in a transaction, so it does nothing on a borrowed connection, and the
        server's time limit holds. What is not done is left to autovacuum."""
        if self._pool:
            with (
                self._explained(),
                self._pool.connection() as connection,
                suppress(psycopg.errors.QueryCanceled, psycopg.errors.UndefinedTable),
            ):
                options = f"analyze, skip_locked, truncate off, full {full}"
                Cursor(connection).execute(f"vacuum ({options}) {', '.join(tables)}")

    def connect(self) -> psycopg.Connection[Any]:
        """A new connection outside the pool."""
        with self._explained():
            return psycopg.connect(self.url, **self._options())

    def close(self) -> None:
        if self._pool and self._is_original:
            self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _options(self) -> dict[str, Any]:
        given = conninfo_to_dict(self._source) if isinstance(self._source, str) else {}
        return {
            "autocommit": True,
            "client_encoding": "utf8",
            "connect_timeout": given.get("connect_timeout", 10),
            "fallback_application_name": "ragsql",
        }

    def _open_pool(self) -> ConnectionPool:
        self.connect().close()  # A pool would retry in silence where this names the cause.
        return ConnectionPool(
            lambda: self.url,
            kwargs=self._options(),
            configure=self._configure,
            check=self._check,
            min_size=1,
            max_size=16,
            num_workers=1,
            open=True,
        )

    def _configure(self, connection: psycopg.Connection[Any]) -> None:
        connection.add_notice_handler(self._tell)
        connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED  # Whatever the default.

    def _check(self, connection: psycopg.Connection[Any]) -> None:
        try:
            ConnectionPool.check_connection(connection)
        except psycopg.OperationalError:
            if self._pool:  # A restart broke the others too. Don't find that out one by one.
                self._pool.drain()
            raise

    def _tell(self, notice: psycopg.errors.Diagnostic) -> None:
        """Passes on, once each, the notices that carry advice."""
        if notice.message_hint and notice.message_primary not in self._told:
            self._told.add(notice.message_primary)
            log.warning("%s", Error(str(notice.message_primary), notice.message_hint))

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        if not isinstance(self._source, str | Server):
            with borrowed(self._source) as lent:
                yield lent
        elif self._pool:
            with self._pool.connection() as connection, lanes.stoppable(connection.cancel_safe):
                yield connection

    @contextmanager
    def _cursor(self, atomic: bool, mode: str | None = None) -> Iterator[Cursor]:
        with (
            self._explained(),
            self._connection() as connection,
            connection.transaction() if atomic else nullcontext(),
        ):
            if mode:
                Cursor(connection).execute(f"set transaction {mode}")
            if settings := self._settings:
                Cursor(connection).execute(_SET_LOCALLY, [[*settings], [*settings.values()]])
            yield Cursor(connection, self.asker)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except PoolTimeout as error:
            self.connect().close()
            raise UnavailableError("all 16 connections are busy", "Try again.") from error
        except psycopg.Error as error:
            raise explanation(error, is_embedded=bool(self.server)) from error


def chosen_url(url: str | None) -> str | None:
    """None stands for the embedded server."""
    return url or os.environ.get("RAGSQL_DATABASE_URL")


def open_database(source: str | Lent | None) -> Database:
    """The database as it is, whatever its schema."""
    if isinstance(source, str | None):
        return Database(chosen_url(source) or Server())
    require_lent(source)
    return Database(source)


def _checked(url: str) -> str:
    """Neither a bad URL nor libpq's view of it is repeated, since it may hold a password."""
    url = re.sub(r"^postgresql\+\w+://", "postgresql://", url)  # As SQLAlchemy writes it.
    if _is_readable(url):
        return url
    if names := _refused_parameters(url):
        raise UsageError(
            f"the database URL has parameters that libpq can't read: {', '.join(names)}",
            "Check their spelling, or leave them out. A pooler needs none.",
        )
    raise UsageError(
        "the database URL can't be read",
        "Write postgresql://USER:PASSWORD@HOST:PORT/NAME, with %40 for an @, %2F for a / and "
        "%25 for a % in the password.",
    )


def _is_readable(url: str) -> bool:
    try:
        parts = conninfo_to_dict(url)
    except (psycopg.ProgrammingError, UnicodeError):
        return False
    host, port, name = (str(parts.get(key, "")) for key in ("host", "port", "dbname"))
    return "@" not in host[1:] + name and not port.strip("0123456789,")


def _refused_parameters(url: str) -> list[str]:
    """The names of those that libpq can't read, such as other drivers' own. What may be a part of
    a password is not named: anything before an @, or after `password=`."""
    address, _, query = url.rpartition("?")
    if "@" in query or not _is_readable(address):
        return []
    parameters = takewhile(lambda given: "password=" not in given, query.split("&"))
    return [
        found[1]
        for given in parameters
        if (found := re.match(r"([\w.-]+)=", given)) and not _is_readable(f"{address}?{given}")
    ]
