"""What a Django query asks of a search in it: among which rows, and how many hits."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, cast

from django.db.models import Field, Func
from django.db.models.expressions import Col
from django.db.models.lookups import Exact
from django.db.models.sql import Query
from django.db.models.sql.where import AND, OR, WhereNode

from ragsql.django.keys import Sql, Uri

if TYPE_CHECKING:
    from django.db.models.sql.compiler import SQLCompiler

    from ragsql.django.querysets import Search


class OfSearch(Func):
    """What a search says of the row that has a uri: if it `is_hit`, its `rank`, and so on."""

    def __init__(
        self, search: "Search", part: str, uri: Uri, output_field: "Field[Any, Any]"
    ) -> None:
        super().__init__(uri, output_field=output_field)
        self.search, self.part = search, part

    @property
    def _uri(self) -> Uri:
        return cast(Uri, self.source_expressions[0])

    def as_sql(self, compiler: "SQLCompiler", *_: Any, **__: Any) -> Sql:
        return self.search.sql(self.part, self._uri, compiler)

    def get_group_by_cols(self) -> list[Any]:
        return list(self._uri.columns)


class Scope:
    def __init__(
        self, query: Query, search: "Search", tenant_column: str | None, tenant: object
    ) -> None:
        self._query, self._search = query, search
        self._tenant_column, self._tenant = tenant_column, tenant
        self._key = [field.get_col(query.base_table) for field in query.get_meta().pk_fields]
        groups = query.group_by
        self._is_by_row = not isinstance(groups, tuple) or all(c in groups for c in self._key)
        self._where = self._before_ranking(query.where)
        self.is_whole = self._where is None

    def uris(self) -> Query:
        """A query for those of the rows that may be hits."""
        rows, where = self._query.chain(Query), self._where or WhereNode()
        rows.clear_select_clause()
        rows.clear_limits()
        rows.clear_ordering(force=True)
        rows.select, rows.where, rows.annotations = (Uri(*self._key),), WhereNode([where]), {}
        rows.group_by = tuple(self._key) if where.contains_aggregate else None
        rows.distinct = rows.select_for_update = False
        rows.distinct_fields, rows.explain_info = (), None
        return rows

    def depth(self) -> int | None:
        """The end of the slice, if each of the first hits is sure to give one of the first rows."""
        query = self._query
        first = [
            query.annotations.get(o, o) if isinstance(o, str) else o for o in query.order_by[:1]
        ]
        is_plain = (
            all(self._is(order, "rank") and query.standard_ordering for order in first)
            and all(self._is_condition(c) or self._is_of_row(c) for c in _conjuncts(query.where))
            and not any(each.contains_over_clause for each in query.annotations.values())
            and self._is_by_row
            and not (query.distinct and not query.default_cols)
            and not (query.distinct_fields or query.extra_order_by)
        )
        return query.high_mark if is_plain else None

    def _before_ranking(self, node: Any) -> Any:
        """A condition that holds wherever this one takes a row for a hit. None is true."""
        if self._is_of_tenant(node):
            return None  # The search sees to that, and needs no list of all the tenant's rows.
        if self._is_of_row(node):
            return node if _conjuncts(node) else None
        if not isinstance(node, WhereNode) or node.negated:
            return None
        if node.connector == AND:
            kept = [c for c in map(self._before_ranking, node.children) if c is not None]
            return WhereNode(kept) if kept else None
        branches = [
            self._before_ranking(child)
            for child in node.children
            if any(self._is(part, "is_hit") for part in _parts(child))
        ]
        return WhereNode(branches, OR) if branches and None not in branches else None

    def _is_of_row(self, node: Any) -> bool:
        """Whether a condition can be tested on a row alone, before any search."""
        if node.contains_over_clause or (node.contains_aggregate and not self._is_by_row):
            return False
        return not any(
            isinstance(part, OfSearch)
            or (isinstance(part, Col) and part.alias in self._query.external_aliases)
            for part in _parts(node)
        )

    def _is_of_tenant(self, node: Any) -> bool:
        return (
            isinstance(node, Exact)
            and isinstance(column := node.lhs, Col)
            and (column.alias, column.target.column)
            == (self._query.base_table, self._tenant_column)
            and str(node.rhs) == str(self._tenant)
        )

    def _is_condition(self, node: Any) -> bool:
        return self._is(getattr(node, "lhs", None), "is_hit")

    def _is(self, expression: Any, part: str) -> bool:
        return isinstance(expression, OfSearch) and (expression.search, expression.part) == (
            self._search,
            part,
        )


def _conjuncts(node: Any) -> list[Any]:
    if isinstance(node, WhereNode) and node.connector == AND and not node.negated:
        return [each for child in node.children for each in _conjuncts(child)]
    return [node]


def _parts(node: Any) -> Iterator[Any]:
    """An expression and all that is in it. For a subquery, those are the outer columns."""
    yield node
    if isinstance(node, Query):
        yield from node.get_external_cols()
    elif hasattr(node, "get_source_expressions"):
        for source in node.get_source_expressions():
            yield from _parts(source)
