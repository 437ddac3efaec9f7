"""Admitting a model's SQL: one SELECT, over two tables, with known functions."""

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.optimizer.scope import traverse_scope

from ragsql.errors import UsageError

TABLES = {
    "documents": ("id", "uri", "title", "metadata", "content", "updated_at"),
    "chunks": ("id", "document_id", "uri", "position", "heading", "page", "content"),
}

# sqlglot parses operators such as `and` and `->>` as functions too.
_FUNCTIONS = (
    *(exp.And, exp.Or, exp.Case, exp.If, exp.Cast, exp.Coalesce, exp.Nullif, exp.Exists, exp.Array),
    *(exp.Count, exp.Sum, exp.Avg, exp.Min, exp.Max, exp.ArrayAgg, exp.GroupConcat),
    *(exp.RowNumber, exp.Rank, exp.DenseRank),
    *(exp.Abs, exp.Round, exp.Floor, exp.Ceil, exp.Greatest, exp.Least),
    *(exp.Lower, exp.Upper, exp.Length, exp.Trim, exp.Substring, exp.Left, exp.Right, exp.Concat),
    *(exp.SplitPart, exp.StrPosition, exp.RegexpLike, exp.RegexpILike),
    *(exp.CurrentDate, exp.CurrentTimestamp, exp.Extract, exp.TimestampTrunc, exp.TimeToStr),
    *(exp.JSONExtract, exp.JSONExtractScalar, exp.JSONBExtract, exp.JSONBExtractScalar),
    *(
        exp.JSONBContains,
        exp.JSONBContainsTopKey,
        exp.JSONBContainsAnyTopKeys,
        exp.ArrayContainsAll,
    ),
)
_BY_NAME = {"jsonb_array_elements_text", "jsonb_array_length", "jsonb_object_keys", "jsonb_typeof"}
# Writes and locks; `schema.function()` and `operator(schema.+)`; casts that look into the catalog.
_REFUSED = (exp.DML, exp.Into, exp.Lock, exp.Dot, exp.Operator, exp.ObjectIdentifier)
_HINT = "Write one SELECT over documents and chunks."


def admitted(sql: str, collection: str, limit: int) -> str:
    """`sql` as it may run: written anew from its parse, so that what runs is what was checked."""
    try:
        query = _one_query(sql)
        for node in query.walk():
            _check(node)
        _check_tables(query)
        tables = ", ".join(
            f"{table} as not materialized (select {', '.join(columns)} from ragsql.{table} "
            f"where collection = {exp.Literal.string(collection).sql('postgres')})"
            for table, columns in TABLES.items()
        )
        text = query.sql("postgres", comments=False)
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        raise UsageError(f"that is not SQL: {str(error).splitlines()[0]}", _HINT) from None
    return f"with {tables} select * from ({text}) as result limit {limit}"


def _one_query(sql: str) -> exp.Query:
    statements = [statement for statement in sqlglot.parse(sql, "postgres") if statement]
    if len(statements) != 1 or not isinstance(statements[0], exp.Query):
        raise UsageError("only one SELECT is allowed", _HINT)
    return normalize_identifiers(statements[0], "postgres")


def _check(node: exp.Expr) -> None:
    if isinstance(node, exp.Anonymous):
        allowed = node.name.lower() in _BY_NAME
    elif isinstance(node, exp.Func):
        allowed = isinstance(node, _FUNCTIONS)
    elif isinstance(node, exp.DataType):
        allowed = node.this != exp.DataType.Type.USERDEFINED and not isinstance(node, _REFUSED)
    else:
        allowed = not isinstance(node, _REFUSED)
    if not allowed:
        raise UsageError(f"{node.sql('postgres')[:60] or node.key} is not allowed", _HINT)


def _check_tables(query: exp.Query) -> None:
    # By scope, since a CTE in one subquery does not hide a real table of its name in another.
    own = {
        id(table)
        for scope in traverse_scope(query)
        for table in scope.tables
        if table.name in scope.cte_sources
    }
    for table in query.find_all(exp.Table):
        known = table.name in TABLES or id(table) in own or isinstance(table.this, exp.Func)
        if table.db or not known:
            raise UsageError(f"there is no table {table.sql('postgres')}", _HINT)
