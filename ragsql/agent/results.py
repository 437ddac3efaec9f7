"""Lists of documents and the results of queries, as passages that a model can cite."""

from ragsql.agent.passages import short_names
from ragsql.aliases import Json
from ragsql.errors import UsageError
from ragsql.storage.queries import Part, Result, Table

NO_ROWS = "No rows."

_CELL = 300  # Characters of a value that the model sees.
_NAMED = 3  # Files that repeat another.
_MOST_SERIES = 12


def listed(hit: Json, key: str | None = None) -> Json:
    """Only what names a document, and its value for the `key` that orders the list."""
    value = hit["metadata"].get(key)
    content = "" if value is None else f"{key}: {_cell(value)}"
    named = ("collection", "uri", "title", "parent_id", "dated", "link")
    return {name: hit[name] for name in named} | {"content": content}


def there_are(total: int, kind: object) -> str:
    return f"There {'is 1 document' if total == 1 else f'are {total} documents'} {kind}."


def of_part(part: Part) -> Json:
    place = {"collection": part.collection, "uri": part.uri, "parent_id": part.parent_id}
    return place | {"heading": part.name}


def computed(result: Result) -> list[Json]:
    """One for each file that a query read. The first has the result."""
    parts = [part for table in result.tables for part in table.parts]
    places = [*map(of_part, parts)] or [{"collection": None, "uri": "documents", "parent_id": 0}]
    first, *others = (place | {"content": "", "query": result.query} for place in places)
    return [first | {"content": _rows(result)}, *others]


def repeats(result: Result) -> tuple[str, ...]:
    """What became of the rows that are in more than one of the files that a query read."""
    parts = (part for table in result.tables for part in table.parts)
    told = [*filter(None, map(_repeat, parts))]
    more = [f"In all, {len(told)} tables have rows that another has too."] if told[_NAMED:] else []
    return (*told[:_NAMED], *more)


def mixing(table: Table) -> UsageError:
    """For a model that would add a budget to what was spent, unaware that the table has both."""
    column, values = table.series_column, [*map(repr, table.series)]
    named = ", ".join(values[:_MOST_SERIES]) + ", …" * bool(values[_MOST_SERIES:])
    return UsageError(
        f"{table.name} has rows of more than one {column}: {named}",
        f"Group by {column}, or test it. To add up all of them, test {column} IS NOT NULL.",
    )


def _repeat(part: Part) -> str | None:
    if not (earlier := part.overlap.uri if part.overlap else part.original):
        return None
    own, other = map(short_names({part.uri, earlier}).get, (part.uri, earlier))
    if not part.overlap:
        return f"{own} repeats the rows of {other}, which are counted once."
    fate = "once" if part.left_out else "in both"
    return f"{own} shares {len(part.overlap.positions)} of its rows with {other}, counted {fate}."


def _rows(result: Result) -> str:
    match result.rows:
        case []:
            return NO_ROWS
        case [row]:
            pairs = zip(result.columns, row, strict=True)
            return " | ".join(f"{name}: {_cell(value)}" for name, value in pairs)
    lines = [" | ".join(map(_cell, row)) for row in (result.columns, *result.rows)]
    return "\n".join([*lines, *[f"({len(result.rows)} rows)"] * (not result.is_cut)])


def _cell(value: object) -> str:
    text = "" if value is None else str(value)
    return " ".join(text[:_CELL].split()) + "…" * (len(text) > _CELL)
