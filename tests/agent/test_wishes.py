"""Plain words in a question overrule what a small model makes of it."""

from datetime import date

import pytest
from chat_support import Scripted

from ragsql.agent.routing.periods import period_in
from ragsql.agent.routing.question import Question
from ragsql.agent.routing.wishes import wish_of


def wish(text, wants, **form):
    model = Scripted(forms={"wants": wants, "of": ["things"]} | form)
    return wish_of(Question(text, [], period_in(text, date.today()), [], [], None, model, ()))


@pytest.mark.parametrize(
    ("text", "said", "wants"),
    [
        ("What was the total of the most recent order?", "figures", "newest"),
        ("When did I last hear from Ida?", "oldest", "newest"),
        ("What did Ida write last month?", "newest", "all"),
        ("The earliest order of last year?", "all", "oldest"),
        ("Which order was the most expensive?", "newest", "figures"),
        ("Who was paid more, Ida or Bo?", "comparison", "figures"),
        ("Did Ida or Bo send more mails?", "count", "count"),
        ("What did the orders cost altogether?", "fact", "figures"),
        ("List what Ida wrote about", "comparison", "all"),
        ("Tell me more about the roof", "fact", "fact"),
        ("What did the last three letters say?", "newest", "all"),
        ("What was the previous order?", "all", "newest"),
        ("When did Ida first write?", "newest", "oldest"),
        ("Where is the first aid kit?", "fact", "fact"),
        ("What was the longest trip?", "newest", "figures"),
        ("Was stand im neuesten Brief?", "newest", "newest"),
    ],
)
def test_what_is_wanted(text, said, wants):
    assert wish(text, said).wants == wants


@pytest.mark.parametrize(
    ("text", "form", "bounds", "last"),
    [
        ("Orders over €1,200.50 and under 2k?", {}, "above 1200.50 and below 2000", None),
        ("Orders of at most 40?", {"above": 40}, "of at most 40", None),
        ("Parcels heavier than 12?", {}, "above 12", None),
        ("Aufträge über 300?", {"above": 300, "below": 900}, "above 300", None),
        ("Orders from May 2024?", {"below": 2024}, "", None),
        ("Orders over the last 30 days?", {"below": 30}, "", None),
        ("The last two orders?", {}, "", 2),
    ],
)
def test_a_bound_is_a_figure_of_the_question_and_no_part_of_its_period(text, form, bounds, last):
    found = wish(text, "all", **form)
    assert (found.bounds, found.last) == (bounds, last)


def test_two_things_are_two_kinds_only_if_the_question_sets_them_side_by_side():
    of = ["orders", "Ida"]
    assert wish("All orders from Ida?", "all", of=of).of == ["orders Ida"]
    assert wish("The orders, or what Ida wrote?", "all", of=of).of == of


@pytest.mark.parametrize(
    ("text", "of", "kinds"),
    [
        (
            "Is the rent higher in York or Hull?",
            ["rent", "York", "Hull"],
            ["rent York", "rent Hull"],
        ),
        (
            "Fees for gas, oil or wood?",
            ["gas", "oil", "wood", "fees"],
            ["fees gas", "fees oil", "fees wood"],
        ),
        ("Which trip cost more, Rome or Oslo?", ["trip", "cost"], ["trip", "cost"]),
    ],
)
def test_what_the_compared_things_share_is_a_part_of_each(text, of, kinds):
    assert wish(text, "comparison", of=of).of == kinds
