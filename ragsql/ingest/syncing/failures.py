"""What could not be read, remembered on this machine so that it is not parsed at every run."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from ragsql import settings


def key(digest: bytes, uri: str, reader_version: int) -> bytes:
    return hashlib.sha256(digest + f"{reader_version} {uri}".encode()).digest()


def remember(key: bytes, reasons: dict[str, str]) -> None:
    """A home that is read-only keeps nothing."""
    with suppress(OSError):
        _note(key).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _note(key).write_text(json.dumps(reasons))


def recall(key: bytes) -> dict[str, str]:
    """The reason for each uri that failed."""
    with suppress(OSError, ValueError):
        return dict(json.loads(_note(key).read_text()))
    return {}


def _note(key: bytes) -> Path:
    return settings.home() / "unreadable" / key.hex()
