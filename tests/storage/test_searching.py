"""The client guesses that a search needs one statement, and a wrong guess changes no hit."""

import pytest

import ragsql
from ragsql.database.cursors import Cursor


@pytest.fixture
def warm(rag):
    rag.add("refunds", "Refunds take 30 days.")
    rag.add("otters", "Otters hold hands.")
    rag.search("animals")
    return rag


def test_a_client_that_knows_the_embedder_sends_one_statement_a_search(warm, monkeypatch):
    warm.search("refunds", mode="keyword")  # It needs no vector, and the embedder stays known.
    sent, rows = [], Cursor.rows
    monkeypatch.setattr(Cursor, "rows", lambda *given: sent.append(given[1]) or rows(*given))
    assert warm.search("money back")[0].uri == "refunds"
    assert warm.search("money back", where="team = 'none'") == []
    assert len(sent) == 2


def test_a_misspelt_query_is_embedded_as_it_is_corrected(warm):
    assert warm.search("refnuds") == warm.search("refunds")


def test_a_change_of_embedder_by_another_client_is_seen(warm, url, embedding_server):
    with ragsql.connect(url) as other:
        other.collections.reembed("default", "openai:m-8")
        hits = other.search("otters")
    assert hits[0].dense_score is not None and warm.search("otters") == hits


def test_a_chunk_reads_as_it_was_cut_whether_or_not_its_parent_holds_it(rag, folder, sql):
    rows = "".join(f"| Größe {n} 🦦 | {n * 7} |\n" for n in range(150))
    (folder / "sizes.md").write_text(f"{'Süße Otter schwimmen. ' * 60}\n\n| A | B |\n|-|-|\n{rows}")
    rag.ingest(folder)
    chunks = [text for (text,) in sql("select content from ragsql.chunks order by position")]
    tables = [text for text in chunks if "Größe" in text]
    assert all("| A | B |" in text and text.endswith("|") for text in tables)
    assert sum(text.count("Größe") for text in tables) == 150
    assert sum(text.count("Süße Otter schwimmen.") for text in chunks) == 60
    [(own,)] = sql("select count(own_text) from ragsql._chunks")
    assert 0 < own < len(tables)
