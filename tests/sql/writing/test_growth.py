"""What a write stores and costs follows its size, and the live data."""

import json
import random
import threading

import pytest
from embedding_support import assert_statistics_equal_a_recount, eventually

import ragsql
from ragsql.ingest.upkeep import worker

ROWS = """select (select count(*) from ragsql._jobs), (select count(*) from ragsql._totals),
                 (select sum(size) from ragsql._postings), (select count(*) from ragsql._terms)"""


@pytest.fixture
def mocked(rag, embedding_server):
    rag.collections.create("default", embedder="openai:m-8")


@pytest.fixture
def calls(postgres, url, connection):
    """How often a statement calls a function."""
    with postgres.superuser(url) as counting:
        counting.execute("set track_functions = 'all'")

        def count(function, statement, *params):
            with counting.transaction(force_rollback=True):
                query = "select coalesce(pg_stat_get_xact_function_calls(%s::regproc), 0)"
                [before] = counting.execute(query, [function]).fetchone()
                counting.execute(statement, params)
                return counting.execute(query, [function]).fetchone()[0] - before

        yield count


def test_putting_again_and_again_with_no_worker_leaves_little_behind(mocked, sql, connection):
    def put_all(version):
        for n in range(50):
            sql("select ragsql.put_document(%s, %s)", str(n), f"Otter w{n} in state v{version}.")

    put_all(0)
    [(_, _, postings, terms)] = sql(ROWS)
    for version in range(1, 28):
        put_all(version)
    [(jobs, totals, postings_now, terms_now)] = sql(ROWS)
    assert jobs == 50
    assert totals < 300
    assert postings_now < 3 * postings
    assert terms_now < 4 * terms
    assert_statistics_equal_a_recount(connection)

    sql("select ragsql.delete_document(uri) from ragsql.documents")
    assert sql("select count(*) from ragsql._jobs") == [(0,)]


def test_metadata_is_read_once_however_many_parents_there_are(mocked, connection):
    def buffers(words, size):
        metadata = json.dumps({"noise": random.Random(0).randbytes(size).hex()})
        put = """explain (analyze, buffers, format json)
                 select ragsql.put_document('a', %s, metadata => %s)"""
        with connection.transaction(force_rollback=True):
            [[plan]] = connection.execute(put, ["otter " * words, metadata]).fetchone()
        return plan["Plan"]["Shared Hit Blocks"]

    buffers(1, 1)
    assert buffers(50_000, 240_000) < 1.5 * (buffers(50_000, 1) + buffers(1, 240_000))


def test_a_phrase_is_tested_once_however_often_it_is_quoted(mocked, sql, calls):
    sql("select ragsql.put_document(n::text, 'Ä otter b.') from generate_series(1, 500) as n")
    search = "select * from ragsql.keyword_search(%s, k => 500)"
    assert len(sql(search, '"otter" ' * 100)) == 500
    once, often = (calls("ragsql._unaccented", search, '"otter" ' * n) for n in (1, 100))
    assert once >= 500 and often < 3 * once


def test_a_worker_keeps_every_digit_of_the_metadata(mocked, rag, sql):
    metadata = '{"p": 19.90, "id": 12345678901234567890.123456789, "in": [{"x": 0.10}]}'
    sql(
        "select ragsql.put_document('a', %s, metadata => %s)",
        "---\nteam: ops\n---\nText.",
        metadata,
    )
    assert rag.drain().updated == 1
    assert sql("select (metadata - 'team')::text, metadata ->> 'team' from ragsql.documents") == [
        (metadata, "ops")
    ]
    assert rag.search("text", where="id = 12345678901234567890.123456789")


def test_a_title_past_the_limit_is_refused(mocked, rag, sql):
    with pytest.raises(ragsql.UsageError, match="title is over 1 MB"):
        rag.add("a", "Text.", title="x" * 1_000_001)
    with pytest.raises(Exception, match="title is over 1 MB"):
        sql("select ragsql.put_document('a', 'Text.', title => repeat('x', 1000001))")
    assert sql("table ragsql.documents") == []


def test_a_condition_may_have_ten_thousand_values(mocked, rag):
    for n in (5, 9999, 10_000):
        rag.add(str(n), "Otters.", metadata={"n": n})
    values = range(10_000)
    for where, found in (
        (f"n in ({', '.join(map(str, values))})", {"5", "9999"}),
        (f"n not in ({', '.join(map(str, values))})", {"10000"}),
        (" or ".join(f"n = {n}" for n in values), {"5", "9999"}),
    ):
        assert {hit.uri for hit in rag.search("otters", where=where)} == found
    with pytest.raises(ragsql.UsageError, match="Put brackets"):
        rag.search("otters", filter=" || ".join(f"$.n == {n}" for n in values))
    with pytest.raises(ragsql.UsageError, match="limit of 1,000,000"):
        rag.search("otters", where=f"n in ({'1, ' * 400_000} 1)")


@pytest.mark.parametrize("is_running", [False, True], ids=["once", "running"])
def test_a_worker_clears_away_a_deleted_documents_words(is_running, mocked, rag, sql, monkeypatch):
    monkeypatch.setattr(worker, "VISIT_SECONDS", 0.1)
    for n in range(30):  # So that one is too few to be worth a compaction.
        rag.add(str(n), f"Otters number {n}.")
    rag.add("x", "Otters of Zanzibar.")
    sql("select ragsql.delete_document('x')")
    left = "select term from ragsql._terms union all select term from ragsql._postings"
    assert ("zanzibar",) in sql(left)
    if is_running:
        stop = threading.Event()
        (thread := threading.Thread(target=lambda: list(rag.work(stop=stop)))).start()
        try:
            eventually(lambda: ("zanzibar",) not in sql(left))
        finally:
            stop.set()
            thread.join()
    else:
        rag.drain()
    assert ("zanzibar",) not in sql(left)
    assert len(rag.search("otters", k=50, mode="keyword")) == 30
