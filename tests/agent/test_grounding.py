"""Which passages an answer rests on, and when it is doubted."""

import pytest

from ragsql.agent import Source
from ragsql.agent.grounding import DOUBTFUL, NO_SOURCE, check
from ragsql.agent.passages import render
from ragsql.models.chat import Message

PASSAGES = ("Refunds take 30 days.", "A laptop costs $1,200.50; see argv[7].", "退款需要三十天。")


def checked(answer, question="Tell me.", **facts):
    sources = tuple(
        Source(number, "notes.md", None, None, None, number, number, text, number, **facts)
        for number, text in enumerate(PASSAGES, 1)
    )
    result = Message("tool", render(sources), tool="search", sources=sources)
    found, warnings = check(answer, [Message("user", question), result])
    return [(source.number, source.cited) for source in found], warnings


@pytest.mark.parametrize("marks", [" [2][1]", " [2, 1]", "[2], [1] and [2]"])
def test_citations_are_found_in_their_usual_forms(marks):
    assert checked(f"Laptop refunds take 30 days{marks}.") == ([(2, True), (1, True)], ())


@pytest.mark.parametrize(
    "text", ["argv[7]", "x = [30]", "`x = [30]`", "\n```\ny[30]\n```\n", "[30](a.md)"]
)
def test_an_index_or_a_link_is_no_citation(text):
    sources, warnings = checked(f"For a laptop, see {text} [2].")
    assert ([number for number, is_cited in sources if is_cited], warnings) == ([2], ())


@pytest.mark.parametrize(("answer", "number"), [("A refund takes 30 days.", 1), ("三十天", 3)])
def test_an_answer_without_citations_is_matched_by_its_wording(answer, number):
    assert checked(answer) == ([(number, False)], ())


def test_the_passage_with_the_wording_joins_one_that_is_wrongly_cited():
    assert checked("Refunds take 30 days [2].") == ([(2, True), (1, False)], ())


@pytest.mark.parametrize("answer", ["I cannot find what refunds take.", "Refunds take a month."])
def test_repeating_the_question_earns_no_source(answer):
    assert checked(answer, "How long do refunds take?") == ([], (NO_SOURCE,))


@pytest.mark.parametrize(
    ("marks", "numbers"),
    [
        ("[1-3]", [1, 2, 3]),
        ("[^1]", [1]),
        ("[Source 1, Source 2]", [1, 2]),
        ("[1; 2–3]", [1, 2, 3]),
    ],
)
def test_ranges_footnotes_and_labels_are_citations(marks, numbers):
    assert checked(f"Refunds take 30 days {marks}.") == ([(n, True) for n in numbers], ())


@pytest.mark.parametrize("text", ["argv[1]", "my_list[1]", "[2019-2021]", "[1-100]"])
def test_another_index_or_a_span_of_values_is_no_citation(text):
    sources, warnings = checked(f"For a laptop, see {text} [2].")
    assert ([number for number, is_cited in sources if is_cited], warnings) == ([2], ())


def test_a_sum_keeps_the_source_of_its_figures():
    question = "How many days do both refunds take?"
    assert checked("Refunds of both take 60 days.", question) == ([(1, False)], ())


def test_an_answer_from_doubtful_passages_alone_says_so():
    assert checked("Refunds take 30 days [1].", confidence=0.4)[1] == (DOUBTFUL,)
    assert checked("Refunds take 30 days [1].", confidence=0.6)[1] == ()


def test_the_model_sees_a_passages_date_and_whether_it_is_doubtful():
    source = Source(1, "a.md", None, None, None, 1, 1, "Hi", 1, dated="2024-03-05", confidence=0.4)
    assert "[1] a.md, 2024-03-05 (doubtful match)\n" in render([source])


def test_a_sentence_may_set_the_figures_of_two_passages_against_each_other():
    texts = ("The bill for May is 117.29.", "The bill for June is 82.30.", "It rained on 2 days.")
    sources = tuple(Source(n, "a", *[None] * 5, text, n) for n, text in enumerate(texts, 1))
    seen = [Message("user", "Which?"), Message("tool", "", tool="read", sources=sources)]
    found, warnings = check("Of those 2, 117.29 is clearly higher, compared with 82.30.", seen)
    assert ({source.number for source in found}, warnings) == ({1, 2}, ())
