"""Commands that keep running also finish what SQL has put, if they may write."""

import signal
from contextlib import contextmanager

import httpx
import pytest
from embedding_support import eventually, start
from files import write
from psycopg.conninfo import make_conninfo

import ragsql
from ragsql.cli import background

PUT = "select ragsql.put_document(%s, %s)"
SERVE = "serve", "--no-open", "--port=0"


@pytest.fixture
def stored(rag, folder, embedding_server):
    rag.ingest(write(folder, {"a.txt": "Herons wade."}), embedder="openai:m-8")


@contextmanager
def running(*arguments, url):
    """Gives its first line. It must stop cleanly, having told of no trouble."""
    process = start(*arguments, url=url)
    try:
        yield process.stdout.readline().strip()
    finally:
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=120)[1]
    assert errors.count("\n") == 1 and "Ctrl-C" in errors, errors
    assert process.returncode == 0


@pytest.mark.parametrize("command", [SERVE, ("ingest", "--watch")], ids=["serve", "watch"])
def test_what_sql_puts_is_soon_found_by_meaning(stored, rag, sql, url, command):
    def is_found(uri):
        return uri in [hit.uri for hit in rag.search("otters", mode="dense")]

    sql(PUT, "before", "Otters swim.")
    assert not is_found("before")
    with running(*command, url=url):
        eventually(lambda: is_found("before"))
        sql(PUT, "during", "Otters dive.")
        eventually(lambda: is_found("during"))


def test_a_reader_serves_and_leaves_the_documents_waiting(stored, rag, sql, url, postgres):
    rag.grant(reader := postgres.role())
    sql(PUT, "put", "Otters swim.")
    with running(*SERVE, url=postgres.as_role(url, reader)) as address:
        with postgres.superuser(url) as watcher:
            listening = "select from pg_stat_activity where usename = %s and query ^@ 'listen'"
            eventually(lambda: watcher.execute(listening, [reader]).rowcount)
        base, _, token = address.partition("#token=")
        headers = {"Authorization": f"Bearer {token}"}
        reply = httpx.get(f"{base}api/collections", headers=headers, timeout=60, trust_env=False)
        assert [row["waiting"] for row in reply.json()] == [1]


def test_on_a_read_only_connection_the_worker_ends_in_silence(url, capsys):
    with ragsql.connect(make_conninfo(url, options="-c default_transaction_read_only=on")) as rag:
        background._work(rag, None)
    assert capsys.readouterr().err == ""
