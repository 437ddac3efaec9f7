"""Telling whether a file is the one that was read before."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ragsql.ingest import readers
from ragsql.ingest.readers import files, limits


class Fingerprint(NamedTuple):
    sha256: bytes | None
    size: int | None


def of(location: str, length: int | None = None) -> Fingerprint:
    """Of a file, or of its first `length` bytes."""
    limit = limits.CONTAINER_BYTES
    digest, size, end = hashlib.sha256(), 0, limit if length is None else length
    with files.opened(Path(location), limit) as file:
        while piece := file.read(min(limits.MB, end - size)):
            digest.update(piece)
            size += len(piece)
    return Fingerprint(digest.digest(), size)


def sha256(location: str) -> bytes | None:
    """None if the file can't be read."""
    with suppress(readers.Unreadable):
        return of(location).sha256
    return None
