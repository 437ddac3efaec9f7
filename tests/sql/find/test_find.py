"""What a response holds beside the order of its hits, and what a request may ask."""

from datetime import UTC, datetime, timedelta

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ragsql


def test_find_gives_the_rows_of_search(notes, find, sql, rag):
    rows = [row for (row,) in sql("select to_jsonb(s) from ragsql.search('late card') as s")]
    found = find(query="late card")
    assert [{key: hit[key] for key in rows[0]} for hit in found["hits"]] == rows
    assert found["hits"][0].keys() - rows[0].keys() == {
        "dated",
        "highlights",
        "title_highlights",
        "link",
        "snippet_lines",
        "stale",
    }
    counts = {"matches", "facets", "counts_exact"}
    notes = {"corrected", "ingesting", "waiting", "warnings"}
    assert found.keys() == {"hits", "has_more", *notes, *counts}
    assert [hit["uri"] for hit in rag.find("late card")["hits"]] == [row["uri"] for row in rows]


def test_documents_that_hold_every_word_are_counted(notes, rag, find):
    rag.add("apart.md", "# One\n\nA card.\n\n# Two\n\nIt came late.", metadata={"team": None})
    found = find(query="the late cards", mode="keyword", facets=["team", "tags", "format", "x"])
    assert (found["matches"], found["counts_exact"]) == (2, True)
    assert found["facets"] == {
        "team": {"billing": 1},
        "tags": {"billing": 1, "all": 1},
        "format": {"md": 2},
        "x": {},
    }
    assert find(query="card", mode="keyword", filter="$.year == 2023", k=0)["matches"] == 1
    assert find(query="card banana", mode="keyword")["matches"] == 0
    assert find(query="how often is the database saved")["matches"] == 1


def test_without_counts_the_rest_of_the_response_is_the_same(notes, find):
    for request in ({"query": "late card", "k": 2}, {"k": 2}):
        uncounted = dict.fromkeys(["matches", "facets", "counts_exact"])
        assert find(counts=False, facets=["team"], **request) == find(**request) | uncounted


def test_documents_that_no_worker_has_finished_are_counted(notes, rag, sql, find, cli):
    for text in ("Otters hold hands.", "Otters hold paws."):
        for uri in ("one", "other"):
            sql("select ragsql.put_document(%s, %s)", uri, text)
    assert find(query="river animals")["waiting"] == find()["waiting"] == 2
    said = cli("search", "river animals", "--mode", "dense", "--database", rag.url).stderr
    assert "2 documents" in said and "ragsql worker" in said
    rag.drain()
    assert find(query="river animals")["waiting"] == 0


def test_a_vector_alone_is_a_search_in_either_form(notes, sql, find):
    [(vector, embedder)] = sql(
        "select ragsql.embed('dead rows')::real[], embedder from ragsql.collections"
    )
    assert find(embedding={embedder: vector}) == find(embedding=vector)
    assert find(embedding=vector)["hits"][0]["uri"] == "vacuum.md"


def test_only_the_start_of_a_huge_query_is_read(notes, rag):
    rag.add("zh", "北京")
    for filler, read in (("zebra ", 1_600), ("数据", 245)):
        found = [
            rag.find(f"{filler * size} 北京", mode="keyword")["hits"]
            for size in (read, read + 100, 2_000_000)
        ]
        assert [len(hits) for hits in found] == [1, 0, 0]


def test_counting_stops_at_the_cap(rag, sql, find, embedding_server):
    rag.collections.create("default", embedder="openai:m-8")
    sql("""select count(*) from ragsql._add_parents(ragsql._collection('default'), (
               select jsonb_agg(jsonb_build_object(
                   'document_id', d.id, 'position', 1, 'prefix', '', 'content', 'otter',
                   'chunks', '[{"position": 1, "content": "otter"}]'::jsonb))
               from ragsql._collection('default') as c, generate_series(1, 10001) as n,
                    ragsql._put(c, n::text, null, '{}', '', null) as d))""")
    for request in ({}, {"query": "otter", "mode": "keyword"}):
        found = find(k=1, facets=["format"], **request)
        assert (found["matches"], found["counts_exact"]) == (10000, False)
        assert find(k=1, filter='$.uri != "1"', **request)["counts_exact"]

    for n in range(3):
        rag.add(f"late {n}", "Otter, " * (n + 9), metadata={"price": n})
    rag.add("cheaper", "Beaver", metadata={"price": -1})
    hits = find(query="otter", mode="keyword", sort="relevance", k=4)["hits"]
    assert sum(hit["uri"].startswith("late") for hit in hits) == 3
    hits = find(query="otter", mode="keyword", sort={"key": "price"}, k=4)["hits"]
    assert [hit["uri"] for hit in hits] == ["late 0", "late 1", "late 2", "1"]


@pytest.mark.parametrize("mode", ["hybrid", "keyword"])
def test_confidence_tells_a_hit_from_the_nearest_miss(notes, find, uris, mode):
    for query in ("ORD-10042", "wraparound", "when does a refund reach my card"):
        assert find(query=query, mode=mode)["hits"][0]["confidence"] >= 0.5, query
    for query in ("ORD-99999", "invoice ORD-99999", "best recipe for banana bread in the office"):
        assert uris(query=query, mode=mode) != []
        assert uris(query=query, mode=mode, min_confidence=0.5) == [], query


def test_filters_from_sql_and_from_users(notes, uris):
    many = [f"absent-{n}" for n in range(100_000)]
    assert uris(query="card", uris=[*many, "vacuum.md"]) == ["vacuum.md"]
    assert uris(query="card", uris=[]) == []
    for team, wanted in (("people", ["parking.md"]), ('" || true || "', [])):
        assert uris(query="card", filter="$.team == $team", variables={"team": team}) == wanted
    among = {"filter": "$.year == $years[*]", "variables": {"years": [2022, 2025]}}
    assert sorted(uris(query="card", **among)) == ["backups.md", "parking.md"]
    assert uris(query="card", mode="keyword", without=["refunded"]) == ["invoices.md"]
    assert uris(query="card", mode="keyword", without=["paid late", "card your"]) == ["refunds.md"]


def test_boosts_show_in_the_signals(rag, find):
    for uri, days in (("old", 60), ("new", 0), ("odd", None)):
        when = "soon" if days is None else (datetime.now(UTC) - timedelta(days)).isoformat()
        rag.add(uri, f"The {uri} refund policy.", metadata={"at": when, "pinned": uri == "odd"})

    def boosts(*boost):
        hits = find(query="old refund policy", boost=boost)["hits"]
        assert all(hit["score"] == pytest.approx(sum(hit["signals"].values())) for hit in hits)
        return [(hit["uri"], round(hit["signals"]["boost"], 2)) for hit in hits]

    recent = {"recent": "at", "half_life_days": 30, "weight": 40}
    assert boosts(recent) == [("new", 40), ("old", 10), ("odd", 0)]
    assert boosts({"filter": "$.pinned == true", "weight": 50}, recent)[0] == ("odd", 50)


def test_like_finds_other_documents_on_the_subject(notes, rag, uris):
    rag.add("dumps.md", "# Restoring\n\nLoad last night's dump into an empty database.")
    found = uris(like="backups.md")
    assert (found[0], len(found)) == ("dumps.md", 5)


def test_synonyms_work_at_once_and_both_ways(notes, rag, find, uris):
    rag.add("trip.md", "We flew to New York.")
    rag.collections.set_synonyms("default", groups := [["car", "automobile"], ["NYC", "new york"]])
    assert rag.collections.synonyms() == groups
    for query, uri, word in (("cars", "parking.md", "automobile"), ("nyc", "trip.md", "New")):
        found = find(query=query, mode="keyword")
        [hit] = found["hits"]
        assert (hit["uri"], found["matches"], hit["confidence"] > 0.5) == (uri, 1, True)
        assert hit["content"][slice(*hit["highlights"][0])] == word
    rag.collections.set_synonyms("default", [])
    assert uris(query="cars", mode="keyword") == []
    with pytest.raises(ragsql.UsageError, match="list of lists"):
        rag.collections.set_synonyms("default", ["car", "automobile"])


def test_collections_with_different_embedders_are_searched_as_one(
    notes, rag, embedding_server, template
):
    rag.collections.create("wild", embedder="openai:m-64")
    for animal in ("Otters eat fish.", "Herons wade slowly.", "Moles dig tunnels."):
        rag.add(animal[:4], animal, "wild", metadata={"team": "zoo"})
    both = {"collection": ["default", "wild"], "facets": ["team"]}
    for query, first, team in (("otters eat", "Otte", "zoo"), ("dead rows", "vacuum.md", "ops")):
        found = rag.find(query, **both)
        assert (found["hits"][0]["uri"], found["facets"]) == (first, {"team": {team: 1}})
        assert [hit["rank"] for hit in found["hits"]] == list(range(1, 9))
    assert rag.find(**both)["matches"] == 8


def test_highlights_are_offsets_in_characters(rag, find):
    rag.add("a.txt", "😀 <b>Cafés</b> use max_wal_size; 北京大学 runs a café.")
    [hit] = find(query="cafe max_wal_size 北京 running")["hits"]
    marked = [hit["content"][start:end] for start, end in hit["highlights"]]
    assert marked == ["Cafés", "max_wal_size", "北京", "runs", "café"]


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"limit": 3}, "limit"),
        ({"k": 1001}, "k can't be 1001"),
        ({"k": "3"}, "k can't be"),
        ({"offset": -1}, "offset"),
        ({"query": 3}, "query"),
        ({"collection": []}, "collection"),
        ({"mode": "fuzzy"}, "mode"),
        ({"filter": "team = 1"}, "filter is not a jsonpath"),
        ({"filter": "$.team == $t"}, "variables has no value"),
        ({"filter": f'$.uri like_regex "{"a" * 200_000}"'}, "over 200000 characters"),
        ({"uris": [True]}, "uris"),
        ({"without": "card"}, "without"),
        ({"facets": list("abcdefghijklmnopqrstu")}, "facets"),
        ({"boost": [{"recent": "at", "weight": 1}]}, "boost"),
        ({"boost": [{"filter": "$.", "weight": 1}]}, "the filter of a boost"),
        ({"like": "absent"}, "like names no document"),
        ({"query": "a", "embedding": [1, 2]}, "dimensions"),
        ({"embedding": {"typo": [1, 2]}}, "no vector for this collection"),
        ({"query": "a", "embedding": ["a"]}, "embedding"),
    ],
)
def test_a_bad_request_names_its_key_and_the_fix(rag, find, request_, message):
    rag.collections.create("default")
    with pytest.raises(psycopg.errors.InvalidParameterValue, match=message) as error:
        find(**request_)
    assert error.value.diag.message_hint


def test_no_request_gives_an_unexplained_error(notes, rag, sql):
    keys = [key for (key,) in sql("select jsonb_object_keys(ragsql._request_keys())")]
    plain = st.sampled_from([None, True, 0, 0.5, 3, 1e30, "", "card", "year", "$.a > 1", "\0'%s"])
    inner = st.sampled_from(["key", "filter", "weight", "recent", "role", "content"])
    values = st.recursive(plain, lambda v: st.lists(v, max_size=2) | st.dictionaries(inner, v))

    @given(
        st.sampled_from([None, "card"]), st.dictionaries(st.sampled_from(keys), values, max_size=2)
    )
    @settings(max_examples=300)
    def check(query, request):
        try:
            assert rag.find(**{"query": query} | request)["waiting"] == 0
        except ragsql.Error as error:
            assert isinstance(error, ragsql.UsageError) or "collection" in request

    check()
