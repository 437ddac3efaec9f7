"""Keeping a collection's indexes quick and small while it is written to."""

from datetime import timedelta

from ragsql.aliases import Json
from ragsql.storage import statements as sql
from ragsql.storage.collection import Collection

OFTEN, SELDOM = 16, 64  # Writes between two tidyings.

_LARGE_CHANGE = 1000  # Chunks.
_CUT_OFF = timedelta(minutes=5)  # An ingest that has stored no file for so long is taken to be.


class Upkeep:
    def __init__(self, collection: Collection) -> None:
        self._collection, self._is_bulk = collection, False
        # A caller's own transaction would keep the locks, and its time limit would apply.
        self._may_bulk = collection.database.is_pooled

    def begin_bulk(self) -> None:
        """In an empty collection, this leaves most of the indexing to `finish`."""
        self._is_bulk = self._may_bulk and self._collection.value(sql.begin_bulk)

    def after_batch(self) -> None:
        self.tidy(SELDOM if self._is_bulk else OFTEN)

    def tidy(self, after_writes: int = SELDOM) -> None:
        """Merges what the writes have appended to the keyword index."""
        self._maintain(after_writes, quiet_for=None)

    def finish(self, chunks_written: int) -> None:
        """After a large change, a search should not have to wait for autovacuum."""
        self._collection.rows(sql.erase_deleted)
        done = self._maintain(after_writes=4, quiet_for=timedelta(0))
        if chunks_written >= _LARGE_CHANGE:
            self._collection.database.vacuum(done["text_tables"])

    def recover(self) -> None:
        """Clears out deleted words, and builds the graph that an ingest left out, if cut off."""
        self._collection.rows(sql.erase_deleted)
        self._maintain(SELDOM, quiet_for=_CUT_OFF)

    def _maintain(self, after_writes: int, quiet_for: timedelta | None) -> Json:
        [done] = self._collection.for_upkeep().rows(
            sql.maintain,
            writes=after_writes,
            quiet_for=quiet_for if self._may_bulk else None,
            forgets=quiet_for is not None,
        )
        if done["is_rebuilt"]:
            self._collection.database.vacuum(done["keyword_tables"], full=True)
        if done["is_tidied"]:  # Even after a full one, as only this marks pages as visible to all.
            self._collection.database.vacuum(done["keyword_tables"])
        return done
