"""Writes and searches inside other people's transactions, at any isolation level."""

import logging
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from embedding_support import assert_statistics_equal_a_recount, eventually
from psycopg.errors import SerializationFailure

from ragsql.ingest.upkeep import reembed

PUT, DELETE = "select ragsql.put_document(%s, %s)", "select ragsql.delete_document(%s)"
SEARCH = "select uri from ragsql.search('otters', embedding => array_fill(1, '{8}')::vector)"


@pytest.fixture
def stored(rag, sql, embedding_server, monkeypatch):
    sql("alter function ragsql._drop_old_vectors set lock_timeout = '100ms'")
    monkeypatch.setattr(reembed, "_GRACE_SECONDS", 0)
    monkeypatch.setattr(reembed, "_PAUSE_SECONDS", 0.1)
    rag.collections.create("default", embedder="openai:m-8")
    for uri in "ab":
        rag.add(uri, f"Otters {uri}.")


@pytest.fixture
def begin(url):
    opened = []

    def connect(level="READ_COMMITTED"):
        opened.append(connection := psycopg.connect(url))
        connection.isolation_level = psycopg.IsolationLevel[level]
        return connection

    yield connect
    for connection in opened:
        connection.close()


def test_serializable_writers_of_different_uris_both_commit(stored, begin, connection):
    writers = {"x": begin("SERIALIZABLE"), "y": begin("SERIALIZABLE")}
    for text in ("New.", "Replaced.", "Replaced.", None, "Back again.") * 2:
        for uri, writer in writers.items():
            writer.execute(PUT, [uri, text]) if text else writer.execute(DELETE, [uri])
        for writer in writers.values():
            writer.commit()
    assert_statistics_equal_a_recount(connection)


@pytest.mark.parametrize("level", ["REPEATABLE_READ", "SERIALIZABLE"])
@pytest.mark.parametrize("keeps_old_vectors", [False, True])
@pytest.mark.parametrize(
    "statement",
    [
        SEARCH,
        "select uri from ragsql.chunks where embedding is not null",
        "select ragsql.delete_document('a')",
        "select ragsql.put_document('a', 'Beavers.')",
    ],
)
def test_a_snapshot_from_before_a_change_of_embedder_is_right_or_must_retry(
    stored, rag, begin, connection, level, keeps_old_vectors, statement
):
    old = begin(level)
    old.execute(SEARCH if keeps_old_vectors else "select ragsql._collection('default')")
    rag.collections.reembed("default", "openai:n-8")
    if keeps_old_vectors and "uri" in statement:
        assert sorted(old.execute(statement)) == [("a",), ("b",)]
    else:
        with pytest.raises(SerializationFailure):
            old.execute(statement)
    old.rollback()
    old.execute(statement)
    old.commit()
    assert_statistics_equal_a_recount(connection)


def test_a_workers_visit_fails_no_transaction(stored, rag, begin):
    old = begin("SERIALIZABLE")
    old.execute(SEARCH)
    rag.drain()
    old.execute(PUT, ["c", "Herons."])
    old.commit()
    assert rag.drain().updated == 1


def test_a_change_of_embedder_gives_way_to_an_open_writer(
    stored, rag, begin, sql, connection, caplog
):
    caplog.set_level(logging.INFO, "ragsql")
    logging.getLogger("ragsql").propagate = True
    (slow := begin()).execute(DELETE, ["a"])
    with ThreadPoolExecutor(1) as threads:
        try:
            move = threads.submit(rag.collections.reembed, "default", "openai:n-4")
            eventually(lambda: sql("select 1 from pg_locks where not granted"))
            sql("set lock_timeout = '5s'")
            sql(PUT, "c", "Herons.")
            rag.add("d", "Storks.")
            eventually(lambda: "Waiting for a transaction" in caplog.text)
        finally:
            slow.commit()
        move.result()
    rag.drain()
    assert sql("select uri, vector_dims(embedding) from ragsql.chunks order by 1") == [
        ("b", 4),
        ("c", 4),
        ("d", 4),
    ]
    assert_statistics_equal_a_recount(connection)
