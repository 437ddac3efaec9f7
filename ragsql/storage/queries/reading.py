"""Reading a query: which tables and columns it means. Nothing here is trusted to keep it safe."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import sqlglot
from sqlglot import exp

from ragsql.errors import UsageError
from ragsql.storage.queries import habits
from ragsql.storage.queries.catalog import Table, listed, plain

_LONGEST = 10_000  # Characters. Ten times what a hard question takes.
# sqlglot takes twice as long for each level of some calls, and for each join that has no ON.
_DEEPEST = 10
_MOST_NODES = 10_000
_STEPS = {"L_PAREN": 1, "L_BRACKET": 1, "R_PAREN": -1, "R_BRACKET": -1}
_HINT = "Write one SELECT."


@dataclass(frozen=True, slots=True)
class Reading:
    readable: str
    exact: str  # With every name quoted, and the casts that PostgreSQL wants.
    tables: tuple[Table, ...]
    columns: set[str]  # Those that it names.
    mixed: tuple[Table, ...]  # Those whose series it adds up with no word of them.


def read(text: str, tables: Sequence[Table]) -> Reading:
    if len(text) > _LONGEST:
        raise UsageError(f"the query is over {_LONGEST} characters", "Write a shorter one.")
    try:
        query = _one_query(text)
        named = _resolve_tables(query, tables)
        _resolve_columns(query, named)
        query = habits.translated(query)
        readable = query.sql("postgres", comments=False)
        types = {column.name: column.type for table in named for column in table.columns}
        exact = habits.with_casts(query, types).sql("postgres", comments=False, identify=True)
    except sqlglot.errors.SqlglotError as error:
        raise UsageError(f"that is not SQL: {str(error).splitlines()[0][:200]}", _HINT) from None
    except (RecursionError, ValueError, TypeError, AttributeError, LookupError):  # From sqlglot.
        raise UsageError("that SQL can't be read", "Write one simple SELECT.") from None
    columns = {node.name for node in query.find_all(exp.Column)}
    added = named if query.find(exp.Sum, exp.Avg, exp.Count) else ()
    mixed = tuple(table for table in added if table.series and table.series_column not in columns)
    return Reading(readable, exact, named, columns, mixed)


def _one_query(text: str) -> exp.Expr:
    steps = (_STEPS.get(token.token_type.name, 0) for token in habits.Lenient().tokenize(text))
    if max(accumulate(steps), default=0) > _DEEPEST:
        raise UsageError("the query has too many brackets inside each other", "Use WITH.")
    statements = [
        statement
        for statement in sqlglot.parse(text, habits.Lenient, max_nodes=_MOST_NODES)
        if statement and not isinstance(statement, exp.Semicolon)
    ]
    if len(statements) != 1 or not isinstance(statements[0], exp.Query):
        raise UsageError("only one SELECT is allowed", _HINT)
    return statements[0]


def _resolve_tables(query: exp.Expr, tables: Sequence[Table]) -> tuple[Table, ...]:
    by_name = {table.name: table for table in tables}
    own = {cte.alias.lower() for cte in query.find_all(exp.CTE)}
    named = {}
    for node in query.find_all(exp.Table):
        if not isinstance(node.this, exp.Identifier):
            continue  # A function.
        name = node.name.lower()
        spellings = [name] if name in own else [name, plain(name), f"{plain(name)}_"]
        table = next(filter(None, map(by_name.get, spellings)), None)
        if node.db or not (table or name in own):
            raise UsageError(f"there is no table {exp.table_name(node)[:60]}", listed(tables))
        if table:
            named[table.name] = table
            for column in query.find_all(exp.Column):
                if column.table.lower() == name:
                    column.set("table", exp.Identifier(this=table.name, quoted=False))
            node.set("this", exp.Identifier(this=table.name, quoted=False))
    return tuple(named.values())


def _resolve_columns(query: exp.Expr, tables: Sequence[Table]) -> None:
    """A column may go by its title, and in any case. Other quoted words may be meant as text."""
    columns = [column for table in tables for column in table.columns]
    aliases = {alias.alias.lower() for alias in query.find_all(exp.Alias)} | {
        name.name.lower() for alias in query.find_all(exp.TableAlias) for name in alias.columns
    }
    names = {column.title.lower(): column.name for column in columns}
    names |= {column.name: column.name for column in columns}
    titles = {column.title: column.name for column in columns}
    for node in list(query.find_all(exp.Column)):
        if not isinstance(written := node.this, exp.Identifier):
            continue
        lower = written.name.lower()
        if lower in aliases and (lower not in names or isinstance(node.parent, exp.Ordered)):
            continue
        name = written.quoted and titles.get(written.name)
        if name := name or names.get(lower) or names.get(plain(lower)):
            node.set("this", exp.Identifier(this=name, quoted=False))
        elif written.quoted and not node.table and _is_compared(node):
            node.replace(exp.Literal.string(written.name))
    for identifier in query.find_all(exp.Identifier):
        identifier.set("this", identifier.name.lower())


def _is_compared(node: exp.Expr) -> bool:
    return isinstance(node.parent, exp.Predicate) and node.arg_key != "this"
