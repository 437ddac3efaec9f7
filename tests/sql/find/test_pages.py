"""One list of hits, whatever part of it is asked for."""

import random

import pytest

import ragsql

WORDS = "otter river stone fish bank reed heron mud pool weir mill lock eel pike".split()  # noqa: SIM905


@pytest.fixture
def many(rag, sql, connection, embedding_server):
    """1,100 short documents about otters, in seven teams."""
    rag.collections.create("default", embedder="openai:m-32")
    choice = random.Random(0)
    with connection.transaction():
        for n in range(1100):
            sql(
                "select ragsql.put_document(%s, %s, metadata => jsonb_build_object('team', %s))",
                *(f"{n}.txt", f"otter {' '.join(choice.choices(WORDS, k=8))} w{n}", n % 7),
            )
    rag.drain()


def test_pages_laid_end_to_end_are_one_list(many, rag):
    for request in (
        {},
        {"mode": "keyword"},
        {"mode": "dense"},
        {"distinct": "document"},
        {"boost": [{"filter": "$.team == 3", "weight": 0.5}]},
    ):
        whole = rag.find("otter by the mill", k=1000, **request)
        ids, scores = ([hit[key] for hit in whole["hits"]] for key in ("parent_id", "score"))
        assert (len(set(ids)), whole["has_more"]) == (1000, True), request
        assert scores == pytest.approx(sorted(scores, reverse=True))
        for offset, k in ((0, 1), (0, 10), (10, 10), (45, 10), (190, 25), (990, 20)):
            page = rag.find("otter by the mill", k=k, offset=offset, **request)
            assert page["hits"] == whole["hits"][offset : offset + k]
            assert (page["has_more"], page["matches"]) == (True, whole["matches"])

    found = rag.search("otter by the mill", k=5, options={"offset": 60})
    paged = rag.find("otter by the mill", k=5, offset=60)["hits"]
    assert [(h.rank, h.uri) for h in found] == [(h["rank"], h["uri"]) for h in paged]
    assert all(hit.score == pytest.approx(sum(hit.signals.values())) for hit in found)

    teams = rag.find("otter", distinct="team")
    assert sorted(hit["metadata"]["team"] for hit in teams["hits"]) == list(range(7))
    assert not teams["has_more"]


def test_the_page_after_the_longest_list_names_the_limit(many, rag):
    for query in ("otter", None):
        assert rag.find(query, offset=990)["has_more"]
        with pytest.raises(ragsql.UsageError, match="ends at 1000"):
            rag.find(query, offset=1000)
        fewer = {"uris": [f"{n}.txt" for n in range(1000)]}
        assert not rag.find(query, offset=990, **fewer)["has_more"]
        assert rag.find(query, offset=1000, **fewer)["hits"] == []


def test_a_large_boost_lifts_a_match_from_any_depth(many, rag):
    whole = [hit["uri"] for hit in rag.find("otter by the mill", k=1000)["hits"]]
    for uri in (whole[25], whole[300], whole[999]):
        for weight, test in ((1000, "=="), (-1000, "!=")):
            boost = [{"filter": f'$.uri {test} "{uri}"', "weight": weight}]
            first, *others = rag.find("otter by the mill", boost=boost)["hits"]
            assert (first["uri"], [hit["uri"] for hit in others]) == (uri, whole[:9])
            assert first["score"] == pytest.approx(sum(first["signals"].values()))


@pytest.mark.parametrize("mode", ["hybrid", "keyword"])
def test_a_large_boost_is_not_lost_among_many_small_ones(many, rag, mode):
    last = rag.find("otter by the mill", offset=999, mode=mode)["hits"][0]["uri"]
    boost = [
        {"filter": "$.team > 1", "weight": 5},
        {"filter": f'$.uri == "{last}"', "weight": 1000},
    ]
    assert rag.find("otter by the mill", boost=boost, mode=mode)["hits"][0]["uri"] == last


def test_a_large_boost_for_recent_documents_finds_the_newest_matches(many, rag, sql):
    sql("""select ragsql.put_document(uri, content, metadata => jsonb_build_object(
               'at', current_date - split_part(uri, '.', 1)::integer)) from ragsql.documents""")
    boost = [{"recent": "at", "half_life_days": 100, "weight": 1000}]
    hits = rag.find("otter by the mill", boost=boost, k=5)["hits"]
    assert [hit["uri"] for hit in hits] == [f"{n}.txt" for n in range(5)]


def test_one_long_document_leaves_room_for_others(rag, uris, embedding_server):
    rag.collections.create("default", embedder="openai:m-32")
    rag.add("long.md", "\n\n".join(f"# Part {n}\n\nOtter otter otter {n}." for n in range(400)))
    for n in range(3):
        rag.add(f"{n}.md", f"An otter was seen on day {n}, among many other animals of the river.")
    assert set(uris(query="otter", mode="keyword")) == {"long.md"}
    varied = uris(query="otter", mode="keyword", distinct="document")
    assert (varied[0], sorted(varied[1:])) == ("long.md", ["0.md", "1.md", "2.md"])


@pytest.mark.parametrize("copies", [12, 70])
def test_copies_come_after_confident_hits_and_before_doubtful_ones(rag, copies):
    for n in range(copies):
        rag.add(f"copy{n}.md", "# Refunds\n\nA refund is paid to your card within 30 days.")
    rag.add("other.md", "# Gift cards\n\nA gift card's refund is paid as store credit.")
    rag.add("parking.md", "# Parking\n\nLeave your car behind the office.")
    found = [hit.uri[:4] for hit in rag.search("how is a refund paid", k=100)]
    assert sorted(found[:2]) == ["copy", "othe"]
    assert found[2:] == ["copy"] * (copies - 1) + ["park"]


def test_without_a_query_documents_are_listed_in_a_stable_order(notes, find, uris):
    assert uris() == ["parking.md", "backups.md", "vacuum.md", "invoices.md", "refunds.md"]
    by_year = {"key": "year", "descending": True}
    assert uris(sort=by_year, offset=1, k=2) == ["invoices.md", "vacuum.md"]
    assert uris(sort={"key": "year"}, distinct="team") == ["parking.md", "refunds.md", "vacuum.md"]
    assert uris(without=["cards"], metadata={"year": 2024}) == ["vacuum.md"]
    found = find(query=" ", filter="$.year >= 2024", facets=["team"], k=2)
    assert (found["matches"], found["has_more"]) == (3, True)
    assert found["facets"] == {"team": {"ops": 2, "billing": 1}}
    assert found["hits"][0]["content"].startswith("# Backups")


def test_a_sort_orders_the_documents_that_match_a_query(many, rag):
    request = {"query": "heron pike", "mode": "keyword", "sort": {"key": "team"}, "k": 100}
    pages = [rag.find(**request, offset=offset) for offset in (0, 100, 200)]
    hits = [hit for page in pages for hit in page["hits"]]
    texts = {f"{n}.txt": (n % 7, rag.documents.text(f"{n}.txt").split()) for n in range(1100)}
    matching = [
        (team, uri) for uri, (team, words) in texts.items() if {"heron", "pike"} <= {*words}
    ]

    assert [(hit["metadata"]["team"], hit["uri"]) for hit in hits] == sorted(matching)
    assert [hit["rank"] for hit in hits] == [*range(1, pages[0]["matches"] + 1)]
    assert [page["has_more"] for page in pages] == [len(hits) > end for end in (100, 200, 300)]
    assert all(hit["highlights"] for hit in hits)


def test_a_sorted_document_shows_its_best_hit(rag, find):
    filler = "Nothing much is said here. " * 60
    for year in (2023, 2025, 2024):
        text = f"# Start\n\n{filler}\n\n# Toner\n\nThe printer needs toner. {filler}"
        rag.add(f"{year}.md", f"{text} {year}", metadata={"year": year})
    found = find(query="printer", sort={"key": "year", "descending": True})
    assert [(hit["uri"], hit["heading"]) for hit in found["hits"]] == [
        (f"{year}.md", "Toner") for year in (2025, 2024, 2023)
    ]
