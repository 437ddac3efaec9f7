"""A collection's row has what is known of its embedder, through every change to either."""

import psycopg
import pytest

from ragsql.settings import DEFAULT_EMBEDDER


@pytest.fixture
def facts(sql):
    query = (
        "select ragsql._dense_weight(c), background, has_dictionary from ragsql._collection(%s) c"
    )
    return lambda name: sql(query, name)[0]


def test_the_figures_of_an_english_embedder_hold_only_for_english(sql, facts):
    sql("select ragsql.create_collection('en')")
    sql("select ragsql.create_collection('de', language => 'german')")
    sql("select ragsql.create_collection('own', language => 'german', dense_weight => 0.9)")
    assert facts("en") == (0.5, 0, True)
    assert facts("de") == (0.15, None, False)
    assert facts("own") == (0.9, None, False)


def test_the_dictionary_comes_and_goes_with_the_weights(rag, facts):
    rag.collections.create("default")
    rag.collections.drop_weights()
    assert facts("default") == (0.5, 0, False)
    rag.collections.load_weights()
    assert facts("default") == (0.5, 0, True)


def test_a_vocabulary_with_few_whole_words_is_no_dictionary(sql, facts):
    sql("delete from ragsql._model_pieces where hashtext(piece) % 3 <> 0")
    sql("select ragsql._measure_vocabulary(m) from ragsql._models as m")
    sql("select ragsql.create_collection('few')")
    assert facts("few") == (0.5, 0, False)


def test_a_new_embedder_brings_its_own_figures(rag, sql, facts, embedding_server, template):
    rag.collections.create("de", language="german")
    rag.collections.reembed("de", "ollama:mock-8")
    assert facts("de") == (0.5, None, False)
    rag.collections.reembed("de", DEFAULT_EMBEDDER)
    assert facts("de") == (0.15, None, False)


def test_sql_need_not_name_the_dimensions_of_a_known_embedder(rag, sql, embedding_server):
    create = "select ragsql.create_collection('second', 'ollama:mock-8')"
    with pytest.raises(psycopg.Error, match="size of the vectors"):
        sql(create)
    rag.collections.create("first", embedder="ollama:mock-8")
    sql(create)
    assert rag.collections.show("second")["dimensions"] == 8
