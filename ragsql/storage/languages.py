"""Which embedder suits a collection's languages."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

from ragsql.errors import UnavailableError
from ragsql.settings import DEFAULT_EMBEDDER, MULTILINGUAL_EMBEDDER
from ragsql.storage import statements as sql
from ragsql.storage import weights
from ragsql.storage.collection import Collection

log = logging.getLogger(__name__)

# Above this share of documents in other languages, the multilingual model gains more on those than
# it loses on the English ones.
TOLERATED_SHARE = 0.02
_MOST_NAMED = 4

Counts = Mapping[str, float]  # Of documents, by language. Those that have none are left out.


@dataclass(frozen=True, slots=True)
class Advice:
    problem: str
    command: str

    def __str__(self) -> str:
        return f"{self.problem}. To switch, run: {self.command}"


def foreign_share(counts: Counts) -> float:
    return sum(n for code, n in counts.items() if code != "en") / (sum(counts.values()) or 1)


def choose_embedder(collection: Collection, counts: Counts, is_dry: bool = False) -> str:
    """For a collection that is about to be made. It says so if that is not the default."""
    if foreign_share(counts) <= TOLERATED_SHARE:
        return DEFAULT_EMBEDDER
    if not is_dry:
        collection.require_creatable()
    verb = "would get" if is_dry else "gets"
    log.info(
        '%s, so collection "%s" %s the multilingual embedder.',
        *(_described(counts), collection.name, verb),
    )
    try:
        if not is_dry:
            weights.pin(collection.database, MULTILINGUAL_EMBEDDER)
    except UnavailableError as error:
        hint = "Check the network. To do without it, pass --embedder all-MiniLM-L6-v2."
        raise UnavailableError(error.message, hint) from error
    return MULTILINGUAL_EMBEDDER


def advice(collection: Collection) -> Advice | None:
    """If its embedder does not suit the documents that the caller may see."""
    setup = collection.setup()
    if not setup.is_english_only or setup.next_embedder:
        return None
    if foreign_share(counts := collection.value(sql.languages)) <= TOLERATED_SHARE:
        return None
    return Advice(
        f'{_described(counts)}, but the embedder of collection "{collection.name}" knows only '
        "English",
        f"ragsql collections reembed {collection.flag} --embedder multilingual",
    )


def _described(counts: Counts) -> str:
    codes = sorted(counts.keys() - {"en"}, key=lambda code: (-counts[code], code))
    named = ", ".join(codes[:_MOST_NAMED]) + ", …" * (len(codes) > _MOST_NAMED)
    return f"{foreign_share(counts):.0%} of the texts are in other languages ({named})"
