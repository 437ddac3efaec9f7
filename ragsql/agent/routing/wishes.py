"""What a question wants. The model says so in a small form, and plain words overrule it."""

import json
import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel

from ragsql.agent.figures.reading import REACH, Figure, figures
from ragsql.agent.routing import cues
from ragsql.agent.routing.periods import is_about_time
from ragsql.agent.routing.question import LONGEST, Question, words_of

Wanted = Literal["fact", "newest", "oldest", "count", "all", "figures", "comparison", "summary"]


class Form(BaseModel):
    wants: Wanted
    of: list[str]  # The kind of document, or each of those that are compared.
    above: float | None = None
    below: float | None = None


@dataclass(frozen=True)
class Wish:
    wants: Wanted
    said: Wanted  # What the model took it for.
    of: list[str]
    above: Decimal | None
    below: Decimal | None
    is_inclusive: bool  # Of the bounds.
    last: int | None  # Only so many of the newest.

    @property
    def is_comparing(self) -> bool:
        return self.said == "comparison" or len(self.of) > 1

    @property
    def is_sum(self) -> bool:
        return self.wants in ("count", "figures")

    @property
    def bounds(self) -> str:
        words = ("of at least", "of at most") if self.is_inclusive else ("above", "below")
        ends = zip(words, (self.above, self.below), strict=True)
        return " and ".join(f"{word} {bound:f}" for word, bound in ends if bound is not None)

    def admits(self, value: Decimal) -> bool:
        if self.is_inclusive and value in (self.above, self.below):
            return True
        return (self.above is None or value > self.above) and (
            self.below is None or value < self.below
        )


_RULE = """Say what a question about someone's documents wants, and of which documents.
fact: one detail. newest, oldest: one document, by its date. count: how many documents. \
all: which documents, or all that they say. figures: a figure from each document, to add up, \
rank or filter. comparison: two things. summary: one whole document."""

_EXAMPLES = {
    "Who is the agent for the flat?": {"wants": "fact", "of": ["flat"]},
    "What did the last report from the vet say?": {"wants": "newest", "of": ["report from vet"]},
    "Which quotes came to more than 800?": {"wants": "figures", "of": ["quotes"], "above": 800},
    "How many messages did Omar send in June?": {"wants": "count", "of": ["messages from Omar"]},
    "Which minutes mention the roof?": {"wants": "all", "of": ["minutes roof"]},
    "Did we pay more for oil or for wood?": {"wants": "comparison", "of": ["oil", "wood"]},
    "What has the garage charged in all?": {"wants": "figures", "of": ["garage"]},
    "How does the new policy differ from the old?": {"wants": "comparison", "of": ["policy"]},
    "How many guests came to the party in May?": {"wants": "fact", "of": ["party"]},
}


def wish_of(question: Question) -> Wish:
    said = []
    for asked, example in _EXAMPLES.items():
        said += [f"Question: {asked}", json.dumps(example)]
    form = question.fill(Form, _RULE, *said, question.in_context) or Form(wants="fact", of=[])
    text = question.text[:LONGEST]
    above, below = _bounds(question, form)
    newest = cues.NEWEST.search(text) or (None if question.period else cues.LAST.search(text))
    counts = (int(n.values[0]) for n in _amounts(question, text) if _follows(newest, n))
    last = next(counts, None)
    wants = _cued(text, form.wants, bool(newest and not last))
    is_several = last or (question.period and not (newest or cues.OLDEST.search(text)))
    if above is not None or below is not None:
        wants = "figures"
    elif (is_several and wants in ("newest", "oldest")) or (last and wants in ("fact", "summary")):
        wants = "all"
    is_choice = form.wants == "comparison" or cues.CHOICE.search(text)
    of = _alternatives(text, form.of) if is_choice or not form.of else [" ".join(form.of)]
    return Wish(wants, form.wants, of, above, below, bool(cues.INCLUSIVE.search(text)), last)


def _alternatives(text: str, of: list[str]) -> list[str]:
    """In "the rent at Elm Road or Mill Lane", the rent is no third thing, but a part of both."""

    def is_one(name: str) -> bool:
        name = re.escape(name)
        beside = (
            rf"{name}\s?(?:,|{cues.CHOICE.pattern})|{cues.CHOICE.pattern} (?:\w+ ){{0,2}}{name}"
        )
        return bool(re.search(beside, text, re.IGNORECASE))

    shared = [name for name in of if not is_one(name)]
    each = [" ".join([*shared, name]) for name in of if name not in shared]
    return each if each[1:] else of


def _cued(text: str, said: Wanted, is_newest: bool) -> Wanted:
    if said == "count":
        return said
    if cues.EXTREME.search(text) or cues.MOST.search(text):
        return "figures"
    if cues.LISTING.search(text) and not cues.TOTAL.search(text):
        return "all"
    if said == "comparison":
        return said
    if is_newest or cues.OLDEST.search(text) or (said == "newest" and cues.FIRST.search(text)):
        return "newest" if is_newest else "oldest"
    return "figures" if cues.TOTAL.search(text) else said


def _bounds(question: Question, form: Form) -> tuple[Decimal | None, Decimal | None]:
    """Those that cues give, or else the model's, if the question has them."""
    text = question.in_context
    amounts = _amounts(question, text)
    cued = [
        [n.values[0] for match in cue.finditer(text) for n in amounts if _follows(match, n)]
        for cue in (cues.ABOVE, cues.BELOW)
    ]
    stated = [
        [value for n in amounts for value in n.values if float(value) == bound]
        for bound in (form.above, form.below)
    ]
    above, below = (values[-1] if values else None for values in (cued if any(cued) else stated))
    return above, below


def _amounts(question: Question, text: str) -> list[Figure]:
    """The figures that are no part of the question's period."""
    years = question.period.years if question.period else set()

    def is_time(figure: Figure) -> bool:
        following = words_of(text[figure.end : figure.end + REACH])[:1] if question.period else []
        is_unit = any(is_about_time(word, question.languages) for word in following)
        return is_unit or text[figure.start : figure.end] in years

    return [figure for figure in figures(text) if figure.values and not is_time(figure)]


def _follows(cue: re.Match[str] | None, figure: Figure) -> bool:
    """Directly, or after a currency."""
    return cue is not None and 0 < figure.start - cue.end() <= len(" EUR ")
