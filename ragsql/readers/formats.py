"""Choosing the reader for a name."""

from ragsql.readers import files
from ragsql.readers.errors import Skipped
from ragsql.readers.outline import Outline
from ragsql.records import Document, RecordFields


def read_bytes(name: str, data: bytes, fields: RecordFields | None = None) -> list[Document]:
    text = files.decode(data)
    if not text.strip():
        raise Skipped("empty")
    if name.lower().endswith((".md", ".markdown", ".mdx")):
        return [read_text(name, text)]
    return [Document(Outline(text).sections(line=1))]


def read_text(name: str, text: str) -> Document:
    from ragsql.readers import markdown

    return markdown.read(files.normalise(text))
