"""Searching a QuerySet.

The search is an expression in the query, and runs when Django compiles that. By then the query has
all its filters, which say what rows to search, and its slice, which says how many hits are needed.
The hits then go into the SQL as values.
"""

import json
import logging
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import (
    BooleanField,
    FloatField,
    IntegerField,
    JSONField,
    Manager,
    QuerySet,
)
from django.db.models.sql import Query
from django.db.models.sql.compiler import SQLCompiler

from ragsql.aliases import Json
from ragsql.django.clients import client
from ragsql.django.keys import Sql, Uri
from ragsql.django.scopes import OfSearch, Scope
from ragsql.django.sources import source
from ragsql.errors import Error, UsageError, require, require_within

log = logging.getLogger(__name__)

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
# For SQL's hints that start so, and name what a Django project doesn't use.
_OWN_HINTS = {
    "Name one:": "Name one, as in search(…, tenant=org).",
    "Follow it again": "Add a migration with a FollowTable that names the fields as they are now.",
}
_MOST_URIS = 1_000_000
_TYPES = {"rank": "integer", "score": "float8", "hit": "jsonb"}

# A statement names a search several times, and runs it once.
_hits: WeakKeyDictionary[SQLCompiler, dict["Search", Json]] = WeakKeyDictionary()


def search(
    queryset: Rows,
    query: str | None,
    collection: str,
    *,
    tenant: object = None,
    k: int = LONGEST_LIST,
    **options: Any,
) -> Rows:
    """The rows of a QuerySet that match a query: the best `k`, with the best first.

    They are those that `find` counts as `matches`. With a `min_confidence`, they are instead all
    that are so confident, and with 0 the nearest, however far.

    Each has `search_rank`, `search_score`, and its best passage as `search_hit`. `options` are the
    other keys of `find`. Like any QuerySet, this one runs nothing until it is read.
    """
    if not isinstance(queryset, QuerySet | Manager):
        hint = "Pass a QuerySet, such as Ticket.objects.all()."
        raise UsageError(f"queryset can't be {queryset!r:.60}", hint)
    require(str, query=query, collection=collection)
    require_within(range(LONGEST_LIST + 1), k=k)
    for key in options.keys() & _THE_QUERYSETS_JOB:
        hint = f"Use the QuerySet's own {_THE_QUERYSETS_JOB[key]}."
        raise UsageError(f'search takes no "{key}"', hint)
    request = {"query": query, "collection": collection, "distinct": "document", **options}
    if options.get("min_confidence") is None:
        request["sort"] = "relevance"
    found = Search(request, tenant, k)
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
        table = source(connection, request["collection"], model := compiler.query.get_meta())
        tenant = table.tenant(self._tenant, model)
        scope = Scope(compiler.query, self, table.tenant_column, tenant)
        uris = None if table.is_own and scope.is_whole else _read(scope.uris(), connection)
        k = min(self._k, scope.depth() or LONGEST_LIST)
        try:
            found = rag.find(**request, tenant=tenant, uris=uris, k=k, counts=False)
        except Error as error:
            for start, hint in _OWN_HINTS.items():
                if (error.hint or "").startswith(start):
                    raise type(error)(error.message, hint) from error
            raise
        for warning in found["warnings"]:  # There may be no row to carry it.
            log.warning("%s", warning)
        self._request = request | {"log": False}  # A paginator runs it to count, and then again.
        return [
            hit | {key: found[key] for key in ("corrected", "warnings")} for hit in found["hits"]
        ]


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
