"""No figure that the model made up reaches anyone unmarked, and no other is marked."""

from decimal import Decimal
from types import SimpleNamespace

import pytest
from chat_support import Scripted
from hypothesis import given, settings
from hypothesis import strategies as st

from ragsql.agent import Retraction, Source
from ragsql.agent.figures.checking import Checked
from ragsql.agent.figures.claims import MARK, Claims
from ragsql.agent.figures.evidence import Evidence
from ragsql.agent.passages import render
from ragsql.errors import Error
from ragsql.models.chat import CUT_SHORT, Caveat, Message

TERMS = "Refunds take 30 days, less 1.5 percent, up to 1,200 euros."
ROWS = """Date: 2024-03-05 | Shop: Aldi | Items: 5 | Paid: 12.40
Date: 2024-03-09 | Shop: Aldi | Items: 8 | Paid: 20.10
Date: 2024-03-11 | Shop: Bakery | Items: 3 | Paid: 4.50"""
drawn = settings(max_examples=100, derandomize=True, deadline=None, database=None)


def prompt(passage, question="Tell me.", **facts):
    sources = (Source(1, "notes.md", None, None, None, 1, 1, passage, 1, **facts),)
    found = Message("tool", render(sources), tool="search", sources=sources)
    return [Message("system", "Cite as [1]."), Message("user", question), found]


def caught(answer, seen):
    claims = Claims(answer, Evidence(seen))
    return [claims.written(figure) for figure in claims.unverified()]


@pytest.mark.parametrize(
    ("passage", "answer", "figure"),
    [
        (TERMS, "It takes 7 days [1].", "7"),
        (TERMS, "It takes 1 day.", "1"),
        (TERMS, "Less 15 percent.", "15"),
        (TERMS, "Less 2%.", "2%"),
        (TERMS, "Up to 200 euros.", "200"),
        (TERMS, "It takes seven days.", "seven"),
        (TERMS, "It takes thirty-one days.", "thirty-one"),
        (TERMS, "30 days and 30 more make 70.", "70"),
        (TERMS, "There are 3 rules:\n- Be quick\n- Be kind", "3"),
        ("Sales were $1.2 million.", "They were $1.2 billion.", "1.2 billion"),
        ("Sent on 2024-03-05.", "It was sent 5 times.", "5"),
        ("Sent on 5 March.", "It was sent 5 times.", "5"),
        ("Sent on 2024-03-05.", "It was sent on 2024-03-07.", "2024-03-07"),
        ("Sent on 2024-03-05.", "It was sent on March 9th.", "9th"),
        (TERMS, "40. That is how many.", "40"),
        (TERMS, "It is 1.5 million.", "1.5 million"),
        ("It was built in 2024.", "It was built in 2020.", "2020"),
        (TERMS, "Within (7) days.", "7"),
        ("There were 41 guests.", "There were 40.", "40"),
        ("The fee is due at once.", "It is 2 euros.", "2"),
        ("退款需要三十天。", "It takes 3 days.", "3"),
    ],
)
def test_a_figure_that_nothing_gave_is_caught(passage, answer, figure):
    assert caught(answer, prompt(passage)) == [figure]


@pytest.mark.parametrize(
    ("passage", "answer"),
    [
        ("Sales were 1,200,000.", "They were $1.2 million, or 1.2M."),
        ("Sales were $1.2 million.", "They were 1,200,000, or 1,2 millones."),
        ("Sales, in millions: 1.2. The hall is 5 metres high.", "$1.2 million, and 5 m."),
        ("It needs Python 3.11.7.", "Do this: (1) get Python 3.11, and (2) run it."),
        ("The rate is 0.15.", "It is 15%, or fifteen percent."),
        ("The rate is 15 %.", "It is 0.15."),
        ("It takes thirty days and two hundred and five euros.", "30 days and €205."),
        ("Die Frist beträgt einundzwanzig Tage.", "It is 21 days."),
        ("Срок составляет тридцать дней.", "It is 30 days."),
        ("退款需要三十天。", "It takes 30 days."),
        ("Sent 2024-03-05T21:00.", "On March 5th, 2024 (5.3.24), at 9 pm."),
        ("Sent on 5 March 2024 at 9pm.", "On 2024-03-05 at 21:00."),
        ("In May 20 people came.", "20 people."),
        (TERMS, "1. The 2nd rule [4], [5-7]\n2. Run `sleep 9`\n```\nx = 8\n```\nSee Q3."),
        (TERMS, "One of the two files says so."),
        ("It is 1,234.567 km, or 148 hours.", "1,234.57, 1,235 or 1,200 km; about 150 hours."),
        (TERMS, "There are 3 rules:\n- Be quick\n  - Very\n- Be kind\n- Be fair"),
        (TERMS, "There are two limits: time and money."),
        (TERMS, "1.5% of 1,200 is 18, which leaves 1,182."),
        ("A is $12.40, B $7.10, C $3.25.", "In all $22.75: 12.40, 7.10 and 3.25."),
    ],
)
def test_a_figure_that_is_given_in_another_form_or_is_no_claim_passes(passage, answer):
    assert caught(answer, prompt(passage)) == []


def spelled(value, notation):
    return f"{value:,}".translate({ord(","): notation[0], ord("."): notation[1]})


@drawn
@given(
    st.integers(1, 10**9).filter(lambda cents: cents % 10),
    st.integers(1, 9),
    *[st.sampled_from([(",", "."), (".", ","), ("", "."), ("\xa0", ","), ("'", ".")])] * 2,
)
def test_an_amount_is_known_in_any_notation_and_its_neighbour_in_none(cents, off, one, other):
    value = Decimal(cents).scaleb(-2)
    seen = prompt(f"It costs {spelled(value, one)} in all.")
    wrong = spelled(value + off, other)

    assert caught(f"It is {spelled(value, other)}, not {wrong}.", seen) == [wrong]


def test_the_question_gives_figures_and_an_earlier_answer_does_not():
    seen = [Message("user", "Hi"), Message("assistant", "It is 77."), *prompt(TERMS, "And 4?")[1:]]

    assert caught("4 of 30 days are 120, not 77.", seen) == ["77"]


@pytest.mark.parametrize(("sum", "figures"), [("30 - 23 = 7", ["7"]), ("30 / 100 = 7", [])])
def test_a_calculation_is_as_good_as_its_operands(sum, figures):
    assert caught("It is 7.", [*prompt(TERMS), Message("tool", sum, tool="calculate")]) == figures


@pytest.mark.parametrize(
    ("answer", "figures"),
    [
        ("You shopped at Aldi 5 times [1].", ["5"]),
        ("You went to the bakery 3 times.", ["3"]),
        ("There are 5 Aldi receipts.", ["5"]),
        ("You made 2 trips:\n- March 5\n- March 9", ["2"]),
        ("You paid 12.40 and 20.10, so 32.50 in all.", ["32.50"]),
        ("You bought 3 items at the bakery, for 4.50.", []),
        ("On 9 March 2024 you bought 8 items at Aldi.", []),
    ],
)
def test_some_rows_of_a_table_give_cells_but_no_count_or_total(answer, figures):
    assert caught(answer, prompt(ROWS, is_sample=True)) == figures


@pytest.mark.parametrize(
    ("other", "facts", "figures"),
    [
        ("Lunch is at table 5.", {}, ["5"]),
        ("I was at Aldi five times.", {}, []),
        ("count: 5", {"query": "select count(*)"}, []),
    ],
)
def test_beside_a_sample_a_count_must_have_been_given_as_a_count(other, facts, figures):
    seen = [*prompt(ROWS, is_sample=True), prompt(other, **facts)[-1]]

    assert caught("You shopped there 5 times.", seen) == figures


def streamed(model):
    return list(Checked(model).stream(prompt(TERMS), []))


def text_of(pieces):
    return "".join(piece for piece in pieces if isinstance(piece, str))


def test_text_streams_before_the_reply_ends():
    model = Scripted(["It takes 30 days, as the terms say in so many words. And ", OSError()])
    pieces = []
    with pytest.raises(OSError):
        pieces.extend(Checked(model).stream(prompt(TERMS), []))

    assert text_of(pieces).startswith("It takes 30 days, as the terms say")


def test_the_model_is_asked_again_once_and_what_stays_is_marked():
    pieces = streamed(model := Scripted("It takes 7 days."))

    assert text_of(pieces) == "It takes 7 (unverified) days."
    assert pieces[-1] == Caveat("Not in any passage or tool result: 7.")
    assert len(model.prompts) == 2 and "7" in model.prompts[1][-1].content


@pytest.mark.parametrize("second", ["", Error("the server is busy")])
def test_without_a_second_reply_the_first_is_marked(second):
    assert text_of(streamed(Scripted("In 7 days.", second))) == "In 7 (unverified) days."


def test_a_second_reply_goes_on_from_the_first_or_retracts_it():
    same = streamed(Scripted(["It takes 7 days.", CUT_SHORT], "It takes 30 days."))
    other = streamed(Scripted("It takes 7 days.", "A month."))
    [at] = (i for i, piece in enumerate(other) if isinstance(piece, Retraction))

    assert "".join(same) == "It takes 30 days."
    assert (text_of(other[:at]), text_of(other[at:])) == ("It takes ", "A month.")


GIVEN = ["30 days", "1,200 euros", "1.5%", "thirty days", "[1]", "the terms say", "\n", "`x`"]
INVENTED = ["77 days", "1,200,777 euros", "30.77", "seventy-seven", "thirty-seven", "1.5 million"]


@drawn
@given(st.lists(st.sampled_from(GIVEN + INVENTED), min_size=1, max_size=8), st.integers(1, 40))
def test_however_a_reply_is_cut_up_just_its_invented_figures_are_marked(parts, size):
    reply = "So " + " then ".join(parts) + "."
    pieces = streamed(Scripted([reply[i : i + size] for i in range(0, len(reply), size)]))

    assert not any(isinstance(piece, Retraction) for piece in pieces)
    assert text_of(pieces).replace(MARK, "") == reply
    assert text_of(pieces).count(MARK) == sum(part in INVENTED for part in parts)


@pytest.mark.parametrize("size", [1, 2, 100])
@pytest.mark.parametrize(
    ("passage", "shown"),
    [
        ("sum: 25", "It is 25, by $PATH and 25$"),
        ("It rose by £25.", "It is £25, by $PATH and 25$"),
        ("amount_eur: 25", "It is €25, by $PATH and 25$"),
        ("25 dollars, or £25", "It is $25, by $PATH and 25$"),
        ("In Europe: 25", "It is 25, by $PATH and 25$"),
        ("A compound: 25", "It is 25, by $PATH and 25$"),
        ("A neuron in Pesotum: 25", "It is 25, by $PATH and 25$"),
        ("It was 25euros.", "It is €25, by $PATH and 25$"),
        ("25EUR", "It is €25, by $PATH and 25$"),
    ],
)
def test_a_sum_has_no_currency_that_the_prompt_lacks(passage, shown, size):
    said = "It is $25, by $PATH and 25$"
    pieces = [said[start : start + size] for start in range(0, len(said), size)]
    model = SimpleNamespace(name="small", context=8192, stream=lambda *_: iter(pieces))
    assert "".join(Checked(model).stream(prompt(passage), [])) == shown
