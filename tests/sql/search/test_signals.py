"""What each signal of the reranker is worth, and that each can decide which hit comes first.

Most tests hand `ragsql.rerank` candidates with scores of their own choosing. Documents stored with
`put_document` have no vectors, so only their words count.
"""

import json
import math

import numpy as np
import pytest
from pytest import approx

# Feedback goes to whatever is like the three best parents. These take those places and share no
# word with the rest, which keeps feedback out of a contest between two others.
LEADERS = {"first": "granite quarry", "second": "basalt quarry", "third": "marble quarry"}
LEADING = {"first": 9, "second": 8, "third": 7}

# Two paragraphs that are too long for one chunk, and short enough for one parent.
TWO_CHUNKS = "\n\n".join(" ".join([word] + ["river"] * 89) for word in ("otter", "heron"))


@pytest.fixture
def put(sql):
    sql("select ragsql.create_collection('default')")

    def run(documents):
        for uri, text in documents.items():
            sql("select ragsql.put_document(%s, %s)", uri, text)

    return run


@pytest.fixture
def add(rag):
    def run(documents):
        for uri, text in documents.items():
            rag.add(uri, text)

    return run


@pytest.fixture
def rerank(sql):
    """Takes first-stage scores, and gives each hit's signals, best hit first.

    A score is for the first chunk of a uri, or for "uri:2", its second.
    """

    def run(query, scores, dense_weight=0.5):
        rows = sql(
            """with chunks as (
                   select *, concat(uri, ':' || nullif(
                       row_number() over (partition by uri order by position), 1)) as name
                   from ragsql.chunks)
               select name, score, signals
               from ragsql.rerank(%s, options => %s, candidates => array(
                   select (document_id, parent_id, id, value::float8, null, null)::ragsql.candidate
                   from chunks join jsonb_each(%s) on key = name)) as hit
               join chunks on chunks.id = hit.chunk_id
               order by rank""",
            query,
            json.dumps({"dense_weight": dense_weight}),
            json.dumps(scores),
        )
        assert [score for _, score, _ in rows] == approx([sum(s.values()) for *_, s in rows])
        return {name: signals for name, _, signals in rows}

    return run


@pytest.fixture
def direction(sql):
    """The mean of a document's vectors, at length 1."""

    def run(uri):
        rows = sql("select embedding::vector::real[] from ragsql.chunks where uri = %s", uri)
        total = np.sum([vector for (vector,) in rows], axis=0)
        return total / np.linalg.norm(total)

    return run


def values(hits, signal):
    return {name: signals[signal] for name, signals in hits.items()}


def scaled(scores, top):
    lowest, highest = min(scores.values()), max(scores.values())
    return {name: top * (score - lowest) / (highest - lowest) for name, score in scores.items()}


def assert_decides(signal, hits, winner, loser):
    assert list(hits).index(winner) < list(hits).index(loser)
    rest = {name: sum(signals.values()) - signals[signal] for name, signals in hits.items()}
    assert rest[winner] < rest[loser], "the other signals would have chosen the same"


def test_child_is_the_first_stage_score_of_a_parents_best_chunk(add, rerank):
    add({"long": TWO_CHUNKS, "short": "otter"})
    hits = rerank("otter", {"long": 0.2, "long:2": 0.9, "short": 0.5})
    assert values(hits, "child") == approx({"long:2": 0.6 * 0.9, "short": 0.6 * 0.5})


def test_child_lets_the_first_stage_decide_a_close_call(put, rerank):
    put(LEADERS | {"once": "otter river bank", "twice": "otter otter bank"})
    hits = rerank("otter", LEADING | {"once": 0.9, "twice": 0.4})
    assert_decides("child", hits, winner="once", loser="twice")


def test_parent_by_words_is_the_bm25_of_all_its_chunks_together(add, rerank):
    add({"long": TWO_CHUNKS, "short": "otter river", "none": "granite"})
    hits = rerank("otter heron", {"long": 0, "short": 0, "none": 0}, dense_weight=0)

    def bm25(holders, length):
        mean_length = 2 * (90 + 90 + 2 + 1) / 4  # A parent is taken to be two chunks long.
        idf = math.log(1 + (4 - holders + 0.5) / (holders + 0.5))
        return idf * 2.2 / (1 + 1.2 * (0.25 + 0.75 * length / mean_length))

    scores = {"long": bm25(2, 180) + bm25(1, 180), "short": bm25(2, 2), "none": 0}
    assert values(hits, "parent") == approx(scaled(scores, top=0.4))


def test_parent_by_meaning_is_the_cosine_of_all_its_chunks_together(add, rerank, direction, sql):
    add({"long": TWO_CHUNKS, "bird": "A stork wades in the marsh.", "tax": "Taxes are due."})
    hits = rerank("wading birds", {"long": 0, "bird": 0, "tax": 0}, dense_weight=1)
    [(query,)] = sql("select ragsql.embed('wading birds')::real[]")
    cosines = {uri: direction(uri) @ query for uri in hits}
    assert values(hits, "parent") == approx(scaled(cosines, top=0.4), abs=1e-3)


def test_parent_shares_its_weight_between_words_and_meaning(add, rerank):
    add({"words": "Long invoices are paid late.", "meaning": "Storks and herons wade in marshes."})
    by_words, by_meaning, mixed = (
        values(rerank("long water birds", {"words": 0, "meaning": 0}, dense_weight=w), "parent")
        for w in (0, 1, 0.75)
    )
    assert by_words["words"] > by_words["meaning"] == by_meaning["words"] == 0
    assert mixed == approx({"words": by_words["words"] * 0.25, "meaning": 0.4 * 0.75})


def test_parent_prefers_the_passage_that_dwells_on_the_query(put, rerank):
    put(LEADERS | {"dwells": "otter otter otter", "mentions": "otter river bank reed mud"})
    hits = rerank("otter", LEADING | {"dwells": 0.5, "mentions": 0.6})
    assert_decides("parent", hits, winner="dwells", loser="mentions")


def test_coverage_is_the_share_of_the_query_held_with_rare_words_counting_more(put, rerank):
    put({"both": "otter river", "common": "river river", "also": "river bank", "none": "granite"})
    hits = rerank("otter river", {"both": 0, "common": 0, "none": 0})
    otter, river = (math.log(1 + (4 - n + 0.5) / (n + 0.5)) for n in (1, 3))
    expected = {"both": 0.2, "common": 0.2 * river / (otter + river), "none": 0}
    assert values(hits, "coverage") == approx(expected)


def test_coverage_prefers_every_word_once_to_one_word_often(put, rerank):
    put(LEADERS | {"every": "otter heron bank mud", "one": "otter " * 4, "other": "heron"})
    hits = rerank("otter heron", LEADING | {"every": 0.5, "one": 0.7})
    assert_decides("coverage", hits, winner="every", loser="one")


@pytest.mark.parametrize(
    ("query", "unbroken", "broken"),
    [
        ("retry_limit", "Set RETRY_LIMIT to five.", "Limit each retry."),
        ("`retry_limit`?", "Set retry_limit to five.", "Limit each retry."),
        ("BK-401", "It fails with BK-401.", "BK-4012 and ABK-401 are not 401."),
        ("v1.2", "Fixed in v1.2, at last.", "Fixed in v1-2, at last."),
        ("数据库", "备份数据库文件", "仓库里的数据"),
    ],
)
def test_whole_goes_to_a_passage_that_holds_the_query_unbroken(
    put, rerank, query, unbroken, broken
):
    put({"unbroken": unbroken, "broken": broken})
    hits = rerank(query, {"unbroken": 0, "broken": 0})
    assert values(hits, "whole") == {"unbroken": 3, "broken": 0}


@pytest.mark.parametrize("query", ["retry", "retry limit"])
def test_whole_is_not_for_ordinary_words(put, rerank, query):
    put({"words": "The retry limit is five."})
    assert values(rerank(query, {"words": 1}), "whole") == {"words": 0}


def test_whole_puts_an_identifier_above_a_passage_full_of_its_parts(put, rerank):
    put(LEADERS | {"setting": "Set max_retry_limit.", "parts": "Retry limit: limit each retry."})
    hits = rerank("retry_limit", LEADING | {"setting": 0, "parts": 1})
    assert_decides("whole", hits, winner="setting", loser="parts")


def test_feedback_by_words_goes_to_what_is_like_the_three_best_and_most_to_the_first(put, rerank):
    birds = {"1": "heron", "2": "stork", "3": "egret", "4": "crane"}
    put(birds | {f"like {place}": text for place, text in birds.items()})
    scores = {"1": 0.9, "2": 0.8, "3": 0.7, "4": 0.6} | {f"like {place}": 0 for place in birds}
    feedback = values(rerank("birds", scores, dense_weight=0), "feedback")
    assert [feedback[f"like {place}"] for place in birds] == approx([0.6, 0.6 / 2, 0.6 / 3, 0])


def test_feedback_by_words_stands_in_for_meaning_until_there_are_vectors(put, rerank):
    put(LEADERS | {"unlike": "otter"})
    feedback = values(rerank("stone", LEADING | {"unlike": 0}, dense_weight=0.25), "feedback")
    assert (feedback["first"], feedback["unlike"]) == approx((0.6 + 0.8 * 0.25, 0))


def test_feedback_by_meaning_is_the_likeness_to_the_three_best(add, rerank, direction):
    others = {"like": "Miners cut limestone blocks.", "unlike": "Bake the custard gently."}
    add(LEADERS | others)
    hits = rerank("work", LEADING | dict.fromkeys(others, 0), dense_weight=0.5)
    subject = direction("first") + direction("second") / 2 + direction("third") / 3
    expected = scaled({uri: direction(uri) @ subject for uri in hits}, top=0.8 * 0.5)
    assert hits["like"]["feedback"] == approx(expected["like"], abs=1e-3)
    assert hits["like"]["feedback"] > hits["unlike"]["feedback"] == 0


def test_feedback_lifts_a_passage_in_the_words_of_the_best_answers(put, rerank):
    put(LEADERS | {"like": "granite blocks", "unlike": "custard tarts"})
    hits = rerank("stone", LEADING | {"like": 0.3, "unlike": 0.5})
    assert_decides("feedback", hits, winner="like", loser="unlike")


def test_feedback_lifts_a_passage_on_the_subject_of_the_best_answers(add, rerank):
    add(LEADERS | {"like": "Miners cut limestone blocks.", "unlike": "Bake the custard gently."})
    hits = rerank("dessert", LEADING | {"like": 0.65, "unlike": 0.5})
    assert_decides("feedback", hits, winner="like", loser="unlike")


def sections(*texts):
    """A document in which each text is a parent of its own."""
    return "\n\n".join(f"## Part\n\n{text}" for text in texts)


def own_score(signals):
    return sum(signals.values()) - signals["neighbours"] - signals["whole"]


def test_neighbours_is_a_tenth_of_the_better_passage_on_either_side(add, rerank):
    add({"guide": sections("otter", "river", "heron", "reed", "mud"), "alone": "otter"})
    hits = rerank("otter", {"guide": 1, "guide:2": 0.5, "guide:3": 0.2, "guide:5": 0, "alone": 1})
    assert values(hits, "neighbours") == approx(
        {
            "guide": 0.1 * own_score(hits["guide:2"]),
            "guide:2": 0.1 * own_score(hits["guide"]),
            "guide:3": 0.1 * own_score(hits["guide:2"]),
            "guide:5": 0,  # The passage before it is no candidate.
            "alone": 0,
        }
    )


def test_neighbours_get_no_share_of_whole(add, rerank):
    add({"guide": sections("Set retry_limit to five.", "Then restart.")})
    hits = rerank("retry_limit", {"guide": 1, "guide:2": 0})
    assert hits["guide"]["whole"] == 3
    assert hits["guide:2"]["neighbours"] == approx(0.1 * own_score(hits["guide"]))


def test_neighbours_lift_the_passage_that_follows_the_answer(add, rerank):
    add(
        {
            "printer": sections("To clear a paper jam, open the tray.", "Then switch it on again."),
            "kettle": sections("Descale with vinegar.", "Then switch it on again."),
        }
    )
    hits = rerank("paper jam", {"printer": 1, "printer:2": 0.3, "kettle:2": 0.35}, dense_weight=0)
    assert_decides("neighbours", hits, winner="printer:2", loser="kettle:2")


@pytest.mark.parametrize(
    ("heading", "query", "worth"),
    [
        ("Refunds", "Refunds", 4),
        ("Refunds", "what are Refunds?", 4),
        ("Late refunds", "late refunds", 2),
        ("Cart {add, total}", "total", 4),
        ("Cart {add, total}", "Cart::total", 4),
        ("Cart {add, total}", "Shop.total", None),
        ("Refunds", "Refunds in Germany", None),
        ("Business", "Business class", None),
        ("Mercury (planet)", "planet", None),
        ("Refunds\n\n## Germany", "Refunds", None),
        ("", "Refunds.", None),
    ],
)
def test_a_query_that_is_a_parents_own_heading_lifts_it(rag, heading, query, worth):
    rag.add("a", f"# {heading}\n\nIt takes a month.")
    [hit] = rag.search(query)
    assert hit.signals.get("heading") == worth
