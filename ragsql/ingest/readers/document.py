"""What a reader is told, and what it gives."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from ragsql.aliases import Json
from ragsql.errors import Error, UsageError


@dataclass(frozen=True, slots=True)
class Block:
    """A code block or table, as offsets into its section's text. It stays whole where it fits."""

    start: int
    end: int
    header: str = ""  # A table's head lines, repeated in each chunk that starts below them.


@dataclass(frozen=True, slots=True)
class Section:
    """The text under one heading and on one page. No chunk crosses a section's edge."""

    text: str
    headings: tuple[str, ...] = ()
    line: int | None = None  # Where `text` starts in its file, from 1, if the file has lines.
    page: int | None = None
    blocks: tuple[Block, ...] = ()
    anchor: str | None = None  # The id that leads to it, in an HTML page.


@dataclass(frozen=True, slots=True)
class Document:
    """What a reader makes of a file, or of one record in it."""

    sections: list[Section]
    title: str | None = None  # Only a title that the text gives itself, never the file's name.
    metadata: Json = field(default_factory=dict)
    key: str | None = None  # A record's id within its file.
    warning: str | None = None  # What the reader had to leave out, or could only take as text.
    scans: tuple[int, ...] = ()  # Pages that are pictures, which only OCR can read.
    attachments: tuple["Member", ...] = ()


@dataclass(frozen=True, slots=True)
class Member:
    """A file inside another: in an archive, or attached to a message."""

    path: str
    content: bytes | Error  # Or why it was not read.
    modified: datetime | None = None


@dataclass(frozen=True, slots=True)
class RecordFields:
    """Which fields of a CSV, JSON or JSONL record make a document of it."""

    id: str | None = None
    title: str | None = None
    text: tuple[str, ...] = ()
    metadata: tuple[str, ...] = ()
    # How to read the metadata that could be read in two ways: 03/04/2024, and 1,200. Stored
    # digests hold the repr, so these two join a digest only where they are set.
    date_order: Literal["dmy", "mdy"] | None = field(default=None, repr=False)
    decimal_mark: Literal["point", "comma"] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.date_order not in (None, "dmy", "mdy"):
            raise UsageError(f"date_order can't be {self.date_order!r}", 'Pass "dmy" or "mdy".')
        if self.decimal_mark not in (None, "point", "comma"):
            raise UsageError(
                f"decimal_mark can't be {self.decimal_mark!r}", 'Pass "point" or "comma".'
            )

    @property
    def chosen(self) -> list[str]:
        return [name for name in (self.id, self.title, *self.text, *self.metadata) if name]
