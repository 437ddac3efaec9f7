"""The figures that a prompt gives a model. Its own earlier answers give none."""

import re
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache

from ragsql.agent.citations import without_citations
from ragsql.agent.figures.reading import Figure, figures
from ragsql.agent.figures.words import months, spells_abroad
from ragsql.agent.passages import outside_passages
from ragsql.models.chat import Message, Source

_WORD = re.compile(r"[^\W\d]+")
_AFTER_MONTH = re.compile(r" [a-z]")  # "In May 20 people came" has no date.
_IN_MILLIONS = re.compile(
    r"(?:\bin |[($€£] ?)(?:thousand|[mb]illion|mio\b|mn?\b|bn\b|k\b|'?000)", re.I
)
_YEARS = range(1900, 2100)  # 2020 is not 2024, rounded.
_CLOSE = Decimal("0.05")  # Rounding moves a value by at most this share: 2 is not 1.5, rounded.
_LARGE = 1000  # From here on, people round to tens and hundreds without saying so.
_CONSTANTS = {Decimal(n) for n in (1, 2, 12, 24, 60, 100, 1000)}  # Of percentages and units.
_LONGEST_IN_WORDS = 10**12


class Evidence:
    def __init__(self, prompt: Sequence[Message]) -> None:
        self.amounts = set[Decimal]()
        self.sampled = set[Decimal]()  # The amounts in rows that are only some of a table's.
        self.computed = set[Decimal]()  # By a query or a tool, and not merely found.
        self.samples: list[str] = []
        self.texts: list[str] = []
        self.question = ""
        self.has_fresh_sample = False  # One that was fetched for this question.
        self._omits_scales = False  # As a table does whose head says "in millions".
        self._labels, self._unscaled = {Decimal(0)}, set[Decimal]()
        for message in prompt:
            if message.role == "user":
                self.question, self.has_fresh_sample = message.content, False
            for source in message.sources:
                self._add_source(source)
            if message.role == "assistant" or message.failed:
                continue
            if message.tool != "calculate" or self._is_sound(message.content.rpartition(" = ")[0]):
                said = without_citations(outside_passages(message.content))
                self._add(said, self.amounts)
                if message.role == "tool" and not message.sources:
                    self.computed |= _given(said)[0]

    def gives(self, figure: Figure, is_hedged: bool = False) -> bool:
        """Whether anything but a sample does. A hedged figure says that it is rounded."""
        if figure.is_label:
            known = (self._labels, self.amounts, self.sampled)
            return all(any(part in each for each in known) for part in figure.parts)
        values = figure.values + figure.unscaled * self._omits_scales
        return (
            self.is_among(figure, self.amounts)
            or (not figure.unscaled and not self._unscaled.isdisjoint(figure.values))
            or any(is_rounded(v, exact, is_hedged) for v in values for exact in self.amounts)
        )

    def spells(self, figure: Figure) -> bool:
        """Whether a text has it in the words of another language. This is slow."""
        whole = (int(v) for v in figure.values if v < _LONGEST_IN_WORDS and v == int(v))
        return any(spells_abroad(text, number) for number in whole for text in self.texts)

    @staticmethod
    def is_among(figure: Figure, amounts: set[Decimal]) -> bool:
        is_whole = not amounts.isdisjoint(figure.values)
        return is_whole or (bool(figure.parts) and amounts.issuperset(figure.parts))

    def _add_source(self, source: Source) -> None:
        about = (source.uri.rpartition("/")[2], source.title, source.heading, source.dated)
        self._add("\n".join(filter(None, about)), self.amounts)
        self._add(source.content, self.sampled if source.is_sample else self.amounts)
        self._add(source.query or "", self._labels)
        places = (source.number, source.page, source.start_line, source.end_line)
        self._labels.update(Decimal(n) for n in places if n)
        if source.is_sample:
            self.samples.append(source.content)
            self.has_fresh_sample = True
        elif source.query:
            self.computed |= _given(source.content)[0]

    def _add(self, text: str, amounts: set[Decimal]) -> None:
        values, labels, unscaled, years = _given(text)
        amounts |= values
        self._omits_scales |= bool(_IN_MILLIONS.search(text))
        self.amounts |= years
        self._labels |= labels
        if amounts is self.amounts:
            self._unscaled |= unscaled
            self.texts.append(text)

    def _is_sound(self, expression: str) -> bool:
        """A calculation is as good as its operands, and adding up some rows gives no total."""
        operands = list(figures(expression))
        allowed = _CONSTANTS | {Decimal(len(operands) - 1)}  # An average divides by the count.
        rest = [f for f in operands if not (self.gives(f) or self.is_among(f, allowed))]
        sampled = [f for f in rest if self.is_among(f, self.sampled)]
        is_total = "+" in expression and len(sampled) > 1
        return not is_total and all(f in sampled or self.spells(f) for f in rest)


def is_rounded(value: Decimal, exact: Decimal, is_hedged: bool = False) -> bool:
    """Whether `value` is `exact`, to as many places as it is written with."""
    if (error := abs(value - exact)) > exact * _CLOSE:
        return False
    short = value.normalize()
    is_large = exact >= _LARGE and int(exact) not in _YEARS
    drops_zeros = is_hedged or (is_large and len(short.as_tuple().digits) > 1)
    last_place = int((short if drops_zeros and value == int(value) else value).as_tuple().exponent)
    return error * 2 <= Decimal(1).scaleb(last_place)


@lru_cache(maxsize=1024)  # Each request of a session holds the passages of those before.
def _given(text: str) -> tuple[set[Decimal], set[Decimal], set[Decimal], set[Decimal]]:
    """A text's amounts, labels, amounts without their scale, and the years of its dates."""
    values, labels, unscaled = set[Decimal](), set[Decimal](), set[Decimal]()
    for figure in figures(text):
        unscaled.update(figure.unscaled)
        if not figure.is_label:
            values.update(figure.values + figure.parts)
            continue
        labels.update(figure.parts)
        written, after = text[figure.start : figure.end], text[figure.end : figure.end + 6].lower()
        if written.count(".") > 1 and len(figure.parts) > 2:  # Version 3.11.7 is also 3.11.
            unscaled.add(Decimal(f"{figure.parts[0]}.{figure.parts[1]}"))
        if ":" in written or after.lstrip().startswith(("pm", "p.m")):
            labels.add((figure.parts[0] + 12) % 24 if figure.parts[0] != 12 else Decimal(12))
        elif len(figure.parts) == 3 and figure.parts[0] < 100 and figure.parts[2] < 100:
            labels.add(figure.parts[2] + 2000)
        elif written.isdigit() and _AFTER_MONTH.match(text, figure.end):
            following = _WORD.search(text, figure.end)
            if following and following[0].lower() not in months():
                values.update(figure.parts)
    years = {label for label in labels if label >= _LARGE}
    labels.update(year % 100 for year in years | values if int(year) in _YEARS)
    labels.update(Decimal(n) for word in _WORD.findall(text.lower()) if (n := months().get(word)))
    return values, labels, unscaled, years
