"""Searching a QuerySet.

The search is an expression in the query, and runs when Django compiles that. By then the query has
all its filters, which say what rows to search, and its slice, which says how many hits are needed.
The hits then go into the SQL as values.
"""

import json
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import (
    BooleanField,
    FloatField,
    IntegerField,
    JSONField,
    Model,
    QuerySet,
)
from django.db.models.options import Options
from django.db.models.sql import Query
from django.db.models.sql.compiler import SQLCompiler

from ragsql.aliases import Json
from ragsql.django.clients import client
from ragsql.django.keys import Sql, Uri
from ragsql.django.scopes import OfSearch, Scope
from ragsql.errors import UsageError, require, require_within

Rows = TypeVar("Rows", bound="QuerySet[Any, Any]")

LONGEST_LIST = 1000  # As in SQL.
_THE_QUERYSETS_JOB = {
    "uris": "filter",
    "offset": "slice",
    "sort": "order_by",
    "counts": "count",
    "facets": "annotate",
    "distinct": "distinct",
}
_MOST_URIS = 1_000_000
_TYPES = {"rank": "integer", "score": "float8", "hit": "jsonb"}
_SOURCE = """
    select source::text, array_position(array(select to_regclass(unnest(%s::text[]))), source)
    from ragsql.collections, ragsql._source(ragsql._collection(name)) as source where name = %s"""

# A statement names a search several times, and runs it once.
_hits: WeakKeyDictionary[SQLCompiler, dict["Search", Json]] = WeakKeyDictionary()
_own_tables: dict[tuple[str, str, str], bool] = {}


def search(
    queryset: Rows,
    query: str | None,
    collection: str,
    *,
    tenant: object = None,
    k: int = LONGEST_LIST,
    **options: Any,
) -> Rows:
    """The `k` rows of a QuerySet that answer a query best, with the best first.

    Each has `search_rank`, `search_score`, and its best passage as `search_hit`. `options` are the
    other keys of `find`. Like any QuerySet, this one runs nothing until it is read.
    """
    require(str, query=query, collection=collection)
    require_within(range(LONGEST_LIST + 1), k=k)
    for key in options.keys() & _THE_QUERYSETS_JOB:
        hint = f"Use the QuerySet's own {_THE_QUERYSETS_JOB[key]}."
        raise UsageError(f'search takes no "{key}"', hint)
    request = {"query": query, "collection": collection, "distinct": "document", **options}
    found = Search(request, tenant.pk if isinstance(tenant, Model) else tenant, k)
    uri = Uri.of(queryset.model)
    rank = OfSearch(found, "rank", uri, IntegerField())
    return (
        queryset.filter(OfSearch(found, "is_hit", uri, BooleanField()))
        .annotate(
            search_rank=rank,
            search_score=OfSearch(found, "score", uri, FloatField()),
            search_hit=OfSearch(found, "hit", uri, JSONField()),
        )
        .order_by(rank)
    )


class Search:
    def __init__(self, request: Json, tenant: Any, k: int) -> None:
        self._request, self._tenant, self._k = request, tenant, k

    def sql(self, part: str, uri: Uri, compiler: SQLCompiler) -> Sql:
        known = _hits.setdefault(compiler, {})
        if self not in known:
            known[self] = {hit["uri"]: hit for hit in self._run(compiler)}
        hits = known[self]
        if part == "is_hit":
            return uri.among(compiler, hits) if hits else ("false", ())
        values = hits if part == "hit" else {key: hit[part] for key, hit in hits.items()}
        value = f"(%s::jsonb -> {compiler.compile(uri)[0]})::{_TYPES[part]}"
        return value, (json.dumps(values, ensure_ascii=False),)

    def _run(self, compiler: SQLCompiler) -> list[Json]:
        request, connection = self._request, compiler.connection
        if not ((request["query"] or "").strip() or request.keys() & {"like", "embedding"}):
            return []
        rag = client(connection.alias)
        is_own = _is_own_table(connection, request["collection"], compiler.query.get_meta())
        scope = Scope(compiler.query, self)
        uris = None if is_own and scope.is_whole else _read(scope.uris(), connection)
        k = min(self._k, scope.depth() or LONGEST_LIST)
        found = rag.find(**request, tenant=self._tenant, uris=uris, k=k, counts=False)
        return list(found["hits"])


def _read(rows: Query, connection: BaseDatabaseWrapper) -> list[str]:
    """As one value, which is several times quicker than a row for each."""
    rows.set_limits(high=_MOST_URIS + 1)
    text, parameters = rows.get_compiler(connection=connection, elide_empty=False).as_sql()
    with connection.cursor() as cursor:
        cursor.execute(f"select to_json(array({text}))::text", parameters)
        uris: list[str] = json.loads(cursor.fetchone()[0])
    if len(uris) > _MOST_URIS:
        raise UsageError(
            f"the QuerySet's filters pass over {_MOST_URIS:,} rows",
            "Give so wide a condition to search, as tenant or where, or to FollowTable.",
        )
    return uris


def _is_own_table(connection: BaseDatabaseWrapper, collection: str, meta: "Options[Any]") -> bool:
    """Whether the collection follows the model's table, and not its parent's or one behind a view.

    Any other table's keys would be taken for this one's.
    """
    if (key := (connection.alias, collection, meta.label)) not in _own_tables:
        names = [meta.db_table, *(parent._meta.db_table for parent in meta.all_parents)]
        with connection.cursor() as cursor:
            cursor.execute(_SOURCE, [[*map(connection.ops.quote_name, names)], collection])
            source, place = cursor.fetchone() or (None, None)
        if source is None:
            return True  # The search will say what is wrong.
        if place is None and meta.managed:
            raise UsageError(
                f'collection "{collection}" follows {source}, not {meta.db_table}',
                f"Name a collection that follows the table of {meta.object_name}.",
            )
        _own_tables[key] = place == 1
    return _own_tables[key]
