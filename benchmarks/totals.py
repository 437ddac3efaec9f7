"""Totals over a CSV file of 100,000 rows, in turns with the same on a plain table."""

import random
from datetime import date, timedelta
from functools import partial
from statistics import median

from benchmarks import stand_in
from benchmarks.rig import Rig, seconds
from ragsql.aliases import Json
from ragsql.storage import queries

NAME, ROWS, TURNS = "totals", 100_000, 15
QUERIES = {
    "total": "select sum(amount) from payments",
    "by shop": "select shop, sum(amount) from payments group by shop order by shop",
    "in a month": "select sum(amount) from payments where day between '2025-3-1' and '2025-3-31'",
}


def measure(rig: Rig) -> Json:
    if not rig.collection(NAME).exists():
        _build(rig)
    return {name: _compared(rig, query) for name, query in QUERIES.items()}


def _compared(rig: Rig, query: str) -> Json:
    """The medians in milliseconds, each timed from Python."""
    guarded = partial(queries.run, rig.database, {"collection": [NAME]}, query)
    plain = partial(rig.database.rows, query)
    assert guarded().rows == [list(row.values()) for row in plain()]
    turns = [(seconds(guarded), seconds(plain)) for _ in range(TURNS)]
    ours, theirs = (1000 * median(times) for times in zip(*turns, strict=True))
    return {"ragsql": ours, "plain table": theirs, "ratio": ours / theirs}


def _build(rig: Rig) -> None:
    drawn, first = random.Random(0), date(2025, 1, 1)
    text = "day,shop,amount\n" + "".join(
        f"{first + timedelta(drawn.randrange(365))},Shop {drawn.randrange(40)},"
        f"{drawn.randrange(100_000) / 100:.2f}\n"
        for _ in range(ROWS)
    )
    (file := rig.folder / "payments.csv").write_text(text)
    with stand_in.serving():
        rig.rag.ingest(file, NAME, embedder=stand_in.NAME)
    rig.connection.execute(
        "drop table if exists payments; create table payments (day date, shop text, amount numeric)"
    )
    with rig.connection.cursor().copy("copy payments from stdin (format csv, header)") as copy:
        copy.write(text)
    rig.connection.execute("vacuum analyze")
