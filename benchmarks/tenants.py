"""A tenant's search of the help desk, beside one of the same tickets followed with no tenant."""

import json
import random
from functools import partial
from statistics import median

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

import ragsql
from benchmarks import desk, stand_in
from benchmarks.rig import Rig, seconds
from ragsql.aliases import Json

QUERIES, WORDS = 100, 6
PLAIN = "no tenant"
SEARCH = "select uri from ragsql.search(%s, %s, embedding => %s, options => %s)"


def measure(rig: Rig, tickets: int = desk.TICKETS) -> Json:
    """Median milliseconds, and their ratios. The searches take turns."""
    with stand_in.serving() as embedder:
        url = desk.load(rig, tickets)
        urls = {PLAIN: _without_tenants(rig, url)} | dict.fromkeys(desk.TENANTS, url)
    apps = {share: psycopg.connect(url, autocommit=True) for share, url in urls.items()}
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


def _without_tenants(rig: Rig, url: str) -> str:
    rig.connection.execute("drop database if exists desk_plain with (force)")
    rig.connection.execute(f"create database desk_plain template {conninfo_to_dict(url)['dbname']}")
    copy = make_conninfo(url, dbname="desk_plain")
    with psycopg.connect(copy, autocommit=True) as owner, ragsql.connect(copy) as rag:
        desk.follow(owner, tenant=None)
        assert not rag.drain().failed
    return copy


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
