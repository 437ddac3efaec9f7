"""Keeping a collection's indexes quick and small while it is written to."""

from datetime import timedelta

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
        if self._collection.for_upkeep().value(sql.tidy, writes=after_writes):
            self.vacuum_keywords()

    def finish(self, chunks_written: int) -> None:
        """After a large change, a search should not have to wait for autovacuum."""
        if self._end_bulk(quiet_for=timedelta(0)):
            self._collection.rows(sql.rebuild_keyword_index)
            self.vacuum_keywords(full=True)
            self.vacuum_keywords()  # Only this marks pages as visible to all.
        self.tidy(after_writes=4)
        if chunks_written >= _LARGE_CHANGE:
            self._collection.database.vacuum(self._collection.value(sql.text_tables))

    def recover(self) -> None:
        """Builds the graph that an ingest left out, if that was cut off."""
        self._end_bulk(quiet_for=_CUT_OFF)

    def vacuum_keywords(self, full: bool = False) -> None:
        self._collection.database.vacuum(self._collection.value(sql.keyword_tables), full)

    def _end_bulk(self, quiet_for: timedelta) -> bool:
        return self._may_bulk and bool(self._collection.value(sql.end_bulk, quiet_for=quiet_for))
