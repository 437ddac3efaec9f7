"""Whether a stored document was made by today's reader and chunker."""

from ragsql.aliases import Json
from ragsql.ingest import readers
from ragsql.ingest.writing import chunking
from ragsql.storage import statements as sql
from ragsql.storage.collection import Collection


def today(uri: str, file_uri: str | None) -> dict[str, int]:
    reader = readers.file_version(file_uri) if file_uri else readers.text_version(uri)
    return {"reader_version": reader, "chunker_version": chunking.VERSION}


def is_current(document: Json) -> bool:
    """One that a newer ragsql made is left as it is."""
    versions = today(document["uri"], document["file_uri"])
    return all(document[key] >= version for key, version in versions.items())


def outdated(collection: Collection) -> list[Json]:
    older = collection.rows(
        sql.documents_before,
        newest_reader=max(readers.VERSIONS.values()),
        newest_chunker=chunking.VERSION,
    )
    return [document for document in older if not is_current(document)]


def requeue_outdated(collection: Collection) -> int:
    """Hands the worker those that have no file. For the others, only an ingest can read it."""
    if uris := [document["uri"] for document in outdated(collection) if not document["file_uri"]]:
        collection.rows(sql.requeue, uris=uris)
    return len(uris)
