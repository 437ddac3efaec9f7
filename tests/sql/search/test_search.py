"""What a search finds, and in which order."""

import json
import math
import random
import re

import psycopg
import pytest
from embedding_support import names
from files import write

import ragsql
from ragsql.models import embedders

RECIPES = {
    "dal.md": "# An Indian lentil dish\n\nSimmer red lentils with turmeric and cumin.",
    "naan.md": "---\ntags: [indian, bread]\n---\n# Naan\n\nKnead flour with yoghurt and bake it.",
    "soup.md": "# Leek soup\n\nA hot, hearty broth of leeks and potato. Serve steaming in winter.",
    "sorbet.md": "# Lemon sorbet\n\nChurn lemon juice with sugar syrup.",
    "salad.md": "# Greek salad\n\nToss tomatoes, cucumber, olives and feta.",
    "tacos.md": "# Tacos\n\nFill corn tortillas with beans and salsa.",
}


@pytest.fixture
def recipes(rag, folder):
    rag.ingest(write(folder, RECIPES))


def test_a_word_is_found_in_a_title_or_a_tag(rag, recipes):
    assert set(names(rag.search("Indian", k=2))) == {"dal.md", "naan.md"}
    assert set(names(rag.search("Indian", mode="keyword"))) == {"dal.md", "naan.md"}


def test_meaning_finds_what_shares_no_word(rag, recipes):
    best = rag.search("something warm for a cold evening")[0]
    assert (names([best]), best.keyword_score) == (["soup.md"], 0)


def test_a_bare_string_in_sql_gives_what_python_gives(rag, recipes, sql):
    query = "something warm for a cold evening"
    rows = sql("select uri, score, dense_score from ragsql.search(%s)", query)
    hits = rag.search(query)
    assert [row[0] for row in rows] == [hit.uri for hit in hits]
    assert [row[2] for row in rows] == pytest.approx([hit.dense_score for hit in hits], abs=1e-3)


def test_a_hit_says_where_it_is_and_why(rag, folder):
    rag.ingest(write(folder, {"a.md": "# Policy\n\nIntro.\n\n## Refunds\n\nThey take 30 days.\n"}))
    hit = rag.search("refund days")[0]
    assert (hit.rank, hit.title, hit.heading) == (1, "Policy", "Policy > Refunds")
    assert hit.place == f"{folder}/a.md:5-7"
    assert hit.content == hit.snippet == "## Refunds\n\nThey take 30 days."
    assert hit.score == pytest.approx(sum(hit.signals.values()))


def test_every_client_gets_the_hits_of_hybrid_search_and_then_rerank(rag, sql, embedding_server):
    rag.collections.create("default", embedder="openai:m-32")
    choice = random.Random(0)
    words = "otter river stone heron water shore willow meadow bridge island".split()  # noqa: SIM905
    for n in range(90):
        parts = [
            f"# {choice.choice(words)}\n\n{' '.join(choice.choices(words, k=6))}" for _ in "ab"
        ]
        sql("select ragsql.put_document(%s, %s)", f"{n}.md", "\n\n".join(parts))
    rag.drain()
    embed = embedders.load("openai:m-32").embed_query
    for _ in range(12):
        query, k = " ".join(choice.sample(words, choice.randint(1, 4))), choice.choice([1, 10, 30])
        given = query, k, json.dumps(embed(query).tolist())
        found = sql("select to_jsonb(h) from ragsql.search(%s, k => %s, embedding => %s) h", *given)
        staged = """select to_jsonb(h) from ragsql.rerank(%s, k => %s, embedding => %s,
                        candidates => array(select c from ragsql.hybrid_search(
                            %s, k => 50, embedding => %s) as c)) as h"""
        assert len(found) == k and sql(staged, *given, query, given[2]) == found
        hits = [hit for (hit,) in found]
        assert [hit.to_dict() for hit in rag.search(query, k=k)] == hits
        assert [{key: h[key] for key in hits[0]} for h in rag.find(query, k=k)["hits"]] == hits


def test_the_stages_correct_a_query_and_move_copies_as_search_does(rag, recipes, sql):
    for uri in ("one", "again", "once more"):
        rag.add(uri, "# Lentil soup\n\nA soup of lentils.")
    staged = """select * from ragsql.rerank('lentl soup', array(
                    select c from ragsql.hybrid_search('lentl soup', k => 50) as c))"""
    assert sql(staged) == sql("select * from ragsql.search('lentil soup')")
    assert any("moved" in hit.signals for hit in rag.search("lentil soup"))


@pytest.mark.parametrize("mode", ["hybrid", "dense", "keyword"])
def test_context_shows_the_hits_of_search_in_any_mode(recipes, sql, mode):
    hits = sql("select uri, score, signals from ragsql.search('lentils', mode => %s)", mode)
    [(text,)] = sql("select ragsql.context('lentils', options => %s)", json.dumps({"mode": mode}))
    assert re.findall(r"(?m)^\[\d+\] ([^:]+)", text) == [uri for uri, *_ in hits] != []
    assert [score for _, score, _ in hits] == pytest.approx([sum(s.values()) for *_, s in hits])


def test_rerank_takes_any_candidates(recipes, sql):
    staged = """select uri from ragsql.rerank('lentils', array(
                    select c from ragsql.{}('lentils', k => %s) as c))"""
    assert sql(staged.format("keyword_search"), 5) == sql(staged.format("dense_search"), 1) != []
    assert sql(staged.format("dense_search"), 0) == []


def test_keyword_scores_are_bm25(rag, sql):
    texts = {"a": "apple apple banana", "b": "apple cherry cherry cherry date", "c": "fig"}
    for uri, text in texts.items():
        rag.add(uri, text)

    def bm25(frequency, length, holders):
        idf = math.log(1 + (3 - holders + 0.5) / (holders + 0.5))
        return idf * frequency * 2.2 / (frequency + 1.2 * (0.25 + 0.75 * length / 3))

    scores = sql("select keyword_score from ragsql.keyword_search('apples and cherries')")
    expected = [bm25(1, 5, 2) + bm25(3, 5, 1), bm25(2, 3, 2)]
    assert [score for (score,) in scores] == pytest.approx(expected)


def test_any_word_may_match(rag):
    rag.add("policy", "refunds take five days")
    assert names(rag.search("how long do refunds usually take", mode="keyword")) == ["policy"]


def test_a_rare_code_beats_twenty_on_the_same_subject(rag, folder):
    files = {f"{n}.txt": f"The printer shows an error when tray {n} jams." for n in range(20)}
    rag.ingest(write(folder, files | {"code.txt": "ZX9041 means that the fuser is worn out."}))
    hits = rag.search("printer error ZX9041")
    assert "code.txt" in names(hits[:2])
    assert all(hit.dense_score is not None and hit.keyword_score > 0 for hit in hits)


def test_dense_weight_moves_between_the_two_sides(rag, recipes):
    for weight, side in ((0, "keyword_score"), (1, "dense_score")):
        hits = rag.search("warm bread and beans for winter", dense_weight=weight)
        by_hybrid = sorted(hits, key=lambda hit: hit.hybrid_score)
        assert [getattr(h, side) for h in by_hybrid] == sorted(getattr(h, side) for h in hits)


@pytest.mark.parametrize("mode", ["hybrid", "dense", "keyword"])
def test_the_pool_grows_until_it_has_k_parents_or_there_are_no_more(rag, folder, sql, mode):
    # Each file is one parent of four equal chunks, which come into the pool together.
    files = {f"{n}.txt": f"Otter {n} can dive{' and dive' * 32}.\n\n" * 4 for n in range(24)}
    rag.ingest(write(folder, files))
    first_pool = f"select count(distinct parent_id) from ragsql.{mode}_search('otter', k => 60)"
    assert sql(first_pool)[0][0] < 20, "three chunks for each hit must not be enough"

    assert len(set(names(rag.search("otter", k=20, mode=mode)))) == 20
    assert sorted(names(rag.search("otter", k=25, mode=mode))) == sorted(files)


def test_context_numbers_whole_passages_within_its_budget(recipes, sql):
    [(text,)] = sql("select ragsql.context('leek soup', max_characters => 450)")
    assert text.startswith("[1] ")
    assert "soup.md:1-3 (Leek soup)\n# Leek soup" in text
    assert "\n\n[2] " in text
    assert len(text) <= 450
    assert text.endswith(".")
    assert sql("select length(ragsql.context('leek soup', max_characters => 20))") == [(20,)]


def test_without_weights_sql_searches_by_keywords_and_says_so(rag, recipes, connection):
    rag.collections.drop_weights()
    notices = []
    connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    rows = connection.execute("select uri, dense_score from ragsql.search('leeks')").fetchall()
    assert rows[0][0].endswith("soup.md")
    assert [score for _, score in rows] == [None] * len(RECIPES)
    assert len(notices) == 1
    assert "searching by keywords" in notices[0]
    assert rag.search("leeks")[0].dense_score > 0.3

    rag.collections.load_weights()
    assert connection.execute("select dense_score from ragsql.search('leeks')").fetchone()[0] > 0.3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("collection => 'nope'", 'collection "nope" does not exist'),
        ("mode => 'fuzzy'", "mode can't be .fuzzy"),
        ("k => -1", "k can't be -1"),
        ("dense_weight => 2", "dense_weight can't be 2"),
        ("options => '{\"speed\": 1}'", 'unknown option "speed"'),
        ("embedding => '[1,2,3]'", "has 3 dimensions, not 384"),
        ("filter => '$.year'", "is not a predicate"),
        ("filter => '$ ? (@.year > 1)'", "is not a predicate"),
        ("metadata => '[]'", "metadata can't be"),
    ],
)
def test_a_bad_argument_is_named_with_its_fix(rag, sql, arguments, message):
    rag.collections.create("default")
    with pytest.raises(psycopg.Error, match=message) as caught:
        sql(f"select * from ragsql.search('soup', {arguments})")
    assert caught.value.diag.message_hint


def test_a_missing_collection_names_the_command_that_makes_it(rag):
    with pytest.raises(ragsql.Error, match="ragsql ingest PATH --collection notes"):
        rag.search("soup", "notes")


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        ({"metadata": '{"team": "ops"}'}, "Pass a dict"),
        ({"where": {"team": "ops"}}, "use metadata"),
        ({"where": {}}, "no condition"),
        ({"where": ["team"]}, "Pass a str"),
        ({"collection": 3}, "Pass a str"),
        ({"filter": "team == 'ops'"}, "or use where"),
    ],
)
def test_a_python_argument_of_the_wrong_kind_is_named(rag, arguments, fix):
    rag.collections.create("default")
    with pytest.raises(ragsql.UsageError, match=fix):
        rag.search("x", **arguments)
