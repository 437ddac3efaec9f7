"""Hundreds of collections in one database."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg
import pytest

import ragsql
from ragsql.local.postgres import SUPERUSER, Server

LOCKS = "select count(*) from pg_locks where pid = pg_backend_pid()"


def fill(connection, count):
    for n in range(count):
        connection.execute("select ragsql.create_collection(%s, 'openai:m-8', 8)", [f"c{n}"])
        connection.execute("select ragsql.put_document('a', 'Otters.', %s)", [f"c{n}"])


@pytest.mark.parametrize(
    "use",
    [
        lambda rag: rag.documents.show("a", "c3"),
        lambda rag: rag.documents.list("c3"),
        lambda rag: rag.documents.delete("a", "c3"),
        lambda rag: rag.collections.show("c3"),
        lambda rag: rag.search("otters", "c3", mode="keyword"),
        lambda rag: rag._database.rows("table ragsql.collection_status"),
    ],
)
def test_a_command_locks_only_the_collection_that_it_uses(connection, use):
    fill(connection, 25)
    with connection.transaction():
        use(ragsql.connect(connection))
        assert connection.execute(LOCKS).fetchone()[0] < 100


def test_three_hundred_are_read_by_eight_and_restored(home, tmp_path, monkeypatch):
    ragsql.connect().close()
    with psycopg.connect(Server().url(SUPERUSER), autocommit=True) as admin:
        admin.execute("alter system set fsync = off")
        admin.execute("select pg_reload_conf()")
    with psycopg.connect(url := Server().url(), autocommit=True) as connection:
        fill(connection, 300)
    with ExitStack() as stack, ThreadPoolExecutor(2) as threads:
        readers = [stack.enter_context(psycopg.connect(url)) for _ in range(8)]
        query = "select content from ragsql.chunks where collection = 'c7'"
        assert {*threads.map(lambda r: r.execute(query).fetchone(), readers)} == {("Otters.",)}
    ragsql.Admin().backup(file := tmp_path / "backup")
    Server().stop()

    monkeypatch.setenv("RAGSQL_HOME", str(tmp_path / "second"))
    server = Server()
    try:
        with psycopg.connect(server.start() and server.url(SUPERUSER), autocommit=True) as admin:
            admin.execute("alter system set max_locks_per_transaction = 20")
        server.stop()
        with pytest.raises(ragsql.Error, match="Raise max_locks_per_transaction"):
            ragsql.Admin(server.start()).restore(file)

        (server.data / "postgresql.auto.conf").write_text("fsync = off")
        server.stop()
        ragsql.Admin().restore(file)
        with ragsql.connect() as rag:
            assert rag.search("otters", "c299", mode="keyword")[0].uri == "a"
    finally:
        server.stop()
