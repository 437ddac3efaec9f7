"""One collection: making it, and calling functions on it."""

import copy
import logging
import shlex
from dataclasses import dataclass
from typing import Any

from ragsql.aliases import Json
from ragsql.database.connection import Database
from ragsql.errors import Error, UsageError, require, require_within
from ragsql.filters import Filters
from ragsql.models import embedders
from ragsql.settings import DEFAULT_EMBEDDER
from ragsql.storage import statements as sql
from ragsql.storage import weights
from ragsql.text import storable

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Setup:
    """How a collection is set up at one moment."""

    id: int
    name: str
    language: str
    embedder: str
    embedder_revision: str | None
    dimensions: int
    generation: int  # Goes up with each change of embedder.
    wants_weights: bool
    embeds_in_sql: bool
    next_embedder: str | None
    is_followed: bool  # It belongs to a table.
    is_english_only: bool  # Its embedder knows no other language.

    def load_embedder(self) -> embedders.Embedder:
        return embedders.load(self.embedder, self.embedder_revision)


class Collection:
    def __init__(self, database: Database, name: str, embed_in_sql: bool = False) -> None:
        require(str, collection=name)
        self.database, self.name = database, storable(name)
        self.embed_in_sql = embed_in_sql
        self._id: int | None = None

    @property
    def key(self) -> str | sql.Pin:
        """How a statement names it."""
        return self.name if self._id is None else sql.Pin(self.name, self._id)

    @property
    def flag(self) -> str:
        """How a command in a hint names it."""
        return f"-c {shlex.quote(self.name)}"

    def for_upkeep(self, **settings: str) -> "Collection":
        other = copy.copy(self)
        other.database = self.database.for_upkeep(**settings)
        return other

    def pinned(self, setup: Setup | None = None) -> "Collection":
        """For work of several steps. Once its name is another's, they raise `ReplacedError`."""
        other = copy.copy(self)
        other._id = (setup or self.setup()).id  # noqa: SLF001
        return other

    def rows(self, function: sql.Function, **arguments: object) -> list[Json]:
        """Calls a function on this collection."""
        return self.database.rows(*function(c=self.key, **arguments))

    def value(self, function: sql.Function, **arguments: object) -> Any:
        return self.database.value(*function(c=self.key, **arguments))

    def setup(self) -> Setup:
        """Read afresh, since another process may change the embedder."""
        [row] = self.database.rows(*sql.collection(collection=self.name, number=self._id))
        return Setup(**row)

    def exists(self) -> bool:
        return bool(self.database.value(sql.collection_exists, [self.name]))

    def ensure(
        self,
        embedder: str | None = None,
        language: str | None = None,
        dense_weight: float | None = None,
        weights: bool = True,
        *,
        default: str = DEFAULT_EMBEDDER,
    ) -> bool:
        """Makes the collection, or checks that it is as asked. Returns whether it is new."""
        embedder = embedder and embedders.canonical(embedder)
        is_new = not self.exists() and bool(
            self.database.value(
                *self.creation(embedder or default, language, dense_weight, weights)
            )
        )
        setup = self.setup()
        if embedder and embedder != setup.embedder:
            raise Error(
                f'collection "{self.name}" is embedded with {setup.embedder}, not {embedder}',
                f"Move it with: ragsql collections reembed {self.flag} "
                f"--embedder {shlex.quote(embedder)}",
            )
        if language and language.lower() != setup.language:
            raise Error(
                f'the language of collection "{self.name}" is {setup.language}, not {language}',
                "Ingest into a new collection.",
            )
        self.complete_embedder(tell=is_new)
        return is_new

    def complete_embedder(self, tell: bool = False, with_weights: bool = True) -> None:
        """Pins the embedder's revision and loads its weights, if that is due and this role may."""
        setup = self.setup()
        if embedders.is_on_hub(setup.embedder) and not setup.embedder_revision and self.is_owned():
            weights.pin(self.database, setup.embedder)
        if with_weights and setup.wants_weights and not setup.embeds_in_sql and self.is_owned():
            try:
                self.load_weights()
            except weights.CannotRunInSqlError as error:
                log.log(logging.INFO if tell else logging.DEBUG, "%s", error)
                if error.was_tried:
                    self.rows(sql.use_weights, is_wanted=False)

    def load_weights(self) -> None:
        weights.store(self.database, self.setup().embedder)
        self.rows(sql.use_weights, is_wanted=True)

    def is_owned(self) -> bool:
        return bool(self.database.value(sql.is_owner))

    def require_creatable(self) -> None:
        if not self.is_owned():
            raise Error(
                f'collection "{self.name}" does not exist, or this role may not read it',
                "The owner of the schema ragsql can create it, and run: "
                f"ragsql grant ROLE {self.flag} --write",
            )

    def require_unfollowed(self) -> None:
        if self.setup().is_followed:
            raise Error(
                f'collection "{self.name}" belongs to a table',
                "Write to that table while it is followed, or to another collection.",
            )

    def has_documents(self) -> bool:
        """A followed collection counts as having some, since they differ from caller to caller."""
        return self.setup().is_followed or bool(self.rows(sql.list_documents, size=1))

    def matching_words(self, query: str, text: str) -> list[str]:
        """The words of `text` that keyword search takes for words of `query`."""
        require(str, query=query, text=text)
        return list(self.value(sql.matching_words, query=storable(query), content=storable(text)))

    def around(self, parent_id: int, reach: int, filters: Filters) -> list[Json]:
        """A parent and those around it, in the document's order."""
        require_within(range(2**63), parent_id=parent_id)
        require_within(range(1_000_001), reach=reach)
        if rows := self.rows(
            sql.around, parent_ids=[parent_id], reach=reach, request=filters.request
        ):
            return rows
        raise UsageError("that passage is not in the collection", "Search again.")

    def creation(
        self,
        embedder: str,
        language: str | None = None,
        dense_weight: float | None = None,
        in_sql: bool = True,
    ) -> sql.Statement:
        """The statement that makes it, and says if it did. This fetches the embedder."""
        self.require_creatable()
        return sql.create_collection(
            name=self.name,
            embedder=embedder,
            dimensions=weights.pin(self.database, embedder).dimensions,
            language=language,
            dense_weight=dense_weight,
            options={"weights": in_sql},
        )
