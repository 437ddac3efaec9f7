"""From a file's bytes to documents. Nothing here knows the database."""

from ragsql.ingest.readers.errors import Skipped, Unfinished, Unreadable
from ragsql.ingest.readers.files import load
from ragsql.ingest.readers.formats import (
    VERSIONS,
    file_version,
    is_code,
    is_container,
    is_known,
    is_mail,
    may_have_records,
    read_bytes,
    read_records,
    read_text,
    text_version,
)
from ragsql.ingest.readers.metadata import check_metadata

__all__ = [
    "VERSIONS",
    "Skipped",
    "Unfinished",
    "Unreadable",
    "check_metadata",
    "file_version",
    "is_code",
    "is_container",
    "is_known",
    "is_mail",
    "load",
    "may_have_records",
    "read_bytes",
    "read_records",
    "read_text",
    "text_version",
]
