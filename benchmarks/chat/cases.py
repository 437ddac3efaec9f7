"""A question, and the kinds of truth that its answer is held against."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Literal


@dataclass(frozen=True)
class Month:
    day: date  # Any day of it.


# What a text may name: words, a figure, a day or a month. A tuple holds several names of one thing.
Thing = str | int | Decimal | date | Month | tuple["Thing", ...]


@dataclass(frozen=True)
class Items:
    """The answer names all that is right, and nothing that is wrong."""

    right: list[Thing]
    wrong: list[Thing]


@dataclass(frozen=True)
class Total:
    """A figure that has to be worked out. An int is a count, and a Decimal any other amount."""

    value: int | Decimal


@dataclass(frozen=True)
class Pick:
    """One of several. The answer may name the others, as long as it chooses this one."""

    right: Thing
    others: list[Thing]
    end: Literal["high", "low"] | None = None  # Where it lies among them, if that is known.


@dataclass(frozen=True)
class Pattern:
    """Regular expressions, of which the answer matches the first and not the second."""

    right: str
    wrong: str


@dataclass(frozen=True)
class Case:
    kind: str
    question: str
    truth: Items | Total | Pick | Pattern | None  # None if the documents hold no answer.
    evidence: tuple[Thing, ...] = ()  # What the model has to be shown. Rows of tables are not.
    follows: bool = False  # Whether it is asked in the session of the case before it.
