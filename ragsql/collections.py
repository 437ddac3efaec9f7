"""One collection: making it, and searching it. The ranking itself is all in `sql/`."""

import json
import logging
from collections.abc import Sequence
from dataclasses import fields

from psycopg.types.json import Jsonb

from ragsql import embedders
from ragsql.database.connection import Database
from ragsql.errors import Error, UsageError
from ragsql.records import Hit, Json, Layout
from ragsql.settings import DEFAULT_EMBEDDER
from ragsql.text import storable

log = logging.getLogger(__name__)

_LAYOUT = ", ".join(field.name for field in fields(Layout))
_HIT = ", ".join(field.name for field in fields(Hit))


class Collection:
    def __init__(self, database: Database, name: str, embed_in_sql: bool = False) -> None:
        _require(str, collection=name)
        self.database, self.name = database, storable(name)
        self._embed_in_sql = embed_in_sql

    def layout(self) -> Layout:
        """Read afresh, since another process may change the embedder."""
        query = f"select {_LAYOUT} from ragsql._collection(%s)"
        return Layout(**self.database.rows(query, [self.name])[0])

    def exists(self) -> bool:
        query = "select true from ragsql.collections where name = %s"
        return bool(self.database.value(query, [self.name]))

    def ensure(
        self,
        embedder: str | None = None,
        language: str | None = None,
        dense_weight: float | None = None,
        weights: bool = True,
    ) -> bool:
        """Makes the collection, or checks that it is as asked. Returns whether it is new."""
        embedder = embedder and embedders.canonical(embedder)
        is_new = not self.exists() and self._create(embedder, language, dense_weight, weights)
        layout = self.layout()
        if embedder and embedder != layout.embedder:
            raise Error(
                f'collection "{self.name}" is embedded with {layout.embedder}, not {embedder}',
                f"Move it with: ragsql collections reembed -c {self.name} --embedder {embedder}",
            )
        if language and language.lower() != layout.language:
            raise Error(
                f'the language of collection "{self.name}" is {layout.language}, not {language}',
                "Ingest into a new collection.",
            )
        self.complete_weights(tell=is_new)
        return is_new

    def complete_weights(self, tell: bool = False) -> None:
        """Loads the weights if the collection wants them, and this role may."""
        layout = self.layout()
        if layout.wants_weights and not layout.model_id and self.is_owned():
            from ragsql import weights

            try:
                weights.load(self.database, self.name)
            except weights.CannotRunInSqlError as error:
                log.log(logging.INFO if tell else logging.DEBUG, "%s", error)
                if error.was_tried:
                    weights.drop(self.database, self.name)

    def is_owned(self) -> bool:
        return bool(self.database.value("select ragsql._is_owner()"))

    def require_documents(self) -> None:
        if not self.database.value(f"select true from {self.layout().documents} limit 1"):
            raise Error(
                f'collection "{self.name}" is empty',
                f"Fill it with: ragsql ingest PATH --collection {self.name}",
            )

    def search(
        self,
        query: str,
        *,
        k: int = 10,
        where: str | None = None,
        metadata: Json | None = None,
        filter: str | None = None,
        mode: str = "hybrid",
        dense_weight: float | None = None,
        embedding: Sequence[float] | None = None,
    ) -> list[Hit]:
        _require(str, query=query, where=where, filter=filter)
        _require(dict, metadata=metadata)
        if where is not None:
            if filter is not None:
                raise UsageError("both where and filter are given", "Use one of them.")
            from ragsql.where import to_jsonpath

            filter = to_jsonpath(storable(where))
        query, layout = storable(query or ""), self.layout()
        if embedding is None and mode != "keyword" and query.strip():
            embedding = self._embed(query, layout)
        rows = self.database.rows(
            # If the embedder has changed meanwhile, the vector is useless and is left out.
            f"""select {_HIT} from ragsql.search(
                    query => %(query)s, collection => %(collection)s, k => %(k)s::integer,
                    metadata => %(metadata)s, filter => %(filter)s::jsonpath, mode => %(mode)s,
                    dense_weight => %(dense_weight)s::float8,
                    embedding => (
                        select %(embedding)s::{self.database.vector_schema}.vector
                        from ragsql.collections
                        where name = %(collection)s and embedder = %(embedder)s))""",
            {
                "query": query,
                "collection": self.name,
                "k": k,
                "metadata": None if metadata is None else Jsonb(storable(metadata)),
                "filter": filter,
                "mode": mode,
                "dense_weight": dense_weight,
                "embedding": None if embedding is None else json.dumps([*map(float, embedding)]),
                "embedder": layout.embedder,
            },
        )
        return [Hit(**row) for row in rows]

    def matching_words(self, query: str, text: str) -> list[str]:
        """The words of `text` that keyword search takes for words of `query`."""
        return list(
            self.database.value(
                "select ragsql._matching_words(query => %s, content => %s, collection => %s)",
                [storable(query), text, self.name],
            )
        )

    def _embed(self, query: str, layout: Layout) -> list[float] | None:
        if self._embed_in_sql and layout.model_id:
            return None
        return list(embedders.load(layout.embedder).embed_query(query).tolist())

    def _create(
        self, embedder: str | None, language: str | None, dense_weight: float | None, weights: bool
    ) -> bool:
        if not self.is_owned():
            raise Error(
                f'collection "{self.name}" does not exist, or this role may not read it',
                "The owner of the schema ragsql can create it, and run: "
                f"ragsql grant ROLE -c {self.name} --write",
            )
        embedder = embedder or DEFAULT_EMBEDDER
        dimensions = embedders.load(embedder).dimensions
        return bool(
            self.database.value(
                """select ragsql.create_collection(
                       name => %s, embedder => %s, dimensions => %s, language => %s,
                       dense_weight => %s::float8, options => %s)""",
                [
                    self.name,
                    embedder,
                    dimensions,
                    language,
                    dense_weight,
                    Jsonb({"weights": weights}),
                ],
            )
        )


def _require(kind: type, **arguments: object) -> None:
    for name, value in arguments.items():
        if not isinstance(value, kind | None):
            raise UsageError(f"{name} can't be {value!r:.60}", f"Pass a {kind.__name__}.")
