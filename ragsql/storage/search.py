"""The one client of search. SQL reads the request and ranks, and Python only embeds."""

import json
import time
from asyncio import CancelledError
from dataclasses import dataclass
from functools import partial
from typing import Any, SupportsFloat

from ragsql import lanes
from ragsql.aliases import Json
from ragsql.database.connection import Database
from ragsql.errors import OutageError, UsageError
from ragsql.models import embedders
from ragsql.models.embedders import outages
from ragsql.settings import DEFAULT_COLLECTION, LONGEST_QUERY
from ragsql.storage import search_log
from ragsql.storage import statements as sql
from ragsql.storage.hits import Hit, Hits
from ragsql.text import storable


class Searcher:
    """SQL asks for each vector that it needs and lacks, and then gets the request again.

    Mostly that is the query's own, from the same embedder as last time. So it is sent unasked, and
    a search takes one statement.

    If an embedder can't be had, SQL embeds in its place, or else searches without a vector.

    That statement also logs the search, unless it may be part of an app's transaction.
    """

    def __init__(self, database: Database, embed_in_sql: bool = False) -> None:
        self._database, self._embed_in_sql = database, embed_in_sql
        self._models: dict[str, _Model] = {}  # Each collection's, when SQL last asked.

    def on(self, database: Database) -> "Searcher":
        """The same for another asker or connection. What either learns, both know."""
        other = Searcher(database, self._embed_in_sql)
        other._models = self._models
        return other

    def search(self, /, **request: object) -> Hits:
        """The rows of `ragsql.search`."""
        reply = self._reply(request, only_hits=True)
        hits = Hits(Hit(**hit) for hit in reply["hits"])
        hits.warnings = tuple(reply["warnings"])
        return hits

    def find(self, /, **request: object) -> Json:
        """The response of `ragsql.find`."""
        return self._reply(request, only_hits=False)

    def _reply(self, given: Json, only_hits: bool) -> Json:
        started, request = time.perf_counter(), _as_json(given)
        names = request.get("collection", DEFAULT_COLLECTION)
        vectors = self._guessed(names if isinstance(names, list) else [names], request)
        prefers_sql, warnings = self._embed_in_sql, list[str]()
        while not lanes.is_cancelled():  # Its caller may leave while the query is embedded.
            [row] = self._database.rows(
                *sql.reply(
                    request=request,
                    vectors=vectors,
                    prefers_sql=prefers_sql,
                    only_hits=only_hits,
                    spent=_milliseconds(started) if self._database.commits_at_once else None,
                )
            )
            reply: Json = row["reply"]
            if not (asked := reply.get("embed")):
                if asker := row["asker"]:
                    taken = _milliseconds(started)
                    search_log.write(self._database, request, reply["hits"], taken, asker)
                return reply | {"warnings": reply["warnings"] + warnings}
            model = _Model(asked["embedder"], asked["revision"])
            if asked["runs_in_sql"] and not model.is_at_hand():
                prefers_sql = True
                continue
            try:
                model.add_vectors(vectors, asked["texts"])
                self._models[asked["collection"]] = model
            except OutageError:
                if model.is_free or request.get("mode") == "dense":
                    raise
                vectors[model.key] = None
                warnings.append(f"Searched by keywords only, as the embedder {model.name} is down.")
        raise CancelledError

    def _guessed(self, collections: list[object], request: Json) -> Json:
        vectors: Json = {}
        if _needs_vector(request):
            for name in collections:
                if isinstance(name, str) and (model := self._models.get(name)) and model.is_free:
                    model.add_vectors(vectors, [request["query"]])
        return vectors


@dataclass(frozen=True, slots=True)
class _Model:
    name: str
    revision: str | None

    @property
    def is_free(self) -> bool:
        """A server may charge for a vector that was not needed."""
        return embedders.is_local(self.name)

    @property
    def key(self) -> str:
        """Its vectors go under this, so none is used for a collection that has moved to another."""
        return f"{self.name}@{self.revision or ''}"

    def is_at_hand(self) -> bool:
        """Whether its files are on this machine, or come soon."""
        try:
            return outages.folder(self.name, self.revision).is_dir()
        except OutageError:
            return False

    def add_vectors(self, vectors: Json, texts: list[str]) -> None:
        known = vectors.setdefault(self.key, {})
        embed = (
            embedders.load(self.name, self.revision).embed_query
            if self.is_free
            else partial(outages.embed_query, self.name)
        )
        for text in texts:
            if text not in known:
                known[text] = json.dumps(embed(text).tolist())


def _milliseconds(since: float) -> float:
    return 1000 * (time.perf_counter() - since)


def _needs_vector(request: Json) -> bool:
    query = request.get("query")
    is_wanted = request.get("mode") != "keyword" and not request.get("quick")
    return (
        is_wanted and "embedding" not in request and isinstance(query, str) and query.strip() != ""
    )


def _as_json(given: Json) -> Json:
    request = {key: value for key, value in given.items() if value is not None}
    if isinstance(query := request.get("query"), str):
        request["query"] = query[:LONGEST_QUERY]
    try:
        return dict(json.loads(json.dumps(storable(request), default=_as_plain, allow_nan=False)))
    except (TypeError, ValueError) as error:
        raise UsageError(f"bad request: {error}", "Use lists, dicts, text and numbers.") from error


def _as_plain(value: Any) -> Any:
    """As NumPy and PyTorch give their vectors and numbers."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, SupportsFloat):
        return float(value)
    raise TypeError(f"JSON can't hold a {type(value).__name__}")
