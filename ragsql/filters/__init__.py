"""Which documents a search may return, and narrowing that further."""

import json
import re
from dataclasses import asdict, dataclass
from typing import Any

from ragsql.aliases import Json
from ragsql.errors import UsageError, require
from ragsql.text import storable


@dataclass(frozen=True, slots=True)
class Filters:
    """The two arguments that SQL takes. A document must pass both."""

    metadata: Json | None = None
    filter: str | None = None

    @staticmethod
    def of(
        where: str | None = None, metadata: Json | None = None, filter: str | None = None
    ) -> "Filters":
        require(str, where=where, filter=filter)
        require(dict, metadata=metadata)
        if where is not None:
            if filter is not None:
                raise UsageError("both where and filter are given", "Use one of them.")
            from ragsql.filters.where import to_jsonpath

            filter = to_jsonpath(storable(where))
        return Filters(storable(metadata), filter)

    @property
    def request(self) -> Json:
        """As the keys of a request to SQL."""
        return {key: value for key, value in asdict(self).items() if value is not None}

    def having(self, test: str) -> "Filters":
        """What passes these and a jsonpath predicate."""
        return Filters(self.metadata, _both(self.filter, f"({test})"))

    def narrowed(self, path: str | None, metadata: Json | None) -> "Filters":
        """What passes these, and also has `path` in its uri and contains `metadata`."""
        filter = self.filter
        if path:  # A jsonpath string is a JSON string, and flag q makes the pattern plain text.
            filter = _both(filter, f'$.uri like_regex {json.dumps(storable(path))} flag "iq"')
        try:
            return Filters(_union(self.metadata or {}, storable(metadata or {})) or None, filter)
        except _ContradictionError:
            return Filters(filter="false")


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
