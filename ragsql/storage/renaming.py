"""Renaming a collection, and swapping one in under another's name."""

import logging
from contextlib import suppress
from datetime import timedelta

from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from ragsql.aliases import Json
from ragsql.errors import BusyError
from ragsql.storage import statements as sql
from ragsql.storage.collection import Collection

log = logging.getLogger(__name__)

GRACE_SECONDS = 10.0  # For searches that began before a swap.
PATIENCE_SECONDS = 30.0  # With a transaction that writes to either collection.
_PAUSE_SECONDS = 0.5  # In which writers have the collections to themselves.


def rename(collection: Collection, new_name: str, replaces: bool) -> str | None:
    """Returns the name that the collection which gave way is kept under, if one did."""
    database = collection.database.for_upkeep()
    renaming = sql.rename(collection=collection.name, new_name=new_name, replaces=replaces)

    def patiently(statement: sql.Statement) -> Json:
        with suppress(BusyError):
            return database.rows(*statement)[0]
        log.info("Waiting for a transaction that writes to this collection to end.")
        again = Retrying(
            retry=retry_if_exception_type(BusyError),
            wait=wait_fixed(_PAUSE_SECONDS),
            stop=stop_after_delay(PATIENCE_SECONDS),
            reraise=True,
        )
        return again(database.rows, *statement)[0]

    done = patiently(renaming)
    if done["kept_as"] is None:
        return None
    try:
        patiently(sql.end_swap(**done, live_name=new_name, grace=timedelta(seconds=GRACE_SECONDS)))
    except BusyError as error:  # The swap stands, so this must not look like its failure.
        said = 'Collection "%s" keeps its grants until a worker of its owner has run: %s.'
        log.warning(said, done["kept_as"], error.message)
    return str(done["kept_as"])
