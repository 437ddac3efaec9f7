"""Defaults, and where ragsql keeps its files."""

import os
from pathlib import Path

import platformdirs

DEFAULT_COLLECTION = "default"
DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_EMBEDDER = "ibm-granite/granite-embedding-107m-multilingual"
LONGEST_QUERY = 10_000  # The characters that SQL reads of one.
WORTH_SHOWING = 0.5  # The least confidence of a hit that is not doubtful.
SHARED_CACHE = Path("/var/cache/ragsql")


def is_root() -> bool:
    return hasattr(os, "geteuid") and os.geteuid() == 0


def home() -> Path:
    """The folder of the user's data: the embedded database and the chat prompt's history."""
    return _folder("RAGSQL_HOME", platformdirs.user_data_path("ragsql"))


def cache() -> Path:
    """The folder of downloads, which root must share with an unprivileged server."""
    default = SHARED_CACHE if is_root() else platformdirs.user_cache_path("ragsql")
    return _folder("RAGSQL_CACHE", default)


def caches() -> list[Path]:
    """Where a download may be: in this user's folder, or in root's, as in a container's image."""
    return list(dict.fromkeys([cache(), _folder("RAGSQL_CACHE", SHARED_CACHE)]))


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().resolve()
