"""A large first ingest builds its graph at the end, and none leaves a collection without one."""

import pytest
from embedding_support import assert_statistics_equal_a_recount
from files import write

from ragsql.ingest.syncing import stores

HAS_GRAPH = "select ragsql._vector_index((ragsql._collection('new')).vectors) is not null"


@pytest.fixture
def files(rag, folder, embedding_server, monkeypatch):
    monkeypatch.setattr(stores, "BULK_BYTES", 1)
    rag.collections.create("new", embedder="openai:m-8")
    return write(folder, {f"{n}.md": f"Otter {n} swims." for n in range(5)})


@pytest.fixture
def has_graph(connection):
    return lambda: connection.execute(HAS_GRAPH).fetchone()[0]


@pytest.fixture
def cut_off(rag, files, has_graph):
    def stop(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rag.ingest(files, "new", progress=stop)
    assert not has_graph()


@pytest.mark.parametrize("is_empty", [True, False])
def test_only_an_empty_collection_waits_for_its_graph(rag, files, has_graph, connection, is_empty):
    if not is_empty:
        rag.add("old", "Herons wade.", "new")
    during = set()
    rag.ingest(files, "new", progress=lambda *_: during.add(has_graph()))
    assert during == {not is_empty} and has_graph()
    assert rag.search("otter 3", "new")[0].content == "Otter 3 swims."
    assert_statistics_equal_a_recount(connection, "new")


def test_search_works_after_a_cut_and_the_next_ingest_builds_the_graph(
    rag, files, cut_off, has_graph
):
    rag.add("old", "Herons wade.", "new")
    assert rag.search("herons", "new", mode="dense")[0].uri == "old"
    assert rag.ingest(files, "new").added == 5 and has_graph()


def test_a_worker_builds_the_graph_once_the_run_has_gone_quiet(rag, files, has_graph, sql):
    rag.ingest(files, "new")
    sql("drop index ragsql._vectors_2_1_hnsw")
    rag.drain("new")
    assert not has_graph()
    sql("update ragsql._documents set updated_at = now() - interval '6 minutes'")
    rag.drain("new")
    assert has_graph()


def test_an_open_reader_keeps_the_graph_and_does_not_stop_the_ingest(rag, files, connection):
    with connection.transaction():
        connection.execute("select from ragsql.chunks")
        assert rag.ingest(files, "new").added == 5
