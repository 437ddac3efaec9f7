"""From a file's bytes to documents. Nothing here knows the database."""

from ragsql.readers.errors import Skipped, Unreadable
from ragsql.readers.files import load
from ragsql.readers.formats import read_bytes, read_records, read_text
from ragsql.readers.metadata import check_metadata

__all__ = [
    "Skipped",
    "Unreadable",
    "check_metadata",
    "load",
    "read_bytes",
    "read_records",
    "read_text",
]
