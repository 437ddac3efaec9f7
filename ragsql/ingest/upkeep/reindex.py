"""Making a collection's terms and keyword index anew from its stored text."""

import logging
import time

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
    [first] = collection.rows(sql.reindex, size=BATCH, begins=True)
    parents, total, done, pauses = first["parents"], first["total"], 0, 0
    while parents is not None:
        done += parents
        if progress:
            progress(min(done, total), total)
        pauses = 0 if parents else pauses + 1
        if pauses == _SILENT_PAUSES:
            log.info("Waiting for a transaction that writes to this collection to end.")
        if pauses:
            time.sleep(_PAUSE_SECONDS)
        parents = collection.value(sql.reindex, size=BATCH, begins=False)
    Upkeep(collection).tidy(after_writes=0)
    return done


def step(collection: Collection) -> bool:
    """One batch, if a reindex is due. Returns whether it got anywhere."""
    match collection.rows(sql.reindex, size=BATCH, begins=False):
        case [{"parents": None}]:
            Upkeep(collection).tidy(after_writes=0)
            log.info('Reindexed collection "%s".', collection.name)
        case [{"parents": parents}]:
            return bool(parents)
    return False
