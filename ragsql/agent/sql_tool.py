"""The `sql` tool, for what search can't answer, such as how many documents each team has."""

from collections.abc import Callable
from typing import Annotated

from pydantic import Field

from ragsql.agent.tools import ToolResult
from ragsql.storage import queries
from ragsql.storage.collection import Collection
from ragsql.storage.queries.catalog import listed


def sql_tool(collection: Collection, quote_all: Callable[[], None]) -> Callable[[str], ToolResult]:
    """A result, or an error, may have text of any document, so it calls `quote_all` around each."""
    request = {"collection": [collection.name]}

    def sql(query: Annotated[str, Field(description="One SELECT", max_length=4000)]) -> ToolResult:
        quote_all()
        try:
            result = queries.run(collection.database, request, query)
        finally:
            quote_all()  # For those that came meanwhile.
        lines = [" | ".join(map(str, row)) for row in (result.columns, *result.rows)]
        if result.is_cut:
            lines.append(f"(only the first {len(result.rows)} rows)")
        records = [dict(zip(result.columns, row, strict=True)) for row in result.rows]
        return ToolResult("\n".join(lines), records)

    tables = [*queries.tables(collection.database, request), queries.DOCUMENTS, queries.CHUNKS]
    sql.__doc__ = f"Count, add up, group or list with PostgreSQL. {listed(tables)}"
    return sql
