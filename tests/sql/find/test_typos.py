"""Typing errors are corrected, and all else is searched as it was typed."""

import pytest


@pytest.fixture
def more(rag, notes):
    rag.add("freezing.md", "Freezing marks old rows, and Dunmore tunes it. The café has a kettle.")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("vaccum frezing wraparond", "vacuum freezing wraparound"),
        ("databse dumepd ngihtly", "database dumped nightly"),
        ("Invoicse, please?", "Invoices, please?"),
        ("AUTOMOBLE", "AUTOMOBILE"),
        ("what did Dunmroe tune", "what did Dunmore tune"),
    ],
)
def test_an_error_gives_the_hits_of_the_clean_query(more, find, rag, typed, meant):
    clean = find(query=meant)
    assert clean["corrected"] is None
    assert find(query=typed) == clean | {"corrected": meant}
    assert rag.find(typed) == rag.find(meant) | {"corrected": meant}
    assert rag.search(typed) == rag.search(meant)


@pytest.mark.parametrize(
    "query",
    [
        "ORD-10043",
        '"vaccum frees"',
        "vaccum_cost",
        "docs/vaccum.md",
        "barking",  # A real word, one letter from "parking".
        "the VACUM standard",
        "ask Mr Nightle",
        "zzyzzx",
    ],
)
def test_what_is_no_error_is_left_alone(more, find, query):
    assert find(query=query)["corrected"] is None


def test_only_hybrid_search_corrects_unless_it_is_told(more, find, sql):
    assert find(query="vaccum", typos=False)["corrected"] is None
    assert find(query="vaccum", mode="keyword")["hits"] == []
    assert find(query="vaccum", mode="keyword", typos=True)["corrected"] == "vacuum"
    best = "select chunk_id from ragsql.hybrid_search(%s, k => 1)"
    assert sql(best, "wraparond") == sql(best, "wraparound")


def test_a_correction_comes_only_from_documents_that_pass_the_filter(more, find):
    assert find(query="wraparond", metadata={"team": "ops"})["corrected"] == "wraparound"
    assert find(query="wraparond", metadata={"team": "billing"})["corrected"] is None


def test_a_word_that_one_of_several_collections_has_stays(more, find, rag):
    rag.add("brand", "Vaccum is our brand.", "brands")
    assert find(query="vaccum", collection=["default", "brands"])["corrected"] is None


def test_with_no_dictionary_a_query_that_has_a_confident_hit_stays(rag, find):
    rag.collections.create("de", language="german")
    rag.add("a", "Die Rechnung wird am Monatsende bezahlt.", "de")
    rag.add("b", "Der Urlaub muss vorher beantragt werden.", "de")
    rag.add("c", "Das Parkhaus schließt um Mitternacht.", "de")
    for search in (lambda query, **request: find(query=query, **request), rag.find):
        assert search("Urluab", collection="de")["corrected"] == "Urlaub"
        assert search("Rechnung Monatsende bezahlt Urluab", collection="de")["corrected"] is None


@pytest.mark.parametrize(
    ("written", "typed"),
    [
        ("The course on microeconomics starts in May.", "macroeconomics"),
        ("Afferent neurons carry signals.", "efferent neurons"),
        ("Absorption of gas by charcoal.", "adsorption of gas"),
        (
            "The course on microeconomics starts in May.",
            "when does the macroeconomics course start",
        ),
        ("Dwyer signed the lease.", "ODwyer"),
    ],
)
def test_a_real_word_stays_while_it_has_a_good_hit(notes, rag, find, written, typed):
    rag.add("near", written)
    found = find(query=typed)
    assert (found["corrected"], found["hits"][0]["uri"]) == (None, "near")
