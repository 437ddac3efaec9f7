"""The figures that are written in a document, each with one value and its currency."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

from babel import UnknownLocaleError
from babel.numbers import get_decimal_symbol

from ragsql.agent.figures import currencies
from ragsql.agent.figures.reading import Figure, figures
from ragsql.aliases import Json

_CONTEXT = 30  # Characters before a figure, by which it is known in a document of the same layout.
_EITHER = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(?![.,]?\d)")  # Thousands, or three decimals.
_SHOWING = {  # Figures that show a document's decimal mark.
    ".": re.compile(r"\.\d\d(?!\d)|,\d{3}[.,]\d"),
    ",": re.compile(r",\d\d?(?!,?\d)|\.\d{3}[.,]\d"),
}
_MINUS = re.compile(r"(?:(?<![^\s(:|])[-−][$€£¥]?|[$€£¥][-−])\Z")  # A dash has a space after it.
_UNIT = re.compile(r"\s?[^\W\d]")


@dataclass(frozen=True)
class Written:
    text: str
    value: Decimal
    label: str  # The words before it.
    line: Json  # As a passage.
    currency: str  # The one beside it, or else its document's only one. It may be empty.
    is_money: bool  # It has a currency beside it.
    name: str = ""  # Of its document.


def written_in(text: list[Json], language: str | None = None) -> list[Written]:
    """Its other figures tell what 1.200 is, sums of money first, or else its language does."""
    found = [(*place, currencies.beside(*place[1:])) for place in _figures(text)]
    spelt = [(line[f.start : f.end], currency) for _, line, f, currency in found]
    of_money, of_all = _mark_of([s for s, sign in spelt if sign]), _mark_of([s for s, _ in spelt])
    named = {currency for _, currency in spelt if currency}
    named = named or currencies.named_in("\n".join(passage["content"] for passage in text))
    only = min(named) if len(named) == 1 else ""
    written = []
    for passage, line, figure, currency in found:
        before, digits = line[: figure.start], line[figure.start : figure.end]
        # A version or a list of items must not make three decimals of a sum of money.
        mark = of_money or (None if currency and of_all and of_all in digits else of_all)
        value = _value(line, figure, mark or _likely_mark(digits, language, bool(currency)))
        is_negative = _MINUS.search(before[-_CONTEXT:])
        written.append(
            Written(
                f"-{digits}" if is_negative else digits,
                -value if is_negative else value,
                " ".join(re.findall(r"[^\W\d]+|[$€£¥]", before[-_CONTEXT:])[-3:]),
                passage | {"content": line.strip(), "heading": None},
                currency or ("" if _UNIT.match(line, figure.end) else only),
                bool(currency),
            )
        )
    return written


def _figures(text: list[Json]) -> Iterator[tuple[Json, str, Figure]]:
    """A number that hangs on a word or a sign, as in INV-12 or #12, is a name, as is 007."""
    return (
        (passage, line, figure)
        for passage in text
        for line in passage["content"].splitlines()
        for figure in figures(line)
        if figure.values and not (figure.is_ordinal or figure.is_in_words)
        if not re.search(r"(?:\w-|#)\Z", line[max(figure.start - 2, 0) : figure.start])
        if not re.match(r"0\d", line[figure.start :]) and not line.startswith("Date:")
        if line[figure.start : figure.end] != (passage["dated"] or "")[:4]
    )


def _mark_of(spelt: list[str]) -> str | None:
    votes = Counter(mark for mark in _SHOWING for one in spelt if _SHOWING[mark].search(one))
    return max(votes, key=votes.__getitem__) if votes["."] != votes[","] else None


def _likely_mark(digits: str, language: str | None, is_money: bool) -> str:
    """Money seldom has three decimals, so $1,200 is thousands in Spanish too, as in Mexico."""
    if is_money and "," in digits:
        return "."
    with suppress(UnknownLocaleError, ValueError):
        if language:
            return get_decimal_symbol(language)
    return "," if is_money else "."


def _value(line: str, figure: Figure, mark: str) -> Decimal:
    """A figure's first value is the one that it has with a decimal point."""
    if mark == "," and (either := _EITHER.match(line, figure.start)):
        return figure.values[0].scaleb(3 if either[1] == "." else -3)
    return figure.values[0]
