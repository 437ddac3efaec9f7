"""The documents that a model can reach: some collections, and the filters that hold in them."""

import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from datetime import date

from ragsql.aliases import Json
from ragsql.database.connection import Database
from ragsql.errors import UsageError
from ragsql.filters import Filters, comparison
from ragsql.storage import queries
from ragsql.storage import statements as sql
from ragsql.storage.collection import Collection
from ragsql.storage.search import Searcher

WHOLE = 1_000_000  # A reach that takes in any document.


@dataclass(frozen=True)
class Searched:
    hits: list[Json]
    milliseconds: float


@dataclass(frozen=True)
class Scope:
    """It can be narrowed, and never widened."""

    collections: tuple[Collection, ...]
    filters: Filters
    searcher: Searcher
    sql_url: str | None = None  # A login for queries, in place of the client's.
    warnings: list[str] = field(default_factory=list, compare=False)  # Of all its searches.
    searches: list[Searched] = field(default_factory=list, compare=False)  # Those with a query.
    is_logged: bool = False  # Its searches are someone's own, and no steps towards an answer.

    @staticmethod
    def of(collections: Sequence[Collection], filters: Filters) -> "Scope":
        """A bad filter or tenant is refused now, and not to the model."""
        first = collections[0]
        Scope._on(first.database, collections, filters).hits(k=0)
        checked = first.database.asked_by(first.database.asker.narrowed(allows_shared=True))
        return Scope._on(checked, collections, filters)

    @staticmethod
    def _on(database: Database, collections: Sequence[Collection], filters: Filters) -> "Scope":
        moved = tuple(Collection(database, each.name, each.embed_in_sql) for each in collections)
        return Scope(moved, filters, Searcher(database, moved[0].embed_in_sql))

    @property
    def request(self) -> Json:
        return self.filters.request | {"collection": [each.name for each in self.collections]}

    def afresh(self, is_logged: bool = False) -> "Scope":
        """For one turn or call. The scopes that are narrowed from it share its lists."""
        return replace(self, warnings=[], searches=[], is_logged=is_logged)

    def having(self, *trees: Json | None) -> "Scope":
        return replace(self, filters=self.filters.having(*trees))

    def dated(self, *spans: tuple[date | None, date | None]) -> "Scope":
        """From the first day to the last of any of these. None leaves an end open."""
        trees = []
        for span in spans:
            ends = zip((">=", "<="), span, strict=True)
            if not (tests := [comparison("dated", op, {"time": str(d)}) for op, d in ends if d]):
                return self
            trees.append({"and": tests})
        return self.having({"or": trees})

    def only(self, hits: list[Json]) -> "Scope":
        """The documents of these hits, of which there must be one."""
        names = {hit["collection"] for hit in hits}
        among = replace(self, collections=tuple(c for c in self.collections if c.name in names))
        return among.having(comparison("uri", "in", *{hit["uri"]: None for hit in hits}))

    def find(self, **request: object) -> Json:
        started = time.perf_counter()
        found = self.searcher.find(**self.request | request, log=None if self.is_logged else False)
        if request.get("query"):
            self.searches.append(Searched(found["hits"], 1000 * (time.perf_counter() - started)))
        self.warnings.extend(found["warnings"])
        return found

    def hits(self, **request: object) -> list[Json]:
        return list(self.find(counts=False, **request)["hits"])

    def around(self, parent_id: int, reach: int = WHOLE) -> list[Json]:
        """A parent and those around it, in their document's order."""
        if rows := self.parents([parent_id], reach):
            return rows
        raise UsageError("that passage is not in the collection", "Search again.")

    def parents(self, ids: list[int], reach: int = 0) -> list[Json]:
        given = {"parent_ids": ids, "reach": reach, "request": self.filters.request}
        return [row for each in self.collections for row in each.rows(sql.around, **given)]

    def descriptions(self) -> dict[str, Json]:
        """What `ragsql.describe` tells of each collection."""
        return {
            each.name: each.database.value(
                *sql.describe(collection=each.name, options=self.filters.request)
            )
            for each in self.collections
        }

    def tables(self) -> list[queries.Table]:
        return queries.tables(self.collections[0].database, self.request)

    def run(self, query: str, most: int) -> queries.Result:
        with Database(self.sql_url) if self.sql_url else nullcontext() as own:
            return queries.run(own or self.collections[0].database, self.request, query, most)
