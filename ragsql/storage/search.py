"""One call of `ragsql.search`, for which the client may have to embed the query."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ragsql.aliases import Json
from ragsql.filters import Filters
from ragsql.models import embedders
from ragsql.storage import statements as sql
from ragsql.storage import wording
from ragsql.storage.hits import Hit

if TYPE_CHECKING:
    from ragsql.storage.collection import Collection, Setup


@dataclass(frozen=True)
class Search:
    collection: "Collection"
    query: str
    k: int
    filters: Filters
    mode: str
    dense_weight: float | None
    options: Json

    def hits(self, embedding: Sequence[float] | None) -> list[Hit]:
        rows = self._guessed() if embedding is None else None
        return [Hit(**row) for row in (self._checked(embedding) if rows is None else rows)]

    def _guessed(self) -> list[Json] | None:
        """One statement will do if the embedder is as it was, and the query needs no correction."""
        setup = self.collection.last_embedded_for
        if not setup or self.options.get("history") or not wording.wants_vector(self._request()):
            return None
        vector = setup.load_embedder().embed_query(self.query).tolist()
        rows = self.call(setup, vector, is_guess=True)
        if rows and rows[0]["rank"] is None:
            self.collection.last_embedded_for = None
            return None
        return rows

    def _checked(self, embedding: Sequence[float] | None) -> list[Json]:
        setup = self.collection.setup()
        if embedding is not None or (self.collection.embed_in_sql and setup.embeds_in_sql):
            return self.call(setup, embedding)
        request = wording.embedded(self.collection.database, self._request(), [setup])
        if "embedding" not in request:
            return self.call(setup, None)
        if _is_worth_a_guess(setup):
            self.collection.last_embedded_for = setup
        worded = replace(self, query=request["query"], options=self.options | {"typos": False})
        return worded.call(setup, request["embedding"].get(setup.embedder))

    def _request(self) -> Json:
        own = {"query": self.query, "collection": self.collection.name, "mode": self.mode}
        return self.options | self.filters.request | own

    def call(
        self, setup: "Setup", vector: Sequence[float] | None, is_guess: bool = False
    ) -> list[Json]:
        return self.collection.rows(
            sql.search,
            embedder=setup.embedder,
            embedding=None if vector is None else json.dumps([*map(float, vector)]),
            query=self.query,
            k=self.k,
            mode=self.mode,
            dense_weight=self.dense_weight,
            options=self.options | {"where": self.filters.request.get("where")},
            is_guess=is_guess,
            metadata=self.filters.metadata,
            filter=self.filters.filter,
        )


def _is_worth_a_guess(setup: "Setup") -> bool:
    """A server may charge for a wasted vector, and an unpinned model can change under its name."""
    is_fixed = bool(setup.embedder_revision) or not embedders.is_on_hub(setup.embedder)
    return embedders.is_local(setup.embedder) and is_fixed
