"""Moving a collection to another embedder. New vectors are built beside the old, which serve on."""

import time

from ragsql import chunking, embedders, weights
from ragsql.collections import Collection
from ragsql.database.connection import Cursor
from ragsql.database.copying import copy
from ragsql.errors import Error
from ragsql.ingest.store import text_digest
from ragsql.records import Progress

_BATCH = 128


def reembed(collection: Collection, name: str, progress: Progress | None = None) -> int:
    """Returns how many chunks it embedded. After an interruption, it carries on.

    Naming the collection's present embedder calls off a move that was not finished.
    """
    name = embedders.canonical(name)
    dimensions = embedders.load(name).dimensions
    database, layout, embedded = collection.database, collection.layout(), 0
    if (name, dimensions) == (layout.embedder, layout.dimensions):
        database.rows("select from ragsql._start_reembedding(%s, null, null)", [layout.name])
    else:
        move = _Move(collection, name, dimensions)
        total = move.missing()
        while move.step():
            if progress:
                progress(min(move.embedded, total), total)
        if layout.wants_weights:  # Before the switch, so that SQL never lacks them.
            weights.prepare(database, name)
        move.switch()
        move.wait_for_searches()
        embedded = move.embedded
    database.rows("select ragsql._drop_old_vectors(ragsql._collection(%s))", [layout.name])
    return embedded


class _Move:
    def __init__(self, collection: Collection, name: str, dimensions: int) -> None:
        self._database, self._name, self._dimensions = collection.database, name, dimensions
        self._database.rows(
            "select from ragsql._start_reembedding(%s, %s, %s)", [collection.name, name, dimensions]
        )
        self._layout = layout = collection.layout()
        # A provisional chunk has no vector to replace. A worker will cut it anew.
        self._missing = f"""{layout.vectors} as v where not exists (
            select from {layout.next_vectors} as n where n.chunk_id = v.chunk_id)"""
        self._last = self.embedded = 0

    def missing(self) -> int:
        return int(self._database.value(f"select count(*) from {self._missing}"))

    def step(self) -> bool:
        with self._database.transaction() as cursor:
            self._claim(cursor)
            return self._embed_some(cursor)

    def switch(self) -> None:
        layout = self._layout
        with self._database.transaction() as cursor:
            self._claim(cursor)
            cursor.execute(
                "select ragsql._index_vectors(%s, %s)", [layout.next_vectors, self._dimensions]
            )
        with self._database.transaction() as cursor:
            self._claim(cursor)
            # Writers wait, and readers don't.
            cursor.execute(f"lock table {layout.documents} in share mode")
            self._last = 0
            while self._embed_some(cursor):
                pass
            cursor.execute("select ragsql._switch_embedder(%s)", [layout.name])

    def wait_for_searches(self) -> None:
        """Searches that began before the switch get some seconds to end."""
        switched = self._database.value("select pg_current_xact_id()::xid::text")
        older = """select true from pg_stat_activity
                   where datname = current_database() and pid <> pg_backend_pid()
                       and age(backend_xmin) >= age(%s::xid)"""
        deadline = time.monotonic() + 10
        while self._database.value(older, [switched]) and time.monotonic() < deadline:
            time.sleep(0.1)

    def _claim(self, cursor: Cursor) -> None:
        """Two runs take turns, and one that has been overtaken stops."""
        cursor.execute(
            """select from ragsql._collections
               where name = %s and next_embedder = %s and generation = %s for update""",
            [self._layout.name, self._name, self._layout.generation],
        )
        if not cursor.rowcount:
            raise Error(
                "another run has changed this collection's embedder", "Let that one finish."
            )

    def _embed_some(self, cursor: Cursor) -> bool:
        layout = self._layout
        rows = cursor.execute(
            f"""select k.id, k.parent_id, p.prefix, k.content
                from {layout.chunks} as k join {layout.parents} as p on p.id = k.parent_id
                where k.id in (select chunk_id from {self._missing} and chunk_id > %s
                               order by chunk_id limit {_BATCH})
                order by k.id""",
            [self._last],
        ).fetchall()
        if not rows:
            return False
        texts = [chunking.embedded_text(row["prefix"], row["content"]) for row in rows]
        vectors = embedders.load(self._name).embed_documents(texts)
        copy(
            cursor,
            layout.next_vectors,
            (
                (row["id"], row["parent_id"], layout.generation + 1, text_digest(text), vector)
                for row, text, vector in zip(rows, texts, vectors, strict=True)
            ),
        )
        self._last = rows[-1]["id"]
        self.embedded += len(rows)
        return True
