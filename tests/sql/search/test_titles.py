"""A match in the title outranks a passing mention."""

import json

import pytest
from embedding_support import assert_statistics_equal_a_recount
from hypothesis import given, settings
from hypothesis import strategies as st

MODES = ("keyword", "hybrid")
FILLER = ("amber", "birch", "cedar", "dune", "ember", "fjord", "grove", "heath", "inlet", "kelp")
QUERIES = ("invoice", "laser printers", "VPN", "X-200", "blue wireless mouse", "café")


def first(rag, query, collection="default", **options):
    found = {mode: rag.search(query, collection, 1, mode=mode, **options) for mode in MODES}
    return {hit.uri for [hit] in found.values()}


def words(most):
    return st.lists(st.sampled_from(FILLER), max_size=most).map(" ".join)


def test_a_title_that_holds_the_query_comes_first_before_a_worker_and_after(
    rag, sql, embedding_server
):
    rag.collections.create("default", embedder="openai:m-8")

    @settings(max_examples=12)
    @given(
        query=st.sampled_from(QUERIES),
        title=st.tuples(words(3), words(3)),
        body=st.tuples(words(12), st.integers(1, 40)),
        mentions=st.lists(st.tuples(words(20), st.integers(1, 4)), min_size=1, max_size=5),
    )
    def check(query, title, body, mentions):
        put = "select ragsql.put_document(%s, %s, title => %s)"
        for n, (text, times) in enumerate(mentions):
            sql(put, f"mention {n}", f"{query} and {text}. " * times, FILLER[n])
        sql(put, "titled", f"{body[0]}. " * body[1], f" {query} ".join(title).strip())
        assert first(rag, query) == {"titled"}
        rag.drain()
        assert first(rag, query) == {"titled"}
        sql("select ragsql.delete_document(uri) from ragsql.documents")

    check()


def test_it_is_found_among_more_mentions_than_a_search_scores(rag, sql, connection):
    sql("""select ragsql.create_collection('default');
           select ragsql.put_document(n::text, 'Please pay invoice ' || n, title => 'Note ' || n)
           from generate_series(1, 150) as n""")
    long = "The lamp hangs from a brass chain, and gives a warm light in the evening. " * 9
    sql("select ragsql.put_document('titled', %s, title => 'Copy of the March invoice')", long)
    assert first(rag, "invoice") == first(rag, "invoi", options={"prefix": True}) == {"titled"}
    rag.drain()
    assert first(rag, "invoice") == {"titled"}
    assert_statistics_equal_a_recount(connection)


def test_one_word_of_two_counts_for_more_in_the_title(rag):
    rag.add("titled", "Twenty pages a minute, on both sides of the sheet.", title="Office printer")
    rag.add("mention", "It fits beside any printer.", title="Desk")
    rag.add("other", "A cheap one.", title="Lamp")
    for mode in MODES:
        uris = [hit.uri for hit in rag.search("cheap printer", mode=mode)]
        assert uris.index("titled") < uris.index("mention")


def test_only_a_documents_first_parent_is_lifted(rag):
    sections = "".join(f"## Part {n}\n\nWords about otters.\n\n" for n in range(4))
    rag.add("long.md", sections, title="Our invoice rules")
    rag.add("about.md", "An invoice is due in a month. Each invoice has a number.", title="Money")
    hits = rag.search("invoice")
    assert [(hit.uri, hit.heading) for hit in hits[:2]] == [
        ("long.md", "Part 0"),
        ("about.md", None),
    ]
    assert [hit.signals.get("title") for hit in hits] == [2, None, None, None, None]


def test_a_quoted_phrase_may_be_in_the_title(rag, sql):
    rag.add("titled", "Twenty pages a minute.", title="Laser printer for C++ fans")
    rag.add("apart", "A printer with no laser, for C fans.")
    sql("select ragsql.put_document('new', 'It is quiet.', title => 'C++ laser printer, 100%')")
    for query in ('"laser printer"', '"C++"'):
        assert {hit.uri for hit in rag.search(query)} == {"titled", "new"}
    assert [hit.uri for hit in rag.search("fans", options={"without": ["laser printer"]})] == [
        "apart"
    ]


def test_a_new_title_counts_at_once(rag, sql):
    rag.add("mention", "Pay the invoice.")
    for title in (None, "Lamp", "Old invoice"):
        sql("select ragsql.put_document('titled', 'Brass, with a chain.', title => %s)", title)
    assert first(rag, "invoice") == {"titled"}
    assert rag.search("lamp", mode="keyword") == []


def test_a_reindex_marks_the_titles_that_an_older_release_stored(rag, sql):
    rag.add("mention", "Invoice. Pay the invoice.")
    rag.add("titled", "Brass, with a chain and a shade of green glass.", title="Old invoice")
    hits = rag.search("invoice")
    for table in ("parents", "chunks"):
        sql(f"update ragsql._{table} set lexemes = setweight(lexemes, 'D')")
    assert rag.search("invoice", mode="keyword")[0].uri == "mention"
    rag.collections.reindex("default")
    assert rag.search("invoice") == hits


@pytest.mark.parametrize(
    ("query", "title", "marked"),
    [
        ("printers", "🖨 Laser Printer, for printing", ["Printer"]),
        ("cafe wifi", "Wi-Fi at the Café", ["Wi-Fi", "Café"]),
        ("chain", "Lamp", []),
        ("chain", None, []),
        (None, "Lamp", []),
    ],
)
def test_a_title_has_highlights_of_its_own(rag, sql, query, title, marked):
    rag.add("a", "Brass, with a chain.", title=title)
    [(found,)] = sql("select ragsql.find(%s)", json.dumps({"query": query}))
    [hit] = found["hits"]
    assert [title[start:end] for start, end in hit["title_highlights"]] == marked
    assert hit["highlights"] == [[14, 19]] * (query == "chain")
