"""A followed table: taking it in, writing to it, and searching it under row-level security."""

import json
import random
import textwrap
from collections.abc import Callable
from itertools import islice
from statistics import median

import psycopg

from benchmarks.rig import Rig, seconds
from ragsql.aliases import Json
from ragsql.ingest.writing import chunking

ROWS = 100_000
ROW_CHARACTERS = 340  # About one chunk.
BULK = ROWS // 2
SHARES = {"100%": 1000, "50%": 500, "2%": 20, "0.1%": 1}  # Tenants of a thousand.
COLUMNS = "(id integer primary key, tenant integer, views integer, status text, body text)"


def measure(rig: Rig) -> Json:
    figures = {} if rig.collection("tickets").exists() else {"backfill": _backfill(rig)}
    return figures | {"search": _search(rig), "writes": _writes(rig)}


def _backfill(rig: Rig) -> Json:
    """The rows are stretches of the manuals that the part `ingest` has copied."""
    files = sorted((rig.folder / "manuals").rglob("*.txt"))
    texts = (text for file in files for text in textwrap.wrap(file.read_text(), ROW_CHARACTERS))
    rig.connection.execute(f"create table tickets {COLUMNS}; create index on tickets (tenant)")
    with rig.connection.cursor().copy("copy tickets from stdin") as copy:
        for id, text in enumerate(islice(texts, ROWS)):
            copy.write_row([id, id % 1000, 0, "open", text])
    rig.rag.collections.create("tickets")

    def bare_model() -> float:
        return 25 * seconds(lambda: rig.model.embed_documents(sample))

    taken = seconds(lambda: rig.rag.follow("tickets", "tickets", content="body", metadata="status"))
    chunks = rig.chunks("tickets")
    sample = [chunking.embedded_text(row["prefix"], row["content"]) for row in chunks[::25]]
    rows = rig.database.value("select count(*) from tickets")
    return {"rows": rows, "chunks": len(chunks), "seconds": taken, "model_seconds": bare_model()}


def _search(rig: Rig) -> Json:
    """Median milliseconds. The roles take turns. The owner is bound by no policy."""
    owner = rig.connection
    if not owner.execute("select from pg_roles where rolname = 'tenant'").rowcount:
        owner.execute("""
            create role tenant login; grant select on tickets to tenant;
            select ragsql.grant_access('tenant', 'tickets');
            alter table tickets enable row level security;
            create policy own on tickets
            using (tenant < (select current_setting('app.tenants')::integer))""")
    owner.execute("vacuum analyze")
    roles = {"no policy": owner}
    for share, tenants in SHARES.items():
        roles[share] = psycopg.connect(rig.server.url("tenant"), autocommit=True)
        roles[share].execute(f"set app.tenants = {tenants}")

    chance, times = random.Random(0), {name: list[float]() for name in roles}
    for (body,) in owner.execute("select body from tickets order by md5(id::text) limit 100"):
        words = body.split()
        start = chance.randrange(max(len(words) - 6, 1))
        query = " ".join(words[start : start + 6]).replace('"', "")
        arguments = [query, json.dumps(rig.model.embed_query(query).tolist())]
        for name, role in roles.items():
            search = "select * from ragsql.search(%s, 'tickets', embedding => %s)"
            hits = []
            times[name].append(seconds(lambda: hits.extend(role.execute(search, arguments))))  # noqa: B023
            assert len(hits) == 10
    return {name: 1000 * median(values) for name, values in times.items()}


def _writes(rig: Rig) -> Json:
    """Each is the followed table's time over a plain one's: the median of five turns."""
    run = rig.connection.execute
    for table in ("plain", "followed"):
        run(f"create table {table} {COLUMNS}; create index on {table} (tenant)")
    run("select ragsql.follow_table('followed', 'followed', '{body}', metadata => '{status}')")

    def statement(text: str) -> Callable[[str], object]:
        return lambda table: run(text.format(table))

    def one_by_one(table: str) -> None:
        with rig.connection.transaction():
            for id in range(2000):
                run(f"update {table} set views = views + 1 where id = %s", [id])

    writes = {
        "insert": statement(f"insert into {{}} select * from tickets where id < {BULK}"),
        "update of another column, row by row": one_by_one,
        "update of another column, all rows": statement("update {} set views = views + 1"),
        "update of the text": statement("update {} set body = body || '.'"),
        "delete": statement("delete from {}"),
    }
    ratios = {name: list[float]() for name in writes}
    for _ in range(5):
        run("truncate plain, followed")
        run("vacuum")
        for name, write in writes.items():
            plain, followed = (seconds(lambda: write(t)) for t in ("plain", "followed"))  # noqa: B023
            ratios[name].append(followed / plain)
    run("select ragsql.drop_collection('followed'); drop table plain, followed")
    return {name: median(values) for name, values in ratios.items()}
