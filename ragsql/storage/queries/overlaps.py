"""Rows that two parts of a series share, as statements for overlapping periods do."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

from psycopg.types.json import Jsonb

from ragsql.aliases import Json
from ragsql.database.cursors import Cursor
from ragsql.storage import statements as sql
from ragsql.storage.queries import series
from ragsql.storage.queries.catalog import Extent, Overlap, Part, Table

_Dated = tuple[Part, Extent]


def settled(cursor: Cursor, request: Json, table: Table, used: Collection[str]) -> Table:
    """With each part's `overlap`. A query that has `used` the column of files gets each in full."""
    if not (pairs := {own[0].parent_id: (own, other) for own, other in _pairs(table)}):
        return table
    labels = {column.name for column in table.columns[len(table.parts[0].titles) : -1]}
    is_by_file = not (labels - {table.series_column}).isdisjoint(used)
    asked = [
        {"own": own.parent_id, "other": other.parent_id}
        | days._replace(last=min(days.last, earlier.last))._asdict()
        for (own, days), (other, earlier) in pairs.values()
    ]
    overlaps = {}
    for shared in cursor.rows(*sql.shared_rows(request=request, pairs=Jsonb(asked))):
        (own, days), (other, earlier) = pairs[shared["id"]]
        # Two people may work the same hours, but hardly varied ones in periods that only overlap.
        goes_on = shared["is_varied"] and earlier.first < days.first and earlier.last < days.last
        is_again = goes_on or series.may_repeat((own.uri, own.name), (other.uri, other.name), True)
        is_left_out = shared["agree"] and is_again and not is_by_file
        overlaps[own] = Overlap(other.uri, tuple(shared["positions"]), is_left_out)
    return replace(table, parts=tuple(replace(p, overlap=overlaps.get(p)) for p in table.parts))


def _pairs(table: Table) -> Iterator[tuple[_Dated, _Dated]]:
    """Each part that starts within earlier ones of its series, with the one that goes furthest.
    One that is named for the same account comes first."""
    dated = [(part, part.period) for part in table.parts if part.period and not part.original]
    begun = defaultdict[tuple[str, str], list[_Dated]](list)
    for own, days in sorted(dated, key=lambda one: (one[1].first, one[1].last)):
        earlier = begun[own.collection, series.name_of(own.uri, own.name)]
        earlier[:] = [one for one in earlier if one[1].last >= days.first]
        if earlier:
            accounts = series.accounts(own.uri)
            alike = [one for one in earlier if series.accounts(one[0].uri) == accounts]
            yield (own, days), max(alike or earlier, key=lambda one: (one[1].last, one[1].on_last))
        earlier.append((own, days))
