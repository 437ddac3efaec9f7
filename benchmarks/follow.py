"""A followed table beside the last release: writing to it, and searching it under a policy."""

import json
import random
import textwrap
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from statistics import median

import psycopg
from psycopg.conninfo import make_conninfo

import ragsql
from benchmarks import release, stand_in
from benchmarks.rig import Rig, seconds
from ragsql.aliases import Json

ROWS = 100_000
ROW_CHARACTERS = 340  # About one chunk.
BULK = ROWS // 2
SHARES = {"100%": 1000, "50%": 500, "2%": 20, "0.1%": 1}  # Tenants of a thousand.
COLUMNS = "(id integer primary key, tenant integer, views integer, status text, body text)"
FOLLOW = "select ragsql.follow_table('followed', 'followed', '{body}', metadata => '{status}')"
EMPTIED = """select concat_ws(', ', changes, documents, parents, chunks, totals)
             from ragsql._collection('followed')"""

Connection = psycopg.Connection[tuple[str, ...]]


def measure(rig: Rig) -> Json:
    urls = {name: make_conninfo(rig.url, dbname=f"tickets_{name}") for name in ("release", "today")}
    with stand_in.serving() as embedder:
        if not rig.database.rows("select from pg_database where datname = 'tickets_release'"):
            _load(rig, urls["release"])
        rig.connection.execute("drop database if exists tickets_today")
        rig.connection.execute("create database tickets_today template tickets_release")
        figures = {"upgrade seconds": seconds(ragsql.Admin(urls["today"]).migrate)}
        with ragsql.connect(urls["today"]) as rag:
            figures["sweep seconds"] = seconds(rag.drain)
    owners = {name: psycopg.connect(url, autocommit=True) for name, url in urls.items()}
    return figures | {"search": _search(owners, embedder), "writes": _writes(owners)}


def _load(rig: Rig, url: str) -> None:
    """The release takes in stretches of the manuals that the part `ingest` has copied."""
    files = sorted((rig.folder / "manuals").rglob("*.txt"))
    texts = (text for file in files for text in textwrap.wrap(file.read_text(), ROW_CHARACTERS))
    source = release.Release(rig).source
    rig.connection.execute("create database tickets_release")
    release.run(source, url, "collections", "create", "-c", "tickets", "--embedder", stand_in.NAME)
    with psycopg.connect(url, autocommit=True) as owner:
        owner.execute(f"create table tickets {COLUMNS}; create index on tickets (tenant)")
        with owner.cursor().copy("copy tickets from stdin") as copy:
            for id, text in enumerate(islice(texts, ROWS)):
                copy.write_row([id, id % 1000, 0, "open", text])
        owner.execute("drop index ragsql._vectors_1_1_hnsw")  # It is quicker to build it last.
        release.run(
            source, url, "follow", "tickets", "-c", "tickets", "--content=body", "--meta=status"
        )
        with suppress(psycopg.errors.DuplicateObject):
            owner.execute("create role tenant login")
        owner.execute(f"""
            select ragsql._index_vectors('ragsql._vectors_1_1', {stand_in.DIMENSIONS});
            grant select on tickets to tenant; select ragsql.grant_access('tenant', 'tickets');
            alter table tickets enable row level security;
            create policy own on tickets
            using (tenant < (select current_setting('app.tenants')::integer))""")


def _search(owners: dict[str, Connection], embedder: stand_in.StandIn) -> Json:
    """Median milliseconds. The roles take turns. The owner is bound by no policy."""
    roles = {("no policy", name): owner for name, owner in owners.items()}
    for name, owner in owners.items():
        owner.execute("vacuum analyze")
        for share, tenants in SHARES.items():
            settings = {"user": "tenant", "options": f"-c app.tenants={tenants}"}
            roles[share, name] = psycopg.connect(owner.info.dsn, autocommit=True, **settings)  # type: ignore[arg-type]

    chance, times = random.Random(0), {key: list[float]() for key in sorted(roles)}
    sample = "select body from tickets order by md5(id::text) limit 100"
    for (body,) in owners["today"].execute(sample).fetchall():
        words = body.split()
        start = chance.randrange(max(len(words) - 6, 1))
        query = " ".join(words[start : start + 6]).replace('"', "")
        arguments = [query, json.dumps(embedder.embed(query).tolist())]
        for key, taken in times.items():
            search = "select * from ragsql.search(%s, 'tickets', embedding => %s)"
            hits: list[object] = []
            taken.append(seconds(lambda: hits.extend(roles[key].execute(search, arguments))))  # noqa: B023
            assert len(hits) == 10
    return {
        share: {name: 1000 * median(times[share, name]) for name in owners} for share, _ in times
    }


def _writes(owners: dict[str, Connection]) -> Json:
    """Each is the followed table's time over a plain one's: the median of five turns."""
    for owner in owners.values():
        for table in ("plain", "followed"):
            owner.execute(f"create table {table} {COLUMNS}; create index on {table} (tenant)")
        owner.execute(FOLLOW)

    def each(statement: str, rows: int) -> Callable[[Connection, str], None]:
        """A transaction with a statement for each of the first rows."""

        def write(owner: Connection, table: str) -> None:
            with owner.transaction():
                for id in range(rows):
                    owner.execute(statement.format(table, id="%(id)s"), {"id": id})

        return write

    long = "(select string_agg(body, ' ') from tickets where id < 6200)"
    writes = {
        "insert, row by row": each("insert into {} select * from tickets where id = {id}", 100),
        "update of the text, row by row": each(
            "update {} set body = body || '.' where id = {id}", 100
        ),
        "delete, row by row": each("delete from {} where id = {id}", 100),
        "insert": each(f"insert into {{}} select * from tickets where id < {BULK}", 1),
        "update of another column, row by row": each(
            "update {} set views = 1 where id = {id}", 2000
        ),
        "update of another column": each("update {} set views = 2", 1),
        "update of the text": each("update {} set body = body || '.'", 1),
        "delete": each("delete from {}", 1),
        "insert of 2 MB": each(f"insert into {{}} (id, body) values (0, {long})", 1),
    }
    ratios = {kind: {name: list[float]() for name in owners} for kind in writes}
    for _ in range(5):
        for name, owner in owners.items():
            [(tables,)] = owner.execute(EMPTIED)
            owner.execute(f"truncate plain, followed; truncate {tables} cascade")
            for kind, write in writes.items():
                plain, followed = (seconds(lambda: write(owner, t)) for t in ("plain", "followed"))  # noqa: B023
                ratios[kind][name].append(followed / plain)
    for owner in owners.values():
        owner.execute("select ragsql.drop_collection('followed'); drop table plain, followed")
    return {kind: {n: median(v) for n, v in values.items()} for kind, values in ratios.items()}
