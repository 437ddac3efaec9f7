"""A worker is fair to its collections, and pays only for those that have work."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest
from embedding_support import eventually

from ragsql.database.cursors import Cursor
from ragsql.ingest.upkeep import jobs, worker

PUT = "select ragsql.put_document(%s, 'Otters ' || random(), %s)"


@pytest.fixture
def two(rag, embedding_server, monkeypatch):
    monkeypatch.setattr(worker, "LOCK_TIMEOUT", "100ms")
    monkeypatch.setattr(worker, "REST_SECONDS", 0.5)
    monkeypatch.setattr(worker, "POLL_SECONDS", 0.1)
    monkeypatch.setattr(worker, "VISIT_SECONDS", 0)
    for name in "ab":
        rag.collections.create(name, embedder="openai:m-8")


@contextmanager
def working(rag):
    stop = threading.Event()
    with ThreadPoolExecutor(1) as threads:
        run = threads.submit(list, rag.work(stop=stop))
        try:
            yield
        finally:
            stop.set()
        run.result()


def is_ready(rag, collection):
    return {document["status"] for document in rag.documents.list(collection)} == {"ready"}


@pytest.mark.parametrize("once", [False, True])
def test_a_steady_backlog_starves_no_other_collection(
    two, rag, sql, embedding_server, monkeypatch, once
):
    monkeypatch.setattr(jobs, "TURN_SECONDS", 0)
    sql("select ragsql.put_document('a', 'Otters.', 'a'), ragsql.put_document('b', 'Dams.', 'b')")
    order = []

    def another(texts):
        order.extend(texts)
        if "Dams." not in order and len(order) < 50:
            sql(PUT, str(len(order)), "a")

    embedding_server.refuse = another
    if once:
        rag.drain()
    else:
        with working(rag):
            eventually(lambda: "Dams." in order)
    assert order.index("Dams.") == 1


@pytest.mark.parametrize("table", ["jobs", "documents", "vectors", "totals", "upkeep"])
def test_a_locked_collection_holds_up_no_other(two, rag, sql, url, table):
    for name in "ab":
        sql(PUT, "first", name)
    [(locked,)] = sql(f"select {table} from ragsql._collection('a')")
    with psycopg.connect(url) as writer:
        writer.execute(f"lock table {locked}")
        report = rag.drain()
        assert [problem.uri for problem in report.failed] == ['collection "a"']
        assert is_ready(rag, "b")
        with working(rag):
            sql(PUT, "second", "b")
            eventually(lambda: is_ready(rag, "b"))
            writer.rollback()
            eventually(lambda: is_ready(rag, "a"))


def test_an_idle_round_runs_as_many_statements_with_many_collections(two, rag, sql, monkeypatch):
    def statements_in_idle_rounds():
        scheduler, run, execute = worker._Scheduler(rag._database, None), [], Cursor.rows
        for _ in range(32):  # A first visit costs more.
            scheduler.round([])
        with monkeypatch.context() as patch:
            patch.setattr(Cursor, "rows", lambda *args: run.append(args[1]) or execute(*args))
            for _ in range(2):
                scheduler.round([])
        return run

    few = statements_in_idle_rounds()
    sql(
        "select ragsql.create_collection(n::text, 'openai:m-8', 8) from generate_series(1, 30) as n"
    )
    assert statements_in_idle_rounds() == few


@pytest.mark.parametrize("hint", ["notification", "counter", "none"])
def test_a_job_is_found_by_any_one_hint(two, rag, sql, monkeypatch, hint):
    if hint != "counter":
        sql("""create or replace function ragsql._rows_inserted() returns bigint return 0""")
    if hint != "none":
        monkeypatch.setattr(worker._Scheduler, "_visit", lambda *_: False)
    scheduler = worker._Scheduler(rag._database, None)
    scheduler.round([])
    sql(PUT, "first", "b")
    sql("select pg_stat_force_next_flush()")
    [heard] = sql("select id::text from ragsql._collection('b')")
    for _ in range(3):
        scheduler.round(list(heard) if hint == "notification" else [])
    assert is_ready(rag, "b")
