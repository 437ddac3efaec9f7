"""The log of searches: turning it on and off, writing to it and reading it."""

import json
import logging
from collections.abc import Iterable
from functools import partial
from typing import Literal, get_args

from psycopg.types.json import Jsonb

from ragsql.aliases import Json
from ragsql.database.askers import Asker
from ragsql.database.connection import Database
from ragsql.errors import Error, UsageError, require, require_within
from ragsql.settings import DEFAULT_COLLECTION
from ragsql.storage import statements as sql
from ragsql.storage.collection import Collection
from ragsql.text import storable

log = logging.getLogger(__name__)

Which = Literal["commonest", "nothing_found", "slowest"]

MOST_DAYS = 3650
_OF_REQUEST = ("query", "collection", "tenant", "offset", "k", "prefix", "quick", "log")
_OF_HIT = ("collection", "uri", "confidence")


class SearchLog:
    """Whoever may read a collection may `add` to its log. The rest is for the schema's owner."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def turn_on(
        self, collection: str = DEFAULT_COLLECTION, *, keep_days: int | None = None
    ) -> Json:
        """Rows expire after `keep_days`: by default 30, or as was last chosen."""
        return self._set(collection, True, keep_days, range(1, MOST_DAYS + 1))

    def turn_off(
        self, collection: str = DEFAULT_COLLECTION, *, keep_days: int | None = None
    ) -> Json:
        """The rows stay until they expire. `keep_days=0` deletes them now."""
        return self._set(collection, False, keep_days, range(MOST_DAYS + 1))

    def status(self, collection: str = DEFAULT_COLLECTION) -> Json:
        """Whether it `is_on`, and its `keep_days`."""
        return Collection(self._database, collection).rows(sql.log_setting)[0]

    def queries(
        self, collection: str = DEFAULT_COLLECTION, which: Which = "commonest", limit: int = 20
    ) -> list[Json]:
        """A summary of each query. Those that differ only in case, spaces or accents are one."""
        if which not in get_args(Which):
            raise UsageError(f"which can't be {which!r:.60}", f"Use: {', '.join(get_args(Which))}.")
        require_within(range(1, 2**31), limit=limit)
        asking = sql.logged_queries(
            c=Collection(self._database, collection).name, which=which, size=limit
        )
        with self._database.transaction() as cursor:  # It expires rows only in read committed.
            return cursor.rows(*asking)

    def add(self, request: Json, reply: Json) -> bool:
        """Logs a request of `find` and its response, which may have `milliseconds` added.

        It is for a search that was made with `log=False`. Returns whether it was logged.
        """
        require(dict, request=request, reply=reply)
        hits = (reply or {}).get("hits")
        if not (request and isinstance(hits, list) and all(isinstance(h, dict) for h in hits)):
            raise UsageError(
                "the log needs a request, and a reply that has hits",
                "Pass what find took and what it gave.",
            )
        own = self._database.asker.narrowed(request.get("tenant"), None)  # Or it is refused.
        request = _only(_OF_REQUEST, request | {"tenant": own.tenant})
        if "log" in request:  # A false only kept the search itself from logging.
            request["log"] = True
        asker = self._database.value(*sql.asker_to_log(request=_as_jsonb(request)))
        taken = reply.get("milliseconds")
        return bool(asker) and write(self._database, request, hits, taken, asker)

    def _set(self, collection: str, is_on: bool, days: int | None, allowed: range) -> Json:
        if days is not None:
            require_within(allowed, keep_days=days)
        name = Collection(self._database, collection).name
        with self._database.transaction() as cursor:
            return cursor.rows(*sql.set_log(c=name, is_wanted=is_on, days=days))[0]


def write(
    database: Database,
    request: Json,
    hits: Iterable[Json],
    milliseconds: float | None,
    asker: Json | None = None,
    turn: int | None = None,
) -> bool:
    """No failure of this reaches the caller.

    `asker` is who SQL said was asking. With that, the row need not go by the search's connection.
    """
    request = _only(_OF_REQUEST, request)
    user = role = None
    if asker:
        database, user, role = database.asked_by(Asker()), asker["user"], asker["role"]
        request.setdefault("tenant", asker["tenant"])
    statement = sql.log_search(
        request=_as_jsonb(request),
        hits=_as_jsonb([_only(_OF_HIT, hit) for hit in hits]),
        taken=None if milliseconds is None else storable(str(milliseconds)),
        of_user=user,
        of_turn=turn,
    )
    try:
        return database.aside(*statement, role=role)
    except Error as error:
        log.warning("A search was not logged: %s", error)
        return False


def _as_jsonb(value: object) -> Jsonb:
    return Jsonb(storable(value), partial(json.dumps, default=str))


def _only(keys: Iterable[str], given: Json) -> Json:
    return {key: given[key] for key in keys if given.get(key) is not None}
