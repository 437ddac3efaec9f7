"""Whom a client's statements are for: a tenant, and a user of the app."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any
from uuid import UUID

from psycopg import sql

from ragsql.errors import UsageError
from ragsql.text import storable

Query = str | bytes | sql.Composed
Parameters = Sequence[Any] | Mapping[str, Any] | None
Name = str | int | UUID | Decimal | date

# The first gate makes the settings before the query starts, and the second puts them back once it
# has ended. So they cost no round trip, and a borrowed transaction does not keep them.
_SIGNED = """
    with _before as materialized (
        select name, current_setting(name, true) as was, set_config(name, value, true)
        from unnest({names}::text[], {values}::text[]) as setting(name, value)
    ), _result as materialized (
        select * from ({query}
        ) as _query where (select count(*) from _before) > 0
    )
    select * from _result where (
        select count(set_config(name, coalesce(was, ''), true))
        from _before, (select count(*) from _result) as ended) > 0"""


@dataclass(frozen=True, slots=True)
class Asker:
    """SQL reads these in the settings `ragsql.tenant` and `ragsql.app_user`."""

    tenant: str | None = None
    user: str | None = None
    allows_shared: bool = False  # A collection that has no tenants may be read alone.

    def narrowed(
        self, tenant: Name | None = None, user: Name | None = None, allows_shared: bool = False
    ) -> "Asker":
        names = _kept("tenant", self.tenant, tenant), _kept("user", self.user, user)
        return Asker(*names, self.allows_shared or allows_shared)

    def signed(self, query: Query, params: Parameters) -> tuple[Query, Parameters]:
        """The same statement, run with the settings. Only a SELECT reads documents or sessions."""
        given = {"ragsql.tenant": self.tenant, "ragsql.app_user": self.user}
        given["ragsql.allows_shared"] = "on" if self.allows_shared and self.tenant else None
        settings = {name: value for name, value in given.items() if value}
        if not (settings and isinstance(query, str) and query.lstrip().startswith("select")):
            return query, params
        names, values = list(settings), list(settings.values())
        if isinstance(params, Mapping):
            query = _SIGNED.format(names="%(_names)s", values="%(_values)s", query=query)
            return query, {**params, "_names": names, "_values": values}
        if params is None:
            query, params = query.replace("%", "%%"), []
        return _SIGNED.format(names="%s", values="%s", query=query), [names, values, *params]


def _kept(what: str, present: str | None, given: Name | None) -> str | None:
    if given is None:
        return present
    if not isinstance(given, Name) or not (text := str(given)) or storable(text) != text:
        raise UsageError(f"{what} can't be {given!r:.60}", "Pass its id: text, a number or a UUID.")
    if present not in (None, text):
        raise UsageError(
            f"another {what} is named already", "Name one only. A scoped client keeps its own."
        )
    return text
