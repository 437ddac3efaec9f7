"""Which passages an answer rests on, and when it is doubted."""

import pytest

from ragsql.agent import Source
from ragsql.agent.grounding import NO_SOURCE, check
from ragsql.agent.passages import render
from ragsql.models.chat import Message

PASSAGES = ("Refunds take 30 days.", "A laptop costs $1,200.50; see argv[7].", "退款需要三十天。")


def checked(answer, question="Tell me."):
    sources = tuple(
        Source(number, "notes.md", None, None, None, number, number, text, number)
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


@pytest.mark.parametrize("figure", ["1200.5", "1.200,50", "1,200.50"])
def test_a_figure_is_known_in_any_spelling(figure):
    assert checked(f"It costs {figure} [2].")[1] == ()


def test_a_sum_keeps_the_source_of_its_figures():
    assert checked("Refunds of both take 60 days.", "How many days do both refunds take?") == (
        [(1, False)],
        ("Not in any passage or tool result: 60.",),
    )


def test_a_new_figure_is_flagged():
    assert checked("1. It costs 1200.5 [2].\n2. It takes 31 days [1].")[1] == (
        "Not in any passage or tool result: 31.",
    )


@pytest.mark.parametrize(
    ("answer", "warnings"),
    [("It is 7.", ("Not in any passage or tool result: 23.",)), ("It is 30.", ())],
)
def test_an_invented_operand_matters_only_if_the_answer_uses_the_sum(answer, warnings):
    seen = [Message("user", "Of 30?"), Message("tool", "30 - 23 = 7", tool="calculate")]
    assert check(answer, seen)[1] == warnings
