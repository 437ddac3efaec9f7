"""A small model puts $ before any sum. A sign stays only if the prompt has its currency."""

import re
from collections.abc import Iterable, Iterator, Sequence

from ragsql.models.chat import Message, Piece

_SAID = {
    "$": r"\$|dollar|peso|\b(?:US|CA|AU|NZ|SG|HK)D\b",
    "€": r"€|euro|\bEUR\b",
    "£": r"£|pound|\bGBP\b",
}
_BEFORE_A_FIGURE = re.compile(r"[$€£](?=\d)")


def with_given_signs(pieces: Iterable[Piece], prompt: Sequence[Message]) -> Iterator[Piece]:
    """Another sign gives way to the prompt's, if that has just one, and is else left out."""
    text = "\n".join(message.content.replace("_", " ") for message in prompt)
    given = [sign for sign, said in _SAID.items() if re.search(said, text, re.IGNORECASE)]
    instead, held = given[0] if len(given) == 1 else "", ""
    for piece in pieces:
        if not isinstance(piece, str):
            yield piece
            continue
        text = _BEFORE_A_FIGURE.sub(lambda s: s[0] if s[0] in given else instead, held + piece)
        held = text[-1:] if text[-1:] in _SAID else ""
        yield from filter(None, [text.removesuffix(held)])
    yield from filter(None, [held])
