"""What a question wants. The model says so in a small form, after some examples."""

from typing import Literal

from pydantic import BaseModel

from ragsql.agent.routing.question import Question


class Wish(BaseModel):
    wants: Literal["fact", "newest", "oldest", "count", "all", "figures", "comparison", "summary"]
    of: str = ""  # The kind of document.
    figure: str = ""  # What to take from each.
    above: float | None = None
    below: float | None = None
    last: int | None = None  # Only so many of the newest.


_RULE = """Say what a question about someone's documents wants.
fact: one detail. newest, oldest: one document, by its date. count: how many documents. \
all: which documents, or all that they say. figures: a figure from each document, to add up, \
rank or filter. comparison: two things. summary: one whole document."""

_EXAMPLES = {
    "How much is the deposit for the flat?": '{"wants":"fact"}',
    "What did the last report from the vet say?": '{"wants":"newest","of":"report from vet"}',
    "Which quotes came to more than 800?": (
        '{"wants":"figures","of":"quotes","figure":"total price","above":800}'
    ),
    "How many messages did Omar send in June?": '{"wants":"count","of":"messages from Omar"}',
    "Which minutes mention the roof?": '{"wants":"all","of":"minutes roof"}',
    "Did we pay more for oil or for wood in all?": (
        '{"wants":"figures","of":"oil or wood","figure":"amount paid"}'
    ),
    "How does the new policy differ from the old?": '{"wants":"comparison"}',
    "Did the price rise on the last two receipts?": (
        '{"wants":"figures","of":"receipts","figure":"price","last":2}'
    ),
    "How many guests came to the party in May?": '{"wants":"fact"}',
}


def wish_of(question: Question) -> Wish:
    examples = (text for asked, form in _EXAMPLES.items() for text in (f"Question: {asked}", form))
    return question.fill(Wish, _RULE, *examples, question.in_context) or Wish(wants="fact")
