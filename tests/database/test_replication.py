"""Publications, logical subscribers, and a replica that takes over."""

import re
import subprocess
from pathlib import Path

import psycopg
import pytest
from chat_support import free_address
from embedding_support import assert_statistics_equal_a_recount, eventually, names
from files import write
from psycopg.conninfo import make_conninfo

import ragsql
from ragsql.local.postgres import SUPERUSER, Server

MANUAL = Path(__file__).parents[2] / "docs/scaling.md"


def test_every_table_has_a_replica_identity(rag, sql):
    rag.collections.create("default")
    assert sql("""select relname from pg_class as r
                  where relnamespace = 'ragsql'::regnamespace and relkind = 'r'
                      and relreplident <> 'f'
                      and not exists (select from pg_index where indrelid = r.oid and indisprimary)
               """) == []  # fmt: skip


def test_a_publication_of_all_tables_stops_no_write(
    rag, postgres, url, sql, connection, folder, embedding_server
):
    postgres.run("create publication everything for all tables", url)
    for word in ("old", "new"):
        rag.ingest(write(folder, {"a.txt": word}), embedder="openai:m-8")
        sql("select ragsql.put_document('b', %s)", word)
    assert rag.drain().updated == 1
    rag.collections.reembed("default", "openai:m-4")
    rag.collections.reindex()
    rag.collections.drop_weights()
    assert sorted(names(rag.search("new"))) == ["a.txt", "b"]
    assert_statistics_equal_a_recount(connection)


@pytest.fixture
def primary(home):
    """An embedded server whose owner may replicate it, and its address with a password."""
    server = Server()
    server.start()
    with psycopg.connect(server.url(SUPERUSER), autocommit=True) as connection:
        connection.execute("alter system set wal_level = logical")
        connection.execute("alter role ragsql replication")
    return server, server.open_port(int(free_address().split(":")[1]))


@pytest.fixture
def second(tmp_path):
    yield (server := Server(tmp_path / "second"))
    server.stop()


def test_a_subscriber_set_up_as_in_the_manual_answers_the_same(primary, second, folder):
    server, address = primary
    [script] = re.findall(r"(?ms)^```console\n(\$ .*?subscription.*?)^```", MANUAL.read_text())
    with ragsql.connect() as rag:
        rag.ingest(write(folder, {"a.txt": "Otters hold hands.", "b.txt": "Beavers build dams."}))
        second.start()
        with psycopg.connect(second.url(SUPERUSER), autocommit=True) as copy:
            copy.execute("alter system set wal_retrieve_retry_interval = '100ms'")
            copy.execute("select pg_reload_conf()")
        environment = {
            "PATH": f"{server.program('psql').parent}:/usr/bin:/bin",
            "SOURCE": address,
            "COPY": second.url(SUPERUSER),
        }
        commands = re.sub(r"(?m)^\$ ", "", script)
        subprocess.run(["sh", "-ec", commands], env=environment, check=True)

        def agrees(query):
            ask = "select to_jsonb(s) from ragsql.search(%s) as s", [query]
            with psycopg.connect(second.url()) as copy:
                is_syncing = "select from pg_subscription_rel where srsubstate <> 'r'"
                if copy.execute(is_syncing).rowcount:
                    return False
                return [hit for (hit,) in copy.execute(*ask)] == rag._database.column(*ask)

        eventually(lambda: agrees("animals in a river"))
        (folder / "a.txt").unlink()
        rag.ingest(write(folder, {"b.txt": "Herons fish in rivers."}))
        rag.collections.reindex()
        rag.collections.create("later")  # The subscriber lacks its tables, and carries on.
        rag.add("c", "Storks nest by rivers.")
        eventually(lambda: agrees('birds "rivers"'))
    with psycopg.connect(second.url()) as copy:
        assert copy.execute("select name from ragsql.collections").fetchall() == [("default",)]
        assert_statistics_equal_a_recount(copy)


@pytest.mark.parametrize("published", ["table notes", "all tables"])
def test_rows_that_arrive_by_logical_replication_are_followed(
    published, primary, second, embedding_server
):
    """With all tables, the collection arrives too, and must not be written a second time."""
    server, address = primary
    second.start()
    sides = [psycopg.connect(each.url(SUPERUSER), autocommit=True) for each in (server, second)]
    with sides[0] as source, sides[1] as copy:
        for side, each in zip(sides, (server, second), strict=True):
            ragsql.Admin(each.url()).migrate()
            side.execute("""
                set role ragsql; create table public.notes (id integer primary key, body text);
                select ragsql.create_collection('notes', 'openai:m-8', 8);
                select ragsql.follow_table('notes', 'notes', '{body}'); reset role""")
        source.execute(f"create publication rows for {published}")
        copy.execute(
            psycopg.sql.SQL(
                "create subscription rows connection {} publication rows with (copy_data = false)"
            ).format(address)
        )
        for statement in (
            "insert into notes values (1, 'Otters.'), (2, 'Otters.'), (3, 'Otters.')",
            "update notes set body = 'Herons.' where id = 1; delete from notes where id = 2",
        ):
            source.execute(statement)
        eventually(lambda: copy.execute("table notes").rowcount == 2)
        with ragsql.connect(second.url()) as rag:
            if published != "all tables":
                assert rag.drain().updated == 2
            hits = rag.search("otters herons", "notes", mode="keyword")
        assert sorted((hit.uri, hit.content) for hit in hits) == [
            ("1", "Herons."),
            ("3", "Otters."),
        ]


def test_a_promoted_replica_takes_over_writes_and_waiting_jobs(primary, second):
    server, address = primary
    with ragsql.connect() as rag:
        rag.collections.create("default")
        second.folder.mkdir(parents=True)
        copy = [server.program("pg_basebackup"), "-d", server.url(SUPERUSER), "-D", second.data]
        subprocess.run([*copy, "-c", "fast", "--no-sync"], check=True)
        (second.data / "standby.signal").touch()
        with (second.data / "postgresql.auto.conf").open("a") as settings:
            settings.write(f"primary_conninfo = '{make_conninfo(address)}'\n")
        owner = server.data.stat()
        subprocess.run(["chown", "-R", f"{owner.st_uid}:{owner.st_gid}", second.folder], check=True)
        url = second.start()
        rag.add("a", "Otters hold hands.", metadata={"year": 2024})
        rag._database.rows("select ragsql.put_document('b', 'Beavers build dams.')")

    with ragsql.connect(url, embed_in_sql=True) as replica:
        eventually(lambda: replica.search("beavers", mode="keyword"))
        [hit] = replica.search('animals that "hold hands"', where="year = 2024")
        assert hit.dense_score > 0.3
        assert replica._database.value("select ragsql.context('otters')").startswith("[1] a")
        assert replica._database.value("select waiting from ragsql.collection_status") == 1
        assert replica.sessions.list() == []
        with pytest.raises(ragsql.UnavailableError, match="primary"):
            replica.add("c", "Herons fish.")

        server.stop()
        with psycopg.connect(second.url(SUPERUSER)) as connection:
            connection.execute("select pg_promote()")
        assert next(replica.work()).updated == 1
        assert replica.add("c", "Herons fish.").added == 1
        assert sorted(names(replica.search("animals", mode="dense"))) == ["a", "b", "c"]
    with psycopg.connect(url) as connection:
        assert_statistics_equal_a_recount(connection)
