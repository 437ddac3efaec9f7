"""After an upgrade that changes terms, search works at once, and a reindex catches up."""

import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from embedding_support import assert_statistics_equal_a_recount, eventually, names
from files import write

import ragsql
from ragsql.ingest.upkeep import reindex

DOCUMENTS = 12
TERMS = """select array(select lexemes::text from ragsql._chunks order by id),
                  array(select (lexemes, length)::text from ragsql._parents order by id)"""


@pytest.fixture
def stored(rag, sql, embedding_server, monkeypatch):
    monkeypatch.setattr(reindex, "BATCH", 3)
    rag.collections.create("default", embedder="openai:m-8")
    for n in range(DOCUMENTS):
        rag.add(f"d{n}", f"The colour of otter {n}.")


@pytest.fixture
def upgraded(stored, sql):
    """A release in which `colour` gives the terms `color` and `hue`."""
    sql("""create or replace function ragsql._unpunctuated(content text) returns text
           return replace(regexp_replace(content, '[[:punct:]]', ' ', 'g'), 'colour', 'color hue');
           create or replace function ragsql._terms_version() returns integer return 1000""")


def found(rag, word):
    return len(rag.search(word, k=100, mode="keyword"))


def is_due(url):
    return any("reindex" in (finding.fix or "") for finding in ragsql.Admin(url).doctor())


def test_a_reindex_gives_the_terms_that_an_ingest_gives(rag, sql, folder, connection):
    long = "\n\n".join(f"Paragraph {n} on camelCase and BUG-{n}. " * 20 for n in range(9))
    write(
        folder, {"a_b.md": f"---\ntags: [red]\n---\n# Top\n\n## Below\n\n{long}", "c.txt": "Dams."}
    )
    rag.ingest(folder)
    sql("select ragsql.put_document('waiting', 'Herons.', title => 'Birds')")
    before, hits = sql(TERMS), rag.search("red camel paragraph")
    sql("""update ragsql._chunks set lexemes = ''; update ragsql._parents set lexemes = '';
           delete from ragsql._postings""")

    assert rag.collections.reindex() == len(before[0][1])
    assert sql(TERMS) == before
    assert rag.search("red camel paragraph") == hits
    assert_statistics_equal_a_recount(connection)


def test_search_works_at_once_and_doctor_says_what_is_due(upgraded, rag, url, cli, connection):
    assert (found(rag, "otter"), found(rag, "color"), is_due(url)) == (DOCUMENTS, 0, True)
    assert cli("collections", "reindex").stderr == f"Reindexed {DOCUMENTS} parents.\n"
    assert (found(rag, "otter"), found(rag, "color"), is_due(url)) == (DOCUMENTS, DOCUMENTS, False)
    assert_statistics_equal_a_recount(connection)


def test_a_reindex_that_is_cut_off_carries_on(upgraded, rag, url, connection):
    def interrupt(done, total):
        if done == 6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rag.collections.reindex(progress=interrupt)
    assert (found(rag, "otter"), found(rag, "hue"), is_due(url)) == (DOCUMENTS, 6, True)

    steps = []
    assert rag.collections.reindex(progress=lambda *step: steps.append(step)) == 6
    assert steps == [(3, 6), (6, 6)]
    assert found(rag, "hue") == DOCUMENTS
    assert_statistics_equal_a_recount(connection)


def test_writes_go_on_between_its_batches(upgraded, rag, sql, connection):
    def meddle(done, total):
        if done == 3:
            rag.documents.delete("d0")
            rag.documents.delete("d9")
            rag.add("d1", "A new colour.")
            totals = "select sum(chunks), sum(length) from ragsql._totals"
            assert sql(totals) == sql("select count(*), sum(length) from ragsql._chunks")
            terms = """select term, sum(chunks) from ragsql._terms
                       group by 1 having sum(chunks) <> 0"""
            recount = "select word, ndoc from ts_stat('select lexemes from ragsql._chunks')"
            assert set(sql(terms)) == set(sql(recount))

    rag.collections.reindex(progress=meddle)
    assert found(rag, "hue") == DOCUMENTS - 2
    assert_statistics_equal_a_recount(connection)


def test_a_parent_whose_deletion_rolls_back_is_not_missed(upgraded, rag, url, connection):
    with psycopg.connect(url) as writer, ThreadPoolExecutor(1) as threads:
        writer.execute("select ragsql.delete_document('d4')")
        run = threads.submit(rag.collections.reindex)
        eventually(lambda: found(rag, "hue") == 4)
        writer.execute("select ragsql.delete_document('d5')")  # It has been left free.
        writer.rollback()
        run.result()
    assert found(rag, "hue") == DOCUMENTS
    assert_statistics_equal_a_recount(connection)


def test_an_idle_worker_reindexes(upgraded, rag, url, postgres, connection):
    rag.grant(role := postgres.role(), access="write")
    stop = threading.Event()
    with ragsql.connect(postgres.as_role(url, role)) as worker, ThreadPoolExecutor(1) as threads:
        run = threads.submit(list, worker.work(stop=stop))
        try:
            eventually(lambda: run.done() or not is_due(url))
        finally:
            stop.set()
        run.result()
    assert names(rag.search("hue 7", mode="keyword"))[0] == "d7"
    assert_statistics_equal_a_recount(connection)


def test_a_reader_may_not_reindex(stored, rag, url, postgres):
    rag.grant(role := postgres.role())
    with (
        ragsql.connect(postgres.as_role(url, role)) as reader,
        pytest.raises(ragsql.Error, match="may not change"),
    ):
        reader.collections.reindex()
