"""Why a search found nothing."""

import json
from collections.abc import Callable
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

from ragsql.aliases import Json
from ragsql.cli import options
from ragsql.cli.output import short_place
from ragsql.errors import EmptyCollectionError

if TYPE_CHECKING:
    from ragsql.client import Client

_BUILT_IN_KEYS = ("uri", "title", "format", "modified", "dated", "language")
_MOST_KEYS_SHOWN = 20
_MOST_LOOKS_FOR_KEYS = 5


def reason(client: "Client", request: Json) -> str:
    summaries = [client.collections.show(name) for name in request["collection"]]
    is_empty = not any(summary["documents"] for summary in summaries)
    followed = [summary for summary in summaries if summary["follows"]]
    if is_empty and not followed:
        raise EmptyCollectionError(summaries[0]["name"])
    if not all(summary["follows"]["table"] for summary in followed):
        return "Nothing matches."  # The search itself has said that one is closed.
    if is_empty and (tenant := options.named_tenant()):
        return f'This role sees no rows of the tenant "{tenant}".'
    if is_empty:
        return "This role sees no rows. If a policy needs a setting, pass it in $PGOPTIONS."
    if request["where"] and (cause := fault(client, request["collection"], request["where"])):
        return f"Nothing matches. {cause}"
    return "There are no more hits." if request["offset"] else "Nothing matches."


def fault(client: "Client", collections: list[str], where: str) -> str | None:
    """What keeps every document from passing a condition, if anything does."""
    from ragsql.filters.where import parse, tests

    def listed(k: int = 1, **filters: Any) -> list[Json]:
        hits: list[Json] = client.find(collection=collections, k=k, counts=False, **filters)["hits"]
        return hits

    if not (example := listed()) or listed(where=where):
        return None
    keys = {".".join(test["key"]): test["key"] for test in tests(parse(where))}
    for name, key in keys.items():
        if not listed(where={"not": {"key": key, "op": "is null"}}):
            return f"No document has the key {name}. {_other_keys(name, listed)}"
    if "uri" in keys and (uri := example[0]["uri"]).startswith("/"):
        return (
            f"A file's uri is its whole path, such as {uri}. "
            f"To match its end, write uri LIKE '%/{short_place(uri).lstrip('/')}'."
        )
    return "No document passes --where. `ragsql documents list --json` shows their metadata."


def _other_keys(missing: str, listed: Callable[..., list[Json]]) -> str:
    """The nearest of the visible documents' keys, or else a list of them."""
    known = dict.fromkeys(_BUILT_IN_KEYS)
    for _ in range(_MOST_LOOKS_FOR_KEYS):
        is_new = " && ".join(f"@.key != {json.dumps(key)}" for key in [*known][:200])
        if not (hits := listed(k=100, filter=f"exists($.keyvalue() ? ({is_new}))")):
            break
        known |= dict.fromkeys(key for hit in hits for key in hit["metadata"])
    by_lower_case = {key.lower(): key for key in known if key != missing}
    if nearest := get_close_matches(missing.lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[nearest[0]]}?"
    return f"They have keys such as: {', '.join([*known][:_MOST_KEYS_SHOWN])}."
