"""Moving a collection to another embedder. New vectors are built beside the old, which serve on."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta

import numpy as np

from ragsql.aliases import Json, Progress
from ragsql.database.cursors import Cursor
from ragsql.errors import BusyError, Error
from ragsql.ingest.writing import chunking
from ragsql.ingest.writing.writer import text_digest
from ragsql.models import embedders
from ragsql.models.embedders.vectors import Vectors
from ragsql.storage import statements as sql
from ragsql.storage import weights
from ragsql.storage.collection import Collection

log = logging.getLogger(__name__)

_BATCH = 128  # Chunks.
_PAUSE_SECONDS = 2  # In which writers have the collection to themselves.
_GRACE_SECONDS = 10  # For searches that began before the switch.


def reembed(collection: Collection, name: str, progress: Progress | None = None) -> int:
    """Returns how many chunks it embedded. After an interruption, it carries on.

    Naming the collection's present embedder calls off a move that was not finished.
    """
    setup, name = collection.setup(), embedders.canonical(name)
    collection, embedded, switch = collection.pinned(setup), 0, None
    embedder = weights.pin(collection.database, name)
    if (name, embedder.dimensions) == (setup.embedder, setup.dimensions):
        collection.rows(sql.start_reembedding, embedder=None, dimensions=None)
    else:
        move = _Move(collection, name, embedder)
        move.embed(progress)
        if setup.wants_weights:  # Before the switch, so that SQL never lacks them.
            try:
                weights.store(collection.database, name)
            except weights.CannotRunInSqlError as error:
                log.info("%s", error)
        switch, embedded = move.switch(), move.embedded
    collection.rows(sql.end_reembedding, switch=switch, grace=timedelta(seconds=_GRACE_SECONDS))
    return embedded


class _Move:
    def __init__(self, collection: Collection, name: str, embedder: embedders.Embedder) -> None:
        self._database, self._c, self._embedder = collection.database, collection.key, embedder
        [start] = collection.rows(
            sql.start_reembedding, embedder=name, dimensions=embedder.dimensions
        )
        self._run = {"c": self._c, "embedder": name, "generation": start["generation"]}
        self._total, self._last, self.embedded = start["chunks"], 0, 0
        self._failure: BaseException | None = None

    def embed(self, progress: Progress | None) -> None:
        while True:
            with self._database.transaction() as cursor:
                has_more = self._embed_some(cursor)
            self._raise_any_failure()  # Only now, since vectors may cost money.
            if not has_more:
                return
            if progress:
                progress(min(self.embedded, self._total), self._total)

    def switch(self) -> str:
        """Returns the transaction that did it."""
        switch = self._try_to_switch()
        if not switch:
            log.info("Waiting for a transaction that writes to this collection to end.")
        while not switch:
            time.sleep(_PAUSE_SECONDS)
            switch = self._try_to_switch()
        return switch

    def _try_to_switch(self) -> str | None:
        """None if it had to give way to a writer."""
        self.embed(None)  # What has come meanwhile, so that writers are held up for less.
        with suppress(BusyError), self._database.transaction() as cursor:
            if switch := cursor.value(*sql.switch_embedder(**self._run)):
                return str(switch)
            self._last = 0  # Writers may have committed chunks with lower ids since.
            while self._embed_some(cursor):
                self._raise_any_failure()
            return str(cursor.value(*sql.switch_embedder(**self._run)))
        return None

    def _embed_some(self, cursor: Cursor) -> bool:
        rows = cursor.rows(*sql.claim_chunks(**self._run, after=self._last, size=_BATCH))
        if not rows:
            return False
        done = list(self._embed(rows))
        if done:
            cursor.execute(
                *sql.add_next_vectors(
                    c=self._c,
                    chunk_ids=[row["id"] for row, _, _ in done],
                    parent_ids=[row["parent_id"] for row, _, _ in done],
                    digests=[digest for _, digest, _ in done],
                    embeddings=np.array([vector for _, _, vector in done]),
                )
            )
        self._last = rows[-1]["id"]
        self.embedded += len(done)
        return True

    def _embed(self, rows: list[Json]) -> Iterator[tuple[Json, bytes, Vectors]]:
        """The rows that got a vector. Why any did not is kept for later."""
        texts = [chunking.embedded_text(row["prefix"], row["content"]) for row in rows]
        results = self._embedder.embed_each(texts, self._embedder.dimensions, lambda: None)
        try:
            for row, text, result in zip(rows, texts, results, strict=True):
                if isinstance(result, Error):
                    self._failure = Error(
                        f"a chunk that starts {row['content'][:80]!r} has no vector: "
                        + result.message,
                        "Search for it, change or delete its document, and run this again.",
                    )
                else:
                    yield row, text_digest(text), result
        except (Error, KeyboardInterrupt) as error:
            self._failure = error

    def _raise_any_failure(self) -> None:
        if self._failure:
            raise self._failure
