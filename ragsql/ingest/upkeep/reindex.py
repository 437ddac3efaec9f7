"""Making a collection's terms and keyword index anew from its stored text."""

import logging
import time
from collections.abc import Iterator

from ragsql.aliases import Progress
from ragsql.ingest.writing.indexes import Upkeep
from ragsql.storage import statements as sql
from ragsql.storage.collection import Collection

log = logging.getLogger(__name__)

BATCH = 500  # Parents. A writer that wants one of them waits for about a quarter of a second.
_PAUSE_SECONDS = 0.2
_SILENT_PAUSES = 10


def reindex(collection: Collection, progress: Progress | None = None) -> int:
    """Returns how many parents it went through. After an interruption, it carries on."""
    collection.database.rows(*sql.writable(collection=collection.name))
    collection.rows(sql.start_reindex)
    total, done, pauses = collection.value(sql.parents_to_reindex), 0, 0
    for parents in _batches(collection):
        done += parents
        if progress:
            progress(min(done, total), total)
        pauses = 0 if parents else pauses + 1
        if pauses == _SILENT_PAUSES:
            log.info("Waiting for a transaction that writes to this collection to end.")
        if pauses:
            time.sleep(_PAUSE_SECONDS)
    return done


def step(collection: Collection) -> bool:
    """One batch, if a reindex is due. Returns whether it got anywhere."""
    if not collection.value(sql.needs_reindex):
        return False
    collection.rows(sql.start_reindex)
    if (parents := next(_batches(collection), None)) is None:
        log.info('Reindexed collection "%s".', collection.name)
    return bool(parents)


def _batches(collection: Collection) -> Iterator[int]:
    while (parents := collection.value(sql.reindex_batch, size=BATCH)) is not None:
        yield parents
    Upkeep(collection).vacuum_keywords()
