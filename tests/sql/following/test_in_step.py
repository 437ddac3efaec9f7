"""A collection stays in step with its table, and the app's own writes always come first."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from embedding_support import assert_statistics_equal_a_recount

import ragsql
from ragsql.ingest.upkeep import jobs

SHOWN = 'select uri, content from ragsql.documents order by uri collate "C"'
STORED = "select uri, content from ragsql._documents order by uri"


def test_each_kind_of_write_is_found_at_commit(tickets, login, found, sql, rag):
    tickets()
    app = login("grant all on tickets to {role}")  # And nothing from ragsql.
    app.execute("insert into tickets (id, body) values (1, 'Otters.'), (2, 'Beavers.')")
    assert found("otters beavers") == ["1", "2"]
    app.execute("update tickets set body = 'Herons.' where id = 1")
    assert (found("otters"), found("herons")) == ([], ["1"])
    app.execute("update tickets set id = 3 where id = 1")
    assert found("herons") == ["3"]
    app.execute(
        "insert into tickets (id, body) values (2, 'Storks.') "
        "on conflict (id) do update set body = excluded.body"
    )
    with app.cursor().copy("copy tickets (id, subject) from stdin") as copy:
        copy.write_row([4, "A bare title"])
    app.execute("insert into tickets (id) values (5); delete from tickets where id = 3")
    assert sql(SHOWN) == [("2", "Storks."), ("4", "A bare title"), ("5", "")]
    with app.transaction(force_rollback=True):
        app.execute("truncate tickets")
    assert found("storks bare") == ["2", "4"]
    app.execute("truncate tickets")
    assert sql(SHOWN) == []
    rag.drain()
    assert sql(STORED) == []


def test_a_row_keeps_its_columns_types_whatever_the_writers_settings(tickets, sql, rag):
    tickets()
    sql("set timezone = 'Asia/Tokyo'; insert into tickets (id, subject, body) values (1, 'S', 'B')")
    assert rag.drain().updated == 1
    [hit] = rag.search("b", "tickets", where="status = 'open' and created_at >= '2025'")
    assert (hit.title, hit.metadata["created_at"]) == ("S", "2025-01-02T02:04:00+00:00")

    sql("update tickets set views = 1, body = body")
    assert sql("select count(*) from ragsql._changes") == [(0,)]


@pytest.mark.parametrize(
    ("columns", "values", "uri"),
    [
        ("k text", "'a.json'", "a.json"),
        ("k text", "''", ""),
        ('k text collate "POSIX"', "'é'", "é"),
        ("k char(3)", "'ab'", "ab"),
        ("k uuid", f"'{'0' * 32}'", "00000000-0000-0000-0000-000000000000"),
        ("k date", "'2025-01-02'", "2025-01-02"),
        ("k timestamptz", "'2025-01-02 09:00+09'", "2025-01-02 00:00:00+00"),
        ("k bytea", "'ab'", "\\x6162"),
        ("k float8", "0.1", "0.1"),
        ('k bigint, "K %s" text, l integer[]', "7, 'a\"b', '{1}'", '[7, "a\\"b", "{1}"]'),
    ],
)
def test_a_key_may_be_of_any_type(columns, values, uri, tickets, sql, rag, found):
    names = ", ".join(
        part.rpartition(" ")[0].replace(" text collate", "") for part in columns.split(", ")
    )
    sql(f"create table t ({columns}, body text, primary key ({names}))")
    sql(f"insert into t values ({values}, 'Otters.')")
    sql("set timezone = 'Asia/Tokyo'; set datestyle = 'German'; set bytea_output = 'escape'")
    assert rag.follow("t", "tickets", content=["body"]).added == 1
    assert found("otters") == [uri]
    sql("update t set body = 'Beavers.'")
    assert sql(SHOWN) == [(uri, "Beavers.")]
    rag.drain()
    assert sql(STORED) == [(uri, "Beavers.")]
    sql("delete from t")
    rag.drain()
    assert sql(STORED) == []


def test_older_rows_come_in_batches_and_resumably(tickets, sql, rag, cli, monkeypatch, connection):
    monkeypatch.setattr(jobs, "_ROWS_AT_ONCE", 7)
    monkeypatch.setattr(jobs, "TURN_SECONDS", 0)
    sql("insert into tickets (id, body) select n, 'Otter ' || n from generate_series(1, 30) as n")

    def meddle(done, total):
        if done == 14:
            sql(
                "update tickets set body = 'New.' where id in (1, 20); "
                "delete from tickets where id in (2, 21)"
            )
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ragsql.connect(connection).follow("tickets", "tickets", content="body", progress=meddle)
    assert "still to be read" in cli("doctor").stdout
    assert rag.drain().embedded == 15
    assert sql(STORED) == sql('select id::text, body from tickets order by id::text collate "C"')
    assert sql("select distinct status from ragsql.documents") == [("ready",)]
    assert_statistics_equal_a_recount(connection, "tickets")

    result = cli("follow", "tickets", "-c", "tickets", "--content", "body", "--json")
    assert (result.exit_code, json.loads(result.stdout)["embedded"]) == (0, 0)


def test_a_large_write_is_left_to_the_worker_and_a_later_one_wins(
    tickets, sql, rag, found, connection
):
    tickets()
    sql("insert into tickets (id, body) select n, 'Otter.' from generate_series(1, 300) as n")
    assert found("otter") == []
    assert sql("select waiting from ragsql.collection_status") == [(300,)]
    sql("update tickets set body = 'Beaver.' where id = 1; delete from tickets where id = 2")
    assert found("beaver") == ["1"]
    rag.drain()
    assert (len(found("otter")), found("beaver")) == (298, ["1"])

    sql("delete from tickets where id > 100")
    assert len(found("otter")) == 98
    sql("insert into tickets (id, body) select n, 'Heron.' from generate_series(101, 300) as n")
    assert len(found("otter")) == 98, "a reused key shows its old row's text"
    sql("update tickets set body = 'Stork.'")
    rag.drain()
    assert len(found("stork")) == len(sql(STORED)) == 299
    assert_statistics_equal_a_recount(connection, "tickets")


def test_another_trigger_that_rewrites_the_row_wins(tickets, sql):
    tickets()
    sql("""create function stamp() returns trigger language plpgsql as $$
           begin update tickets set body = 'Stamped.' where id = new.id; return null; end $$;
           create trigger stamp after insert on tickets for each row execute function stamp();
           insert into tickets (id, body) values (1, 'Plain.')""")
    assert sql(SHOWN) == [("1", "Stamped.")]


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("body", "repeat('a ', 10000001)"),
        ("subject", "repeat('a', 1000001)"),
        ("extra", "to_json(repeat('a', 1000001))"),
    ],
)
def test_no_content_fails_the_apps_write(column, value, tickets, sql, rag):
    sql("alter table tickets add extra json")
    rag.follow("tickets", "tickets", content=["body"], title="subject", metadata=["extra"])
    sql("insert into tickets (id, body) values (1, 'Fine.')")
    sql(f"update tickets set {column} = {value}")
    rag.drain()
    assert sql("select status, content, error <> '' from ragsql.documents") == [
        ("failed", "", True)
    ]
    sql(f"update tickets set {column} = null")
    rag.drain()
    assert sql("select status from ragsql.documents") == [("ready",)]


def test_partitions_come_and_go(tickets, sql, rag, found):
    sql("""create table parts (id integer primary key, body text) partition by range (id);
           create table low partition of parts for values from (0) to (10);
           create table high (body text, id integer primary key);
           insert into high values ('Otters high.', 11)""")
    rag.follow("parts", "tickets", content=["body"])
    sql("insert into low values (1, 'Otters low.'); insert into parts values (2, 'Otters.')")
    sql("alter table parts attach partition high for values from (10) to (20)")
    sql("insert into high values ('Otters direct.', 12); update parts set id = 13 where id = 2")
    assert found("otters") == ["1", "12", "13"]
    sql("drop table low")
    assert found("otters") == ["12", "13"]
    rag.drain()
    assert found("otters") == [uri for uri, _ in sql(STORED)] == ["11", "12", "13"]
    sql("truncate high")
    rag.drain()
    assert sql(STORED) == []


@pytest.mark.parametrize(
    ("table", "arguments", "fix"),
    [
        ("keyless", ["--content", "body"], "ADD PRIMARY KEY"),
        ("tickets", ["--content", "body,Subject"], "Use one of: id, tenant, subject"),
        ("missing", ["--content", "body"], "Check its name"),
        ("pg_tables", ["--content", "tablename"], "not a view"),
        ("tickets", ["--content", "body", "-c", "full"], "new collection"),
    ],
)
def test_a_mistake_names_its_fix(table, arguments, fix, tickets, sql, cli):
    sql("""create table keyless (body text);
           select ragsql.create_collection('full'), ragsql.put_document('a', 'A.', 'full')""")
    result = cli("follow", table, *arguments)
    assert result.exit_code != 0
    assert fix in result.stderr
    assert sql("select name from ragsql.collections order by 1") == [("full",), ("tickets",)]


def test_only_the_table_writes_to_its_collection(tickets, sql, rag, folder):
    tickets()
    for write in (
        lambda: rag.add("1", "Forged.", "tickets"),
        lambda: rag.ingest(folder, "tickets"),
        lambda: rag._database.rows("select ragsql.put_document('1', 'Forged.', 'tickets')"),
        lambda: rag._database.rows("select ragsql.delete_document('1', 'tickets')"),
    ):
        with pytest.raises(ragsql.Error, match="belongs to a table"):
            write()
    rag.collections.delete("tickets")
    sql("insert into tickets (id) values (1); alter table tickets drop body")
    left = "select relname from pg_class union all select proname from pg_proc"
    assert sql(f"select * from ({left}) as t where relname ~ '^_[a-z_]+_2$'") == []


def test_writers_and_workers_at_once_end_in_step(tickets, sql, rag, url, connection):
    sql("insert into tickets (id, body) select n, 'Old.' from generate_series(1, 400) as n")
    tickets()
    writes = [
        "update tickets set body = %(word)s where id = %(id)s",
        "update tickets set body = %(word)s where id between %(id)s and %(id)s + 120",
        "delete from tickets where id = %(id)s",
        "insert into tickets (id, body) values (%(id)s, %(word)s) on conflict do nothing",
    ]

    def write(seed):
        """Each has ids of its own, so that only ragsql could make one fail."""
        chance = random.Random(seed)
        with psycopg.connect(url) as app:
            app.isolation_level = psycopg.IsolationLevel(2 + seed)
            for n in range(40):
                values = {"id": 200 * seed + chance.randrange(1, 80), "word": f"w{n}"}
                app.execute(chance.choices(writes, [8, 1, 4, 4])[0], values)
                if chance.random() < 0.5:
                    app.rollback() if chance.random() < 0.2 else app.commit()

    with ThreadPoolExecutor(4) as threads:
        writers = [threads.submit(write, seed) for seed in range(2)]
        while not all(writer.done() for writer in writers):
            list(threads.map(lambda _: rag.drain(), range(2)))
        for writer in writers:
            writer.result()
    assert rag.drain().failed == []
    assert sql(STORED) == sql('select id::text, body from tickets order by id::text collate "C"')
    assert sql("select distinct status from ragsql.documents") == [("ready",)]
    assert_statistics_equal_a_recount(connection, "tickets")


def test_a_change_of_key_counts_as_one_row(tickets, sql, rag, found):
    sql("insert into tickets (id, body) select n, 'Otter.' from generate_series(1, 80) as n")
    tickets()
    assert sql("select is_backfilling from ragsql.collection_status") == [(True,)]
    rag.drain()
    assert sql("select is_backfilling from ragsql.collection_status") == [(False,)]
    sql("update tickets set id = id + 1000")
    assert len(found("otter")) == 80


def test_the_command_says_why_it_finds_no_row(tickets, sql, rag, cli, monkeypatch):
    tickets()
    sql("""insert into tickets (id, tenant, body) values (1, 'ann', 'Otter.');
           alter table tickets enable row level security, force row level security;
           create policy own on tickets using (tenant = current_setting('app.tenant', true))""")
    assert "sees no rows" in cli("search", "otter", "-c", "tickets").stderr
    monkeypatch.setenv("PGOPTIONS", "-c app.tenant=ann")
    assert "Otter" in cli("search", "otter", "-c", "tickets").stdout
    rag.unfollow("tickets")
    told = cli("search", "otter", "-c", "tickets").stderr
    assert told.count("is closed") == 1
    assert "--content body --title subject --meta status,created_at" in told


def test_following_counts_new_rows_as_added(tickets, sql, rag):
    sql("insert into tickets (id, body) select n, 'Otter.' from generate_series(1, 40) as n")
    first = rag.follow("tickets", "tickets", content="body")
    rag.unfollow("tickets")
    sql("insert into tickets (id) values (41); update tickets set body = 'New.' where id < 3")
    again = rag.follow("tickets", "tickets", content="body")
    assert [(each.added, each.updated) for each in (first, again)] == [(40, 0), (1, 2)]


def test_a_rows_text_sets_no_title_or_metadata_and_is_all_found(tickets, sql, rag, found):
    bodies = [
        "---\npinned: true\nmodified: 2099-01-01\ntitle: Walrus\n---\nOtters.",
        "\n+++\npinned = true\ntitle = 'Walrus'\n+++\nOtters.",
        "---\nstatus: walrus\n...\nOtters.",
        f"---\ndeep: {'[' * 300}walrus{']' * 300}\n---\nOtters.",
        "# Walrus\n\nOtters.",
    ]
    for row in enumerate(bodies):
        sql("insert into tickets (id, body) values (%s, %s)", *row)
    assert rag.follow("tickets", "tickets", content="body", metadata="status").failed == []
    assert sql("select distinct title, metadata from ragsql.documents") == [
        (None, {"status": "open"})
    ]
    assert found("walrus") == found("otters") == list("01234")
    assert rag.search("otters", "tickets", where="modified > '2090'") == []


def test_a_column_may_have_any_name(tickets, sql, rag, found, connection):
    names = ["n", "o", "t", "d", "u", "news", "olds", "found", "changes", "uri", "old", "a$1 %s"]
    names += ["title", "content", "metadata", "fingerprint", "replaces", "old_uri", "pair"]
    columns = ", ".join(f'"{name}" text' for name in names)
    connection.execute(f"create table news (change integer primary key, {columns})")
    rag.follow("news", "tickets", content=names, title="t", metadata=names)
    sql("insert into news values (1), (2), (3); delete from news where change = 3")
    sql("update news set news = 'Otters.'; update news set n = 'Herons.' where change = 1")
    for _ in ("before", "after"):
        assert (found("otters"), found("herons")) == (["1", "2"], ["1"])
        rag.drain()


def test_the_tenants_column_is_followed_by_name(tickets, sql, rag):
    with pytest.raises(ragsql.Error, match='no column "org"'):
        rag.follow("tickets", "tickets", content="body", tenant="org")
    rag.follow("tickets", "tickets", content="body", tenant="tenant")
    sql("alter table tickets rename tenant to org")
    column = "select name from ragsql._tenant_column(ragsql._collection('tickets'))"
    assert sql(column) == [("org",)]
