"""Each document is stemmed in its own language, and a query finds it in any of them."""

import pytest
from psycopg.types.json import Jsonb

NOTES = {
    "houses": ("en", "The houses stand by the river, and the news is good."),
    "war": ("en", "A man may die in a war. It was a new war."),
    "häuser": ("de", "Die Häuser stehen am Fluss. Die Miete war hoch, und man zahlte sie."),
    "band": ("de", "Wir hörten the Rolling Stones, und das Konzert war new für uns."),
    "книги": ("ru", "Мы читали интересные книги в библиотеке."),
    "untold": (None, "Running shoes"),
}


@pytest.fixture
def store(rag, sql):
    """Gives documents their languages as a reindex does, whatever a detector would say."""

    def run(notes, collection="default", **settings):
        rag.collections.create(collection, **settings)
        for uri, (language, text) in notes.items():
            rag.add(uri, text, collection)
            sql("update ragsql._documents set language = %s where uri = %s", language, uri)
        sql("select ragsql._renew_terms(c, array(select id from ragsql._parents))"
            " from ragsql._collection(%s) as c", collection)  # fmt: skip
        sql("select ragsql._rebuild_keyword_index(ragsql._collection(%s))", collection)

    return run


@pytest.fixture
def find(sql):
    def run(query, **request):
        request = {"query": query, "mode": "keyword", **request}
        return sql("select ragsql.find(%s)", Jsonb(request))[0][0]

    return run


def marked(found):
    return {h["uri"]: [h["content"][a:b] for a, b in h["highlights"]] for h in found["hits"]}


def test_a_note_is_found_by_other_forms_of_its_words(store, find):
    store(NOTES)
    for query, expected in {
        "Haus": {"häuser": ["Häuser"]},
        "house": {"houses": ["houses"]},
        "книга": {"книги": ["книги"]},
        "run": {"untold": ["Running"]},
        "Konzerte Mieten": {"band": ["Konzert"], "häuser": ["Miete"]},
    }.items():
        assert marked(find(query)) == expected


def test_one_languages_stop_word_does_not_wreck_a_query_in_another(store, find):
    store(NOTES)
    for query, expected in {
        "Was war die Miete?": {"häuser": ["Miete"]},
        "the river": {"houses": ["river"]},
        "war": {"war": ["war", "war"]},
        "man of war": {"war": ["man", "war", "war"]},
    }.items():
        found = find(query)
        assert (marked(found), found["matches"]) == (expected, 1)


def test_a_foreign_stem_finds_nothing_in_the_collections_own_language(store, find):
    store(NOTES)  # In German, "news" is a form of "new".
    assert "war" not in marked(find("news"))


def test_a_word_counts_once_in_however_many_languages(store, find):
    store({code: (code, "Panthers") for code in ("en", "de", "fr", "nl")})
    hits = find("Panthers", mode="hybrid")["hits"]
    assert [hit["signals"]["coverage"] for hit in hits] == [pytest.approx(0.2)] * 4


def test_phrases_without_prefixes_synonyms_and_corrections_follow(store, find, rag):
    store(NOTES)
    assert [*marked(find('"die Häuser stehen"'))] == ["häuser"]
    assert {*marked(find('"war" Miete Konzert river'))} == {"häuser", "band"}
    assert [*marked(find("Fluss river", without=["Haus"]))] == ["houses"]
    assert [*marked(find("Häuse", prefix=True))] == ["häuser"]
    assert [*marked(find("библиот", prefix=True))] == ["книги"]
    assert find("Konzret", typos=True)["corrected"] == "Konzert"
    assert find("библиотке", typos=True)["corrected"] == "библиотеке"
    rag.collections.set_synonyms("default", [["Wohnung", "Haus"]])
    assert [*marked(find("Wohnungen"))] == ["häuser"]
    assert rag.matching_words("Haus", "Die Häuser") == ["Häuser"]


def test_an_english_question_loses_its_stop_words_among_german_notes(store, find):
    store({uri: NOTES[uri] for uri in ("häuser", "band")})
    assert [*marked(find("what is the Miete"))] == ["häuser"]


@pytest.mark.parametrize(
    ("language", "stemmed"),
    [("german", {"Haus", "house"}), ("french", {"Haus", "house"}), ("simple", set())],
)
def test_a_named_language_is_for_untold_documents_and_simple_is_for_all(
    store, find, language, stemmed
):
    store(NOTES, language=language)
    assert {query for query in ("Haus", "house", "run") if find(query)["hits"]} == stemmed


def test_a_document_keeps_its_stems_until_its_text_or_its_language_changes(store, find, sql):
    store(NOTES)
    sql("select ragsql.put_document('häuser', %s, metadata => '{\"a\": 1}')", NOTES["häuser"][1])
    assert [*marked(find("Haus"))] == ["häuser"]
    put = """select id is not null from ragsql._put(ragsql._collection('default'), 'x', null, '{}',
                                                   'Text', digest => 'a', language => %s)"""
    assert [sql(put, code) for code in ("de", "de", "nl")] == [[(True,)], [(False,)], [(True,)]]
