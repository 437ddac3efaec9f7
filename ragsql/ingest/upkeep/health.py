"""What state a collection is in, and which of its documents an older ragsql made."""

from dataclasses import dataclass
from datetime import timedelta

from ragsql.aliases import Json
from ragsql.ingest import readers
from ragsql.ingest.writing import chunking, versions
from ragsql.storage import statements as sql
from ragsql.storage.collection import Collection


@dataclass(frozen=True, slots=True)
class Health:
    """The row of `_health`, whose comments explain the fields."""

    index_repairs: list[str]
    inconsistencies: dict[str, int]
    outdated: list[Json]
    needs_reindex: bool
    waiting: int
    failed: int
    first_failure: str | None
    followed_table: str | None
    has_row_security: bool | None
    follow_again: str | None
    table_problem: Json | None
    differences: int | None
    sees_every_row: bool
    is_backfilling: bool
    row_estimate: int


def examine(collection: Collection, is_deep: bool | None = None) -> Health:
    """Without `is_deep`, it does not look for inconsistencies."""
    [row] = collection.rows(
        sql.health,
        is_deep=is_deep,
        newest_reader=max(readers.VERSIONS.values()),
        newest_chunker=chunking.VERSION,
    )
    row["outdated"] = [each for each in row["outdated"] if not versions.is_current(each)]
    return Health(**row)


def requeue_outdated(collection: Collection) -> int:
    """Hands the worker those that have no file. For the others, only an ingest can read it."""
    if uris := [each["uri"] for each in examine(collection).outdated if not each["file_uri"]]:
        collection.rows(sql.check_in, lately=timedelta(0), outdated=uris)
    return len(uris)
