"""Searching a Django QuerySet on the help desk, beside the same search from SQL."""

import json
import random
from collections.abc import Callable
from statistics import median
from typing import Any

import django
import psycopg
from django.conf import settings
from django.core.paginator import Paginator
from django.db import connection, models
from psycopg.conninfo import conninfo_to_dict

from benchmarks import desk, stand_in
from benchmarks.rig import Rig, seconds
from ragsql.aliases import Json
from ragsql.django import search

QUERIES, WORDS, K = 50, 6, 10
SQL = """
    select t.* from ragsql.search(%s, 'tickets', embedding => %s, options => jsonb_build_object(
        'uris', array(select id from tickets where is_urgent))) as hit
    join tickets as t on t.id = hit.uri::integer order by hit.rank"""


def measure(rig: Rig, tickets: int = desk.TICKETS) -> Json:
    """Median milliseconds, in turns. Each gets the query's vector, and gives the tickets' rows.

    The desk has no tenants, so that the filter passes a tenth of all its tickets.
    """
    with stand_in.serving() as embedder:
        url = desk.load_without_tenants(rig, tickets)
    with psycopg.connect(url, autocommit=True) as owner:
        times = _times(url, owner, embedder)
    return times | {"ratio": times["search(queryset)"] / times["SQL"]}


def _times(url: str, owner: desk.Connection, embedder: stand_in.StandIn) -> dict[str, float]:
    urgent = _model(url).objects.filter(is_urgent=True)

    def found(query: str, vector: list[float], **options: Any) -> Any:
        return search(urgent, query, desk.COLLECTION, embedding=vector, **options)

    ways: dict[str, Callable[[str, list[float]], Any]] = {
        "SQL": lambda query, vector: owner.execute(SQL, [query, json.dumps(vector)]),
        "the same rows": lambda *asked: found(*asked, min_confidence=0)[:K],
        "search(queryset)": lambda *asked: found(*asked)[:K],
        "a Paginator's page": lambda *asked: Paginator(found(*asked), K).page(1),
        "a Paginator's page, with k=100": lambda *asked: Paginator(found(*asked, k=100), K).page(1),
    }
    chance, times = random.Random(0), {name: list[float]() for name in ways}
    sample = "select body from tickets order by md5(id::text) limit %s"
    for (body,) in owner.execute(sample, [QUERIES]).fetchall():
        words = body.replace('"', "").split()
        query = " ".join(words[chance.randrange(max(len(words) - WORDS, 1)) :][:WORDS])
        vector = embedder.embed(query).tolist()
        for name in chance.sample(list(ways), len(ways)):  # The first finds less in the caches.
            rows: list[object] = []
            times[name].append(seconds(lambda: rows.extend(ways[name](query, vector))))  # noqa: B023
            assert len(rows) == K or name not in ("SQL", "the same rows")  # Fewer may match.
    connection.close()
    return {name: 1000 * median(taken) for name, taken in times.items()}


def _model(url: str) -> Any:
    options = conninfo_to_dict(url)
    database = {"ENGINE": "django.db.backends.postgresql", "NAME": options.pop("dbname")}
    settings.configure(DATABASES={"default": database | {"OPTIONS": options}})
    django.setup()

    class Ticket(models.Model):
        org_id = models.IntegerField()
        is_urgent = models.BooleanField()
        status = models.TextField()
        subject = models.TextField()
        body = models.TextField()

        class Meta:
            app_label, db_table = "desk", "tickets"

    return Ticket
