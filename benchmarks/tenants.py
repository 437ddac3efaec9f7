"""A tenant's search of the help desk, beside one of the same tickets followed with no tenant."""

import json
import random
from functools import partial
from statistics import median

import psycopg

from benchmarks import desk, stand_in
from benchmarks.rig import Rig, seconds
from ragsql.aliases import Json

QUERIES, WORDS = 100, 6
PLAIN, READER = "no tenant", "desk_reader"
SEARCH = "select uri from ragsql.search(%s, %s, embedding => %s, options => %s)"


def measure(rig: Rig, tickets: int = desk.TICKETS) -> Json:
    """For the schema's owner, and for a role that may only read, as an app's should."""
    with stand_in.serving() as embedder:
        urls = {PLAIN: desk.load_without_tenants(rig, tickets)}
        urls |= dict.fromkeys(desk.TENANTS, desk.load(rig, tickets))
    if not rig.database.rows("select from pg_roles where rolname = %s", [READER]):
        rig.connection.execute(f"create role {READER}; grant {READER} to current_user")
    return {role: _times(urls, role, embedder) for role in ("owner", READER)}


def _times(urls: dict[str, str], role: str, embedder: stand_in.StandIn) -> Json:
    """Median milliseconds, and their ratios. The searches take turns."""
    apps = {share: psycopg.connect(url, autocommit=True) for share, url in urls.items()}
    for app in apps.values() if role == READER else ():
        app.execute(f"""grant select on tickets, comments to {READER};
                        select ragsql.grant_access('{READER}', '{desk.COLLECTION}')""")
        app.execute(f"set role {READER}")
    times = {share: list[float]() for share in apps}
    for query in _queries(apps[PLAIN]):
        asked = [query, desk.COLLECTION, json.dumps(embedder.embed(query).tolist())]
        for share, app in apps.items():
            options = json.dumps({"tenant": desk.TENANTS.get(share)})
            times[share].append(seconds(partial(_search, app, [*asked, options])))
    for app in apps.values():
        app.close()
    taken = {share: 1000 * median(each) for share, each in times.items()}
    return {"ms": taken, "ratio": {share: taken[share] / taken[PLAIN] for share in desk.TENANTS}}


def _search(app: desk.Connection, arguments: list[str]) -> None:
    assert app.execute(SEARCH, arguments).fetchall()


def _queries(app: desk.Connection) -> list[str]:
    """Some words in a row, from tickets of any tenant."""
    chance, queries = random.Random(0), []
    for (body,) in app.execute(
        "select body from tickets order by md5(id::text) limit %s", [QUERIES]
    ):
        words = body.replace('"', "").split()
        start = chance.randrange(max(len(words) - WORDS, 1))
        queries.append(" ".join(words[start : start + WORDS]))
    return queries
