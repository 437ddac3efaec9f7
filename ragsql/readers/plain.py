"""Plain text and source code, in which nothing can be trusted to be a heading."""

from ragsql.readers.outline import Outline
from ragsql.records import Document


def read(text: str) -> Document:
    return Document(Outline(text).sections(line=1))
