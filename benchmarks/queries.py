"""Queries drawn from the manuals, and the timing of ragsql on them."""

import json
import random
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median, quantiles
from typing import Any

import psycopg

from benchmarks.rig import Rig, seconds
from ragsql.aliases import Json

COUNT = 200
FILTERS = {f"{share}%": f"$.bucket < {share * 100:g}" for share in (50, 5, 1, 0.1, 0.01)}

Timer = Callable[["Query"], float]  # Milliseconds.


@dataclass(frozen=True)
class Query:
    text: str
    vector: list[float] | None


def draw(rig: Rig) -> dict[int, list[Query]]:
    """By their words: runs of 3 and of 12 from random chunks, and 60 of the 300 commonest."""
    if not rig.collection("manuals").exists():
        raise SystemExit("Run the part `ingest` first.")
    rows = rig.database.rows(
        """select content from ragsql.chunks where collection = 'manuals'
           order by md5(uri || position) limit 5000"""
    )
    chunks = [re.findall(r"\b[A-Za-z]{2,}\b", row["content"]) for row in rows]
    chunks, choice = [words for words in chunks if len(words) >= 24], random.Random(0)
    common = [word for word, _ in Counter(w.lower() for c in chunks for w in c).most_common(300)]

    def run(size: int) -> list[str]:
        words = choice.choice(chunks)
        return words[(start := choice.randrange(len(words) - size)) : start + size]

    drawn = {size: [run(size) for _ in range(COUNT)] for size in (3, 12)}
    drawn[60] = [choice.sample(common, 60) for _ in range(COUNT)]
    return {
        size: [Query(t, rig.model.embed_query(t).tolist()) for t in map(" ".join, queries)]
        for size, queries in drawn.items()
    }


def deal_buckets(rig: Rig, collection: str) -> None:
    """Spreads the documents evenly and at random over 10,000 values of `bucket`."""
    table = rig.tables(collection).documents
    rig.database.rows(
        f"""update {table} as d set metadata = dealt, facets = facets || dealt,
                typed = typed || ragsql._typed(dealt)
            from (select id, jsonb_build_object(
                      'bucket', (rank() over (order by md5(uri)) - 1) * 10000 / count(*) over ()
                  ) as dealt
                  from {table}) as b
            where b.id = d.id and metadata <> dealt"""
    )
    rig.database.vacuum([table])


def timer(
    rig: Rig,
    function: str,
    collection: str,
    filter: str | None = None,
    options: Json | None = None,
    connection: psycopg.Connection[Any] | None = None,
) -> Timer:
    """Times a function as a driver sees it, from the query's vector to the last row."""
    call = f"select * from ragsql.{function}(%s, %s, filter => %s, embedding => %s, options => %s)"

    def run(query: Query) -> None:
        as_json = [value and json.dumps(value) for value in (query.vector, options)]
        (connection or rig.connection).execute(
            call, [query.text, collection, filter, *as_json]
        ).fetchall()

    return lambda query: 1000 * seconds(lambda: run(query))


def finder(rig: Rig, collection: str, **request: object) -> Timer:
    """The same for `find`. A request's own `embedding` beats the query's vector."""

    def run(query: Query) -> None:
        given = {"query": query.text, "collection": collection, "embedding": query.vector}
        rig.connection.execute("select ragsql.find(%s)", [json.dumps(given | request)]).fetchall()

    return lambda query: 1000 * seconds(lambda: run(query))


def in_turns(timers: dict[str, Timer], queries: Sequence[Query]) -> dict[str, Json]:
    """Each takes all the queries, but from another start, so that none warms the next one's rows.

    The first fifth of the turns only warm the caches.
    """
    times: dict[str, list[float]] = {name: [] for name in timers}
    warming = len(queries) // 4
    for turn in range(warming + len(queries)):
        for start, (name, time) in enumerate(timers.items()):
            times[name].append(time(queries[(turn + 23 * start) % len(queries)]))
    return {
        name: {"median": median(ms[warming:]), "p95": quantiles(ms[warming:], n=20)[-1]}
        for name, ms in times.items()
    }
