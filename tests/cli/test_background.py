"""Commands that keep running also finish what SQL has put, if they may write."""

import signal
from contextlib import contextmanager

import httpx
import pytest
from embedding_support import eventually, start
from files import write
from psycopg.conninfo import make_conninfo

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


@pytest.mark.parametrize("limit", ["role", "connection"])
def test_a_server_that_may_not_write_serves_all_the_same(stored, rag, sql, url, postgres, limit):
    rag.grant(reader := postgres.role())
    limited = {
        "role": postgres.as_role(url, reader),
        "connection": make_conninfo(url, options="-c default_transaction_read_only=on"),
    }
    sql(PUT, "put", "Otters swim.")
    with running(*SERVE, url=limited[limit]) as address:
        base, _, token = address.partition("#token=")
        headers = {"Authorization": f"Bearer {token}"}
        reply = httpx.get(f"{base}api/collections", headers=headers, timeout=60, trust_env=False)
        assert [row["waiting"] for row in reply.json()] == [1]
