"""Whether a stored document was made by today's reader and chunker."""

from ragsql.aliases import Json
from ragsql.ingest import readers
from ragsql.ingest.writing import chunking


def today(uri: str, file_uri: str | None, takes_any_reader: bool) -> dict[str, int]:
    """A followed row's parts may be of any format, as a mail's attachments may."""
    if takes_any_reader:
        reader = max(readers.VERSIONS.values())
    else:
        reader = readers.file_version(file_uri) if file_uri else readers.text_version(uri)
    return {"reader_version": reader, "chunker_version": chunking.VERSION}


def is_current(document: Json) -> bool:
    """One that a newer ragsql made is left as it is."""
    versions = today(document["uri"], document["file_uri"], bool(document.get("had_parts")))
    return all(document[key] >= version for key, version in versions.items())
