"""Plain text, in which nothing can be trusted to be a heading."""

from ragsql.ingest.readers.document import Document
from ragsql.ingest.readers.outline import Outline


def read(text: str) -> Document:
    return Document(Outline(text).sections(line=1))
