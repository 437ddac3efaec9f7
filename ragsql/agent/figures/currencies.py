"""The currencies that a text names, and the one that a figure is in."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from ragsql.agent.figures.reading import REACH, Figure
from ragsql.models.chat import Message, Piece

_WORDS = {
    "$": "dollars?|pesos?|usd",
    "€": "euros?|eur",
    "£": "pounds?|gbp",
}
_DOLLARS = "(?:CA|AU|NZ|SG|HK)D"  # They are other currencies, with the same sign.
_SIGNS = {"US$": "$", "JPY": "¥", "円": "¥", "INR": "₹", "zł": "PLN", "Kč": "CZK", "Fr": "CHF"}
_BEFORE_A_FIGURE = re.compile(r"[$€£](?=\d)")


def named_in(text: str) -> set[str]:
    """Each by one name, so that EUR and euros are €."""
    return {_name(written) for written in _pattern().findall(text)}


def beside(text: str, figure: Figure) -> str:
    """The one that is written next to a figure, if any. In "$5 CAD", the code tells more."""
    before = text[max(figure.start - REACH, 0) : figure.start].rstrip(" \xa0\u202f.-")
    after = re.sub(r"^(?:[.,][-–]+)?\s?", "", text[figure.end : figure.end + REACH])
    leading = [found[0] for found in _pattern().finditer(before) if found.end() == len(before)]
    following = [found[0]] if (found := _pattern().match(after)) else []
    # In "2 $5" and "5 € 7 €", the sign is the other figure's.
    if found and after[found.end() :][:1].isdigit():
        following = []
    if leading and following and not following[0].isupper():
        leading = following if before.removesuffix(leading[0]).rstrip()[-1:].isdigit() else leading
        following = []
    return next(map(_name, following + leading), "")


def with_given_signs(pieces: Iterable[Piece], prompt: Sequence[Message]) -> Iterator[Piece]:
    """A small model puts $ before any sum. A sign stays only if the prompt has its currency.

    Another sign gives way to the prompt's, if that has just one, and is else left out.
    """
    text = "\n".join(message.content for message in prompt)
    said = _WORDS | {"$": f"{_WORDS['$']}|{_DOLLARS}"}
    given = [s for s in said if s in text or re.search(_alone(said[s]), text, re.IGNORECASE)]
    instead, held = given[0] if len(given) == 1 else "", ""
    for piece in pieces:
        if not isinstance(piece, str):
            yield piece
            continue
        text = _BEFORE_A_FIGURE.sub(lambda s: s[0] if s[0] in given else instead, held + piece)
        held = text[-1:] if text[-1:] in _WORDS else ""
        yield from filter(None, [text.removesuffix(held)])
    yield from filter(None, [held])


def _alone(words: str) -> str:
    """With no letter on either side. A digit or an underscore may be there, as in amount_eur."""
    return rf"(?<![^\W\d_])(?:{words})(?![^\W\d_])"


def _name(written: str) -> str:
    signs = (sign for sign, words in _WORDS.items() if re.fullmatch(words, written.lower()))
    return next(signs, _SIGNS.get(written, written))


@cache
def _pattern() -> re.Pattern[str]:
    from babel.core import get_global
    from babel.numbers import get_territory_currencies

    countries = get_global("territory_currencies")
    codes = sorted({code for country in countries for code in get_territory_currencies(country)})
    words = "|".join([*codes, "kr|zł|Kč|Fr|Ft", f"(?i:{'|'.join(_WORDS.values())})"])
    return re.compile(rf"(?:\b[A-Z]{{1,2}})?\$|[£¥円\u20a0-\u20c0]|{_alone(words)}")
