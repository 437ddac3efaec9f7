"""The tables that a query can read, under names that need no quotes."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from ragsql.aliases import Json
from ragsql.storage.queries import series

ROW_NUMBER = "row number"  # The title of a column that every table gains.

_LONGEST_NAME = 48  # Bytes. PostgreSQL keeps 63, and a name gets a prefix and perhaps a number.
_MOST_LISTED = 12  # Tables in an error's hint.
_TYPES = {"number": "numeric", "date": "date", "timestamp": "timestamp", "boolean": "boolean"}
_RESERVED = """
    all analyse analyze and any array as asc asymmetric authorization binary both case cast check
    collate collation column concurrently constraint create cross current_catalog current_date
    current_role current_schema current_time current_timestamp current_user default deferrable desc
    distinct do else end except false fetch for foreign freeze from full grant group having ilike in
    initially inner intersect into is isnull join lateral leading left like limit localtime
    localtimestamp natural not notnull null offset on only or order outer overlaps placing primary
    references returning right select session_user similar some symmetric system_user table
    tablesample then to trailing true union unique user using variadic verbose when where
    window with
""".split()  # noqa: SIM905


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    title: str  # As its file has it.
    type: str


class Extent(NamedTuple):
    title: str  # Of the column of dates.
    first: str
    last: str
    on_last: int  # Rows. A download may have only some of its last day's.


@dataclass(frozen=True, slots=True)
class Overlap:
    """A part's rows that an earlier part has too."""

    uri: str
    positions: tuple[int, ...]
    is_left_out: bool  # Otherwise they may be equal by chance, and count in both.


@dataclass(frozen=True, slots=True)
class Part:
    """One stored table: a CSV file, a sheet or a JSON list."""

    collection: str
    uri: str
    name: str | None
    rows: int
    parent_id: int  # The first parent that holds its text.
    titles: tuple[str, ...] = field(default=(), compare=False)  # Its own, in the table's order.
    original: str | None = None  # The uri of the part that it is a copy of. Its rows are not read.
    period: Extent | None = None  # Of its first column of dates.
    overlap: Overlap | None = None  # Only known for a table that a query has read.

    @property
    def left_out(self) -> tuple[int, ...]:
        return self.overlap.positions if self.overlap and self.overlap.is_left_out else ()


@dataclass(frozen=True, slots=True)
class Table:
    """All the stored tables that have the same columns, so that no total is made of just one.

    After their columns come `file` and `sheet`, if the parts differ in that, `series` if neither
    of those tells the series apart, and the row's number.
    """

    name: str
    columns: tuple[Column, ...]
    parts: tuple[Part, ...] = ()
    # If the parts are of several series, such as a budget and what was spent: the column that
    # tells which, and each of its values with the name of that series.
    series_column: str | None = None
    series: dict[str, str] = field(default_factory=dict, compare=False)

    @property
    def rows(self) -> int:
        return sum(part.rows for part in _counted(self.parts))


def _built_in(name: str, /, **types: str) -> Table:
    return Table(name, tuple(Column(column, column, type) for column, type in types.items()))


DOCUMENTS = _built_in(
    "documents",
    id="bigint",
    uri="text",
    title="text",
    metadata="jsonb",
    content="text",
    updated_at="timestamptz",
    collection="text",
    folder="text",
    format="text",
    language="text",
    dated="date",
)
CHUNKS = _built_in(
    "chunks",
    id="bigint",
    document_id="bigint",
    uri="text",
    position="integer",
    heading="text",
    page="integer",
    content="text",
)


def named(stored: Iterable[Json]) -> list[Table]:
    alike = defaultdict[frozenset[str], list[tuple[Json, dict[str, Json]]]](list)
    for one in stored:
        taken = set[str]()
        columns = {_unique(column["name"], "column", taken): column for column in one["columns"]}
        alike[frozenset(columns)].append((one, columns))
    taken = {DOCUMENTS.name, CHUNKS.name}
    return [_table(group, taken) for group in alike.values()]


def relation(table: Table) -> Json:
    """What SQL needs to make the table's rows. A part's `labels` fill the columns after its own."""
    parts = _counted(table.parts)
    labels = _labels(parts).values()
    rows_before = [0, *accumulate(part.rows - len(part.left_out) for part in parts)]
    return {
        "name": table.name,
        "columns": [{"name": column.name, "type": column.type} for column in table.columns],
        "parts": [
            {
                "id": part.parent_id,
                "titles": part.titles,
                "labels": [of[place] for of in labels],
                "rows_before": rows_before[place],
                "left_out": part.left_out,
            }
            for place, part in enumerate(parts)
        ],
    }


def listed(tables: Sequence[Table]) -> str:
    """For a hint."""
    shown = tables if len(tables) <= _MOST_LISTED else [*tables[: _MOST_LISTED - 2], *tables[-2:]]
    described = (
        f"{table.name}({', '.join(f'{column.name} {column.type}' for column in table.columns)})"
        for table in shown
    )
    return f"Use: {'; '.join(described)}."


def plain(title: str) -> str:
    """Its words, in lower case and joined by underscores. Marks are letters in many scripts."""
    spaced = (
        letter if unicodedata.category(letter)[0] in "LMN" else " "
        for letter in unicodedata.normalize("NFKC", title).lower().replace("%", " percent ")
    )
    return "_".join("".join(spaced).split())


def _table(group: list[tuple[Json, dict[str, Json]]], table_names: set[str]) -> Table:
    originals = series.originals([one for one, _ in group])
    group = sorted(group, key=lambda pair: pair[0]["id"] in originals)
    first = group[0][1]
    parts = tuple(
        Part(
            collection=one["collection"],
            uri=one["uri"],
            name=one["name"],
            rows=one["row_count"],
            parent_id=one["id"],
            titles=tuple(own[name]["name"] for name in first),
            original=originals.get(one["id"], {}).get("uri"),
            period=_period(own.values()),
        )
        for one, own in group
    )
    columns = [
        Column(name, column["name"], _type([(own[name], one["row_count"]) for one, own in group]))
        for name, column in first.items()
    ]
    counted, taken = _counted(parts), set(first)
    labels, names = _labels(counted), _series(counted)
    types = dict.fromkeys(labels, "text") | {ROW_NUMBER: "numeric"}
    added = {title: Column(_unique(title, "", taken), title, type) for title, type in types.items()}
    name = _unique(_shared_name(counted), "table", table_names)
    table = Table(name, (*columns, *added.values()), parts)
    if len(set(names)) == 1:
        return table
    title = next(title for title, values in labels.items() if _tells(values, names))
    values = dict(zip(map(str, labels[title]), names, strict=True))
    return replace(table, series_column=added[title].name, series=values)


def _period(columns: Iterable[Json]) -> Extent | None:
    return next((Extent(c["name"], **c["period"]) for c in columns if "period" in c), None)


def _counted(parts: Sequence[Part]) -> list[Part]:
    return [part for part in parts if not part.original]


def _series(parts: Sequence[Part]) -> list[str]:
    """The name of each one's."""
    start = len(_shared_folder(parts))
    return (
        [series.name_of(p.uri[start:], p.name) for p in parts] if parts[1:] else [""] * len(parts)
    )


def _tells(values: Sequence[str | None], names: list[str]) -> bool:
    """Whether each series has one value, which is its own."""
    pairs = set(zip(values, names, strict=True))
    return None not in values and len(pairs) == len(set(values)) == len(set(names))


def _type(columns: list[tuple[Json, int]]) -> str:
    """Where parts disagree it is text, since a whole part's nulls would falsify a total."""
    types = {column["type"] for column, rows in columns if column.get("empty", 0) < rows}
    if types == {"date", "timestamp"}:
        return "timestamp"
    return _TYPES.get(types.pop(), "text") if len(types) == 1 else "text"


def _labels(parts: Sequence[Part]) -> dict[str, list[str | None]]:
    """What tells the parts apart: each one's uri below the folder that they share, and its name."""
    start = len(_shared_folder(parts))
    labels: dict[str, list[str | None]] = {
        "file": [part.uri[start:] for part in parts],
        "sheet": [part.name for part in parts],
        "collection": [part.collection for part in parts],
    }
    names = _series(parts)
    if not any(_tells(values, names) for values in labels.values()):
        labels["series"] = [*names]
    return {title: values for title, values in labels.items() if len(set(values)) > 1}


def _shared_folder(parts: Sequence[Part]) -> str:
    return series.shared_folder([part.uri for part in parts])


def _shared_name(parts: Sequence[Part]) -> str:
    """The words that all the parts' names have, or else their folder's name."""
    stems = (series.stem(posixpath.basename(part.uri)) for part in parts)
    first, *others = (
        plain(f"{stem} {part.name or ''}").split("_")
        for stem, part in zip(stems, parts, strict=True)
    )
    shared = " ".join(dict.fromkeys(w for w in first if all(w in other for other in others)))
    if others and not any(map(str.isalpha, shared)):
        return f"{posixpath.basename(_shared_folder(parts).rstrip('/'))} {shared}"
    return shared


def _unique(title: str, kind: str, taken: set[str]) -> str:
    name = first = _name(title, kind)
    number = 1
    while name in taken:
        number += 1
        name = f"{first.rstrip('_')}_{number}"
    taken.add(name)
    return name


@lru_cache(maxsize=4096)
def _name(title: str, kind: str) -> str:
    name = plain(title)
    if not name[:1].isalpha():
        name = f"{kind}_{name}"
    name = name.encode()[:_LONGEST_NAME].decode(errors="ignore").rstrip("_")
    return f"{name}_" if _is_keyword(name) else name


def _is_keyword(word: str) -> bool:
    """Whether PostgreSQL or sqlglot would take it for anything but a name."""
    import sqlglot

    probe = (
        f"SELECT {word}, {word} - 1 FROM {word} WHERE {word} = 1 GROUP BY {word} ORDER BY {word}"
    )
    try:
        names = sqlglot.parse_one(probe, "postgres").find_all(sqlglot.exp.Identifier)
    except sqlglot.errors.SqlglotError:
        return True
    return word in _RESERVED or [name.name for name in names] != [word] * 6
