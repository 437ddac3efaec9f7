"""A health probe: whether the database answers, told within a second."""

import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import psycopg

from ragsql.database import schema
from ragsql.database.connection import Database
from ragsql.errors import Error

_WAIT = 0.7  # Seconds. The rest of the one that a probe has is for the way there and back.
_GIVE_UP = 2  # Seconds for each of connecting and asking. libpq allows no fewer.

_under_way: dict[str, Future["Health"]] = {}
_lock = threading.Lock()


@dataclass(frozen=True, slots=True)
class Health:
    """It is true if all is well."""

    ok: bool
    problem: str | None = None

    def __bool__(self) -> bool:
        return self.ok


def health(database: Database) -> Health:
    """It asks on a connection of its own, since the pool may be busy. Probes that come meanwhile
    share the answer, so that any number of them take one connection."""
    url = database.server.url() if database.server else database.url  # This starts no server.
    with _lock:
        if not (answer := _under_way.get(url)):
            answer = _under_way[url] = Future()
            threading.Thread(target=_answer, args=[url, answer], daemon=True).start()
    try:
        return answer.result(_WAIT)
    except TimeoutError:
        return Health(False, "the database does not answer in time")


def _answer(url: str, answer: Future[Health]) -> None:
    found = Health(False, "the database can't be reached")
    try:
        with (
            suppress(psycopg.Error, OSError),
            psycopg.connect(url, connect_timeout=_GIVE_UP, autocommit=True) as connection,
            _time_limit(connection),
            Database(connection).transaction() as cursor,
        ):
            cursor.execute(f"set local statement_timeout = '{_GIVE_UP}s'")
            is_installed = schema.installed_version(cursor) >= schema.migrations()[-1].version
            found = Health(is_installed, None if is_installed else "the schema is missing or old")
    except Error as error:
        found = Health(False, error.message)
    finally:
        with _lock:
            del _under_way[url]
        answer.set_result(found)


@contextmanager
def _time_limit(connection: psycopg.Connection[Any]) -> Iterator[None]:
    """Hangs up on a server that has stopped answering, which would not heed a cancel either."""

    def hang_up() -> None:
        with suppress(OSError):
            line.shutdown(socket.SHUT_RDWR)

    with socket.fromfd(connection.fileno(), socket.AF_INET, socket.SOCK_STREAM) as line:
        timer = threading.Timer(_GIVE_UP, hang_up)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
