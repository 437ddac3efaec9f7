"""Which documents a search may return, and narrowing that further."""

import json
import re
from dataclasses import dataclass, replace
from typing import Any

from ragsql.aliases import Json
from ragsql.errors import require
from ragsql.text import storable


@dataclass(frozen=True, slots=True)
class Filters:
    """The filters that SQL takes. A document must pass them all."""

    metadata: Json | None = None
    filter: str | None = None  # A jsonpath predicate.
    where: Json | None = None  # The syntax tree of a SQL condition.

    @staticmethod
    def of(
        where: str | None = None, metadata: Json | None = None, filter: str | None = None
    ) -> "Filters":
        require(str, where=where, filter=filter)
        require(dict, metadata=metadata)
        if where is None:
            return Filters(storable(metadata), filter)
        from ragsql.filters.where import parse

        return Filters(storable(metadata), filter, parse(storable(where)))

    @property
    def request(self) -> Json:
        """As the keys of a request to SQL."""
        given = {"metadata": self.metadata, "filter": self.filter, "where": self.where}
        return {key: value for key, value in given.items() if value is not None}

    def having(self, test: str) -> "Filters":
        """What passes these and a jsonpath predicate."""
        return replace(self, filter=_both(self.filter, f"({test})"))

    def narrowed(self, path: str | None, metadata: Json | None) -> "Filters":
        """What passes these, and also has `path` in its uri and contains `metadata`."""
        filter = self.filter
        if path:  # A jsonpath string is a JSON string, and flag q makes the pattern plain text.
            filter = _both(filter, f'$.uri like_regex {json.dumps(storable(path))} flag "iq"')
        try:
            metadata = _union(self.metadata or {}, storable(metadata or {}))
        except _ContradictionError:
            return Filters(filter="false")
        return replace(self, metadata=metadata or None, filter=filter)


class _ContradictionError(Exception):
    pass


def _both(filter: str | None, test: str) -> str:
    if filter is None:
        return test
    return re.sub(r"(?is)\A(\s*(?:strict|lax)\b)?(.*)", r"\1 (\2)", filter) + f" && {test}"


def _union(one: Any, other: Any) -> Any:
    """The JSON that a document contains just when it contains both."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one | other | {key: _union(one[key], other[key]) for key in one.keys() & other}
    if isinstance(one, list) and isinstance(other, list):
        return one + other
    if one != other:
        raise _ContradictionError
    return one
