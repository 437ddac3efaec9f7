"""Downloading ahead what a later run would download, so that it can be offline."""

import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from ragsql import settings
from ragsql.database.connection import chosen_url
from ragsql.errors import UnavailableError
from ragsql.local import ollama_server, postgres, tesseract
from ragsql.models import embedders
from ragsql.models.embedders import checkpoint


def fetch(
    *,
    database: str | None = None,
    embedder_names: Sequence[str] = (),
    ocr: bool = True,
    with_postgres: bool | None = None,
    chat_model: str | None = None,
) -> Iterator[tuple[str, str]]:
    """Each thing as it comes, with where it is. This connects to no database."""
    cache = settings.cache()
    try:
        cache.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UnavailableError(
            f"can't make {cache}: {error.strerror}", "Set RAGSQL_CACHE to a folder of your own."
        ) from error
    for name in embedder_names or (settings.DEFAULT_EMBEDDER, settings.MULTILINGUAL_EMBEDDER):
        yield from _embedder(embedders.canonical(name))
    if ocr:
        yield "OCR data", str(tesseract.all_data())
    if not chosen_url(database) if with_postgres is None else with_postgres:
        yield "PostgreSQL", str(postgres.program("postgres", postgres.MAJOR_VERSION).parents[1])
    if chat_model:
        yield chat_model, ollama_server.fetch(chat_model)
    _open_to_all(cache)


def _embedder(name: str) -> Iterator[tuple[str, str]]:
    if name.startswith("ollama:"):
        yield name, ollama_server.fetch(name.removeprefix("ollama:"))
    elif embedders.is_local(name):
        folder = Path(name)
        if embedders.is_on_hub(name):
            folder = checkpoint.download(name, None, into=settings.cache() / checkpoint.FETCHED)
        yield name, str(checkpoint.Checkpoint(name, folder).folder)


def _open_to_all(cache: Path) -> None:
    """As `chmod -R a+rX`, whatever the umask was. The cache may hold other things than ours."""
    programs = ("ocr", "ollama", f"postgresql-{postgres.MAJOR_VERSION}")
    ours = [checkpoint.FETCHED, ollama_server.FETCHED, *programs]
    folders = [cache / name for name in ours if (cache / name).is_dir()]
    for path in (cache, *folders, *(each for folder in folders for each in folder.rglob("*"))):
        status = path.lstat()
        wanted = 0o555 if status.st_mode & stat.S_IXUSR else 0o444
        if status.st_mode & wanted != wanted and os.access(path, os.W_OK) and not path.is_symlink():
            path.chmod(status.st_mode | wanted)
