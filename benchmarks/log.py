"""What the log adds to a search from Python.

It is nearly the same time for any collection, so its share is greatest for the ten short notes of
small.toml. The manuals are timed too, if they have been ingested.
"""

import tomllib
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import psycopg

import ragsql
from benchmarks import queries
from benchmarks.queries import Query
from benchmarks.rig import Rig, seconds
from ragsql.aliases import Json

SHOP = tomllib.loads(Path(__file__).with_name("small.toml").read_text(encoding="utf-8"))["shop"]


def measure(rig: Rig) -> Json:
    rig.fresh("shop")
    for uri, text in SHOP["notes"].items():
        rig.rag.add(uri, text, "shop")
    asked = [Query(text, None) for text in [*SHOP["meaning"], *SHOP["names"]]]
    figures = {"ten notes": compared(rig, "shop", asked * 20)}
    if rig.collection("manuals").exists():
        figures["manuals"] = compared(rig, "manuals", queries.draw(rig)[3])
    return figures


def compared(rig: Rig, collection: str, asked: Sequence[Query]) -> Json:
    """The log is on throughout, and every other search says that it is not for the log."""

    def timed(rag: ragsql.Client, is_logged: bool, query: Query) -> float:
        search = partial(rag.search, query.text, collection, options={"log": is_logged})
        return 1000 * seconds(search)

    figures: Json = {}
    rig.rag.log.turn_on(collection)
    with psycopg.connect(rig.url, autocommit=True) as lent, psycopg.connect(rig.url) as open_:
        open_.execute("select")
        for name, rag in (
            ("own connections", rig.rag),
            ("lent connection", rig.rag.using(lent)),
            ("lent transaction", rig.rag.using(open_)),
        ):
            timers = {"plain": partial(timed, rag, False), "logged": partial(timed, rag, True)}
            times = {key: time["median"] for key, time in queries.in_turns(timers, asked).items()}
            figures[name] = times | {"added": times["logged"] / times["plain"] - 1}
    figures["rows"] = sum(row["searches"] for row in rig.rag.log.queries(collection, limit=10**6))
    rig.rag.log.turn_off(collection, keep_days=0)
    return figures
