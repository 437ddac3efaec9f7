"""Models that turn text into vectors. Each kind is imported only when it is asked for."""

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

from ragsql.errors import Error, UsageError
from ragsql.settings import DEFAULT_EMBEDDER, MULTILINGUAL_EMBEDDER

if TYPE_CHECKING:
    from ragsql.models.embedders.vectors import Vectors

T = TypeVar("T")

_SPELLINGS = {
    spelling.lower(): name
    for name in (DEFAULT_EMBEDDER, MULTILINGUAL_EMBEDDER)
    for spelling in (name, name.partition("/")[2])
} | {"multilingual": MULTILINGUAL_EMBEDDER}

_loading = threading.Lock()
_fetching: dict[str, threading.Lock] = {}  # One for each name, as a download may hang.


class Embedder(Protocol):
    @property
    def dimensions(self) -> int: ...

    @property
    def token_limit(self) -> int:
        """How many tokens of text the model reads, after its prompt and special tokens."""

    def token_starts(self, text: str) -> list[int]:
        """The offset at which each token of `text` starts."""

    def embed_each(
        self, texts: Sequence[str], dimensions: int, check: Callable[[], None]
    ) -> Iterator["Vectors | Error"]:
        """A unit vector for each text, none of which is cut, or the error if the text is at fault.

        They come as they are made, so an outage, which is raised, loses none. They have the
        expected `dimensions`, unless the model has changed. `check` may raise to end a wait.
        """

    def embed_query(self, text: str) -> "Vectors":
        """Someone is waiting for it, so it outwaits no rate limit."""


def or_raise(result: T | Error) -> T:
    if isinstance(result, Error):
        raise result
    return result


def canonical(name: str) -> str:
    """The one spelling under which a collection remembers an embedder."""
    if not is_local(name):
        return name.removesuffix(":latest")
    name = name.removeprefix("hf:")
    if name.startswith(("/", ".", "~")) or (Path(name) / "config.json").exists():
        return str(Path(name).expanduser().resolve())
    if name.endswith("@"):
        raise UsageError(f'the revision is missing in "{name}"', "Add it, or leave out the @.")
    return _SPELLINGS.get(name.lower(), name)


def is_local(name: str) -> bool:
    return not name.startswith(("ollama:", "openai:"))


def is_on_hub(name: str) -> bool:
    return is_local(name) and not Path(name).is_absolute()


def load(name: str, revision: str | None = None) -> Embedder:
    """`revision` is a commit on huggingface.co. Without one, any that is cached will do."""
    if not is_local(name):
        return _remote(name)
    files = folder(name, revision)
    with _loading:
        return _local(name, files)


def revision(name: str) -> str:
    """The commit that `load` takes for a model on huggingface.co, if it is given none."""
    return folder(name).name


def folder(name: str, revision: str | None = None) -> Path:
    """Where a local embedder's files are. They are downloaded if need be."""
    with _fetching.setdefault(name, threading.Lock()):
        return _folder(name, revision)


@cache
def _folder(name: str, revision: str | None) -> Path:
    from ragsql.models.embedders.checkpoint import download

    return download(name, revision) if is_on_hub(name) else Path(name)


@cache
def _local(name: str, folder: Path) -> Embedder:
    from ragsql.models.embedders.local import LocalEmbedder

    return LocalEmbedder(name, folder)


@cache
def _remote(name: str) -> Embedder:
    from ragsql.models.embedders import remote

    return remote.ollama(name) if name.startswith("ollama:") else remote.openai(name)
