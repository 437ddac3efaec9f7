"""Binary COPY of rows that hold vectors."""

from collections.abc import Iterable, Sequence
from typing import Any

import psycopg
from pgvector import HalfVector
from psycopg.adapt import Dumper
from psycopg.types import TypeInfo
from psycopg.types.array import register_array

from ragsql.database.connection import Cursor


def copy(cursor: Cursor, table: str, rows: Iterable[Sequence[object]]) -> None:
    """Appends whole rows to `table`. A NumPy array will do for a halfvec."""
    columns = cursor.execute(
        """select t.oid, t.typname, t.typarray, t.typelem
           from pg_attribute as a join pg_type as t on t.oid = a.atttypid
           where attrelid = %s::regclass and attnum > 0 and not attisdropped order by attnum""",
        [table],
    ).fetchall()
    # By oid and on a cursor of its own: pgvector may be in any schema, and the connection borrowed.
    with psycopg.Cursor(cursor.connection) as writer:
        for column in columns:
            if column["typname"] in ("halfvec", "_halfvec"):
                element = column["typelem"] or column["oid"]
                dumper = type("Dumper", (_HalfvecDumper,), {"oid": element})
                writer.adapters.register_dumper(None, dumper)
                register_array(
                    TypeInfo("halfvec", element, column["typarray"] or column["oid"]), writer
                )
        with writer.copy(f"copy {table} from stdin (format binary)") as stream:
            stream.set_types([column["oid"] for column in columns])
            for row in rows:
                stream.write_row(row)


class _HalfvecDumper(Dumper):
    format = psycopg.pq.Format.BINARY

    def dump(self, vector: Any) -> bytes:
        return HalfVector(vector).to_binary()
