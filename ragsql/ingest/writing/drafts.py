"""A document on its way into the database."""

import hashlib
import json
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from ragsql.aliases import Json
from ragsql.ingest import readers
from ragsql.ingest.readers.document import Document
from ragsql.ingest.writing import languages
from ragsql.text import storable


@dataclass(frozen=True)
class Draft:
    uri: str
    document: Document
    title: str | None
    content: str
    file_uri: str | None = None
    modified: datetime | None = None  # Its file's time.
    job: int | None = None  # The revision that it finishes, if SQL was given its text.
    name: str | None = None  # Its suffix gives the format, where the uri's does not.
    is_row: bool = False  # Of a followed table.
    stale_reason: str | None = None  # Why a part of its row could not be read.

    @cached_property
    def language(self) -> str | None:
        text = "\n\n".join(section.text for section in self.document.sections)
        return languages.tell(text, self.name or self.uri, self.document.title)

    @cached_property
    def digest(self) -> bytes:
        """Equal digests mean that storing the draft again would change nothing."""
        digest = hashlib.sha256(
            json.dumps([self.title, self.document.metadata], sort_keys=True).encode()
        )
        digest.update(self.content.encode())
        for section in self.document.sections:
            digest.update(repr((section.headings, section.line, section.page)).encode())
            digest.update((section.anchor or "").encode())
        for table in self.document.tables:  # Its text does not show all of a table.
            columns = [(column.name, column.type, column.doubt) for column in table.columns]
            digest.update(repr((table.name, columns, sorted(table.totals))).encode())
            for values in table.values():
                digest.update(repr([*values.values()]).encode())
        return digest.digest()


def from_text(uri: str, text: str, title: str | None, metadata: Json) -> Draft:
    """A draft with no file behind it. The title and metadata given beat the text's own.

    The uri's suffix gives the format.
    """
    document = with_metadata(readers.read_text(uri, text), metadata)
    document = replace(document, title=storable(title) or document.title)
    return Draft(storable(uri), document, document.title, storable(text))


def with_metadata(document: Document, metadata: Json) -> Document:
    return replace(document, metadata=document.metadata | metadata)
