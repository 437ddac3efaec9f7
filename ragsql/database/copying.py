"""COPY between a stream and the database, in memory that does not grow with the rows."""

import selectors
from typing import IO, Any

import psycopg

from ragsql.database.cursors import Cursor

_BLOCK = 1 << 20  # Bytes.


def copy_out(cursor: Cursor, statement: str, stream: IO[bytes]) -> None:
    block = bytearray()
    with _own(cursor).cursor().copy(statement.encode()) as rows:
        for row in rows:
            block += row
            if len(block) >= _BLOCK:
                stream.write(block)
                block.clear()
    stream.write(block)


def copy_in(cursor: Cursor, statement: str, stream: IO[bytes]) -> None:
    connection = _own(cursor)
    with connection.cursor().copy(statement.encode()) as rows, selectors.DefaultSelector() as room:
        room.register(connection.fileno(), selectors.EVENT_WRITE)
        while block := stream.read(_BLOCK):
            rows.write(block)
            while connection.pgconn.flush():  # libpq would keep all that the server is behind by.
                room.select()


def _own(cursor: Cursor) -> psycopg.Connection[Any]:
    assert isinstance(cursor.connection, psycopg.Connection)
    return cursor.connection
