"""A remembered path, one of its files, and one of that file's documents."""

import os
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import NamedTuple

from psycopg.types.json import Jsonb

from ragsql.aliases import Json
from ragsql.ingest import readers
from ragsql.text import storable


@dataclass(eq=False)
class StoredPath:
    """A row of `_paths`, whose comments explain the fields."""

    location: str
    flags: Json = field(default_factory=dict)
    inherits: bool = True
    is_mirror: bool = False
    former: list[str] = field(default_factory=list)
    unknown_before: datetime | None = None
    machine: str | None = None
    ran_at: datetime | None = None
    settled_size: int | None = None
    failed: list[Json] = field(default_factory=list)
    skipped: list[Json] = field(default_factory=list)
    excluded: dict[str, str] = field(default_factory=dict)
    other_role: str | None = None  # Who set it up, if neither this role nor the schema's owner.


class StoredDocument(NamedTuple):
    digest: bytes
    is_current: bool  # It is as today's reader and chunker would make it.
    stale_reason: str | None


@dataclass(eq=False, slots=True)
class File:
    """A row of `_files`, whose comments explain the fields, and its documents by place."""

    uri: str
    path: str
    location: str | None = None
    uri_prefix: str | None = None
    status: str = "new"
    sha256: bytes | None = None
    size: int | None = None
    modified: datetime | None = None
    recipe: bytes | None = None
    reader_version: int = 0
    validators: dict[str, str] = field(default_factory=dict)
    led_to: str | None = None
    failed: dict[str, str] = field(default_factory=dict)
    removed: frozenset[str] = frozenset()
    documents: dict[str, StoredDocument] = field(default_factory=dict)
    # What `_save_files` is told besides.
    stored_uri: str | None = None
    restores: bool = False
    digest: bytes | None = None

    def is_current(self, recipe: bytes) -> bool:
        """Whether reading the same bytes again, with these flags, would change nothing."""
        return (
            (self.status, self.recipe) == ("read", recipe)
            and self.reader_version >= readers.file_version(self.uri)
            and self.removed.isdisjoint(self.documents)
            and all(d.is_current or d.stale_reason for d in self.documents.values())
        )

    def restore(self) -> None:
        """Lets in again the documents that a user has deleted."""
        if self.removed:
            self.removed, self.restores, self.status = frozenset(), True, "due"


def as_json(rows: list[StoredPath] | list[File]) -> Jsonb:
    """As the SQL functions take rows."""

    def value(name: str, given: object) -> object:
        if isinstance(given, str) and name in ("location", "path"):
            given = os.fsencode(given)
        if isinstance(given, bytes):
            return f"\\x{given.hex()}"
        return given.isoformat() if isinstance(given, datetime) else storable(given)

    names = [f.name for row in rows[:1] for f in fields(row) if f.name not in _NOT_SENT]
    return Jsonb([{name: value(name, getattr(row, name)) for name in names} for row in rows])


_NOT_SENT = ("documents", "removed")
