"""Telling where jobs may have come, at a cost that hardly grows with the number of collections."""

import time
from collections.abc import Iterable

from ragsql.aliases import Json
from ragsql.database.connection import Database
from ragsql.storage import statements as sql

_REFRESH_SECONDS = 60  # A new grant moves no counter that is watched.


class Poller:
    """Notifications are quick, but a pooler drops them. So it watches PostgreSQL's counters too."""

    def __init__(self, database: Database, only: str | None) -> None:
        self._database, self._only = database, only
        self._known: dict[str, Json] = {}  # By the collection's number, which notifications give.
        self._rows_inserted, self._refresh_at = None, 0.0

    @property
    def names(self) -> list[str]:
        return sorted(row["name"] for row in self._known.values())

    def news(self, notifications: Iterable[str]) -> set[str]:
        """The collections to look at. The first time, that is all of them."""
        numbers, before = set(notifications), self._known
        is_outdated = numbers - before.keys() or time.monotonic() > self._refresh_at
        [now] = self._database.rows(*sql.poll(before=None if is_outdated else self._rows_inserted))
        if (writable := now["collections"]) is not None:
            self._rows_inserted = now["rows_inserted"]
            self._refresh_at = time.monotonic() + _REFRESH_SECONDS
            self._known = {
                n: row for n, row in writable.items() if self._only in (None, row["name"])
            }
        return {
            row["name"]
            for number, row in self._known.items()
            if number in numbers or row != before.get(number)
        }
