"""The `sql` tool, for what search can't answer, such as how many documents each team has."""

import json
from collections.abc import Callable
from typing import Annotated

import psycopg
from pydantic import Field

from ragsql.agent.sql_check import TABLES, admitted
from ragsql.agent.tools import ToolResult
from ragsql.database.cursors import Cursor
from ragsql.database.logins import reader_url
from ragsql.errors import Error, UnavailableError, UsageError
from ragsql.storage import statements
from ragsql.storage.collection import Collection

ROWS = 50
TIMEOUT_MS = 5000
_CELL = 300  # Characters of a value that the model sees.


def sql_tool(
    collection: Collection, url: str | None, quote_all: Callable[[], None]
) -> Callable[[str], ToolResult]:
    """The tool for one collection. It connects to `url`, a login that can read nothing else.

    A result, or an error, may have text of any document, so it calls `quote_all` around a query.
    """
    if collection.rows(statements.health)[0]["has_row_security"]:
        raise UsageError(
            "the sql tool has a login of its own, so row security would not know who is asking",
            "Leave out the tool.",
        )
    login = url or _embedded_login(collection)
    _check_login(login, collection.name)

    def sql(query: Annotated[str, Field(description="One SELECT", max_length=4000)]) -> ToolResult:
        statement = admitted(query, collection.name, ROWS + 1)
        quote_all()
        with _connect(login) as connection:
            try:
                connection.execute(
                    "select set_config('statement_timeout', %s, true),"
                    " set_config('standard_conforming_strings', 'on', true)",
                    [str(TIMEOUT_MS)],
                )
                # Binary results need the extended protocol, which takes just one statement.
                cursor = connection.execute(statement.encode(), binary=True)
            except psycopg.Error as error:
                raise Error(error.diag.message_primary or "the query failed") from error
            finally:
                quote_all()  # For those that came meanwhile.
            columns = [column.name for column in cursor.description or ()]
            rows = cursor.fetchall()
        lines = [" | ".join(map(_cell, row)) for row in (columns, *rows[:ROWS])]
        if len(rows) > ROWS:
            lines.append(f"(only the first {ROWS} rows)")
        records = [dict(zip(columns, row, strict=True)) for row in rows[:ROWS]]
        return ToolResult("\n".join(lines), records)

    tables = " and ".join(f"{table}({', '.join(columns)})" for table, columns in TABLES.items())
    keys = ", ".join(collection.value(statements.metadata_keys)) or "none"
    sql.__doc__ = (
        f"Count, group or list documents with PostgreSQL. The tables are {tables}. "
        f"Read metadata as metadata->>'key'. Its keys: {keys}."
    )
    return sql


def _embedded_login(collection: Collection) -> str:
    if not (server := collection.database.server):
        raise UsageError("the sql tool needs a login of its own", _login_hint(collection.name))
    return reader_url(collection.database, server, collection.name)


def _check_login(url: str, collection: str) -> None:
    with _connect(url) as connection:
        try:
            [health] = Cursor(connection).rows(*statements.health(c=collection))
            confined = health["is_login_confined"]
        except psycopg.ProgrammingError:  # It can't even see the collection.
            confined = False
    if not confined:
        raise UsageError(
            f'the login of the sql tool must be able to read "{collection}" and do nothing else',
            _login_hint(collection),
        )


def _login_hint(collection: str) -> str:
    return (
        f"Create a role, run `ragsql grant ROLE -c {collection} --read`, "
        "and give its URL as --sql-url or RAGSQL_SQL_URL."
    )


def _connect(url: str) -> psycopg.Connection[tuple[object, ...]]:
    try:
        connection = psycopg.connect(url, connect_timeout=10, prepare_threshold=None)
    except psycopg.Error:  # Its text may quote the URL, password and all.
        raise UnavailableError("the sql tool could not log in", "Check --sql-url.") from None
    connection.read_only = True
    return connection


def _cell(value: object) -> str:
    as_json = isinstance(value, dict | list | None)
    text = json.dumps(value, default=str, ensure_ascii=False) if as_json else str(value)
    return " ".join(text[:_CELL].split()) + "…" * (len(text) > _CELL)
