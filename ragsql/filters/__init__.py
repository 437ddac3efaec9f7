"""Which documents a search may return, and narrowing that further."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from ragsql.aliases import Json
from ragsql.errors import require
from ragsql.text import storable

Uris = list[Any] | dict[str, list[Any] | None]  # Text or numbers; or those for each collection.


@dataclass(frozen=True, slots=True)
class Filters:
    """The filters that SQL takes. A document must pass them all."""

    metadata: Json | None = None
    filter: str | None = None  # A jsonpath predicate.
    where: Json | None = None  # The syntax tree of a SQL condition.
    variables: Json | None = None
    uris: Uris | None = None

    @staticmethod
    def of(
        where: str | Json | None = None,
        metadata: Json | None = None,
        filter: str | None = None,
        variables: Json | None = None,
        uris: Uris | None = None,
    ) -> "Filters":
        """`where` is a condition, or its syntax tree."""
        require(dict if isinstance(where, dict) else str, where=where)
        require(str, filter=filter)
        require(dict, metadata=metadata, variables=variables)
        require(dict if isinstance(uris, dict) else list, uris=uris)
        filters = Filters(storable(metadata), filter, None, storable(variables), storable(uris))
        if not isinstance(where, str):
            return replace(filters, where=storable(where))
        from ragsql.filters.where import parse

        return replace(filters, where=parse(storable(where)))

    @property
    def request(self) -> Json:
        """As the keys of a request to SQL."""
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        return {key: value for key, value in given.items() if value is not None}

    def having(self, *trees: Json | None) -> "Filters":
        """What passes these and some more conditions."""
        parts = [tree for tree in (self.where, *storable(list(trees))) if tree]
        return replace(self, where={"and": parts} if parts[1:] else next(iter(parts), None))


def comparison(key: str | Sequence[str], op: str, *values: object) -> Json:
    """A leaf of a syntax tree. sql/filters/where.sql lists the operators."""
    return {"key": [key] if isinstance(key, str) else list(key), "op": op, "values": list(values)}


def containing(key: str, text: str, pattern: str = "%{}%") -> Json:
    """The key's text has this part, in any case."""
    return comparison(key, "ilike", pattern.format(re.sub(r"[\\%_]", r"\\\g<0>", text)))


def matching(metadata: object, path: Sequence[str] = ()) -> Iterator[Json]:
    """Tests for each value of an object. As in any `where`, a list that holds the value passes."""
    if isinstance(metadata, dict):
        for key, value in metadata.items():
            yield from matching(value, [*path, key])
    elif isinstance(metadata, list):
        for item in metadata:
            yield from matching(item, path)
    else:
        yield comparison(path, "is null") if metadata is None else comparison(path, "in", metadata)
