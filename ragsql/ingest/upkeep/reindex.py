"""Making a collection's terms and keyword index anew from its stored text.

Terms depend on a document's language, so the languages that are not known yet are told first.
"""

import logging
import time

from ragsql.aliases import Progress
from ragsql.ingest.writing.indexes import Upkeep
from ragsql.ingest.writing.languages import tell
from ragsql.storage import statements as sql
from ragsql.storage.collection import Collection

log = logging.getLogger(__name__)

BATCH = 500  # Parents. A writer that wants one of them waits for about a quarter of a second.
_DOCUMENTS = 200  # Whose languages are told at once.
_PAUSE_SECONDS = 0.2
_SILENT_PAUSES = 10


def reindex(collection: Collection, progress: Progress | None = None) -> int:
    """Returns how many parents it went through. After an interruption, it carries on."""
    collection = collection.pinned()
    told = _tell_languages(collection, begins=True)
    while told is not None:
        if not told:
            time.sleep(_PAUSE_SECONDS)
        told = _tell_languages(collection)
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
    collection = collection.pinned()
    if (told := _tell_languages(collection)) is not None:
        return told
    match collection.rows(sql.reindex, size=BATCH, begins=False):
        case [{"parents": None}]:
            Upkeep(collection).tidy(after_writes=0)
            log.info('Reindexed collection "%s".', collection.name)
        case [{"parents": parents}]:
            return bool(parents)
    return False


def _tell_languages(collection: Collection, begins: bool = False) -> bool | None:
    """Of the next batch. False if a writer holds one of them, and None if none is left."""
    if not (rows := collection.rows(sql.untold_documents, size=_DOCUMENTS, begins=begins)):
        return None
    is_row = collection.setup().is_followed  # A key's ending says nothing about the text.
    return bool(
        collection.value(
            sql.set_languages,
            ids=[row["id"] for row in rows],
            revisions=[row["revision"] for row in rows],
            languages=[
                tell(row["content"], "" if is_row else row["uri"], row["title"]) for row in rows
            ],
        )
    )
