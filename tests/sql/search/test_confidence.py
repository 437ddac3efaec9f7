"""What a hit's confidence makes of its meaning and its words."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

WORDS = ["alpha", "bravo", "charlie", "delta", "echo", "foxtrot", "golf", "hotel"]


@pytest.fixture
def confidence(sql):
    """Of a text for a query whose terms weigh alike."""
    query = """select ragsql._confidence(evidence) from ragsql._evidence(
                   array_to_tsvector(%s::text[]), %s, 0,
                   array(select ragsql._clause_of(term, 1) from unnest(%s::text[]) as term))"""
    return lambda text, cosine, asked: sql(query, text, cosine, asked)[0][0]


def test_more_words_or_more_meaning_never_lower_it_and_all_words_are_enough(confidence):
    @given(st.integers(1, 8), st.integers(0, 7), st.floats(-1, 0.9))
    def check(asked, held, cosine):
        query = WORDS[:asked]
        before = confidence(WORDS[:held], cosine, query)
        assert confidence(WORDS[: held + 1], cosine, query) >= before
        assert confidence(WORDS[:held], cosine + 0.1, query) >= before
        assert confidence(query, cosine, query) >= 0.5

    check()


def test_many_words_count_for_more_than_few(confidence):
    assert confidence(WORDS[:4], 0.3, WORDS) > confidence(WORDS[:1], 0.3, WORDS[:2])


def test_a_lacking_figure_matters_only_if_it_is_much_of_the_query(confidence):
    assert confidence(WORDS[:1], 0.6, [WORDS[0], "10042"]) < 0.5
    assert confidence(WORDS[:4], 0.3, [*WORDS[:7], "10042"]) >= 0.5
